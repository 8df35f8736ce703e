"""The look that all figures share. It is set on each Axes, never in matplotlib's global settings."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps, ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.collections import PathCollection
from matplotlib.colorbar import Colorbar
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.transforms import offset_copy

from jaxml.report.terminal import plain

# Okabe and Ito's palette, whose colours stay distinct under the common kinds of colour blindness
BLUE, VERMILION, GREEN, ORANGE, PURPLE, SKY = "#0072B2", "#D55E00", "#009E73", "#E69F00", "#CC79A7", "#56B4E9"
PALETTE = (BLUE, VERMILION, GREEN, ORANGE, PURPLE, SKY)
INK, GREY, FAINT = "#1f2933", "#6b7480", "#e6e9ed"
ORDERED = ListedColormap(colormaps["viridis"](np.linspace(0, 0.88, 256)))  # without the yellow that white paper hides
STAR: dict[str, Any] = {"marker": "*", "markersize": 15, "color": ORANGE, "mec": INK, "mew": 0.8, "ls": "", "zorder": 6}
MOST_IN_LEGEND = 12


def new_figure(make: Callable[..., Figure]) -> Figure:
    """A figure of the usual size, from pyplot.figure or the Figure class."""
    return make(figsize=(6.6, 4.6), layout=ConstrainedLayoutEngine(w_pad=0.1, h_pad=0.1))


def axes(ax: Axes | None, grid: bool = True, **options: Any) -> Any:
    """`ax` or the Axes of a new pyplot figure, with a light frame."""
    if ax is None:
        from matplotlib import pyplot

        ax = new_figure(pyplot.figure).add_subplot(**options)
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[:].set_color(GREY)
    ax.tick_params(color=GREY, labelcolor=INK, labelsize=9)
    ax.set_axisbelow(True)
    plain_ticks(ax.xaxis)
    plain_ticks(ax.yaxis)
    if grid:
        ax.grid(color=FAINT)
    return ax


def literal(name: Any, most: int = 48) -> str:
    r"""A user's text, such that matplotlib neither reads it as mathematics nor hides it from a legend.

    >>> print(literal("from $5 to $10"))
    from \$5 to \$10
    """
    text = plain(" ".join(str(name).split()))
    text = text if len(text) <= most else f"{text[: most - 1]}…"
    return ("\N{HAIR SPACE}" if text.startswith("_") else "") + text.replace("$", r"\$")


def label(ax: Axes, title: str, x: str = "", y: str = "", note: str = "") -> Axes:
    """Name the figure and its axes. The note goes under the title."""
    ax.set_title(title, loc="left", fontsize=12, fontweight="bold", color=INK, pad=21 if note else 9)
    if note:
        under = ax.annotate(note, (0, 1), (0, 7), "axes fraction", "offset points", fontsize=9, color=GREY)
        under.set_in_layout(False)
    ax.set_xlabel(x, color=INK)
    ax.set_ylabel(y, color=INK)
    return ax


def legend(ax: Axes, below: bool = False, **options: Any) -> None:
    """Inside the axes; or, where the figure's layout will make room, below them if asked and beside them if long."""
    look: dict[str, Any] = {"fontsize": 9, "edgecolor": FAINT, "framealpha": 0.92}
    if not (names := ax.get_legend_handles_labels()[1]):
        return
    if ax.figure.figure.get_layout_engine() is not None:
        if below:
            under = offset_copy(ax.transAxes, ax.figure.figure, y=-32, units="points")
            look |= {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "bbox_transform": under, "frameon": False}
            look |= {"ncols": max(84 // (max(map(len, names)) + 5), 1), "columnspacing": 1.2, "handletextpad": 0.5}
        elif len(names) > 6:
            look |= {"loc": "upper left", "bbox_to_anchor": (1.02, 1), "borderaxespad": 0, "frameon": False}
    for handle in ax.legend(**look | options).legend_handles:
        if isinstance(handle, PathCollection):  # points in a crowd are small and faint, but their key should not be
            handle.set(sizes=[40], alpha=1)


def colorbar(ax: Axes, mappable: Any, name: str, **options: Any) -> Colorbar:
    bar = ax.figure.colorbar(mappable, ax=ax, pad=0.02, aspect=28, **options)
    bar.set_label(name, color=INK)
    bar.outline.set_visible(False)
    bar.ax.tick_params(color=GREY, labelcolor=INK, labelsize=9)
    return bar


def colours(count: int) -> list[Any]:
    """Distinct colours for a few things, and a scale for many."""
    return list(PALETTE[:count] if count <= len(PALETTE) else ORDERED(np.linspace(0, 1, count)))


def short(value: float, digits: int = 3) -> str:
    """A number for a label.

    >>> short(0.012345), short(2e-7), short(25_000.0), short(-3.5e9)
    ('0.0123', '2e−7', '25,000', '−3.5e9')
    """
    if 10**digits <= abs(value) < 1e7:
        return f"{value:,.0f}".replace("-", "−")
    mantissa, _, exponent = f"{value:.{digits}g}".partition("e")
    return (f"{mantissa}e{int(exponent)}" if exponent else mantissa).replace("-", "−")


def plain_ticks(axis: Axis) -> None:
    """Tick labels that say the whole number, with no offset or power of ten to look for in a corner."""

    def spell(value: float, _: Any) -> str:
        if axis.get_scale() == "linear" and abs(value) < 1e-9 * np.ptp(axis.get_view_interval()):
            return "0"
        if 0 < abs(value) < 1e-4 or abs(value) >= 1e7:
            return np.format_float_scientific(value, 9, trim="-", exp_digits=1).replace("+", "").replace("-", "−")
        return f"{value:{',' * int(abs(value) >= 1e4)}.10g}".replace("-", "−")

    axis.set_major_formatter(ticker.FuncFormatter(spell))
    axis.set_minor_locator(ticker.NullLocator())


def log_ticks(axis: Axis, low: float, high: float) -> None:
    axis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5) if high < 300 * low else (1,), numticks=9))
    plain_ticks(axis)


def named_ticks(axis: Axis, names: Sequence[str], most: int) -> None:
    """Label the places 0, 1, 2, ..., or evenly spaced ones among them."""
    places = range(0, len(names), -(-len(names) // most))
    shown = [names[place] for place in places]
    slanted = axis.axis_name == "x" and len(shown) * max(map(len, shown)) > 52  # type: ignore[attr-defined]
    look: dict[str, Any] = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if slanted else {}
    axis.set_ticks(places, shown, **look)


def cost_scale(ax: Axes, low: float, high: float) -> None:
    """Show costs from low to high: on a log scale if they are positive and far apart."""
    if 0 < 8 * low < high:
        low = max(low, high * 1e-30)
        margin = (high / low) ** 0.06
        ax.set(yscale="log", ylim=(low / margin, high * margin))
        log_ticks(ax.yaxis, low, high)
    else:
        ax.set_ylim(padded(low, high))


def padded(low: float, high: float, share: float = 0.06) -> tuple[float, float]:
    margin = share * (high - low if high - low > 1e-12 * abs(high) else abs(high) or 1)
    return low - margin, high + margin


def spread(count: int, most: int) -> np.ndarray:
    """At most `most` evenly spaced indices below `count`, with the first and the last."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)
