"""Predicting a rating from its user and its item, and recommending the items that a user would rate highest."""

from __future__ import annotations

import warnings
from dataclasses import replace
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np

from jaxml import data
from jaxml.data import Dataset, labels, ratings
from jaxml.data.inputs import Key
from jaxml.data.target import REGRESSION
from jaxml.errors import InputError, counted
from jaxml.experiment.tasks.supervised import Read, TableTask, prepared
from jaxml.models.collaborative_filtering import hypothesis

if TYPE_CHECKING:
    from jaxml.experiment.config import DataSection
    from jaxml.experiment.findings import Findings
    from jaxml.experiment.saved import Fitted
    from jaxml.experiment.set_up import Experiment

ENOUGH_RATINGS = 20


class Ratings(TableTask):
    keys = ("user", "item", "add", "titles")

    def dataset(self, read: Read, section: DataSection, asked: str | None) -> Dataset:
        if section.features or section.categorical:
            raise InputError(
                "A recommender's features are data.user and data.item. Leave out features and categorical."
            )
        stated = {"user": section.user, "item": section.item, "target": section.target}
        table = read([name for name in (section.user, section.item) if name])
        user, item, rating = columns = ratings.find_columns(table, stated)
        numbers = [table.numbers(name) for name in (user, item) if not table.is_text(name)]
        if numbers and (table.line_of or any((abs(each) >= 2**53).any() for each in numbers)):
            table = read((user, item))  # as numbers, identifiers lose their leading zeros, and long ones their digits
        if not all(stated.values()) and columns != ("user", "item", "rating"):
            table = table.noting(f"The user is {user}, the item is {item}, and the rating is {rating}.")
        table = ratings.with_more(table, columns, section.add) if section.add else table
        whole = prepared(table, section, task=REGRESSION, target=rating, features=(user, item), keys=(user, item))
        users, items = (whole.table.text(name).codes.astype(np.int64) for name in (user, item))
        if repeats := int((np.diff(np.sort(users * (items.max() + 1) + items)) == 0).sum()):
            note = f"In {counted(repeats, 'row')} a user rates an item again. Each of those ratings counts."
            return replace(whole, notes=[*whole.notes, note])
        return whole

    def standardizes(self, whole: Dataset) -> bool:
        return False

    def kept(self, experiment: Experiment) -> dict[str, np.ndarray]:
        """Who has rated what, in any of the rows, and each item's title."""
        shared, features = experiment.shared, experiment.features
        held = [features.transform(rows.table) for rows in (shared.validation, shared.test) if rows is not None]
        pairs = np.concatenate([experiment.X, *held]).astype(np.int32)
        kept: dict[str, np.ndarray] = {
            "rated": pairs[(pairs >= 0).all(axis=1)],
            "counts": np.bincount(pairs[: len(experiment.X), 1]),
        }
        if source := shared.config.data.titles:
            titles = ratings.read_titles(data.locate(source, shared.request.folder), features.columns[1])
            kept["titles"] = np.array([titles.get(item, "") for item in _keys(features.inputs)[1].levels])
        return kept

    def fits(self, fitted: Fitted) -> bool:
        params, kept, (users, items) = fitted.params, fitted.kept, _keys(fitted.features.inputs)
        of_users = users.levels, params["Theta"], params["user_bias"]
        of_items = items.levels, params["X"], params["item_bias"], kept["counts"], kept.get("titles", items.levels)
        return len(set(map(len, of_users))) == len(set(map(len, of_items))) == 1 and kept["rated"].shape[1:] == (2,)

    def describe(self, findings: Findings) -> dict[str, Any]:
        params = findings.best.params
        return {"users": len(params["Theta"]), "items": len(params["X"]), "mean": params["mean"]}


def recommend(fitted: Fitted, user: Any, top: int = 10, min_ratings: int | None = None) -> list[dict[str, Any]]:
    """The items that a user has not rated, from the highest predicted rating down.

    Those with under `min_ratings` ratings come after all the rest, the least rated last. By default that is 20 or, if
    less, three quarters of the median count, but at least 2.
    """
    if "rated" not in fitted.kept:
        raise InputError(f"The {fitted.model.name} model recommends nothing. Train one with model.kind = recommender.")
    for name, value in (("top", top), ("min_ratings", 1 if min_ratings is None else min_ratings)):
        if not isinstance(value, Integral) or value < 1:
            raise InputError(f"{name} must be a positive whole number, not {value!r}.")
    (users, items), rated, counts = _keys(fitted.features.inputs), fitted.kept["rated"], fitted.kept["counts"]
    number = users.numbers.get(labels.identifier(str(user)), -1)
    if number < 0:
        warnings.warn(f"{users.column} {user!r} has no rating, so these are what anyone would get.", stacklevel=3)
    unrated = np.setdiff1d(np.arange(len(items.levels)), rated[rated[:, 0] == number, 1])
    h = hypothesis(fitted.params, np.column_stack([np.full(len(unrated), number), unrated]))
    enough = min_ratings or np.clip(0.75 * np.median(counts), 2, ENOUGH_RATINGS)
    best, titles = np.lexsort((-h, -np.minimum(counts[unrated], enough)))[:top], fitted.kept.get("titles")
    return [
        {"item": items.levels[item]}
        | ({} if titles is None else {"title": str(titles[item])})
        | {"prediction": float(rating), "ratings": int(counts[item])}
        for item, rating in zip(unrated[best], h[best].clip(*fitted.params["range"]), strict=True)
    ]


def _keys(inputs: list) -> tuple[Key, Key]:
    users, items = inputs
    return users, items
