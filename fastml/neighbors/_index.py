"""Training rows under a metric, and the choice of the fastest way to search them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import sparse

from fastml._kernels.spatial.metrics import BOXED_KINDS, MANHATTAN, Metric, quick_to_compile
from fastml._support.memory import require_memory
from fastml.neighbors._filter import FilteredSearch, Grid, filter_cycles
from fastml.neighbors._metrics import make_space
from fastml.neighbors._product_search import ProductSearch, product_cycles
from fastml.neighbors._searchers import Precomputed, Scan, Searcher, TreeSearch
from fastml.neighbors._space import Space, unchanged
from fastml.neighbors._sparse_search import SparseSearch
from fastml.neighbors._two_stages import TO_EUCLIDEAN

# Given distances are neither embedded nor measured.
PRECOMPUTED = Space(Metric(MANHATTAN, 1.0, np.ones(0)), embed=unchanged)
# A tree is always tried up to the first number of features. Up to the second, it is tried when
# so many queries are waiting that building it in vain would cost little.
FEW_FEATURES, SOME_FEATURES, MANY_QUERIES = 15, 30, 8000
# Below these, in cycles, the Python around an index's search or its building outweighs the gain.
SMALL_SEARCH, SMALL_BUILD = 2e5, 3e6


class _DirectSearchers:
    """The scan and the tree, which measure every row that they meet."""

    def __init__(self, points: np.ndarray, metric: Metric, try_tree: bool) -> None:
        self.scan = Scan(points, metric)
        self._points, self._metric, self._try_tree = points, metric, try_tree
        self._tree: TreeSearch | None = None

    def fastest(self, k: int, most_features: int = SOME_FEATURES) -> Searcher:
        n_rows, n_features = self._points.shape
        if self._tree is None:
            has_boxes = self._metric.kind in BOXED_KINDS and n_rows > TreeSearch.FEWEST_ROWS
            if not (has_boxes and (self._try_tree or n_features <= most_features)):
                return self.scan
            self._tree = TreeSearch(self._points, self._metric)
        return self._tree if self._tree.cycles(k) < self.scan.cycles(k) else self.scan


class _UncodedSearchers:
    """What serves where codes do not. Apart from `Index`, so that no cycle keeps that in memory."""

    def __init__(self, points: np.ndarray, metric: Metric, direct: _DirectSearchers) -> None:
        self._points, self._metric, self._direct = points, metric, direct
        self._products: ProductSearch | None = None

    def fastest(self, k: int, most_features: int = SOME_FEATURES) -> Searcher:
        direct = self._direct.fastest(k, most_features)
        if k == 0 or product_cycles(self._points, k) >= direct.cycles(k):
            return direct
        if self._products is None:
            self._products = ProductSearch(self._points, self._metric, self._direct.fastest)
        return self._products


class Index:
    """Builds each searcher when it is first needed. Racing threads may build one twice."""

    def __init__(self, X: Any, metric: str, params: Mapping[str, Any], try_tree: bool) -> None:
        self.n_rows, self._n_columns = X.shape
        self.space = PRECOMPUTED
        if metric != "precomputed":
            self.space = make_space(metric, params, X, allow_indefinite=True)
        self.points = self.space.embed(X)
        self._metric = quick_to_compile(self.space.metric)
        self._direct = _DirectSearchers(self.points, self._metric, try_tree)
        self._uncoded = _UncodedSearchers(self.points, self._metric, self._direct)
        self._grid: Grid | None = None
        self._filter: FilteredSearch | None = None
        self._sparse: SparseSearch | None = None
        self._scan_cycles = 0.0  # what all queries so far would have cost without an index

    def embed(self, queries: Any) -> Any:
        """Bring validated queries into the form of the training rows."""
        if queries.shape[1] != self._n_columns:  # validation trusts attributes that can be edited
            raise ValueError(
                f"X has {queries.shape[1]} features, but the training rows have {self._n_columns}."
            )
        if self.space is PRECOMPUTED:
            return queries
        if sparse.issparse(self.points):
            queries = sparse.csr_array(queries.astype(np.float64, copy=False))
        elif sparse.issparse(queries):
            size = queries.shape[0] * queries.shape[1] * queries.dtype.itemsize
            require_memory(size, "Making sparse queries dense", "Fit on sparse rows too.")
            queries = queries.toarray()
        return self.space.embed(queries)

    def searcher(self, k: int, queries: Any) -> Searcher:
        """Choose how to find about k neighbours of embedded queries; 0 is a few in a radius."""
        points, metric = self.points, self._metric
        if self.space is PRECOMPUTED:
            return Precomputed(self.n_rows)
        if sparse.issparse(points):
            self._sparse = self._sparse or SparseSearch(points, metric)
            return self._sparse
        if not self._is_worth_an_index(k, len(queries)):
            return self._direct.scan
        most_features = SOME_FEATURES if len(queries) >= MANY_QUERIES else FEW_FEATURES
        direct = self._direct.fastest(k, most_features)
        if metric.kind not in TO_EUCLIDEAN or filter_cycles(points, k) >= direct.cycles(k):
            return direct
        return self._coded(queries) or self._uncoded.fastest(k, most_features)

    def _coded(self, queries: np.ndarray) -> Searcher | None:
        """Return the search by codes, unless they are too coarse for the rows."""
        if self._grid is None or not self._grid.suits(queries):
            points, metric, slower = self.points, self._metric, self._uncoded.fastest
            grid = Grid(points, metric.scales, queries)
            is_of_use = not grid.is_too_coarse(points, metric)
            self._filter = FilteredSearch(points, metric, grid, slower) if is_of_use else None
            self._grid = grid
        return self._filter

    def _is_worth_an_index(self, k: int, n_queries: int) -> bool:
        """Scan until that has cost as much as building would: at worst twice the better choice."""
        cycles = (n_queries + 3) * self._direct.scan.cycles(k)  # tiling costs as three queries
        self._scan_cycles += cycles
        building = SMALL_BUILD + 100 * self.n_rows + 8 * self.points.size
        return cycles > SMALL_SEARCH and self._scan_cycles > building
