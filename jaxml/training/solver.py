"""What a solver is. It declares its settings and its needs, and either takes steps in the loop or solves directly."""

from __future__ import annotations

from collections.abc import Callable, Generator, Mapping
from math import prod
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxml.models import Model
from jaxml.models.parts import Hyper, Params
from jaxml.models.structure import DIRECT
from jaxml.notice import Notice
from jaxml.settings import Setting
from jaxml.training.whitening import Whitening

if TYPE_CHECKING:
    from jaxml.training.grid import Grid
    from jaxml.training.inputs import TrainingData

LEARNING_RATE = Setting("learning_rate", None, wanted="a positive number", symbol="α")
SCHEDULE = Setting("schedule", "constant", traced=False)
BATCH_SIZE = Setting("batch_size", None, traced=False)

# What a solver may need of a job, beside the words of the model's structure.
DENSE = "dense"  # X is not a sparse matrix
ON_HOST = "on the host"  # no GPU was asked for, and none holds the rows
ONE_SCORE = "one score"  # for each row: there are two classes, or one target
DETERMINISTIC = "deterministic"  # the model draws no random numbers
TO_THE_END = "to the end"  # there is no patience and no halving


def job_of(model: Model, y: Any, is_sparse: bool, on_host: bool) -> frozenset[str]:
    """The words that are true of some rows and the device."""
    one_score = model.rules.one_score or not (model.rules.has_classes or prod(np.shape(y)[1:]) > 1)
    return frozenset([DENSE] * (not is_sparse) + [ON_HOST] * on_host + [ONE_SCORE] * one_score)


class Evaluation(NamedTuple):
    """Some parameters, and what was found there."""

    params: Params
    cost: Array
    gradient: Params
    validation_loss: Array | None

    def bare(self) -> Evaluation:
        """With zeros for its gradient."""
        return self._replace(gradient=jax.tree.map(jnp.zeros_like, self.gradient))


class Context(NamedTuple):
    """What an update may know beside its own run."""

    step: Array
    whitening: Whitening | None
    objective: Callable[[Params, Hyper], tuple[Array, Params]]  # J and ∇J on this step's rows, for a batch of runs
    m: Array  # the sum of the rows' weights


class Update(NamedTuple):
    accepted: Evaluation  # where the run now stands: what was just evaluated, unless a line search turned that down
    params: Params  # to be evaluated next
    state: Any
    stuck: Array | bool = False


class Solver:
    """
    name:      what `optimizer=` calls it. Several may share a name, and the first that takes the settings is used.
    settings:  those that it takes, beside the model's.
    needs:     words that must be true of the model and the job.
    """

    name: str
    settings: tuple[Setting, ...] = ()
    needs: frozenset[str] = frozenset()
    seeks_optimum = True  # it stops by itself at the optimum, and does not just take the steps that it is given
    step_grows_with_gradient = False  # so the curvature limits its rate, and a cost that has blown up stays so
    is_closed_form = False  # it takes no steps
    follows_gradient = False  # it is the course's descent, to which the stable rate applies

    def default_steps(self, model: Model) -> int:
        return 1000

    def require_room(self, model: Model, rows: int, features: int) -> None:
        """Refuse a table that is past the solver's limits."""

    def takes(self, name: str) -> bool:
        return any(setting.name == name for setting in self.settings)


class SteppingSolver(Solver):
    """Two pure functions of one run, which the loop puts under `vmap`. A subclass is a frozen dataclass."""

    copies = 4  # of the parameters, that a run holds
    decorrelates = False  # it wants coordinates in which the features are uncorrelated, and not only standardized
    evaluates_cost = False  # it may call `context.objective`
    entry_by_entry = False  # each parameter moves by sums and multiples of its own gradients alone

    def init(self, like: Evaluation, hyper: Hyper) -> Any:
        """Its state before the first step. Only the parameters of `like` are real; the rest gives shapes."""
        return ()

    def update(self, here: Evaluation, state: Any, hyper: Hyper, context: Context) -> Update:
        raise NotImplementedError

    def default_tolerance(self, model: Model, dtype: np.dtype) -> float | None:
        """The share of its starting gradient at which a run stops. None lets it take every step."""
        return None

    def converged_below(self, dtype: np.dtype) -> float:
        """The share of its starting gradient under which a run may be at an optimum."""
        return 1e-6 if dtype == np.float64 else 1e-4

    def pinned(self, like: Evaluation, hyper: Hyper) -> SteppingSolver:
        """As `Model.pinned`, for a solver that holds a user's code."""
        return self


class Descent(SteppingSolver):
    """A solver with a learning rate, which can therefore follow a schedule and take mini-batches."""

    settings: tuple[Setting, ...] = (LEARNING_RATE, SCHEDULE, BATCH_SIZE)
    seeks_optimum = False


class Point(NamedTuple):
    """Where a direct solver's run stands: at its start, or after a step."""

    params: Params
    cost: float
    validation_loss: float | None


class End(NamedTuple):
    at_optimum: bool
    notices: tuple[Notice, ...] = ()
    details: Mapping[str, Any] | None = None  # what else the solver found, such as an SVM's duality gap


class DirectSolver(Solver):
    """It works on the host, in float64, and needs no compiled loop."""

    path: str  # what it does, in a few words

    def solve(self, data: TrainingData, grid: Grid) -> Generator[tuple[int, Point | End]]:
        """For each run, in any order, give its number with each point of its way, and then with its end."""
        raise NotImplementedError


class OwnSolver(DirectSolver):
    """The solver that a DirectModel names, and that fits no other."""

    needs = frozenset({DIRECT, ON_HOST, TO_THE_END})
    options: tuple[str, ...] = ()  # those of init and keep_params that it can follow


def select(condition: Array, chosen: Any, otherwise: Any) -> Any:
    """`where` over two pytrees, for one run."""
    return jax.tree.map(lambda a, b: jnp.where(condition, a, b), chosen, otherwise)
