"""The passes that k-means makes over dense rows, spread over the thread pool."""

import functools
from collections.abc import Callable

import numpy as np

from fastml._kernels.cluster import distances, means, nearest, seeding
from fastml._kernels.cluster.bounds import Assignment, new_assignment
from fastml._kernels.cluster.distances import STRIP
from fastml._kernels.cluster.means import Moves, Sums
from fastml._kernels.cluster.nearest import SketchedRows
from fastml._kernels.cluster.sketch import (
    CentreSketch,
    Frame,
    frame_around,
    sketch_centres,
    sketch_rows,
)
from fastml._kernels.primitives.machine import aligned_zeros
from fastml._kernels.spatial.tiles import empty_tiles, fill_tiles
from fastml._support.threads import run_blocks
from fastml.cluster._tasks import LONGEST_TASK, spread, spread_moves

# The values that are sketched at a time. A block's sketch then fits the second cache.
BLOCK_VALUES = 2**18


class DenseRows:
    """Rows in a C-contiguous array."""

    def __init__(self, X: np.ndarray) -> None:
        self.X = X
        self.n_rows, self.row_length = X.shape
        self._block_rows = 1 + BLOCK_VALUES // (self.row_length + STRIP)

    @functools.cached_property
    def frame(self) -> Frame:
        """An origin amid the rows, and a scale that suits their spread."""
        return frame_around(self.X)

    def variance(self) -> float:
        """Return the mean of the columns' variances."""
        return self._survey[1]

    def take(self, indices: np.ndarray) -> np.ndarray:
        """Return some rows as centres."""
        return self.X[indices].astype(np.float64, copy=False)

    def trial_of(self, lanes: np.ndarray) -> Callable[..., None]:
        """Return the kernel that tries these rows as centres, lacking its last three arguments."""
        points = aligned_zeros((self.row_length, len(lanes)), np.float64)
        points[:] = self.X[lanes].T
        return functools.partial(seeding.try_candidates, self.X, points)

    def assign(self, centres: np.ndarray, assignment: Assignment, n_doubtful: int) -> int:
        """Update an assignment. Return how many rows were in doubt, given a guess at that."""
        sketch = sketch_centres(centres, self.frame)
        task = functools.partial(_assign_block, self._survey[0], sketch, assignment)
        return sum(spread(task, self.n_rows, self.n_rows + n_doubtful * _row_work(sketch)))

    def nearest(self, centres: np.ndarray) -> np.ndarray:
        """Return each row's nearest centre, without keeping a sketch of all the rows."""
        frame = frame_around(centres)
        sketch = sketch_centres(centres, frame)

        def task(start: int, stop: int) -> np.ndarray:
            block, assignment = (
                _unsketched(self.X[start:stop]),
                new_assignment(stop - start, len(centres)),
            )
            sketch_rows(block.exact, frame, block.sketch, np.zeros(self.row_length + STRIP))
            _assign_block(block, sketch, assignment, 0, stop - start)
            return assignment.labels

        block_rows = min(self._block_rows, 1 + LONGEST_TASK // _row_work(sketch))
        return np.concatenate(run_blocks(task, self.n_rows, max(block_rows, nearest.GROUP)))

    def move(self, moves: Moves, sums: Sums) -> None:
        """Apply moves to the clusters' sums."""
        spread_moves(functools.partial(means.move_rows, self.X), moves, sums, self.row_length)

    def own_distances(self, centres: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """Return each row's squared distance to the centre that `labels` names."""
        out = np.empty(self.n_rows)

        def task(start: int, stop: int) -> None:
            distances.measure_own(self.X[start:stop], centres, labels[start:stop], out[start:stop])

        spread(task, self.n_rows, self.n_rows * (self.row_length + 8))
        return out

    def measure_all(self, centres: np.ndarray, out: np.ndarray) -> None:
        """Write the distances from all rows to all centres into `out` (n, k)."""
        tiles = empty_tiles(len(centres), self.row_length, np.float64)
        fill_tiles(centres, np.zeros(self.row_length), tiles)

        def task(start: int, stop: int) -> None:
            distances.measure_all(self.X[start:stop], tiles, out[start:stop])

        spread(task, self.n_rows, self.n_rows * (tiles.size / 8 + 4 * len(centres)))

    @functools.cached_property
    def _survey(self) -> tuple[SketchedRows, float]:
        """The sketch and the variance, which one pass gives."""
        rows, frame = _unsketched(self.X), self.frame

        def task(start: int, stop: int) -> np.ndarray:
            totals = np.zeros(self.row_length + STRIP)
            totals[-1] = sketch_rows(self.X[start:stop], frame, rows.sketch[start:stop], totals)
            return totals

        with np.errstate(over="ignore", invalid="ignore"):  # the caller then changes the units
            moments = sum(run_blocks(task, self.n_rows, max(self._block_rows, 64))) / self.n_rows
            return rows, float(moments[-1] - np.square(moments[:-1]).sum()) / self.row_length


def _unsketched(X: np.ndarray) -> SketchedRows:
    return SketchedRows(X, np.empty((len(X), X.shape[1] + 1), np.float32))


def _row_work(centres: CentreSketch) -> int:
    n_tiles, length, _ = centres.tiles.shape
    return n_tiles * (length + 5) + 50


def _assign_block(
    rows: SketchedRows, centres: CentreSketch, assignment: Assignment, start: int, stop: int
) -> int:
    doubtful = np.empty(stop - start + nearest.GROUP, np.uint64)
    scores = aligned_zeros((nearest.GROUP, len(centres.tiles) * STRIP), np.float32)
    return nearest.assign(rows, centres, assignment, (start, stop), doubtful, scores)
