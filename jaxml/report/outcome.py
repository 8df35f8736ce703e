"""What `jaxml.run` returns: an experiment's findings, with their summary and their display."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from jaxml.experiment.findings import Findings
from jaxml.experiment.saved import Fitted
from jaxml.experiment.summary import Summary, is_ok, summarize


@dataclass(repr=False)
class Outcome(Findings):
    """`summary` is the content of result.json, and `folder` is where it was saved. `Findings` lists the rest."""

    summary: Summary = field(default_factory=dict)
    folder: Path | None = None

    @classmethod
    def of(cls, findings: Findings) -> Outcome:
        return cls(**vars(findings), summary=summarize(findings))

    @property
    def ok(self) -> bool:
        """Whether training gave a run to use, and every expected value agrees."""
        return is_ok(self.summary)

    def predict(self, table: Any) -> np.ndarray:
        return self._usable().predict(table)

    def predict_proba(self, table: Any) -> np.ndarray:
        return self._usable().predict_proba(table)

    def recover(self, table: Any) -> np.ndarray:
        return self._usable().recover(table)

    def recommend(self, user: Any, top: int = 10, min_ratings: int | None = None) -> list[dict[str, Any]]:
        return self._usable().recommend(user, top, min_ratings)

    def to_frame(self) -> Any:
        """The table of runs as a pandas DataFrame."""
        return self.result.to_frame()

    def _usable(self) -> Fitted:
        assert self.best and self.fitted
        return self.fitted

    def __repr__(self) -> str:
        from jaxml.report.terminal import summary_text

        return summary_text(self.summary, self.folder)

    def _repr_html_(self) -> str:
        from jaxml.report.page import notebook_html

        return notebook_html(self, self.summary)
