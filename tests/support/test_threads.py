import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import joblib
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import fastml
from fastml._support.config import thread_count
from fastml._support.threads import one_blas_thread, run_blocks, run_tasks
from tests.processes import run


@pytest.fixture
def four_threads():
    with fastml.config_context(n_threads=4):
        yield


def test_blocks_cover_the_range_in_order(four_threads):
    assert run_blocks(lambda start, stop: (start, stop), 10, 4) == [(0, 4), (4, 8), (8, 10)]
    assert run_blocks(lambda start, stop: 1 / 0, 0, 4) == []


def test_tasks_run_at_once_on_the_caller_and_the_pool(four_threads):
    together = threading.Barrier(4, timeout=60)

    def meet(_):
        together.wait()
        return threading.get_ident()

    assert threading.get_ident() in run_tasks(meet, range(4))


def test_nested_work_runs_inline(four_threads):
    def outer(_):
        return set(run_tasks(lambda _: threading.get_ident(), range(50))) == {threading.get_ident()}

    assert all(run_tasks(outer, range(8)))


def test_the_first_error_is_raised_and_the_pool_survives(four_threads):
    def fail_from_three(item):
        time.sleep(0.02 if item == 3 else 0)
        if item >= 3:
            raise ValueError(f"item {item}")

    with pytest.raises(ValueError, match="item 3"):
        run_tasks(fail_from_three, range(100))
    assert run_tasks(abs, range(-3, 0)) == [3, 2, 1]


def test_an_interrupt_drops_the_remaining_tasks(four_threads):
    done = []

    def task(item):
        if threading.current_thread() is threading.main_thread():
            raise KeyboardInterrupt
        time.sleep(0.01)
        done.append(item)

    with pytest.raises(KeyboardInterrupt):
        run_tasks(task, range(1000))
    time.sleep(0.05)
    settled = len(done)
    time.sleep(0.1)
    assert len(done) <= settled + 3


def test_thread_count_follows_each_setting(monkeypatch):
    for name in ("OMP_NUM_THREADS", "NUMBA_NUM_THREADS"):
        monkeypatch.delenv(name, raising=False)
    assert thread_count() == thread_count(-1) == joblib.cpu_count()
    for name, value in [("OMP_NUM_THREADS", "1,4"), ("NUMBA_NUM_THREADS", "1")]:
        with monkeypatch.context() as patch:
            patch.setenv(name, value)
            assert (thread_count(), thread_count(-1), thread_count(5)) == (1, 1, 5)

    fastml.set_config(n_threads=7)
    try:
        with fastml.config_context(n_threads=3), ThreadPoolExecutor(1) as elsewhere:
            assert (thread_count(), thread_count(-2), thread_count(-9)) == (3, 2, 1)
            assert elsewhere.submit(thread_count).result() == 7
        assert thread_count() == 7
    finally:
        fastml.set_config(n_threads=None)
    assert thread_count() == joblib.cpu_count()


@pytest.mark.parametrize("count", [0, -1, 1.5, "2"])
def test_a_bad_thread_count_is_refused(count):
    with pytest.raises(ValueError, match="n_threads must be a positive integer"):
        fastml.set_config(n_threads=count)


def blas_threads():
    return {lib["num_threads"] for lib in threadpool_info() if lib["user_api"] == "blas"}


def test_overlapping_blas_guards_restore_the_limit():
    first, second = one_blas_thread(), one_blas_thread()
    with one_blas_thread():
        pass  # loads the libraries
    with threadpool_limits(2, "blas"):
        first.__enter__()
        second.__enter__()
        first.__exit__(None, None, None)
        assert blas_threads() == {1}
        second.__exit__(None, None, None)
        assert blas_threads() == {2}


FIT_ON_THE_POOL = """
    import os, threading
    from fastml.ensemble import IsolationForest
    from tests.samples import blobs

    X = blobs(100_000)[0]
    def fit():
        return IsolationForest(random_state=0, n_jobs=2).fit(X).score_samples(X)
    def pool_size():
        return sum(thread.name == "fastml" for thread in threading.enumerate())
"""


@pytest.mark.process
@pytest.mark.skipif(not hasattr(os, "fork"), reason="no fork here")
def test_a_child_forked_after_a_fit_fits_on_its_own_pool():
    code = """
    expected = fit()
    assert pool_size() == 1
    if (child := os.fork()) == 0:
        os._exit(0 if (fit() == expected).all() and pool_size() == 1 else 1)
    print(os.waitpid(child, 0)[1], (fit() == expected).all())
    """
    assert run(FIT_ON_THE_POOL + code) == "0 True"


@pytest.mark.process
def test_a_thread_that_outlives_the_main_thread_still_fits():
    code = """
    fit()
    def late():
        threading.main_thread().join()
        print(len(fit()))
    threading.Thread(target=late).start()
    """
    assert run(FIT_ON_THE_POOL + code) == "100000"


@pytest.mark.process
def test_a_parallel_search_does_not_oversubscribe():
    code = """
    import joblib
    from sklearn.model_selection import GridSearchCV

    def threads_used(model, X, y=None):
        model.score_samples(X)
        return 1 + pool_size()

    grid = {"n_jobs": [None, -1]}
    search = GridSearchCV(IsolationForest(), grid, cv=2, scoring=threads_used, n_jobs=2).fit(X)
    print(search.best_score_ <= max(1, joblib.cpu_count() // 2))
    """
    assert run(FIT_ON_THE_POOL + code, OMP_NUM_THREADS=None, NUMBA_NUM_THREADS=None) == "True"
