import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxml import InputError, check_derivatives

X = np.array([0.3, -1.2, 2.0])


def sine_with_backward(backward):
    sine = jax.custom_vjp(lambda x: jnp.sin(x))
    sine.defvjp(lambda x: (jnp.sin(x), x), lambda x, cotangent: (backward(x, cotangent),))
    return sine


def sine_with_forward(forward):
    sine = jax.custom_jvp(lambda x: jnp.sin(x))
    sine.defjvp(lambda primals, tangents: (sine(*primals), forward(*primals, *tangents)))
    return sine


def test_pytrees_in_and_out_with_arguments_that_are_not_floats():
    def f(params, power, name):
        return {name: params["x"] ** power * params["gain"], "count": power, "total": params["x"].sum()}

    report = check_derivatives(f, {"x": X.astype(np.float32), "gain": 2.0}, 3, "out")
    assert (report.verdict, report.difference < 1e-8) == ("pass", True)
    assert report.diagnosis.endswith("reverse, forward.")


def test_a_mode_that_jax_refuses_is_named():
    report = check_derivatives(sine_with_backward(lambda x, v: v * jnp.cos(x)), X, order=2)
    assert report.verdict == "pass"
    assert "reverse over reverse" in report.diagnosis
    assert report.diagnosis.endswith("not checked: forward.")


@pytest.mark.parametrize("x", [X, 0.3], ids=["vector", "number"])
@pytest.mark.parametrize(
    ("backward", "kind"),
    [
        (lambda x, v: jnp.cos(x), "ignored cotangent"),
        (lambda x, v: -v * jnp.cos(x), "wrong sign"),
        (lambda x, v: 1.0005 * v * jnp.cos(x), "constant factor"),
    ],
)
def test_a_wrong_backward_rule(backward, kind, x):
    report = check_derivatives(sine_with_backward(backward), x)
    assert (report.verdict, report.kind) == ("fail", kind)


@pytest.mark.parametrize("spoil", [abs, lambda v: jnp.maximum(v, 0), lambda v: v.mean() + 0 * v, lambda v: v[::-1]])
def test_a_rule_that_is_right_for_a_cotangent_of_ones_still_fails(spoil):
    assert check_derivatives(sine_with_backward(lambda x, v: spoil(v) * jnp.cos(x)), X).verdict == "fail"


@pytest.mark.parametrize(
    ("forward", "verdict"),
    [
        (lambda x, u: u * jnp.cos(x), "pass"),
        (lambda x, u: u * jnp.sin(x), "fail"),
        (lambda x, u: jnp.cos(x), "fail"),
        (lambda x, u: abs(u) * jnp.cos(x), "fail"),
    ],
)
def test_a_forward_rule(forward, verdict):
    assert check_derivatives(sine_with_forward(forward), X).verdict == verdict


def test_a_rule_that_is_right_only_to_first_order():
    sine = sine_with_forward(lambda x, u: u * jax.lax.stop_gradient(jnp.cos(x)))
    assert check_derivatives(sine, X).verdict == "pass"
    report = check_derivatives(sine, X, order=2)
    assert (report.verdict, " over " in report.diagnosis) == ("fail", True)


def test_a_rule_that_raises():
    assert check_derivatives(sine_with_backward(lambda x, v: v[:2]), X).kind == "no derivative"


def test_a_kink_is_inconclusive():
    assert check_derivatives(jax.nn.relu, np.array([0.0, 1.0])).kind == "kink"


def test_a_compiled_function_is_checked_as_it_is_now():
    factor = [1.0]
    sine = jax.jit(sine_with_backward(lambda x, v: factor[0] * v * jnp.cos(x)))
    assert check_derivatives(sine, X).verdict == "pass"
    factor[0] = 2.0
    assert check_derivatives(sine, X).kind == "factor of 2"


@pytest.mark.parametrize(
    ("f", "x", "order", "message"),
    [
        (X, X, 1, "must be a function"),
        (jnp.sin, X, 0, "order must be"),
        (jnp.sin, 3, 1, "Write 3.0"),
        (jnp.sin, 1j, 1, "complex"),
        (jnp.fft.fft, X, 1, "complex"),
        (jnp.argmax, X, 1, "returns no floats"),
    ],
)
def test_bad_input(f, x, order, message):
    with pytest.raises(InputError, match=message):
        check_derivatives(f, x, order=order)
