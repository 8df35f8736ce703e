"""Which top-level statement of a file gives each name its value."""

import __future__

import ast
import copy
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from types import CodeType

from jaxml.grading.runtime.dialect import Modernise
from jaxml.grading.runtime.source import Statement, read_source

DEFINITIONS = (ast.FunctionDef, ast.ClassDef)
IMPORTS = (ast.Import, ast.ImportFrom)
BLOCKS = (ast.For, ast.While, ast.With, ast.If, ast.Try)
FILLS = ("append", "extend", "insert", "update")  # methods by which a constant is built up


class Script:
    """A file's statements, known by their positions. Nothing is run here."""

    def __init__(self, path: Path) -> None:
        self.path = path
        statements, self.unparsed = read_source(path)
        self.statements = [each for statement in statements for each in _one_name_each(statement)]
        self._own = {name for node, _ in self.statements if _is_definition(node) for name in _bound(node)}
        self._setters: dict[str, list[int]] = defaultdict(list)
        self._code: dict[int, CodeType] = {}
        for position, (node, _) in enumerate(self.statements):
            if not self._trains(node):
                for name in dict.fromkeys(_bound(node)):
                    self._setters[name].append(position)
        self.star_imports = self._setters.pop("*", [])
        self.path_changes = [
            position for position, (node, _) in enumerate(self.statements) if _callee(node).startswith("sys.path.")
        ]

    def setter(self, name: str, before: int) -> int | None:
        """The last statement before a position that sets a name. A function's name is not taken over by data."""
        positions = [each for each in self._setters.get(name, ()) if each < before]
        definitions = [each for each in positions if self._is_code(each, name)]
        return max(definitions if name in self._own else positions, default=None)

    def first_use(self, name: str) -> int:
        """Where the file first uses a function after its last definition; the end of the file if it never does."""
        end = len(self.statements)
        later = range((self.setter(name, end) or 0) + 1, end)
        return next((each for each in later if self._uses(self.statements[each].node, name)), end)

    def holds_code(self, position: int) -> bool:
        """Whether a statement defines or imports, rather than computes."""
        return any(map(_is_definition, ast.walk(self.statements[position].node))) or self.imports(position)

    def imports(self, position: int) -> bool:
        node = self.statements[position].node
        return isinstance(node, IMPORTS) or (isinstance(node, ast.Try) and isinstance(node.body[0], IMPORTS))

    def holds_number(self, position: int) -> bool:
        """Whether a statement is plain arithmetic, as in `alpha = 1 / 100`."""
        value = getattr(self.statements[position].node, "value", None)
        arithmetic = (ast.Constant, ast.BinOp, ast.UnaryOp, ast.operator, ast.unaryop)
        return value is not None and all(isinstance(each, arithmetic) for each in ast.walk(value))

    def functions(self) -> dict[str, bool]:
        """The functions and methods that the file defines (True) or may have imported (False)."""
        found = dict.fromkeys(self.unparsed, True)
        for node, _ in self.statements:
            if isinstance(node, ast.ClassDef):
                found |= {f"{node.name}.{each.name}": True for each in node.body if isinstance(each, ast.FunctionDef)}
            elif _is_definition(node) or isinstance(node, ast.ImportFrom):
                found |= {name: name in self._own for name in _bound(node)}
        return found

    def code(self, position: int) -> CodeType:
        if position not in self._code:
            node, origin = self.statements[position]
            module = ast.fix_missing_locations(Modernise().visit(ast.Module([node], [])))
            self._code[position] = compile(module, origin, "exec", __future__.annotations.compiler_flag)
        return self._code[position]

    def _is_code(self, position: int, name: str) -> bool:
        """Whether a statement defines a function, or wraps it as in `g = np.vectorize(g)`."""
        node = self.statements[position].node
        value = getattr(node, "value", None)
        wraps = isinstance(value, ast.Call) and [ast.unparse(arg) for arg in value.args] == [name]
        return wraps or self.holds_code(position)

    def _trains(self, node: ast.stmt) -> bool:
        """Whether this is a loop that calls the file's own functions. No constant is taken from one."""
        loops = [each for each in ast.walk(node) if isinstance(each, ast.For | ast.While)]
        return isinstance(node, BLOCKS) and any(_callee(each) in self._own for loop in loops for each in ast.walk(loop))

    @staticmethod
    def _uses(node: ast.stmt, name: str) -> bool:
        return not _is_definition(node) and any(getattr(each, "id", None) == name for each in ast.walk(node))


def _one_name_each(statement: Statement) -> Iterator[Statement]:
    """`import numpy, seaborn` as two statements, so that one can fail without the other."""
    node, origin = statement
    if isinstance(node, IMPORTS):
        for alias in node.names:
            single = copy.copy(node)
            single.names = [alias]
            yield Statement(single, origin)
    else:
        yield statement


def _is_definition(node: ast.AST) -> bool:
    return isinstance(node, DEFINITIONS) or (isinstance(node, ast.Assign) and isinstance(node.value, ast.Lambda))


def _callee(node: ast.AST) -> str:
    call = node.value if isinstance(node, ast.Expr) else node
    return ast.unparse(call.func) if isinstance(call, ast.Call) else ""


def _bound(node: ast.AST) -> Iterator[str]:
    """The global names that a statement sets, or whose contents it changes."""
    if isinstance(node, DEFINITIONS):
        yield node.name
    elif isinstance(node, ast.alias):
        yield (node.asname or node.name).partition(".")[0]
    elif isinstance(node, ast.Name | ast.Subscript) and isinstance(node.ctx, ast.Store):
        yield ast.unparse(node).partition("[")[0]
    elif isinstance(node, ast.Expr) and (parts := _callee(node).split("."))[1:] and parts[1] in FILLS:
        yield parts[0]
    elif not isinstance(node, ast.Lambda | ast.comprehension):
        for child in ast.iter_child_nodes(node):
            yield from _bound(child)
