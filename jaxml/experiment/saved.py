"""A trained model with its features and labels, and the file that holds it.

The file is an .npz archive with no pickle: `header` is JSON in UTF-8, and `params_0`, `params_1`, ... are the arrays.
"""

import json
import os
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jax
import numpy as np

from jaxml.data import Features, Table
from jaxml.errors import InputError
from jaxml.experiment import files
from jaxml.experiment.encoding import TargetLog
from jaxml.experiment.kinds import CUSTOM, ModelSpec
from jaxml.models import Model
from jaxml.models.parts import Params
from jaxml.models.tasks import likeliest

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
    threshold: float = 0.5  # of two classes, the second is predicted from this probability up

    def __repr__(self) -> str:
        return f"<{self.model.name} model of {self.features.target}, from {', '.join(self.features.columns)}>"

    def predict(self, table: Any) -> np.ndarray:
        """A value or an original label for each row."""
        return self.decode(self.respond(self._features_of(table)))

    def predict_proba(self, table: Any) -> np.ndarray:
        """(rows, K) probabilities, in the order of `classes`."""
        if self.classes is None:
            raise InputError(f"The {self.model.name} model predicts numbers, not classes. Use predict.")
        return self.respond(self._features_of(table))

    def _features_of(self, table: Any) -> Any:
        table = self.features.read(table)
        for sentence in self.features.unknowns(table):
            warnings.warn(sentence, stacklevel=3)
        return self.features.transform(table)

    def respond(self, X: Any) -> np.ndarray:
        """Values or probabilities for features that are already built."""
        if not X.shape[0]:
            outputs = len(self.classes or self.features.targets)
            return np.empty((0, outputs) if outputs > 1 else 0)
        return self.target_log.back(self.model.answers(self.params, X))

    def decode(self, response: np.ndarray) -> np.ndarray:
        return response if self.classes is None else np.asarray(self.classes)[likeliest(response, self.threshold)]

    def columns(self, table: Table) -> dict[str, np.ndarray]:
        """`prediction`, or `prediction_<target>` for each of several, and for a classifier `p_<class>`."""
        response = self.respond(self.features.transform(table))
        if len(self.features.targets) > 1:
            return {
                f"prediction_{name}": column for name, column in zip(self.features.targets, response.T, strict=True)
            }
        probabilities = {f"p_{label}": response[:, k] for k, label in enumerate(self.classes or ())}
        return {"prediction": self.decode(response)} | probabilities

    def save(self, path: str | os.PathLike) -> None:
        """Write the model to one file. A failure leaves any earlier file as it was."""
        header = {"format": FORMAT, "model": {"kind": self.spec.kind} | self.spec.settings, "classes": self.classes}
        header |= {"hyper": dict(self.model.hyper), "target_log": self.target_log.shifts, "threshold": self.threshold}
        text = json.dumps(header | {"features": self.features.to_dict()})
        arrays = {f"params_{i}": leaf for i, leaf in enumerate(jax.tree.leaves(self.params))}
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
        leaves = [arrays[f"params_{i}"] for i in range(len(like))]
        if not all(a.shape == b.shape and np.isfinite(a).all() for a, b in zip(leaves, like, strict=True)):
            raise ValueError("its parameters do not fit its model")
    except InputError:
        raise
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise InputError(f"{path} is damaged, or is not a jaxml model ({error}). Train the model again.") from None
    return Fitted(model, spec, features, classes, jax.tree.unflatten(structure, leaves), target_log, threshold)


def _migrated(header: dict[str, Any]) -> dict[str, Any]:
    if header["format"] == 1:
        model = {name: value for name, value in header["model"].items() if value is not None}
        return header | {"model": model, "hyper": {}, "target_log": [], "threshold": 0.5}
    return header
