"""Logistic regression on small data as compiled loops: a run to each thread, with the rows in the inner loops."""

import numba
import numpy as np


@numba.njit(parallel=True, fastmath=True, error_model="numpy")
def descend(columns, y, scales, thetas, history):
    one, (n, m) = y.dtype.type(1), columns.shape
    for run in numba.prange(len(scales)):
        theta, z = thetas[run], np.empty_like(y)
        for step in range(history.shape[1]):
            z[:] = 0
            for j in range(n):
                for i in range(m):
                    z[i] += theta[j] * columns[j, i]
            total = one - one
            for i in range(m):
                d = one + np.exp(-z[i])
                total += (one - y[i]) * z[i] + np.log(d)
                z[i] = one / d - y[i]
            history[run, step] = total / m
            for j in range(n if step < history.shape[1] - 1 else 0):
                slope = one - one
                for i in range(m):
                    slope += z[i] * columns[j, i]
                theta[j] -= scales[run] * slope


def sweep(model, X, y, rates, start, steps):
    columns = np.ascontiguousarray(np.vstack([np.ones_like(y), X.T]))
    thetas, history = np.tile(start[0], (len(rates), 1)), np.empty((len(rates), steps + 1), X.dtype)
    descend(columns, y, (rates / len(y)).astype(X.dtype), thetas, history)
    return [thetas], history
