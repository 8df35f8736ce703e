"""The sweeps that every contender runs, and the speed-up that jaxml aims for on each."""

from dataclasses import dataclass, replace

import numpy as np

HIDDEN, CLASSES = 25, 10
NUMBA_ROWS, NUMBA_TARGET = 200, 2  # a compiled loop competes on small data, and sets a target of its own


@dataclass(frozen=True)
class Workload:
    name: str
    model: str
    rows: int
    features: int
    runs: int
    steps: int
    dtype: str
    target: float
    peer_steps: int | None = None  # peers run only this many steps, and their time is scaled up
    seed: int = 0

    def problem(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, list[np.ndarray]]:
        """Seeded X, y, rates that are all stable, and the starting layers in the course's layout."""
        rng = np.random.default_rng(self.seed)
        X = rng.standard_normal((self.rows, self.features), dtype=np.float32).astype(self.dtype)
        rates = np.geomspace(0.5, 0.005, self.runs)
        if self.model == "network":
            y = (X @ rng.normal(size=(self.features, CLASSES))).argmax(axis=1)
            start = [rng.uniform(-0.12, 0.12, s) for s in ((HIDDEN, self.features + 1), (CLASSES, HIDDEN + 1))]
        else:
            y = X @ rng.normal(size=self.features) / np.sqrt(self.features) + rng.normal(size=self.rows) + 0.5
            y = y > 0 if self.model == "logistic" else y
            start = [np.zeros(self.features + 1)]
        return X, y.astype(self.dtype), rates, [layer.astype(self.dtype) for layer in start]

    @property
    def flops(self) -> int:
        """The matrix products that no contender can avoid without compressing the rows."""
        first = self.features + 1
        per_row = 4 * first * HIDDEN + 6 * (HIDDEN + 1) * CLASSES if self.model == "network" else 4 * first
        return per_row * self.rows * self.runs * self.steps


CPU = [
    Workload("single", "logistic", 100, 2, 1, 300_000, "float64", 15),
    Workload("small", "logistic", 118, 27, 64, 5_000, "float32", 3),
    Workload("small", "logistic", 118, 27, 64, 5_000, "float64", 3),
    Workload("many", "logistic", 100, 2, 4_096, 1_000, "float32", 3.5),
    Workload("mid", "logistic", 4_096, 32, 64, 500, "float32", 2.5),
    Workload("mid", "logistic", 4_096, 32, 64, 500, "float64", 2.5),
    Workload("large", "logistic", 262_144, 64, 64, 20, "float32", 4),
    Workload("large", "logistic", 262_144, 64, 64, 20, "float64", 3),
    Workload("least squares", "linear", 262_144, 64, 64, 1_000, "float64", 1_000, peer_steps=20),
    Workload("network", "network", 5_000, 400, 16, 200, "float32", 1.5),
]


def _on_gpu(workload: Workload, target: float) -> Workload:
    if workload.name == "large":
        workload = replace(workload, steps=200)
    if workload.name in ("large", "least squares"):
        workload = replace(workload, rows=1_048_576, features=128)
    # PyTorch launches each step from Python, and all the steps of these two would take it minutes.
    workload = replace(workload, peer_steps={"single": 10_000, "least squares": 100}.get(workload.name))
    return replace(workload, target=target, runs=64 if workload.name == "network" else workload.runs)


GPU = [_on_gpu(*pair) for pair in zip(CPU, (5, 5, 2, 2, 2, 2, 3, 2, 30, 1.2), strict=True)]

# Jobs of rising size, among which a GPU starts to repay its start.
CROSSOVER = [Workload("crossover", "logistic", 4**power, 32, 64, 1_000, "float64", 1) for power in range(5, 11)]
