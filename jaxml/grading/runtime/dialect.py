"""Let code that was written for Python 2 or NumPy 1 mean what it meant then, and leave out its prints."""

import ast
import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

REMOVED_FROM_NUMPY = {
    "mat": np.asmatrix,
    "float": float,
    "float_": np.float64,
    "int": int,
    "object": object,
    "Inf": np.inf,
    "infty": np.inf,
    "NINF": -np.inf,
    "NaN": np.nan,
    "math": math,
    "product": np.prod,
    "row_stack": np.vstack,
    "asscalar": lambda array: array.item(),
    "asfarray": lambda array: np.asarray(array, float),
}


def as_number(value: Any) -> Any:
    """NumPy 1 took an array with one entry wherever a number was needed."""
    return np.asarray(value).flat[0] if isinstance(value, np.ndarray) and value.size == 1 else value


def as_entry(container: Any, value: Any) -> Any:
    return as_number(value) if isinstance(container, np.ndarray) else value


def as_array(make: Callable, items: Any) -> Any:
    """NumPy 1 made an array of objects from arrays of unequal shapes, such as a network's layers."""
    try:
        return make(items)
    except ValueError:
        return np.fromiter(items, object)


BUILTINS = {"xrange": range, "reduce": functools.reduce} | {
    f"__{function.__name__}__": function for function in (as_number, as_entry, as_array)
}


def restore_numpy() -> None:
    """Put back the names that NumPy has removed. Only a learner's own process may do this."""
    for name in REMOVED_FROM_NUMPY.keys() - vars(np).keys():
        setattr(np, name, REMOVED_FROM_NUMPY[name])
        np.__all__.append(name)


class Modernise(ast.NodeTransformer):
    def visit_Expr(self, node: ast.Expr) -> ast.AST:
        is_print = isinstance(node.value, ast.Call) and ast.unparse(node.value.func) == "print"
        return ast.Pass() if is_print else self.generic_visit(node)

    def visit_If(self, node: ast.If) -> ast.AST:
        """A test that only decides when to print, such as `i % (steps // 100) == 0`, may fail on a few steps."""
        self.generic_visit(node)
        return ast.Pass() if all(isinstance(each, ast.Pass) for each in node.body + node.orelse) else node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        name = ast.unparse(node.func)
        if name in ("float", "int") or name.startswith("math."):
            node.args = [arg if isinstance(arg, ast.Starred) else _call("__as_number__", arg) for arg in node.args]
        if name in ("np.array", "numpy.array") and len(node.args) == 1 and not node.keywords:
            return _call("__as_array__", node.func, *node.args)
        return node

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        self.generic_visit(node)
        node.attr = "to_numpy" if node.attr == "as_matrix" else node.attr  # pandas renamed it
        return node

    def visit_Assign(self, node: ast.Assign) -> ast.AST:
        return self._store(node, node.targets[0])

    def visit_AugAssign(self, node: ast.AugAssign) -> ast.AST:
        return self._store(node, node.target)

    def _store(self, node: ast.Assign | ast.AugAssign, target: ast.expr) -> ast.AST:
        self.generic_visit(node)
        if isinstance(target, ast.Subscript):
            node.value = _call("__as_entry__", target.value, node.value)
        return node


def _call(name: str, *args: ast.expr) -> ast.Call:
    return ast.Call(ast.Name(name, ast.Load()), list(args), [])
