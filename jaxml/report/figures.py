"""Which figures fit some findings, and each as the bytes of a file."""

import io
import warnings
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from jaxml.data import Role
from jaxml.experiment.findings import Findings
from jaxml.experiment.notices import FigureFailed
from jaxml.report import plot
from jaxml.report.plot import style
from jaxml.report.plot.plot_data import plot_data
from jaxml.report.plot.tuning import held_out_settings
from jaxml.report.wording import SKEWED

DPI = 150


class Picture(NamedTuple):
    name: str
    title: str
    files: dict[str, bytes]  # by format


def fitting(findings: Findings) -> dict[str, Callable[..., Axes]]:
    """The figures for this model and data by file name, the most useful first."""
    experiment, result, data = findings.experiment, findings.result, plot_data(findings)
    model, rows, varying = experiment.model, experiment.train, [name for name in result.varying() if name != "seed"]
    numbers = len(rows.columns) if all(rows.column_roles[name] == Role.NUMBER for name in rows.columns) else 0
    one_target, has_classes = rows.y.ndim == 1, model.rules.has_classes
    usable, is_image, apart = (
        findings.final is not None and one_target,
        data.image_shape is not None,
        result.incomparable(),
    )
    has_two_parameters = experiment.parameters == 2 and model.has_linear_scores
    has_curve = result.validation_loss is not None and held_out_settings(result) and not apart
    applies: dict[Callable[..., Axes], Any] = {
        plot.history: True,
        plot.sweep: "learning_rate" in varying
        and len(np.unique(result.learning_rate)) > 1 + np.isnan(result.learning_rate).any(),
        plot.heatmap: len(varying) > 1 and len(apart) <= 2,
        plot.validation_curve: findings.final and (has_curve or (data.penalty_trial and not held_out_settings(result))),
        plot.fit: usable and (not has_classes or numbers == 1),
        plot.boundary: usable and has_classes and numbers == 2,
        plot.learning_curve: findings.learning_curve is not None,
        plot.contour: has_two_parameters and (usable or result.params_history is not None),
        plot.surface: has_two_parameters and usable,
        plot.sigmoid: usable and model.is_logistic,
        plot.residuals: usable and not has_classes,
        plot.confusion: usable and has_classes,
        plot.precision_recall: usable and experiment.classes == 2 and _is_about_thresholds(findings),
        plot.roc: usable and experiment.classes == 2 and _is_about_thresholds(findings),
        plot.hidden_units: usable and is_image and len(experiment.features.names) == numbers and model.is_built_in,
    }
    chosen = {figure.__name__: figure for figure, wanted in applies.items() if wanted}
    has_columns_to_draw = one_target and any(rows.column_roles[name] != Role.WORDS for name in rows.columns)
    return chosen | ({"data": plot.examples if is_image else plot.data} if has_columns_to_draw else {})


def _is_about_thresholds(findings: Findings) -> bool:
    section = findings.experiment.shared.config.model
    is_skewed = findings.metrics["train"]["baseline"]["accuracy"] >= SKEWED
    return is_skewed or section.threshold is not None or section.class_weight is not None


def draw(findings: Findings, formats: Iterable[str]) -> tuple[list[Picture], list[FigureFailed]]:
    """The pictures, and a warning for each one that could not be drawn."""
    pictures, failures = [], []
    for name, figure in fitting(findings).items():
        try:
            pictures.append(_picture(findings, name, figure, formats))
        except Exception as error:  # whatever odd data does to a figure, a finished run keeps its results
            failures.append(FigureFailed(name, f"{type(error).__name__}: {error}"))
    return pictures, failures


def _picture(findings: Findings, name: str, figure: Callable[..., Axes], formats: Iterable[str]) -> Picture:
    canvas, files = style.new_figure(Figure), {}
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
        ax = figure(findings, ax=canvas.add_subplot(projection="3d" if figure is plot.surface else None))
        for format in formats:
            file = io.BytesIO()
            canvas.savefig(file, format=format, dpi=DPI)
            files[format] = file.getvalue()
    return Picture(name, ax.get_title(loc="left"), files)
