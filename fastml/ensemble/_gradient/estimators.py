"""The two estimators of exact gradient boosting."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
import sklearn.ensemble
from sklearn.utils import assert_all_finite, column_or_1d

from fastml._support.estimator import KernelEstimator, computes, fits
from fastml.ensemble._gradient.fitting import SHARED_PARAMETERS, Monitor, StagewiseFit
from fastml.ensemble._losses import Loss
from fastml.tree._labels import number_classes

# Where Huber's loss turns linear until the first stage sets that. Only `oob_improvement_[0]` tells.
FIRST_HUBER_LIMIT = 0.5


class GradientBoostingClassifier(
    StagewiseFit, KernelEstimator, sklearn.ensemble.GradientBoostingClassifier
):
    """Gradient boosting for classes, on trees that weigh every possible split.

    Parameters, methods and attributes are those of `sklearn.ensemble.GradientBoostingClassifier`.
    The same `random_state` gives the same model, but where rounding chooses among equally good
    splits. `estimators_` is built when it is first read.

    Examples
    --------
    >>> from fastml.ensemble import GradientBoostingClassifier
    >>> model = GradientBoostingClassifier().fit([[1], [2], [8], [9]], ["a", "a", "b", "b"])
    >>> model.predict([[3], [7]]).tolist()
    ['a', 'b']
    """

    _known_parameters = SHARED_PARAMETERS
    classes_: np.ndarray

    @fits
    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, monitor: Monitor | None = None
    ) -> Self:
        """Add stages until there are `n_estimators`, or `monitor(stage, self, state)` is true."""
        self._boost(X, y, sample_weight, monitor)
        return self

    @computes
    def decision_function(self, X: Any) -> np.ndarray:
        """Return the raw scores: (rows,) for the second of two classes, else (rows, classes)."""
        scores = self._raw_scores(self._check_queries(X))
        return scores[:, 0] if scores.shape[1] == 1 else scores

    @computes
    def predict(self, X: Any) -> np.ndarray:
        """Return the likeliest class of each row."""
        return self._likeliest(self._raw_scores(self._check_queries(X)))

    @computes
    def predict_proba(self, X: Any) -> np.ndarray:
        """Return the probabilities: (rows, classes)."""
        scores = self._raw_scores(self._check_queries(X))
        return self._fitted_loss().probabilities(scores)

    @computes
    def predict_log_proba(self, X: Any) -> np.ndarray:
        """Return the natural logarithm of `predict_proba`."""
        return np.log(self.predict_proba(X))

    @computes
    def staged_decision_function(self, X: Any) -> Iterator[np.ndarray]:
        """Yield the raw scores after each stage: (rows, trees of a stage)."""
        return self._staged_raw_scores(X)

    @computes
    def staged_predict(self, X: Any) -> Iterator[np.ndarray]:
        """Yield `predict` after each stage."""
        return (self._likeliest(scores) for scores in self._staged_raw_scores(X))

    @computes
    def staged_predict_proba(self, X: Any) -> Iterator[np.ndarray]:
        """Yield `predict_proba` after each stage."""
        return (self._fitted_loss().probabilities(raw) for raw in self._staged_raw_scores(X))

    @computes
    def apply(self, X: Any) -> np.ndarray:
        """Return the number of each row's leaves, as floats: (rows, stages, trees of a stage)."""
        return self._leaves(X)

    def _likeliest(self, scores: np.ndarray) -> np.ndarray:
        return self.classes_.take(scores[:, 0] >= 0 if scores.shape[1] == 1 else scores.argmax(1))

    def _read_targets(self, y: Any, weights: np.ndarray, is_warm: bool) -> tuple[np.ndarray, Loss]:
        (classes,), (labels,) = number_classes(column_or_1d(y, warn=True)[:, None])
        if (n_weighted := np.count_nonzero(np.bincount(labels, weights))) < 2:
            raise ValueError(
                f"y contains {n_weighted} class after sample_weight trimmed classes with zero "
                "weights, while a minimum of 2 classes are required."
            )
        if is_warm and not np.array_equal(classes, self.classes_):
            raise ValueError(f"A warm start needs the classes {self.classes_}, not {classes}.")
        if self.loss == "exponential" and len(classes) > 2:
            raise ValueError(
                "loss='exponential' is only suitable for a binary classification problem, you "
                f"have n_classes={len(classes)}. Please use loss='log_loss' instead."
            )
        self.classes_, self.n_classes_ = classes, len(classes)
        loss = Loss.log_loss(len(classes)) if self.loss == "log_loss" else Loss(self.loss)
        return labels.astype(np.float64), loss

    def _fit_baseline(self, y: np.ndarray, weights: np.ndarray | None) -> None:
        self._baseline = self._fitted_loss().baseline(y, weights)


class GradientBoostingRegressor(
    StagewiseFit, KernelEstimator, sklearn.ensemble.GradientBoostingRegressor
):
    """Gradient boosting for numbers, on trees that weigh every possible split.

    Parameters, methods and attributes are those of `sklearn.ensemble.GradientBoostingRegressor`.
    The same `random_state` gives the same model, but where rounding chooses among equally good
    splits. `estimators_` is built when it is first read.

    Examples
    --------
    >>> from fastml.ensemble import GradientBoostingRegressor
    >>> model = GradientBoostingRegressor().fit([[1], [2], [8], [9]], [10, 12, 30, 34])
    >>> model.predict([[2], [8]]).round(2).tolist()
    [12.0, 30.0]
    """

    _known_parameters = SHARED_PARAMETERS + " alpha"

    @fits
    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, monitor: Monitor | None = None
    ) -> Self:
        """Add stages until there are `n_estimators`, or `monitor(stage, self, state)` is true."""
        self._boost(X, y, sample_weight, monitor)
        return self

    @computes
    def predict(self, X: Any) -> np.ndarray:
        """Return the estimate of each row's mean, or of the median or quantile that `loss` asks."""
        return self._raw_scores(self._check_queries(X))[:, 0]

    @computes
    def staged_predict(self, X: Any) -> Iterator[np.ndarray]:
        """Yield `predict` after each stage."""
        return (scores[:, 0] for scores in self._staged_raw_scores(X))

    @computes
    def apply(self, X: Any) -> np.ndarray:
        """Return the number of each row's leaves, as floats: (rows, stages)."""
        return self._leaves(X)[:, :, 0]

    def _read_targets(self, y: Any, weights: np.ndarray, is_warm: bool) -> tuple[np.ndarray, Loss]:
        y = np.require(column_or_1d(y, warn=True), np.float64, ["C", "ALIGNED"])
        assert_all_finite(y, input_name="y")
        return y, Loss(self.loss, 1, FIRST_HUBER_LIMIT if self.loss == "huber" else self.alpha)

    def _fit_baseline(self, y: np.ndarray, weights: np.ndarray | None) -> None:
        quantile = {"absolute_error": 0.5, "huber": 0.5, "quantile": self.alpha}.get(self.loss)
        loss = Loss("squared_error") if quantile is None else Loss("quantile", 1, quantile)
        self._baseline, self._baseline_quantile = loss.baseline(y, weights), quantile
