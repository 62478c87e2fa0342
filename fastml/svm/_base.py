"""What SVC and OneClassSVM share: reading the input, the fitted attributes, and the margins."""

import functools
import threading
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted, check_random_state

from fastml._kernels.svm.functions import Function
from fastml._kernels.svm.rows import Rows
from fastml._support.estimator import KernelEstimator, lazy
from fastml._support.progress import ReportsProgress
from fastml._support.sklearn_compat.svm import as_configured_sparse
from fastml._support.validation import is_small_sound_csr, validate_queries
from fastml.svm._causes import likely_cause
from fastml.svm._kernel import KINDS, Kernel
from fastml.svm._margins import Margins, hyperplanes
from fastml.svm._offsets import shift
from fastml.svm._rows import as_rows, should_compress, variance
from fastml.svm._solver import NOT_FINITE, Settings, Solution

# A `tol` that is too fine for float64 deserves no warning, if the gap is below this.
_NEGLIGIBLE_GAP = 1e-7


class KernelMachine(ReportsProgress, KernelEstimator):
    """`_dual_coef_` and `_intercept_` give margins that are positive for a pair's first class."""

    kernel: Any
    gamma: Any
    degree: int
    coef0: float
    tol: float
    max_iter: int
    shrinking: bool
    cache_size: float
    verbose: int
    _dual_coef_: Any  # sparse, if X was
    # What the linear kernel's rows were measured from, if not from zero.
    _origin: np.ndarray | None = None

    def _uncovered(self, X: Any) -> str | None:
        return "a callable kernel" if callable(self.kernel) else None

    def _check_layout(self, X: Any) -> None:
        if self.kernel == "precomputed" and sparse.issparse(X):
            raise TypeError("Sparse precomputed kernels are not supported.")

    def _prepare(self, X: Any) -> Settings:
        """Fix the kernel function and the layout of the rows."""
        is_given = self.kernel == "precomputed"
        if is_given and X.shape[0] != X.shape[1]:
            raise ValueError(
                "Precomputed matrix must be a square matrix. "
                f"Input is a {X.shape[0]}x{X.shape[1]} matrix."
            )
        self._sparse, self.shape_fit_ = sparse.issparse(X), X.shape
        moved = shift(X, self._origin)
        self._is_compressed = not is_given and should_compress(moved)
        rows = as_rows(moved, self._is_compressed)
        self._gamma = 0.0 if is_given else self._resolve_gamma(rows)
        self._fitted_kernel = self.kernel, float(self.coef0), int(self.degree)
        return Settings(
            Kernel(self._function(), rows),
            float(self.tol),
            int(self.max_iter),
            bool(self.shrinking),
            float(self.cache_size),
            functools.partial(self._warn_of_slowness, X, threading.Lock()),
            threading.Event(),
        )

    def _resolve_gamma(self, rows: Rows) -> float:
        if not isinstance(self.gamma, str):
            return float(self.gamma)
        with np.errstate(over="ignore", invalid="ignore"):
            spread = variance(rows) if self.gamma == "scale" else 1.0
        if not np.isfinite(spread):
            raise ValueError(NOT_FINITE)
        values = rows.values if len(rows.starts) else rows.dense
        if spread < np.finfo(np.float64).tiny and values.size and np.ptp(values) > 0:
            raise ValueError("The values of X are so small that their squares vanish. Rescale X.")
        return 1.0 / (rows.dense.shape[1] * spread) if spread else 1.0

    def _function(self) -> Function:
        name, coef0, degree = self._fitted_kernel
        return Function(KINDS[name], self._gamma, coef0, degree)

    def _warn_of_slowness(self, X: Any, once: threading.Lock) -> None:
        if not once.acquire(blocking=False):
            return
        warnings.warn(
            f"{type(self).__name__} is converging very slowly, and may never finish. "
            f"{likely_cause(self, X)} Press Ctrl-C to stop it, or set max_iter.",
            ConvergenceWarning,
            stacklevel=2,
        )

    def _review(self, X: Any, solutions: Sequence[Solution]) -> None:
        """Print how each problem ended, and warn of those that stopped short."""
        for solution in solutions if self.verbose else ():
            print(f"optimization finished, #iter = {solution.n_steps}")
            print(f"obj = {solution.objective:f}, rho = {-solution.intercept:f}")
            print(f"nSV = {len(solution.rows)}, nBSV = {solution.n_bounded}")
        self.fit_status_ = int(any(s.n_steps == self.max_iter for s in solutions))
        gap = max(solution.gap for solution in solutions)
        if self.fit_status_:
            message = (
                f"Solver terminated early (max_iter={self.max_iter}).  Consider pre-processing "
                "your data with StandardScaler or MinMaxScaler."
            )
        elif gap >= max(10 * self.tol, _NEGLIGIBLE_GAP):
            self.fit_status_ = 1
            message = (
                f"{type(self).__name__} did not converge: rounding errors stopped it at a gap of "
                f"{gap:.3g}, above tol={self.tol:g}. {likely_cause(self, X)}"
            )
        else:
            return
        warnings.warn(message, ConvergenceWarning, stacklevel=2)

    def _keep(
        self,
        X: Any,
        support: np.ndarray,
        n_support: Any,
        coefficients: np.ndarray,
        intercepts: np.ndarray,
    ) -> None:
        """Set the fitted attributes that describe the support vectors."""
        self.support_, self._n_support = support.astype(np.int32), np.array(n_support, np.int32)
        self.support_vectors_ = np.empty((0, 0)) if self.kernel == "precomputed" else X[support]
        self._dual_coef_, self._intercept_ = coefficients, intercepts
        if self._sparse:
            self.support_vectors_ = as_configured_sparse(self.support_vectors_)
            # As in scikit-learn, zeros are stored too, so that `data` holds the whole table.
            self._dual_coef_ = as_configured_sparse(sparse.csr_array(np.ones(coefficients.shape)))
            self._dual_coef_.data = coefficients.ravel()
        if self._origin is not None:
            self._intercept_ = intercepts - sparse.csr_array(self._hyperplanes) @ self._origin
        if not (np.isfinite(coefficients).all() and np.isfinite(self._intercept_).all()):
            raise ValueError(NOT_FINITE)
        self.dual_coef_, self.intercept_ = self._dual_coef_, self._intercept_.copy()

    def _dense_coefficients(self) -> np.ndarray:
        return self._dual_coef_.toarray() if self._sparse else self._dual_coef_

    @lazy
    def _hyperplanes(self) -> Any:
        """The normal of each pair's hyperplane, for the linear kernel."""
        moved = shift(self.support_vectors_, self._origin)
        return hyperplanes(self._dense_coefficients(), self._n_support, moved)

    @lazy
    def _margins(self) -> Margins:
        """The support vectors, ready for the kernel pass."""
        if self.kernel == "linear":
            return Margins(
                Kernel(self._function(), as_rows(self._hyperplanes, self._is_compressed))
            )
        is_given = self.kernel == "precomputed"
        columns = self.support_.astype(np.intp) if is_given else np.arange(len(self.support_))
        kernel = Kernel(self._function(), as_rows(self.support_vectors_, self._is_compressed))
        return Margins(kernel, columns, self._dense_coefficients(), self._n_support)

    def _read_queries(self, X: Any) -> Any:
        check_is_fitted(self)
        if not is_small_sound_csr(self, X, [np.float64]):
            X = validate_queries(self, X, np.float64)
        name = type(self).__name__
        if sparse.issparse(X) and not self._sparse:
            raise ValueError(f"cannot use sparse input in {name!r} trained on dense data")
        # Kernels check no bounds, so the fitted arrays must still fit each other.
        n_vectors, is_given = len(self.support_), self.kernel == "precomputed"
        shape = (0, 0) if is_given else (n_vectors, X.shape[1])
        if (
            self.kernel != self._fitted_kernel[0]
            or self._n_support.sum() != n_vectors
            or self.support_vectors_.shape != shape
            or self._dual_coef_.shape[1] != n_vectors
        ):
            raise ValueError(f"The internal representation of {name} was altered")
        return X

    @property
    def n_support_(self) -> np.ndarray:
        """The number of support vectors of each class."""
        return self._n_support[: len(getattr(self, "classes_", [None]))]

    def _linear_weights(self, sign: int) -> Any:
        if self.kernel != "linear":
            raise AttributeError("coef_ is only available when using a linear kernel")
        weights = sign * self._hyperplanes
        if self._sparse:
            weights = as_configured_sparse(weights)
        (weights.data if self._sparse else weights).flags.writeable = False
        return weights


def draw_seed(random_state: Any) -> int:
    """scikit-learn draws one in every fit, needed or not. A program's later draws depend on it."""
    return int(check_random_state(random_state).randint(2**31 - 1))


def read_weights(sample_weight: Any, n_rows: int) -> np.ndarray:
    """Return the rows' weights. One below zero counts as zero."""
    if sample_weight is None:
        return np.ones(n_rows)
    weights = np.asarray(sample_weight, np.float64)
    if weights.shape not in ((n_rows,), ()):
        raise ValueError(
            f"sample_weight and X have incompatible shapes: {weights.shape} for {n_rows} rows."
        )
    if not np.isfinite(weights).all():
        raise ValueError("sample_weight contains NaN or infinity.")
    if not (weights > 0).any():
        raise ValueError("Invalid input - all samples have zero or negative weights.")
    return np.maximum(weights, np.zeros(n_rows))
