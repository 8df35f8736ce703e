"""What each task adds to a summary's sentences and tables. The plain `TaskText` is for predicting a target."""

from typing import Any

import numpy as np

from jaxml.errors import counted
from jaxml.report.numbers import number
from jaxml.text_table import TextTable

Summary = dict[str, Any]

SKEWED = 0.8  # where one class has this share of the rows, accuracy says little
NO_GAIN = 1e-3  # a loss within this share of the baseline's is no better
MOST_COLUMNS = 8


def text_for(summary: Summary) -> TaskText:
    return _BY_TASK.get(summary.get("task", ""), TaskText)(summary)


class TaskText:
    baseline: str | None = "always predicts the training average"

    def __init__(self, summary: Summary) -> None:
        self.summary, self.best, self.data = summary, summary["best"], summary["data"]

    def headline(self, found: Summary) -> str:
        """A measure that means something: for skewed classes, one that the commonest class cannot win by itself."""
        training = self.best["metrics"]["train"]["baseline"]
        if "accuracy" not in found:
            return f"{'mean ' if 'targets' in found else ''}RMSE {number(found['rmse'], 4)}"
        if training["accuracy"] < SKEWED:
            return f"accuracy {found['accuracy']:.1%}"
        if len(self.data["classes"]) > 2 or training["recall"]:  # the positive class is not the rare one
            return f"AUC {number(found['auc'], 3)}"
        precision, chance = (number(each["average_precision"], 3) for each in (found, found["baseline"]))
        return f"average precision {precision} (guessing gets {chance}) and F1 {number(found['f1'], 3)}"

    def is_no_better(self, found: Summary) -> bool:
        """Than the baseline."""
        if "class_weight" in self.summary["config"]["model"]:  # its probabilities are tilted on purpose
            return found["auc"] is not None and found["auc"] <= 0.5
        name = next(name for name in ("log_loss", "half_mse", "squared_distance") if name in found)
        return found[name] is None or found[name] >= (1 - NO_GAIN) * (found["baseline"][name] or 0) > 0

    def findings(self) -> list[str]:
        if self.best["threshold"] == 0.5:
            return []
        return [f"It predicts {self.data['classes'][1]} from a probability of {self.best['threshold']:.3g} up."]

    def tables(self, most: int) -> list[TextTable]:
        return []

    def _by_feature(self, title: str, header: list[str], rows: list[list[str]], values: Any, most: int) -> TextTable:
        """Some rows, each with its values for the first few features."""
        names = self.data["features"]
        cells = [
            [*row, *(number(value, 4) for value in each[:MOST_COLUMNS])]
            for row, each in zip(rows, values, strict=False)
        ]
        cut = " (the first rows and features)" if len(rows) > most or len(names) > MOST_COLUMNS else ""
        return TextTable(title + cut, [*header, *names[:MOST_COLUMNS]], cells[:most])


class MarginText(TaskText):
    def is_no_better(self, found: Summary) -> bool:
        is_tilted = "class_weight" in self.summary["config"]["model"]
        return (found["auc"] or 1) <= 0.5 or (not is_tilted and found["accuracy"] <= found["baseline"]["accuracy"])

    def findings(self) -> list[str]:
        best, lines = self.best, []
        if "duality_gap" in best:
            lines.append(
                f"It has {counted(best['support_vectors'], 'support vector')}. The duality gap is "
                f"{best['duality_gap']:.0e} of its cost, which is the most by which that is above the optimum."
            )
        if len(self.data["features"]) > 20 and best.get("strongest"):
            lines.append(f"These count most for {self.data['classes'][1]}: {', '.join(best['strongest'])}.")
        return lines


class ClusteringText(TaskText):
    def headline(self, found: Summary) -> str:
        return f"{counted(len(self.best['sizes']), 'cluster')}, with {found['variance_kept']:.1%} of the variance kept"

    def findings(self) -> list[str]:
        best, lines = self.best, []
        if "clusters" not in self.summary["config"]["model"]:
            lines.append(f"{best['clusters']} clusters is a default. Set model.clusters; a list draws the elbow.")
        if len(costs := best["restart_costs"]) > 1:
            lines.append(
                f"It is the best of {len(costs):,} restarts, of which the worst came to {number(max(costs), 4)}."
            )
        if bits := best.get("bits"):
            lines.append(f"With these colours the picture takes {bits['after']:,} bits in place of {bits['before']:,}.")
        return lines

    def tables(self, most: int) -> list[TextTable]:
        rows = [[str(cluster), number(size)] for cluster, size in enumerate(self.best["sizes"])]
        return [
            self._by_feature(
                "Centroids, in the data's own units", ["cluster", "rows"], rows, self.best["centroids"], most
            )
        ]


class ProjectionText(TaskText):
    def headline(self, found: Summary) -> str:
        return f"{counted(self.best['kept'], 'component')}, with {found['variance_kept']:.2%} of the variance kept"

    def findings(self) -> list[str]:
        if "components" in self.summary["config"]["model"]:
            return []
        return [f"Keeping {self.best['components']:.0%} is a default. Set model.components to a share or a count."]

    def tables(self, most: int) -> list[TextTable]:
        if "variances" not in self.best:
            return []
        shares = self.best["variance_shares"][: self.best["kept"]]
        each = zip(self.best["variances"], shares, np.cumsum(shares), strict=False)
        rows = [
            [f"z{k}", number(value, 4), f"{share:.2%}", f"{total:.2%}"]
            for k, (value, share, total) in enumerate(each, 1)
        ]
        return [
            self._by_feature("Components", ["", "variance", "share", "so far"], rows, self.best["directions"], most)
        ]


class AnomalyText(TaskText):
    baseline = None

    def headline(self, found: Summary) -> str:
        f1 = f", and F1 {number(found['f1'], 4)}" if "f1" in found else ""
        return f"{found['flagged']:,} of {found['rows']:,} flagged{f1}"

    def is_no_better(self, found: Summary) -> bool:
        return False

    def findings(self) -> list[str]:
        best = self.best
        rows = "validation" if best.get("epsilon_on") == "validation" else "training"
        why = {
            "f1": f"Of all cuts, it has the best F1 on the {rows} rows.",
            "grid": f"Of the course's grid, it has the best F1 on the {rows} rows.",
            "contamination": f"With no known anomaly, it flags the rarest {100 * best['contamination']:g}% of the "
            "training rows. Set model.contamination, or name a column of known ones with --target.",
        }.get(best.get("epsilon_by", ""), "")
        cut = f"p < ε = {best['epsilon']:.3g}" if best["epsilon"] else f"log p < {best['log_epsilon']:.6g}"
        return [f"A row is an anomaly if {cut}. {why}".rstrip()]

    def tables(self, most: int) -> list[TextTable]:
        each = zip(self.data["features"], self.best["means"], self.best["variances"], strict=True)
        rows = [[name, number(mean), number(variance)] for name, mean, variance in each]
        cut = f" (the first {most} of {len(rows):,})" if len(rows) > most else ""
        return [TextTable(f"The normal rows{cut}", ["feature", "mean", "variance"], rows[:most])]


class RatingsText(TaskText):
    def findings(self) -> list[str]:
        known = f"{counted(self.best['users'], 'user')} and {counted(self.best['items'], 'item')}"
        return [f"It knows {known}. `jaxml recommend RUN_DIR --user ID` lists the best items for one."]


_BY_TASK = {
    "margin": MarginText,
    "clustering": ClusteringText,
    "projection": ProjectionText,
    "anomaly": AnomalyText,
    "ratings": RatingsText,
}
