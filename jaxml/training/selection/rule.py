"""The one rule for defaults: give the plain answer, unless held-out rows clearly prefer another.

The plain answer is the unpenalised optimum, or the run of lowest cost. For a flexible model such as a network, that
answer only repeats the training rows, so there the held-out rows choose outright.
"""

from typing import Any

import numpy as np

from jaxml.models import Model
from jaxml.models.structure import FLEXIBLE

FOLDS = 5
FEWEST_ROWS = 2 * FOLDS  # with fewer, nothing can be held out
AMPLE_ROWS_PER_PARAMETER = 200  # a fit then flatters its training rows by under 1%, so no penalty can gain more
STANDARD_ERRORS = 2.0
LEAST_GAIN = 0.005  # as a share of the loss; a smaller gain is not worth the loss of the plain answer
PATIENCE = 50
SLIGHT_L2 = 0.01  # for a flexible model with no rows to hold out: it keeps the weights finite, and still learns XOR
TRIAL_TOLERANCE = 1e-3  # enough to rank values of λ
OF_ANY_FIT = ("classes", "names", "device", "class_weight", "hyper", "monitor")


def clearly_better(tuned: np.ndarray, plain: np.ndarray, weights: np.ndarray | None) -> bool:
    """Whether one fit's errors on the held-out rows are lower than another's by more than their noise.

    The noise is that of the row-by-row differences. A few wild errors of the plain fit would make that huge, though
    they are the very reason to prefer the other, so it counts for at most twice that of the tuned fit's own errors.
    """
    if not np.isfinite(plain).all():
        return bool(np.isfinite(tuned).all())
    w = np.ones(len(tuned)) if weights is None else weights
    rows = max(w.sum(), w.sum() ** 2 / (w @ w))  # weights that count rows, or that only share them out

    def noise(values: np.ndarray) -> float:
        return np.sqrt(np.average((values - np.average(values, weights=w)) ** 2, weights=w) / max(rows - 1, 1))

    gain, least = np.average(plain - tuned, weights=w), LEAST_GAIN * np.average(plain, weights=w)
    return bool(gain > max(STANDARD_ERRORS * min(noise(plain - tuned), 2 * noise(tuned)), least))


def are_ample(y: np.ndarray, classes: int | None, parameters: int) -> bool:
    """Whether there are so many rows that the plain answer needs no trial. The rarest class sets their worth."""
    rows = len(y) if classes is None else classes * np.bincount(y.astype(int), minlength=classes).min()
    return bool(rows >= AMPLE_ROWS_PER_PARAMETER * parameters)


def folds_needed(rows: int, model: Model) -> int:
    """Of FOLDS, how many must be fitted to hold out enough rows. A network's fits are dear, so it gets fewer."""
    enough = 4000 if FLEXIBLE in model.structure else 20_000
    return int(np.clip(np.ceil(enough * FOLDS / rows), 1, FOLDS))


def stopping_point(model: Model, settings: dict[str, Any]) -> dict[str, Any]:
    """The patience with which held-out rows stop a flexible model, if its user has not said when to stop."""
    is_stated = any(settings.get(name) is not None for name in ("steps", "patience", "init"))
    if FLEXIBLE not in model.structure or is_stated:
        return {}
    return {"patience": PATIENCE if settings.get("batch_size") is None else PATIENCE // 5}


def trial_of_penalties(model: Model, stated: dict[str, Any]) -> dict[str, Any]:
    """The keywords of the held-out fits that choose λ. They go for the optimum, however the real runs are to get there.

    Only a flexible model follows its user's own descent, where that is stated or random.
    """
    keywords = {name: stated[name] for name in (*OF_ANY_FIT, "l1") if stated.get(name) is not None} | {"l2": "auto"}
    if FLEXIBLE not in model.structure:
        return keywords | {"tolerance": TRIAL_TOLERANCE}
    stated = {name: value for name, value in stated.items() if value is not None}
    has_rate = not isinstance(stated.get("learning_rate", "auto"), str)
    if not (has_rate or "batch_size" in stated or model.is_random({**model.hyper, **stated})):
        stated = {name: stated[name] for name in ("steps", "patience", "dtype", "seed") if name in stated}
    one_of_each = {name: value[0] if isinstance(value, list) else value for name, value in stated.items()}
    rates = {"learning_rate": stated["learning_rate"]} if has_rate else {}
    return one_of_each | rates | keywords | stopping_point(model, stated)
