"""Files of arrays: MATLAB's .mat, and NumPy's .npz and .npy."""

import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from jaxml.data import files, limits
from jaxml.data.frames import column_of, table_in_memory
from jaxml.data.names import match, numbered
from jaxml.data.pictures import table_of_pixels
from jaxml.data.table import Table
from jaxml.errors import InputError, listed

SUFFIXES = (".mat", ".npz")


def read_arrays(path: str | Path) -> dict[str, np.ndarray]:
    """The arrays in a .mat or .npz file, by name. Nothing in the file is run."""
    path = Path(path)
    if path.suffix.lower() not in SUFFIXES:
        raise InputError(f"{path.name} is not a file of arrays. Give a .mat or .npz file.")
    data, _ = files.contents(path)
    with files.naming_damage(path.name, path.suffix.lower()):
        return named_arrays(path.name, data, path.suffix.lower())


def named_arrays(source: str, data: Any, suffix: str) -> dict[str, np.ndarray]:
    if suffix == ".npz":
        files.require_room_to_unzip(source, data)
        return dict(np.lib.npyio.NpzFile(io.BytesIO(data), allow_pickle=False))
    from scipy.io import loadmat, whosmat

    limits.require_room(source, sum(8 * np.prod(shape, dtype=float) for _, shape, _ in whosmat(io.BytesIO(data))))
    arrays = {name: value for name, value in loadmat(io.BytesIO(data)).items() if not name.startswith("__")}
    return {name: value.toarray() if hasattr(value, "toarray") else value for name, value in arrays.items()}


def read_npy(source: str, data: Any) -> Table:
    return table_in_memory(np.lib.format.read_array(io.BytesIO(data), allow_pickle=False), source)


def table_of_arrays(source: str, arrays: dict[str, np.ndarray], variables: Sequence[str] | None) -> Table:
    """Columns x1..xn and y from the features and the target, which are X and y unless `variables` says otherwise.

    The course's Y and R give a row for each rating, and a lone (height, width, 3) array a row for each pixel.
    """
    if variables is None and "X" not in arrays and {"Y", "R"} <= arrays.keys():
        return _table_of_ratings(source, _pick(arrays, "Y", source), _pick(arrays, "R", source))
    if variables is None and len(arrays) == 1 and (only := next(iter(arrays.values()))).shape[2:] == (3,):
        return table_of_pixels(source, only)
    if variables is None:
        variables = [name for name in ("X", "y") if name == "X" or match(name, arrays)]
    if isinstance(variables, str) or len(variables) not in (1, 2):
        raise InputError(f"`variables` names the features and the target, such as ('X', 'y'), but is {variables!r}.")
    X, *target = (_pick(arrays, name, source) for name in variables)
    columns = dict(zip(numbered(X.shape[1]), map(column_of, X.T.copy()), strict=True))
    for y in target:
        if y.shape not in ((len(X), 1), (1, len(X))):
            raise InputError(
                f"In {source}, {variables[0]} has {len(X)} rows but {variables[1]} has shape {y.shape}. "
                "Give one row of features and one target value for each example."
            )
        columns["y"] = column_of(y.ravel())
    return Table(source, columns, has_header=False, target="y" if target else None)


def _table_of_ratings(source: str, Y: np.ndarray, R: np.ndarray) -> Table:
    """Y and R are items × users. Both count from 1, as the course's list of movies does."""
    if Y.shape != R.shape or not np.isin(R, (0, 1)).all() or not R.any():
        raise InputError(f"In {source}, R must have the shape of Y, with 1 for each rating and 0 elsewhere.")
    items, users = np.nonzero(R)
    columns = {"user": users + 1.0, "item": items + 1.0, "rating": column_of(Y[items, users])}
    return Table(source, columns, has_header=True, target="rating")


def _pick(arrays: dict[str, np.ndarray], name: str, source: str) -> np.ndarray:
    if (found := match(name, arrays)) is None:
        raise InputError(
            f"{source} has no array {name!r}; it holds {listed(list(arrays)) or 'none'}. "
            f"Name the features and the target, as in '{source}:Xval,yval'."
        )
    array = arrays[found]
    if array.ndim not in (1, 2) or not array.size or array.dtype.kind not in "biufUS":
        raise InputError(
            f"In {source}, {found} has shape {array.shape} and type {array.dtype}. "
            "Give a plain matrix with one row for each example."
        )
    return array.reshape(len(array), -1)
