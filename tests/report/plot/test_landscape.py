from dataclasses import replace

import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal

import jaxml
from jaxml import InputError, plot


def drawn_grid(monkeypatch, ax, method):
    """The arrays that a figure gives to one of matplotlib's methods."""
    grid, real = [], getattr(ax, method)
    monkeypatch.setattr(ax, method, lambda *args, **look: grid.extend(args[:3]) or real(*args, **look))
    return grid


def least_squares(theta0, theta1, X, y):
    return ((theta0[..., None] + theta1[..., None] * X[:, 0] - y) ** 2).mean(axis=-1) / 2


def test_the_surface_is_not_transposed(rates, sloped, monkeypatch):
    ax = Figure().add_subplot(projection="3d")
    grid = drawn_grid(monkeypatch, ax, "plot_surface")
    plot.surface(rates, *sloped, ax, limits=((-10, 10), (-4, 1))).figure.draw_without_rendering()
    assert (grid[0].min(), grid[0].max(), grid[1].min(), grid[1].max()) == (-10, 10, -4, 1)
    assert_allclose(grid[2], least_squares(*grid[:2], *sloped))
    assert_array_equal(ax.lines[0].get_data_3d(), [*rates.best.params_history.T, rates.best.history])


def test_contours_carry_each_path_and_a_diverged_one_does_not_set_the_window(rates, sloped, ax):
    lines = {line.get_label(): line.get_xydata() for line in plot.contour(rates, *sloped, ax).lines}
    assert_array_equal(lines["α = 0.01"], rates.params_history[0])
    assert_array_equal(lines["α = 1 (diverged)"], rates.params_history[2, :2])
    assert_allclose(lines["optimum"][0], np.polyfit(sloped[0][:, 0], sloped[1], 1)[::-1])
    assert -5 < ax.get_xlim()[0] < 0 < 3 < ax.get_xlim()[1] < 10


def test_many_rows_give_the_exact_least_squares_cost_with_its_penalty(rates, ax, monkeypatch):
    rng = np.random.default_rng(0)
    X = rng.exponential(size=(50_000, 1))
    y, grid = X[:, 0] ** 2 + rng.normal(size=len(X)), drawn_grid(monkeypatch, ax, "contourf")
    plot.contour(replace(rates[0], settings=rates[0].settings | {"l2": 5000.0}), X, y, ax)
    theta0, theta1, J = (array[::30, ::30] for array in grid)
    assert_allclose(J, least_squares(theta0, theta1, X, y) + 5000 / (2 * len(y)) * theta1**2)


def test_many_rows_give_a_close_logistic_cost(ax, monkeypatch):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(30_000, 1))
    y, grid = X[:, 0] + rng.logistic(size=len(X)) > 1, drawn_grid(monkeypatch, ax, "contourf")
    plot.contour(jaxml.train(jaxml.models.logistic(), X, y, learning_rate=1, steps=20), X, y, ax)
    theta0, theta1, J = (array[::30, ::30] for array in grid)
    z = theta0[..., None] + theta1[..., None] * X[:, 0]
    assert_allclose(J, (np.logaddexp(0, z) - y * z).mean(axis=-1), rtol=2e-3)


def test_flat_axes_and_more_parameters_are_refused(rates, sloped, ax):
    X, y = sloped
    with pytest.raises(InputError, match="projection='3d'"):
        plot.surface(rates, X, y, ax)
    with pytest.raises(InputError, match="two parameters"):
        plot.contour(rates, np.hstack([X, X]), y, ax)
