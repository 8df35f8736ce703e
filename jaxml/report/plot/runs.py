"""Which runs a figure shows, and the name and colour of each."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize

from jaxml.report.plot import style
from jaxml.report.plot.plot_data import PlotData, Trained, plot_data
from jaxml.training import Result, Run


class Line(NamedTuple):
    run: Run
    name: str
    colour: Any
    is_best: bool = False

    @property
    def diverged(self) -> bool:
        return self.run.status == "diverged"

    def keywords(self, named: bool) -> dict[str, Any]:
        """For Axes.plot."""
        remark = " (best)" if self.is_best else " (diverged)" if self.diverged else ""
        return {
            "color": self.colour if named or not self.is_best else style.VERMILION,
            "label": f"{self.name}{remark}".strip() if named or self.is_best else None,
            "linestyle": (0, (3, 2)) if self.diverged else "-",
            "linewidth": 2.8 if self.is_best else 1.5 if named and not self.diverged else 0.9,
            "zorder": 4 if self.is_best else 2 if self.diverged else 3,
        }


class Values(NamedTuple):
    """A setting's distinct values, numbers in rising order and others as they came, and each run's place among them."""

    distinct: list[Any]
    places: np.ndarray

    @classmethod
    def of(cls, result: Result, name: str) -> Values:
        values = [None if value != value else value for value in result.settings[name].tolist()]
        distinct = list({repr(value): value for value in values}.values())
        if all(value is None or type(value) in (int, float) for value in distinct):
            distinct.sort(key=lambda value: np.inf if value is None else value)
        places = {repr(value): place for place, value in enumerate(distinct)}
        return cls(distinct, np.array([places[repr(value)] for value in values]))

    @property
    def are_numbers(self) -> bool:
        return all(type(value) in (int, float) for value in self.distinct)

    def labels(self, digits: int = 3) -> list[str]:
        return [spelled(value, digits) for value in self.distinct]


def spelled(value: Any, digits: int = 3) -> str:
    if value is None or value != value:
        return "none"
    return style.short(value, digits) if type(value) is float else style.literal(value, 24)


def title_of(result: Result, name: str) -> str:
    return style.literal(result.declared[name].title)


def name_of(result: Result, run: Run, settings: Sequence[str], digits: int = 3) -> str:
    """Such as "α = 0.1, adam, seed 2", without the settings that do not apply to the run."""
    parts = []
    for name in settings:
        value, symbol = run.settings[name], result.declared[name].symbol
        if value is not None and value == value:
            lead = f"{symbol} = " if symbol else "" if isinstance(value, str) else f"{style.literal(name)} "
            parts.append(lead + spelled(value, digits))
    return ", ".join(parts)


def lines_of_entries(entries: Mapping[str, Trained]) -> list[Line]:
    """The best run of each."""
    runs = [(data := plot_data(entry)).only_run or data.chosen or data.result.best for entry in entries.values()]
    return list(map(Line, runs, map(style.literal, entries), style.colours(len(runs)), strict=True))


def lines_of_runs(data: PlotData, most: int) -> list[Line]:
    """Evenly chosen runs, and the best one."""
    if run := data.only_run:
        name = "training" if np.isnan(run.learning_rate) else f"α = {style.short(run.learning_rate, 4)}"
        return [Line(run, name, style.BLUE)]
    result, best, names = data.result, data.chosen, data.result.varying()
    shown = np.union1d(style.spread(len(result), most), [best.index if best else 0]).tolist()
    colours = style.colours(len(shown))
    if len(shown) > style.MOST_IN_LEGEND and names:
        places = Values.of(result, names[0]).places
        colours = list(style.ORDERED(places[shown] / places.max()))
    runs = [result[index] for index in shown]
    digits = next((d for d in range(3, 12) if len({name_of(result, run, names, d) for run in runs}) == len(runs)), 3)
    return [
        Line(run, name_of(result, run, names, digits), colour, best is not None and run.index == best.index)
        for run, colour in zip(runs, colours, strict=True)
    ]


def add_scale(ax: Axes, result: Result) -> None:
    """The key to the colours of runs that are too many for a legend."""
    for name in result.varying()[:1]:
        labels = Values.of(result, name).labels()
        scale = ScalarMappable(Normalize(0, len(labels) - 1), style.ORDERED)
        style.named_ticks(style.colorbar(ax, scale, title_of(result, name)).ax.yaxis, labels, 9)
