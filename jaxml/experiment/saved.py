"""A trained model with its features and labels, and the file that holds it.

The file is an .npz archive with no pickle: `header` is JSON in UTF-8, and `params_0`, `params_1`, ... are the arrays.
What else a task keeps, such as who has rated what, is in arrays named `kept_...`.
"""

import json
import os
import warnings
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import jax
import numpy as np

from jaxml.data import Features, Table
from jaxml.errors import InputError, listed
from jaxml.experiment import files
from jaxml.experiment.encoding import TargetLog
from jaxml.experiment.kinds import CUSTOM, ModelSpec
from jaxml.experiment.tasks import ratings, table_task
from jaxml.models import Model
from jaxml.models.parts import Params
from jaxml.models.structure import DIRECT

FORMAT = 2
FILE = "model.npz"


@dataclass(frozen=True, repr=False)
class Fitted:
    """Predicts for a table: a file, a data frame, a dict of columns, a list of dicts, or an array in training order."""

    model: Model
    spec: ModelSpec
    features: Features
    classes: tuple | None
    params: Params
    target_log: TargetLog = TargetLog()  # noqa: RUF009
    threshold: float = 0.5  # of two classes, the second is predicted from this probability or score up
    kept: dict[str, np.ndarray] = field(default_factory=dict)

    def __repr__(self) -> str:
        of = f" of {self.features.target}," if self.features.targets else ""
        return f"<{self.model.name} model{of} from {listed(self.features.columns, 20)}>"

    def predict(self, table: Any) -> np.ndarray:
        """For each row a value, an original label, a cluster's number, its coordinates, or 1 for an anomaly."""
        return self.decode(self.respond(self._features_of(table)))

    def predict_proba(self, table: Any) -> np.ndarray:
        """(rows, K) probabilities, in the order of `classes`."""
        self.model.require_probabilities()
        return self.respond(self._features_of(table))

    def recover(self, table: Any) -> np.ndarray:
        """The rows' features as PCA or k-means rebuilds them from what it predicts, in the data's own units."""
        return self.features.in_data_units(
            table_task(self.model.task).recovered(self, self.respond(self._features_of(table)))
        )

    def recommend(self, user: Any, top: int = 10, min_ratings: int | None = None) -> list[dict[str, Any]]:
        """A recommender's best items for a user, with their predicted ratings. Rarely rated ones come last."""
        return ratings.recommend(self, user, top, min_ratings)

    def _features_of(self, table: Any) -> Any:
        table = self.features.read(table)
        for sentence in self.features.unknowns(table):
            warnings.warn(sentence, stacklevel=3)
        return self.features.transform(table)

    def respond(self, X: Any) -> np.ndarray:
        """Values or probabilities for features that are already built."""
        if not X.shape[0]:
            return self.model.answers(self.params, np.zeros((1, X.shape[1])))[:0]
        return self.target_log.back(self.model.answers(self.params, X))

    def decode(self, response: np.ndarray) -> np.ndarray:
        predicted = self.model.rules.decide(response, self.threshold)
        return predicted if self.classes is None else np.asarray(self.classes)[predicted]

    def columns(self, table: Table) -> dict[str, np.ndarray]:
        """What `jaxml predict` writes, by the name of each column."""
        return table_task(self.model.task).columns(self, self.respond(self.features.transform(table)))

    def save(self, path: str | os.PathLike) -> None:
        """Write the model to one file. A failure leaves any earlier file as it was."""
        header = {"format": FORMAT, "model": {"kind": self.spec.kind} | self.spec.settings, "classes": self.classes}
        header |= {"hyper": dict(self.model.hyper), "target_log": self.target_log.shifts, "threshold": self.threshold}
        text = json.dumps(header | {"features": self.features.to_dict()})
        arrays = {f"params_{i}": leaf for i, leaf in enumerate(jax.tree.leaves(self.params))}
        arrays |= {f"kept_{name}": array for name, array in self.kept.items()}
        files.write_arrays(Path(path), {"header": np.frombuffer(text.encode(), np.uint8)} | arrays)


def load(path: str | os.PathLike, model: Model | None = None) -> Fitted:
    """Open a run folder's model, or a model file. A file never holds code, so a model of your own is passed again."""
    path = Path(path) / FILE if Path(path).is_dir() else Path(path)
    if not path.is_file():
        raise InputError(f"There is no saved model at {path}. Give the folder of a run that finished with a best run.")
    arrays = files.read_arrays(path)
    try:
        header = json.loads(arrays.pop("header").tobytes())
        if header["format"] > FORMAT:
            raise InputError(
                f"{path} is in format {header['format']}, from a newer jaxml; this one reads {FORMAT}. Upgrade it."
            )
        header = _migrated(header)
        spec, features = ModelSpec(header["model"].pop("kind"), header["model"]), Features.from_dict(header["features"])
        if spec.kind == CUSTOM and model is None:
            raise InputError(
                f"{path} holds the parameters of a model of your own. Pass that model again: "
                "jaxml.load(path, model=...), or --model FILE.py:NAME."
            )
        model = (model if spec.kind == CUSTOM and model else spec.build()).with_hyper(header["hyper"])
        classes, targets = tuple(header["classes"]) if model.rules.has_classes else None, len(features.targets)
        start = model.initial_params(len(features.names), len(classes or ()), targets=targets if targets > 1 else None)
        like, structure = jax.tree.flatten(start)
        target_log, threshold = TargetLog(tuple(header["target_log"])), float(header["threshold"])
        leaves = [arrays[f"params_{i}"] for i in range(sum(name.startswith("params_") for name in arrays))]
        is_like_start = list(map(np.shape, leaves)) == list(map(np.shape, like))
        if spec.kind == CUSTOM and not is_like_start:
            raise InputError(
                f"{path} was not trained with this model: their parameters differ. Pass the one that it was."
            )
        kept = {name.removeprefix("kept_"): array for name, array in arrays.items() if name.startswith("kept_")}
        fitted = Fitted(
            model, spec, features, classes, jax.tree.unflatten(structure, leaves), target_log, threshold, kept
        )
        has_shapes = _answers_fit(fitted) if DIRECT in model.structure else is_like_start
        if not (has_shapes and all(np.isfinite(leaf).all() for leaf in leaves)):
            raise ValueError("its parameters do not fit its model")
    except InputError:
        raise
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise InputError(f"{path} is damaged, or is not a jaxml model ({error}). Train the model again.") from None
    return fitted


def _answers_fit(fitted: Fitted) -> bool:
    """Parameters whose shapes depend on the training rows must at least give answers of the right shape."""
    try:
        answers = fitted.respond(np.zeros((1, len(fitted.features.names))))
    except InputError:
        return False
    return (fitted.classes is None or answers.shape[1] == len(fitted.classes)) and table_task(fitted.model.task).fits(
        fitted
    )


def _migrated(header: dict[str, Any]) -> dict[str, Any]:
    if header["format"] == 1:
        model = {name: value for name, value in header["model"].items() if value is not None}
        return header | {"model": model, "hyper": {}, "target_log": [], "threshold": 0.5}
    return header
