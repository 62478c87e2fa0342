"""What is handed to Dask: values in parcels, and calls that keep to one thread."""

import functools
import math
import pickle
import uuid
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import cloudpickle
import dask
from dask.delayed import Delayed, delayed
from dask.sizeof import sizeof

from fastml._support.config import config_context
from fastml._support.threads import one_blas_thread

# One task merges so many summaries. So rounding follows the chunks, and never the workers.
FAN_IN = 8
# So many bytes pass through the scheduler sooner than workers could hand them to each other.
FEW_BYTES = 2**22


class Parcel:
    """A value that travels as one string of bytes, and is unpacked by its first user.

    Dask would leave its arrays at any offset of a message, and kernels need aligned ones.
    """

    def __init__(self, contents: Any, sealed: bytes = b"") -> None:
        self._held = contents, sealed

    def open(self) -> Any:
        contents, sealed = self._held
        if sealed:
            self._held = contents, _ = pickle.loads(sealed), b""
        return contents

    def seal(self) -> bytes:
        contents, sealed = self._held
        return sealed or cloudpickle.dumps(contents, protocol=4)

    def __reduce__(self) -> tuple[Any, ...]:
        return Parcel, (None, self.seal())

    def __sizeof__(self) -> int:
        """Dask weighs this before it moves or spills a value."""
        return sizeof(self._held)


class Job(NamedTuple):
    name: str
    parcel: Parcel | Delayed


def share(function: Callable[..., Any], *arguments: Any, n_calls: float = math.inf) -> Job:
    """Return a job for `call`. Its `arguments` follow a call's own, and go to each worker once.

    That takes a round trip. So for a few calls, small arguments go along with each.
    """
    name, parcel = function.__name__.strip("_"), Parcel((function, arguments))
    if n_calls * len(sealed := parcel.seal()) <= FEW_BYTES:
        return Job(name, Parcel(None, sealed))
    return Job(name, delayed(Parcel(None, sealed), name=_new_key(f"{name}_job"), traverse=False))


def call(job: Job, *inputs: Any) -> Delayed:
    """Return a task that runs the job on the inputs, and keeps its result in a parcel."""
    return _run(job.parcel, *inputs, dask_key_name=_new_key(job.name))


def compute(*tasks: Delayed) -> list[Any]:
    return [parcel.open() for parcel in dask.compute(*tasks, optimize_graph=False)]


def merged(tasks: Sequence[Delayed], merge: Callable[[Any, Any], Any], n_bytes: float) -> Any:
    """Merge the results in their order. `merge` must not write into them.

    Workers merge them while they are many or large, if each has about `n_bytes`.
    """
    job = share(_fold, merge, n_calls=len(tasks) / FAN_IN)
    while len(tasks) > 1 and len(tasks) * n_bytes > FEW_BYTES:
        tasks = [call(job, *group) for group in _in_groups(tasks)]
    summaries = compute(*tasks)
    while len(summaries) > 1:
        summaries = [_fold(*group, merge) for group in _in_groups(summaries)]
    return summaries[0]


def _in_groups(items: Sequence[Any]) -> list[Sequence[Any]]:
    return [items[first : first + FAN_IN] for first in range(0, len(items), FAN_IN)]


def _fold(*summaries_and_merge: Any) -> Any:
    return functools.reduce(summaries_and_merge[-1], summaries_and_merge[:-1])


@delayed
def _run(job: Parcel, *inputs: Any) -> Parcel:
    function, arguments = job.open()
    opened = (value.open() if isinstance(value, Parcel) else value for value in inputs)
    # A worker runs as many tasks at once as it may use threads.
    with config_context(n_threads=1), one_blas_thread():
        return Parcel(function(*opened, *arguments))


def _new_key(name: str) -> str:
    return f"{name}-{uuid.uuid4().hex}"
