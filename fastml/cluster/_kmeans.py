"""The k-means estimator."""

import warnings
from typing import Any, Self

import numpy as np
import sklearn.cluster
from scipy.sparse import issparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from fastml._support.config import uses_card
from fastml._support.device import on_host
from fastml._support.estimator import KernelEstimator, computes, fits
from fastml._support.memory import require_memory
from fastml._support.progress import ReportsProgress
from fastml._support.sklearn_compat import check_sample_weight
from fastml._support.sklearn_compat.cluster import OneColumnPerCentre
from fastml.cluster._fitting import Fitting
from fastml.cluster._input import query_rows, training_rows
from fastml.cluster._means import is_wide
from fastml.cluster._rows import as_rows
from fastml.cluster._units import in_units, unit_of_centres

# The old, new and best centres, the two parts of their sums, and their tiles.
_COPIES_OF_CENTRES = 6
_RUNS_OF_RANDOM_INIT = 10


class KMeans(OneColumnPerCentre, ReportsProgress, KernelEstimator, sklearn.cluster.KMeans):
    """K-means clustering by Lloyd's iteration, skipping the rows that cannot change cluster.

    Parameters, methods and attributes are those of :class:`sklearn.cluster.KMeans`, and the same
    `random_state` gives the same clusters, up to ties that rounding decides. Each label is the
    nearest centre by direct differences in float64; of equally near centres, the first.

    Both values of `algorithm` run the same exact method. X is never written to, whatever `copy_x`
    says, and a sparse X stays sparse.

    Examples
    --------
    >>> from fastml.cluster import KMeans
    >>> model = KMeans(2, random_state=0).fit([[0, 0], [0, 2], [9, 0], [9, 2]])
    >>> model.cluster_centers_.tolist()
    [[9.0, 1.0], [0.0, 1.0]]
    >>> model.predict([[1, 1], [8, 3]]).tolist()
    [1, 0]
    """

    _known_parameters = "n_clusters init n_init max_iter tol verbose random_state copy_x algorithm"

    @fits
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Find the centres. Each row counts `sample_weight` times, and `y` is ignored."""
        X = training_rows(self, X)
        self._check_size(X)
        weights = _weights(sample_weight, X, ensure_non_negative=True)
        if uses_card() and not issparse(X):
            from fastml.cluster._cuda import new_fitting

            self._fit_by(new_fitting(self, X, weights), X, y)
        else:
            self._fit_by(Fitting(self, X, weights), X, y)
        return self

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> np.ndarray:
        """Fit, and return the cluster of each row."""
        return self.fit(X, sample_weight=sample_weight).labels_

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None) -> np.ndarray:
        """Fit, and return the distance from each row to each centre."""
        return self.fit(X, sample_weight=sample_weight).transform(X)

    @computes
    def predict(self, X: Any) -> np.ndarray:
        """Return the number of each row's nearest centre."""
        rows, centres, _ = self._prepare(self._queries(X))
        return rows.nearest(centres)

    @computes
    def transform(self, X: Any) -> np.ndarray:
        """Return the distance from each row to each centre, in an array (n, k)."""
        X = self._queries(X)
        dtype = np.promote_types(X.dtype, np.asarray(self.cluster_centers_).dtype)
        rows, centres, unit = self._prepare(X.astype(dtype, copy=False))
        require_memory(
            rows.n_rows * len(centres) * dtype.itemsize,
            f"Measuring {rows.n_rows:,} rows against {len(centres):,} centres",
            "Transform fewer rows at a time.",
        )
        distances = np.empty((rows.n_rows, len(centres)), dtype)
        rows.measure_all(centres, distances)
        if unit != 1:
            distances *= unit
        return distances

    @computes
    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Return minus the weighted sum of squared distances to the nearest centres."""
        X = self._queries(X)
        rows, centres, unit = self._prepare(X)
        weights = _weights(sample_weight, X)
        weights = np.broadcast_to(1.0, rows.n_rows) if weights is None else weights
        return -rows.inertia(weights, centres, rows.nearest(centres)) * unit * unit

    def _fit_by(self, fitting: Fitting, X: Any, y: Any) -> None:
        """X and y are for the callbacks."""
        self._n_init, self._tol = self._count_runs(), fitting.largest_final_shift()
        if self.algorithm == "elkan" and self.n_clusters == 1:
            message = "algorithm='elkan' doesn't make sense for a single cluster, and is ignored."
            warnings.warn(message, RuntimeWarning, stacklevel=6)
        with self._report_fit(X, y, steps=self._n_init) as fit:
            for name, value in fitting.best_of(self._n_init, fit).items():
                setattr(self, name, value)
        if (found := fitting.n_clusters_found()) < self.n_clusters:
            message = (
                f"Number of distinct clusters ({found}) found smaller than n_clusters "
                f"({self.n_clusters}). Possibly due to duplicate points in X."
            )
            warnings.warn(message, ConvergenceWarning, stacklevel=6)

    def _check_size(self, X: Any) -> None:
        (n_rows, n_features), n_clusters = X.shape, int(self.n_clusters)
        if n_rows < self.n_clusters:
            raise ValueError(f"n_samples={n_rows} should be >= n_clusters={self.n_clusters}.")
        value_bytes = 2 * X.dtype.itemsize if is_wide(X, n_clusters) else 8 * _COPIES_OF_CENTRES
        require_memory(
            value_bytes * max(n_clusters, 3) * n_features,
            f"Fitting {self.n_clusters:,} dense centres of {n_features:,} features",
            "Use fewer clusters or fewer features.",
        )

    def _count_runs(self) -> int:
        is_name = isinstance(self.init, str)
        if self.n_init == "auto":
            is_random = self.init == "random" if is_name else callable(self.init)
            return _RUNS_OF_RANDOM_INIT if is_random else 1
        if self.n_init > 1 and not (is_name or callable(self.init)):
            message = (
                "Explicit initial center position passed: performing only one init in "
                f"{type(self).__name__} instead of n_init={self.n_init}."
            )
            warnings.warn(message, RuntimeWarning, stacklevel=7)
            return 1
        return int(self.n_init)

    def _queries(self, X: Any) -> Any:
        check_is_fitted(self)
        return query_rows(self, X, sparse_format="csr")

    def _prepare(self, X: Any) -> tuple[Any, np.ndarray, float]:
        """Return validated rows and the centres in safe units, and that unit.

        Nothing is kept between calls, since programs do reorder or replace `cluster_centers_`.
        """
        centres = np.asarray(self.cluster_centers_)
        dtype = np.float32 if issparse(X) and centres.dtype == np.float32 else np.float64
        centres = np.require(centres, dtype, ["C", "A"])
        if centres.shape[1:] != X.shape[1:] or len(centres) == 0:
            raise ValueError(
                f"cluster_centers_ has the shape {centres.shape}, but X has {X.shape[1]} features."
            )
        unit = unit_of_centres(centres)
        if uses_card() and not issparse(X) and unit == 1:
            from fastml._cuda.kmeans import CardQueries

            return CardQueries(X), centres, unit
        return as_rows(in_units(on_host(X), unit)), in_units(centres, unit), unit


def _weights(sample_weight: Any, X: Any, **options: Any) -> np.ndarray | None:
    if sample_weight is None:
        return None
    return check_sample_weight(sample_weight, X, dtype=np.float64, **options)
