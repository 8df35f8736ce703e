"""What a gradient check found, and how it reads as text and in a notebook."""

from dataclasses import dataclass
from html import escape
from typing import Literal, NamedTuple

import numpy as np

from jaxml.text_table import table_html, table_lines

Verdict = Literal["pass", "fail", "inconclusive"]
VERDICTS = ("fail", "inconclusive", "pass")  # the worst first
Leg = Literal["formula", "autodiff", "differences"]
Kind = Literal[
    # with "fail"
    "wrong sign",
    "missing 1/m",
    "extra 1/m",
    "factor of 2",
    "constant factor",
    "penalised intercept",
    "missing penalty",
    "wrong penalty",
    "transposed",
    "shifted",
    "reordered",
    "missing sigmoid derivative",
    "extra sigmoid derivative",
    "wrong sign in sigmoid",
    "missing intercept",
    "wrong layer",
    "wrong entry",
    "all zeros",
    "wrong shape",
    "not finite",
    "wrong autodiff",
    "ignored cotangent",
    "no derivative",
    "unknown",
    # with "inconclusive"
    "kink",
    "noisy cost",
    "flat cost",
    "cost not finite",
    "low precision",
]


class Finding(NamedTuple):
    kind: Kind | None
    text: str
    place: str | None = None


class Entry(NamedTuple):
    """The three answers side by side, for one entry or along one random direction."""

    place: str
    formula: float
    autodiff: float | None
    differences: float
    error: float  # of the differences

    def cells(self) -> list[str]:
        autodiff = "-" if self.autodiff is None else f"{self.autodiff:.9g}"
        return [self.place, f"{self.formula:.9g}", autodiff, f"{self.differences:.9g}", f"{self.error:.0e}"]


ENTRY_HEADER = ["entry", "formula", "jax.grad", "differences", "±"]


class Remainders(NamedTuple):
    """What is left of J(θ + h·d) along a unit direction d, for a range of steps h."""

    steps: np.ndarray
    change: np.ndarray  # |J(θ + h·d) − J(θ)|
    formula: np.ndarray  # |J(θ + h·d) − J(θ) − h·∇J·d|, which falls as h² only if ∇J is right
    autodiff: np.ndarray | None
    noise: float


@dataclass(frozen=True, repr=False, eq=False)
class Report:
    """The outcome of one check. It is true only if the verdict is "pass".

    diagnosis:   the likely mistake, the reason for doubt, or what was found to agree, in words.
    kind:        the same as a short fixed label, which for check_gradient is a `Kind`; None for a pass.
    place:       the entries or arrays concerned, such as "params[1][:, 0]".
    odd_one_out: which of the three answers the others contradict.
    difference:  the largest relative difference between the formula and the finite differences.
    worst:       the entries that differ most.
    remainders:  the data of the Taylor plot.
    """

    verdict: Verdict
    diagnosis: str
    kind: str | None = None
    place: str | None = None
    odd_one_out: Leg | None = None
    difference: float = np.nan
    worst: tuple[Entry, ...] = ()
    remainders: Remainders | None = None

    def __bool__(self) -> bool:
        return self.verdict == "pass"

    @property
    def headline(self) -> str:
        return f"{self.verdict} ({self.kind})" if self.kind else self.verdict

    @property
    def worst_rows(self) -> list[list[str]]:
        """The table of the worst entries with its header, or nothing for a pass."""
        return [ENTRY_HEADER, *(entry.cells() for entry in self.worst)] if self.worst and not self else []

    def __repr__(self) -> str:
        table = [f"  {line}" for line in table_lines(self.worst_rows, left=1)]
        return "\n".join([f"{self.headline}: {self.diagnosis}", *table])

    def _repr_html_(self) -> str:
        sentence = f"<p><strong>{escape(self.headline)}</strong>: {escape(self.diagnosis)}</p>"
        return f"<div>{sentence}{table_html(self.worst_rows)}</div>"
