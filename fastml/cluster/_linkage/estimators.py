"""The two estimators: one clusters the rows of X, the other its columns."""

from typing import Any, NoReturn, Self

import numpy as np
import sklearn.cluster
from sklearn.utils.validation import check_array, check_is_fitted, check_memory

from fastml._kernels.linkage.pooling import pool_means
from fastml._support.estimator import KernelEstimator, computes, fits
from fastml._support.progress import ReportsProgress, Task
from fastml._support.sklearn_compat.linkage import set_output_width
from fastml._support.threads import run_blocks
from fastml._support.validation import (
    check_sparse_structure,
    is_small_and_finite,
    record_features,
    validate,
)
from fastml.cluster._linkage.building import build_tree
from fastml.cluster._linkage.dendrogram import (
    Progress,
    cut_from_above,
    cut_from_below,
    tree_of_merges,
)
from fastml.neighbors._metrics import uncovered_metric
from fastml.neighbors._space import as_floats

_PARAMETERS = (
    "n_clusters metric memory connectivity compute_full_tree linkage distance_threshold "
    "compute_distances"
)
_PROGRESS_STEPS = 20


class _Agglomeration(ReportsProgress):
    """Builds the tree over the rows that it is given, and cuts it."""

    n_clusters: Any
    metric: Any
    memory: Any
    connectivity: Any
    compute_full_tree: Any
    linkage: str
    distance_threshold: float | None
    compute_distances: bool
    _fallback_cause: str | None

    @property
    def linkage_matrix_(self) -> np.ndarray:
        """The whole tree in SciPy's form."""
        check_is_fitted(self)
        if not self._fallback_cause and "_linkage_matrix" in vars(self):
            return self._linkage_matrix
        has_heights = self.compute_distances or self.distance_threshold is not None
        if not has_heights or len(self.children_) < self.n_leaves_ - 1:
            raise AttributeError(
                "scikit-learn fitted this model, and kept only a part of its tree. To get the "
                "linkage_matrix_, fit with compute_distances=True and compute_full_tree=True."
            )
        return tree_of_merges(self.children_, self.distances_)

    def _uncovered(self, X: Any) -> str | None:
        # Ward's linkage refuses all other metrics, which is no reason to fall back.
        cause = None if self.linkage == "ward" else uncovered_metric(self.metric, None)
        if cause and isinstance(self.metric, str) and self.connectivity is not None:
            raise ValueError(
                f"Neither fastml nor scikit-learn can use {cause} with a connectivity matrix. "
                'Pass the distances, with metric="precomputed".'
            )
        return cause

    def _validated(self, X: Any, **options: Any) -> np.ndarray:
        finite = "allow-nan" if self.metric == "nan_euclidean" else True
        return validate(self, X, ensure_all_finite=finite, **options)

    def _training_data(self, X: Any, **options: Any) -> np.ndarray:
        if not (is_small_and_finite(X, 2) and min(X.shape) > 1):
            return self._validated(X, **options)
        record_features(self, X)
        return X if X.flags.aligned else X.copy()

    def _agglomerate(self, rows: np.ndarray, fit: Task) -> None:
        self._check_request(len(rows))
        job = rows, self._connectivity_of(rows), self.linkage, self.metric
        progress = _in_steps(fit, len(rows) - 1)
        if self.memory is None:
            tree, self.n_connected_components_ = build_tree(*job, progress)
        else:
            tree, self.n_connected_components_ = check_memory(self.memory).cache(build_tree)(*job)
        progress(len(tree))
        self._cut(tree)

    def _check_request(self, n_rows: int) -> None:
        if (self.n_clusters is None) == (self.distance_threshold is None):
            raise ValueError(
                "Exactly one of n_clusters and distance_threshold has to be set, the other None."
            )
        if self.distance_threshold is not None and not self.compute_full_tree:
            raise ValueError("compute_full_tree must be True if distance_threshold is set.")
        if self.linkage == "ward" and self.metric not in ("euclidean", "l2"):
            raise ValueError(
                f"{self.metric} was provided as metric. Ward can only work with euclidean "
                "distances (i.e. 'euclidean' and 'l2')."
            )
        if self.n_clusters is not None and self.n_clusters > n_rows:
            raise ValueError(
                f"Cannot extract more clusters than samples: n_clusters is {self.n_clusters}, and "
                f"the tree has {n_rows} leaves."
            )

    def _connectivity_of(self, rows: np.ndarray) -> Any:
        if self.connectivity is None:
            return None
        graph = self.connectivity(rows) if callable(self.connectivity) else self.connectivity
        check_sparse_structure(graph)
        graph = check_array(graph, accept_sparse="csr", input_name="connectivity")
        if graph.shape != (len(rows), len(rows)):
            raise ValueError(
                f"Wrong shape for connectivity matrix: {graph.shape} when X is {rows.shape}"
            )
        return graph

    def _cut(self, tree: np.ndarray) -> None:
        self._linkage_matrix, self.n_leaves_ = tree, len(tree) + 1
        children, heights = tree[:, :2].astype(np.intp, order="C"), tree[:, 2].copy()
        self.n_clusters_ = self.n_clusters
        if self.distance_threshold is not None:
            self.n_clusters_ = np.count_nonzero(heights >= self.distance_threshold) + 1
        stops_early = self._stops_early()
        cut = cut_from_below if stops_early else cut_from_above
        self.labels_ = cut(children, int(self.n_clusters_))
        is_shortened = stops_early and self.linkage != "single"
        n_merges = self.n_leaves_ - int(self.n_clusters_) if is_shortened else len(tree)
        self.children_, self.distances_ = children[:n_merges], heights[:n_merges]
        if self.distance_threshold is None and not self.compute_distances:
            del self.distances_

    def _stops_early(self) -> bool:
        """Tell whether scikit-learn would. It then lists fewer merges, and numbers otherwise."""
        if self.connectivity is None or self.distance_threshold is not None:
            return False
        if self.compute_full_tree == "auto":
            return bool(self.n_clusters >= max(100, 0.02 * self.n_leaves_))
        return not self.compute_full_tree


def _in_steps(fit: Task, n_merges: int) -> Progress:
    """Report each twentieth of the merges as a part of the fit."""
    n_reported = 0

    def progress(n_done: int) -> None:
        nonlocal n_reported
        while n_reported < _PROGRESS_STEPS * n_done // n_merges:
            with fit.subtask("merges"):
                n_reported += 1

    return progress


class AgglomerativeClustering(
    _Agglomeration, KernelEstimator, sklearn.cluster.AgglomerativeClustering
):
    """Hierarchical clustering: the two nearest clusters merge, again and again.

    Parameters, methods and attributes are those of
    :class:`sklearn.cluster.AgglomerativeClustering`, and so are the tree and the numbers of the
    labels. On vectors, the memory of Ward and single linkage grows only as X does.

    Attributes
    ----------
    linkage_matrix_ : ndarray of shape (n_samples - 1, 4)
        The whole tree, for `dendrogram` and `fcluster` of :mod:`scipy.cluster.hierarchy`. Each row
        is a merge: its two clusters, their distance and their joint size.

    Examples
    --------
    >>> from fastml.cluster import AgglomerativeClustering
    >>> model = AgglomerativeClustering(2, linkage="average").fit([[0], [1], [8], [10]])
    >>> model.labels_.tolist()
    [1, 1, 0, 0]
    >>> model.linkage_matrix_.tolist()
    [[0.0, 1.0, 1.0, 2.0], [2.0, 3.0, 2.0, 2.0], [4.0, 5.0, 8.5, 4.0]]
    """

    _known_parameters = _PARAMETERS

    @fits
    def fit(self, X: Any, y: Any = None) -> Self:
        """Cluster the rows of X, or of a precomputed matrix of distances. `y` is ignored."""
        X = self._training_data(X, ensure_min_samples=2)
        with self._report_fit(X, y, steps=_PROGRESS_STEPS) as fit:
            self._agglomerate(X, fit)
        return self

    def fit_predict(self, X: Any, y: Any = None) -> np.ndarray:
        """Fit, and return the cluster of each row."""
        return self.fit(X, y).labels_


class FeatureAgglomeration(_Agglomeration, KernelEstimator, sklearn.cluster.FeatureAgglomeration):
    """Fewer features, by clustering the columns of X and pooling each cluster into one.

    Parameters, methods and attributes are those of :class:`sklearn.cluster.FeatureAgglomeration`.

    Attributes
    ----------
    linkage_matrix_ : ndarray of shape (n_features - 1, 4)
        The whole tree, as in :class:`AgglomerativeClustering`.

    Examples
    --------
    >>> from fastml.cluster import FeatureAgglomeration
    >>> FeatureAgglomeration(2).fit_transform([[0, 1, 9], [4, 5, 0]]).tolist()
    [[0.5, 9.0], [4.5, 0.0]]
    """

    _known_parameters = f"{_PARAMETERS} pooling_func"

    @fits
    def fit(self, X: Any, y: Any = None) -> Self:
        """Cluster the columns of X. `y` is ignored."""
        X = self._training_data(X, ensure_min_features=2)
        with self._report_fit(X, y, steps=_PROGRESS_STEPS) as fit:
            self._agglomerate(X.T, fit)
            set_output_width(self, self.n_clusters_)
        return self

    @property
    def fit_predict(self) -> NoReturn:
        """Absent, as in scikit-learn, since the labels belong to features, not to rows."""
        raise AttributeError(
            "FeatureAgglomeration has no fit_predict. Its labels_ are those of features."
        )

    @fits
    def fit_transform(self, X: Any, y: Any = None, **fit_params: Any) -> np.ndarray:
        """Fit, and pool the features of X."""
        return self.fit(X, y, **fit_params).transform(X)

    @computes
    def transform(self, X: Any) -> np.ndarray:
        """Return one column for each cluster: `pooling_func` of its features."""
        check_is_fitted(self)
        X = self._validated(X, reset=False)
        labels = np.ascontiguousarray(self.labels_, np.int64)
        sizes = np.bincount(labels)
        if len(labels) != X.shape[1]:
            raise ValueError(f"X has {X.shape[1]} features, but labels_ has {len(labels)}.")
        if self.pooling_func is not np.mean:
            groups = np.split(np.argsort(labels, kind="stable"), np.cumsum(sizes)[:-1])
            return np.array([self.pooling_func(X[:, group], axis=1) for group in groups]).T
        means = np.zeros((len(X), len(sizes)))

        def pool(start: int, stop: int) -> None:
            pool_means(as_floats(X[start:stop]), labels, sizes, means[start:stop])

        run_blocks(pool, len(X), 1 + 2**18 // X.shape[1])
        return means

    @computes
    def inverse_transform(self, X: Any) -> np.ndarray:
        """Give each feature the value of its cluster. The last axis of X has one for each."""
        check_is_fitted(self)
        pooled = np.asarray(X)
        if pooled.shape[-1:] != (self.n_clusters_,):
            raise ValueError(
                f"X must have one column for each of the {self.n_clusters_} clusters, but its "
                f"shape is {pooled.shape}."
            )
        return pooled[..., self.labels_]
