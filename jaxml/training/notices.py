"""What can go wrong with a fit, and what to change."""

from dataclasses import dataclass

from jaxml.errors import counted, listed
from jaxml.notice import Notice


@dataclass(frozen=True)
class Diverged(Notice):
    """`rate` and `step` are those of the diverged run with the smallest rate."""

    rate: float | None
    step: int
    count: int
    runs: int
    stable_rate: float | None
    features_are_large: bool

    def __str__(self) -> str:
        text = f"The run{f' with rate {self.rate:.4g}' if self.rate else ''} diverged at step {self.step:,}"
        text += f", and {self.count - 1:,} more of the {self.runs:,} did too." if self.count > 1 else "."
        if self.stable_rate is not None and self.rate:
            text += f" At the start, gradient descent is stable for rates below {self.stable_rate:.3g}"
            text += "." if self.rate > self.stable_rate else ", but later steps bear less."
        if self.features_are_large:
            return f"{text} Standardize the features to allow larger rates."
        return f"{text} Use a smaller rate." if self.rate and self.count == self.runs else text


@dataclass(frozen=True)
class RankDeficient(Notice):
    rank: int
    parameters: int
    columns: tuple[str, ...]
    is_minimum_norm: bool = True

    def __str__(self) -> str:
        which = "the minimum-norm one" if self.is_minimum_norm else "one of them"
        return (
            f"The features are rank deficient (rank {self.rank} for {self.parameters} parameters): "
            f"{listed(self.columns)} {'is' if len(self.columns) == 1 else 'are'} constant or determined by other "
            f"columns. Many fits are equally good on the training rows, and this is {which}. "
            "Drop columns or set l2 to make it unique."
        )


@dataclass(frozen=True)
class DigitsLost(Notice):
    def __str__(self) -> str:
        return (
            "The features are so nearly dependent that float64 cannot tell them apart, so the optimum is out of reach. "
            "Powers of a column that lies far from zero, such as a year, do this: subtract a typical value from that "
            "column first, or lower the degree."
        )


@dataclass(frozen=True)
class Separable(Notice):
    columns: tuple[str, ...]

    def __str__(self) -> str:
        return (
            f"The classes are separable{f' by {listed(self.columns)}' if self.columns else ''}, wholly or in part, "
            "so with l2 = 0 no finite optimum exists: the weights grow for as long as training goes on. "
            "A positive l2 gives one."
        )


@dataclass(frozen=True)
class OutOfSteps(Notice):
    steps: int

    def __str__(self) -> str:
        return f"The fit used all of its {counted(self.steps, 'step')}, and is short of the optimum. Raise steps."


@dataclass(frozen=True)
class Stalled(Notice):
    """The solver could go no further, and more steps would not help."""

    optimizer: str
    dtype: str
    better: str | None  # a solver that does get further

    def __str__(self) -> str:
        advice = "Standardize the features and look for outliers, or set l2."
        if self.better:
            advice = f"Use optimizer = '{self.better}'."
        elif self.dtype == "float32":
            advice = "Use dtype = 'float64'."
        return (
            f"The {self.optimizer} optimizer stalled short of the optimum: in {self.dtype}, the cost is too flat or "
            f"too sharply bent there for it to find a lower point. {advice}"
        )


@dataclass(frozen=True)
class Unverified(Notice):
    parameters: int

    def __str__(self) -> str:
        return (
            f"The cost has stopped falling, but with {self.parameters:,} parameters and so small a penalty there is no "
            "way to confirm that this is the optimum. A larger l2 gives one that can be confirmed."
        )


@dataclass(frozen=True)
class WidenedToFloat64(Notice):
    columns: tuple[str, ...]

    def __str__(self) -> str:
        return (
            f"Training used float64, because float32 has too few digits for {listed(self.columns)}, whose changes are "
            "tiny beside its size. Subtract a typical value from it to train in float32."
        )


@dataclass(frozen=True)
class GapRemains(Notice):
    gap: float

    def __str__(self) -> str:
        return (
            f"The SVM is not shown to be at its optimum: its duality gap is {self.gap:g} of its cost. "
            "Standardize the features, lower C, or raise steps if you have set them."
        )


@dataclass(frozen=True)
class EmptyClusters(Notice):
    empty: int
    clusters: int

    def __str__(self) -> str:
        return (
            f"The rows hold only {counted(self.clusters - self.empty, 'distinct point')}, so that leaves "
            f"{self.empty:,} of the {self.clusters:,} clusters empty. Lower clusters."
        )


@dataclass(frozen=True)
class ConstantFeatures(Notice):
    columns: tuple[str, ...]

    def __str__(self) -> str:
        return f"The normal training rows have just one value of {listed(self.columns)}, so any other is an anomaly."
