import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.io import loadmat
from scipy.special import expit, logsumexp

import jaxml
from jaxml.models import linear, logistic, network, one_vs_all, softmax
from jaxml.models.softplus import softplus_tail

X, y = np.array([[1, 2], [3, 5], [-1, 0]]), np.array([0, 1, 1], np.uint8)


def test_columns_and_integers_do_not_broadcast_or_overflow(course):
    X, y = course("ex1data1")
    assert linear().cost(np.array([[0], [0]]), X, y[:, None]) == pytest.approx(32.072733877455676, rel=1e-14)
    assert linear().cost([-1, 2], X, y) == pytest.approx(54.24245508201238, rel=1e-14)


def test_concrete_calls_give_float64_numpy_even_inside_jit():
    assert logistic().gradient([0, 1, 0], X.astype("float32"), y).dtype == np.float64
    assert jax.jit(lambda a: a + float(logistic().cost([0, 0, 0], X, y)))(0.0) == pytest.approx(np.log(2))


def test_transformations_follow_the_callers_precision():
    theta, expected = jnp.array([0.1, -0.2, 0.3]), logistic().gradient([0.1, -0.2, 0.3], X, y, 2)
    gradient = jax.grad(logistic().cost)(theta, X, y[:, None], 2)
    assert gradient.dtype == np.float32
    assert_allclose(gradient, expected, rtol=1e-5)
    costs = jax.vmap(lambda l2: logistic().cost(theta, X, y, l2))(jnp.array([0, 6]))
    assert costs[1] - costs[0] == pytest.approx(0.13, rel=1e-5)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: linear().cost([0, 0], X, y), r"X\[:, 1:\]"),
        (lambda: logistic().cost([0, 0, 0], X, y + 1), "label 2"),
        (lambda: softmax().cost(np.zeros((3, 3)), X, [1, 2, 3]), "label 3"),
        (lambda: softmax().cost(np.zeros(3), X, y), "do not fit"),
        (lambda: network([2]).cost(np.zeros(12), X, y), "laid out"),
        (lambda: linear().predict_proba([0, 0, 0], X), "not classes"),
        (lambda: network([0]), "positive whole"),
        (lambda: network([2], "rellu"), "Did you mean 'relu'"),
        (lambda: network([10**5, 10**5]).initial_params(3, 2), "limit"),
        (lambda: jaxml.Model(lambda z, y: ((z - y) ** 2).mean()).cost([0, 0, 0], X, y), "one number per row"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(jaxml.InputError, match=message):
        call()


def test_predictions():
    assert logistic().predict([-1, 1, 0], X).tolist() == [1, 1, 0]  # h = 0.5 counts as 1
    assert_allclose(logistic().predict_proba([-1, 1, 0], X)[:, 1], expit([0, 2, -2]))
    far = np.array([[-900, 0, 0], [-901, 0, 0]])
    assert_allclose(one_vs_all().predict_proba(far, X)[0], expit([1, -1]))


@pytest.mark.parametrize("rows", [1, 2, 3, 256, 257, 700])
def test_predictions_do_not_depend_on_where_a_block_ends(rows):
    X, theta = np.random.default_rng(0).normal(size=(rows, 2000)), np.linspace(-1, 1, 2001)
    assert_allclose(linear().predict(theta, X), theta[0] + X @ theta[1:], rtol=1e-9)


def test_the_courses_weights_load_as_they_are_and_biases_go_unpenalised(course_file):
    weights = loadmat(course_file("ex4weights.mat"))
    args = (weights["Theta1"], weights["Theta2"]), np.zeros((1, 400)), [0]
    assert 2 * (network().cost(*args, l2=1) - network().cost(*args)) == pytest.approx(961.4069392960473, rel=1e-12)


@pytest.mark.parametrize("classes", [4, 7, 17, 49])
def test_losses_over_many_classes_and_their_gradients(classes):
    rng = np.random.default_rng(classes)
    X, y, Theta = rng.normal(size=(60, 3)), np.arange(60) % classes, rng.normal(size=(classes, 4))
    X[0] *= 1e4
    z, own = Theta[:, 0] + X @ Theta[:, 1:].T, np.eye(classes)[y]
    for model, each in ((softmax(), logsumexp(z, axis=1)), (one_vs_all(), np.logaddexp(0, z).sum(axis=1))):
        assert model.cost(Theta, X, y) == pytest.approx((each - (own * z).sum(axis=1)).mean(), rel=1e-13)
        assert_allclose(model.gradient(Theta, X, y), model.gradient_by_hand(Theta, X, y), atol=1e-11)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_series_for_softplus_is_right_to_the_last_places(dtype):
    z = np.concatenate([np.linspace(-5, 5, 20_001), np.linspace(-80, 80, 1001)]).astype(dtype)
    with jax.enable_x64(True):
        expected = np.log1p(np.exp(-abs(z.astype(np.longdouble))))
        assert_allclose(jax.jit(softplus_tail)(z), expected, rtol=3 * np.finfo(dtype).eps)


@pytest.mark.parametrize("y", [0.0, 1.0])
def test_the_cross_entropy_keeps_its_slope_and_curvature_at_zero_and_far_from_it(y):
    z = np.array([-1e300, -800, -40, -1, -0.0, 0, 1e-300, 3, 40, 800, 1e300])
    slope = jax.grad(logistic().loss)
    with jax.enable_x64(True):
        slopes, curvatures = (jax.jit(jax.vmap(f, (0, None)))(z, y) for f in (slope, jax.grad(slope)))
    assert_allclose(slopes, -expit(-z) if y else expit(z), rtol=1e-15)
    assert_allclose(curvatures, expit(z) * expit(-z), rtol=1e-15)
