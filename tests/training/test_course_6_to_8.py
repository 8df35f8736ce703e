"""Exercises 6 to 8 against the course's figures, and against optima that were found independently in float64."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.io import loadmat

from jaxml import models, train
from jaxml.data import email_words, standardize
from jaxml.data.emails import read_vocabulary
from jaxml.models.anomaly_detection import log_density
from jaxml.models.collaborative_filtering import hypothesis
from jaxml.models.principal_components import recover
from jaxml.models.support_vector_machine import gaussian_kernel

NEW_USER = {1: 4, 7: 3, 12: 5, 54: 4, 64: 5, 66: 3, 69: 5, 98: 2, 183: 4, 226: 5, 355: 5}


@pytest.fixture(scope="module")
def mat(course_file):
    return lambda name: loadmat(course_file(f"{name}.mat"))


def right(run, X, y):
    return int((run.predict(X) == y.ravel()).sum())


def test_the_gaussian_kernel():
    assert gaussian_kernel(np.array([[1, 2, 1]]), np.array([[0, 4, -1]]), 2).item() == pytest.approx(0.32465246735835)


@pytest.mark.parametrize(
    ("name", "C", "sigma", "cost", "b", "support", "on_training", "on_validation"),
    [
        ("ex6data1", 1, None, 7.7314652827, -10.345002514, 12, 50, None),
        ("ex6data1", 100, None, 96.719062270, -53.156465694, 3, 51, None),
        ("ex6data2", 1, 0.1, 116.61153409, 0.403556531, 185, 854, None),
        ("ex6data3", 1, 0.1, 49.950271484, 0.037444583, 97, 200, 193),
        ("ex6data3", 1, 0.3, 59.818196379, 0.305398204, 74, 197, 193),
        ("ex6data3", 3, 0.1, 112.55966200, 0.056272373, 79, 199, 193),
    ],
)
def test_svm_optima(mat, name, C, sigma, cost, b, support, on_training, on_validation):
    rows = mat(name)
    run = train(models.svm(sigma=sigma) if sigma else models.svm("linear"), rows["X"], rows["y"], C=C).best
    assert (run.status, len(run.details["support"])) == ("converged", support)
    assert run.cost == pytest.approx(cost, rel=2e-9)
    assert (run.params["theta"] if sigma else run.params)[0] == pytest.approx(b, abs=1e-7)
    assert right(run, rows["X"], rows["y"]) == on_training
    assert on_validation is None or right(run, rows["Xval"], rows["yval"]) == on_validation


def test_the_spam_filter(mat, course_file):
    rows, test, words = mat("spamTrain"), mat("spamTest"), read_vocabulary(course_file("vocab.txt"))
    run = train(models.svm("linear", C=0.1), rows["X"], rows["y"]).best
    assert_allclose(
        [run.cost, run.params[0], np.linalg.norm(run.params[1:])], [10.633845693, 0.186209603, 3.7860594336], 1e-8
    )
    assert (right(run, rows["X"], rows["y"]), right(run, test["Xtest"], test["ytest"])) == (3993, 989)
    top = np.argsort(-run.params[1:])[:15]
    assert (
        " ".join(words[k] for k in top)
        == "our click remov guarante visit basenumb dollar will price pleas most nbsp lo ga hour"
    )
    assert_allclose(
        run.params[1 + top[:7]], [0.500595, 0.465923, 0.422872, 0.383668, 0.367713, 0.345083, 0.323611], atol=1e-6
    )


@pytest.mark.parametrize(
    ("name", "found", "distinct"),
    [("emailSample1", 53, 45), ("emailSample2", 194, 131), ("spamSample1", 98, 50), ("spamSample2", 22, 20)],
)
def test_the_words_of_an_email(course_file, name, found, distinct):
    numbers = {word: number for number, word in enumerate(read_vocabulary(course_file("vocab.txt")), 1)}
    indices = [numbers[word] for word in email_words(course_file(f"{name}.txt").read_text()) if word in numbers]
    assert (len(indices), len(set(indices))) == (found, distinct)
    assert name != "emailSample1" or indices[:5] + indices[-2:] == [86, 916, 794, 1077, 883, 1699, 531]


def test_k_means_from_the_courses_centroids(mat):
    X, start = mat("ex7data2")["X"], [[3, 3], [6, 2], [8, 5]]
    closest = models.kmeans().predict(start, X)
    assert (closest[:3].tolist(), np.bincount(closest).tolist()) == ([0, 2, 1], [191, 103, 6])
    run = train(models.kmeans(3), X, init=start, steps=10, keep_params=True).best
    first = [[2.4283011121, 3.1579241766], [5.8135033085, 2.6336564514], [7.1193868715, 3.6166843987]]
    last = [[1.9539946649, 5.0255700594], [3.0436711927, 1.0154104079], [6.0336673560, 3.0005251118]]
    assert_allclose(run.params_history[[1, -1]], [first, last], atol=1e-10)
    assert (run.status, run.steps, run.details["sizes"].tolist()) == ("converged", 6, [98, 102, 100])


def test_pca(mat):
    X = mat("ex7data1")["X"]
    for rows, z, back in [
        (standardize(X)[0], -1.4812739091, -1.0474188259),
        ((X - X.mean(axis=0)) / X.std(axis=0), -1.4963126085, -1.0580527922),
    ]:
        run = train(models.pca(1), rows).best
        assert_allclose([*(Z := run.predict(rows[:1]))[0], *recover(run.params, Z)[0]], [z, back, back], atol=1e-9)
    centred = train(models.pca(1), X).best
    assert_allclose(centred.params["components"][0], [0.7690815341, 0.6391506816], atol=1e-10)
    assert_allclose(
        [*centred.details["variances"], centred.cost], [2.0676806160, 0.3072607762, 0.3072607762], atol=1e-10
    )


@pytest.mark.parametrize(
    ("name", "covariance", "method", "epsilon", "f1", "outliers"),
    [
        ("ex8data1", "independent", "grid", 8.9908527793e-05, 0.875, 6),
        ("ex8data2", "independent", "grid", 1.3772288908e-18, 8 / 13, 117),
        ("ex8data2", "independent", "f1", 3.55e-21, 0.75, 8),
        ("ex8data1", "full", "grid", 9.0657697284e-05, 0.875, 6),
        ("ex8data2", "full", "grid", 1.7538488712e-18, 16 / 29, 122),
    ],
)
def test_anomalies(mat, name, covariance, method, epsilon, f1, outliers):
    rows = mat(name)
    run = train(models.anomaly(covariance, method), rows["X"], validation=(rows["Xval"], rows["yval"])).best
    assert_allclose(np.exp(run.params["log_epsilon"]), epsilon, rtol=1e-9 if method == "grid" else 1e-3)
    assert (1 - run.validation_loss, run.predict(rows["X"]).sum()) == (pytest.approx(f1), outliers)
    assert (log_density(run.params, rows["X"]) < np.log(epsilon)).sum() == outliers


@pytest.fixture(scope="module")
def movies(mat):
    rated = mat("ex8_movies")
    items, users = np.nonzero(rated["R"])
    return np.column_stack([users, items]), rated["Y"][items, users].astype(float)


def supplied(mat, items, users, factors):
    X, Theta = (mat("ex8_movieParams")[name][:count, :factors] for name, count in (("X", items), ("Theta", users)))
    return {"X": X, "Theta": Theta, "item_bias": 0 * X[:, 0], "user_bias": 0 * Theta[:, 0], "mean": 0, "range": [1, 5]}


@pytest.mark.parametrize(
    ("l2", "cost", "norm", "first_rows"),
    [
        (
            0,
            22.2246037256857,
            18.4613089257,
            [-2.5289916461, 7.5757030797, -1.8997902614, -10.5680202045, 4.62776019, -7.1600444297],
        ),
        (
            1.5,
            31.3440562442742,
            16.5220502557,
            [-0.9559633934, 6.9753551397, -0.1086110888, -10.1398547813, 2.1013625614, -6.7656362774],
        ),
    ],
)
def test_the_recommenders_check_problem(mat, movies, l2, cost, norm, first_rows):
    (pairs, y), model = movies, models.recommender(baseline="none")
    corner = (pairs < [[4, 5]]).all(axis=1)
    args = supplied(mat, 5, 4, 3), pairs[corner], y[corner], l2
    assert model.cost(*args) == pytest.approx(cost, rel=1e-13)
    for gradient in (model.gradient(*args), model.gradient_by_hand(*args)):
        assert np.linalg.norm(np.vstack(list(gradient.values()))) == pytest.approx(norm, rel=1e-10)
        assert_allclose([*gradient["X"][0], *gradient["Theta"][0]], first_rows, atol=1e-9)


def test_the_cost_of_all_the_supplied_parameters(mat, movies):
    costs = [models.recommender(baseline="none").cost(supplied(mat, 1682, 943, 10), *movies, l2) for l2 in (0, 10)]
    assert_allclose(costs, [27918.6401245, 73939.0633814], rtol=1e-11)


@pytest.mark.parametrize(
    ("baseline", "with_new_user", "cost", "rmse"),
    [
        ("item means", True, 38951.84756, 0.779807),
        ("item means", False, 38944.65874, 0.779767),
        ("none", True, 71897.36472, 0.799784),
    ],
)
def test_the_recommenders_minima(movies, baseline, with_new_user, cost, rmse):
    pairs, y = movies
    if with_new_user:
        pairs, y = np.vstack([pairs, [(943, movie - 1) for movie in NEW_USER]]), np.append(y, [*NEW_USER.values()])
    run = train(models.recommender(baseline=baseline), pairs, y).best
    assert (run.status, run.cost) == ("converged", pytest.approx(cost, rel=5e-4))
    assert np.sqrt(np.mean((hypothesis(run.params, pairs) - y) ** 2)) == pytest.approx(rmse, rel=5e-4)
    if baseline == "none":  # the handout's ratings above 5 come from adding the means all the same
        means = np.bincount(pairs[:, 1], y) / np.bincount(pairs[:, 1])
        h = hypothesis(run.params, np.column_stack([np.full(1682, 943), range(1682)])) + means
        assert_allclose(np.sort(h)[:-4:-1], [8.54, 8.48, 8.33], atol=0.02)
    elif not with_new_user:
        assert_allclose(run.params["mean"] + np.array([0, run.params["item_bias"][0]]), [3.52986, 3.8783185841])


@pytest.mark.parametrize(
    ("model", "l2", "least", "most"),
    [
        (models.recommender(0, "item means"), 0, 1.022920, 1.022922),
        (models.recommender(0, bias_l2=3), 0, 0.94505, 0.94509),
        (models.recommender(baseline="item means"), 10, 0.927, 0.931),
        (models.recommender(), 12, 0.905, 0.909),
    ],
)
def test_held_out_ratings(movies, model, l2, least, most):
    (pairs, y), (test, fit) = movies, np.split(np.random.default_rng(0).permutation(100_000), [10_000])
    run = train(model, pairs[fit], y[fit], l2=l2).best
    assert np.sqrt(np.mean((y[fit].mean() - y[test]) ** 2)) == pytest.approx(1.126662, abs=1e-6)
    assert least < np.sqrt(np.mean((run.predict(pairs[test]) - y[test]) ** 2)) < most
