"""The ways in which learners hold θ. Each is described by where its numbers lie in jaxml's own flat θ."""

from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

import numpy as np

Shapes = tuple[tuple[int, ...], ...]  # of jaxml's arrays: one vector, or a matrix for each layer
Pieces = dict[str, np.ndarray]  # for each of a learner's arrays, a label and the positions of its entries in θ

VECTORS = {"flat": (-1,), "a column": (-1, 1), "a row": (1, -1)}
ORDERS: dict[str, Literal["C", "F"]] = {"rows": "C", "columns": "F"}


class ThetaForm(NamedTuple):
    """
    packing: "apart" if each piece goes to the role of its label; else the pieces go to "theta" in a list or a dict.
    answers: the ways in which a gradient or a new θ may come back, apart from in these same pieces.
    ones:    where X may have its column of ones, with None for nowhere.
    """

    words: str
    pieces: Pieces
    packing: Literal["apart", "list", "dict"] = "apart"
    answers: tuple[Pieces, ...] = ()
    ones: tuple[str | None, ...] = ("first", None)

    def values(self, theta: np.ndarray) -> dict[str, Any]:
        arrays = {label: theta[positions] for label, positions in self.pieces.items()}
        if self.packing == "apart":
            return arrays
        return {"theta": arrays if self.packing == "dict" else list(arrays.values())}


def theta_forms(shapes: Shapes, roles: frozenset[str]) -> list[ThetaForm]:
    """The forms that fill exactly these roles, the usual ones first. With no roles, those in which θ may come back."""
    ends = np.cumsum([np.prod(shape) for shape in shapes])
    arrays = [np.arange(end - np.prod(shape), end).reshape(shape) for end, shape in zip(ends, shapes, strict=True)]
    if [array.ndim for array in arrays] == [1]:
        forms = list(_of_vector(arrays[0]))
    elif {array.ndim for array in arrays} == {2}:
        forms = list(_of_layers(arrays))
    else:
        return []
    if not roles:
        answers = tuple(form.pieces for form in forms if form.ones != ("last",))
        return [ThetaForm("", {}, answers=answers)]
    return [form for form in forms if roles == (set(form.pieces) if form.packing == "apart" else {"theta"})]


def _of_vector(theta: np.ndarray) -> Iterator[ThetaForm]:
    b, w, rolled = theta[0], theta[1:], np.roll(theta, -1)
    entries = {f"theta{index}": index for index in theta}
    whole = ({"theta": theta}, {"theta": rolled})
    for words, shape in VECTORS.items():
        yield ThetaForm(f"theta {words}", {"theta": theta.reshape(shape)}, answers=(entries, {"b": b, "theta": w}))
    if len(w) == 1:
        yield ThetaForm("w and b numbers", {"theta": w[0], "b": b}, answers=whole, ones=(None,))
    for words, shape in VECTORS.items():
        yield ThetaForm(f"w {words}", {"theta": w.reshape(shape), "b": b}, answers=whole, ones=(None,))
    for words, shape in VECTORS.items():
        yield ThetaForm(f"theta {words} with the intercept last", {"theta": rolled.reshape(shape)}, ones=("last",))
        yield ThetaForm(f"a dict of b and w, {words}", {"w": w.reshape(shape), "b": b}, "dict", ones=(None,))
    from_1 = {f"theta{index + 1}": index for index in theta}
    with_b = {f"theta{index}": index for index in w} | {"b": b}
    for pieces in (entries, from_1, with_b):
        yield ThetaForm("a number for each entry of theta", pieces, answers=whole[:1], ones=(None, "first"))


def _of_layers(layers: list[np.ndarray]) -> Iterator[ThetaForm]:
    def numbered(label: str, arrays: list[np.ndarray]) -> Pieces:
        return {f"{label}{number}": array for number, array in enumerate(arrays, 1)}

    def unrolled(arrays: list[np.ndarray], order: Literal["C", "F"]) -> np.ndarray:
        return np.concatenate([array.ravel(order) for array in arrays])

    for into, shape in (("", (-1,)), (" into a column", (-1, 1))):
        for words, order in ORDERS.items():
            vector = unrolled(layers, order).reshape(shape)
            yield ThetaForm(
                f"weights unrolled by {words}{into}", {"theta": vector}, answers=(numbered("theta", layers),)
            )
    for way, turn in (("row", np.asarray), ("column", np.transpose)):
        words, turned = f"a {way} of weights a unit", [turn(layer) for layer in layers]
        answers = tuple({"theta": unrolled(turned, order)} for order in ORDERS.values())
        weights, biases = [turn(layer[:, 1:]) for layer in layers], [turn(layer[:, :1]) for layer in layers]
        if len(layers) == 1:
            yield ThetaForm(words, {"theta": turned[0]}, answers=answers)
            yield ThetaForm(words, {"theta": weights[0], "b": biases[0]}, ones=(None,))
        else:
            yield ThetaForm(words, numbered("theta", turned), "list", answers)
        yield ThetaForm(words, numbered("theta", turned), answers=answers)
        yield ThetaForm(words, numbered("theta", weights) | numbered("b", biases), ones=(None,))
        yield ThetaForm(
            f"a dict of W1, b1, …, {words}", numbered("W", weights) | numbered("b", biases), "dict", ones=(None,)
        )
