"""The XLA paths that every GPU takes."""

import subprocess
import sys

import numpy as np
import pytest

from jaxml.training.backend.gpu.plan import MULTIPLY
from tests.gpu.compare import MODELS, assert_agree, both
from tests.training.reference import problem

HELD = problem("logistic", 13, seed=1)


@pytest.mark.parametrize(("seed", "name"), [(0, "softmax"), (2, "network")])
def test_random_shapes_in_ragged_blocks_waves_and_bursts(gpu, seed, name):
    rows, features, runs = np.random.default_rng(seed).integers([1100, 1, 4], [3000, 20, 9])
    gpu.force(block=496, width=3, chunk=8, burst=4, unroll=2)
    got, expected = both(
        gpu, name, *problem(name, rows, features), learning_rate=np.geomspace(1, 0.01, runs), l2=2, steps=9
    )
    assert (got.execution.plan.block, got.execution.plan.burst) == (496, 4)
    assert_agree(got, expected)


def test_small_steps_are_unrolled_and_runs_diverge_or_converge_where_they_do_on_a_cpu(gpu):
    (X, y), rates = problem("linear", 77, 5), [1e-3, 0.3, 0.6, 1.9, 5, 1e4, 1e200]
    got, expected = both(gpu, "linear", X, y, learning_rate=rates, l2=1, steps=300, weights=np.arange(77) % 3)
    assert (got.execution.plan.products, got.execution.plan.unroll) == (MULTIPLY, 16)
    assert set(got.status) == {"converged", "unconverged", "diverged"}
    assert_agree(got, expected)


@pytest.mark.parametrize(
    "settings",
    [
        {"learning_rate": [0.1, 1, 3], "tolerance": 1e-2, "keep_params": True, "init": [1, 0, 0, 1]},
        {"learning_rate": [0.01, 0.5, 2], "optimizer": "adam", "validation": HELD, "patience": 3},
        {"learning_rate": [0.1, 0.2], "batch_size": 12, "seed": [0, 1], "optimizer": "momentum", "schedule": "cosine"},
        {"learning_rate": [0.01, 0.1, 0.3, 1], "halving": True},
        {"l2": [0.1, 10], "optimizer": "lbfgs", "tolerance": 1e-5},
        {"l1": [0.1, 3], "optimizer": "proximal", "tolerance": 1e-3},
    ],
    ids=["tolerance", "patience", "batches", "halving", "lbfgs", "proximal"],
)
def test_each_way_of_stopping(gpu, settings):
    gpu.force(burst=4, chunk=16, unroll=1)
    assert_agree(*both(gpu, "logistic", *problem("logistic"), steps=45, **settings))


@pytest.mark.parametrize("settings", [{}, {"batch_size": 16, "validation": HELD}], ids=["blocks", "batches"])
def test_a_burst_has_no_branch_and_no_loop_of_unknown_length(simulated, settings):
    simulated.force(block=16, products=None, unroll=1)
    lowered = simulated.lowered(MODELS["logistic"], *problem("logistic", 59), learning_rate=1, steps=2, **settings)
    text = lowered.compile().as_text()
    assert " conditional(" not in text
    assert text.count(" while(") == text.count("known_trip_count") > 0


def test_several_gpus_give_the_answer_of_one_cpu():
    script = """
import sys, jax
jax.config.update("jax_platforms", "cpu")
jax.config.update("jax_num_cpu_devices", 4)
import jaxml
from tests.training.reference import MODELS, Forced, assert_same, descend, problem
planner = Forced({"platform": "gpu", "memory": 8e3})
X, y = problem("logistic", 173)
result = jaxml.train(MODELS["logistic"], X, y, learning_rate=[0.1, 0.2, 0.3], steps=7, planner=planner)
assert_same((result.params[2], result.history[2]), descend(MODELS["logistic"], X, y, 0.3, 7))
assert result.execution.plan.burst and result.execution.plan.mesh == (2, 2)
assert not {"jax.experimental.pallas", "jaxml.training.backend.gpu.mosaic"} & set(sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", script], timeout=120).returncode == 0
