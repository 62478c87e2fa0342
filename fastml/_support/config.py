"""The user's settings, and the device and number of threads that follow from them."""

import contextlib
import functools
import numbers
import os
from collections.abc import Iterator
from contextvars import ContextVar
from typing import Any

import joblib

from fastml._cuda import require_card

DEVICES = ("cpu", "cuda")


class _Unchanged:
    def __repr__(self) -> str:
        return "unchanged"


_UNCHANGED: Any = _Unchanged()
_process: dict[str, Any] = {"n_threads": None, "device": None}
# What the enclosing `with` blocks have set. The dictionary is replaced, never edited.
_block: ContextVar[dict[str, Any]] = ContextVar("fastml_config", default={})  # noqa: B039


def set_config(*, n_threads: int | None = _UNCHANGED, device: str | None = _UNCHANGED) -> None:
    """Change settings in the whole process. One that is left out stays as it is.

    Parameters
    ----------
    n_threads : int or None
        None restores the default: the smallest of `OMP_NUM_THREADS`, `NUMBA_NUM_THREADS` and the
        cores that the process may use. An estimator's positive `n_jobs` takes precedence.
    device : {"cpu", "cuda"} or None
        "cuda" is experimental. It runs some estimators on an NVIDIA card, and raises an error if
        there is none. None restores the default: `FASTML_DEVICE`, or else "cpu".
    """
    _process.update(_checked(n_threads, device))


@contextlib.contextmanager
def config_context(
    *, n_threads: int | None = _UNCHANGED, device: str | None = _UNCHANGED
) -> Iterator[None]:
    """Like `set_config`, for one `with` block in the calling thread.

    Examples
    --------
    >>> import fastml
    >>> with fastml.config_context(n_threads=1):
    ...     pass  # fit or predict here
    """
    token = _block.set(_block.get() | _checked(n_threads, device))
    try:
        yield
    finally:
        _block.reset(token)


def get_config() -> dict[str, Any]:
    """Return the `n_threads` and the `device` that hold in the calling thread.

    Examples
    --------
    >>> import fastml
    >>> with fastml.config_context(n_threads=3, device="cpu"):
    ...     fastml.get_config()
    {'n_threads': 3, 'device': 'cpu'}
    """
    return {"n_threads": thread_count(), "device": current_device()}


def current_device() -> str:
    return _block.get().get("device", _process["device"]) or _default_device()


def uses_card() -> bool:
    """Tell whether work that has CUDA kernels should use them. If so, they can be imported."""
    return current_device() == "cuda"


def thread_count(n_jobs: int | None = None) -> int:
    """Return the threads to use. As in joblib, `n_jobs=-2` is all of them but one."""
    if n_jobs == 0:
        raise ValueError("n_jobs=0 has no meaning: use a positive count, or None or -1 for all.")
    if n_jobs is not None and n_jobs > 0:
        return n_jobs
    allowed = _block.get().get("n_threads", _process["n_threads"]) or _default_thread_count()
    return allowed if n_jobs is None else max(1, allowed + 1 + n_jobs)


def _checked(n_threads: int | None, device: str | None) -> dict[str, Any]:
    """Return the settings that were given."""
    settings: dict[str, Any] = {}
    if n_threads is not _UNCHANGED:
        if not (n_threads is None or (isinstance(n_threads, numbers.Integral) and n_threads > 0)):
            raise ValueError(f"n_threads must be a positive integer or None, not {n_threads!r}.")
        settings["n_threads"] = n_threads
    if device is not _UNCHANGED:
        settings["device"] = None if device is None else _checked_device(device, "device")
    return settings


def _checked_device(device: str, name: str) -> str:
    if device not in DEVICES:
        raise ValueError(f'{name} must be "cpu" or "cuda", not {device!r}.')
    if device == "cuda":
        require_card()
    return device


@functools.cache  # reading the environment would show in the time of one row's prediction
def _default_device() -> str:
    return _checked_device(os.environ.get("FASTML_DEVICE") or "cpu", "FASTML_DEVICE")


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
