"""The Gaussian mixture estimator: checks, restarts, convergence and the fitted attributes."""

import dataclasses
import math
import warnings
from typing import Any, Self

import numpy as np
import sklearn.mixture
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from fastml._support.config import uses_card
from fastml._support.device import is_on_card, validate_on_card
from fastml._support.estimator import KernelEstimator, computes, fits
from fastml._support.memory import require_memory
from fastml._support.progress import ReportsProgress, Task
from fastml._support.sklearn_compat.mixture import (
    WeightsOnRequest,
    checked_starting_values,
    count_free_parameters,
)
from fastml._support.threads import one_blas_thread
from fastml._support.validation import FLOATS, validate
from fastml.cluster._input import query_rows
from fastml.mixture._em import EM, State
from fastml.mixture._expectation import likeliest_components, log_likelihoods, responsibilities
from fastml.mixture._initialisation import METHODS, Given, Method, initial_state
from fastml.mixture._parameters import (
    MATRIX_KINDS,
    Mixture,
    covariance_shape,
    covariances_from_factors,
    factors_from_precisions,
    precisions_from_factors,
)
from fastml.mixture._row_weights import total_and_count, weighted_rows
from fastml.mixture._verbose import RunPrinter

# A fit holds at least the old factors, the sums, and the new covariances and factors.
COPIES_OF_COVARIANCES = 4


@dataclasses.dataclass
class _Run:
    """EM from one start, so far."""

    state: State
    dtype: np.dtype
    lower_bounds: list[float] = dataclasses.field(default_factory=list)
    converged: bool = False
    stopped_by_callback: bool = False

    @property
    def lower_bound(self) -> float:
        return self.lower_bounds[-1] if self.lower_bounds else -math.inf

    def fitted_attributes(self) -> dict[str, Any]:
        mixture, covariances = self.state
        if covariances is None:
            covariances = covariances_from_factors(mixture.kind, mixture.factors)
        factors = mixture.factors.astype(self.dtype, copy=False)
        return {
            "weights_": mixture.weights.astype(self.dtype, copy=False),
            "means_": mixture.means.astype(self.dtype, copy=False),
            "covariances_": covariances.astype(self.dtype, copy=False),
            "precisions_cholesky_": factors,
            "precisions_": precisions_from_factors(mixture.kind, factors),
            "converged_": self.converged,
            "n_iter_": len(self.lower_bounds),
            "lower_bound_": self.dtype.type(self.lower_bound),
            "lower_bounds_": [self.dtype.type(bound) for bound in self.lower_bounds],
        }


class GaussianMixture(
    WeightsOnRequest, ReportsProgress, KernelEstimator, sklearn.mixture.GaussianMixture
):
    """A mixture of Gaussians, fitted by expectation-maximisation.

    Parameters, methods and attributes are those of `sklearn.mixture.GaussianMixture`, and the same
    `random_state` gives the same model up to rounding. An iteration reads the data once and keeps
    no array of rows by components. Means are subtracted before anything is squared, so data far
    from the origin loses no accuracy.

    `fit`, `fit_predict`, `score`, `bic` and `aic` also take `sample_weight`, which counts rows:
    from the same start, a weight of 3 gives the model of three copies.

    Examples
    --------
    >>> from fastml.mixture import GaussianMixture
    >>> heights = [[158], [161], [164], [178], [181], [184]]
    >>> model = GaussianMixture(n_components=2, random_state=0).fit(heights)
    >>> sorted(model.means_.ravel().round().tolist())
    [161.0, 181.0]
    >>> model.covariances_.ravel().round(2)
    array([6., 6.])
    >>> GaussianMixture().fit([[0], [4]], sample_weight=[3, 1]).means_
    array([[1.]])
    """

    _known_parameters = (
        "n_components covariance_type tol reg_covar max_iter n_init init_params weights_init "
        "means_init precisions_init random_state warm_start verbose verbose_interval"
    )

    @fits
    def fit(self, X: Any, y: Any = None, *, sample_weight: Any = None) -> Self:
        """Run EM from `n_init` starts, and keep the run with the highest lower bound."""
        self._fit_mixture(X, y, sample_weight)
        return self

    @fits
    def fit_predict(self, X: Any, y: Any = None, *, sample_weight: Any = None) -> np.ndarray:
        """Fit, and return the likeliest component of each row."""
        X = self._fit_mixture(X, y, sample_weight)
        return likeliest_components(self._fitted_mixture(X), X)

    @computes
    def predict(self, X: Any) -> np.ndarray:
        """Return the likeliest component of each row, the first if several tie."""
        return likeliest_components(*self._mixture_and_queries(X))

    @computes
    def predict_proba(self, X: Any) -> np.ndarray:
        """Return the probability that each row comes from each component."""
        return responsibilities(*self._mixture_and_queries(X))

    @computes
    def score_samples(self, X: Any) -> np.ndarray:
        """Return the log-likelihood of each row."""
        return log_likelihoods(*self._mixture_and_queries(X))

    @computes
    def score(self, X: Any, y: Any = None, *, sample_weight: Any = None) -> float:
        """Return the mean log-likelihood of the rows."""
        total, n_rows = total_and_count(self.score_samples(X), sample_weight)
        return total / n_rows

    @computes
    def bic(self, X: Any, *, sample_weight: Any = None) -> float:
        """Return the Bayesian information criterion on X. Lower is better."""
        total, n_rows = total_and_count(self.score_samples(X), sample_weight)
        return -2 * total + count_free_parameters(self) * math.log(n_rows)

    @computes
    def aic(self, X: Any, *, sample_weight: Any = None) -> float:
        """Return the Akaike information criterion on X. Lower is better."""
        total, _ = total_and_count(self.score_samples(X), sample_weight)
        return -2 * total + 2 * count_free_parameters(self)

    @computes
    def sample(self, n_samples: int = 1) -> tuple[np.ndarray, np.ndarray]:
        """Draw rows from the mixture. Return them, grouped by component, and their components."""
        check_is_fitted(self)
        if n_samples < 1:
            raise ValueError(
                f"Invalid value for 'n_samples': {n_samples}. The sampling requires at least one "
                "sample."
            )
        n_features = np.shape(self.means_)[-1]
        weights, means, covariances = self._fitted_arrays("covariances_", n_features)
        job = f"A sample of {n_samples:,} rows"
        require_memory(8 * n_samples * (n_features + 1), job, "Draw fewer at a time.")
        random_state = check_random_state(self.random_state)
        weights = weights.astype(np.float64)
        # Rounding to float32 can lift the sum above one, which `multinomial` refuses.
        counts = random_state.multinomial(n_samples, weights / max(1, weights[:-1].sum()))
        rows = np.empty((counts.sum(), n_features))
        for k, part in enumerate(np.split(rows, counts.cumsum()[:-1])):
            covariance = covariances[... if self.covariance_type == "tied" else k]
            if len(part) and self.covariance_type in MATRIX_KINDS:
                part[:] = random_state.multivariate_normal(means[k], covariance, len(part))
            elif len(part):
                part[:] = random_state.normal(means[k], np.sqrt(covariance), part.shape)
        return rows, np.repeat(np.arange(len(counts), dtype=np.int64), counts)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.array_api_support = False
        return tags

    def _fit_mixture(self, X: Any, y: Any, sample_weight: Any) -> np.ndarray:
        """Set the fitted attributes, and return the validated X."""
        if is_on_card(X):
            X = validate_on_card(self, X, reset=True, least_rows=2)
        else:
            X = validate(self, X, dtype=FLOATS, order="C", ensure_min_samples=2)
        self._check_size(*X.shape)
        rows, row_weights = weighted_rows(X, sample_weight, self.n_components)
        settings = self.covariance_type, int(self.n_components), float(self.reg_covar), row_weights
        if uses_card():
            from fastml.mixture import _cuda

            self._fit_by(_cuda.CardEM(rows, *settings), _cuda.METHODS[self.init_params], X, y)
        else:
            self._fit_by(EM(rows, *settings), METHODS[self.init_params], X, y)
        return X

    def _fit_by(self, em: EM, method: Method, X: Any, y: Any) -> None:
        """X and y are for the callbacks."""
        given = Given(*checked_starting_values(self, em.X.shape[1]))
        random_state, dtype = check_random_state(self.random_state), em.X.dtype
        resumes = self.warm_start and hasattr(self, "converged_")
        n_runs = 1 if resumes else self.n_init
        with self._report_fit(X, y, steps=n_runs) as fit, one_blas_thread():
            for number in range(n_runs):
                printer = RunPrinter(self.verbose, self.verbose_interval, number)
                if resumes:
                    run, bound = _Run(self._saved_state(em.X), dtype), float(self.lower_bound_)
                else:
                    run = _Run(initial_state(em, method, given, random_state), dtype)
                    bound = -math.inf
                with fit.subtask("initialization", self.max_iter, run.fitted_attributes) as task:
                    self._iterate(em, run, bound, task, printer)
                if number == 0 or self.max_iter == 0:
                    best = run
                best = max(best, run, key=lambda run: run.lower_bound)
                if task.stop_requested:
                    break
            for name, value in best.fitted_attributes().items():
                setattr(self, name, value)
        if self.max_iter > 0 and not (best.converged or best.stopped_by_callback):
            warnings.warn(
                "Best performing initialization did not converge. Try different init parameters, "
                "or increase max_iter, tol, or check for degenerate data.",
                ConvergenceWarning,
                stacklevel=2,
            )

    def _iterate(self, em: EM, run: _Run, bound: float, task: Task, printer: RunPrinter) -> None:
        for number in range(1, self.max_iter + 1):
            with task.subtask("iteration", snapshot=run.fitted_attributes) as iteration:
                previous_bound = bound
                run.state = run.state._replace(covariances=None)  # wide data needs the room
                run.state, bound = em.step(run.state.mixture)
                run.lower_bounds.append(bound)
                run.converged = bool(abs(bound - previous_bound) < self.tol)
            printer.iteration(number, bound - previous_bound)
            run.stopped_by_callback = iteration.stop_requested
            if run.converged or run.stopped_by_callback:
                break
        if run.lower_bounds:
            printer.end(run.converged, bound)

    def _check_size(self, n_rows: int, n_features: int) -> None:
        if n_rows < self.n_components:
            raise ValueError(
                f"Expected n_samples >= n_components but got n_components = {self.n_components}, "
                f"n_samples = {n_rows}"
            )
        shape = covariance_shape(self.covariance_type, int(self.n_components), n_features)
        require_memory(
            8 * COPIES_OF_COVARIANCES * math.prod(shape),
            f"Fitting covariances of shape {shape}",
            "Use fewer features or components, or covariance_type='diag'.",
        )

    def _saved_state(self, X: np.ndarray) -> State:
        mixture = self._fitted_mixture(X)
        if len(mixture.weights) != self.n_components:
            raise ValueError(
                f"A warm start cannot change n_components from {len(mixture.weights)} to "
                f"{self.n_components}."
            )
        return State(mixture, self.covariances_)

    def _mixture_and_queries(self, X: Any) -> tuple[Mixture, np.ndarray]:
        check_is_fitted(self)
        X = query_rows(self, X, sparse_format=False)
        return self._fitted_mixture(X), X

    def _fitted_mixture(self, X: np.ndarray) -> Mixture:
        kind, d = self.covariance_type, X.shape[1]
        weights, means, factors = self._fitted_arrays("precisions_cholesky_", d)
        if kind in MATRIX_KINDS and factors.any(where=np.tri(d, k=-1, dtype=bool)):
            factors = factors_from_precisions(kind, precisions_from_factors(kind, factors))
        return Mixture(kind, weights, means, factors)

    def _fitted_arrays(self, spreads: str, d: int) -> list[np.ndarray]:
        """Read the weights, means and named spreads afresh, since users also set them by hand."""
        kind, k, arrays = self.covariance_type, len(self.weights_), []
        shapes = (k,), (k, d), covariance_shape(kind, k, d)
        for name, shape in zip(("weights_", "means_", spreads), shapes, strict=True):
            array = np.asarray(getattr(self, name))
            if array.shape != shape:
                raise ValueError(
                    f"{name} has shape {array.shape}, but {k} components of covariance type "
                    f"{kind!r} on {d} features need {shape}."
                )
            arrays.append(np.ascontiguousarray(array, None if array.dtype == np.float32 else float))
        return arrays
