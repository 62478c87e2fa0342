"""Cutting Dask's collections into blocks of whole rows, and making those of X and y agree."""

import itertools
import math
import uuid
from collections.abc import Iterator
from typing import Any, NamedTuple

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
from dask.base import collections_to_expr
from dask.core import flatten
from dask.delayed import Delayed
from dask.highlevelgraph import HighLevelGraph
from dask.optimization import cull
from distributed import futures_of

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
    if not X.shape[1]:
        raise ValueError("X has 0 features, but at least 1 is required.")


def cut(*collections: Any) -> list[Blocks]:
    """Return the blocks of each Dask collection. Anything else is one block."""
    frames = [own for own in collections if isinstance(own, dd.DataFrame | dd.Series)]
    arrays = [_in_whole_rows(own) for own in collections if isinstance(own, da.Array)]
    of_frames = (Blocks(tasks, [math.nan] * len(tasks)) for tasks in _joint_tasks(frames))
    of_arrays = map(Blocks, _joint_tasks(arrays), (list(own.chunks[0]) for own in arrays))

    def blocks_of(collection: Any) -> Blocks:
        if isinstance(collection, dd.DataFrame | dd.Series):
            return next(of_frames)
        if isinstance(collection, da.Array):
            return next(of_arrays)
        return Blocks([dask.delayed(as_array(collection), traverse=False)], [len(collection)])

    return list(map(blocks_of, collections))


def _in_whole_rows(array: da.Array) -> da.Array:
    return array.rechunk(dict.fromkeys(range(1, array.ndim), -1))


def _joint_tasks(collections: list[Any]) -> Iterator[list[Delayed]]:
    """Optimise as `dask.compute` would, so that X and y share the steps that they have in common.

    With `to_delayed` each would get a shuffle of its own, and their rows would no longer match.
    """
    plan = collections_to_expr(collections).optimize()
    # The plan leaves out chunks that the workers hold already. Their futures keep them there.
    graph = {future.key: future for future in futures_of(collections)} | dict(plan.__dask_graph__())
    for nested in plan.__dask_keys__():
        keys, layer = list(flatten(nested)), f"blocks-{uuid.uuid4().hex}"
        own = HighLevelGraph.from_collections(layer, cull(graph, keys)[0])
        yield [Delayed(key, own, layer=layer) for key in keys]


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
