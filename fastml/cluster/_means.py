"""Two ways to the means of the clusters: a quick one, and one for centres that outweigh X."""

import functools
from typing import Any

import numpy as np
from scipy.sparse import issparse

from fastml._kernels.cluster import sparse_columns
from fastml._kernels.cluster.distances import LANES, squared_steps
from fastml._kernels.cluster.means import NO_CLUSTER, Moves, average, list_moves, new_sums
from fastml._kernels.cluster.sparse_distances import Csr, as_csr
from fastml._support.threads import run_blocks
from fastml.cluster._rows import Rows

# Moves are listed so many at a time: a list of all would outweigh narrow rows.
LISTED_MOVES = 2**13
# A task averages so many values of the centres.
BLOCK_VALUES = 2**18


def is_wide(X: Any, n_clusters: int) -> bool:
    """Tell whether running sums, with their four copies of the centres, would outweigh X."""
    return issparse(X) and 2 * n_clusters * X.shape[1] > X.nnz


class RunningMeans:
    """Sums that follow the rows that change cluster. The centres are float64, in C order."""

    def __init__(self, rows: Rows, weights: np.ndarray, centres: np.ndarray) -> None:
        self._rows, self._weights = rows, weights
        self.centres = np.array(centres, np.float64, order="C")
        self._sums = new_sums(len(centres), rows.frame.origin)
        self._summed_as = np.full(rows.n_rows, NO_CLUSTER, np.int32)
        self._listed = np.empty(LISTED_MOVES, np.uintp), np.empty(LISTED_MOVES, np.int32)

    def regroup(self, labels: np.ndarray) -> bool:
        """Count each row towards the cluster that `labels` names. Tell whether any has changed."""
        (moved, sources), start, changed = self._listed, 0, False
        while start < len(labels):
            count, start = list_moves(labels, self._summed_as, start, moved, sources)
            self._rows.move(Moves(moved[:count], sources, labels, self._weights), self._sums)
            changed |= count > 0
        return changed

    def empty_clusters(self) -> np.ndarray:
        """Return the clusters that have no weight."""
        return (self._sums.sizes == 0).nonzero()[0]

    def sizes_and_weights(self) -> tuple[np.ndarray, np.ndarray]:
        """Return how many rows of each cluster have weight, and how much together."""
        sizes = self._sums.sizes.copy()
        return sizes, self._sums.weights.sum(axis=1) * (sizes > 0)

    def move_centres(self) -> np.ndarray:
        """Put each centre on its cluster's mean, and return the squared steps."""
        old, self.centres = self.centres, np.empty_like(self.centres)
        average(self._sums, self.centres)
        return squared_steps(old, self.centres)

    def round_centres(self) -> np.ndarray:
        """Round the centres to float32, and return the squared steps."""
        old, self.centres = self.centres, self.centres.astype(np.float32).astype(np.float64)
        return squared_steps(old, self.centres)


class ColumnMeans:
    """The same for wide sparse rows, with one copy of the centres: in X's dtype, in F order."""

    def __init__(self, rows: Rows, weights: np.ndarray, centres: np.ndarray) -> None:
        self._X: Any = rows.X
        self._weights = weights
        self.centres = np.array(centres, rows.X.dtype, order="F")
        self._labels = np.full(rows.n_rows, NO_CLUSTER, np.int32)

    @functools.cached_property
    def _columns(self) -> Csr:
        """Built late, when the initial centres have been freed."""
        return as_csr(self._X.tocsc())

    def regroup(self, labels: np.ndarray) -> bool:
        changed = not np.array_equal(labels, self._labels)
        self._labels[:] = labels
        self._totals = np.bincount(labels, self._weights, len(self.centres))
        return changed

    def empty_clusters(self) -> np.ndarray:
        return (self._totals == 0).nonzero()[0]

    def move_centres(self) -> np.ndarray:
        n_clusters, n_features = self.centres.shape
        members = sparse_columns.as_members(self._labels, self._weights, self._totals)
        columns = self._columns

        def task(start: int, stop: int) -> np.ndarray:
            sums, steps = np.zeros((2, n_clusters + LANES)), np.zeros(n_clusters + LANES)
            block = self.centres.T[start:stop]
            sparse_columns.average(columns, start, members, block, sums, steps)
            return steps[:n_clusters]

        # The steps are rounded block by block, so the blocks follow the shape alone.
        return np.sum(run_blocks(task, n_features, max(BLOCK_VALUES // n_clusters, 256)), axis=0)

    def round_centres(self) -> np.ndarray:
        return np.zeros(len(self.centres))
