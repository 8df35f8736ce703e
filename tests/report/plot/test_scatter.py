import numpy as np
import pandas as pd
import pytest
from matplotlib.contour import ContourSet
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import confusion_matrix

import jaxml
from jaxml import InputError, plot
from jaxml.data import polynomial


def border(ax):
    lines = [found for found in ax.collections if isinstance(found, ContourSet) and not found.filled]
    return np.concatenate([path.vertices for found in lines for path in found.get_paths()])


@pytest.fixture(scope="module")
def ring():
    X = np.random.default_rng(0).uniform(-1, 1, (120, 2))
    y = np.where(np.hypot(*X.T) < 0.7, "in", "out")
    return X, y, jaxml.train(jaxml.models.logistic(), polynomial(X, 2), y, learning_rate=2, steps=100).best


def test_data_takes_names_from_a_frame_and_picks_the_telling_column(sloped, ax):
    X, y = sloped
    frame = pd.DataFrame({"noise": np.cos(np.arange(40)), "same": 1, "size": X[:, 0], "empty": np.nan})
    plot.data(frame, pd.Series(y, name="price"), ax)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("size", "price")
    assert_array_equal(ax.collections[0].get_offsets(), np.column_stack([X, y]))


def test_a_million_rows_are_sampled_with_their_outlier_and_their_rare_class(ax):
    X, y = np.random.default_rng(0).normal(size=(1_000_000, 2)), np.zeros(1_000_000)
    X[777_777], y[5] = 50, 1
    common, rare = (points.get_offsets() for points in plot.data(X, y, ax).collections)
    assert len(common) < 4100
    assert common.max() == 50
    assert_array_equal(rare, X[5:6])


def test_a_fitted_line_is_named_by_its_equation(sloped, ax):
    slope, intercept = np.polyfit(sloped[0][:, 0], sloped[1], 1)
    (line,) = plot.fit(jaxml.train(jaxml.models.linear(), *sloped), *sloped, ax).lines
    assert_allclose(line.get_ydata(), intercept + slope * line.get_xdata())
    assert line.get_label() == f"h = {intercept:.4g} − {-slope:.4g}·x"


def test_an_outcome_draws_its_standardized_polynomial_in_original_units(ax):
    x = np.linspace(1000, 3000, 30)
    outcome = jaxml.run({"area": x, "y": np.sqrt(x)}, set={"features.degree": 3}, out=False)
    (line,) = plot.fit(outcome, ax=ax).lines
    assert (ax.get_xlabel(), line.get_label()) == ("area", "fitted curve")
    assert_allclose(line.get_ydata(), np.polynomial.Polynomial.fit(x, np.sqrt(x), 3)(line.get_xdata()))


def test_a_one_hot_column_is_drawn_by_its_levels_and_fitted_as_actual_against_predicted(ax):
    y = np.arange(30) % 3 + np.linspace(0, 0.5, 30)
    outcome = jaxml.run(
        {"roof": ["tile", "flat", "tin"] * 10, "y": y}, set={"model.l2": 0, "data.test": 0.2}, out=False
    )
    assert [label.get_text() for label in plot.data(outcome, ax=ax).get_xticklabels()] == ["tile", "flat", "tin"]
    points = plot.fit(outcome, ax=ax.figure.add_subplot()).collections[0].get_offsets()
    assert_allclose(points.T, [outcome.predict(outcome.experiment.shared.test.table), outcome.experiment.shared.test.y])


def test_a_curved_boundary_lies_where_z_is_zero(ring, ax):
    X, y, run = ring
    u, v = border(plot.boundary(run, X, y, ax, transform=lambda X: polynomial(X, 2))).T
    assert_allclose(run.params @ [u**0, u, v, u * u, u * v, v * v], 0, atol=1e-3)
    assert 0.4 < np.hypot(u, v).min() < np.hypot(u, v).max() < 0.9
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["y = in", "y = out", "P = 0.5"]
    assert_array_equal(ax.collections[0].get_offsets(), X[y == "in"])


@pytest.mark.parametrize("classes", [3, 40])
def test_many_classes_are_drawn(classes, ax):
    angles = np.arange(4 * classes) * 2 * np.pi / classes
    X, y = np.column_stack([np.cos(angles), np.sin(angles)]), np.arange(4 * classes) % classes
    run = jaxml.train(jaxml.models.softmax(), X, y, learning_rate=1, steps=5).best
    plot.boundary(run, X, y, ax)
    if classes == 3:
        second, first = np.sort(run.predict_proba(border(ax)))[:, 1:].T
        assert_allclose(first, second, atol=0.01)
    else:
        assert ax.get_legend() is None
        assert len(ax.collections[0].get_offsets()) == len(X)


def test_the_sigmoid_has_each_row_at_its_score(ring, ax):
    X, y, run = ring
    plot.sigmoid(run, polynomial(X, 2), y, ax)
    z, h = ax.lines[0].get_xydata().T
    assert_allclose(h, 1 / (1 + np.exp(-z)))
    scores, heights = ax.collections[1].get_offsets().T
    assert_allclose(1 / (1 + np.exp(-scores)), run.predict_proba(polynomial(X, 2))[y == "out", 1])
    assert set(heights) == {1}


def test_confusion_has_actual_classes_down_the_side(ring, ax):
    X, y, run = ring
    y = np.where(np.arange(len(y)) < 30, "in", y)
    shares = plot.confusion(run, polynomial(X, 2), y, ax).images[0].get_array()
    assert_allclose(shares, confusion_matrix(y, run.predict(polynomial(X, 2)), normalize="true"))


def test_residuals_are_actual_minus_predicted(rates, sloped, ax):
    predicted = rates.best.params[0] + sloped[0] @ rates.best.params[1:]
    assert_allclose(
        plot.residuals(rates, *sloped, ax).collections[0].get_offsets().T, [predicted, sloped[1] - predicted]
    )


@pytest.mark.parametrize(
    ("draw", "advice"),
    [
        (lambda result, X, y, ax: plot.fit(result, ax=ax), "Pass X and y"),
        (lambda result, X, y, ax: plot.fit(result, X, y[1:], ax), "40 rows but y has 39"),
        (lambda result, X, y, ax: plot.data(X, y, ax, columns=["x2"]), "no column 'x2'"),
        (plot.boundary, "needs a classifier"),
        (plot.confusion, "use residuals"),
        (plot.sigmoid, "logistic model"),
    ],
)
def test_a_wrong_call_names_the_fix(draw, advice, rates, sloped, ax):
    with pytest.raises(InputError, match=advice):
        draw(rates, *sloped, ax)


def test_a_label_that_the_model_never_saw_is_refused(ring, ax):
    X, y, run = ring
    with pytest.raises(InputError, match="label 0"):
        plot.confusion(run, polynomial(X, 2), np.zeros(len(y), int), ax)
