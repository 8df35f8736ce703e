"""Whole jobs against their fastest peers: warm, as a new process's first call, and as a machine's first call ever.

    python experiments/benchmark/jobs.py [--seed 0] [--warm] [NAME ...]

The seed moves every size by up to 15%. A peer is timed at its loosest tolerance that gives jaxml's answer. The first
call finds the programs that jaxml stored for the tables of another seed, and leaves out imports and making the data.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import fits
import more_models
import networks
import numpy as np
from contest import Contest
from timing import duration, markdown, medians, seconds


class Job(NamedTuple):
    make: Callable[[np.random.Generator], Contest]
    target: float
    in_mean: bool = True  # it is one of the core jobs, whose geometric mean is to be at least 2


JOBS = {
    "logistic, small": Job(partial(fits.logistic, 400, 10, 2), 1),
    "logistic, tall": Job(partial(fits.logistic, 300_000, 50, 2), 2.5),
    "logistic, large": Job(partial(fits.logistic, 12_000, 800, 2), 1.5),
    "logistic, wide": Job(partial(fits.logistic, 1_200, 4_000, 2), 1.5),
    "softmax, 60 classes": Job(partial(fits.logistic, 20_000, 100, 60), 3),
    "ridge, small": Job(partial(fits.ridge, 400, 10), 1),
    "ridge, large": Job(partial(fits.ridge, 12_000, 800), 1),
    "ridge, wide": Job(partial(fits.ridge, 1_200, 4_000), 1),
    "ridge, 50 λ × 5 folds": Job(partial(fits.penalty_path, 20_000, 300, 1, 50), 4),
    "logistic, 30 λ × 5 folds": Job(partial(fits.penalty_path, 8_000, 200, 2, 30), 5),
    "learning curve": Job(fits.curve, 1),
    "predicting one row": Job(partial(fits.predicting, 1), 1),
    "Adam, 20-32-5, 24 rates": Job(partial(networks.built_in, [20, 32, 5], 4096, 32, 24, 20), 2),
    "Adam, 100-128-64-10, 12 rates": Job(partial(networks.built_in, [100, 128, 64, 10], 8192, 128, 12, 10), 2),
    "logistic, sparse": Job(fits.sparse_logistic, 1),
    "36 unseen tables": Job(fits.unseen_tables, 1, False),
    "softmax, 5 classes": Job(partial(fits.logistic, 5_000, 30, 5), 1, False),
    "linear, 50 targets": Job(fits.many_targets, 1, False),
    "lasso": Job(partial(fits.lasso, 10_000, 200), 1, False),
    "Flax MLP, 16 rates in turn": Job(partial(networks.flax_mlp, networks.IN_TURN), 2, False),
    "Flax MLP, 16 rates at once": Job(partial(networks.flax_mlp, networks.AT_ONCE), 1, False),
    "Flax CNN, 8 rates": Job(partial(networks.flax, networks.CNN(), (8, 8, 1), 10, 8, 5), 1, False),
    "64 combinations of three settings": Job(networks.combinations, 1 / 1.2, False),
} | {name: Job(make, target, False) for name, (make, target) in more_models.CONTESTS.items()}
JOBS |= {  # a job's place in the list seeds its table
    "lasso, wide": Job(partial(fits.lasso, 800, 5_000), 1, False),
    "L1 logistic, sparse": Job(fits.sparse_l1_logistic, 1, False),
    "linear SVM, sparse": Job(fits.sparse_svm, 1, False),
    "predicting many rows": Job(partial(fits.predicting, 500_000), 1, False),
}


def contest_of(name: str, seed: int) -> Contest:
    return JOBS[name].make(np.random.default_rng([seed, list(JOBS).index(name)]))


def first_call(name: str, seed: int, cache: str, peer: str = "", way: int = 0) -> float:
    command = [sys.executable, __file__, "--seed", str(seed), "--first-call", peer, str(way), name]
    return float(subprocess.check_output(command, env=os.environ | {"XDG_CACHE_HOME": cache}))


def measure(name: str, seed: int, only_warm: bool, ratios: list[float]) -> dict[str, str]:
    contest, job = contest_of(name, seed), JOBS[name]
    ways = contest.qualified()
    peers = {peer: contest.peers[peer][way] for peer, way in ways.items()}
    once = medians(peers, 1)
    times = medians({"jaxml": contest.ours} | {p: peers[p] for p in peers if once[p] < 2 * min(once.values())}, 5)
    fastest = min(times.keys() - {"jaxml"}, key=times.__getitem__)
    ratio = times[fastest] / times["jaxml"]
    ratios += [ratio] * job.in_mean
    row = {
        "job": name,
        "shape": " × ".join(f"{size:,}" for size in contest.shape),
        "jaxml": duration(times["jaxml"]),
        "fastest peer": f"{duration(times[fastest])} ({fastest})",
        "speed-up": f"{ratio:.2f}×",
        "target": f"{job.target:.2g}×" + ("" if ratio >= job.target else ", missed"),
    }
    if only_warm:
        return row
    with tempfile.TemporaryDirectory() as cache:
        ever = first_call(name, seed + 1000, cache)
        ours, theirs = first_call(name, seed, cache), first_call(name, seed, cache, fastest, ways[fastest])
    return row | {"first call": duration(ours), "the peer's": duration(theirs), "first ever": duration(ever)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", help="words in the names of the jobs to run (default: all)")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--warm", action="store_true", help="leave out the first calls")
    parser.add_argument("--first-call", nargs=2, help=argparse.SUPPRESS)
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    if args.first_call:
        contest, (peer, way) = contest_of(args.names[0], args.seed), args.first_call
        print(seconds(contest.peers[peer][int(way)] if peer else contest.ours, settle=True))
        return
    ratios: list[float] = []
    names = [name for name in JOBS if any(word in name for word in args.names or [""])]
    markdown(measure(name, args.seed, args.warm, ratios) for name in names)
    if not args.names:
        print(f"\nThe geometric mean of the first {len(ratios)} is {statistics.geometric_mean(ratios):.2f}×.")


if __name__ == "__main__":
    main()
