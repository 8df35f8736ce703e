import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_diabetes
from sklearn.linear_model import PoissonRegressor

from experiments import bias_variance, defaults, feature_scaling, learning_rates, optimizers, poisson


@pytest.fixture
def figure(tmp_path):
    yield tmp_path / "figure.png"
    assert (tmp_path / "figure.png").read_bytes().startswith(b"\x89PNG")


def test_descent_diverges_just_past_the_stable_rate(figure):
    edge, result = learning_rates.main(figure, steps=600)
    X = load_diabetes().data
    assert edge == pytest.approx(2 / np.linalg.eigvalsh(np.corrcoef(X.T))[-1] * len(X) / (len(X) - 1), rel=1e-4)
    assert (result.status == "diverged").tolist() == [share > 1 for share in learning_rates.SHARES]


def test_a_standardized_feature_needs_a_handful_of_steps(figure):
    assert feature_scaling.main(figure, steps=200) == {"raw": None, "standardized": 4}


def test_a_line_has_bias_and_a_free_polynomial_has_variance(figure):
    line, free, penalised = bias_variance.main(figure, rows=24).values()
    assert free[0] < penalised[0] < line[0]
    assert penalised[1] < line[1] < free[1]


def test_lbfgs_comes_nearest_to_the_optimum(figure):
    gaps = optimizers.main(figure, steps=30)
    assert min(gaps, key=gaps.get) == "lbfgs"
    assert all(-1e-12 < gap < 0.05 for gap in gaps.values())


def test_the_poisson_model_agrees_with_scikit_learn(figure):
    verdict, theta, sweep = poisson.main(figure, rows=100)
    peer = PoissonRegressor(alpha=0, tol=1e-10).fit(*poisson.counts(100))
    assert verdict == "pass"
    assert_allclose(theta, [peer.intercept_, *peer.coef_], rtol=1e-6)
    assert_allclose(sweep.best.params, theta, rtol=1e-2)
    assert sweep.status[-1] == "diverged"


def test_the_study_of_defaults_finds_ridges_loss_on_noisy_numbers():
    ((ours, peer, baseline),) = defaults.losses(defaults.seeded("noisy", 0, 100, 25, 1, 1), 0, ["run, auto"])
    assert ours == pytest.approx(peer, rel=0.03)
    assert ours < baseline
