"""A model of one's own: from plain functions, from Flax and from Equinox."""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from flax import linen
from numpy.testing import assert_allclose, assert_array_equal

import jaxml
from jaxml.models import from_equinox, from_flax, linear, logistic, network
from tests.training.reference import assert_same, problem

X, y = problem("network", 24)
shift = 0.0


def shifted_loss(z, y):
    return (z - y - shift) ** 2 / 2


def test_a_changed_global_closure_or_array_is_never_served_from_an_earlier_compilation(compilations):
    global shift
    X, y = problem("linear")
    plain, hidden, model = jaxml.train(linear(), X, y).best.params, np.ones(3), jaxml.Model(shifted_loss)
    scaled = jaxml.Model(lambda z, y: (z - y) ** 2, scores=lambda theta, X: theta[0] + X * hidden[None] @ theta[1:])

    def optimizer(rate):
        return optax.sgd(rate * shift)

    def schedule(step):
        return shift

    for shift in (1.0, 2.0):
        hidden[:] = shift
        settings = {"learning_rate": 0.2, "steps": 400}
        assert jaxml.train(model, X, y, **settings).best.params[0] == pytest.approx(plain[0] + shift)
        assert model.cost(plain, X, y) == pytest.approx(linear().cost(plain, X, y + shift))
        assert_allclose(jaxml.train(scaled, X, y, learning_rate=0.05).best.params[1:], plain[1:] / shift, rtol=1e-6)
        assert_allclose(scaled.predict(plain, X), linear().predict(plain, X * shift))
        for how in ({"optimizer": optimizer}, {"schedule": schedule}):
            first = jaxml.train(linear(), X, y, learning_rate=0.1, steps=1, **how).best.params[0]
            assert first == pytest.approx(0.1 * shift * y.mean())
    before = len(compilations)
    jaxml.train(jaxml.Model(lambda z, y: (z - y - 2.0) ** 2 / 2), X, y, **settings)
    assert len(compilations) == before


def test_the_response_defaults_from_the_task():
    X, y = problem("logistic")
    own = jaxml.train(jaxml.Model(optax.sigmoid_binary_cross_entropy, task="binary"), X, y).best
    assert_allclose(own.predict_proba(X), jaxml.train(logistic(), X, y).best.predict_proba(X), atol=1e-5)


def test_l2_on_a_dict_of_parameters_covers_every_weight_and_no_bias():
    X, y = problem("linear")
    model = jaxml.Model(
        lambda z, y: (z - y) ** 2 / 2,
        scores=lambda params, X: X @ params["w"] + params["b"],
        init=lambda rng, n, outputs: {"w": np.zeros(n), "b": np.zeros(1)},
    )
    params = jaxml.train(model, X, y, l2=30, tolerance=1e-10).best.params
    assert_allclose(np.append(params["b"], params["w"]), jaxml.train(linear(), X, y, l2=30).best.params, rtol=1e-7)


def test_scores_that_look_across_the_rows_are_refused():
    model = jaxml.Model(lambda z, y: (z - y) ** 2, scores=lambda theta, X: (X - X.mean(0, keepdims=True)) @ theta[1:])
    with pytest.raises(jaxml.InputError, match="depends on the other rows"):
        jaxml.train(model, *problem("linear"), learning_rate=0.1)


def test_a_network_takes_images_and_several_targets():
    rng = np.random.default_rng(0)
    images = rng.normal(size=(30, 2, 3))
    Y, model = images[:, 0, :2] * [1, -2], network([5], "tanh", "linear")
    run = jaxml.train(model, images, Y, l2=1e-3, steps=300).best
    assert_allclose(run.predict(images), Y, atol=0.05)
    assert_same(model.gradient_by_hand(run.params, images, Y + 1, 2), model.gradient(run.params, images, Y + 1, 2))


class Linen(linen.Module):
    rate: float = 0.0

    @linen.compact
    def __call__(self, x, train=False):
        x = linen.LayerNorm()(jnp.tanh(linen.Dense(5)(x)))
        return linen.Dense(3)(linen.Dropout(self.rate, deterministic=not train)(x))


def nnx():
    return pytest.importorskip("flax.nnx", exc_type=ImportError)  # it can lag behind the newest JAX


def nnx_module(rate=0.0):
    class Nnx(nnx().Module):
        def __init__(self, rngs):
            self.first, self.norm = nnx().Linear(3, 5, rngs=rngs), nnx().LayerNorm(5, rngs=rngs)
            self.drop, self.last = nnx().Dropout(rate, rngs=rngs), nnx().Linear(5, 3, rngs=rngs)

        def __call__(self, x):
            return self.last(self.drop(self.norm(jnp.tanh(self.first(x)))))

    return Nnx(nnx().Rngs(0))


def equinox(key, rate=0.0):
    first, last = jax.random.split(key)
    hidden = [eqx.nn.Linear(3, 5, key=first), eqx.nn.Lambda(jnp.tanh), eqx.nn.LayerNorm(5), eqx.nn.Dropout(rate)]
    return eqx.nn.Sequential([*hidden, eqx.nn.Linear(5, 3, key=last)])


def apply_nnx(params, X):
    graph, state, rest = nnx().split(nnx_module(), nnx().Param, ...)
    nnx().replace_by_pure_dict(state, params)
    return nnx().merge(graph, state, rest)(X)


LIBRARIES = {
    "linen": (
        lambda rate: from_flax(Linen(rate), "multiclass"),
        lambda params, X: Linen().apply({"params": params}, X),
    ),
    "nnx": (lambda rate: from_flax(nnx_module(rate), "multiclass"), apply_nnx),
    "equinox": (
        lambda rate: from_equinox(lambda key: equinox(key, rate), "multiclass"),
        lambda params, X: jax.vmap(eqx.combine(params, equinox(jax.random.key(0))))(X),
    ),
}


@pytest.mark.parametrize("library", LIBRARIES)
def test_a_sweep_equals_a_loop_written_by_hand(library):
    make, apply = LIBRARIES[library]
    model = make(0.0)
    result = jaxml.train(
        model, X, y, optimizer="adam", learning_rate=[0.01, 0.1], l2=3, seed=[0, 1], batch_size=8, steps=5
    )

    @jax.jit
    @jax.grad
    def gradient(params, X, y):
        weights = sum((leaf**2).sum() for leaf in jax.tree.leaves(params) if leaf.ndim == 2)
        return optax.softmax_cross_entropy_with_integer_labels(apply(params, X), y).mean() + 3 * weights / 48

    assert result.history[0, 0] != result.history[1, 0]
    for run in result.take([0, 3]):
        batches = np.concatenate([np.random.default_rng([run.seed, epoch]).permutation(24) for epoch in (1, 2)])
        with jax.enable_x64(True):
            params, adam = model.initial_params(3, 3, run.seed), optax.adam(run.learning_rate)
            state = adam.init(params)
            for rows in batches.reshape(-1, 8)[:5]:
                updates, state = adam.update(gradient(params, X[rows], y[rows].astype(int)), state)
                params = optax.apply_updates(params, updates)
            assert_same(run.params, jax.tree.map(np.asarray, params))
            assert_array_equal(run.predict(X), apply(params, X).argmax(axis=1))


@pytest.mark.parametrize("library", LIBRARIES)
def test_a_modules_dropout_acts_on_updates_alone(library):
    make, _ = LIBRARIES[library]
    model, settings = make(0.5), {"learning_rate": 0.3, "steps": 4, "keep_params": True}
    run, again = (jaxml.train(model, X, y, **settings).best for _ in range(2))
    assert_array_equal(run.history, again.history)
    assert run.cost == pytest.approx(model.cost(run.params, X, y))
    without = jax.tree.map(
        lambda p, g: p[0] - 0.3 * g, run.params_history, model.gradient(model.initial_params(3, 3), X, y)
    )
    assert not np.allclose(jax.tree.leaves(without)[0], jax.tree.leaves(run.params_history)[0][1], atol=1e-3)


def test_running_statistics_and_a_wrong_last_layer_are_refused():
    class Normed(linen.Module):
        @linen.compact
        def __call__(self, x, train):
            return linen.Dense(3)(linen.BatchNorm(use_running_average=not train)(x))

    for make in (
        lambda: from_flax(Normed(), "multiclass"),
        lambda: from_equinox(lambda key: eqx.nn.BatchNorm(3, "batch", mode="batch"), "multiclass"),
    ):
        with pytest.raises(jaxml.InputError, match="Use LayerNorm"):
            jaxml.train(make(), X, y, learning_rate=0.1)
    with pytest.raises(jaxml.InputError, match=r"2 outputs, but .* 3 classes"):
        jaxml.train(from_flax(linen.Dense(2), "multiclass"), X, y, learning_rate=0.1)
    with pytest.raises(jaxml.InputError, match=r"scores of shape \(2,\), but y"):
        jaxml.train(from_flax(linen.Dense(2)), X, y, learning_rate=0.1)


def test_an_nnx_modules_running_statistics_are_refused():
    with pytest.raises(jaxml.InputError, match="Use LayerNorm"):
        from_flax(nnx().BatchNorm(3, rngs=nnx().Rngs(0)), "multiclass")


@pytest.mark.parametrize("library", LIBRARIES)
def test_the_checker_takes_a_module(library):
    model = LIBRARIES[library][0](0.5)
    params = model.initial_params(3, 3)
    assert jaxml.check_gradient(lambda p: model.cost(p, X, y, 1), lambda p: model.gradient(p, X, y, 1), params)
    assert not jaxml.check_gradient(lambda p: model.cost(p, X, y, 1), lambda p: model.gradient(p, X, y, 0), params)


def test_a_whole_equinox_module_can_be_the_start():
    module = eqx.nn.MLP(3, "scalar", 4, 1, key=jax.random.key(5))
    model = from_equinox(lambda key: eqx.nn.MLP(3, "scalar", 4, 1, key=key))
    run = jaxml.train(model, X, y, init=module, learning_rate=0.1, steps=0).best
    assert_allclose(run.predict(X), jax.vmap(module)(X), rtol=1e-4)
