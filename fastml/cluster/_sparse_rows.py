"""The passes that k-means makes over sparse rows. `DenseRows` describes the methods."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.utils.sparsefuncs import mean_variance_axis

from fastml._kernels.cluster import sparse
from fastml._kernels.cluster.bounds import Assignment, new_assignment
from fastml._kernels.cluster.means import Moves, Sums
from fastml._kernels.cluster.sketch import Frame, scale_for
from fastml._kernels.cluster.sparse_distances import Csr, table_of_centres, table_of_rows
from fastml.cluster._tasks import spread, spread_moves


class SparseRows:
    """Rows in a CSR matrix without duplicate entries."""

    def __init__(self, X: Any) -> None:
        self.X = X
        self.n_rows = X.shape[0]
        self.row_length = X.nnz / self.n_rows
        columns = X.indices.astype(np.int32, copy=False).view(np.uint32)
        values = X.data.astype(np.float64, copy=False)
        self._csr = Csr(values, columns, X.indptr.astype(np.uint64))
        self._scale = scale_for(float(max(values.max(initial=0), -values.min(initial=0))))

    @functools.cached_property
    def frame(self) -> Frame:
        return Frame(np.zeros((1, self.X.shape[1])), self._scale)

    def variance(self) -> float:
        X = type(self.X)((self._csr.values, self.X.indices, self.X.indptr), shape=self.X.shape)
        with np.errstate(over="ignore"):  # the caller then changes the units
            return float(mean_variance_axis(X, axis=0)[1].mean())

    def take(self, indices: np.ndarray) -> np.ndarray:
        return self.X[indices].astype(np.float64).toarray(order="C")

    def trial_of(self, lanes: np.ndarray) -> Callable[..., None]:
        points = table_of_rows(self._csr, lanes, self.X.shape[1])
        return functools.partial(sparse.try_candidates, self._csr, points)

    def assign(self, centres: np.ndarray, assignment: Assignment, n_doubtful: int) -> int:
        table, scale = table_of_centres(centres, n_doubtful * self.row_length), self._scale

        def task(start: int, stop: int) -> int:
            buffers = np.empty(stop - start, np.uint64), np.empty(len(centres))
            return sparse.assign(self._csr, table, scale, assignment, start, *buffers)

        work, most_work = (n * self._row_work(centres) for n in (n_doubtful, self.n_rows))
        return sum(spread(task, self.n_rows, self.n_rows + work, most_work))

    def nearest(self, centres: np.ndarray) -> np.ndarray:
        assignment = new_assignment(self.n_rows, len(centres))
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

    def measure_all(self, centres: np.ndarray, out: np.ndarray) -> None:
        table = table_of_centres(centres, self.X.nnz)

        def task(start: int, stop: int) -> None:
            sparse.measure_all(self._csr, table, out[start:stop], start)

        spread(task, self.n_rows, self.n_rows * self._row_work(centres))

    def _row_work(self, centres: np.ndarray) -> float:
        return (self.row_length + 4) * (len(centres) + 8)
