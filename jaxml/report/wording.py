"""The sentences of a summary, for the terminal and the page alike."""

from jaxml.errors import counted
from jaxml.report.numbers import number
from jaxml.report.task_text import Summary, text_for
from jaxml.training.solvers import SOLVERS

ROWS = {"train": "training", "cross_validation": "held out by folds", "validation": "validation", "test": "test"}
_IN_CLOSED_FORM = {solver.name for solver in SOLVERS if solver.is_closed_form}
_RUN_COLUMNS = {"learning_rate": "rate", "validation_loss": "held-out loss", "fold_spread": "± over folds"}


def setting(summary: Summary) -> list[str]:
    """What was trained on what, and where."""
    data, by_role = summary["data"], {}  # type: ignore[var-annotated]
    for name, role in data["roles"].items():
        by_role.setdefault(role, []).append(name)
    roles = "; ".join(f"{_some(names)} ({role})" for role, names in by_role.items() if role != "target")
    rows = [counted(data["rows"], "training row")]
    rows += [counted(data[f"{name}_rows"], f"{name} row") for name in ("validation", "test") if data[f"{name}_rows"]]
    classes = f" ({_some(list(map(str, data['classes'])), 10)})" if data["classes"] else ""
    target = f"target {data['target']}{classes}" if data["target"] else "no target"
    features = counted(len(data["features"]), "standardized feature" if data["standardized"] else "unscaled feature")
    seconds = f"{summary['run_seconds']:.2f} s, and {summary['compile_seconds']:.2f} s to compile"
    return [
        f"{data['source']}: {', '.join(rows)}; {features}; {target}.",
        f"Columns: {roles}.",
        *summary["notes"],
        f"{counted(len(summary['runs']), 'run')} by {summary['optimizer']} in {summary['dtype']} "
        f"on the {summary['device'].upper()}: {seconds}.",
    ]


def verdict(summary: Summary) -> str:
    """The result in a sentence or two."""
    best, runs = summary["best"], summary["runs"]
    if best is None and summary["interrupted"]:
        return "Interrupted before a run was chosen."
    if best is None and summary["incomparable"] and any(run["status"] != "diverged" for run in runs):
        name = summary["incomparable"][0]
        return f"No run is the best, because each value of {name} gives another loss. Give it one to save a model."
    if best is None:
        return "No usable run: training diverged."
    names = [name for name in varying(summary) if best[name] is not None and name != "steps"]
    choice = ", ".join(f"{column_name(name)} {number(best[name], 4)}" for name in names) or f"run {best['run']}"
    head = f"Best of {len(runs):,} by {best['selected_by']}: {choice}, with" if len(runs) > 1 else "Final"
    is_exact = best.get("optimizer", summary["optimizer"]) in _IN_CLOSED_FORM and best["status"] == "converged"
    state = "at the exact optimum" if is_exact else f"after {counted(best['steps'], 'step')} ({best['status']})"
    part = most_held_out(best)
    where = "rows held out by folds" if part == "cross_validation" else f"the {ROWS[part]} rows"
    where += ", which also chose it" if part in best["chosen_on"] else ""
    task, found = text_for(summary), best["metrics"][part]
    text = f"{head} cost {number(best['cost'])} {state}; {task.headline(found)} on {where}."
    if part != "train" and task.is_no_better(found):
        text += f" That is no better than the baseline, which {task.baseline}."
    return text


def most_held_out(best: Summary) -> str:
    return next(part for part in reversed(ROWS) if part in best["metrics"])


def varying(summary: Summary) -> list[str]:
    return [name for name in summary["settings"] if len({repr(run[name]) for run in summary["runs"]}) > 1]


def column_name(name: str) -> str:
    return _RUN_COLUMNS.get(name, name)


def findings(summary: Summary) -> list[str]:
    """What qualifies the verdict."""
    best, lines = summary["best"] or {}, []
    if best and (penalty := summary["penalty"]):
        chosen = " and ".join(
            f"{name} is {number(penalty[name], 3)}" for name in penalty if name not in ("why", "tried")
        )
        plain = " model.l2 = 0 gives the unpenalised fit." if penalty.get("l2") else ""
        lines.append(f"{chosen}: {penalty['why']}.{plain}")
    lines += text_for(summary).findings() if best else []
    if best.get("fold_spread") is not None:
        lines.append(
            f"Its held-out loss is {number(best['validation_loss'], 4)} ± {best['fold_spread']:.2g} over folds."
        )
    if "seed_spread" in best:
        spread = f"{number(best['seed_mean'], 4)} ± {number(best['seed_spread'], 2)}"
        lines.append(
            f"Over seeds, its {best['selected_by']} is {spread}."
            if best["seed_spread"] is not None
            else "With another seed the same settings diverged."
        )
    if "optimum_cost" in best:
        gap = best["above_optimum"]
        distance = "has reached it" if gap <= 1e-12 * abs(best["cost"]) else f"is {gap:.2g} above it"
        lines.append(f"The true optimum has cost {number(best['optimum_cost'])}; this {distance}.")
    if summary["stable_rate"] is not None and best.get("optimizer", summary["optimizer"]) == "gd":
        lines.append(f"The largest stable rate at the start is {summary['stable_rate']:.5g} (2 / the top curvature).")
    return lines


def _some(names: list[str], most: int = 12) -> str:
    return ", ".join(names if len(names) <= most else [*names[:3], f"... {len(names) - 3:,} more"])
