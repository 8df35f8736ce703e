"""Words, many levels, and the sparse matrices that hold them."""

import json
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression

from jaxml.data import Features, Scaling, limits, prepare, read_table, standardize
from jaxml.data.words import tokens
from jaxml.errors import InputError


def messages(rows=1500):
    rng = np.random.default_rng(0)
    spam = rng.random(rows) < 0.2
    texts = [
        [f"w{i}" for i in rng.integers(0, 1500, 9)] + [f"{'win' if s else 'hi'}{rng.integers(9)}"] * 2 for s in spam
    ]
    return {"message": [" ".join(words) for words in texts], "y": spam}


def shops(rows=6000, levels=1500):
    rng = np.random.default_rng(0)
    shop, x = rng.integers(0, levels, rows), rng.normal(50, 5, rows)
    return {"shop": [f"s{i}" for i in shop], "x": x, "day": rng.choice(["a", "b", ""], rows), "y": x + shop}


def test_word_features_are_scikit_learns_tf_idf_of_the_training_rows():
    columns = messages()
    data = prepare(read_table(columns), features=["message"])
    features = Features.fit(data.take(slice(1000)), sparse=True)
    peer = TfidfVectorizer(sublinear_tf=True).fit(columns["message"][:1000])
    X = features.transform(data.table)
    assert (data.roles["message"], features.is_sparse, type(X)) == ("words", True, sparse.csr_array)
    assert list(features.names) == [f"message:{word}" for word in peer.get_feature_names_out()]
    assert abs(X - peer.transform(columns["message"])).max() < 1e-15
    assert LogisticRegression(alpha=0.01).fit(X[:1000], data.y[:1000]).score(X[1000:], data.y[1000:]) > 0.99


def test_a_model_that_needs_a_dense_matrix_gets_the_same_words():
    data = prepare(read_table(messages(200)), features=["message"])
    features, new = Features.fit(data, standardize=False), {"message": ["Win3, WIN3 zebra", "", "zebra"]}
    X = features.transform(new)
    assert X[0, features.names.index("message:win3")] == X.sum() == 1
    assert features.surprises(new) == ["message: 2 cells with no word that was learned in training."]


@pytest.mark.parametrize(
    ("cell", "expected"),
    [("Ça va?", ["ça", "va"]), ("免费 iPhone", ["免", "费", "iphone"]), ("हिंदी भाषा", ["हिंदी", "भाषा"])],
)
def test_words_are_found_in_any_script(cell, expected):
    assert tokens(cell) == expected


@pytest.mark.parametrize("degree", [1, 2])
def test_a_sparse_matrix_is_the_dense_one_scaled_but_not_centred(degree):
    columns = shops()
    data = prepare(read_table(columns))
    features = Features.fit(data, degree=degree, sparse=True)
    rows = {name: column[:200] for name, column in columns.items()}
    X, raw = features.transform(rows), Features.fit(data, degree=degree, standardize=False)
    dense = dict(zip(raw.names, raw.transform(rows).T, strict=True)) | {"shop=s0": np.equal(rows["shop"], "s0")}
    unscaled = np.column_stack([dense[name] for name in features.names])
    assert features.is_sparse and not raw.is_sparse and X.has_canonical_format
    assert_array_equal(X.toarray() != 0, unscaled != 0)
    assert_allclose(X[:, [0]].toarray().ravel(), rows["x"] / np.std(columns["x"], ddof=1))
    theta = np.random.default_rng(0).normal(size=X.shape[1] + 1)
    plain = features.original_units(theta)
    assert_allclose(theta[0] + X @ theta[1:], plain[0] + unscaled @ plain[1:])


def test_sparse_features_come_back_and_give_an_unseen_level_no_entry():
    features = Features.fit(prepare(read_table(shops()), features=["shop"]), sparse=True)
    loaded, new = Features.from_dict(json.loads(json.dumps(features.to_dict()))), {"shop": ["S7", "never", None]}
    X = loaded.transform(new)
    assert (X.indptr.tolist(), loaded.names[X.indices[0]]) == ([0, 1, 1, 1], "shop=s7")
    assert "unseen in training ('never')" in loaded.surprises(new)[1]
    assert loaded.transform(read_table(new).take([])).shape == (0, len(features.names))


def test_a_few_levels_stay_dense():
    assert not Features.fit(prepare(read_table(shops(levels=200))), sparse=True).is_sparse


def test_many_levels_take_little_memory_and_are_named_where_they_cannot_be_dense(monkeypatch):
    data = prepare(read_table(shops(60_000, 10_000)))
    tracemalloc.start()
    X = Features.fit(data, sparse=True).transform(data.table)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert X.shape[1] > 9_900 and peak < 40e6  # the dense matrix takes 4.8 GB
    monkeypatch.setattr(limits, "_memory", lambda: 1e9)
    with pytest.raises(InputError, match=r"'shop' gives 9,9\d\d of them"):
        Features.fit(data)


@given(st.integers(0, 1000), st.booleans())
def test_sparse_rows_are_scaled_as_dense_ones_but_keep_their_zeros(seed, weighted):
    rng = np.random.default_rng(seed)
    X = np.c_[rng.normal(size=(40, 3)) * (rng.random((40, 3)) < 0.3), np.zeros(40), [14.62] * 40, 1e9 + np.arange(40)]
    weights = rng.integers(0, 3, 40) / 3 if weighted else None
    Z, scaling = standardize(sparse.coo_matrix(X), weights)
    assert_allclose(scaling.std, Scaling.fit(X, weights).std, rtol=1e-12)
    assert (scaling.std[3:5] == 0).all() and not scaling.mean.any()
    assert_allclose(Z.toarray(), X / scaling.divisor)
    assert_array_equal(scaling.transform(X), Z.toarray())


def test_sparse_rows_that_cannot_be_scaled_are_refused():
    with pytest.raises(InputError, match=r"X\[1, 0\] is nan"):
        standardize(sparse.csr_array([[0, 1], [np.nan, 0]]))
    with pytest.raises(InputError, match="fitted to dense rows"):
        Scaling.fit([[1.0], [2.0]]).transform(sparse.csr_array([[1.0]]))
