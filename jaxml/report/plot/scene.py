"""The rows that a figure shows, in their own units, from an outcome or from plain arrays."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from jaxml import arrays
from jaxml.data import Dataset
from jaxml.data.names import numbered
from jaxml.data.roles import NUMBER
from jaxml.errors import InputError
from jaxml.experiment.outcome import Outcome
from jaxml.report.plot import style
from jaxml.report.plot.runs import Trained, result_of, run_of
from jaxml.report.wording import ROWS
from jaxml.training import Run

Transform = Callable[[np.ndarray], Any]
MOST_POINTS = 4000
ROWS_A_BLOCK = 5000


class Column(NamedTuple):
    name: str  # ready for a label
    values: np.ndarray
    levels: Sequence[str] | None = None  # of classes or a category, whose values are indices into these


class Scene(NamedTuple):
    """Some rows. Columns are read when they are asked for, since a table may have a million rows of hundreds."""

    names: Sequence[str]
    column: Callable[[str], Column]
    target: Column
    rows: str = "rows"  # what to call them

    def counted(self, count: str) -> str:
        return f"{count} {self.rows}"

    def numbers(self, count: int) -> list[Column] | None:
        """The columns, if there are just so many and none is a category."""
        columns = list(map(self.column, self.names)) if len(self.names) == count else None
        return columns if columns and not any(column.levels for column in columns) else None


def scene_of(source: Trained | None, X: Any = None, y: Any = None) -> Scene:
    """An outcome's training rows, or X and y. With no model to say so, few whole values or text are classes."""
    if isinstance(source, Outcome):
        _require_no_arrays(X, y)
        return scene_of_part(source, "train")
    matrix, labels = _arrays(X, y)
    given = X.columns if hasattr(X, "columns") else [X.name] if getattr(X, "name", None) else None
    names = [str(name) for name in (numbered(matrix.shape[1]) if given is None else given)]
    classes = _guess_classes(labels) if source is None else _classes(source)
    values = arrays.as_numbers(labels, "y") if classes is None else _encoded(labels, classes)
    target = Column(style.literal(getattr(y, "name", None) or "y"), values, _levels(classes))
    return Scene(names, lambda name: Column(style.literal(name), matrix[:, names.index(name)]), target)


def scene_of_part(outcome: Outcome, part: str) -> Scene:
    rows: Dataset = getattr(outcome.problem, "train" if part == "cross_validation" else part)

    def column(name: str) -> Column:
        if rows.roles[name] == NUMBER:
            return Column(style.literal(name), rows.table.numbers(name))
        text = rows.table.text(name)
        present, codes = np.unique(text.codes, return_inverse=True)
        return Column(style.literal(name), codes.astype(float), _levels([text.values[code] for code in present]))

    target = Column(style.literal(rows.target), rows.y, _levels(rows.classes))
    return Scene(
        rows.columns, column, target, "rows held out by folds" if part == "cross_validation" else f"{ROWS[part]} rows"
    )


def judged(source: Trained, X: Any, y: Any, transform: Transform | None = None) -> tuple[Scene, np.ndarray]:
    """Rows with their predicted values or probabilities. An outcome gives those that are most held out."""
    run_of(source)
    if isinstance(source, Outcome):
        _require_no_arrays(X, y)
        part = most_held_out(source)
        return scene_of_part(source, part), source.responses[part]
    return scene_of(source, X, y), respond(source, _arrays(X, y)[0], transform)


def most_held_out(outcome: Outcome) -> str:
    return next(part for part in reversed(ROWS) if part in outcome.responses)


def respond(source: Trained, points: np.ndarray, transform: Transform | None) -> np.ndarray:
    """Predicted values or probabilities at points in the columns' own units."""
    run = run_of(source)
    method = run.model.predict if run.model.task == "regression" else run.model.predict_proba
    blocks = np.array_split(points, -(-len(points) // ROWS_A_BLOCK))
    if isinstance(source, Outcome):
        features = source.problem.features
        tables = (dict(zip(features.columns, block.T, strict=True)) for block in blocks)
        return np.concatenate([method(run.params, features.transform(table)) for table in tables])
    return np.concatenate([method(run.params, transform(block) if transform else block) for block in blocks])


def training_rows(source: Trained, X: Any, y: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    """X, encoded y and weights, as the model takes them."""
    if isinstance(source, Outcome):
        _require_no_arrays(X, y)
        return source.problem.X, source.problem.train.y, source.problem.train.weights
    return _arrays(X, y)[0], scene_of(source, X, y).target.values, None


def sample(*columns: Column) -> tuple[np.ndarray, str]:
    """Few enough rows to draw, and a note on them. Each column's extremes and each level are among them."""
    total = len(columns[0].values)
    if total <= MOST_POINTS:
        return np.arange(total), f"{total:,}"
    kept = [np.random.default_rng(0).choice(total, MOST_POINTS, replace=False)]
    for column in columns:
        if column.levels:
            kept.append(np.unique(column.values, return_index=True)[1])
        else:
            kept += [np.argpartition(sign * column.values, 10)[:10] for sign in (1, -1)]
    rows = np.unique(np.concatenate(kept))
    return rows, f"{len(rows):,} of {total:,}"


def _require_no_arrays(X: Any, y: Any) -> None:
    if X is not None or y is not None:
        raise InputError("An outcome brings its own rows, so leave out X and y. Give the Axes by name: ax=...")


def _arrays(X: Any, y: Any) -> tuple[np.ndarray, np.ndarray]:
    if X is None or y is None:
        raise InputError("This figure needs rows. Pass X and y too, or an outcome from jaxml.run, which has its own.")
    X = arrays.as_numbers(X, "X")
    X = arrays.as_matrix(X[:, None] if X.ndim == 1 else X)
    return X, arrays.one_per_row(np.asarray(y), len(X), "y")


def _classes(source: Trained) -> np.ndarray | None:
    return (source if isinstance(source, Run) else result_of(source)).classes


def _guess_classes(y: np.ndarray) -> np.ndarray | None:
    values = np.unique(y)
    is_few = len(values) <= min(10, max(len(y) / 3, 2))
    return values if y.dtype.kind not in "iuf" or (is_few and (values == values.round()).all()) else None


def _encoded(y: np.ndarray, classes: np.ndarray) -> np.ndarray:
    labels, codes = np.unique(y, return_inverse=True)
    numbers = {label: number for number, label in enumerate(classes.tolist())}
    if strays := [label for label in labels.tolist() if label not in numbers]:
        raise InputError(f"y holds the label {strays[0]!r}, which the model was not trained on. Pass the same labels.")
    return np.array([numbers[label] for label in labels.tolist()], float)[codes]


def _levels(labels: Any) -> list[str] | None:
    if labels is None:
        return None
    return [style.literal(f"{label:g}" if isinstance(label, float) else label, 24) for label in labels]
