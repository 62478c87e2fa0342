"""LogisticRegression."""

import inspect
from typing import Any, NamedTuple, Self

import numpy as np
import sklearn.linear_model
from scipy import special
from sklearn.callback import CallbackSupportMixin

from fastml._kernels.linear.losses import LOGISTIC, SOFTMAX
from fastml._support.estimator import KernelEstimator, computes, fits
from fastml._support.linear import LinearClassifier
from fastml._support.moments import dense
from fastml._support.sklearn_compat.linear import (
    Regularisation,
    read_regularisation,
    route_to_callbacks,
    translate_parameters,
)
from fastml.linear_model._reporting import report_fit
from fastml.linear_model._solvers.examples import read_examples
from fastml.linear_model._solvers.fitting import Goal, fit_weights
from fastml.linear_model._solvers.problem import Penalty


class _Plan(NamedTuple):
    kind: int
    n_outputs: int
    penalty: Penalty
    dtype: Any  # of the weights
    start: np.ndarray | None


class LogisticRegression(
    LinearClassifier, KernelEstimator, sklearn.linear_model.LogisticRegression
):
    """A linear classifier whose scores are log-odds, with an L2, L1 or mixed penalty, or none.

    It has the parameters and attributes of `sklearn.linear_model.LogisticRegression`, and reaches
    the same optimum. `solver` says only which objective that is: "liblinear" penalises the
    intercept, and the others do not. The method is always of Newton's kind, so `n_iter_` is small,
    and neither offsets nor the units of the columns slow it.

    Examples
    --------
    >>> from fastml.linear_model import LogisticRegression
    >>> model = LogisticRegression().fit([[0], [1], [2], [3]], ["no", "no", "yes", "yes"])
    >>> model.predict_proba([[1.5], [4]]).round(2).tolist()
    [[0.5, 0.5], [0.08, 0.92]]
    """

    _known_parameters = (
        "penalty alpha C l1_ratio dual tol fit_intercept intercept_scaling class_weight "
        "random_state solver max_iter verbose warm_start n_jobs"
    )

    @fits
    def fit(self, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> Self:
        """Fit the weights. `params` are metadata for callbacks."""
        regularisation = read_regularisation(self, X)
        X, y, labels, weights, class_weights = read_examples(self, X, y, sample_weight)
        kind, n_outputs, penalty, dtype, start = self._plan(regularisation, X)
        if self.solver == "liblinear":
            weights = np.maximum(weights, 0)
        if self.class_weight is not None:
            weights = weights * class_weights[labels]
        goal = Goal(kind, labels, weights, np.ones(n_outputs), penalty)
        metadata = route_to_callbacks(self, sample_weight, params)
        with report_fit(self, X, y, metadata) as fit:
            self.n_iter_ = np.array([fit_weights(self, X, goal, fit, dtype, start)], np.int32)
        return self

    # Metadata routing reads the signature, which has `params` only from scikit-learn 1.10.
    fit.__signature__ = inspect.signature(sklearn.linear_model.LogisticRegression.fit)  # type: ignore[attr-defined]

    @computes
    def predict_proba(self, X: Any) -> np.ndarray:
        """Return each row's probability of each class, in the order of `classes_`."""
        scores = self.decision_function(X)
        if scores.ndim == 1:
            second = special.expit(scores, out=scores)
            return np.column_stack([1 - second, second])
        scores -= scores.max(axis=1, keepdims=True)
        odds = np.exp(scores, out=scores)
        return np.divide(odds, odds.sum(axis=1, keepdims=True), out=odds)

    @computes
    def predict_log_proba(self, X: Any) -> np.ndarray:
        """Return the logarithms of the probabilities. They stay finite where those round to 0."""
        scores = self.decision_function(X)
        if scores.ndim == 1:
            return special.log_expit(np.column_stack([-scores, scores]))
        return special.log_softmax(scores, axis=1)

    def set_callbacks(self, *callbacks: Any) -> Self:
        """Set callbacks, which follow the fit whatever the `solver`."""
        return CallbackSupportMixin.set_callbacks(self, *callbacks)

    def _plan(self, regularisation: Regularisation, X: Any) -> _Plan:
        strength, l1_ratio, intercept_scaling = regularisation
        n_outputs = 1 if len(self.classes_) == 2 else len(self.classes_)
        bias, dtype, start = np.inf, X.dtype, None
        if self.solver == "liblinear":
            if n_outputs > 1:
                raise ValueError(
                    "The 'liblinear' solver does not support multiclass classification "
                    "(n_classes >= 3). Choose another, or wrap the model in OneVsRestClassifier."
                )
            bias, dtype = intercept_scaling, np.float64
        elif self.warm_start and hasattr(self, "coef_"):
            start = self._last_point((n_outputs, X.shape[1] + 1))
        penalty = Penalty(
            strength * (1 - l1_ratio), strength * l1_ratio, bias if self.fit_intercept else 0.0
        )
        return _Plan(LOGISTIC if n_outputs == 1 else SOFTMAX, n_outputs, penalty, dtype, start)

    def _last_point(self, shape: tuple[int, int]) -> np.ndarray:
        intercepts = self.intercept_ if self.fit_intercept else np.zeros(self.coef_.shape[0])
        point = np.column_stack([dense(self.coef_), intercepts]).astype(np.float64)
        if point.shape != shape:
            raise ValueError(
                f"Initialization coef is of shape {point.shape}, expected shape {shape}: a warm "
                "start needs the same classes and features as the last fit."
            )
        return point

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(translate_parameters(state))
