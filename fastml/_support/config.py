"""The user's settings, and the number of threads that follows from them."""

import contextlib
import functools
import numbers
import os
from collections.abc import Iterator
from contextvars import ContextVar

import joblib

_process_n_threads: int | None = None
_block_n_threads: ContextVar[int | None] = ContextVar("fastml_n_threads")


def set_config(*, n_threads: int | None) -> None:
    """Set how many threads fastml uses, in the whole process.

    Parameters
    ----------
    n_threads : int or None
        None restores the default: the smallest of `OMP_NUM_THREADS`, `NUMBA_NUM_THREADS` and the
        cores that the process may use. An estimator's positive `n_jobs` takes precedence.
    """
    global _process_n_threads
    _process_n_threads = _checked(n_threads)


@contextlib.contextmanager
def config_context(*, n_threads: int | None) -> Iterator[None]:
    """Like `set_config`, for one `with` block in the calling thread.

    Examples
    --------
    >>> import fastml
    >>> with fastml.config_context(n_threads=1):
    ...     pass  # fit or predict here
    """
    token = _block_n_threads.set(_checked(n_threads))
    try:
        yield
    finally:
        _block_n_threads.reset(token)


def thread_count(n_jobs: int | None = None) -> int:
    """Return the threads to use. As in joblib, `n_jobs=-2` is all of them but one."""
    if n_jobs == 0:
        raise ValueError("n_jobs=0 has no meaning: use a positive count, or None or -1 for all.")
    if n_jobs is not None and n_jobs > 0:
        return n_jobs
    allowed = _block_n_threads.get(_process_n_threads) or _default_thread_count()
    return allowed if n_jobs is None else max(1, allowed + 1 + n_jobs)


def _checked(n_threads: int | None) -> int | None:
    if n_threads is not None and not (isinstance(n_threads, numbers.Integral) and n_threads > 0):
        raise ValueError(f"n_threads must be a positive integer or None, not {n_threads!r}.")
    return n_threads


def _default_thread_count() -> int:
    count = _usable_cores()
    # joblib's worker processes learn their share of the machine through these.
    for name in ("OMP_NUM_THREADS", "NUMBA_NUM_THREADS"):
        outermost = os.environ.get(name, "").partition(",")[0].strip()
        if outermost.isdecimal() and int(outermost) > 0:
            count = min(count, int(outermost))
    return count


# joblib knows of affinity masks and container quotas, but reads files to learn them.
_usable_cores = functools.cache(joblib.cpu_count)
