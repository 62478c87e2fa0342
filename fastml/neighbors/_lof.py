"""LocalOutlierFactor (Breunig, Kriegel, Ng and Sander, LOF: Identifying Density-Based Local
Outliers, 2000)."""

from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
import sklearn.neighbors
from sklearn.utils.validation import check_is_fitted

from fastml._kernels.neighbors.spreads import mean_reaches, neighbor_means
from fastml._support.estimator import KernelEstimator, computes, fits, lazy
from fastml._support.extras import NeedsKernelsForExtras
from fastml._support.progress import ReportsProgress
from fastml._support.sklearn_compat.neighbors import training_rows
from fastml.neighbors._base import COMMON_PARAMETERS, NeighborsModel
from fastml.neighbors._lists import reduce_lists
from fastml.neighbors._outlier_rules import (
    only_if_novelty,
    refuse_missing_queries,
    refuse_unknown_distances,
    usable_count,
    warn_of_duplicates,
)

# scikit-learn adds this to a mean distance, so that duplicates have a finite density.
PADDING = 1e-10
# Where neighbours are typically nearer than this, the padding shrinks in proportion.
SMALLEST_ORDINARY_DISTANCE = 1e-4


class LocalOutlierFactor(
    NeedsKernelsForExtras,
    ReportsProgress,
    NeighborsModel,
    KernelEstimator,
    sklearn.neighbors.LocalOutlierFactor,
):
    """Finds the rows around which the data is much sparser than around their neighbours.

    Parameters and attributes are those of `sklearn.neighbors.LocalOutlierFactor`; the search is
    that of `NearestNeighbors`. The warning about duplicates is given with `novelty=True` too, and
    data in tiny units gets the scores that it would get in ordinary ones.

    Parameters
    ----------
    simplified : bool, default=False
        fastml's own. True takes a row's density to be one over the distance to its k-th
        neighbour, so that its factor is the mean ratio of that distance to its neighbours' own.

    Examples
    --------
    >>> from fastml.neighbors import LocalOutlierFactor
    >>> LocalOutlierFactor(n_neighbors=2).fit_predict([[0.0], [0.4], [50.0], [1.0]])
    array([ 1,  1, -1,  1])
    >>> model = LocalOutlierFactor(n_neighbors=1, simplified=True).fit([[0], [1], [3], [13]])
    >>> model.negative_outlier_factor_.round(6)
    array([-1., -1., -2., -5.])
    """

    _known_parameters = f"{COMMON_PARAMETERS} contamination novelty"
    _extra_parameters: ClassVar[dict[str, Any]] = {"simplified": False}
    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **sklearn.neighbors.LocalOutlierFactor._parameter_constraints,
        "simplified": ["boolean"],
    }
    # The form that the model was fitted in.
    _is_simplified = False

    @fits
    def fit(self, X: Any, y: Any = None) -> Self:
        """Measure the density around each training row, and score it against its neighbours'."""
        self._fit_rows(X)
        if self.n_neighbors is None:
            raise ValueError(
                "LocalOutlierFactor needs a number of neighbors, not n_neighbors=None."
            )
        self.n_neighbors_ = usable_count(self.n_neighbors, self.n_samples_fit_)
        self._is_simplified = bool(self.simplified)
        with self._report_fit(X, steps=2) as fit:
            with fit.subtask("neighbors"):
                distances, rows = self._nearest(None, self.n_neighbors_)
            with fit.subtask("scores"):
                self._score_training_rows(distances, rows)
        return self

    def _score_training_rows(self, distances: np.ndarray, rows: np.ndarray) -> None:
        self._k_distances = distances[:, -1].copy()
        self._densities = self._densities_at(distances, rows)
        scores = self._scores(self._densities, rows, training_rows(self).dtype)
        self.negative_outlier_factor_ = scores
        is_automatic = self.contamination == "auto"
        self.offset_ = -1.5 if is_automatic else np.percentile(scores, 100.0 * self.contamination)
        if scores.min() < -1e7:
            warn_of_duplicates()

    @only_if_novelty(False, "fit_predict")
    def fit_predict(self, X: Any, y: Any = None) -> np.ndarray:
        """Fit, and label each training row: 1 for an inlier, -1 for an outlier."""
        self.fit(X)
        return np.where(self.negative_outlier_factor_ < self.offset_, -1, 1)

    @only_if_novelty(True, "predict")
    @computes
    def predict(self, X: Any = None) -> np.ndarray:
        """Label new rows, or by default the training rows: 1 for an inlier, -1 for an outlier."""
        check_is_fitted(self)
        scores = self.negative_outlier_factor_ if X is None else self.score_samples(X)
        return np.where(scores < self.offset_, -1, 1)

    @only_if_novelty(True, "decision_function")
    @computes
    def decision_function(self, X: Any) -> np.ndarray:
        """Return `score_samples` less `offset_`, which is negative for outliers."""
        return self.score_samples(X) - self.offset_

    @only_if_novelty(True, "score_samples")
    @computes
    def score_samples(self, X: Any) -> np.ndarray:
        """Return minus the local outlier factor of new rows, which is about -1 for inliers."""
        check_is_fitted(self)
        refuse_missing_queries(X)
        X = self._checked_queries(X)
        distances, rows = self._nearest(X, self.n_neighbors_)
        dtype = X.dtype if X.dtype == training_rows(self).dtype else np.dtype(np.float64)
        return self._scores(self._densities_at(distances, rows), rows, dtype)

    @lazy
    def _padding(self) -> float:
        sample = self._k_distances[:: max(1, len(self._k_distances) // 1000)]
        typical = np.median(sample[sample > 0]) if (sample > 0).any() else 1.0
        return PADDING * min(1.0, float(typical) / SMALLEST_ORDINARY_DISTANCE)

    def _densities_at(self, distances: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Return the local reachability densities."""
        refuse_unknown_distances(distances)
        if self._is_simplified:
            return 1.0 / (distances[:, -1] + self._padding)
        reach = reduce_lists(partial(mean_reaches, self._k_distances), distances, rows)
        return 1.0 / (reach + self._padding)

    def _scores(self, densities: np.ndarray, rows: np.ndarray, input_dtype: np.dtype) -> np.ndarray:
        scores = -reduce_lists(partial(neighbor_means, self._densities), rows) / densities
        return scores.astype(np.float32) if input_dtype == np.float32 else scores
