"""How well the rows pin down the coefficients of an unpenalised linear or logistic fit."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from jaxml.errors import InputError
from jaxml.models.parts import host_scores, identity
from jaxml.training.inputs import training_data
from jaxml.training.options import Options
from jaxml.training.result import Run
from jaxml.training.rows import HeldRows
from jaxml.training.summary import Summary, root_of, row_space

LEVEL = 0.95
NORMAL_QUANTILE = 1.959963984540054  # 97.5% of a standard normal distribution lies below it


class Inference(NamedTuple):
    """One entry for each coefficient, the intercept first. An interval is (low, high), and holds 95%."""

    standard_errors: np.ndarray
    intervals: np.ndarray
    odds_ratios: np.ndarray | None  # e to the coefficient, for logistic regression
    odds_ratio_intervals: np.ndarray | None


def why_not(run: Run) -> str | None:
    """Why a run has no standard errors, if it has none."""
    if not (run.model.is_least_squares or run.model.is_logistic) or np.ndim(run.params) != 1:
        return "they are for linear regression with one target, and for logistic regression"
    if any(np.nan_to_num(run.settings.get(name, 0)) for name in ("l2", "l1", "weight_decay")):
        return "a penalty biases the coefficients, so the usual ones would mislead"
    return None if run.status == "converged" else "the run is not at an optimum"


def inference(run: Run, X: Any, y: Any, weights: Any = None, to_units: Callable = identity) -> Inference:
    """From the inverse of the Hessian on the training rows, which are taken to be independent.

    For least squares that is scaled by the residuals' variance, and the intervals use Student's t. `to_units` is a
    linear map of θ, such as `Scaling.original_units`, that gives the coefficients to report on.

    >>> import jaxml
    >>> X, y = [[1], [2], [3], [4]], [1.1, 1.9, 3.2, 3.8]
    >>> inference(jaxml.train(jaxml.models.linear(), X, y).best, X, y).standard_errors.round(4)
    array([0.248 , 0.0906])
    """
    if reason := why_not(run):
        raise InputError(f"There are no standard errors for this run: {reason}.")
    data = training_data(run.model, X, y, weights, None, Options(classes=run.classes, names=()))
    if data.is_sparse:
        raise InputError("Standard errors need X to be dense.")
    (X, y, w), theta, n = data.rows.on_host(), np.asarray(run.params, np.float64), data.features
    z = host_scores(theta, X)
    if run.model.is_least_squares:
        from scipy.special import stdtrit

        if (freedom := data.weight - len(theta)) <= 0:
            raise InputError("There are no standard errors for this run: it has as many coefficients as rows.")
        deviation, quantile = np.sqrt(w @ (z - y) ** 2 / freedom), stdtrit(freedom, (1 + LEVEL) / 2)
    else:
        tail = np.exp(-np.abs(z))
        w, deviation, quantile = w * np.maximum(tail / (1 + tail) ** 2, 1e-300), 1, NORMAL_QUANTILE

    rows = HeldRows(X, np.empty((len(w), 0)), w)
    summary = Summary.of(rows, products=True)
    root = root_of(rows, summary)
    if row_space(summary, root).basis.shape[1] < n:
        raise InputError("There are no standard errors for this run: its features are rank deficient.")
    # Each row of `spreads` is an independent direction in which θ is uncertain, by one standard deviation.
    slopes = np.linalg.inv(np.linalg.qr(root, mode="r")).T
    spreads = np.block([[summary.weight**-0.5, np.zeros(n)], [-(slopes @ summary.mean)[:, None], slopes]])
    errors = deviation * np.linalg.norm(to_units(spreads), axis=0)
    theta = to_units(theta)
    intervals = theta[:, None] + quantile * np.outer(errors, [-1, 1])
    if run.model.is_least_squares:
        return Inference(errors, intervals, None, None)
    with np.errstate(over="ignore"):
        return Inference(errors, intervals, np.exp(theta), np.exp(intervals))
