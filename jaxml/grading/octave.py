"""A learner's Octave functions, called through an installed octave-cli that runs serve.m."""

import os
import re
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, NamedTuple

import numpy as np

from jaxml.errors import InputError
from jaxml.grading.calls import Call, CodeError, Function, Output, Reply, Signature, Slot
from jaxml.grading.learner_process import LearnerProcess, Limits

NOT_CODE = re.compile(r"^\s*[%#]\{\s*$.*?^\s*[%#]\}|\.\.\.[^\n]*\n|[%#][^\n]*", re.DOTALL | re.MULTILINE)
HEADER = re.compile(r"\s*function\s*(?:\[?(?P<outputs>[\w\s,~]*)\]?\s*=)?\s*(?P<name>\w+)[ \t]*(?:\((?P<inputs>.*)\))?")
NESTED = re.compile(r"\([^()]*\)|\[[^][]*\]")


class Header(NamedTuple):
    name: str
    outputs: int
    slots: tuple[Slot, ...]
    numbers: frozenset[int]


def read_header(file: Path) -> Header | None:
    """The first line of a function file; None for a script."""
    try:
        code = NOT_CODE.sub(" ", file.read_text("utf-8-sig", errors="replace"))
    except OSError as error:
        raise CodeError(f"Cannot read {file.name}: {error.strerror}.") from None
    if not (found := HEADER.match(code)):
        return None
    inputs, body = found["inputs"] or "", code[found.end() :]
    while NESTED.search(inputs):  # defaults, as in theta = zeros(n, 1)
        inputs = NESTED.sub("", inputs)
    slots = []
    for item in filter(str.strip, inputs.partition(")")[0].split(",")):
        name, _, default = (part.strip() for part in item.partition("="))
        is_read = bool(re.search(rf"\b{re.escape(name)}\b", body))
        if name != "varargin":
            slots.append(Slot(name, "argument", "number" if default else None, is_read))
    outputs = len(re.findall(r"\w+", found["outputs"] or ""))
    return Header(found["name"], outputs, tuple(slots), frozenset(map(int, re.findall(r"\b\d{1,9}\b", body))))


class OctaveProgram(LearnerProcess):
    """The .m files of one folder."""

    def __init__(self, folder: Path, limits: Limits) -> None:
        self._exchange = TemporaryDirectory(prefix="jaxml-")
        self._headers: dict[Function, Header] = {}
        script = Path(__file__).with_name("serve.m")
        super().__init__(["octave-cli", "--norc", "--quiet", "-H", str(script), self._exchange.name], folder, limits)

    def __exit__(self, *details: object) -> None:
        super().__exit__(*details)
        self._exchange.cleanup()

    def functions(self, file: Path | None) -> dict[str, bool]:
        return {file.stem: True} if file and read_header(file) else {}

    def describe(self, function: Function) -> Signature:
        assert function.file
        if not shutil.which("octave-cli"):
            raise InputError(
                f"{function.file.name} needs GNU Octave, and octave-cli is not on the PATH. Install it with "
                "`apt install octave`, `brew install octave` or from octave.org."
            )
        if not (header := read_header(function.file)):
            raise CodeError(f"{function.file.name} is a script. Name the file that begins with the function.")
        if function.name not in (header.name, function.file.stem):
            raise CodeError(f"There is no function {function.name!r}. The file's function is {function.file.stem!r}.")
        if not header.outputs:
            raise CodeError(f"{function.name} returns nothing.")
        self._headers[function] = header
        return Signature(function, header.slots, header.numbers)

    def call(self, call: Call) -> Reply:
        from scipy.io import loadmat, savemat

        assert call.function.file
        header, folder = self._headers[call.function], Path(self._exchange.name)
        given = max((index for index, slot in enumerate(header.slots, 1) if slot in call.values), default=0)
        arguments = np.empty(given, object)
        for index, slot in enumerate(header.slots[:given]):
            if callable(value := call.values.get(slot)):
                raise CodeError(f"jaxml cannot pass a function to Octave for {slot.name}.")
            arguments[index] = np.asarray([] if value is None else value, float)
        request = {"name": call.function.file.stem, "outputs": float(header.outputs), "arguments": arguments}
        savemat(folder / "request.mat", request)
        self.exchange(call.function, self._talk)
        reply = loadmat(folder / "reply.mat")
        if reply["error"].size:
            frames = zip((Path("".join(file)) for file in reply["files"].flat), reply["lines"].flat, strict=True)
            places = [
                f"{file.name}, line {line:g}: " for file, line in frames if file.parent == call.function.file.parent
            ]
            raise CodeError(f"{''.join(places[:1])}{' '.join(''.join(reply['error']).split()):.200}")
        return Reply([Output("", np.asarray(array, float)) for array in reply["outputs"].flat], [])

    def _talk(self, requests: IO[bytes], replies: IO[bytes]) -> None:
        requests.write(b".")
        requests.flush()
        done = os.fsencode(self._exchange.name)
        while (line := replies.readline(2**16)).rstrip() != done:  # the rest is what the learner's code prints
            if not line:
                raise EOFError
