"""Drawing rows from all chunks alike, however those are sorted."""

from typing import Any, NamedTuple

import numpy as np
from dask.delayed import Delayed

from fastml.dask._chunks import Chunk, Chunks, stack_rows
from fastml.dask._tasks import call, share


class Sample(NamedTuple):
    X: Any
    y: Any  # an array, or None
    weights: np.ndarray | None


def draw_sample(chunks: Chunks, size: int, seed: int) -> Delayed:
    """Return a task that gives a `Sample` of distinct rows, or of all if there are no more.

    Rows with weights are drawn by them, with replacement, and then count alike.
    """
    random = np.random.default_rng(seed)
    if size >= chunks.n_rows:
        counts = np.array(chunks.lengths)
    elif chunks.weights is None:
        ends = np.cumsum(chunks.lengths)
        drawn = ends.searchsorted(random.choice(chunks.n_rows, size, replace=False), "right")
        counts = np.bincount(drawn, minlength=len(ends))
    else:
        counts = random.multinomial(size, chunks.totals / chunks.totals.sum())
    job = share(_draw_rows, seed, size >= chunks.n_rows)
    pieces = [call(job, task, n) for task, n in zip(chunks.tasks, counts, strict=True) if n]
    return call(share(_join_pieces), *pieces)


def _draw_rows(chunk: Chunk, count: int, seed: int, takes_all: bool) -> Sample:
    if takes_all:
        return Sample(chunk.X, chunk.y, chunk.weights)
    random, weights = np.random.default_rng([seed, 1 + chunk.number]), chunk.weights
    chances = None if weights is None else weights / weights.sum()
    rows = np.sort(random.choice(chunk.X.shape[0], count, weights is not None, chances))
    return Sample(chunk.X[rows], None if chunk.y is None else chunk.y[rows], None)


def _join_pieces(*pieces: Sample) -> Sample:
    fields = zip(*pieces, strict=True)
    return Sample(*(None if field[0] is None else stack_rows(list(field)) for field in fields))
