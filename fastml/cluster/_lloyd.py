"""Lloyd's iteration: label the rows, move each centre to the mean of its rows, and repeat."""

import numpy as np

from fastml._kernels.cluster.bounds import note_steps
from fastml.cluster._means import ColumnMeans, RunningMeans, is_wide
from fastml.cluster._rows import Rows


class Lloyd:
    """One run from given centres. `labels` always names each row's nearest of `centres`."""

    # Whether the last step began with the same labels as the one before it.
    settled = False

    def __init__(self, rows: Rows, weights: np.ndarray, centres: np.ndarray) -> None:
        self._rows, self._weights = rows, weights
        means = ColumnMeans if is_wide(rows.X, len(centres)) else RunningMeans
        self._means: ColumnMeans | RunningMeans = means(rows, weights, centres)
        self._assignment = rows.new_assignment(len(centres))
        self.labels = self._assignment.labels
        self._n_doubtful = rows.assign(self.centres, self._assignment, rows.n_rows)

    @property
    def centres(self) -> np.ndarray:
        """The centres, which the next step may overwrite."""
        return self._means.centres

    def step(self) -> float:
        """Move the centres to the means and relabel the rows. Return the sum of squared steps."""
        self.settled = not self._means.regroup(self.labels)
        empty = self._means.empty_clusters()
        if len(empty):
            self._lend_rows_to(empty)
        squared_steps = self._means.move_centres()
        if len(empty):
            self._means.regroup(self.labels)
        return self._relabel(squared_steps)

    def round_centres(self) -> None:
        """Round the centres to float32, and relabel the rows."""
        self._relabel(self._means.round_centres())

    def inertia(self) -> float:
        """Return the inertia of the current centres."""
        return self._rows.inertia(self._weights, self.centres, self.labels)

    def _relabel(self, squared_steps: np.ndarray) -> float:
        shift = note_steps(squared_steps, self._rows.scale, self._assignment)
        self._n_doubtful = self._rows.assign(self.centres, self._assignment, self._n_doubtful)
        return shift

    def _lend_rows_to(self, empty: np.ndarray) -> None:
        """Count one of the rows farthest from their centres towards each empty cluster."""
        distances = self._rows.own_distances(self.centres, self.labels)
        distances[self._weights == 0] = 0
        if not distances.any():
            return  # there are fewer distinct rows than clusters
        farthest = np.argpartition(distances, -len(empty))[::-1][: len(empty)].copy()
        labels = self.labels.copy()
        labels[farthest] = empty
        self._means.regroup(labels)
