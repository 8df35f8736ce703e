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
from jaxml.report.plot.plot_data import PlotData, plot_data
from jaxml.report.plot.tuning import held_out_settings
from jaxml.report.task_text import SKEWED

DPI = 150
Applies = dict[Callable[..., Axes], Any]  # each figure, and whether it fits


class Picture(NamedTuple):
    name: str
    title: str
    files: dict[str, bytes]  # by format


def fitting(findings: Findings) -> dict[str, Callable[..., Axes]]:
    """The figures for this model and data by file name, the most useful first."""
    data = plot_data(findings)
    applies = _of_runs(findings, data) | _BY_TASK.get(findings.experiment.model.task, _of_predictions)(findings, data)
    return {"data" if figure is plot.examples else figure.__name__: figure for figure, fits in applies.items() if fits}


def _of_runs(findings: Findings, data: PlotData) -> Applies:
    result = findings.result
    varying, apart = [name for name in result.varying() if name != "seed"], result.incomparable()
    has_curve = result.validation_loss is not None and held_out_settings(result) and not apart
    return {
        plot.history: True,
        plot.sweep: "learning_rate" in varying
        and len(np.unique(result.learning_rate)) > 1 + np.isnan(result.learning_rate).any(),
        plot.heatmap: len(varying) > 1 and len(apart) <= 2,
        plot.validation_curve: findings.final and (has_curve or (data.penalty_trial and not held_out_settings(result))),
        plot.learning_curve: findings.learning_curve is not None,
    }


def _of_predictions(findings: Findings, data: PlotData) -> Applies:
    experiment = findings.experiment
    model, rows = experiment.model, experiment.train
    numbers = len(rows.columns) if all(rows.column_roles[name] == Role.NUMBER for name in rows.columns) else 0
    one_target, has_classes, is_image = rows.y.ndim == 1, model.rules.has_classes, data.image_shape is not None
    usable, has_two_parameters = findings.final is not None and one_target, experiment.task.draws_paths(experiment)
    has_weights = model.is_built_in and (model.has_linear_scores or not experiment.is_direct)
    has_columns_to_draw = one_target and any(rows.column_roles[name] != Role.WORDS for name in rows.columns)
    return {
        plot.fit: usable and (not has_classes or (numbers == 1 and model.rules.has_probabilities)),
        plot.boundary: usable and has_classes and numbers == 2,
        plot.contour: has_two_parameters and (usable or findings.result.params_history is not None),
        plot.surface: has_two_parameters and usable,
        plot.sigmoid: usable and model.is_logistic,
        plot.residuals: usable and not has_classes,
        plot.confusion: usable and has_classes,
        plot.precision_recall: usable and experiment.classes == 2 and _is_about_thresholds(findings),
        plot.roc: usable and experiment.classes == 2 and _is_about_thresholds(findings),
        plot.hidden_units: usable and is_image and len(experiment.features.names) == numbers and has_weights,
        plot.examples if is_image else plot.data: has_columns_to_draw and not rows.table.conventions.vocabulary,
    }


def _of_margins(findings: Findings, data: PlotData) -> Applies:
    return _of_predictions(findings, data) | {plot.history: False}


def _of_compression(findings: Findings, data: PlotData) -> Applies:
    experiment = findings.experiment
    is_image = findings.final and data.image_shape and experiment.features.names == experiment.train.columns
    return {plot.components: is_image, plot.recovered: is_image or (findings.final and data.pixels is not None)}


def _of_clusters(findings: Findings, data: PlotData) -> Applies:
    has_elbow = "clusters" in findings.result.varying()
    return {plot.elbow: has_elbow, plot.clusters: findings.final, **_of_compression(findings, data)}


def _of_components(findings: Findings, data: PlotData) -> Applies:
    own: Applies = {plot.history: False, plot.variance: findings.result.details is not None or findings.final}
    return own | {plot.projection: findings.final} | _of_compression(findings, data)


def _of_anomalies(findings: Findings, data: PlotData) -> Applies:
    has_two_features = len(findings.experiment.features.names) == 2
    return {plot.history: False, plot.density: findings.final and has_two_features, plot.epsilon: findings.final}


def _of_ratings(findings: Findings, data: PlotData) -> Applies:
    return {plot.ratings: findings.final}


_BY_TASK: dict[str, Callable[[Findings, PlotData], Applies]] = {
    "margin": _of_margins,
    "clustering": _of_clusters,
    "projection": _of_components,
    "anomaly": _of_anomalies,
    "ratings": _of_ratings,
}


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
