"""Every table of docs/performance.md, for each Python that is named.

    python experiments/benchmark [--seed 0] [PYTHON ...]

Each Python needs jaxml's `bench` extra.
"""

import argparse
import os
import subprocess
import sys
from pathlib import Path

SEEDED, OTHERS = ("sweeps", "random_sweeps", "jobs", "floors", "ladder"), ("commands", "scaling")

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
parser.add_argument("pythons", nargs="*", default=[sys.executable], metavar="PYTHON")
parser.add_argument("--seed", default="0", help="draws the data, and the shapes of the whole jobs")
args = parser.parse_args()
for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):  # they would keep NumPy from its best BLAS
    os.environ.pop(name, None)
for python in args.pythons:
    subprocess.run([python, "-m", "jaxml", "info"], check=True)
    for table in (*SEEDED, *OTHERS):
        print(f"\n## {table}\n", flush=True)
        script = Path(__file__).with_name(f"{table}.py")
        subprocess.run([python, script, *["--seed", args.seed] * (table in SEEDED)], check=True)
