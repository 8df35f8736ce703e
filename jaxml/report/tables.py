"""The tables of a summary, for the terminal and the page alike."""

from typing import Any

from jaxml.errors import listed
from jaxml.report.numbers import number
from jaxml.report.task_text import Summary, text_for
from jaxml.report.wording import ROWS, column_name, most_held_out, varying
from jaxml.text_table import TextTable

METRICS = {
    "rmse": "RMSE",
    "mae": "MAE",
    "r2": "R²",
    "half_mse": "½ MSE",
    "squared_distance": "mean squared distance",
    "variance_kept": "variance kept",
    "log_density": "mean log p",
    "flagged": "flagged",
    "accuracy": "accuracy",
    "log_loss": "log loss",
    "auc": "AUC",
    "average_precision": "avg. precision",
    "precision": "precision",
    "recall": "recall",
    "f1": "F1",
}
_INFERENCE = {"standard_errors": "std. error", "intervals": "95% interval", "odds_ratios": "odds ratio"}


def tables(summary: Summary, most: int) -> list[TextTable]:
    """The tables that apply, each cut to about `most` rows."""
    found = [_runs(summary, most)]
    if best := summary["best"]:
        found += [_metrics(summary), *_by_target(best, most), *_confusion(summary, most), *_coefficients(summary, most)]
        found += text_for(summary).tables(most)
    return found + ([expectations(summary["expect"])] if summary["expect"] else [])


def expectations(verdicts: list[dict[str, Any]]) -> TextTable:
    rows = [
        [
            v["key"],
            number(v["expected"], 12),
            v.get("reason") or number(v["obtained"], 12),
            "agrees" if v["agrees"] else "MISSED",
        ]
        for v in verdicts
    ]
    return TextTable("Expected values", ["", "published", "obtained", "verdict"], rows)


def _runs(summary: Summary, most: int) -> TextTable:
    runs, best = summary["runs"], (summary["best"] or {}).get("run")
    shown = sorted({round(i * (len(runs) - 1) / (most - 1)) for i in range(most)} | {best or 0})
    hidden = {"seed", *(["learning_rate"] if runs[0]["learning_rate"] is None else [])} - set(varying(summary))
    names = [name for name in runs[0] if name not in hidden]
    rows = [
        [str(i), *(number(runs[i][name], 4 if name in summary["settings"] and name != "l2" else 6) for name in names)]
        for i in shown
    ]
    remarks = [] if len(shown) == len(runs) else [f"{len(shown)} of {len(runs):,}; runs.csv has all"]
    remarks += ["costs and losses are means over the folds"] if "fold_spread" in names else []
    title = f"Runs ({'; '.join(remarks)})" if remarks else "Runs"
    marked = shown.index(best) if best is not None and len(runs) > 1 else None
    return TextTable(title, ["run", *(column_name(name) for name in names)], rows, marked)


def _metrics(summary: Summary) -> TextTable:
    best, baseline = summary["best"], text_for(summary).baseline
    metrics, rows = best["metrics"], []
    names = [name for name in METRICS if any(name in found for found in metrics.values())]
    for part in (part for part in ROWS if part in metrics):
        label = ROWS[part] + (" *" if part in best["chosen_on"] else "")
        rows.append([label, *(number(metrics[part].get(name), 4) for name in names)])
        if baseline:
            rows.append(["  baseline", *(number(_tidy(metrics[part]["baseline"][name]), 4) for name in names)])
    remarks = [f"the baseline {baseline}"] if baseline else []
    remarks += ["* these rows also chose the model"] if set(best["chosen_on"]) & set(metrics) else []
    title = f"Metrics ({'; '.join(remarks)})" if remarks else "Metrics"
    return TextTable(title, ["rows", *map(METRICS.__getitem__, names)], rows)


def _by_target(best: Summary, most: int) -> list[TextTable]:
    part = most_held_out(best)
    if not (targets := best["metrics"][part].get("targets")):
        return []
    names = [name for name in METRICS if name in best["metrics"][part]]
    rows = [[target, *(number(found[name], 4) for name in names)] for target, found in targets.items()]
    return [
        TextTable(f"Metrics of each target ({ROWS[part]})", ["target", *map(METRICS.__getitem__, names)], rows[:most])
    ]


def _tidy(value: float | None) -> float | None:
    """A baseline's R² on its own rows is zero, not a rounding error."""
    return 0.0 if value is not None and -1e-12 < value < 0 else value


def _confusion(summary: Summary, most: int) -> list[TextTable]:
    classes, metrics = summary["data"]["classes"], summary["best"]["metrics"]
    part, classes = most_held_out(summary["best"]), classes or (0, 1)  # only held-out rows may mark anomalies
    if "confusion_matrix" not in metrics[part] or len(classes) > most // 4:
        return []
    rows = [
        [str(label), *map(number, row)] for label, row in zip(classes, metrics[part]["confusion_matrix"], strict=True)
    ]
    return [TextTable(f"Confusion matrix ({ROWS[part]})", ["true \\ predicted", *map(str, classes)], rows)]


def _coefficients(summary: Summary, most: int) -> list[TextTable]:
    """Of many features, those with the largest θ as it was trained."""
    best, data = summary["best"], summary["data"]
    if "coefficients" not in best:
        return []
    several = isinstance(best["theta"][0], list)
    if several and len(best["theta"]) > most // 4:
        return []
    columns = best["coefficients"] if several else {"coefficient": best["coefficients"]}
    names, theta = ["intercept", *data["features"]], best["theta"] if several else [best["theta"]]
    columns = {title: {name: number(value, 8) for name, value in column.items()} for title, column in columns.items()}
    if data["standardized"] and not several:
        columns["θ (standardized)"] = {name: number(value, 8) for name, value in zip(names, theta[0], strict=True)}
    for key, title in _INFERENCE.items():
        if key in best:
            columns[title] = {name: number(value, 4) for name, value in best[key].items()}
    shown, cut = names, ""
    if len(names) > 2 * most:
        strengths = dict(
            zip(names, (max(abs(value or 0) for value in each) for each in zip(*theta, strict=True)), strict=True)
        )
        shown = ["intercept", *sorted(names[1:], key=lambda name: -strengths[name])[: 2 * most - 1]]
        cut = f" (the {len(shown)} strongest of {len(names):,}; result.json has all)"
    rows = [[name, *(column[name] for column in columns.values())] for name in shown]
    units = "for the logarithm of " + listed(logged) if (logged := data["logged"]) else "in the data's own units"
    return [TextTable(f"Coefficients, {units}{cut}", ["", *columns], rows)]
