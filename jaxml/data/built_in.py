"""The data sets that come with scikit-learn, read from its files, since importing it takes over a second.

Those files are not a public interface, so a test compares every name and number with what its loaders give.
"""

from importlib.util import find_spec
from pathlib import Path

import numpy as np

from jaxml.data.table import Column, Table

BUILT_IN = ("digits", "diabetes", "breast_cancer", "iris", "wine")

_NUCLEUS = [
    *("radius", "texture", "perimeter", "area", "smoothness"),
    *("compactness", "concavity", "concave points", "symmetry", "fractal dimension"),
]
_WINE = [
    *("alcohol", "malic_acid", "ash", "alcalinity_of_ash", "magnesium", "total_phenols", "flavanoids"),
    *("nonflavanoid_phenols", "proanthocyanins", "color_intensity", "hue", "od280/od315_of_diluted_wines", "proline"),
]
_COLUMNS = {
    "digits": [f"pixel_{row}_{column}" for row in range(8) for column in range(8)],
    "diabetes": ["age", "sex", "bmi", "bp", "s1", "s2", "s3", "s4", "s5", "s6"],
    "breast_cancer": [form.format(name) for form in ("mean {}", "{} error", "worst {}") for name in _NUCLEUS],
    "iris": [f"{part} {size} (cm)" for part in ("sepal", "petal") for size in ("length", "width")],
    "wine": _WINE,
}
_CLASSES = {
    "breast_cancer": ("Class 0 is malignant and class 1 is benign.",),
    "iris": ("Classes 0, 1 and 2 are setosa, versicolor and virginica.",),
}


def built_in_table(name: str) -> Table:
    """The same names and numbers as sklearn.datasets.load_<name>(as_frame=True).frame."""
    columns: dict[str, Column] = dict(zip([*_COLUMNS[name], "target"], _numbers(name).T.copy(), strict=True))
    return Table(name, columns, has_header=True, target="target", notes=_CLASSES.get(name, ()))


def _numbers(name: str) -> np.ndarray:
    package = find_spec("sklearn")
    if package is None or package.origin is None:
        raise ModuleNotFoundError("The built-in data sets come with scikit-learn, which is not installed.")
    folder = Path(package.origin).parent / "datasets" / "data"
    if name == "diabetes":
        X = np.loadtxt(folder / "diabetes_data_raw.csv.gz")
        X -= X.mean(axis=0)
        return np.column_stack([X / np.linalg.norm(X, axis=0), np.loadtxt(folder / "diabetes_target.csv.gz")])
    if name == "digits":
        return np.loadtxt(folder / "digits.csv.gz", delimiter=",")
    return np.loadtxt(folder / ("wine_data.csv" if name == "wine" else f"{name}.csv"), delimiter=",", skiprows=1)
