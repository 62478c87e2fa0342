"""Lloyd's iteration: label the rows, move each centre to the mean of its rows, and repeat."""

import numpy as np

from fastml._kernels.cluster.bounds import Assignment, measure_steps
from fastml._kernels.cluster.means import NO_CLUSTER, Moves, average, new_sums
from fastml.cluster._rows import Rows


class Lloyd:
    """One run from given centres. Call `relabel` and `recentre` in turn."""

    def __init__(self, rows: Rows, weights: np.ndarray, centres: np.ndarray) -> None:
        self.rows, self.weights, self.centres = rows, weights, centres
        self.labels = np.zeros(rows.n_rows, np.int32)
        self._assignment = Assignment(self.labels, np.zeros(rows.n_rows))
        self._steps, self._losses = np.zeros((2, len(centres)))
        self._sums = new_sums(len(centres), rows.origin)
        self._summed_as = np.full(rows.n_rows, NO_CLUSTER, np.int32)
        self._n_doubtful = self._n_moved = rows.n_rows

    def relabel(self) -> int:
        """Give each row its nearest centre. Return how many labels changed."""
        self._n_doubtful, n_moved = self.rows.assign(
            self.centres, self._losses, self._assignment, self._n_doubtful
        )
        self._n_moved = max(self._n_moved, n_moved)
        return n_moved

    def recentre(self) -> np.ndarray:
        """Return the mean of each cluster."""
        self._sum_as(self.labels)
        if not self._sums.sizes.all():
            self._fill_empty_clusters()
        means = np.empty_like(self.centres)
        average(self._sums, means)
        return means

    def move_to(self, centres: np.ndarray) -> float:
        """Replace the centres. Return the sum of their squared steps."""
        shift = measure_steps(self.centres, centres, self._steps, self._losses)
        self.centres = centres
        return shift

    def inertia(self) -> float:
        """Return the weighted sum of squared distances from the rows to their centres."""
        return float((self.rows.own_distances(self.centres, self.labels) * self.weights).sum())

    def _sum_as(self, labels: np.ndarray) -> None:
        self.rows.move(Moves(self.weights, self._summed_as, labels), self._sums, self._n_moved)
        self._summed_as[:], self._n_moved = labels, 0

    def _fill_empty_clusters(self) -> None:
        """Lend each empty cluster one of the rows that lie farthest from their centres."""
        empty = np.flatnonzero(self._sums.sizes == 0)
        distances = self.rows.own_distances(self.centres, self.labels) * (self.weights > 0)
        if distances.any():  # or else there are fewer distinct rows than clusters
            labels = self.labels.copy()
            labels[np.argpartition(distances, -len(empty))[::-1][: len(empty)]] = empty
            self._sum_as(labels)
