"""The minimum covariance determinant: its raw estimate, its correction and its reweighting."""

import warnings
from typing import Any, Self

import numpy as np
import sklearn.covariance
from scipy import special
from sklearn.utils import assert_all_finite, check_random_state
from sklearn.utils.validation import check_is_fitted

from fastml._support.estimator import KernelEstimator, computes, fits
from fastml._support.progress import ReportsProgress, Task
from fastml.covariance._empirical import CovarianceModel
from fastml.covariance._fast_mcd import search, shortest_half
from fastml.covariance._gaussian import (
    mean_and_covariance,
    pseudo_inverse,
    rank_of,
    squared_distances,
)

# Reweighting keeps this share of a Gaussian.
KEPT_SHARE = 0.975
LARGEST_VALUE = 1e145


class RobustModel(CovarianceModel, ReportsProgress):
    """The fit that `MinCovDet` and `EllipticEnvelope` share."""

    assume_centered: bool
    support_fraction: float | None
    random_state: Any
    dist_: np.ndarray

    def _fit_robustly(self, X: np.ndarray, fit: Task) -> None:
        if not -LARGEST_VALUE < float(X.min()) <= float(X.max()) < LARGEST_VALUE:
            assert_all_finite(X, estimator_name=type(self).__name__, input_name="X")
            raise ValueError("The values of X are so large that their squares overflow. Rescale X.")
        self._fit_raw(X, self._support_size(*X.shape), fit)
        self.support_ = self.raw_support_
        self._correct()
        self._reweight(X)

    def _support_size(self, n_rows: int, n_features: int) -> int:
        if self.support_fraction is None:
            return min((n_rows + n_features + 2) // 2, n_rows)
        if (h := int(self.support_fraction * n_rows)) == 0:
            raise ValueError(
                f"support_fraction={self.support_fraction} keeps none of the {n_rows} rows."
            )
        return h

    def _fit_raw(self, X: np.ndarray, h: int, fit: Task) -> None:
        random, middle, winner = check_random_state(self.random_state), None, None
        if h == len(X):
            support = np.ones(h, bool)
        elif X.shape[1] == 1:
            support, middle = shortest_half(X[:, 0].astype(np.float64), h)
        else:
            winner = search(X, h, random, fit)
            support = winner.support
        location, covariance = mean_and_covariance(
            X.compress(support, axis=0), self.assume_centered
        )
        if middle is not None and not self.assume_centered:
            location = np.array([middle])
        self.raw_location_, self.raw_covariance_, self.raw_support_ = location, covariance, support

        if (rank := rank_of(covariance)) < X.shape[1]:
            self._explain_singular_support(X, rank)
        if winner and not self.assume_centered:
            self.dist_ = winner.squared_distances(X)
        else:
            self.dist_ = squared_distances(X, location, pseudo_inverse(covariance))

    def _explain_singular_support(self, X: np.ndarray, rank: int) -> None:
        whole_rank = rank_of(mean_and_covariance(X, self.assume_centered)[1])
        if whole_rank < X.shape[1]:
            message = "The covariance matrix associated to your dataset is not full rank"
            warnings.warn(message, stacklevel=2)
        if 0 < rank < whole_rank:
            message = (
                f"The {self.raw_support_.sum()} rows of the support lie on a hyperplane, so their "
                "determinant is zero, and distances may ignore the direction away from it. Try a "
                "higher support_fraction, or drop features that mostly have one value."
            )
            warnings.warn(message, RuntimeWarning, stacklevel=2)

    @computes
    def correct_covariance(self, data: Any) -> np.ndarray:
        """Return the raw covariance, scaled to be consistent for a Gaussian. Scale `dist_` too.

        `data` is not used.
        """
        check_is_fitted(self, "raw_covariance_")
        return self._correct()

    def _correct(self) -> np.ndarray:
        share = np.count_nonzero(self.support_) / len(self.dist_)
        if share < 1 and not self.raw_covariance_.any():
            raise ValueError(
                "The covariance matrix of the support data is equal to 0, try to increase "
                "support_fraction"
            )
        factor = _consistency_factor(len(self.raw_covariance_), share)
        self.dist_ = self.dist_ / factor
        return self.raw_covariance_ * factor

    @computes
    def reweight_covariance(self, data: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Estimate again from the rows of `data`, the training set, whose `dist_` is not extreme.

        Return their location, their covariance before its correction, and their mask.
        """
        X = self._query_rows(data)
        if len(X) != len(self.dist_):
            raise ValueError(f"data has {len(X)} rows, but the fit had {len(self.dist_)}.")
        assert_all_finite(X, input_name="data")
        return self._reweight(X)

    def _reweight(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        support = self.dist_ < special.chdtri(X.shape[1], 1 - KEPT_SHARE)
        if not support.any():
            raise ValueError("No row is near the raw location. Try a higher support_fraction.")
        location, covariance = mean_and_covariance(
            X.compress(support, axis=0), self.assume_centered
        )
        self._set_covariance(covariance * _consistency_factor(X.shape[1], KEPT_SHARE))
        self.location_, self.support_ = location, support
        self.dist_ = squared_distances(X, location, self.get_precision())
        return location, covariance, support


def _consistency_factor(n_features: int, share: float) -> float:
    """Return a Gaussian's covariance over that of its innermost share (Croux, Haesbroeck, 1999)."""
    return float(share / special.chdtr(n_features + 2, special.chdtri(n_features, 1 - share)))


class MinCovDet(RobustModel, KernelEstimator, sklearn.covariance.MinCovDet):
    """A location and a covariance that outliers cannot drag: the minimum covariance determinant.

    The parameters, methods and fitted attributes are those of `sklearn.covariance.MinCovDet`. The
    search starts from the same random subsets, so a `random_state` usually gives the same support.
    The units of the features do not matter.

    Examples
    --------
    >>> from fastml.covariance import MinCovDet
    >>> X = [[0, 0], [0, 2], [1, 1], [2, 0], [2, 2], [1, 0], [1, 2], [40, 50]]
    >>> model = MinCovDet(random_state=0).fit(X)
    >>> model.location_
    array([1., 1.])
    >>> model.support_[-2:]
    array([ True, False])
    """

    _known_parameters = "store_precision assume_centered support_fraction random_state"

    @fits
    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the raw support by FastMCD, then correct and reweight its estimates."""
        X = self._training_rows(X, fewest=2)
        with self._report_fit(X, y, steps=2) as fit:
            self._fit_robustly(X, fit)
        return self
