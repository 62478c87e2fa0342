"""The classifier and the regressor."""

from collections.abc import Iterator
from numbers import Real
from typing import Any

import numpy as np
import sklearn.ensemble
from sklearn.utils import assert_all_finite, check_scalar
from sklearn.utils.multiclass import check_classification_targets

from fastml._support.estimator import computes
from fastml.ensemble._histogram.base import SHARED_PARAMETERS, HistogramBoosting
from fastml.ensemble._losses import Loss


class HistGradientBoostingClassifier(
    HistogramBoosting, sklearn.ensemble.HistGradientBoostingClassifier
):
    """Classifies by a sum of small trees, each grown on binned features to mend the others' errors.

    It has the parameters, methods and attributes of
    `sklearn.ensemble.HistGradientBoostingClassifier`, and the same quality. It takes NaN, and the
    categorical columns of pandas and Polars frames.

    Examples
    --------
    >>> from fastml.ensemble import HistGradientBoostingClassifier
    >>> hours = [[hour] for hour in range(100)]
    >>> outcomes = ["fail"] * 60 + ["pass"] * 40
    >>> HistGradientBoostingClassifier().fit(hours, outcomes).predict([[30], [80]]).tolist()
    ['fail', 'pass']
    """

    _known_parameters = f"{SHARED_PARAMETERS} class_weight"
    get_metadata_routing = sklearn.ensemble.HistGradientBoostingClassifier.get_metadata_routing

    @computes
    def predict(self, X: Any) -> np.ndarray:
        """Return the likeliest class of each row; the first, if they tie."""
        return self._likeliest(self._scores(X))

    @computes
    def predict_proba(self, X: Any) -> np.ndarray:
        """Return the probabilities: (rows, classes)."""
        return self._probabilities(self._scores(X))

    @computes
    def decision_function(self, X: Any) -> np.ndarray:
        """Return the sums of the trees: (rows, classes), or the log-odds of a second class."""
        return _squeeze(self._scores(X))

    @computes
    def staged_predict(self, X: Any) -> Iterator[np.ndarray]:
        """Yield what `predict` gives after each round."""
        yield from map(self._likeliest, self._staged_scores(X))

    @computes
    def staged_predict_proba(self, X: Any) -> Iterator[np.ndarray]:
        """Yield what `predict_proba` gives after each round."""
        yield from map(self._probabilities, self._staged_scores(X))

    @computes
    def staged_decision_function(self, X: Any) -> Iterator[np.ndarray]:
        """Yield what `decision_function` gives after each round."""
        yield from map(_squeeze, self._staged_scores(X))

    def _likeliest(self, scores: np.ndarray) -> np.ndarray:
        if scores.shape[1] > 1:
            return self.classes_.take(scores.argmax(axis=1))
        return self.classes_.take(scores[:, 0] > 0, mode="clip")  # there may be just one class

    def _probabilities(self, scores: np.ndarray) -> np.ndarray:
        # Contiguous, or NumPy would sum a row in another order alone than in a batch.
        return Loss(*self._objective).probabilities(np.ascontiguousarray(scores))

    def _encode_targets(self, y: np.ndarray, reset: bool) -> np.ndarray:
        if reset:
            check_classification_targets(y)
            self.classes_ = np.unique(y)
            self.n_trees_per_iteration_ = Loss.log_loss(len(self.classes_)).n_outputs
        elif not (is_known := np.isin(y, self.classes_)).all():
            raise ValueError(f"y contains previously unseen labels: {np.unique(y[~is_known])}")
        return np.searchsorted(self.classes_, y)

    def _choose_loss(self) -> Loss:
        return Loss.log_loss(len(self.classes_))

    def _weigh(self, y: np.ndarray, weights: np.ndarray | None) -> np.ndarray | None:
        if self.class_weight is None:
            return weights
        numbers = y.astype(np.intp)
        if self.class_weight == "balanced":
            counts = np.bincount(numbers)
            by_class = len(y) / (np.count_nonzero(counts) * counts[numbers])
        else:
            by_class = self._listed_weights()[numbers]
        return by_class if weights is None else by_class * weights

    def _listed_weights(self) -> np.ndarray:
        """Keys are labels, or else class numbers, which is how scikit-learn reads all keys."""
        given = self.class_weight.keys()
        for keys in (self.classes_.tolist(), range(len(self.classes_))):
            if given <= {*keys} or {*keys} <= given:
                listed = np.array([self.class_weight.get(key, 1) for key in keys], np.float64)
                assert_all_finite(listed, input_name="class_weight")
                return listed
        lacking = [label for label in self.classes_.tolist() if label not in given]
        raise ValueError(f"The classes, {lacking}, are not in class_weight")


class HistGradientBoostingRegressor(
    HistogramBoosting, sklearn.ensemble.HistGradientBoostingRegressor
):
    """Predicts by a sum of small trees, each grown on binned features to mend the others' errors.

    It has the parameters, methods and attributes of
    `sklearn.ensemble.HistGradientBoostingRegressor`, and the same quality. It takes NaN, and the
    categorical columns of pandas and Polars frames.

    Examples
    --------
    >>> from fastml.ensemble import HistGradientBoostingRegressor
    >>> ages = [[age] for age in range(80)]
    >>> fares = [5.0] * 20 + [12.0] * 60
    >>> HistGradientBoostingRegressor().fit(ages, fares).predict([[8], [45]]).round(2)
    array([ 5., 12.])
    """

    _known_parameters = f"{SHARED_PARAMETERS} quantile"
    get_metadata_routing = sklearn.ensemble.HistGradientBoostingRegressor.get_metadata_routing

    @computes
    def predict(self, X: Any) -> np.ndarray:
        """Return each row's mean, median or quantile, as the loss has it."""
        return self._means(self._scores(X))

    @computes
    def staged_predict(self, X: Any) -> Iterator[np.ndarray]:
        """Yield what `predict` gives after each round."""
        yield from map(self._means, self._staged_scores(X))

    def _means(self, scores: np.ndarray) -> np.ndarray:
        return Loss(*self._objective).means(scores[:, 0])

    def _encode_targets(self, y: np.ndarray, reset: bool) -> np.ndarray:
        self.n_trees_per_iteration_ = 1
        assert_all_finite(y := y.astype(np.float64, copy=False), input_name="y")
        if self.loss == "gamma" and not (y > 0).all():
            raise ValueError("loss='gamma' requires strictly positive y.")
        if self.loss == "poisson" and not ((y >= 0).all() and y.any()):
            raise ValueError("loss='poisson' requires non-negative y and sum(y) > 0.")
        return y

    def _choose_loss(self) -> Loss:
        if self.loss != "quantile":
            return Loss(str(self.loss))
        limits = {"min_val": 0, "max_val": 1, "include_boundaries": "neither"}
        return Loss("quantile", 1, float(check_scalar(self.quantile, "quantile", Real, **limits)))


def _squeeze(scores: np.ndarray) -> np.ndarray:
    return scores if scores.shape[1] > 1 else scores[:, 0]
