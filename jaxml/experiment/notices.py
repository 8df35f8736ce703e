"""What to look into after an experiment, beside what training itself has noticed."""

from dataclasses import dataclass

from jaxml.errors import listed
from jaxml.notice import Notice


@dataclass(frozen=True)
class EdgeOfGrid(Notice):
    setting: str
    value: float
    is_largest: bool

    def __str__(self) -> str:
        noun = "rate" if self.setting == "learning_rate" else self.setting
        end, beyond = ("largest", "larger") if self.is_largest else ("smallest", "smaller")
        return f"The best {noun}, {self.value:.4g}, is the {end} tried, at the edge of the grid. Try {beyond} ones."


@dataclass(frozen=True)
class PenalisedForLackOfOptimum(Notice):
    columns: tuple[str, ...]
    l2: float

    def __str__(self) -> str:
        return (
            f"The classes are separable{f' by {listed(self.columns)}' if self.columns else ''}, wholly or in part, so "
            f"with l2 = 0 no finite optimum exists. This fit uses l2 = {self.l2:.3g} instead."
        )


@dataclass(frozen=True)
class LikelyLeak(Notice):
    columns: tuple[str, ...]
    target: str

    def __str__(self) -> str:
        return (
            f"{listed(self.columns)} gives {self.target} away, and is likely a leak: the target in other words. If it "
            "is not known before the target is, these figures mean nothing. Leave it out with data.drop."
        )


@dataclass(frozen=True)
class NegativePredictions(Notice):
    share: float
    target: str

    def __str__(self) -> str:
        return (
            f"{self.share:.1%} of the predictions are below zero, though {self.target} never is. For a skewed amount, "
            f"fit its logarithm: features.log = [{self.target!r}], with any skewed features too."
        )


@dataclass(frozen=True)
class ContaminationUnused(Notice):
    def __str__(self) -> str:
        return (
            "model.contamination had no effect, since it sets ε only where no anomaly is known and no epsilon is "
            "stated. To flag that share of the rows, leave out the epsilon, and the target with data.drop."
        )


@dataclass(frozen=True)
class FigureFailed(Notice):
    figure: str
    cause: str

    def __str__(self) -> str:
        return f"The {self.figure} figure could not be drawn ({self.cause})"
