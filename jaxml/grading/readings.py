"""Find an answer among the things that a function returned or changed."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice, product
from typing import NamedTuple

import numpy as np

from jaxml.grading.calls import CodeError, Reply
from jaxml.grading.theta_forms import Pieces

MOST_READINGS = 40


class Location(NamedTuple):
    is_returned: bool
    key: str
    repeat: int  # how many outputs of the same key come before it


class Reading(NamedTuple):
    """Which output holds each piece of an answer."""

    pieces: Pieces
    locations: tuple[Location, ...]

    def answer(self, reply: Reply) -> np.ndarray:
        """The answer as one flat vector in jaxml's order."""
        outputs = located(reply)
        arrays = [outputs.get(location, np.empty(0)) for location in self.locations]
        if [array.size for array in arrays] != [piece.size for piece in self.pieces.values()]:
            raise CodeError("what it returns has not the same shape each time")
        flat = np.concatenate(arrays, axis=None)
        return flat[np.argsort(np.concatenate(list(self.pieces.values()), axis=None))]


def located(reply: Reply) -> dict[Location, np.ndarray]:
    outputs = {}
    for is_returned, group in ((True, reply.returned), (False, reply.state)):
        seen: Counter[str] = Counter()
        for key, array in group:
            outputs[Location(is_returned, key, seen[key])] = array
            seen[key] += 1
    return outputs


def consecutive(shapes: Iterable[tuple[int, ...]]) -> Pieces:
    """The pieces of an answer that is some arrays, one after another."""
    pieces, start = {}, 0
    for number, shape in enumerate(shapes):
        pieces[f"answer {number}"] = piece = start + np.arange(np.prod(shape, dtype=int)).reshape(shape)
        start += piece.size
    return pieces


def readings(reply: Reply, ways: Iterable[Pieces], may_be_in_place: bool = True) -> list[Reading]:
    """Every way to take an answer from what was returned or, if there is none, from what the call changed."""
    outputs, ways = located(reply), list(ways)
    returned = {location: array for location, array in outputs.items() if location.is_returned}
    changed = {place: array for place, array in outputs.items() if place.is_returned or place.key in reply.changed}
    for among in (returned, changed) if may_be_in_place else (returned,):
        if found := [
            Reading(pieces, each) for pieces in ways for each in islice(_assign(pieces, among), MOST_READINGS)
        ]:
            return found
    return []


def _assign(pieces: Pieces, outputs: dict[Location, np.ndarray]) -> Iterator[tuple[Location, ...]]:
    """Pieces of one size must come in their own order, but for two plain numbers: w and b come either way round."""
    labels = {label.lower() for label in pieces}
    candidates = [
        [place for place, array in outputs.items() if _fits(array, piece) and _may_be(place.key, label, labels)]
        for label, piece in pieces.items()
    ]
    sizes, order = [piece.size for piece in pieces.values()], list(outputs)

    def extend(chosen: tuple[Location, ...]) -> Iterator[tuple[Location, ...]]:
        if len(chosen) == len(sizes):
            yield chosen
            return
        alike = [order.index(place) for place, size in zip(chosen, sizes, strict=False) if size == sizes[len(chosen)]]
        for place in candidates[len(chosen)]:
            if place not in chosen and (place.key or order.index(place) > max(alike, default=-1)):
                yield from extend((*chosen, place))

    if sizes == [1, 1]:
        return (pair for pair in product(*candidates) if pair[0] != pair[1])
    return extend(()) if len(sizes) <= len(outputs) else iter(())


def _fits(array: np.ndarray, piece: np.ndarray) -> bool:
    return array.size == piece.size and (array.ndim < 2 or array.squeeze().shape == piece.squeeze().shape)


def _may_be(key: str, label: str, labels: set[str]) -> bool:
    """A key such as "dW1" or "dj_db" holds the piece that it names, and no other."""
    named = re.sub("^(dj_?)?d_?", "", key.lower())
    return named == label.lower() or named not in labels
