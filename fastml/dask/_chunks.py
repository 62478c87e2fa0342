"""The training rows, chunk by chunk, and the passes over them.

A pass runs a function on each chunk, whose result depends on its arguments alone. So Dask may
run it again when a worker is lost, and nothing changes.
"""

import dataclasses
import math
import numbers
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import dask
import dask.array as da
import distributed
import numpy as np
from dask.dataframe.utils import make_meta
from dask.delayed import Delayed
from dask.sizeof import sizeof
from scipy import sparse
from sklearn.utils import check_array
from sklearn.utils.validation import validate_data

from fastml._support.config import thread_count
from fastml._support.memory import memory_limit
from fastml._support.validation import validate
from fastml.dask._blocks import count_rows, cut, measure, recut
from fastml.dask._tasks import call, compute, merged, share

# Chunks stay on the workers if they take at most this share of their memory. That leaves room for
# the user's own copy and for the memos.
KEPT_SHARE = 0.25


class Memo(dict[str, Any]):
    """What one pass leaves to speed up the next. It is lost whenever its chunk moves.

    A task takes its entry out while it works, so one that fails leaves no half-done state.
    """

    def __reduce__(self) -> tuple[Any, ...]:
        return Memo, ()


class Chunk(NamedTuple):
    number: int
    X: Any
    y: Any  # an array, or None
    weights: Any  # float64, or None
    memo: Memo

    def weights_or_ones(self) -> np.ndarray:
        return np.ones(self.X.shape[0]) if self.weights is None else self.weights


@dataclasses.dataclass(frozen=True)
class Chunks:
    """Tasks that each give a `Chunk` with at least one row."""

    tasks: list[Delayed]
    lengths: list[int]
    n_features: int
    dtype: np.dtype  # float32 or float64
    header: Any  # a frame without rows, or None for an array
    targets: list[Delayed] | None  # y and the weights alone, which are quick to read
    weights: list[Delayed] | None
    totals: np.ndarray  # each chunk's weight

    @property
    def n_rows(self) -> int:
        return sum(self.lengths)

    @property
    def starts(self) -> np.ndarray:
        """The number of each chunk's first row, and then the end."""
        return np.cumsum([0, *self.lengths])

    @property
    def shape(self) -> tuple[int, int]:
        return self.n_rows, self.n_features

    @property
    def outline(self) -> np.ndarray:
        """An array with the shape and dtype of X, for checks that read nothing else."""
        return np.broadcast_to(self.dtype.type(np.nan), self.shape)

    def count_values(self) -> int:
        """Return how many values X stores. That costs a pass only if it is sparse."""
        (is_sparse,) = compute(call(share(_is_sparse), self.tasks[int(np.argmin(self.lengths))]))
        return self.sum(_count_stored) if is_sparse else self.n_rows * self.n_features

    def record_features(self, model: Any) -> None:
        table = self.outline[:1] if self.header is None else self.header
        validate_data(model, table, skip_check_array=True)

    def as_floats(self, model: Any, accept_sparse: bool = False, finite: bool = False) -> Self:
        """Make each X a C-ordered array or a CSR matrix of `dtype`."""
        blank = type(model)()
        self.record_features(blank)
        return self.map(_as_floats, blank, self.dtype, accept_sparse and "csr", finite)

    def map(self, function: Callable[..., Any], *arguments: Any) -> Self:
        """Return the chunks `function(chunk, *arguments)`. Nothing is computed yet."""
        job = share(function, *arguments, n_calls=len(self.tasks))
        return dataclasses.replace(self, tasks=[call(job, task) for task in self.tasks])

    def collect(self, function: Callable[..., Any], *arguments: Any) -> list[Any]:
        """Make a pass, and return `function(chunk, *arguments)` for each chunk."""
        return compute(*self.map(function, *arguments).tasks)

    def reduce(
        self, function: Callable[..., Any], merge: Any, *arguments: Any, n_bytes: float = math.inf
    ) -> Any:
        """Like `collect`, but merge the results, two at a time and in order.

        The size of one result, `n_bytes`, lets small ones come straight to this process.
        """
        return merged(self.map(function, *arguments).tasks, merge, n_bytes)

    def sum(self, function: Callable[..., Any], *arguments: Any, n_bytes: float = math.inf) -> Any:
        """Like `reduce`, for results that are numbers, arrays or plain tuples of them."""
        return self.reduce(function, add, *arguments, n_bytes=n_bytes)

    def persisted(self) -> Self:
        """Compute the chunks once. Workers hold them, on disk if need be, until this is dropped."""
        tasks = dask.persist(*self.tasks, optimize_graph=False)
        return dataclasses.replace(self, tasks=list(tasks))

    def kept_if_small(self) -> Self:
        """Prepare for many passes. What is too large to keep is read from its source in each."""
        longest = int(np.argmax(self.lengths))
        (n_bytes,) = compute(call(share(sizeof), self.tasks[longest]))
        is_small = n_bytes * self.n_rows / self.lengths[longest] <= KEPT_SHARE * capacity().memory
        return self.persisted() if is_small else self


class Capacity(NamedTuple):
    threads: int
    memory: float
    memory_of_one: float  # the largest worker's


def capacity() -> Capacity:
    """Return what all workers have together. Without a client, Dask uses this process."""
    try:
        workers = distributed.get_client().scheduler_info(n_workers=-1)["workers"].values()
    except ValueError:
        return Capacity(thread_count(), memory_limit(), memory_limit())
    limits = [worker["memory_limit"] or memory_limit() / len(workers) for worker in workers]
    threads = max(sum(worker["nthreads"] for worker in workers), 1)
    return Capacity(threads, sum(limits), max(limits, default=math.inf))


def add(first: Any, second: Any) -> Any:
    return tuple(map(add, first, second)) if type(first) is tuple else first + second


def stack_rows(pieces: list[Any]) -> Any:
    return sparse.vstack(pieces, "csr") if sparse.issparse(pieces[0]) else np.concatenate(pieces)


def read_chunks(X: Any, y: Any, sample_weight: Any) -> Chunks:
    """Pair the blocks of X with their rows of the other two, which may be None."""
    is_uniform = isinstance(sample_weight, numbers.Real)
    given = {"X": X, "y": y, "sample_weight": None if is_uniform else sample_weight}
    given = {name: value for name, value in given.items() if value is not None}
    blocks = dict(zip(given, cut(*given.values()), strict=True))
    measure(*blocks.values())
    counts = {name: sum(own.lengths) for name, own in blocks.items()}
    if len(set(counts.values())) > 1:
        raise ValueError(f"Found input variables with inconsistent numbers of samples: {counts}")
    if not counts["X"]:
        raise ValueError("X has 0 samples, but at least 1 is required.")
    filled = [(task, n) for task, n in zip(*blocks.pop("X"), strict=True) if n]
    lengths = [n for _, n in filled]
    others = {name: recut(own, lengths) for name, own in blocks.items()}
    targets, weights = others.get("y"), others.get("sample_weight")
    if is_uniform:
        weights = [call(share(np.full), n, sample_weight) for n in lengths]
    totals = np.array(lengths, float)
    if weights:
        check, total = share(_as_weights), share(np.sum)
        weights = [call(check, task) for task in weights]
        totals = np.array(compute(*(call(total, task) for task in weights)))
        if not 0 < totals.sum() < np.inf:
            raise ValueError(f"sample_weight must have a positive sum, not {totals.sum()}.")
    job, absent = share(_new_chunk), [None] * len(filled)
    parts = zip(filled, targets or absent, weights or absent, strict=True)
    tasks = [call(job, number, *own, *rest) for number, (own, *rest) in enumerate(parts)]
    header = None if isinstance(X, da.Array) else make_meta(X)
    dtype = _float_type([X.dtype] if header is None else list(header.dtypes))
    return Chunks(tasks, lengths, X.shape[1], dtype, header, targets, weights, totals)


def _float_type(dtypes: list[Any]) -> np.dtype:
    """As in memory, flags and small integers beside float32 columns do not widen them."""
    are_plain = all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in dtypes)
    is_single = are_plain and np.result_type(*dtypes) == np.float32
    return np.dtype(np.float32 if is_single else np.float64)


def _new_chunk(number: int, X: Any, n_rows: int, y: Any, weights: Any) -> Chunk:
    if count_rows(X) != n_rows:
        raise ValueError(
            f"A chunk of X should have {n_rows:,} rows, but has {count_rows(X):,}. If X comes out "
            "differently each time that it is computed, call X.persist() first."
        )
    return Chunk(number, X, y, weights, Memo())


def _is_sparse(chunk: Chunk) -> bool:
    return sparse.issparse(chunk.X)


def _count_stored(chunk: Chunk) -> int:
    return chunk.X.size


def _as_weights(weights: np.ndarray) -> np.ndarray:
    if weights.ndim != 1:
        raise ValueError(f"sample_weight must have one axis, but has {weights.ndim}.")
    options = {"ensure_2d": False, "ensure_non_negative": True, "input_name": "sample_weight"}
    return check_array(weights, dtype=np.float64, **options)


def _as_floats(
    chunk: Chunk, blank: Any, dtype: np.dtype, accept_sparse: Any, finite: bool
) -> Chunk:
    options = {"accept_sparse": accept_sparse, "ensure_all_finite": finite, "order": "C"}
    return chunk._replace(X=validate(blank, chunk.X, reset=False, dtype=dtype, **options))
