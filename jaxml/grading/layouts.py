"""The ways in which learners lay out θ, X and y together, and the values of their roles in each."""

from collections.abc import Callable, Iterator, Mapping
from itertools import product
from typing import Any, Literal, NamedTuple

import jax
import numpy as np

from jaxml.grading.binding import FILLERS
from jaxml.grading.calls import Frame, Signature
from jaxml.grading.roles import PARAMETER
from jaxml.grading.theta_forms import VECTORS, Shapes, ThetaForm, theta_forms

Values = Mapping[str, Any]  # by role, in jaxml's own layout: X (m, n) without ones, y (m,), and classes from 0
Container = Literal["array", "np.matrix", "DataFrame"]

ONES = {"first": "X with a column of ones", None: "X without ones", "last": "X with a last column of ones"}
OF_PANDAS = {"pandas", "iloc", "loc", "values", "to_numpy"}


class Derived(NamedTuple):
    """A value that follows from the others, and is computed only for a function that takes it."""

    compute: Callable[[Values], np.ndarray]


class LabelForm(NamedTuple):
    words: str
    shape: tuple[int, ...] | None  # None for one-hot
    first: int = 0


TARGETS = [LabelForm(f"y {words}", shape) for words, shape in VECTORS.items()]
CLASSES = [*(LabelForm(f"{words}, from 1", shape, 1) for words, shape, _ in TARGETS), LabelForm("y one-hot", None)]


class Layout(NamedTuple):
    theta: ThetaForm
    ones: str | None
    examples: Literal["rows", "columns", "flat"]  # flat is for a single feature
    labels: LabelForm
    container: Container

    def words(self, roles: frozenset[str]) -> str:
        """What is said of the layout to a function with these roles."""
        parts = [self.theta.words]
        if roles & {"X", "data"}:
            parts.append("x flat" if self.examples == "flat" else ONES[self.ones])
        if self.examples == "columns":
            parts.append("examples in columns")
        if "y" in roles:
            parts.append(self.labels.words)
        if self.container != "array":
            parts.append(f"as {self.container}")
        return ", ".join(filter(None, parts))

    def arrange(self, values: Values, roles: frozenset[str]) -> dict[str, Any]:
        """The value of each of these roles, as the learner expects it."""
        arranged = self.theta.values(flatten(values["theta"])) if self.theta.pieces else {}
        for role in (roles & (values.keys() | FILLERS.keys())) - arranged.keys():
            value: Any = FILLERS[role] if role in FILLERS else values[role]
            value = value.compute(values) if isinstance(value, Derived) else value
            if role in ("X", "Xval"):
                value = self._features(value)
            elif role in ("y", "yval"):
                value = self._labels(value, values.get("classes", 1))
            elif role == "output":
                value = self._turned(value) if value.ndim == 2 else value.reshape(self.labels.shape or -1)
            elif role == "data":
                value = self._turned(np.column_stack([self._with_ones(values["X"]), values["y"]]))
            arranged[role] = value
        return {role: self._contained(role, value) for role, value in arranged.items()}

    def _with_ones(self, X: np.ndarray) -> np.ndarray:
        return np.insert(X, 0 if self.ones == "first" else X.shape[1], 1, axis=1) if self.ones else X

    def _features(self, X: np.ndarray) -> np.ndarray:
        return X[:, 0] if self.examples == "flat" else self._turned(self._with_ones(X))

    def _turned(self, table: np.ndarray) -> np.ndarray:
        return table.T if self.examples == "columns" else table

    def _labels(self, y: np.ndarray, classes: int) -> np.ndarray:
        if self.labels.shape is None:
            return self._turned(np.eye(classes)[y.astype(int)])
        return (y.astype(int) + self.labels.first if classes > 1 else y).reshape(self.labels.shape)

    def _contained(self, role: str, value: Any) -> Any:
        if self.container == "np.matrix":
            return jax.tree.map(lambda leaf: leaf.view(np.matrix) if np.ndim(leaf) == 2 else leaf, value)
        is_data = isinstance(value, np.ndarray) and not PARAMETER.fullmatch(role)
        return Frame(value) if self.container == "DataFrame" and is_data else value


def flatten(params: Any) -> np.ndarray:
    return np.concatenate(jax.tree.leaves(params), axis=None)


def shapes_of(params: Any) -> Shapes:
    return tuple(np.shape(leaf) for leaf in jax.tree.leaves(params))


def layouts(values: Values, roles: frozenset[str], signature: Signature, shapes: Shapes) -> list[Layout]:
    """Every layout that a function with these roles may follow, the usual ones first. `shapes` are those of θ."""
    parameters = frozenset(filter(PARAMETER.fullmatch, roles))
    thetas = theta_forms(shapes, parameters) if shapes else [ThetaForm("", {})]
    labels = TARGETS + CLASSES if values.get("classes", 1) > 1 else TARGETS
    file = signature.function.file
    in_octave = file is not None and file.suffix.lower() == ".m"
    containers: list[Container] = ["array"] if in_octave else ["array", "np.matrix"]
    containers += ["DataFrame"] if OF_PANDAS & signature.mentions else []
    found = [
        Layout(theta, ones, examples, label, container)
        for container, theta in product(containers, thetas)
        for ones, examples in _feature_forms(theta, values, roles)
        for label in (labels if roles & {"y", "output"} else labels[:1])
    ]
    found = [each for each in found if _is_plausible(each, roles)]
    if in_octave:  # which has only matrices, and in which the course puts the ones first
        found = [each for each in found if _has_only_matrices(each, roles) and each.ones != "last"]
    return sorted(found, key=lambda each: (containers.index(each.container), each.examples == "columns", _mixes(each)))


def _feature_forms(theta: ThetaForm, values: Values, roles: frozenset[str]) -> Iterator[tuple[str | None, Any]]:
    if not roles & {"X", "data"}:
        yield from product([None], ("rows", "columns") if "output" in roles else ("rows",))
        return
    flat = [(None, "flat")] if "X" in roles and values["X"].shape[1] == 1 and None in theta.ones else []
    tables = list(product(theta.ones, ("rows", "columns")))
    yield from flat + tables if theta.ones[0] is None else tables + flat


def _is_plausible(layout: Layout, roles: frozenset[str]) -> bool:
    """y lies along the examples, and the rare choices are not combined with one another."""
    shapes = [piece.shape for piece in layout.theta.pieces.values()]
    in_columns, is_matrix = layout.examples == "columns", layout.container == "np.matrix"
    if layout.labels.shape == ((-1, 1) if in_columns else (1, -1)):
        return not in_columns and any(shape[:1] == (1,) for shape in shapes)
    if is_matrix and "y" in roles and layout.labels.shape == (-1,):
        return False
    is_packed = layout.theta.packing == "dict"
    return (layout.container != "array") + (in_columns or is_packed) + (layout.ones == "last") <= 1


def _mixes(layout: Layout) -> bool:
    """Whether one of θ and y is flat and the other is not. Such a pair is likely to broadcast."""
    is_flat = all(piece.ndim < 2 for piece in layout.theta.pieces.values())
    return is_flat != (layout.labels.shape == (-1,))


def _has_only_matrices(layout: Layout, roles: frozenset[str]) -> bool:
    if layout.theta.packing != "apart" or any(piece.ndim == 1 for piece in layout.theta.pieces.values()):
        return False
    return not ("y" in roles and layout.labels.shape == (-1,))
