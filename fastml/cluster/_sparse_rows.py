"""The passes that k-means makes over sparse rows. `DenseRows` describes the methods."""

import functools
from typing import Any

import numpy as np

from fastml._kernels.cluster import sparse, sparse_columns
from fastml._kernels.cluster.bounds import Assignment, new_assignment
from fastml._kernels.cluster.means import Moves, Sums
from fastml._kernels.cluster.sketch import Frame, scale_for
from fastml._kernels.cluster.sparse_distances import as_csr, empty_table, table_of_centres
from fastml.cluster._tasks import spread, spread_moves


class SparseRows:
    """Rows in a CSR matrix without duplicate entries."""

    def __init__(self, X: Any) -> None:
        self.X = X
        self.n_rows = X.shape[0]
        self.row_length = X.nnz / self.n_rows
        self.weight_dtype = np.dtype(np.float64)
        self._csr = as_csr(X)

    @functools.cached_property
    def scale(self) -> float:
        values = self._csr.values
        return scale_for(float(max(values.max(initial=0), -values.min(initial=0))))

    @functools.cached_property
    def frame(self) -> Frame:
        return Frame(np.zeros((1, self.X.shape[1])), self.scale)

    def variance(self) -> float:
        n_features = self.X.shape[1]
        scatter = sparse_columns.scatter(self._csr, *np.zeros((2, n_features)))
        return float(scatter) / self.n_rows / n_features

    def take(self, indices: np.ndarray) -> np.ndarray:
        return self.X[indices].toarray()

    def for_seeding(self, n_points: int) -> tuple[Any, Any]:
        return None, (self._csr, empty_table(n_points, self.X.shape[1], self.X.dtype))

    def new_assignment(self, n_clusters: int) -> Assignment:
        return new_assignment(self.n_rows, n_clusters)

    def assign(self, centres: np.ndarray, assignment: Assignment, n_doubtful: int) -> int:
        table, scale = table_of_centres(centres, n_doubtful * self.row_length), self.scale

        def task(start: int, stop: int) -> int:
            buffers = np.empty(stop - start, np.uint64), np.empty(len(centres))
            return sparse.assign(self._csr, table, scale, assignment, start, *buffers)

        work, most_work = (n * self._row_work(centres) for n in (n_doubtful, self.n_rows))
        return sum(spread(task, self.n_rows, self.n_rows + work, most_work))

    def nearest(self, centres: np.ndarray) -> np.ndarray:
        assignment = self.new_assignment(len(centres))
        self.assign(centres, assignment, self.n_rows)
        return assignment.labels

    def move(self, moves: Moves, sums: Sums) -> None:
        spread_moves(functools.partial(sparse.move_rows, self._csr), moves, sums, self.row_length)

    def own_distances(self, centres: np.ndarray, labels: np.ndarray) -> np.ndarray:
        out = np.empty(self.n_rows)
        task = functools.partial(
            sparse.measure_own, self._csr, table_of_centres(centres, self.X.nnz), labels, out
        )
        spread(task, self.n_rows, self.n_rows * (self.row_length + 2) * 10)
        return out

    def inertia(self, weights: np.ndarray, centres: np.ndarray, labels: np.ndarray) -> float:
        distances = self.own_distances(centres, labels)
        distances *= weights
        return float(distances.sum())

    def measure_all(self, centres: np.ndarray, out: np.ndarray) -> None:
        table = table_of_centres(centres, self.X.nnz)

        def task(start: int, stop: int) -> None:
            sparse.measure_all(self._csr, table, out[start:stop], start)

        spread(task, self.n_rows, self.n_rows * self._row_work(centres))

    def _row_work(self, centres: np.ndarray) -> float:
        return (self.row_length + 4) * (len(centres) + 8)
