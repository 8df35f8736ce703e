import subprocess
import sys

import jax
import numpy as np
import optax
import pandas as pd
import pytest

import jaxml
from jaxml.compiling.compiler import Compiler
from jaxml.models import linear, logistic, softmax
from tests.training.reference import assert_same, problem

X, y = problem("logistic", rows=30)
with_nan = np.where(np.arange(90).reshape(30, 3) == 7, np.nan, X)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"X": X[:, 0]}, r"X\[:, None\]"),
        ({"X": X.T}, "pass X.T"),
        ({"X": X[:0], "y": y[:0]}, "no rows"),
        ({"X": with_nan}, r"X\[2, 1\] is NaN"),
        ({"X": X * 1e200}, "too large"),
        ({"X": [["a"]] * 30}, "real numbers"),
        ({"y": np.append(y[1:], np.inf)}, r"y\[29\] is infinite"),
        ({"y": np.eye(30)}, "one-hot"),
        ({"y": np.ones(30)}, "only one class"),
        ({"y": np.arange(30) % 3}, "softmax"),
        ({"y": X[:, 0]}, "Use regression"),
        ({"y": [None] + ["a"] * 29}, "missing"),
        ({"weights": -np.ones(30)}, "negative"),
        ({"validation": (X, y + 1)}, "label 2.0"),
        ({"validation": (X[:, :2], y)}, "validation X has 2"),
        ({"validation": 0.2}, "tuple"),
        ({"learning_rate": [0.1, 0]}, "positive"),
        ({"learning_rate": np.nan}, "positive"),
        ({"learning_rate": []}, "at least one"),
        ({"learning_rate": "fast"}, "'auto'"),
        ({"learning_rate": range(1, 9_000_000_000)}, "limit is 1,000,000"),
        ({"l2": np.arange(2000), "seed": np.arange(2000)}, "4,000,000 runs"),
        ({"l2": -1}, "zero or a positive"),
        ({"steps": 2.5}, "whole number"),
        ({"step": 5}, "Did you mean 'steps'"),
        ({"optimizer": "adm"}, "Did you mean 'adam'"),
        ({"optimizer": "exact"}, "only linear"),
        ({"optimizer": "lbfgs"}, "takes no learning rate"),
        ({"optimizer": optax.adam(0.1)}, "already holds"),
        ({"init": [0, 0, 0]}, r"needs \(4,\)"),
        ({"patience": 3}, "needs validation"),
        ({"l2": "auto"}, "Only held-out rows"),
        ({"b1": [0.9, 1]}, "Each b1 must be at least 0 and below 1"),
        ({"optimizer": "gd", "b1": 0.5}, "gd optimizer takes no b1.*choose adam"),
        ({"optimizer": ["gd", "adam"], "l1": 1}, "adam optimizer takes no l1"),
        ({"optimizer": []}, "list is empty"),
        ({"optimizer": optax.rmsprop, "hyper": {"decai": 0.9}}, "Unknown setting 'decai'"),
        ({"optimizer": optax.sgd, "hyper": {"momentum": 0.9, "nesterov": True}}, "functools.partial"),
        ({"dropout": 0.5}, "Unknown setting 'dropout'"),
        ({"schedule": ["cosine", "cosin"]}, "Did you mean 'cosine'"),
        ({"dtype": "float16"}, "float64"),
        ({"model": logistic}, "must be a model"),
    ],
)
def test_bad_input_is_named_before_anything_compiles(monkeypatch, changes, message):
    monkeypatch.delattr(Compiler, "program")
    with pytest.raises(jaxml.InputError, match=message):
        jaxml.train(**{"model": logistic(), "X": X, "y": y, "learning_rate": 0.1} | changes)


@pytest.mark.skipif(jax.default_backend() == "gpu", reason="needs a machine with no GPU")
def test_a_missing_gpu_is_a_clear_error():
    with pytest.raises(jaxml.InputError, match="no GPU"):
        jaxml.train(logistic(), X, y, device="gpu")


@pytest.mark.parametrize("labels", [[1, 2], [-1, 1], ["no", "yes"], [False, True], np.array([0, 1], np.uint8)])
def test_labels_of_any_kind_come_back(labels):
    encoded = jaxml.train(logistic(), X, y).best
    run = jaxml.train(logistic(), X, np.asarray(labels)[y.astype(int), None]).best
    assert_same(run.params, encoded.params)
    assert run.predict(X).tolist() == [labels[int(label)] for label in encoded.predict(X)]


def test_labels_from_one_to_ten():
    labels = np.arange(1, 11, dtype=np.uint8)
    assert jaxml.train(softmax(), np.eye(10), labels, l2=0.1).best.predict(np.eye(10)).tolist() == labels.tolist()


def test_a_column_of_ones_is_pointed_out():
    with pytest.warns(UserWarning, match=r"X\[:, 1:\]"):
        jaxml.train(linear(), np.column_stack([np.ones(30), X]), y)


def test_importing_and_training_leave_jax_as_it_was():
    code = """
import sys, jaxml
assert "jax" not in sys.modules
import jax, jax._src.xla_bridge as bridge
before = dict(jax.config.values)
jaxml.models, jaxml.train
assert not bridge.backends_are_initialized()
jaxml.train(jaxml.models.linear(), [[0], [2]], [0, 1], learning_rate=0.1)
assert before == {name: jax.config.values[name] for name in before}
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_data_frames_columns_are_matched_by_name():
    frame = pd.DataFrame(X, columns=["a", "b", "c"])
    run = jaxml.train(linear(), frame, y, validation=(frame[["c", "a", "b"]], y)).best
    assert run.validation_loss == pytest.approx(run.cost)
    assert_same(run.predict(frame[["c", "a", "b"]]), run.predict(X))
    with pytest.raises(jaxml.InputError, match="no column 'c'"):
        run.predict(frame.rename(columns={"c": "d"}))
