from dataclasses import replace

import matplotlib
import numpy as np
import pytest
from matplotlib import pyplot
from numpy.testing import assert_array_equal

import jaxml
from jaxml import InputError, plot


def labels(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def test_each_run_has_a_curve_and_a_diverged_one_does_not_set_the_scale(rates, ax):
    assert plot.history(rates, ax) is ax
    assert labels(ax) == ["α = 0.01", "α = 0.1 (best)", "α = 1 (diverged)"]
    assert_array_equal(ax.lines[1].get_xydata().T, [np.arange(101), rates.history[1]])
    low, high = ax.get_ylim()
    assert low < rates.best.cost < rates.history[0, 0] < high < 3 * rates.history[0, 0] < rates.cost[2]


def test_with_no_axes_there_is_a_new_pyplot_figure_and_no_change_of_settings(rates):
    pyplot.switch_backend("agg")
    before = matplotlib.rcParams.copy()
    first, second = plot.history(rates), plot.history(rates[0])
    assert second.figure is pyplot.gcf() is not first.figure
    assert matplotlib.rcParams.copy() == before
    pyplot.close("all")


@pytest.mark.parametrize(
    "change", [lambda J: J - 100, lambda J: 0 * J, lambda J: J - np.nanmin(J), lambda J: J * 1e-200]
)
def test_negative_zero_and_tiny_costs_are_in_view(rates, ax, change):
    result = replace(rates, history=change(rates.history))
    low, high = plot.history(result, ax).get_ylim()
    assert low < result.history[:2].min() <= result.history[:2].max() < high


def test_runs_that_all_diverged_are_seen_to_rise(sloped, ax):
    result = jaxml.train(jaxml.models.linear(), *sloped, learning_rate=[1, 2, 1e300], steps=100)
    assert plot.history(result, ax).get_ylim()[1] > result.history[0, 2] > result.history[0, 0]
    assert ax.get_xlim()[1] < 20


def test_an_exact_solve_is_a_marked_point(sloped, ax):
    result = jaxml.train(jaxml.models.linear(), *sloped)
    (point,) = plot.history(result, ax).lines
    assert (point.get_xydata().tolist(), point.get_marker()) == ([[0, result.best.cost]], "o")


def test_a_long_history_is_thinned_without_losing_a_spike(rates, ax):
    costs = np.linspace(2, 1, 300_001)
    costs[[123_457, 250_001]] = 3, 0.5
    run = replace(rates[0], history=costs, history_steps=np.arange(len(costs)))
    steps, drawn = plot.history(run, ax).lines[0].get_xydata().T
    assert len(steps) < 15_000
    assert {0, 123_457, 250_001, 300_000} <= set(steps)
    assert_array_equal(drawn, costs[steps.astype(int)])


def test_thousands_of_runs_get_a_colour_scale_and_keep_the_best(rates, ax):
    many = rates.take(np.r_[np.zeros(4000, int), 1, np.full(95, 2)])
    many = replace(many, settings=many.settings | {"learning_rate": np.geomspace(1e-4, 9, 4096)})
    plot.history(many, ax)
    assert len(ax.lines) == 129
    assert labels(ax) == [f"α = {many.learning_rate[4000]:.3g} (best)"]
    assert ax.figure.axes[1].get_ylabel() == "learning rate α"


def test_a_dict_compares_best_runs_under_its_names(rates, sloped, ax):
    plot.history({"descent": rates, "exact": jaxml.train(jaxml.models.linear(), *sloped)}, ax)
    assert labels(ax) == ["descent", "exact"]
    assert [line.get_xdata()[-1] for line in ax.lines] == [100, 100]


@pytest.mark.parametrize("wrong", [[3.0, 2.0], {}])
def test_what_is_not_a_result_is_refused(wrong, ax):
    with pytest.raises(InputError, match=r"result|jaxml\.train"):
        plot.history(wrong, ax)
