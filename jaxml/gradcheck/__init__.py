"""A hand-derived gradient against jax.grad against finite differences, with a verdict and the likely mistake."""

from jaxml.gradcheck.check import assert_gradient, check_gradient
from jaxml.gradcheck.derivatives import check_derivatives
from jaxml.gradcheck.points import Point, points_for
from jaxml.gradcheck.report import Kind, Report, Verdict

__all__ = ["Kind", "Point", "Report", "Verdict", "assert_gradient", "check_derivatives", "check_gradient", "points_for"]
