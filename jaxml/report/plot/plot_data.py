"""What a figure is drawn from. Whatever a caller passes becomes a `PlotData` once, at the figure's entry."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from jaxml import arrays
from jaxml.data import Dataset, Role
from jaxml.data.names import numbered
from jaxml.data.pictures import CHANNELS
from jaxml.errors import InputError
from jaxml.experiment.findings import Findings
from jaxml.report.plot import style
from jaxml.report.plot.scene import Column, ImageShape, Scene, level_names
from jaxml.report.wording import ROWS
from jaxml.training import LearningCurve, Result, Run

Trained = Findings | Result | Run
Transform = Callable[[np.ndarray], Any]
ROWS_PER_BLOCK = 5000
MOST_PIXELS_ACROSS = 600


def plot_data(source: Any, X: Any = None, y: Any = None, transform: Transform | None = None) -> PlotData:
    if not isinstance(source, Findings):
        return PlotData(source, X, y, transform)
    if X is not None or y is not None:
        raise InputError("An outcome brings its own rows, so leave out X and y. Give the Axes by name: ax=...")
    return OfOutcome(source)


def rows_to_plot(X: Any, y: Any) -> PlotData:
    """For a figure of rows alone, whose X may be an outcome."""
    return plot_data(X, None, y) if isinstance(X, Findings) else PlotData(None, X, y)


class PlotData:
    """A result or a run from `jaxml.train`, with the arrays that were passed beside it."""

    optimum_cost: float | None = None
    loss_unit = 1.0  # a loss of 1 in training, in the target's own squared units
    pixels: np.ndarray | None = None  # the features of a picture, as (height, width, 3)
    image_shape: ImageShape | None = None
    validation: Scene | None = None
    penalty_trial: Result | None = None

    def __init__(self, source: Any, X: Any = None, y: Any = None, transform: Transform | None = None) -> None:
        self.source, self.X, self.y, self.transform = source, X, y, transform

    def of_task(self, *tasks: str) -> PlotData:
        """Itself, if the model is one that the figure is for."""
        if (model := (self.only_run or self.result).model).task not in tasks:
            raise InputError(f"This figure is for {' or '.join(tasks)}, and not for the {model.name} model.")
        return self

    @property
    def threshold(self) -> float:
        return self.run.model.rules.threshold

    @property
    def chosen_or_first(self) -> Run:
        """For what all the runs share."""
        return self.only_run or self.result[0]

    @property
    def feature_names(self) -> list[str]:
        return list(map(style.literal, self.scene.names))

    def unscaled(self, X: np.ndarray) -> np.ndarray:
        """Features in the data's own units."""
        return X

    @property
    def result(self) -> Result:
        if not isinstance(self.source, Result):
            kind = type(self.source).__name__
            raise InputError(f"This figure needs what jaxml.train or jaxml.run returns, not a {kind}.")
        return self.source

    @property
    def only_run(self) -> Run | None:
        """The run, if there is just one."""
        return self.source if isinstance(self.source, Run) else self.result[0] if len(self.result) == 1 else None

    @property
    def chosen(self) -> Run | None:
        """The run of the result to mark as the best, if there is one."""
        result = self.result
        return result.best if np.isfinite(result.rank_by).any() and not result.incomparable() else None

    @property
    def run(self) -> Run:
        """The one model to draw: the best run, with its parameters."""
        run = self.source if isinstance(self.source, Run) else self.result.best
        if run.params is None:
            raise InputError(
                "A cross-validated run has no one set of parameters to draw. Train its settings on all rows."
            )
        return run

    def with_params(self, run: Run) -> Run:
        """A run of the result, as the model that it stands for."""
        return PlotData(run).run

    @property
    def stable_rate(self) -> float | None:
        return self.result.stable_rate

    @property
    def learning_curve(self) -> LearningCurve | None:
        return self.source if isinstance(self.source, LearningCurve) else None

    @property
    def has_rows(self) -> bool:
        return self.X is not None

    @cached_property
    def scene(self) -> Scene:
        """The training rows. With no model to say so, few whole values or text are classes."""
        (matrix, labels), X = self._arrays, self.X
        given = X.columns if hasattr(X, "columns") else [X.name] if getattr(X, "name", None) else None
        names = [str(name) for name in (numbered(matrix.shape[1]) if given is None else given)]
        classes = _guess_classes(labels) if self.source is None else (self.only_run or self.result).classes
        values = arrays.as_numbers(labels, "y") if classes is None else arrays.encode_labels(labels, classes)
        target = Column(style.literal(getattr(self.y, "name", None) or "y"), values, level_names(classes))
        return Scene(names, lambda name: Column(style.literal(name), matrix[:, names.index(name)]), target)

    def answered(self) -> tuple[Scene, np.ndarray]:
        """The rows by which to judge the model, and its predicted values or probabilities for them."""
        assert self.run
        return self.scene, self.answers_at(self._arrays[0])

    def answers_at(self, points: np.ndarray) -> np.ndarray:
        """At points in the columns' own units."""
        blocks = np.array_split(points, -(-len(points) // ROWS_PER_BLOCK))
        return np.concatenate(list(map(self._answers, blocks)))

    def training_rows(self) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
        """X, encoded y and weights, as the model takes them."""
        return self._arrays[0], self.scene.target.values, None

    @property
    def first_feature(self) -> str:
        return style.literal(self.scene.names[0], 24)

    def _answers(self, points: np.ndarray) -> np.ndarray:
        return self.run.model.answers(self.run.params, self.transform(points) if self.transform else points)

    @cached_property
    def _arrays(self) -> tuple[np.ndarray, np.ndarray]:
        may_lack_y = self.source is not None and not (self.only_run or self.result).model.rules.needs_y
        if self.X is None or (self.y is None and not may_lack_y):
            raise InputError(
                "This figure needs rows. Pass X and y too, or an outcome from jaxml.run, which has its own."
            )
        X = arrays.as_numbers(self.X, "X")
        X = arrays.as_matrix(X[:, None] if X.ndim == 1 else X)
        return X, arrays.one_per_row(np.zeros(len(X)) if self.y is None else np.asarray(self.y), len(X), "y")


class OfOutcome(PlotData):
    """An outcome from `jaxml.run`, which has its own rows, names and units."""

    has_rows = True

    def __init__(self, findings: Findings) -> None:
        super().__init__(findings.result)
        self.findings, self.experiment, shared = findings, findings.experiment, findings.experiment.shared
        self.optimum_cost, self.loss_unit = findings.optimum_cost, self.experiment.encoding.loss_unit
        self.image_shape, self.penalty_trial = _image_shape(findings), findings.penalty and findings.penalty.trial
        if shared.validation is not None and shared.train.y.ndim == 1:
            self.validation = _scene_of(shared.validation, "validation")

    @property
    def chosen(self) -> Run | None:
        return None if self.findings.chosen is None else self.result[self.findings.chosen]

    @property
    def run(self) -> Run:
        return self.findings.best

    @property
    def threshold(self) -> float:
        return self.findings.fitted.threshold if self.findings.fitted else 0.5

    @property
    def chosen_or_first(self) -> Run:
        return self.findings.final or self.result[0]

    @property
    def feature_names(self) -> list[str]:
        return list(map(style.literal, self.experiment.features.names))

    def unscaled(self, X: np.ndarray) -> np.ndarray:
        return self.experiment.features.unscaled(X)

    @cached_property
    def pixels(self) -> np.ndarray | None:  # type: ignore[override]
        """Of a large picture, every so many."""
        table, features = self.experiment.train.table, self.experiment.features
        if table.picture is None or features.names != CHANNELS:
            return None
        step = -(-max(table.picture) // MOST_PIXELS_ACROSS)
        shown = np.arange(math.prod(table.picture)).reshape(table.picture)[::step, ::step]
        return features.transform(replace(table, rows=shown.ravel())).reshape(*shown.shape, -1)

    def with_params(self, run: Run) -> Run:
        return self.findings.final or super().with_params(run)

    @property
    def stable_rate(self) -> float | None:
        return self.findings.stable_rate

    @property
    def learning_curve(self) -> LearningCurve | None:
        return self.findings.learning_curve

    @cached_property
    def scene(self) -> Scene:
        return _scene_of(self.experiment.train, "train")

    def answered(self) -> tuple[Scene, np.ndarray]:
        """Those that are most held out."""
        assert self.run
        rows, answers = self.findings.answered[part := self.findings.most_held_out]
        return _scene_of(rows, part), answers

    def training_rows(self) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
        experiment = self.experiment
        return experiment.X, experiment.shared.target_log.forward(experiment.train.y), experiment.train.weights

    @property
    def first_feature(self) -> str:
        features = self.experiment.features
        return style.literal(features.names[0], 24) + (", standardized" if features.standardized else "")

    def _answers(self, points: np.ndarray) -> np.ndarray:
        assert self.run and self.findings.fitted
        features = self.experiment.features
        return self.findings.fitted.respond(features.transform(dict(zip(features.columns, points.T, strict=True))))


def _scene_of(rows: Dataset, part: str) -> Scene:
    def column(name: str) -> Column:
        if rows.column_roles[name] == Role.NUMBER:
            return Column(style.literal(name), rows.table.numbers(name))
        text = rows.table.text(name)
        present, codes = np.unique(text.codes, return_inverse=True)
        return Column(style.literal(name), codes.astype(float), level_names([text.values[code] for code in present]))

    if rows.y.ndim > 1:
        raise InputError("This figure is for one target, and the model has several.")
    target = Column(style.literal(rows.target), rows.y, level_names(rows.classes))
    for label in (name for name, role in rows.column_roles.items() if role is Role.LABEL):
        target = found if len((found := column(label)).levels or ()) <= style.MOST_IN_LEGEND else target
    called = "rows held out by folds" if part == "cross_validation" else f"{ROWS[part]} rows"
    return Scene(rows.columns, column, target, called, rows.weights)


def _image_shape(findings: Findings) -> ImageShape | None:
    """The config's. By default a square number of columns is an image in a .mat file, where it is stored column by
    column, or under names that all start with "pixel"."""
    report, rows = findings.experiment.shared.config.report, findings.experiment.train
    side, is_matlab = math.isqrt(len(rows.columns)), rows.table.source.lower().endswith(".mat")
    looks_so = is_matlab or all(name.lower().startswith("pixel") for name in rows.columns)
    if report.image is None and not (looks_so and side >= 8 and side**2 == len(rows.columns)):
        return None
    return ImageShape(tuple(report.image or (side, side)), report.image_order or ("columns" if is_matlab else "rows"))


def _guess_classes(y: np.ndarray) -> np.ndarray | None:
    values = np.unique(y)
    is_few = len(values) <= min(10, max(len(y) / 3, 2))
    return values if y.dtype.kind not in "iuf" or (is_few and (values == values.round()).all()) else None
