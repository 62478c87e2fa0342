"""Cutting Dask's collections into blocks of whole rows, and making those of X and y agree."""

import itertools
import math
from typing import Any, NamedTuple

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
from dask.delayed import Delayed

from fastml._support.categories import as_array
from fastml.dask._tasks import call, compute, share


class Blocks(NamedTuple):
    tasks: list[Delayed]
    lengths: list[Any]  # NaN where Dask does not know one


def check_table(X: Any) -> None:
    if not isinstance(X, da.Array | dd.DataFrame):
        raise TypeError(
            f"X must be a Dask array or data frame, not {type(X).__name__}. Data that is in "
            "memory goes to the estimator's own methods."
        )
    if X.ndim != 2:
        raise ValueError(f"X must have two axes, for rows and features, but has {X.ndim}.")
    if math.isnan(X.shape[1]):
        raise ValueError("X has an unknown number of columns. Call X.compute_chunk_sizes().")


def cut(collection: Any) -> Blocks:
    """Return the blocks of a Dask collection. Anything else is one block."""
    if isinstance(collection, dd.DataFrame | dd.Series):
        tasks = collection.to_delayed()
        return Blocks(tasks, [math.nan] * len(tasks))
    if not isinstance(collection, da.Array):
        return Blocks([dask.delayed(as_array(collection), traverse=False)], [len(collection)])
    whole_rows = collection.rechunk(dict.fromkeys(range(1, collection.ndim), -1))
    return Blocks(whole_rows.to_delayed().ravel().tolist(), list(whole_rows.chunks[0]))


def measure(*collections: Blocks) -> None:
    """Fill in the lengths that are unknown, which costs a pass."""
    unknown = [blocks for blocks in collections if math.isnan(sum(blocks.lengths))]
    job = share(count_rows)
    counts = iter(compute(*(call(job, task) for blocks in unknown for task in blocks.tasks)))
    for blocks in unknown:
        blocks.lengths[:] = itertools.islice(counts, len(blocks.tasks))


def count_rows(block: Any) -> int:
    return block.shape[0]


def recut(blocks: Blocks, lengths: list[int]) -> list[Delayed]:
    """Return the same rows as NumPy arrays of these lengths, none of which is zero."""
    starts, job, tasks = np.cumsum([0, *blocks.lengths]), share(_join), []
    for start, stop in itertools.pairwise(np.cumsum([0, *lengths])):
        spanned = range(starts.searchsorted(start, "right") - 1, starts.searchsorted(stop))
        pieces = [blocks.tasks[b] for b in spanned if blocks.lengths[b]]
        tasks.append(call(job, start - starts[spanned[0]], stop - start, *pieces))
    return tasks


def _join(n_skipped: int, n_rows: int, *pieces: Any) -> np.ndarray:
    first, *others = map(as_array, pieces)
    return np.concatenate([rows[:n_rows] for rows in (first[n_skipped:], *others)])[:n_rows]
