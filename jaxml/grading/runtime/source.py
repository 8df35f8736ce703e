"""Read a script or a notebook as top-level statements. Text that does not parse spoils only its own statement."""

import ast
import json
import re
import tokenize
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from jaxml.grading.calls import CodeError

# Python 2's print statement, also after `if …:` or a semicolon, and IPython's %magic and !command.
NOT_CODE = re.compile(r"^\s*(?=[%!?])|(?:^|[:;])\s*(?=print\b\s*[^\s(=])")
DEFINED = re.compile(r"(?:(?:def|class)\s+)?(\w+)")
CONTINUED = re.compile(r"$|[\s#)\]}]|(else|elif|except|finally)\b")


class Statement(NamedTuple):
    node: ast.stmt
    origin: str  # the file's path, with the number of the cell for a notebook


class Source(NamedTuple):
    statements: list[Statement]
    unparsed: dict[str, str]  # for each name whose definition does not parse, the error


def read_source(path: Path) -> Source:
    source = Source([], {})
    for origin, text in _cells(path):
        nodes = _parse(text.split("\n"), origin, source.unparsed)
        source.statements.extend(Statement(node, origin) for node in _without_main_guard(nodes))
    return source


def place_of(origin: str, line: int | None) -> str:
    """
    >>> place_of("/class/ex1.ipynb, cell 3", 2)
    'ex1.ipynb, cell 3, line 2'
    """
    return f"{Path(origin).name}, line {line}"


def _cells(path: Path) -> Iterator[tuple[str, str]]:
    text = path.read_text("utf-8-sig", errors="replace")
    if path.suffix.lower() != ".ipynb":
        yield str(path), text
        return
    try:
        notebook = json.loads(text)
        cells = notebook["cells"] if notebook["nbformat"] > 3 else notebook["worksheets"][0]["cells"]
        code = ["".join(cell.get("source", cell.get("input"))) for cell in cells if cell["cell_type"] == "code"]
    except (ValueError, LookupError, TypeError) as error:
        raise CodeError(f"{path.name} is not a Jupyter notebook ({type(error).__name__}: {error}).") from None
    yield from ((f"{path}, cell {number}", cell.replace("\r\n", "\n")) for number, cell in enumerate(code, 1))


def _parse(lines: list[str], origin: str, unparsed: dict[str, str]) -> list[ast.stmt]:
    """Mend or blank what the parser objects to, until it accepts the rest. Every line keeps its number."""
    if "\0" in "".join(lines):
        raise CodeError(f"{Path(origin).name} is not Python source in UTF-8.")
    while True:
        try:
            return ast.parse("\n".join(lines), origin).body
        except SyntaxError as error:
            at = min(max(error.lineno or 1, 1), len(lines)) - 1
            if isinstance(error, TabError) and "\t" in "".join(lines):
                lines = [line.expandtabs() for line in lines]  # as Python 2 read them
            elif found := NOT_CODE.search(lines[at]):
                end = at + _length_of_statement([lines[at][found.end() :], *lines[at + 1 :]])
                lines[at:end] = [lines[at][: found.end()] + "pass", *[""] * (end - at - 1)]
            else:
                starts = [index for index, line in enumerate(lines) if not CONTINUED.match(line)]
                start = max((index for index in starts if index <= at), default=0)
                end = min((index for index in starts if index > at), default=len(lines))
                if not any(lines[start:end]):
                    return []
                if name := DEFINED.match(lines[start]):
                    unparsed[name[1]] = f"{place_of(origin, error.lineno)}: {type(error).__name__}: {error.msg}"
                lines[start:end] = [""] * (end - start)


def _length_of_statement(lines: list[str]) -> int:
    """How many of these lines the first statement takes."""
    with suppress(tokenize.TokenError, SyntaxError):
        for token in tokenize.generate_tokens(iter(f"{line}\n" for line in lines).__next__):
            if token.type == tokenize.NEWLINE:
                return token.end[0]
    return 1


def _without_main_guard(nodes: list[ast.stmt]) -> Iterator[ast.stmt]:
    """Constants are often set under `if __name__ == "__main__":`, so its statements count as top-level ones."""
    for node in nodes:
        if isinstance(node, ast.If) and ast.unparse(node.test) == "__name__ == '__main__'":
            yield from node.body
        else:
            yield node
