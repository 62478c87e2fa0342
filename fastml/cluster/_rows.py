"""The passes that k-means makes over dense or sparse rows, spread over the thread pool.

No answer depends on where the blocks are cut, so their sizes follow the work alone.
"""

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from scipy.sparse import issparse

from fastml._kernels.cluster import distances, means, nearest
from fastml._kernels.cluster.bounds import Assignment
from fastml._kernels.cluster.means import Moves, Sums
from fastml._kernels.spatial.tiles import empty_tiles, fill_tiles
from fastml._support.config import thread_count
from fastml._support.threads import run_blocks

Result = TypeVar("Result")

# Work is counted roughly in CPU cycles. Less than this is not worth waking a thread for,
SHORTEST_TASK = 300_000
# and more than this would keep Ctrl-C waiting.
LONGEST_TASK = 100_000_000
ORIGIN_SAMPLE = 15


def spread(task: Callable[[int, int], Result], size: int, work: float) -> list[Result]:
    """Call `task(start, stop)` on blocks of `range(size)`, which takes `work` cycles in all."""
    if work < 2 * SHORTEST_TASK:
        return [task(0, size)]
    # Several blocks for each thread even out their speeds, where the work pays for them.
    per_thread = min(8, 1 + int(work / (10 * SHORTEST_TASK)))
    n_blocks = min(thread_count() * per_thread, int(work / SHORTEST_TASK))
    return run_blocks(task, size, -(-size // max(n_blocks, int(work / LONGEST_TASK))))


def as_rows(X: Any) -> "Rows":
    """Wrap a validated array or CSR matrix."""
    if issparse(X):
        raise NotImplementedError
    return DenseRows(X)


class Rows(ABC):
    """A validated X. Centres are always dense, C-contiguous float64."""

    def __init__(self, X: Any) -> None:
        self.X = X
        self.n_rows, self.n_features = X.shape
        self.row_length = X.size / self.n_rows  # the values that a row stores


class DenseRows(Rows):
    """Rows in a C-contiguous array."""

    @functools.cached_property
    def origin(self) -> np.ndarray:
        """A point (1, d) amid the rows. Unlike a mean, it needs no pass and ignores outliers."""
        sample = np.sort(self.X[:: -(-self.n_rows // ORIGIN_SAMPLE)], axis=0)
        return sample[None, len(sample) // 2].astype(np.float64)

    def take(self, indices: np.ndarray) -> np.ndarray:
        return self.X[indices].astype(np.float64, copy=False)

    def assign(
        self, centres: np.ndarray, losses: np.ndarray, assignment: Assignment, n_doubtful: int
    ) -> tuple[int, int]:
        sketch = nearest.sketch(centres, self.origin)

        def task(start: int, stop: int) -> tuple[int, int]:
            block = Assignment(assignment.labels[start:stop], assignment.slack[start:stop])
            scratch = nearest.new_scratch(stop - start, sketch)
            return nearest.assign(self.X[start:stop], sketch, losses, block, scratch)

        work = 2 * self.n_rows + n_doubtful * (len(centres) + 16) * (self.n_features + 16) / 16
        doubtful, moved = zip(*spread(task, self.n_rows, work), strict=True)
        return sum(doubtful), sum(moved)

    def move(self, moves: Moves, sums: Sums, n_moved: int) -> None:
        task = functools.partial(means.move_rows, self.X, moves, sums)
        spread(task, len(sums.sizes), n_moved * self.n_features * (self.n_features > 32))

    def own_distances(self, centres: np.ndarray, labels: np.ndarray) -> np.ndarray:
        out = np.empty(self.n_rows)

        def task(start: int, stop: int) -> None:
            distances.measure_own(self.X[start:stop], centres, labels[start:stop], out[start:stop])

        spread(task, self.n_rows, self.n_rows * (self.n_features + 8))
        return out

    def all_distances(self, centres: np.ndarray) -> np.ndarray:
        out = np.empty((self.n_rows, len(centres)), self.X.dtype)
        tiles = empty_tiles(*centres.shape, np.float64)
        fill_tiles(centres, np.zeros(self.n_features), tiles)

        def task(start: int, stop: int) -> None:
            distances.measure_all(self.X[start:stop], tiles, out[start:stop])

        spread(task, self.n_rows, self.n_rows * (tiles.size / 8 + 4 * len(centres)))
        return out
