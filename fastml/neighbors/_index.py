"""Training rows under a metric, and the choice of the fastest way to search them."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from scipy import sparse

from fastml._kernels.spatial.metrics import COSINE
from fastml._support.memory import require_memory
from fastml.neighbors._filter import TO_EUCLIDEAN, FilteredSearch, filter_cycles
from fastml.neighbors._metrics import make_space
from fastml.neighbors._searchers import Precomputed, Scan, Searcher, SparseSearch, TreeSearch

SMALL_JOB = 2**19  # pairs times features: an index would cost more than it saves
# A tree is always tried up to the first number of features. Up to the second, it is tried when
# so many queries are waiting that building it in vain would cost little.
FEW_FEATURES, SOME_FEATURES, MANY_QUERIES = 15, 30, 8000


class Index:
    """Builds each searcher when it is first needed. Racing threads may build one twice."""

    def __init__(self, X: Any, metric: str, params: Mapping[str, Any], try_tree: bool) -> None:
        self.n_rows, self._try_tree = X.shape[0], try_tree
        self.space = None if metric == "precomputed" else make_space(metric, params, X)
        self.points = self.space.embed(X) if self.space else X
        self._searchers: dict[Callable[..., Searcher], Searcher] = {}

    def embed(self, queries: Any) -> Any:
        """Bring validated queries into the form of the training rows."""
        if self.space is None:
            return queries
        if sparse.issparse(self.points):
            queries = sparse.csr_array(queries.astype(np.float64, copy=False))
        elif sparse.issparse(queries):
            size = queries.shape[0] * queries.shape[1] * queries.dtype.itemsize
            require_memory(size, "Making sparse queries dense", "Fit on sparse rows too.")
            queries = queries.toarray()
        return self.space.embed(queries)

    def searcher(self, k: int, n_queries: int) -> Searcher:
        """Choose how to find k neighbours or, for k = 0, those within a radius."""
        if self.space is None:
            return Precomputed(self.n_rows)
        if sparse.issparse(self.points):
            return self._built(SparseSearch)
        n_features, scan = self.points.shape[1], self._built(Scan)
        if self.n_rows <= TreeSearch.FEWEST_ROWS or self.points.size * (n_queries + 16) < SMALL_JOB:
            return scan
        most_features = SOME_FEATURES if n_queries >= MANY_QUERIES else FEW_FEATURES
        exact = self._exact(k) if self._try_tree or n_features <= most_features else scan
        can_filter = self.space.metric.kind in TO_EUCLIDEAN
        if can_filter and filter_cycles(self.n_rows, n_features, k) < exact.cycles(k):
            return self._built(FilteredSearch, self._exact)
        return exact

    def _exact(self, k: int) -> Searcher:
        """Choose between the tree and a scan."""
        assert self.space is not None
        scan = self._built(Scan)
        is_wide = self.points.shape[1] > SOME_FEATURES and not self._try_tree
        if is_wide or self.space.metric.kind >= COSINE:
            return scan
        return min(self._built(TreeSearch), scan, key=lambda searcher: searcher.cycles(k))

    def _built(self, kind: Callable[..., Searcher], *extras: Any) -> Searcher:
        assert self.space is not None
        if kind not in self._searchers:
            self._searchers[kind] = kind(self.points, self.space.metric, *extras)
        return self._searchers[kind]
