"""The list of solvers, and how one is chosen: the first that has the name, suits the job and takes the settings."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from jaxml.errors import InputError, suggestion
from jaxml.models import Model
from jaxml.models.structure import CONVEX, DIRECT, LINEAR, QUADRATIC, RIDGE, SMOOTH
from jaxml.settings import Setting
from jaxml.training.loop import GradientDescent
from jaxml.training.solver import DENSE, DETERMINISTIC, ON_HOST, ONE_SCORE, TO_THE_END, Solver
from jaxml.training.solvers import from_optax, proximal
from jaxml.training.solvers.als import AlternatingLeastSquares
from jaxml.training.solvers.eigenvectors import Eigenvectors
from jaxml.training.solvers.exact import Exact
from jaxml.training.solvers.gaussian import GaussianMoments
from jaxml.training.solvers.kmeans import Lloyd
from jaxml.training.solvers.lbfgs import LBFGS
from jaxml.training.solvers.newton import Newton, ProximalNewton
from jaxml.training.solvers.svm import Dual

SOLVERS: list[Solver] = [Exact(), Newton(), LBFGS(), GradientDescent(), *from_optax.SOLVERS]
SOLVERS += [ProximalNewton(), *proximal.SOLVERS]  # for l1
SOLVERS += [Dual(), Lloyd(), Eigenvectors(), GaussianMoments(), AlternatingLeastSquares()]  # each for one model

_NEEDS = {
    QUADRATIC: "is for least squares: only linear regression has an exact solve",
    LINEAR: "needs a model with linear scores",
    RIDGE: "needs the course's penalty",
    CONVEX: "needs a convex model",
    SMOOTH: "needs a loss that is declared smooth, with jaxml.models.declares('smooth')",
    DENSE: "needs X to be dense",
    ONE_SCORE: "takes l1 only for two classes or one target",
    ON_HOST: "runs on the CPU only",
    DETERMINISTIC: "cannot follow a cost that is random, as it is with dropout",
    TO_THE_END: "has no patience and no halving",
}


def declared_settings() -> dict[str, Setting]:
    """The settings of all the solvers, by name."""
    return {setting.name: setting for solver in reversed(SOLVERS) for setting in solver.settings}


def choose(wanted: Any, model: Model, job: frozenset[str], stated: Mapping[str, Any]) -> Solver:
    """`wanted` is a name, a user's optax optimizer, or None. `job` has the words that are true of the model and job."""
    if DIRECT in model.structure and wanted not in (None, model.solver):
        raise InputError(f"The {model.name} model has its own optimizer, {model.solver}. Leave optimizer out.")
    if callable(wanted) or hasattr(wanted, "update"):
        return from_optax.own(wanted, stated)
    names = dict.fromkeys(solver.name for solver in _open_to(model))
    if wanted is not None and not (isinstance(wanted, str) and wanted in names):
        raise InputError(f"Unknown optimizer {wanted!r}. {suggestion(str(wanted), names)}")
    candidates = [solver for solver in _open_to(model) if wanted in (None, solver.name)]
    if wanted is None:
        preferred = model.solver or (None if DETERMINISTIC in job or "learning_rate" in stated else "adam")
        candidates.sort(key=lambda solver: solver.name != preferred)
    needed = _in_effect(stated)
    candidates.sort(key=lambda solver: (-sum(map(solver.takes, needed)), not solver.needs <= job))
    best = candidates[0]
    for word in (word for word in _NEEDS if word in best.needs - job):
        who = f"The {best.name} optimizer" + (
            "" if wanted or DIRECT in job else f", which {' and '.join(needed)} calls for,"
        )
        suited = [s for s in _open_to(model) if s.needs <= job and s.seeks_optimum]
        others = dict.fromkeys(s.name for s in [s for s in suited if all(map(s.takes, needed))] or suited)
        advice = f" Here the {model.name} model can use {' or '.join(others) or 'adam'}."
        raise InputError(f"{who} {_NEEDS[word]}.{'' if DIRECT in job else advice}")
    return best


def _open_to(model: Model) -> list[Solver]:
    if DIRECT in model.structure:
        return [solver for solver in SOLVERS if solver.name == model.solver]
    return [solver for solver in SOLVERS if DIRECT not in solver.needs]


def require_taken(chosen: Sequence[Solver], model: Model, stated: Mapping[str, Any], others: Sequence[str]) -> None:
    """A setting must apply to some of the runs. A penalty, which is part of the cost, must apply to all."""
    known = declared_settings()
    for name in _in_effect(stated):
        lacking = [solver for solver in chosen if not solver.takes(name)]
        if len(lacking) < len(chosen) and not (lacking and name in known and known[name].section == "model"):
            continue
        if name not in known:
            choices = [*others, *known, *(setting.name for solver in chosen for setting in solver.settings)]
            raise InputError(f"Unknown setting {name!r}. {suggestion(name, choices)}")
        if isinstance(lacking[0], from_optax.Own) and not callable(lacking[0].optimizer):
            raise InputError(
                f"This optax optimizer already holds its settings. To set or sweep {name}, pass the function that "
                "makes it, such as optimizer=optax.adamw."
            )
        takers = ", ".join(dict.fromkeys(solver.name for solver in _open_to(model) if solver.takes(name)))
        advice = f"Leave it out, or choose {takers}" if takers else "Leave it out"
        raise InputError(f"The {lacking[0].name} optimizer takes no {name.replace('_r', ' r')}. {advice}.")


def named_apart(chosen: Sequence[Solver]) -> list[Solver]:
    """Optimizers of a user's own that share a name are numbered, so that a table can tell their runs apart."""
    names = [solver.name for solver in chosen]
    return [
        replace(solver, name=f"{solver.name} {number}")
        if isinstance(solver, from_optax.Own) and names.count(solver.name) > 1
        else solver
        for number, solver in enumerate(chosen, 1)
    ]


def _in_effect(stated: Mapping[str, Any]) -> list[str]:
    """The stated settings, but for those that switch something off, as l1 = 0 and a constant schedule do."""
    known = declared_settings()

    def is_off(name: str, value: Any) -> bool:
        return name in known and np.isscalar(value) and value == known[name].default and value in (0, "constant")

    return [name for name, value in stated.items() if not is_off(name, value)]
