"""The course's figures, on matplotlib. Each function draws on `ax`, or on a new pyplot figure, and returns the Axes.

The first argument is an outcome from `jaxml.run`, which brings its own rows, names and units, or a result or run from
`jaxml.train`, followed by the X and y that the figure needs.
"""

from jaxml.report.plot.compression import clusters, components, elbow, projection, recovered, variance
from jaxml.report.plot.density import density, epsilon
from jaxml.report.plot.descent import history
from jaxml.report.plot.images import examples, hidden_units
from jaxml.report.plot.landscape import contour, surface
from jaxml.report.plot.residuals import confusion, ratings, residuals
from jaxml.report.plot.scatter import boundary, data, fit, sigmoid
from jaxml.report.plot.taylor import taylor
from jaxml.report.plot.thresholds import precision_recall, roc
from jaxml.report.plot.tuning import heatmap, learning_curve, sweep, validation_curve

__all__ = [
    "boundary",
    "clusters",
    "components",
    "confusion",
    "contour",
    "data",
    "density",
    "elbow",
    "epsilon",
    "examples",
    "fit",
    "heatmap",
    "hidden_units",
    "history",
    "learning_curve",
    "precision_recall",
    "projection",
    "ratings",
    "recovered",
    "residuals",
    "roc",
    "sigmoid",
    "surface",
    "sweep",
    "taylor",
    "validation_curve",
    "variance",
]
