"""The process in which a learner's Python files run: `python -m jaxml.grading.runtime.worker`, started in their folder.

It answers pickled requests on stdin with pickled replies on stdout. The learner's code sees neither stream.
"""

import os
import pickle
import sys
from pathlib import Path

from jaxml.errors import suggestion
from jaxml.grading.calls import CodeError, Function
from jaxml.grading.runtime import dialect
from jaxml.grading.runtime.namespace import HelperModules, load_for, read_script
from jaxml.grading.runtime.runner import Callee, Runner, explained, member_of


class FileRunner(Runner):
    def __init__(self) -> None:
        self._found: dict[Function, Callee] = {}

    def functions(self, file: Path | None) -> dict[str, bool]:
        with explained():
            return read_script(file).functions()

    def find(self, function: Function) -> Callee:
        if function not in self._found:
            self._found[function] = self._load(function)
        return self._found[function]

    def _load(self, function: Function) -> Callee:
        assert function.file
        name, _, method = function.name.partition(".")
        try:
            value = load_for(function.file, name)
            callee = member_of(value, method) if method else Callee(value)
        except (NameError, AttributeError) as error:
            if error.name not in (name, method):
                raise
            callee = None
        if callee and callable(callee.function) and not isinstance(callee.function, type):
            return callee
        own = [name for name, is_own in self.functions(function.file).items() if is_own]
        advice = suggestion(function.name, own) if own else "The file defines none."
        raise CodeError(f"There is no function {function.name!r}. {advice}")


def serve() -> None:
    sys.dont_write_bytecode = True  # nothing is left in the learner's folder
    dialect.restore_numpy()
    sys.meta_path.insert(0, HelperModules())
    sys.path.append(str(Path.cwd()))  # last, so that a classmate's random.py hides nothing
    sys.path += [
        str(folder.parent) for folder in (Path.cwd(), *Path.cwd().parents) if (folder / "__init__.py").exists()
    ]
    runner = FileRunner()
    with os.fdopen(os.dup(0), "rb") as requests, os.fdopen(os.dup(1), "wb") as replies:
        nothing = os.open(os.devnull, os.O_RDWR)
        os.dup2(nothing, 0)
        os.dup2(nothing, 1)
        while requests.peek():
            method, argument = pickle.load(requests)
            try:
                reply = getattr(runner, method)(argument)
            except CodeError as error:
                reply = error
            pickle.dump(reply, replies)
            replies.flush()


if __name__ == "__main__":
    serve()
