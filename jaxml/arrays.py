"""Turn what a caller passes into arrays of known shape, or say what is wrong with it."""

import sys
from typing import Any

import numpy as np

from jaxml.cores import WORTH_THREADS, core_count, in_parallel
from jaxml.errors import InputError

MAX_CLASSES = 10_000
ONES_ADVICE = "jaxml adds the intercept itself, so if X starts with a column of ones, pass X[:, 1:]."


def is_traced(*values: Any) -> bool:
    """Whether any value is being followed by jax.grad, vmap or jit. Asking does not import JAX."""
    jax = sys.modules.get("jax")
    return jax is not None and any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(values))


def is_sparse(value: Any) -> bool:
    return hasattr(value, "tocsr")


def as_numbers(value: Any, name: str) -> Any:
    """A float32 or float64 array. A traced value stays traced."""
    if type(value) is np.ndarray and value.dtype == np.float64:
        return value
    if is_traced(value):
        import jax.numpy as jnp

        value = jnp.asarray(value)
        return value if jnp.issubdtype(value.dtype, np.floating) else value.astype(float)
    if is_sparse(value):
        raise InputError(f"{name} is a sparse matrix, but this needs a dense one. Pass {name}.toarray().")
    if np.ma.is_masked(value):
        raise InputError(f"{name} has masked entries. Fill them or drop their rows first.")
    try:
        array = np.asarray(value)
        if array.dtype.kind in "cmM":
            raise TypeError(f"it holds {array.dtype}")
        return array if array.dtype in (np.float32, np.float64) else array.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be a rectangular array of real numbers, but {error}.") from None


def as_matrix(X: Any, name: str = "X") -> Any:
    """X as (m, n), with at least one row."""
    X = as_numbers(X, name)
    if X.ndim != 2:
        advice = f" For one feature pass {name}[:, None]; for one example, {name}[None, :]." if X.ndim == 1 else ""
        raise InputError(f"{name} must have shape (rows, features), but has shape {X.shape}.{advice}")
    if len(X) == 0:
        raise InputError(f"{name} has no rows.")
    return X


def as_examples(X: Any, linear: bool, name: str = "X") -> Any:
    """X with an example to each entry of its first axis. Linear scores need a matrix, which may be sparse."""
    if linear and is_sparse(X) and X.ndim == 2 and X.shape[0]:
        from scipy.sparse import csr_array

        return csr_array(X, dtype=np.float64)
    X = as_numbers(X, name)
    return X if not linear and X.ndim > 2 and len(X) else as_matrix(X, name)


def example_size(shape: tuple[int, ...]) -> Any:
    """From the shape of X, the number of features, or the shape of an example that has several axes."""
    return shape[1] if len(shape) == 2 else tuple(shape[1:])


def in_order(X: Any, columns: list | None, name: str = "X") -> Any:
    """A data frame with the columns that a model was trained on, in that order. Anything else is left as it is."""
    if columns is None or not hasattr(X, "columns") or list(X.columns) == columns:
        return X
    if absent := [column for column in columns if column not in X.columns]:
        raise InputError(f"{name} has no column {absent[0]!r}, which the model was trained on.")
    return X[columns]


def one_per_row(values: Any, rows: int, name: str, several: bool = False) -> Any:
    """An (m,) or (m, 1) array as (m,), so that it can never broadcast against the scores.

    With `several`, each row may have more than one value.
    """
    if values.ndim == 2 and values.shape[1] == 1:
        values = values[:, 0]
    if values.ndim != 1 and not (several and values.ndim > 1 and values.size):
        raise InputError(
            f"{name} must have shape (rows,) or (rows, 1), but has shape {values.shape}. "
            f"Give one value per row; for one-hot labels, pass {name}.argmax(axis=1)."
        )
    if len(values) != rows:
        raise InputError(
            f"X has {rows} rows but {name} has {len(values)}. Give one value per row; "
            "if your examples are in columns, pass X.T."
        )
    return values


def all_finite(array: np.ndarray) -> bool:
    """A finite sum shows it sooner on a large array, and takes no memory. One that overflows shows nothing."""
    if array.size >= WORTH_THREADS:
        parts = np.array_split(array.T if array.flags.fnc else array, core_count())
        if np.isfinite(in_parallel(lambda part: np.einsum(part, range(part.ndim), []), parts)).all():
            return True
    return bool(np.isfinite(array).all())


def require_finite(array: Any, name: str) -> None:
    """Name the first NaN or infinity."""
    if is_sparse(array):
        if not np.isfinite(array.data).all():
            cells = array.tocoo()
            first = np.isfinite(cells.data).argmin()
            raise InputError(
                f"{name}[{cells.row[first]}, {cells.col[first]}] is NaN or infinite. Fill it or drop its row."
            )
        return
    if not all_finite(array):
        finite = np.isfinite(array)
        place = np.unravel_index(np.argmin(finite), array.shape)
        value = "NaN" if np.isnan(array[place]) else "infinite"
        raise InputError(
            f"{name}[{', '.join(map(str, place))}] is {value} ({finite.size - finite.sum()} of {finite.size} entries "
            "are not finite). Fill those entries or drop their rows."
        )


def as_weights(weights: Any, rows: int) -> Any:
    """Row weights as (m,): all ones if none are given."""
    if weights is None:
        return np.ones(rows)
    weights = one_per_row(as_numbers(weights, "weights"), rows, "weights")
    if not is_traced(weights):
        require_finite(weights, "weights")
        if weights.min() < 0:
            raise InputError(f"weights[{weights.argmin()}] is {weights.min():g}, but a weight cannot be negative.")
        if not weights.any():
            raise InputError("All weights are zero, so there is no row to learn from.")
    return weights


def distinct(labels: np.ndarray) -> np.ndarray:
    """In order. Asked for counts too, NumPy sorts, which for many numbers is quicker than its hashing."""
    if labels.dtype == object:  # such as a data frame's words, which are slow to sort
        labels = np.fromiter(set(labels.flat), object)
    is_sorted = labels.size > 4096 and labels.dtype.kind in "if"
    return np.unique(labels, return_counts=True)[0] if is_sorted else np.unique(labels)


def encode_labels(labels: np.ndarray, classes: np.ndarray, name: str = "y") -> np.ndarray:
    """Each label's place among the classes, as a float."""
    found, numbers = distinct(labels), {label: number for number, label in enumerate(classes.tolist())}
    for label in found.tolist():
        if label not in numbers:
            raise InputError(f"{name} holds the label {label!r}, which is not among the classes {list(numbers)}.")
    if labels.dtype == object:
        return np.fromiter(map(numbers.__getitem__, labels), np.float64, len(labels))
    codes = [numbers[label] for label in found.tolist()]
    if codes == found.tolist():
        return labels.astype(np.float64)
    return np.array(codes, np.float64)[np.searchsorted(found, labels)]  # which spares sorting every row


def filled(array: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """With zeros at the end of each axis, up to a larger shape."""
    larger = np.zeros(shape, array.dtype)
    larger[tuple(map(slice, array.shape))] = array
    return larger
