"""The searcher for sparse rows, and their form for its kernels."""

from typing import Any

import numpy as np
from scipy import sparse

from fastml._kernels.neighbors.found import Found, empty_lists
from fastml._kernels.neighbors.sparse_search import Compressed, InvertedRows, Scratch, search_sparse
from fastml._kernels.spatial.metrics import MANHATTAN, Metric
from fastml.neighbors._searchers import Searcher
from fastml.neighbors._space import with_values

# Sums of whole numbers up to this are exact, with room to add and subtract a few of them.
LARGEST_EXACT_SUM = 2.0**50


def compressed(matrix: Any, metric: Metric) -> Compressed:
    """Unpack a CSR or CSC matrix, and apply the metric's scale, a power of two."""
    if max(matrix.shape) > 2**32:
        raise ValueError(f"Sparse input can have 2**32 rows and columns, not {matrix.shape}.")
    values = matrix.data if metric.scales[0] == 1 else matrix.data * metric.scales[0]
    indices = matrix.indices
    indices = indices.view(np.uint32) if indices.dtype == np.int32 else indices.astype(np.uint32)
    return Compressed(matrix.indptr.astype(np.int64), indices, values)


class SparseSearch(Searcher):
    """Bounds all distances through the columns that a query shares with each row."""

    def __init__(self, points: Any, metric: Metric) -> None:
        self._metric = metric
        by_row, narrow = compressed(points, metric), points
        # These two come first, so that their temporaries are gone before the columns are made.
        self._sums_exactly = _sums_exactly(by_row)
        sizes = _sizes(points, by_row.values, metric)
        # Hashed features leave most columns empty. Those then share one slot, the last.
        self._used = np.unique(points.indices) if points.shape[1] > points.nnz else None
        if self._used is not None:
            parts = points.data, self._slots(points.indices), points.indptr
            narrow = sparse.csr_array(parts, (points.shape[0], len(self._used) + 1))
        by_column = compressed(narrow.tocsc(), metric)
        slack, rows = (points.shape[1] + 8) * 2.0**-50, np.arange(len(sizes), dtype=np.int64)
        self._index = InvertedRows(metric.kind, slack, by_row, by_column, sizes, rows)
        self._cycles = 3.0 * (len(sizes) + (np.diff(by_column.starts) ** 2.0).sum() / len(sizes))

    def search(self, queries: Any, found: Found) -> None:
        index, block = self._index, compressed(queries, self._metric)
        if self._sums_exactly and _sums_exactly(block):
            index = index._replace(slack=0.0)  # counts tie often, and each tie would be measured
        scratch = Scratch(np.empty(len(index.rows)), empty_lists(found.k, found.limits))
        search_sparse(index, block, self._slots(queries.indices), found, scratch)

    def cycles(self, k: int) -> float:
        return self._cycles + 2000 * k

    def _slots(self, columns: np.ndarray) -> np.ndarray:
        if self._used is None:
            return columns.astype(np.int64)
        first, stop = (self._used.searchsorted(columns, side) for side in ("left", "right"))
        return np.where(first < stop, first, len(self._used))


def _sizes(points: Any, values: np.ndarray, metric: Metric) -> np.ndarray:
    with np.errstate(over="ignore"):
        return with_values(points, abs(values) if metric.kind == MANHATTAN else values**2).sum(1)


def _sums_exactly(rows: Compressed) -> bool:
    """Tell whether the values are whole numbers, small enough that no sum over a row rounds."""
    if any((part != np.rint(part)).any() for part in (rows.values[:64], rows.values)):
        return False
    largest, longest = abs(rows.values).max(initial=0.0), np.diff(rows.starts).max(initial=1)
    return bool(largest < (LARGEST_EXACT_SUM / longest) ** 0.5)
