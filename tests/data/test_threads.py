import threading

from jaxml.cores import in_parallel


def test_a_job_within_a_job_does_not_wait_for_the_pool():
    assert in_parallel(lambda i: sum(in_parallel(abs, range(i + 2))), range(99))[-1] == 4950


def test_a_small_job_stays_on_this_thread():
    assert set(in_parallel(lambda _: threading.get_ident(), range(9), numbers=100)) == {threading.get_ident()}
