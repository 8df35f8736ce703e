"""What rounding a sweep's sizes up costs in warm time, and how often a new table still compiles.

python experiments/benchmark/ladder.py [--seed 0]
"""

import argparse
import os
import time
import warnings
from collections.abc import Iterator
from typing import Any
from unittest.mock import patch

import numpy as np
from timing import duration, markdown

import jaxml
from jaxml.training.backend import cpu

TABLES, RATES, STEPS, REPEATS = 40, np.geomspace(0.01, 1, 12), 400, 5
MODELS = {
    "logistic": (jaxml.models.logistic(), 2),
    "softmax, 4 classes": (jaxml.models.softmax(), 4),
    "network, 4 classes": (jaxml.models.network(), 4),
}


def sweep(model: jaxml.Model, X: np.ndarray, y: np.ndarray) -> Any:
    began = time.perf_counter()
    execution = jaxml.train(model, X, y, learning_rate=RATES, steps=STEPS).execution
    return time.perf_counter() - began, execution.compile_seconds


def rows_of_table(rng: np.random.Generator) -> Iterator[dict[str, str]]:
    for name, (model, classes) in MODELS.items():
        sizes = np.exp(rng.uniform(np.log([50, 2]), np.log([5000, 60]), (TABLES, 2))).astype(int)
        tables = [(rng.normal(size=size), rng.integers(classes, size=size[0])) for size in sizes]
        compiling = np.array([sweep(model, *table)[1] for table in tables])
        times = np.empty((TABLES, REPEATS + 1, 2))
        for table, repeats in zip(tables, times, strict=True):
            for pair in repeats:
                pair[0] = sweep(model, *table)[0]
                with patch.object(cpu, "on_ladder", lambda exact, *_: exact):
                    pair[1] = sweep(model, *table)[0]
        rounded, exact = np.median(times[:, 1:], axis=1).T
        usual, most = np.percentile(rounded / exact - 1, [50, 90])
        yield {
            "model": name,
            "slower, median": f"{usual:.0%}",
            "slower, 90th percentile": f"{most:.0%}",
            "most time lost": duration((rounded - exact).max()),
            "compiled, of the first 20": str((compiling[:20] > 0).sum()),
            "of the next 20": str((compiling[20:] > 0).sum()),
            "a compilation": duration(np.median(compiling[compiling > 0])),
        }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    os.environ["JAXML_CACHE"] = "off"
    warnings.simplefilter("ignore")
    markdown(rows_of_table(np.random.default_rng(parser.parse_args().seed)))
