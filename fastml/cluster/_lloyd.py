"""Lloyd's iteration: label the rows, move each centre to the mean of its rows, and repeat."""

import numpy as np

from fastml._kernels.cluster.bounds import measure_steps, new_assignment
from fastml._kernels.cluster.means import NO_CLUSTER, Moves, average, new_sums
from fastml.cluster._rows import Rows

# Moves are listed for so many rows at a time: a list of all would outweigh narrow rows.
LISTED_ROWS = 2**17


def inertia(rows: Rows, weights: np.ndarray, centres: np.ndarray, labels: np.ndarray) -> float:
    """Return the weighted sum of squared distances from the rows to their centres."""
    distances = rows.own_distances(centres, labels)
    distances *= weights
    return float(distances.sum())


class Lloyd:
    """One run from given centres. `labels` always names each row's nearest of `centres`."""

    def __init__(self, rows: Rows, weights: np.ndarray, centres: np.ndarray) -> None:
        self._rows, self._weights, self.centres = rows, weights, centres
        self._assignment = new_assignment(rows.n_rows, len(centres))
        self.labels = self._assignment.labels
        self._sums = new_sums(len(centres), rows.frame.origin)
        self._summed_as = np.full(rows.n_rows, NO_CLUSTER, np.int32)
        self._n_doubtful = rows.assign(centres, self._assignment, rows.n_rows)
        self._assignment.moved.fill(True)

    @property
    def settled(self) -> bool:
        """Whether the last step of the centres left every label as it was."""
        return not self._assignment.moved.any()

    def means(self) -> np.ndarray:
        """Return the mean of each cluster. Call it once between steps."""
        for first in range(0, len(self.labels), LISTED_ROWS):
            moved = self._assignment.moved[first : first + LISTED_ROWS].nonzero()[0]
            self._add_up(first + moved, self.labels)
        lent = None if self._sums.sizes.all() else self._lend_to_empty_clusters()
        means = np.empty_like(self.centres)
        average(self._sums, means)
        if lent is not None:
            self._add_up(lent, self.labels)
        return means

    def step_to(self, centres: np.ndarray) -> float:
        """Move the centres and relabel the rows. Return the sum of the squared steps."""
        assignment = self._assignment
        shift = measure_steps(self.centres, centres, self._rows.frame.scale, assignment.losses)
        self.centres = centres
        assignment.moved.fill(False)
        self._n_doubtful = self._rows.assign(centres, assignment, self._n_doubtful)
        return shift

    def inertia(self) -> float:
        """Return the inertia of the current centres."""
        return inertia(self._rows, self._weights, self.centres, self.labels)

    def _add_up(self, moved: np.ndarray, labels: np.ndarray) -> None:
        """Move some rows into the sums of the clusters that `labels` (n,) names."""
        self._rows.move(
            Moves(moved.view(np.uintp), self._summed_as, labels, self._weights), self._sums
        )
        self._summed_as[moved] = labels[moved]

    def _lend_to_empty_clusters(self) -> np.ndarray | None:
        """Give each empty cluster one of the rows farthest from their centres, and return those."""
        empty = np.flatnonzero(self._sums.sizes == 0)
        distances = self._rows.own_distances(self.centres, self.labels)
        distances[self._weights == 0] = 0
        if not distances.any():
            return None  # there are fewer distinct rows than clusters
        farthest = np.argpartition(distances, -len(empty))[::-1][: len(empty)].copy()
        labels = self.labels.copy()
        labels[farthest] = empty
        self._add_up(farthest, labels)
        return farthest
