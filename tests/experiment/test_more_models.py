"""The SVM, k-means, PCA, the anomaly detector and the recommender, from a table to a saved model's predictions."""

import csv
import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from PIL import Image
from sklearn import datasets, decomposition
from sklearn.metrics import f1_score

import jaxml
from jaxml import InputError
from jaxml.experiment.files import read_arrays, write_arrays

CONFIGS = sorted((Path(__file__).parents[2] / "configs" / "course").glob("ex[678]*.toml"))


def rows_of(text):
    return list(csv.DictReader(io.StringIO(text)))


@pytest.mark.parametrize("config", CONFIGS, ids=lambda path: path.stem)
def test_the_courses_configs_agree_with_their_expected_values(config, course_file):
    course_file(config.read_text().split('source = "')[1].split('"')[0])
    verdicts = jaxml.run(config, out=False).summary["expect"]
    assert verdicts and [verdict for verdict in verdicts if not verdict["agrees"]] == []


@pytest.mark.parametrize(
    ("options", "columns", "figures"),
    [
        ("--kind svm --target churned", "prediction score", "boundary confusion data"),
        ("--set model.clusters=3", "prediction distance", "clusters history"),
        ("--kind pca", "z1 z2", "projection variance"),
        (
            "--kind anomaly --target churned --set data.positive=no --set data.validation=0.3",
            "prediction log_density",
            "density epsilon",
        ),
    ],
)
def test_a_bare_table_gives_a_report_and_a_model_that_predicts(command, options, columns, figures):
    status, out, _ = command(f"""run churn.csv {options} --set 'data.features=["age", "spend"]' --out fit --json""")
    summary = json.loads(out)
    assert (status, summary["warnings"], summary["best"]["status"]) == (0, [], "converged")
    assert {"report.html", *(f"{name}.png" for name in figures.split())} <= set(summary["files"])
    for _ in range(2):  # its own earlier output may be replaced
        assert command("predict fit churn.csv --keep customer --out rows.csv")[0] == 0
    rows = rows_of(Path("rows.csv").read_text())
    assert (len(rows), list(rows[0])) == (120, ["customer", *columns.split()])
    assert (
        "Metrics"
        in command(f"""run churn.csv {options} --set 'data.features=["age", "spend"]' --out fit --resume""")[1]
    )


def test_held_out_rows_choose_an_svms_settings_only_if_they_clearly_prefer_them():
    plain = jaxml.run("iris", set={"model.kind": "svm"}, out=False).summary["penalty"]
    assert (plain["C"], plain["sigma"]) == (1, 1.41) and "do not clearly" in plain["why"]
    points = np.random.default_rng(0).uniform(0, 4, (400, 2))
    board = {"a": points[:, 0], "b": points[:, 1], "y": points.astype(int).sum(axis=1) % 2}
    outcome = jaxml.run(board, set={"model.kind": "svm"}, out=False)
    assert outcome.summary["penalty"]["sigma"] < 1 and outcome.metrics["cross_validation"]["accuracy"] > 0.85


def test_an_svm_and_a_model_of_probabilities_are_compared_by_their_mistakes():
    changes = {"model.kind": ["svm", "softmax"], "model.l2": 1, "model.C": 1, "model.sigma": 2, "data.validation": 0.4}
    outcome = jaxml.run("iris", set=changes, out=False)
    held = outcome.experiment.shared.validation
    assert_allclose(
        outcome.result.validation_loss, [np.mean(run.predict(held.table) != held.y) for run in outcome.result]
    )


def test_a_list_of_clusters_draws_the_elbow(command):
    status, out, _ = command("sweep iris --set model.clusters=[1,2,3] --out fit")
    assert status == 0 and "No run is the best" in out and Path("fit/elbow.png").exists()


def test_pca_recovers_rows_in_their_own_units_and_leaves_the_label_out(tmp_path):
    X = datasets.load_wine().data
    outcome = jaxml.run("wine", set={"model.components": 0.8}, out=tmp_path, plots=False)
    mean, deviation = X.mean(axis=0), X.std(axis=0, ddof=1)
    theirs = decomposition.PCA(0.8).fit(Z := (X - mean) / deviation)
    assert_allclose(jaxml.load(tmp_path).predict("wine"), theirs.transform(Z), atol=1e-9)
    assert_allclose(
        outcome.recover("wine"), mean + deviation * theirs.inverse_transform(theirs.transform(Z)), atol=1e-9
    )


def test_images_are_drawn_and_a_picture_is_compressed(workspace):
    digits = jaxml.run("digits", set={"model.components": 5}, out="digits").summary
    assert {"components.png", "recovered.png"} <= set(digits["files"]) and not digits["warnings"]
    colours = np.array([[255, 0, 0], [0, 51, 0], [0, 0, 102]], np.uint8)
    Image.fromarray(colours[np.arange(24).reshape(4, 6) % 3]).save("flag.png")
    outcome = jaxml.run("flag.png", set={"model.clusters": 3}, out="flag")
    assert outcome.summary["best"]["bits"] == {"before": 24 * 24, "after": 3 * 24 + 24 * 2}
    assert_allclose(255 * outcome.recover("flag.png")[:3], colours, atol=1e-9)
    assert "recovered.png" in outcome.summary["files"]


def test_only_the_validation_rows_need_mark_anomalies_and_test_rows_choose_nothing(workspace):
    rng = np.random.default_rng(0)
    pd.DataFrame({"heat": rng.normal(size=200)}).to_csv("normal.csv", index=False)
    pd.DataFrame({"heat": [0, 1, -1, 2, 4, -5], "state": [*["ok"] * 4, "fault", "fault"]}).to_csv(
        "held.csv", index=False
    )
    pd.DataFrame({"heat": [0, 2.5, 6], "state": ["ok", "fault", "ok"]}).to_csv("test.csv", index=False)
    changes = {"model.kind": "anomaly", "data.validation": "held.csv", "data.test": "test.csv"}
    outcome = jaxml.run("normal.csv", "state", changes, out=False)
    assert outcome.predict({"heat": [2.5, 3.9]}).tolist() == [0, 1]
    assert [outcome.metrics[part]["f1"] for part in ("validation", "test")] == [1, 0]
    assert outcome.summary["best"]["chosen_on"] == ["validation"]


@pytest.fixture
def ratings(workspace):
    """Two camps of users with opposite tastes. The film "rare" has a single vote, of 5."""
    rng = np.random.default_rng(0)
    rows = [
        (f"{user:03}", f"=film{film}", 3 + (-1) ** (user + film) + round(rng.normal() / 3, 1))
        for user in range(40)
        for film in range(20)
        if rng.random() < 0.6
    ]
    table = pd.DataFrame([*rows, ("001", "rare", 5)], columns=["userId", "movieId", "rating"])
    table.to_csv("ratings.csv", index=False)
    return table


def test_recommendations_follow_tastes_and_leave_out_what_was_rated(command, ratings):
    Path("films.csv").write_text("movieId,title\n" + "".join(f"=film{k},<b>{k}</b>\n" for k in range(20)))
    summary = json.loads(command("run ratings.csv --kind recommender --set data.titles=films.csv --out fit --json")[1])
    assert summary["best"]["metrics"]["cross_validation"]["rmse"] < 0.5 and len(summary["penalty"]["tried"]) > 5
    assert "ratings.png" in summary["files"] and not summary["warnings"]
    rows = rows_of(command("recommend fit --user 002 --top 50 --csv")[1])
    unrated = set(ratings.movieId) - set(ratings.movieId[ratings.userId == "002"])
    assert {row["item"].lstrip("'") for row in rows} == unrated and rows[0]["item"].startswith("'=")
    assert int(rows[0]["title"].strip("</b>")) % 2 == 0
    status, out, err = command("recommend fit --user 2")  # which is not 002
    assert status == 0 and "has no rating" in err and "<b>" in out
    Path("new.csv").write_text("movieId,userId\n=film0,002\nunknown,nobody\n")
    _, out, err = command("predict fit new.csv")
    assert_allclose([float(row["prediction"]) for row in rows_of(out)], [4, ratings.rating.mean()], atol=0.3)
    assert "unseen in training" in err


def test_a_film_with_one_vote_is_not_on_top(ratings):
    changes = {"model.baseline": "item means", "model.l2": 1, "data.test": 0.1}
    outcome = jaxml.run("ratings.csv", set=changes, out=False)
    assert outcome.recommend("002", 50)[-1]["item"] == outcome.recommend("002", min_ratings=1)[0]["item"] == "rare"
    assert len(outcome.recommend("002", 50)) == 21 - (ratings.userId == "002").sum()  # the test rows count as rated


def test_long_identifiers_stay_apart():
    users = np.arange(4).repeat(3) + 10**17
    table = pd.DataFrame({"who": users, "what": [1, 2, 3] * 4, "liking": np.arange(12.0)})
    assert jaxml.run(table, set={"model.kind": "recommender", "model.l2": 1}, out=False).summary["best"]["users"] == 4


def test_a_raw_email_gets_a_verdict(command):
    Path("words.txt").write_text("1\tdollarnumb\n2\tid\n3\tmeet\n")
    np.savez("mail.npz", X=[[1, 0, 0], [1, 1, 0], [0, 1, 1], [0, 0, 1]], y=[1, 1, 0, 0])
    assert (
        command("run mail.npz --set model.kernel=linear --set data.vocabulary=words.txt --no-plots --out fit")[0] == 0
    )
    Path("offer.txt").write_text("Only <meet>$100!")
    Path("note.eml").write_text("Subject: $5\nContent-Transfer-Encoding: base64\n\nTWVldGluZ3M/\n")
    Path("empty.txt").write_text("")
    assert [rows_of(command(f"predict fit {name}")[1])[0]["prediction"] for name in ("offer.txt", "note.eml")] == [
        "1",
        "0",
    ]
    assert "none of the vocabulary's words" in command("predict fit empty.txt")[2]


@pytest.mark.parametrize("name", ["params_1", "kept_counts"])
def test_a_saved_model_whose_arrays_disagree_is_refused(ratings, name):
    jaxml.run("ratings.csv", set={"model.factors": 2, "model.l2": 1}, out="fit", plots=False)
    arrays = read_arrays(path := Path("fit/model.npz"))
    write_arrays(path, arrays | {name: arrays[name][:-1]})
    with pytest.raises(InputError, match="damaged"):
        jaxml.load("fit")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"model.kind": "svm", "model.kernel": "linear", "model.sigma": 1}, "no effect with kernel"),
        ({"model.kind": "svm", "model.threshold": 0.3}, "model.threshold"),
        ({"model.kind": "pca", "model.clusters": 3}, "is for a kmeans"),
        ({"model.kind": ["pca", "kmeans"]}, "cannot be compared"),
        ({"model.kind": "kmeans", "features.degree": [1, 2]}, "one value each"),
        ({"model.kind": "anomaly", "data.target": "target"}, "data.positive"),
        ({"model.kind": "recommender"}, "data.user, data.item and data.target"),
        ({"model.kind": "linear", "data.user": "target"}, "is for a recommender"),
    ],
)
def test_a_config_that_cannot_be_followed_is_refused(changes, message):
    with pytest.raises(InputError, match=message):
        jaxml.run("iris", set=changes, out=False)


def servers(rows=400, faults=30):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(rows, 2)), columns=["heat", "load"])
    table["state"] = np.where(np.arange(rows) < faults, "fault", "ok")
    table.loc[: faults - 1, "heat"] += 2.5
    return table


def test_a_fold_chooses_epsilon_without_its_held_out_rows():
    table = servers()
    X, y = table[["heat", "load"]].to_numpy(), (table.state == "fault").to_numpy(int)
    masks = [np.arange(len(y)) % 3 == fold for fold in range(3)]
    model = jaxml.models.anomaly()
    alone = [f1_score(y[held], jaxml.train(model, X[~held], y[~held])[0].predict(X[held])) for held in masks]
    folds = [jaxml.Fold(X[~held], y[~held], (X[held], y[held])) for held in masks]
    assert_allclose(jaxml.cross_validate(model, folds).validation_loss, 1 - np.mean(alone))


def test_a_fold_names_its_own_features():
    """Each fold lacks some of the rare levels."""
    table = servers().assign(host=[f"h{row // 2}" for row in range(400)])
    changes = {"model.kind": "anomaly", "data.features": ["heat", "host"], "data.folds": 3}
    notices = jaxml.run(table, "state", changes, out=False).summary["notices"]
    constant = {name for notice in notices for name in notice["columns"]}
    assert {f"host=h{number}" for number in range(1, 15)} <= constant and "host=h100" not in constant


@pytest.mark.parametrize("covariance", ["independent", "full"])
@pytest.mark.parametrize("hosts", ["ab", "aaabbc"])
def test_an_unseen_level_is_less_likely_than_any_known_one(workspace, covariance, hosts):
    table = servers(faults=0).drop(columns="state").assign(host=np.resize(list(hosts), 400))
    jaxml.run(table, set={"model.kind": "anomaly", "model.covariance": covariance}, out="fit")
    fitted, known = jaxml.load("fit"), sorted(set(hosts))
    rows = fitted.features.read([{"heat": 0, "load": 0, "host": host} for host in ("new", *known)])
    unseen, *others = fitted.columns(rows)["log_density"]
    assert unseen < min(others)


def test_which_rows_are_the_anomalies(workspace):
    table = servers()
    table[:40].to_csv("mostly_faults.csv", index=False)
    changes = {"model.kind": "anomaly", "data.test": "mostly_faults.csv", "model.contamination": 0.1}
    outcome = jaxml.run(table, "state", changes, out=False)
    assert outcome.experiment.shared.test.y.sum() == 30
    assert [notice["code"] for notice in outcome.summary["notices"]] == ["contamination_unused"]
    with pytest.raises(InputError, match="too many to be the anomalies"):
        jaxml.run(table.assign(state=table.state == "ok"), "state", {"model.kind": "anomaly"}, out=False)


def test_recovery_undoes_a_logarithm():
    table = {"mass": [10.0, 300, 45, 2000], "length": [1.0, 4, 2, 3]}
    outcome = jaxml.run(table, set={"model.components": 2, "features.log": ["mass"]}, out=False)
    assert_allclose(outcome.recover(table), np.column_stack(list(table.values())))


@pytest.mark.parametrize("header", ["user,1,2,3", ",1,2,3", "who,1,2,3,4,5"])
def test_a_grid_of_users_by_items_is_not_taken_for_a_list_of_ratings(workspace, header):
    grid = np.random.default_rng(0).integers(1, 6, (4, header.count(",")))
    Path("grid.csv").write_text(
        "\n".join([header, *(",".join(map(str, [u, *row])) for u, row in zip("abcd", grid, strict=True))])
    )
    with pytest.raises(InputError, match="a row for each rating"):
        jaxml.run("grid.csv", set={"model.kind": "recommender"}, out=False)


@pytest.mark.parametrize(
    "header", ["patient,prediction,p_no,p_yes", "customer,prediction,score_by_doctor", "customer,z1,z2"]
)
def test_predictions_do_not_replace_a_file_that_only_resembles_them(command, header):
    command("run churn.csv --target churned --out fit --no-plots")
    Path("mine.csv").write_text(header + "\n")
    assert command("predict fit churn.csv --keep customer --out mine.csv")[0] == 2
    assert Path("mine.csv").read_text() == header + "\n"


def test_a_held_out_file_may_leave_its_normal_rows_blank_as_the_training_file_does(workspace):
    table = servers().replace({"state": {"ok": ""}})
    table.to_csv("all.csv", index=False)
    table[20:60].to_csv("held.csv", index=False)
    outcome = jaxml.run("all.csv", "state", {"model.kind": "anomaly", "data.test": "held.csv"}, out=False)
    assert (outcome.experiment.train.y.sum(), outcome.experiment.shared.test.y.sum()) == (30, 10)
