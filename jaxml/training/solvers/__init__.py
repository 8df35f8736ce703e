"""The list of solvers, and how one is chosen: the first that has the name, suits the job and takes the settings."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from jaxml.errors import InputError, suggestion
from jaxml.models import Model
from jaxml.models.structure import CONVEX, LINEAR, QUADRATIC, RIDGE, SMOOTH
from jaxml.settings import Setting
from jaxml.training.loop import GradientDescent
from jaxml.training.solver import DENSE, DETERMINISTIC, ON_HOST, TO_THE_END, Solver
from jaxml.training.solvers import from_optax, proximal
from jaxml.training.solvers.exact import Exact
from jaxml.training.solvers.lbfgs import LBFGS
from jaxml.training.solvers.newton import Newton

SOLVERS: list[Solver] = [Exact(), Newton(), LBFGS(), GradientDescent(), *from_optax.SOLVERS, *proximal.SOLVERS]

_NEEDS = {
    QUADRATIC: "is for least squares: only linear regression has an exact solve",
    LINEAR: "needs a model with linear scores",
    RIDGE: "needs the course's penalty",
    CONVEX: "needs a convex model",
    SMOOTH: "needs a loss that is declared smooth, with jaxml.models.declares('smooth')",
    DENSE: "needs X to be dense",
    ON_HOST: "runs on the CPU only",
    DETERMINISTIC: "cannot follow a cost that is random, as it is with dropout",
    TO_THE_END: "has no patience and no halving",
}


def declared_settings() -> dict[str, Setting]:
    """The settings of all the solvers, by name."""
    return {setting.name: setting for solver in reversed(SOLVERS) for setting in solver.settings}


def choose(wanted: Any, model: Model, job: frozenset[str], stated: Mapping[str, Any]) -> Solver:
    """`wanted` is a name, a user's optax optimizer, or None. `job` has the words that are true of the model and job."""
    if callable(wanted) or hasattr(wanted, "update"):
        return from_optax.own(wanted, stated)
    names = dict.fromkeys(solver.name for solver in SOLVERS)
    if wanted is not None and not (isinstance(wanted, str) and wanted in names):
        raise InputError(f"Unknown optimizer {wanted!r}. {suggestion(str(wanted), names)}")
    candidates = [solver for solver in SOLVERS if wanted in (None, solver.name)]
    if wanted is None:
        preferred = model.solver or (None if DETERMINISTIC in job or "learning_rate" in stated else "adam")
        candidates.sort(key=lambda solver: solver.name != preferred)
    needed = _in_effect(stated)
    candidates.sort(key=lambda solver: (-sum(map(solver.takes, needed)), not solver.needs <= job))
    best = candidates[0]
    for word in (word for word in _NEEDS if word in best.needs - job):
        who = f"The {best.name} optimizer" + ("" if wanted else f", which {' and '.join(needed)} calls for,")
        others = " or ".join(dict.fromkeys(s.name for s in SOLVERS if s.needs <= job and s.seeks_optimum)) or "adam"
        raise InputError(f"{who} {_NEEDS[word]}. Here the {model.name} model can use {others}.")
    return best


def require_taken(chosen: Sequence[Solver], stated: Mapping[str, Any], others: Sequence[str]) -> None:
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
        takers = ", ".join(dict.fromkeys(solver.name for solver in SOLVERS if solver.takes(name)))
        raise InputError(
            f"The {lacking[0].name} optimizer takes no {name.replace('_r', ' r')}. Leave it out, or choose {takers}."
        )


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
