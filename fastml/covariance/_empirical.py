"""The covariance of maximum likelihood, and the methods that all covariance models share."""

import math
import numbers
import warnings
from typing import Any, Self

import numpy as np
import sklearn.covariance
from scipy import linalg
from sklearn.utils import check_random_state, check_scalar
from sklearn.utils.validation import check_is_fitted

from fastml._support.estimator import KernelEstimator, computes, fits
from fastml._support.validation import (
    FLOATS,
    is_small_and_finite,
    plain_queries,
    record_features,
    validate,
)
from fastml.covariance._gaussian import (
    draw_rows,
    log_determinant,
    mean_and_covariance,
    pseudo_inverse,
    rank_of,
    squared_distances,
)


class CovarianceModel:
    """What follows from a location and a covariance. It comes before `KernelEstimator`."""

    store_precision: bool
    location_: np.ndarray

    def _training_rows(self, X: Any, fewest: int) -> np.ndarray:
        """Validate X, but for NaN and infinity: the first pass over it finds those."""
        if is_small_and_finite(X, 2) and len(X) >= fewest:
            record_features(self, X)
            return np.asarray(X, np.float64)
        return validate(self, X, dtype=FLOATS, ensure_min_samples=fewest, ensure_all_finite=False)

    def _query_rows(self, X: Any) -> np.ndarray:
        """Like `_training_rows`, for a fitted model."""
        if "location_" not in vars(self):
            check_is_fitted(self, "location_")
        if "n_features_in_" in vars(self) and (rows := plain_queries(self, X)) is not None:
            return rows
        return validate(self, X, reset=False, dtype=FLOATS, ensure_all_finite=False)

    def _set_covariance(self, covariance: np.ndarray) -> None:
        self.covariance_ = np.asarray(covariance, np.float64)
        self.precision_ = pseudo_inverse(self.covariance_) if self.store_precision else None

    @computes
    def get_precision(self) -> np.ndarray:
        """Return the pseudo-inverse of the covariance, of shape (n_features, n_features)."""
        if "precision_" not in vars(self):
            check_is_fitted(self, "covariance_")
        if self.store_precision and self.precision_ is not None:
            return self.precision_
        return pseudo_inverse(self.covariance_)

    @computes
    def mahalanobis(self, X: Any) -> np.ndarray:
        """Return the squared Mahalanobis distance of each row from the location."""
        return squared_distances(self._query_rows(X), self.location_, self.get_precision())

    @computes
    def score(self, X_test: Any, y: Any = None) -> float:
        """Return the rows' mean log-likelihood: minus infinity, if the covariance is singular."""
        X, precision = self._query_rows(X_test), self.get_precision()
        mean_distance = squared_distances(X, self.location_, precision).mean()
        _warn_if_alone(X)
        constant = log_determinant(precision) - X.shape[1] * math.log(2 * math.pi)
        return float(constant - mean_distance) / 2

    @computes
    def error_norm(
        self, comp_cov: Any, norm: str = "frobenius", scaling: bool = True, squared: bool = True
    ) -> float:
        """Return the "frobenius" or "spectral" norm of `comp_cov - covariance_`.

        `scaling` divides its square by the number of features, and `squared` returns that square.
        """
        check_is_fitted(self, "covariance_")
        error = np.asarray(comp_cov, np.float64) - self.covariance_
        if norm not in ("frobenius", "spectral"):
            raise NotImplementedError("Only spectral and frobenius norms are implemented")
        square = np.square(error).sum() if norm == "frobenius" else linalg.norm(error, 2) ** 2
        if scaling:
            square /= len(error)
        return float(square) if squared else math.sqrt(square)


def _warn_if_alone(X: np.ndarray) -> None:
    if len(X) == 1:
        message = "Only one sample available. You may want to reshape your data array"
        warnings.warn(message, stacklevel=2)


class EmpiricalCovariance(CovarianceModel, KernelEstimator, sklearn.covariance.EmpiricalCovariance):
    """The mean and covariance of maximum likelihood.

    The parameters, methods and fitted attributes are those of
    `sklearn.covariance.EmpiricalCovariance`. X is read once, and is not copied. The precision
    matrix is right even where the features have very different units. `score_samples` and
    `sample` make it the multivariate normal model.

    Examples
    --------
    >>> from fastml.covariance import EmpiricalCovariance
    >>> model = EmpiricalCovariance().fit([[0, 0], [0, 4], [2, 0], [2, 4]])
    >>> model.covariance_
    array([[1., 0.],
           [0., 4.]])
    >>> model.mahalanobis([[1, 2], [4, 2]])
    array([0., 9.])
    >>> model.score_samples([[1, 2], [4, 2]]).round(2)
    array([-2.53, -7.03])
    >>> model.sample(100, random_state=0).shape
    (100, 2)
    """

    _known_parameters = "store_precision assume_centered"

    @fits
    def fit(self, X: Any, y: Any = None) -> Self:
        """Estimate the location and the covariance of the rows of X."""
        X = self._training_rows(X, fewest=1)
        self.location_, covariance = mean_and_covariance(X, self.assume_centered)
        _warn_if_alone(X)
        self._set_covariance(covariance)
        return self

    def score_samples(self, X: Any) -> np.ndarray:
        """Return the log of the normal density at each row. The covariance must have full rank."""
        distances, d = self.mahalanobis(X), len(self.location_)
        if (log_volume := log_determinant(self.covariance_)) == -np.inf:
            raise ValueError(
                f"The covariance of {d} features has rank {rank_of(self.covariance_)}, so it has "
                "no density. Drop constant or dependent features, or fit more rows. "
                "GaussianMixture() regularises it instead."
            )
        return -(distances + (log_volume + d * math.log(2 * math.pi))) / 2

    def sample(self, n_samples: int = 1, random_state: Any = None) -> np.ndarray:
        """Draw rows from the normal distribution, in an array (n_samples, n_features)."""
        check_is_fitted(self, "covariance_")
        check_scalar(n_samples, "n_samples", numbers.Integral, min_val=0)
        random = check_random_state(random_state)
        return draw_rows(self.location_, self.covariance_, n_samples, random)
