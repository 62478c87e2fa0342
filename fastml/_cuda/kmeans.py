"""k-means: the rows of a fit stay on the card, and only centres cross in each iteration."""

import numpy as np

from fastml._cuda.arrays import Rows, as_columns, float_of, in_batches, sum_of_parts
from fastml._cuda.card import empty, launch, require_room, upload
from fastml._kernels.cuda import Array
from fastml._kernels.cuda import kmeans as kernels

# The chunks follow the shape alone, as they decide the rounding. Together their tables of sums
# have at most so many values.
MOST_CHUNKS, LEAST_CHUNK_ROWS, MOST_SUMS = 4096, 256, 2**25
# A row's weight, label and distance, and its distances to the candidates of k-means++.
BYTES_BESIDE_A_ROW = 20 + 8 * kernels.TRIALS
SAMPLE_ROWS = 64


class CardRows:
    """Weighted rows on the card."""

    def __init__(self, X: Rows, weights: np.ndarray) -> None:
        dtype, (self.n_rows, self.n_features) = float_of(X), X.shape
        size = self.n_rows * (self.n_features * dtype.itemsize + BYTES_BESIDE_A_ROW)
        require_room(size, f"k-means on {self.n_rows:,} rows")
        self._X, self.columns, self.host_weights = X, as_columns(X, dtype), weights
        self.weights = upload(weights, np.float64)
        # Sums are taken around a spot amid the rows, so that an offset costs them no digits.
        sample = np.sort(X[:: max(1, self.n_rows // SAMPLE_ROWS)], axis=0)
        self.origin = sample[len(sample) // 2].astype(np.float64)

    def take(self, indices: np.ndarray) -> np.ndarray:
        return self._X[indices]

    @np.errstate(all="ignore")  # the caller looks for overflow
    def variance(self, chosen: np.ndarray) -> float:
        """Return the mean of the columns' variances, over the rows that a mask has chosen."""
        labels, own = upload(np.zeros(self.n_rows, np.int32)), empty(self.n_rows)
        sums = self.sum_clusters(upload(chosen, np.float64), labels, 1)
        label_rows(self.columns, self.origin + sums[:, :-1] / sums[:, -1:], labels, own)
        return float(own.copy_to_host().mean(where=chosen)) / self.n_features

    def sum_clusters(self, weights: Array, labels: Array, n_clusters: int) -> np.ndarray:
        """Return (k, d + 1): the weighted sums around the origin, and last those of the weights."""
        width = self.n_features + 1
        limits = MOST_CHUNKS, self.n_rows // LEAST_CHUNK_ROWS, MOST_SUMS // (n_clusters * width)
        sums = empty((max(1, min(limits)), n_clusters, width))
        arguments = self.columns, weights, labels, upload(self.origin), sums
        launch(kernels.sum_clusters, len(sums) * width, *arguments)
        return sum_of_parts(sums)


class CardLloyd:
    """One run from given centres, with the interface and the rules of `cluster/_lloyd.py`."""

    # Whether the last step began with the same labels as the one before it.
    settled = False

    def __init__(self, rows: CardRows, centres: np.ndarray) -> None:
        self._rows, self.centres = rows, np.array(centres, np.float64)
        self._labels, self._own = upload(np.full(rows.n_rows, -1, np.int32)), empty(rows.n_rows)
        self._relabel()

    @property
    def labels(self) -> np.ndarray:
        return self._labels.copy_to_host()

    def step(self) -> float:
        """Move the centres to the means and relabel the rows. Return the sum of squared steps."""
        rows, old = self._rows, self.centres
        self.settled = not self._changed
        sums = rows.sum_clusters(rows.weights, self._labels, len(old))
        if len(vacant := np.flatnonzero(sums[:, -1] == 0)):
            sums = rows.sum_clusters(rows.weights, upload(self._labels_lent_to(vacant)), len(old))
            sums[sums[:, -1] == 0] = sums[sums[:, -1].argmax()]
        self.centres = rows.origin + sums[:, :-1] / sums[:, -1:]
        self._relabel()
        return float(np.square(self.centres - old).sum())

    def round_centres(self) -> None:
        """Round the centres to float32, and relabel the rows."""
        self.centres = self.centres.astype(np.float32).astype(np.float64)
        self._relabel()

    def inertia(self) -> float:
        return float((self._own.copy_to_host() * self._rows.host_weights).sum())

    def _relabel(self) -> None:
        self._changed = label_rows(self._rows.columns, self.centres, self._labels, self._own)

    def _labels_lent_to(self, vacant: np.ndarray) -> np.ndarray:
        """Count one of the rows farthest from their centres towards each empty cluster."""
        distances, labels = self._own.copy_to_host(), self.labels
        distances[self._rows.host_weights == 0] = 0
        if distances.any():  # or else there are fewer distinct rows than clusters
            labels[np.argpartition(distances, -len(vacant))[::-1][: len(vacant)]] = vacant
        return labels


def label_rows(columns: Array, centres: np.ndarray, labels: Array, own: Array) -> bool:
    """Write each row's nearest centre and its squared distance. Tell whether a label changed."""
    changed, points = upload([0], np.int32), upload(centres.T, np.float64)
    launch(kernels.label_rows, len(labels), columns, points, labels, own, changed)
    return bool(changed.copy_to_host()[0])


class CardQueries:
    """Rows that pass through the card in batches, with the methods of rows on the CPU."""

    def __init__(self, X: Rows) -> None:
        self._X, self.n_rows = X, len(X)

    def nearest(self, centres: np.ndarray) -> np.ndarray:
        return self._labels_and_squares(centres)[0]

    def inertia(self, weights: np.ndarray, centres: np.ndarray, labels: np.ndarray) -> float:
        """The labels must be those of `nearest`."""
        return float((self._labels_and_squares(centres)[1] * weights).sum())

    def measure_all(self, centres: np.ndarray, out: np.ndarray) -> None:
        """Write the distances from all rows to all centres into `out` (n, k)."""
        points = upload(centres.T, np.float64)
        for batch, columns in in_batches(self._X, float_of(self._X), 8 * len(centres)):
            distances = empty((len(centres), columns.shape[1]))
            launch(kernels.measure_centres, columns.shape[1], columns, points, distances)
            out[batch] = distances.copy_to_host().T

    def _labels_and_squares(self, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        labels, squares = np.zeros(self.n_rows, np.int32), np.empty(self.n_rows)
        for batch, columns in in_batches(self._X, float_of(self._X), 12):
            found = upload(labels[batch]), empty(columns.shape[1])
            label_rows(columns, centres, *found)
            labels[batch], squares[batch] = (part.copy_to_host() for part in found)
        return labels, squares
