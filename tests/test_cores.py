"""Sharing work among cores."""

import time

import pytest
import threadpoolctl

from jaxml.cores import in_parallel, row_blocks, single_threaded_blas


@pytest.mark.parametrize("shape", [(0, 3), (1, 10**6), (3, 10**6), (999, 7), (3000, 900, 3600), (10**6, 30)])
def test_blocks_hold_every_row_once_and_none_is_empty(shape):
    blocks = [range(shape[0])[block] for share in row_blocks(*shape) for block in share]
    assert all(blocks) and [row for block in blocks for row in block] == list(range(shape[0]))


def test_the_limit_on_blas_is_lifted_whichever_holder_leaves_last():
    def threads():
        return {each["num_threads"] for each in threadpoolctl.threadpool_info() if each["user_api"] == "blas"}

    import scipy.linalg  # noqa: F401

    with threadpoolctl.threadpool_limits(2, "blas"):
        first, second = single_threaded_blas(), single_threaded_blas()
        first.__enter__()
        second.__enter__()
        first.__exit__(None, None, None)
        assert 1 in threads()
        second.__exit__(None, None, None)
        assert threads() == {2}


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
