"""What the neighbour estimators share: fitting, checking queries, and the k-nearest methods."""

import numbers
import warnings
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.neighbors import BallTree, KDTree
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import check_is_fitted

from fastml._support.config import uses_card
from fastml._support.device import is_on_card, validate_on_card
from fastml._support.estimator import computes, lazy
from fastml._support.sklearn_compat import neighbors as compat
from fastml._support.validation import (
    is_small_and_finite,
    record_features,
    validate,
    validate_queries,
)
from fastml.neighbors._index import Index
from fastml.neighbors._metrics import SPARSE_METRICS, uncovered_metric
from fastml.neighbors._precomputed import (
    check_distances,
    k_nearest_in_graph,
    validate_training_distances,
)
from fastml.neighbors._queries import k_nearest

COMMON_PARAMETERS = "n_neighbors algorithm leaf_size metric p metric_params n_jobs"
MINKOWSKI_NAMES = {1: "manhattan", 2: "euclidean", np.inf: "chebyshev"}
# For these, scikit-learn returns float32 distances between float32 rows.
KEEP_FLOAT32 = ("cosine", "nan_euclidean", "precomputed")


class NeighborsModel:
    """A mixin. The fitted state is the training rows; the index is built from them on first use."""

    n_neighbors: Any
    algorithm: str
    metric: Any
    p: Any
    metric_params: dict[str, Any] | None

    @computes
    def kneighbors(
        self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> Any:
        """Find the nearest training rows of each query, by distance and then by row number.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_queries, n_features), default=None
            The queries or, with `metric="precomputed"`, their distances to the training rows.
            None queries the training rows, none of which is then its own neighbour.
        n_neighbors : int, default=None
            None takes the estimator's own.
        return_distance : bool, default=True

        Returns
        -------
        distances : ndarray of shape (n_queries, n_neighbors), if `return_distance`
        rows : ndarray of shape (n_queries, n_neighbors)
        """
        check_is_fitted(self)
        k = self._checked_count(n_neighbors)
        X = self._checked_queries(X)
        distances, rows = self._nearest(X, k)
        return (self._in_dtype_for(X, distances), rows) if return_distance else rows

    @computes
    def kneighbors_graph(
        self, X: Any = None, n_neighbors: int | None = None, mode: str = "connectivity"
    ) -> Any:
        """Return `kneighbors` as a CSR matrix of ones or, with `mode="distance"`, of distances."""
        check_is_fitted(self)
        check_graph_mode(mode)
        distances, rows = self.kneighbors(X, n_neighbors)
        starts = np.arange(len(rows) + 1) * rows.shape[1]
        return self._graph(mode, distances.ravel(), rows.ravel(), starts)

    def _uncovered(self, X: Any) -> str | None:
        if cause := uncovered_metric(self.metric, self.metric_params):
            return cause
        if isinstance(X, KDTree | BallTree):  # scikit-learn would search by the tree's metric
            is_same = compat.is_euclidean_tree(X) and self._effective_metric()[0] == "euclidean"
            return None if is_same else "a KDTree or BallTree as X under another metric"
        return None

    def _fit_rows(self, X: Any, y: Any = None) -> Any:
        """Validate and keep the training rows. Return the validated y, if one is given."""
        held = compat.rows_held_by(X)
        X, y = self._checked_training_data(X if held is None else held, y)
        compat.check_algorithm_and_metric(self)
        self.effective_metric_, self.effective_metric_params_ = self._effective_metric()
        if self.metric == "precomputed":
            X = check_distances(X, None, type(self))
        self._check_method(X)
        compat.store_training_rows(self, X.copy() if sparse.issparse(X) else X)
        self.n_samples_fit_ = X.shape[0]
        if self.algorithm != "brute":  # with which scikit-learn, too, waits for the first query
            self._index  # noqa: B018  (making it checks the metric against the data)
        return y

    def _checked_training_data(self, X: Any, y: Any) -> tuple[Any, Any]:
        takes_y = get_tags(self).target_tags.required
        # scikit-learn's checks take longer than all the rest of a small fit, and these pass them.
        if is_small_and_finite(X, 2) and (
            not takes_y or (is_small_and_finite(y, 1) and len(y) == len(X))
        ):
            record_features(self, X)
            return np.require(X, requirements=["C", "ALIGNED"]), y
        if takes_y:
            return validate_rows(self, self.metric, X, y, multi_output=True)
        return validate_rows(self, self.metric, X), None

    def _effective_metric(self) -> tuple[str, dict[str, Any]]:
        params = dict(self.metric_params or {})
        if self.metric != "minkowski":
            return self.metric, params
        p, w = params.pop("p", self.p), params.pop("w", None)
        if w is None and p in MINKOWSKI_NAMES:
            return MINKOWSKI_NAMES[p], params
        return "minkowski", {**params, "p": p, "w": w}

    def _check_method(self, X: Any) -> None:
        """Refuse and warn as scikit-learn does, though `algorithm` changes no answer here."""
        metric, params = self.effective_metric_, self.effective_metric_params_
        wants_tree = self.algorithm.endswith("tree")
        if sparse.issparse(X):
            if wants_tree:
                warnings.warn("cannot use tree with sparse input: using brute force", stacklevel=2)
            if metric not in (*SPARSE_METRICS, "precomputed"):
                raise ValueError(
                    f"Metric '{metric}' not valid for sparse input. Use one of {SPARSE_METRICS}."
                )
        elif metric == "minkowski" and params["p"] is not None and 0 < params["p"] < 1:
            if wants_tree:
                raise ValueError(
                    f'algorithm="{self.algorithm}" does not support 0 < p < 1 for the Minkowski '
                    'metric. To resolve this problem either set p >= 1 or algorithm="brute".'
                )
            warnings.warn(
                "Mind that for 0 < p < 1, Minkowski metrics are not distance metrics. "
                "Continuing the execution with `algorithm='brute'`.",
                stacklevel=2,
            )
        elif metric == "minkowski" and params["w"] is not None and self.algorithm == "kd_tree":
            raise ValueError(
                "algorithm='kd_tree' is not valid for metric='minkowski' with a weight parameter "
                "'w': try algorithm='ball_tree' or algorithm='brute' instead."
            )

    @lazy
    def _index(self) -> Index:
        metric, params = self.effective_metric_, self.effective_metric_params_
        return Index(compat.training_rows(self), metric, params, self.algorithm.endswith("tree"))

    def _checked_queries(self, X: Any) -> Any:
        if X is None:
            return None
        if self.effective_metric_ == "precomputed":
            return check_distances(X, self.n_samples_fit_, type(self))
        is_sparse_model = sparse.issparse(compat.training_rows(self))
        if sparse.issparse(X) and not is_sparse_model and self.algorithm.endswith("tree"):
            raise ValueError(
                f"{self.algorithm} does not work with sparse matrices. "
                "Densify the queries, or set algorithm='auto'."
            )
        if is_on_card(X) and self._card():
            return validate_on_card(self, X)
        finite = _finite(self.effective_metric_)
        if is_small_and_finite(X, 2):
            return validate_queries(self, X, X.dtype.type, finite=False)
        options = {"accept_sparse": "csr", "order": "C", "ensure_all_finite": finite}
        return validate(self, X, reset=False, **options)

    def _checked_count(self, n_neighbors: Any) -> int:
        k = self.n_neighbors if n_neighbors is None else n_neighbors
        if isinstance(k, numbers.Real) and k <= 0:
            raise ValueError(f"Expected n_neighbors > 0. Got {k}")
        if not isinstance(k, numbers.Integral):
            raise TypeError(f"n_neighbors does not take {type(k)} value, enter integer value")
        return int(k)

    def _nearest(self, X: Any, k: int, nested: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """Search for validated queries. The distances are float64."""
        n_rows, queries = self.n_samples_fit_, compat.training_rows(self) if X is None else X
        if k + (X is None) > n_rows:
            raise ValueError(
                f"Expected n_neighbors {'<' if X is None else '<='} n_samples_fit, but "
                f"n_neighbors = {k}, n_samples_fit = {n_rows}, n_samples = {queries.shape[0]}"
            )
        if self._is_graph(queries):
            return k_nearest_in_graph(queries, k, X is None)
        if card := self._card():
            return card.k_nearest(self._index, X, k)
        return k_nearest(self._index, X, k, nested)

    def _card(self) -> Any:
        """Return the module that searches on the card, if that is asked for and can do it."""
        if not uses_card():
            return None
        from fastml.neighbors import _cuda

        return _cuda if _cuda.can_search(self._index) else None

    def _is_graph(self, queries: Any) -> bool:
        return self.effective_metric_ == "precomputed" and sparse.issparse(queries)

    def _in_dtype_for(self, X: Any, distances: np.ndarray) -> np.ndarray:
        dtypes = {rows.dtype for rows in (X, compat.training_rows(self)) if rows is not None}
        keep = self.effective_metric_ in KEEP_FLOAT32 and dtypes == {np.dtype(np.float32)}
        return distances.astype(np.float32) if keep else distances

    def _graph(self, mode: str, distances: np.ndarray, rows: np.ndarray, starts: np.ndarray) -> Any:
        values = distances if mode == "distance" else np.ones(len(rows))
        graph = sparse.csr_array((values, rows, starts), (len(starts) - 1, self.n_samples_fit_))
        return compat.in_configured_sparse_interface(graph)


def validate_rows(estimator: Any, metric: Any, X: Any, *y: Any, **options: Any) -> Any:
    """Call `validate` as a search under this metric needs it."""
    check = validate_training_distances if metric == "precomputed" else validate
    options |= {"accept_sparse": "csr", "order": "C", "ensure_all_finite": _finite(metric)}
    return check(estimator, X, *y, **options)


def tag_input(tags: Tags, metric: Any) -> Tags:
    """Declare what a search under this metric takes."""
    tags.input_tags.sparse = True
    tags.input_tags.pairwise = tags.input_tags.positive_only = metric == "precomputed"
    tags.input_tags.allow_nan = metric == "nan_euclidean"
    return tags


def _finite(metric: str) -> bool | str:
    return "allow-nan" if metric == "nan_euclidean" else True


def check_graph_mode(mode: str) -> None:
    if mode not in ("connectivity", "distance"):
        raise ValueError(
            'Unsupported mode, must be one of "connectivity", or "distance" '
            f'but got "{mode}" instead'
        )
