"""The checks of one model, function or file, and the verdict on them all."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from html import escape
from typing import Literal, NamedTuple

from jaxml.gradcheck import Report, Verdict
from jaxml.text_table import table_html, table_lines

WORST_FIRST = ("fail", "error", "missing", "inconclusive", "pass")

# How little each kind of failure says; any other kind is 0. From UNEXPLAINED up, the answer shares nothing with the
# right one, so it may only mean that the function was called in the wrong way.
UNEXPLAINED = 2
VAGUENESS: dict[str | None, int] = {
    "wrong entry": 1,
    "wrong layer": 1,
    "all zeros": 2,
    "constant factor": 2,
    "probabilities": 2,
    "steps ignored": 2,
    "unknown": 3,
    "not finite": 4,
    "raises": 4,
    "wrong shape": 5,
}


class Check(NamedTuple):
    of: str  # "gradient", "cost", "descent", …
    point: str
    l2: float
    report: Report


@dataclass(frozen=True, repr=False)
class Grade:
    """The outcome of jaxml.check. It is true only if the verdict is "pass".

    checks:      one for each thing that was compared at each point.
    conventions: how each function was called, and on what data.
    notes:       what the checks leave open, such as an argument that was never varied.
    error:       why the code could not be checked, if it could not.
    """

    name: str
    checks: Sequence[Check] = ()
    conventions: Sequence[str] = ()
    notes: Sequence[str] = ()
    error: str | None = None

    def __bool__(self) -> bool:
        return self.verdict == "pass"

    @property
    def verdict(self) -> Verdict | Literal["error", "missing"]:
        return "error" if self.error else self.decisive[0].report.verdict if self.checks else "missing"

    @property
    def decisive(self) -> list[Check]:
        """For the gradient, the cost and so on, the check that says most; the worst verdict first."""
        groups = [[check for check in self.checks if check.of == of] for of in dict.fromkeys(c.of for c in self.checks)]
        chosen = [min(checks, key=lambda check: vagueness(check.report)) for checks in groups]
        return sorted(chosen, key=lambda check: WORST_FIRST.index(check.report.verdict))

    @property
    def kind(self) -> str | None:
        return self.decisive[0].report.kind if self.checks else None

    @property
    def headline(self) -> str:
        return f"{self.verdict} ({self.kind})" if self.kind else self.verdict

    @property
    def diagnosis(self) -> str:
        reports = [check.report for check in self.decisive]
        sentences = [report.diagnosis for report in [report for report in reports if not report] or reports]
        return self.error or " ".join([*sentences, *self.notes])

    @property
    def passed(self) -> int:
        return sum(bool(check.report) for check in self.checks)

    @property
    def difference(self) -> float | None:
        return max((check.report.difference for check in self.checks if check.report.difference >= 0), default=None)

    def __add__(self, other: Grade) -> Grade:
        conventions, notes = dict.fromkeys([*self.conventions, *other.conventions]), [*self.notes, *other.notes]
        return Grade(self.name, [*self.checks, *other.checks], list(conventions), list(dict.fromkeys(notes)))

    def __repr__(self) -> str:
        table = [f"  {line}" for line in table_lines(self._worst_rows(), left=1)]
        calls = [f"Called as {convention}." for convention in self.conventions]
        return "\n".join([f"{self.headline}: {self.diagnosis}", *table, *calls])

    def _repr_html_(self) -> str:
        colour = {"pass": "#009e73", "fail": "#d55e00"}.get(self.verdict, "#e69f00")
        calls = "".join(f"<p><small>Called as {escape(convention)}.</small></p>" for convention in self.conventions)
        return (
            f'<div class="tex2jax_ignore mathjax_ignore" style="border-left: 4px solid {colour}; padding-left: 1em">'
            f"<p><strong>{escape(self.name)}: {escape(self.headline)}</strong></p><p>{escape(self.diagnosis)}</p>"
            f"{table_html(self._worst_rows())}{calls}</div>"
        )

    def _worst_rows(self) -> list[list[str]]:
        return self.decisive[0].report.worst_rows if self.checks else []


def overall(grades: Iterable[Grade]) -> str:
    return min((grade.verdict for grade in grades), key=WORST_FIRST.index)


def vagueness(report: Report) -> tuple[int, int]:
    """Sorts a failure before a doubt before a pass, and a named mistake before one that is only located."""
    return WORST_FIRST.index(report.verdict), VAGUENESS.get(report.kind, 0)
