import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import jaxml
from jaxml import InputError, plot

LINEAR = jaxml.models.linear()


def curve(ax, label):
    (line,) = (line for line in ax.lines if line.get_label().startswith(label))
    return line.get_xydata().T


@pytest.fixture(scope="module")
def grid(sloped):
    X, y = sloped
    return jaxml.train(LINEAR, X[:30], y[:30], validation=(X[30:], y[30:]), learning_rate=[1, 0.01, 0.1], l2=[9, 0])


def test_a_sweep_shades_the_diverged_rates_and_marks_the_best(rates, ax):
    plot.sweep(rates, ax)
    assert_array_equal(curve(ax, "training cost"), [[0.01, 0.1, 1], [*rates.cost[:2], np.nan]])
    assert_array_equal(curve(ax, "best"), [[0.1], [rates.cost[1]]])
    (shade,) = ax.patches
    assert 0.1 < shade.get_x() < 1 < shade.get_x() + shade.get_width()
    assert ax.get_ylim()[1] < rates.history[0, 0]


def test_a_sweep_that_all_diverged_is_all_shade(rates, ax):
    (shade,) = plot.sweep(rates.take([2]), ax).patches
    assert_allclose([shade.get_x(), shade.get_x() + shade.get_width()], ax.get_xlim())


def test_a_grid_has_a_curve_for_each_penalty(grid, ax):
    assert_array_equal(curve(plot.sweep(grid, ax), "λ = 9")[1], [*grid.validation_loss[[2, 4]], np.nan])


def test_a_heat_map_has_sorted_rates_across_and_penalties_up(grid, ax):
    cells = plot.heatmap(grid, ax).images[0].get_array().filled(-1)
    assert_array_equal(cells, [[*grid.validation_loss[[3, 5]], -1], [*grid.validation_loss[[2, 4]], -1]])
    assert [label.get_text() for label in ax.get_xticklabels()] == ["0.01", "0.1", "1"]


def test_a_validation_curve_leaves_the_penalty_out(grid, sloped, ax):
    X, y = sloped
    plot.validation_curve(grid, X[:30], y[:30], ax)
    winners = [min((run for run in grid if run.l2 == l2), key=lambda run: grid.rank_by[run.index]) for l2 in (0, 9)]
    errors = np.array([(run.params[0] + X @ run.params[1:] - y) ** 2 / 2 for run in winners])
    assert_allclose(curve(ax, "training loss"), [[0, 9], errors[:, :30].mean(axis=1)])
    assert_allclose(curve(ax, "validation loss"), [[0, 9], errors[:, 30:].mean(axis=1)])


def test_a_cross_validated_result_has_curves_but_no_fit(sloped, ax):
    X, y = sloped
    folds = [jaxml.Fold(X[i::2], y[i::2], (X[1 - i :: 2], y[1 - i :: 2])) for i in (0, 1)]
    result = jaxml.cross_validate(LINEAR, folds, l2=[0.1, 1, 10])
    assert_allclose(curve(plot.validation_curve(result, ax=ax), "cross-validated")[1], result.fold_losses.mean(axis=1))
    for figure in (plot.fit, plot.contour):
        with pytest.raises(InputError, match="no one set of parameters"):
            figure(result, X, y, ax.figure.add_subplot())


def test_one_wild_fit_does_not_flatten_a_learning_curve(ax):
    found = jaxml.training.LearningCurve(np.arange(1, 6), np.arange(5.0), np.array([1e9, 9, 8, np.nan, 6]))
    assert_array_equal(curve(plot.learning_curve(found, ax), "validation"), [found.sizes, found.validation_loss])
    assert 9 < ax.get_ylim()[1] < 100


@pytest.mark.parametrize(
    ("figure", "advice"),
    [
        (plot.sweep, "no learning rate"),
        (plot.heatmap, "both learning_rate and l2"),
        (plot.validation_curve, "held-out rows"),
        (plot.learning_curve, "jaxml.learning_curve"),
    ],
)
def test_a_figure_that_does_not_apply_says_what_it_needs(figure, advice, sloped, ax):
    with pytest.raises(InputError, match=advice):
        figure(jaxml.train(LINEAR, *sloped), ax=ax)
