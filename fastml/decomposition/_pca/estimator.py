"""Principal component analysis."""

import numbers
import warnings
from typing import Any, Self

import numpy as np
import sklearn.decomposition
from scipy import sparse
from sklearn.utils import assert_all_finite, check_array, check_random_state
from sklearn.utils.validation import check_is_fitted

from fastml._support.estimator import KernelEstimator, computes, fits
from fastml._support.memory import require_memory
from fastml._support.validation import FLOATS, is_plain, plain_queries, record_features, validate
from fastml.decomposition._pca.arpack import arpack_axes
from fastml.decomposition._pca.centre import refuse_overflow
from fastml.decomposition._pca.count import Wanted
from fastml.decomposition._pca.exact import exact_axes
from fastml.decomposition._pca.queries import Gaussian, project, reconstruct
from fastml.decomposition._pca.sketched import sketched_axes
from fastml.decomposition._pca.spectrum import Axes
from fastml.decomposition._products import compressed
from fastml.decomposition._randomized import draw_sketch

# Squares below this lose digits to underflow in float64.
SMALLEST_SQUARES = 1e-280


class PCA(KernelEstimator, sklearn.decomposition.PCA):
    """Principal component analysis: the directions along which the rows vary most.

    The parameters, methods and attributes are those of `sklearn.decomposition.PCA`, and so are the
    signs of the components and the randomized solver's result for a `random_state`.

    Every solver is stable under large offsets, and the exact ones also on ill-conditioned data.
    `fit_transform` equals `fit` and then `transform`. X is never modified, whatever `copy` says.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from fastml.decomposition import PCA
    >>> model = PCA(n_components=0.95).fit(load_iris().data)
    >>> model.explained_variance_ratio_.round(3)
    array([0.925, 0.053])
    """

    _known_parameters = (
        "n_components copy whiten svd_solver tol iterated_power n_oversamples "
        "power_iteration_normalizer random_state"
    )

    @fits
    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the components of X (n_samples, n_features)."""
        self._fit_axes(X)
        return self

    @fits
    def fit_transform(self, X: Any, y: Any = None) -> np.ndarray:
        """Find the components of X, and return its coordinates along them."""
        return self._project(self._fit_axes(X))

    @computes
    def transform(self, X: Any) -> np.ndarray:
        """Return the coordinates (n_samples, n_components) of the rows along the components."""
        return self._project(self._queries(X))

    @computes
    def inverse_transform(self, X: Any) -> np.ndarray:
        """Return the points (n_samples, n_features) that have these coordinates."""
        check_is_fitted(self)
        X = np.asarray(check_array(X, input_name="X", dtype=FLOATS))
        if X.shape[1] != self.n_components_:
            raise ValueError(
                f"X has {X.shape[1]} columns, but PCA has {self.n_components_} components."
            )
        lengths = np.sqrt(self.explained_variance_[:, None]) if self.whiten else 1
        return reconstruct(X, self.mean_, self.components_ * lengths)

    @computes
    def score_samples(self, X: Any) -> np.ndarray:
        """Return the log-likelihood of each row under probabilistic PCA."""
        X, gaussian = self._queries(X), self._gaussian()
        if not gaussian.is_singular:
            return gaussian.log_density(X)
        assert_all_finite(X, estimator_name="PCA", input_name="X")
        warnings.warn(f"{gaussian.SINGULAR} Every score is -inf.", RuntimeWarning, stacklevel=3)
        return np.full(X.shape[0], -np.inf, np.result_type(X.dtype, self.mean_))

    @computes
    def score(self, X: Any, y: Any = None) -> float:
        """Return the mean log-likelihood of the rows."""
        return float(self.score_samples(X).mean())

    @computes
    def get_covariance(self) -> np.ndarray:
        """Return the covariance (n_features, n_features) of probabilistic PCA."""
        return self._gaussian().covariance()

    @computes
    def get_precision(self) -> np.ndarray:
        """Return the inverse of that covariance."""
        return self._gaussian().precision()

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def _fit_axes(self, X: Any) -> Any:
        """Set the fitted attributes, and return X as it was validated."""
        if sparse.issparse(X) and self.svd_solver in ("full", "randomized"):
            raise TypeError(
                'PCA only support sparse inputs with the "arpack" and "covariance_eigh" solvers, '
                f'while "{self.svd_solver}" was passed. See TruncatedSVD for a possible '
                "alternative."
            )
        if is_plain(X, 2) and X.dtype in FLOATS:
            record_features(self, X)
        else:
            X = self._validate(X, reset=True)
        solver, wanted = self._choose_solver(X)
        if solver == "arpack":
            start = check_random_state(self.random_state).uniform(-1, 1, min(X.shape))
            axes = arpack_axes(X, int(wanted), self.tol, start)
        elif solver == "randomized":
            count, random_state = int(wanted), check_random_state(self.random_state)
            sketch = draw_sketch(X, count, random_state, self.n_oversamples, self.iterated_power)
            axes = sketched_axes(X, count, sketch)
        else:
            axes = exact_axes(X, wanted)
        self._keep(axes, X, solver)
        return X

    def _choose_solver(self, X: Any) -> tuple[str, Wanted]:
        """Resolve "auto" and None as scikit-learn does, and check the count."""
        (n_rows, n_features), most = X.shape, min(X.shape)
        solver, wanted = self.svd_solver, self.n_components
        if solver == "auto" and sparse.issparse(X):
            solver = "arpack"
        if wanted is None:
            wanted = most - (solver == "arpack")
        if solver == "auto" and n_features <= min(1000, n_rows / 10):
            solver = "covariance_eigh"
        elif solver == "auto":
            is_few = wanted != "mle" and 1 <= wanted < 0.8 * most
            solver = "randomized" if is_few and max(X.shape) > 500 else "full"

        least = int(solver in ("arpack", "randomized"))
        limit = f"min(n_samples, n_features)={most} with svd_solver={solver!r}"
        if wanted == "mle":
            if least:
                raise ValueError(
                    f"n_components='mle' cannot be a string with svd_solver={solver!r}"
                )
            if n_rows < n_features:
                raise ValueError("n_components='mle' is only supported if n_samples >= n_features")
            return solver, wanted
        if not least <= wanted <= most:
            raise ValueError(f"n_components={wanted} must be between {least} and {limit}")
        if solver == "arpack" and wanted == most:
            raise ValueError(f"n_components={wanted} must be strictly less than {limit}")
        return solver, int(wanted) if isinstance(wanted, numbers.Integral) else float(wanted)

    def _keep(self, axes: Axes, X: Any, solver: str) -> None:
        """Store the axes in the dtype of X. The noise is spread over the solver's other axes."""
        self._fit_svd_solver = solver
        n_axes = X.shape[1] if solver == "covariance_eigh" else min(X.shape)
        count, degrees = len(axes.squares), max(X.shape[0] - 1, 1)
        total = axes.squares.sum() + axes.rest
        if total < SMALLEST_SQUARES and abs(X.max(axis=0) - X.min(axis=0)).max() > 0:
            raise ValueError(
                "The values of X are so small that their squares underflow. Rescale X."
            )
        if total / degrees > np.finfo(X.dtype).max:
            refuse_overflow(X, np.inf)
        components = np.array(axes.directions, X.dtype, order="C")
        components *= np.sign(components[np.arange(count), abs(components).argmax(axis=1), None])
        self.n_samples_, self.n_components_ = X.shape[0], count
        self.mean_, self.components_ = axes.mean.astype(X.dtype), components
        self.explained_variance_ = (axes.squares / degrees).astype(X.dtype)
        self.explained_variance_ratio_ = (axes.squares / (total or 1)).astype(X.dtype)
        self.singular_values_ = np.sqrt(axes.squares).astype(X.dtype)
        noise = axes.rest / degrees / (n_axes - count) if count < min(X.shape) else 0
        self.noise_variance_ = X.dtype.type(noise)

    def _validate(self, X: Any, reset: bool) -> Any:
        """NaN and infinity are left for the first pass over X to find."""
        options = {"dtype": FLOATS, "accept_sparse": ("csr", "csc")}
        X = validate(self, X, reset=reset, ensure_all_finite=sparse.issparse(X), **options)
        return compressed(X) if sparse.issparse(X) else np.asarray(X)

    def _queries(self, X: Any) -> Any:
        if "components_" not in vars(self):
            check_is_fitted(self)
        rows = plain_queries(self, X)
        if rows is None:
            return self._validate(X, reset=False)
        return rows if rows.dtype in FLOATS else rows.astype(np.float64)

    def _project(self, X: Any) -> np.ndarray:
        job = f"{self.n_components_:,} coordinates for each of {X.shape[0]:,} rows"
        require_memory(X.shape[0] * self.n_components_ * X.dtype.itemsize, job, "Pass fewer rows.")
        # Unlike their squares, the singular values cannot underflow.
        spreads = self.singular_values_ / max(self.n_samples_ - 1, 1) ** 0.5
        return project(X, self.mean_, self.components_, spreads, self.whiten)

    def _gaussian(self) -> Gaussian:
        check_is_fitted(self)
        variances, noise = self.explained_variance_.astype(np.float64), float(self.noise_variance_)
        signals = np.maximum(variances - noise, 0)
        if self.whiten:  # scikit-learn's convention
            signals *= variances
        return Gaussian(self.mean_, self.components_, signals, noise)
