"""Sharing work among cores."""

import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import threadpoolctl

from jaxml.cores import in_parallel, row_blocks, single_threaded_blas
from jaxml.training.rows import HeldRows


@pytest.mark.parametrize("shape", [(0, 3), (1, 10**6), (3, 10**6), (999, 7), (3000, 900, 3600), (10**6, 30)])
def test_blocks_hold_every_row_once_and_none_is_empty(shape):
    blocks = [range(shape[0])[block] for share in row_blocks(*shape) for block in share]
    assert all(blocks) and [row for block in blocks for row in block] == list(range(shape[0]))


def blas_threads():
    return {each["num_threads"] for each in threadpoolctl.threadpool_info() if each["user_api"] == "blas"}


@pytest.fixture
def two_blas_threads():
    """As a process starts on two cores, with no thread in control of the limit."""
    import scipy.linalg  # noqa: F401

    before = threadpoolctl.threadpool_limits(2, "blas")
    threadpoolctl.OpenBLASController.clear_controlling_thread()
    yield
    before.restore_original_limits()
    threadpoolctl.OpenBLASController.clear_controlling_thread()


@pytest.mark.parametrize("threads", ["aa", "ab"])
def test_the_limit_on_blas_is_lifted_whichever_holder_leaves_last(two_blas_threads, threads):
    with ThreadPoolExecutor(1) as a, ThreadPoolExecutor(1) as b:
        holders = [({"a": a, "b": b}[name], single_threaded_blas()) for name in threads]
        for thread, limit in holders:
            thread.submit(limit.__enter__).result()
        assert blas_threads() == {1}
        for thread, limit in holders:
            thread.submit(limit.__exit__, None, None, None).result()
        assert blas_threads() == {2}
        with threadpoolctl.threadpool_limits(1, "blas"):  # the caller's own limits still work
            assert blas_threads() == {1}


def test_the_products_before_a_sweep_wake_no_threads_of_blas(two_blas_threads, monkeypatch):
    """They would spin on the cores that the sweep needs."""
    seen, dot = [], np.dot
    monkeypatch.setattr(np, "dot", lambda a, b: seen.append(blas_threads()) or dot(a, b))
    rng = np.random.default_rng(0)
    HeldRows(rng.normal(size=(1000, 20)), rng.normal(size=1000), np.ones(1000)).moments(products=True)
    assert seen == [{1}]


def test_work_within_work_is_done_once_and_in_order():
    found = in_parallel(lambda row: in_parallel(lambda column: 7 * row + column, range(7)), range(300))
    assert [number for row in found for number in row] == list(range(2100))


@pytest.mark.parametrize("failing", [0, 1])
def test_an_error_on_any_thread_reaches_the_caller_and_stops_the_rest(failing):
    begun = []

    def work(item):
        begun.append(item)
        time.sleep(0.002)
        return 1 / (item - failing)

    with pytest.raises(ZeroDivisionError):
        in_parallel(work, range(5000))
    time.sleep(0.05)
    assert len(begun) < 2500
