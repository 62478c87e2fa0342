"""One pool of threads for all kernels.

The caller works too, and each thread claims the next task when it is free. So a busy or slow
pool only costs speed: if no worker turns up, the caller does it all. For answers that do not
depend on the thread count, cut work into blocks by its size alone and combine the results in
order. Python sees Ctrl-C between tasks, so keep a task under about 100 ms.
"""

import contextlib
import functools
import os
import queue
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Generic, TypeVar

from threadpoolctl import ThreadpoolController

from fastml._support.config import config_context, current_device, thread_count

Item = TypeVar("Item")
Result = TypeVar("Result")


def run_tasks(task: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """Return `[task(item) for item in items]`, computed on the pool. Nested calls run inline."""
    n_workers = min(thread_count(), len(items)) - 1 if len(items) > 1 else 0
    if n_workers == 0:
        return [task(item) for item in items]
    job = _Job(task, items)
    try:
        _pool.invite(job, n_workers)
        job.work()
        return job.results()
    finally:
        job.close()


def run_blocks(task: Callable[[int, int], Result], size: int, block: int) -> list[Result]:
    """Call `task(start, stop)` on the pool for consecutive blocks that cover `range(size)`."""
    return run_tasks(lambda start: task(start, min(start + block, size)), range(0, size, block))


class _Job(Generic[Result]):
    def __init__(self, task: Callable[[Any], Result], items: Sequence[Any]) -> None:
        self._unclaimed = [(index, task, item) for index, item in enumerate(items)][::-1]
        self._size, self._device = len(items), current_device()
        self._outcomes: queue.SimpleQueue[tuple[int, Any, Exception | None]] = queue.SimpleQueue()

    def work(self) -> None:
        """Run tasks until none is left to claim."""
        failure = None
        with config_context(n_threads=1, device=self._device):
            while True:
                try:
                    index, task, item = self._unclaimed.pop()  # atomic, so it needs no lock
                except IndexError:
                    return
                try:
                    self._outcomes.put((index, None if failure else task(item), failure))
                except Exception as error:
                    failure = error  # this thread now fails the remaining tasks unrun
                    self._outcomes.put((index, None, failure))

    def results(self) -> list[Result]:
        """Wait for all tasks. Raise the error of the first that failed, as a plain loop would."""
        outcomes = sorted(self._outcomes.get() for _ in range(self._size))
        for _, _, failure in outcomes:
            if failure is not None:
                raise failure
        return [result for _, result, _ in outcomes]

    def close(self) -> None:
        """Drop the unclaimed tasks: after Ctrl-C, workers only finish the one they hold."""
        self._unclaimed.clear()


class _Pool:
    """Daemon threads, since `concurrent.futures` refuses work once the main thread has ended."""

    def __init__(self) -> None:
        self._jobs: queue.SimpleQueue[_Job[Any]] = queue.SimpleQueue()
        self._size = 0
        self._growing = threading.Lock()

    def invite(self, job: _Job[Any], n_workers: int) -> None:
        with self._growing:
            while self._size < n_workers:
                threading.Thread(target=self._serve, name="fastml", daemon=True).start()
                self._size += 1
        for _ in range(n_workers):
            self._jobs.put(job)

    def _serve(self) -> None:
        while True:
            self._jobs.get().work()


class _BlasGuard:
    """BLAS's thread limit is global, so the first to enter sets it and the last restores it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._holders = 0
        self._limiter: Any = None

    def acquire(self) -> None:
        with self._lock:
            if self._holders == 0:
                self._limiter = _blas_libraries().limit(limits=1)
            self._holders += 1

    def release(self) -> None:
        with self._lock:
            self._holders -= 1
            if self._holders == 0:
                self._limiter.restore_original_limits()


@functools.cache
def _blas_libraries() -> Any:
    import scipy.linalg  # noqa: F401  (its BLAS must be loaded to be found)

    return ThreadpoolController().select(user_api="blas")


@contextlib.contextmanager
def one_blas_thread() -> Iterator[None]:
    """Hold BLAS and LAPACK to one thread: while the pool calls them, or for repeatable rounding."""
    guard = _blas_guard
    guard.acquire()
    try:
        yield
    finally:
        guard.release()


def _start_afresh() -> None:
    """A forked child inherits the bookkeeping and the locks, but none of the threads."""
    global _pool, _blas_guard
    _pool, _blas_guard = _Pool(), _BlasGuard()


_pool, _blas_guard = _Pool(), _BlasGuard()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_start_afresh)
