"""The passes that k-means makes over dense rows, spread over the thread pool."""

import functools
from typing import Any

import numpy as np

from fastml._kernels.cluster import distances, means, nearest
from fastml._kernels.cluster.bounds import Assignment, new_assignment
from fastml._kernels.cluster.distances import LANES, STRIP, as_tiles, whole_strips
from fastml._kernels.cluster.means import Moves, Sums
from fastml._kernels.cluster.nearest import SketchedRows, block_rows, row_work, unsketched
from fastml._kernels.cluster.neighbourhoods import (
    NO_NEIGHBOURHOODS,
    Neighbourhoods,
    empty_neighbourhoods,
    list_neighbours,
)
from fastml._kernels.cluster.sketch import (
    Frame,
    frame_around,
    sketch_centres,
    sketch_rows,
)
from fastml._kernels.primitives.machine import aligned_zeros
from fastml._support.threads import run_blocks
from fastml.cluster._dense_queries import nearest_centres
from fastml.cluster._tasks import spread, spread_moves

# Neighbourhoods pay from this many centres, up to this many features, and from so many rows in
# doubt for each centre.
MANY_CENTRES, FEW_FEATURES, ROWS_PER_NEIGHBOURHOOD = 4 * STRIP, 4, 64
# Leads pay from this many features.
MANY_FEATURES = 128


class DenseRows:
    """Rows in a C-contiguous array."""

    def __init__(self, X: np.ndarray) -> None:
        self.X = X
        self.n_rows, self.row_length = X.shape
        self.weight_dtype = X.dtype  # wider weights would outweigh narrow rows
        self._block_rows = block_rows(X)

    @functools.cached_property
    def frame(self) -> Frame:
        """An origin amid the rows, and a scale that suits their spread."""
        return frame_around(self.X)

    @property
    def scale(self) -> float:
        """The factor that brings the rows' spread near 1."""
        return self.frame.scale

    def variance(self) -> float:
        """Return the mean of the columns' variances."""
        return self._survey[1]

    def take(self, indices: np.ndarray) -> np.ndarray:
        """Return some rows as centres."""
        return self.X[indices]

    def for_seeding(self, n_points: int) -> tuple[Any, Any]:
        """Return the first two arguments of `choose_centres`, with room for so many points."""
        return (self.X, aligned_zeros((self.row_length, LANES), np.float64)), None

    def new_assignment(self, n_clusters: int) -> Assignment:
        """Return an assignment, with leads if they pay and are no larger than X."""
        with_leads = self.row_length >= max(MANY_FEATURES, whole_strips(n_clusters))
        return new_assignment(self.n_rows, n_clusters, with_leads)

    def assign(self, centres: np.ndarray, assignment: Assignment, n_doubtful: int) -> int:
        """Update an assignment. Return how many rows were in doubt, given a guess at that."""
        rows, sketch = self._survey[0], sketch_centres(centres, self.frame)
        is_first = not assignment.losses[0]  # then there are no labels to confirm
        around = NO_NEIGHBOURHOODS if is_first else self._neighbourhoods(centres, n_doubtful)
        task = functools.partial(nearest.assign, rows, sketch, around, assignment)
        work, most_work = (self.n_rows + n * row_work(centres) for n in (n_doubtful, self.n_rows))
        return sum(spread(task, self.n_rows, work, most_work))

    def _neighbourhoods(self, centres: np.ndarray, n_doubtful: int) -> Neighbourhoods:
        """List each centre's neighbours, if that would confirm enough labels to repay it."""
        is_crowded = len(centres) >= MANY_CENTRES and self.row_length <= FEW_FEATURES
        if not is_crowded or n_doubtful < ROWS_PER_NEIGHBOURHOOD * len(centres):
            return NO_NEIGHBOURHOODS
        around = empty_neighbourhoods(centres, self.frame.scale)

        def task(start: int, stop: int) -> None:
            list_neighbours(around, np.empty(STRIP, np.uint32), np.empty(STRIP), start, stop)

        spread(task, len(centres), 16 * len(centres) ** 2)
        return around

    def nearest(self, centres: np.ndarray) -> np.ndarray:
        """Return each row's nearest centre."""
        return nearest_centres(self.X, centres)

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

    def inertia(self, weights: np.ndarray, centres: np.ndarray, labels: np.ndarray) -> float:
        """Return the weighted sum of those distances."""

        def task(start: int, stop: int) -> float:
            out = np.empty(stop - start)
            distances.measure_own(self.X[start:stop], centres, labels[start:stop], out)
            out *= weights[start:stop]
            return float(out.sum())

        # These sums are rounded block by block, so the blocks follow the shape alone.
        return sum(run_blocks(task, self.n_rows, max(self._block_rows, 64)))

    def measure_all(self, centres: np.ndarray, out: np.ndarray) -> None:
        """Write the distances from all rows to all centres into `out` (n, k)."""
        tiles = as_tiles(centres, np.float64)

        def task(start: int, stop: int) -> None:
            for first in range(start, stop, self._block_rows):
                block = slice(first, min(first + self._block_rows, stop))
                widened = self.X[block].astype(np.float64, copy=False)  # once, not for each tile
                distances.measure_all(widened, tiles, out[block])

        spread(task, self.n_rows, self.n_rows * (tiles.size / 8 + 4 * len(centres)))

    @functools.cached_property
    def _survey(self) -> tuple[SketchedRows, float]:
        """The sketch and the variance, which one pass gives."""
        rows, frame = unsketched(self.X), self.frame

        def task(start: int, stop: int) -> tuple[float, np.ndarray]:
            totals = np.zeros(self.row_length + STRIP)
            return sketch_rows(self.X[start:stop], frame, rows.sketch[start:stop], totals), totals

        # These sums are rounded block by block, so the blocks follow the shape alone.
        parts = run_blocks(task, self.n_rows, max(self._block_rows, 64))
        with np.errstate(over="ignore", invalid="ignore"):  # the caller then changes the units
            scatter, mean = (sum(part) / self.n_rows for part in zip(*parts, strict=True))
            return rows, float(scatter - np.square(mean).sum()) / self.row_length
