"""Compare some findings with the values that its config expects."""

import re
from typing import Any

import numpy as np

from jaxml.data import locate
from jaxml.errors import InputError, suggestion
from jaxml.experiment.config import Expected
from jaxml.experiment.findings import Findings

_PATHS = ("best", "runs", "data", "history", "stable_rate", "learning_curve", "predictions")
_CALLS = ("predict", "probability", "score", "recommend", "cost", "gradient")
_KEY = re.compile(r"(?P<root>\w+)(?:\((?P<arguments>[^()]*)\))?(?P<rest>(?:\.[^.\[]+|\[-?\d*(?::-?\d*)?\])*)")


def check_keys(expected: dict[str, Expected]) -> None:
    """Find a mistyped key before any training."""
    for key in expected:
        parts = _KEY.fullmatch(key)
        roots = _PATHS if parts is None or parts["arguments"] is None else _CALLS
        if parts is None or parts["root"] not in roots:
            advice = suggestion(parts["root"], roots) if parts else 'Write "best.theta[0]" or "predict(1650, 3)".'
            raise InputError(f"[expect] cannot look up {key!r}. {advice}")


def compare(findings: Findings, summary: dict[str, Any]) -> list[dict[str, Any]]:
    """A verdict for each expected value. One that cannot be looked up is missed, with the reason."""
    verdicts = []
    for key, expected in findings.experiment.shared.config.expect.items():
        verdict: dict[str, Any] = {"key": key, "expected": expected.value}
        try:
            obtained = _look_up(findings, summary, key)
            verdict |= {"obtained": obtained, "agrees": _agrees(obtained, expected)}
        except (LookupError, TypeError, ValueError) as error:
            verdict |= {"obtained": None, "agrees": False, "reason": f"cannot be looked up: {error}"}
        verdicts.append(verdict)
    return verdicts


def _look_up(findings: Findings, summary: dict[str, Any], key: str) -> Any:
    parts = _KEY.fullmatch(key)
    assert parts is not None
    history: Any = findings.final and findings.final.history
    if parts["root"] in ("runs", "data"):
        found = summary[parts["root"]]
    elif findings.fitted is None:
        raise LookupError("there is no best run")
    elif parts["root"] == "predictions":
        found = findings.fitted.decode(findings.answered["train"].answers)
    elif parts["arguments"] is not None:
        found = _call(findings, parts["root"], [cell.strip() for cell in parts["arguments"].split(",") if cell.strip()])
    else:
        found = (summary | {"history": history, "best": summary["best"] | {"history": history}})[parts["root"]]
    for name, index in re.findall(r"\.([^.\[]+)|\[([^]]*)\]", parts["rest"]):
        if isinstance(found, dict):
            found = found[name]
        elif ":" in index:
            found = found[slice(*(int(end) if end else None for end in index.split(":")))]
        elif found is history and int(name or index) >= 0:  # by step, even in a history that was thinned
            found = found[findings.best.history_steps.tolist().index(int(name or index))]
        else:
            found = found[int(name or index)]
    return found


def _call(findings: Findings, name: str, arguments: list[str]) -> Any:
    experiment, fitted = findings.experiment, findings.fitted
    assert fitted is not None
    if name in ("cost", "gradient"):
        if not findings.best.model.has_linear_scores:
            raise LookupError(f"{name}() takes a θ, and this model has layers")
        theta = np.broadcast_to(np.array(arguments, float), np.shape(fitted.params)) if arguments else fitted.params
        return getattr(findings.best.model, name)(
            theta, experiment.X, experiment.y, findings.best.l2, experiment.train.weights
        )
    if name == "recommend":
        return fitted.recommend(", ".join(arguments))
    if fitted.features.conventions.vocabulary and len(arguments) == 1:
        row: Any = locate(arguments[0], experiment.shared.request.folder)
    else:
        row = [dict(zip(fitted.features.columns, arguments, strict=True))]
    if name == "score":
        return fitted.columns(fitted.features.read(row))["score"][0]
    return fitted.predict(row)[0] if name == "predict" else fitted.predict_proba(row)[0, -1]


def _agrees(obtained: Any, expected: Expected) -> bool:
    if isinstance(expected.value, str):
        return str(obtained) == expected.value
    rtol = 1e-10 if expected.tol is None and expected.rtol is None else expected.rtol or 0
    same_shape = np.shape(obtained) == np.shape(expected.value)
    return same_shape and np.allclose(np.asarray(obtained, float), expected.value, rtol, expected.tol or 0)
