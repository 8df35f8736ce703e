"""Solve the support vector machine through its dual, until the duality gap shows that it is at the optimum.

The runs of one σ share its kernel matrix, as do the classes, and each C starts from the answer for the one below it.
"""

from collections.abc import Generator, Iterator
from dataclasses import dataclass

import numpy as np

from jaxml.cores import core_count, in_parallel, single_threaded_blas
from jaxml.errors import InputError
from jaxml.models import Model
from jaxml.models.parts import Params
from jaxml.models.support_vector_machine import gaussian_kernel, linear_scores
from jaxml.settings import groups_by
from jaxml.training.grid import Grid
from jaxml.training.inputs import TrainingData
from jaxml.training.notices import GapRemains
from jaxml.training.rows import Rows
from jaxml.training.solver import End, OwnSolver, Point
from jaxml.training.solvers.svm.kernel import MAX_LINEAR_FEATURES, MAX_ROWS, MOST_NONZERO, Kernel
from jaxml.training.solvers.svm.problem import Problem, Solution
from jaxml.training.solvers.threads import concurrently

MAX_SIMILARITIES = 2**22  # between the validation and the training rows, that are kept for one σ
AIM, NEAR_ENOUGH = 1e-9, 1e-6  # duality gaps, as shares of J: the one that is sought, and the one that will do


@dataclass(frozen=True)
class Dual(OwnSolver):
    name = "dual"
    path = "coordinate ascent, sequential minimal optimization or an interior-point method"

    def require_room(self, model: Model, rows: int, features: int) -> None:
        """The linear kernel's limit depends on how many entries are zero, so it is checked once those are known."""
        if rows > MAX_ROWS and not model.has_linear_scores:
            raise _too_many(rows)

    def solve(self, data: TrainingData, grid: Grid) -> Generator[tuple[int, Point | End]]:
        rows, values = data.in_float64(), grid.values()
        if data.validation is not None:
            data.validation.in_float64()
        jobs = [_along_C(data, rows, grid, values, runs) for runs in groups_by(values, ["sigma"])]
        m = len(rows.y)
        yield from concurrently(jobs, m > 160 and min(core_count(), len(jobs)) * m**2 <= MAX_ROWS**2)


def _too_many(rows: int) -> InputError:
    return InputError(
        f"An SVM holds the kernel of every pair of rows, so it takes up to {MAX_ROWS:,} rows, not {rows:,}. "
        f"Use a sample of them, logistic regression or a network. With kernel = 'linear' it takes any number, if they "
        f"have up to {MAX_LINEAR_FEATURES:,} features or at least {1 - MOST_NONZERO:.0%} zeros."
    )


def _along_C(
    data: TrainingData, rows: Rows, grid: Grid, values: dict[str, np.ndarray], runs: np.ndarray
) -> Iterator[tuple[int, Point | End]]:
    assert data.classes is not None
    (X, y, w), sigma = rows, values["sigma"][runs[0]] if "sigma" in values else None
    kernel, tolerance = Kernel(X, sigma), grid.tolerance or AIM
    if kernel.sparse is None and not kernel.can_be_built:
        raise _too_many(len(y))
    sought = [1] if len(data.classes) == 2 else range(len(data.classes))
    problems = [Problem(kernel, np.where(y == label, 1.0, -1.0), w, tolerance) for label in sought]
    held_out = _as_similarities(data.validation, kernel) if len(runs) > 2 else None
    for run in runs[np.argsort(values["C"][runs], kind="stable")].tolist():
        hyper = {name: each[run] for name, each in values.items()}

        def point(solutions: list[Solution], is_last: bool, hyper: dict = hyper) -> Point:
            params, cost = _params(kernel, solutions), sum(solution.primal for solution in solutions)
            if not is_last:
                return Point(params, cost, data.loss_not_measured)
            if held_out is None:
                return Point(params, cost, data.held_out_loss(params, hyper))
            errors = data.given_model.rules.errors(linear_scores(_theta(solutions), held_out.X), held_out.y)
            return Point(params, cost, float(held_out.w @ errors / held_out.w.sum()))

        solutions = [problem.begin(hyper["C"]) for problem in problems]
        yield run, point(solutions, is_last=not grid.steps)
        for step in range(1, grid.steps + 1):
            is_threaded = len(problems) > 1 and len(y) > 100
            if is_threaded and kernel.sparse is None:  # so that every core helps to build it
                kernel.prepare()
            with single_threaded_blas(is_threaded):
                solutions = in_parallel(Problem.advance, problems, numbers=np.inf if is_threaded else 0)
            is_done = all(problem.is_done for problem in problems)
            yield run, point(solutions, is_last=is_done or step == grid.steps)
            if is_done:
                break
        yield run, _end(solutions, max(tolerance, NEAR_ENOUGH))


def _as_similarities(validation: TrainingData | None, kernel: Kernel) -> Rows | None:
    """The validation rows as their similarities to the training rows, which then serve every C. None if too many."""
    if validation is None or kernel.sigma is None or len(validation.rows) * kernel.m > MAX_SIMILARITIES:
        return None
    X, y, w = validation.in_float64()
    return Rows(gaussian_kernel(X, kernel.X, kernel.sigma), y, w)


def _params(kernel: Kernel, solutions: list[Solution]) -> Params:
    """Only the support vectors of some class become landmarks."""
    if kernel.sigma is None:
        theta = np.array([each.stretch * kernel.linear_theta(each.b, each.beta, each.weights) for each in solutions])
        return theta[0] if len(theta) == 1 else theta
    theta, support = _theta(solutions), _support(solutions)
    return {"theta": theta[..., np.append(0, support + 1)], "landmarks": kernel.X[support]}


def _theta(solutions: list[Solution]) -> np.ndarray:
    """With every training row as a landmark."""
    theta = np.empty((len(solutions), len(solutions[0].beta) + 1))
    for row, solution in zip(theta, solutions, strict=True):
        row[0], row[1:] = solution.stretch * solution.b, solution.stretch * solution.beta
    return theta[0] if len(theta) == 1 else theta


def _support(solutions: list[Solution]) -> np.ndarray:
    return np.array([solution.beta for solution in solutions]).any(axis=0).nonzero()[0]


def _end(solutions: list[Solution], near_enough: float) -> End:
    primal, dual = np.sum([(solution.primal, solution.dual) for solution in solutions], axis=0)
    gap, support = float(max(primal - dual, 0) / (primal or 1)), _support(solutions)
    beta = np.array([solution.stretch * solution.beta[support] for solution in solutions])
    details = {"duality_gap": gap, "support": support, "dual_coefficients": beta}
    return End(gap <= near_enough, () if gap <= near_enough else (GapRemains(float(f"{gap:.0e}")),), details)
