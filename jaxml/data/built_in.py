"""Five classic data sets, with the names and numbers that scikit-learn's loaders give. docs/data.md credits them."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from jaxml.data.frames import table_in_memory
from jaxml.data.table import Table

BUILT_IN = ("digits", "diabetes", "breast_cancer", "iris", "wine")
_CLASSES = {
    "breast_cancer": ("Class 0 is malignant and class 1 is benign.",),
    "iris": ("Classes 0, 1 and 2 are setosa, versicolor and virginica.",),
}


def built_in_table(name: str) -> Table:
    """built_in.npz holds sklearn.datasets.load_<name>(as_frame=True).frame for each name, as an array of records."""
    with np.load(Path(__file__).with_suffix(".npz")) as sets:
        records = sets[name]
    table = table_in_memory({field: records[field].copy() for field in records.dtype.names}, name)
    return replace(table, target="target", notes=_CLASSES.get(name, ()))
