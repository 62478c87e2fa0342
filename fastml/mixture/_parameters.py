"""A mixture's parameters, and the linear algebra between covariances, factors and precisions.

A *factor* is the upper triangular U whose U U' is the precision. For diagonal and spherical
covariances it is one over the standard deviation. All three have the shape `covariance_shape`.
"""

import functools
import math
from dataclasses import dataclass

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtri

MATRIX_KINDS = ("full", "tied")
# A mean counts as near the origin within so many standard deviations.
MOST_OFFSET = 2.0**10
# float32 may lose this factor of its precision to nearly collinear features.
FLOAT32_MARGIN = 2.0**10
# Between these precisions no square of a deviation leaves the range of float32.
FLOAT32_PRECISIONS = (1e-24, 1e24)


@dataclass(frozen=True)
class Mixture:
    """What a density needs, in C-contiguous arrays."""

    kind: str  # the covariance type
    weights: np.ndarray  # (k,)
    means: np.ndarray  # (k, d)
    factors: np.ndarray

    @property
    def pivots(self) -> np.ndarray:
        """The diagonals of the factors. They broadcast to (k, d)."""
        if self.kind in MATRIX_KINDS:
            return self.factors.diagonal(axis1=-2, axis2=-1)
        return self.factors.reshape(len(self.means), -1)

    @functools.cached_property
    def sharpness(self) -> np.ndarray:
        """The diagonals of the precisions: one over each feature's variance given the others."""
        if self.kind in MATRIX_KINDS:
            return np.einsum("...ij,...ij->...i", self.factors, self.factors)
        return self.pivots**2

    @np.errstate(divide="ignore")
    def heights(self) -> np.ndarray:
        """Return each component's log-density at its mean, its weight included."""
        d, log_pivots = self.means.shape[1], np.log(self.pivots, dtype=np.float64)
        log_determinants = log_pivots.sum(axis=-1) * (d / log_pivots.shape[-1])
        log_weights = np.log(self.weights, dtype=np.float64)
        return log_weights + log_determinants - d * math.log(2 * math.pi) / 2

    @functools.cached_property
    def is_near_origin(self) -> bool:
        """Whether a mean's last digits are negligible beside its component's spread."""
        with np.errstate(all="ignore"):
            return bool((self.sharpness * self.means**2).max() < MOST_OFFSET**2)

    @functools.cached_property
    def suits_float32(self) -> bool:
        """Whether float32 resolves every component, wherever it lies and however thin it is."""
        low, high = FLOAT32_PRECISIONS
        with np.errstate(all="ignore"):
            return bool(
                low < self.sharpness.min() <= self.sharpness.max() < high
                and (self.sharpness / self.pivots**2).max() < FLOAT32_MARGIN
                and self.is_near_origin
            )

    def working_dtype(self, data: np.dtype) -> np.dtype:
        """Return the dtype in which to compute on such data."""
        return data if data == np.float32 and self.suits_float32 else np.dtype(np.float64)


def covariance_shape(kind: str, n_components: int, n_features: int) -> tuple[int, ...]:
    k, d = n_components, n_features
    shapes = {"full": (k, d, d), "tied": (d, d), "diag": (k, d), "spherical": (k,)}
    if kind not in list(shapes):  # `set_params` checks nothing on a fitted model
        raise ValueError(f"covariance_type must be one of {list(shapes)}, not {kind!r}.")
    return shapes[kind]


def factors_from_covariances(kind: str, covariances: np.ndarray) -> np.ndarray:
    """Take float64 covariances. Raise a LinAlgError if one is not positive definite."""
    if kind not in MATRIX_KINDS:
        if not (covariances > 0).all():
            raise np.linalg.LinAlgError("A variance is zero.")
        return 1 / np.sqrt(covariances)
    factors = covariances.copy()
    for matrix in factors.reshape(-1, *factors.shape[-2:]):
        # LAPACK works in place on the transpose, which is in its own order of storage.
        if dpotrf(matrix.T, lower=True, overwrite_a=True)[1] != 0:
            raise np.linalg.LinAlgError("A covariance is not positive definite.")
        dtrtri(matrix.T, lower=True, overwrite_c=True)
    return factors


def factors_from_precisions(kind: str, precisions: np.ndarray) -> np.ndarray:
    if kind not in MATRIX_KINDS:
        return np.sqrt(precisions)
    # Cholesky's factor is lower triangular. With the features in reverse order, it is upper.
    return np.linalg.cholesky(precisions[..., ::-1, ::-1])[..., ::-1, ::-1].copy()


def precisions_from_factors(kind: str, factors: np.ndarray) -> np.ndarray:
    return factors @ factors.mT if kind in MATRIX_KINDS else factors**2


def covariances_from_factors(kind: str, factors: np.ndarray) -> np.ndarray:
    if kind not in MATRIX_KINDS:
        return factors**-2
    inverse = np.linalg.inv(factors)
    return inverse.mT @ inverse
