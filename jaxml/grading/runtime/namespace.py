"""The globals of a learner's file, each computed when it is first needed.

Python looks among the builtins for a name that the globals lack. A file's builtins are a `Namespace`, which then runs
the one statement that sets the name. So training, plots and the cell that submits to a grader never run: no function
needs them. The files that it imports from beside it are loaded in the same way.
"""

import ast
import builtins
import importlib
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType, TracebackType
from typing import Any, NamedTuple

from jaxml.grading.calls import UndefinedError
from jaxml.grading.runtime import dialect
from jaxml.grading.runtime.script import Script

BUILTINS = vars(builtins) | dialect.BUILTINS
read_script = cache(Script)


class _Locals(dict):
    """What one statement sets. Any other name has the value that it had just before the statement."""

    def __init__(self, earlier: Callable[[str], Any]) -> None:
        self._earlier = earlier

    def __missing__(self, name: str) -> Any:
        return self._earlier(name)


class _Failure(NamedTuple):
    error: Exception
    traceback: TracebackType | None


class Namespace(dict):
    """A name has the value that it has at `position`, or else the first one that it is given later."""

    def __init__(self, script: Script, module: ModuleType, position: int | None = None) -> None:
        super().__init__({name: value for name, value in BUILTINS.items() if name.startswith("__")})
        self.script, self.globals = script, vars(module)
        self._position = len(script.statements) if position is None else position
        self._results: dict[int, _Locals | _Failure] = {}
        self._failed_imports: list[str] = []
        self.globals |= {"__builtins__": self, "__file__": str(script.path)}
        for change in script.path_changes:
            self._run(change)

    def setter(self, name: str) -> int | None:
        found = (self.script.setter(name, end) for end in (self._position, len(self.script.statements)))
        return next((position for position in found if position is not None), None)

    def __missing__(self, name: str) -> Any:
        self[name] = value = self._value(name, self.setter(name))
        return value

    def _value(self, name: str, setter: int | None) -> Any:
        if setter is None:
            return self._unset(name)
        if isinstance(result := self._run(setter), _Failure):
            raise result.error.with_traceback(result.traceback)
        return result[name]

    def _run(self, position: int) -> _Locals | _Failure:
        def earlier(name: str) -> Any:
            return self._value(name, self.script.setter(name, position))

        if position not in self._results:
            self._results[position] = names = _Locals(earlier)
            try:
                exec(self.script.code(position), self.globals, names)
            except Exception as error:
                self._results[position] = _Failure(error, error.__traceback__)
        return self._results[position]

    def _unset(self, name: str) -> Any:
        """A name that no statement sets: it comes from `import *` or is a builtin."""
        if name in self.script.unparsed and name not in BUILTINS:
            raise UndefinedError(self.script.unparsed[name])
        for position in reversed(self.script.star_imports) if not name.startswith("__") else ():
            for node in ast.walk(self.script.statements[position].node):
                if isinstance(node, ast.ImportFrom) and (module := self._imported(node)):
                    with suppress(AttributeError):
                        if name in getattr(module, "__all__", [name]):
                            return getattr(module, name)
        if name in BUILTINS:
            return BUILTINS[name]
        missing = f". It may be in {' or '.join(self._failed_imports)}, which cannot be imported"
        raise NameError(f"name {name!r} is not defined{missing if self._failed_imports else ''}", name=name)

    def _imported(self, node: ast.ImportFrom) -> ModuleType | None:
        name = "." * node.level + (node.module or "")
        if name not in self._failed_imports:
            try:
                return importlib.import_module(name, self.globals.get("__package__"))
            except Exception:  # such as the course's utils.py, when it was not handed in
                self._failed_imports.append(name)
        return None


def load_for(path: Path, name: str) -> Any:
    """A file's function or class, in a module of its own. Its globals are those of the file's first use of it."""
    script = read_script(path)
    sys.modules["submission"] = module = ModuleType("submission")
    return Namespace(script, module, script.first_use(name))[name]


class HelperModules(MetaPathFinder, Loader):
    """Imports the learner's other files lazily too. It comes first, but leaves installed modules to Python."""

    def __init__(self) -> None:
        self._installed = [Path(folder) for folder in sys.path]

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        spec = None if name in sys.builtin_module_names else PathFinder.find_spec(name, path)
        if not spec or not spec.origin or not spec.origin.endswith(".py"):
            return None
        root = Path(spec.origin).parents[name.count(".") + (spec.submodule_search_locations is not None)]
        if root in self._installed or (path and not isinstance(self._parent(name), Namespace | None)):
            return None
        spec.loader = self
        return spec

    def exec_module(self, module: ModuleType) -> None:
        namespace = Namespace(read_script(Path(str(module.__file__))), module)

        def attribute(name: str) -> Any:
            try:
                if namespace.setter(name) is not None or name not in BUILTINS:
                    return namespace[name]
            except NameError as error:
                if error.name != name:
                    raise
            raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")

        vars(module)["__getattr__"] = attribute

    @staticmethod
    def _parent(name: str) -> Any:
        """The builtins of the package that holds a module; None for a folder without __init__.py."""
        return vars(sys.modules[name.partition(".")[0]]).get("__builtins__")
