"""Are the defaults right? Bare `run` and `sweep`, linear and network, against scikit-learn's tuned models.

    python experiments/defaults.py [--seeds 0 1 2] [--real-data FOLDER] [NAME ...]

Every model gets the same training rows, and is scored on test rows that chose nothing: by log loss, or by mean squared
error. A cell is jaxml's loss over its peer's, which is a cross-validated linear model or an early-stopped MLP. Each
seed draws another split, and the losses are added over the seeds: on a small table that is nearly separable, one test
row can decide a single split's ratio, whichever way.
"""

import argparse
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from sklearn.compose import TransformedTargetRegressor
from sklearn.linear_model import LogisticRegressionCV, RidgeCV
from sklearn.metrics import log_loss, mean_squared_error
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.preprocessing import StandardScaler

import jaxml

NETWORK = {"model.kind": "network"}
WAYS: dict[str, tuple[Callable, dict[str, Any]]] = {
    "run": (jaxml.run, {}),
    "run, auto": (jaxml.run, {"model.l2": "auto"}),
    "sweep": (jaxml.sweep, {}),
    "network run": (jaxml.run, NETWORK),
    "network sweep": (jaxml.sweep, NETWORK),
}
REAL = {"penguins": "species", "auto-mpg": "mpg", "tips": "tip"}


class Case(NamedTuple):
    name: str
    table: Any
    target: str
    settings: dict[str, Any]


def seeded(name: str, seed: int, rows: int, features: int, classes: int, signal: float, shift: float = 0) -> Case:
    """Correlated features with a linear signal and a little curvature. Two thirds of the rows are for the test."""
    rng = np.random.default_rng([seed, rows, features])
    X = rng.normal(size=(3 * rows, features)) @ (
        np.eye(features) + rng.normal(size=(features, features)) / features**0.5
    )
    z = X @ rng.normal(size=(features, classes)) / (2 * features) ** 0.5 + np.tanh(X[:, :1] * X[:, 1:2]) / 4 * (
        classes == 1
    )
    z = signal * z + rng.gumbel(size=z.shape) + shift * (np.arange(classes) == 0)
    y = z[:, 0] if classes == 1 else np.char.add("c", z.argmax(axis=1).astype(str))
    return Case(name, {f"x{j}": column for j, column in enumerate(X.T)} | {"y": y}, "y", {"data.test": 2 / 3})


def cases(seed: int, real_data: Path | None) -> Iterator[Case]:
    quarter = {"data.test": 0.25}
    yield from (Case(name, name, "target", quarter) for name in jaxml.data.BUILT_IN)
    yield Case("diabetes, degree 2", "diabetes", "target", quarter | {"features.degree": 2})
    for name, target in REAL.items() if real_data else ():
        yield Case(name, Path(real_data or "", f"{name}.csv"), target, quarter)
    yield seeded("wide numbers", seed, 120, 300, 1, 3)
    yield seeded("wide classes", seed, 150, 400, 2, 4)
    yield seeded("separable", seed, 200, 12, 2, 30)
    yield seeded("noisy numbers", seed, 300, 25, 1, 0.3)
    yield seeded("noisy classes", seed, 750, 40, 2, 0.6)
    yield seeded("rare class", seed, 3000, 30, 2, 0.7, shift=3)
    yield seeded("20 classes", seed, 1500, 50, 20, 1)
    yield seeded("tall", seed, 5000, 8, 1, 2)


def peer_losses(outcome: Any, seed: int) -> tuple[float, ...]:
    """Of the linear peer and the network peer, on jaxml's own standardized features and split."""
    experiment = outcome.experiment
    test = experiment.shared.test
    X, y, X_test = experiment.X, experiment.train.y, experiment.features.transform(test.table)
    mlp = {"early_stopping": True, "max_iter": 2000, "random_state": seed}
    if test.classes is None:
        peers = (
            RidgeCV(np.geomspace(1e-3, 1e5, 33)),
            TransformedTargetRegressor(MLPRegressor(**mlp), transformer=StandardScaler()),
        )
        return tuple(mean_squared_error(test.y, peer.fit(X, y).predict(X_test)) for peer in peers)
    search = {"Cs": np.geomspace(1e-4, 1e4, 17), "scoring": "neg_log_loss", "max_iter": 1000}
    peers = LogisticRegressionCV(**search), MLPClassifier(**mlp)
    return tuple(log_loss(test.y, peer.fit(X, y).predict_proba(X_test), labels=np.unique(y)) for peer in peers)


def losses(case: Case, seed: int, ways: list[str]) -> np.ndarray:
    """A row for each way: its loss, its peer's and the baseline's."""
    rows, peers = [], None
    for way in ways:
        command, settings = WAYS[way]
        outcome = command(case.table, case.target, case.settings | settings | {"data.seed": seed}, out=False)
        with warnings.catch_warnings(action="ignore"):
            peers = peers or peer_losses(outcome, seed)
        found = outcome.metrics["test"]
        loss, baseline = (each.get("log_loss") or 2 * each["half_mse"] for each in (found, found["baseline"]))
        rows.append([loss, peers[settings is NETWORK], baseline])
    return np.array(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", help="tables to try (default: all)")
    parser.add_argument("--seeds", type=int, nargs="+", default=range(5))
    parser.add_argument("--ways", nargs="+", choices=list(WAYS), default=list(WAYS))
    parser.add_argument("--real-data", type=Path, help=f"a folder with seaborn's {', '.join(REAL)} as CSV")
    args = parser.parse_args()
    print(f"| table | {' | '.join(args.ways)} |\n|{'---|' * (len(args.ways) + 1)}")
    rows = []
    for draws in zip(*(cases(seed, args.real_data) for seed in args.seeds), strict=True):
        if (name := draws[0].name) in (args.names or [name]):
            found = np.array([losses(*pair, args.ways) for pair in zip(draws, args.seeds, strict=True)])
            ours, peer, baseline = np.moveaxis(found, 2, 0)
            rows.append(ours.sum(axis=0) / peer.sum(axis=0))
            remark = " (worse than the baseline)" if ((ours > baseline) & (baseline > peer)).any() else ""
            print(f"| {name}{remark} | {' | '.join(f'{ratio:.3f}' for ratio in rows[-1])} |", flush=True)
    for title, ratios in (("mean", np.mean(rows, axis=0)), ("worst", np.max(rows, axis=0))):
        print(f"| **{title}** | {' | '.join(f'{ratio:.3f}' for ratio in ratios)} |")


if __name__ == "__main__":
    main()
