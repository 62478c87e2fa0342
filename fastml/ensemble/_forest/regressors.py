"""Random forests and extra trees for numbers."""

from typing import Any, Self

import numpy as np
import sklearn.ensemble
from sklearn.metrics import r2_score

from fastml._support.estimator import KernelEstimator, fits
from fastml.ensemble._extra_trees import ExtraTreeRegressor
from fastml.ensemble._forest.fitting import SHARED_PARAMETERS, ForestMixin
from fastml.ensemble._forest.model import serves
from fastml.ensemble._packed import PackedTrees
from fastml.tree import DecisionTreeRegressor
from fastml.tree._targets import Targets, value_targets


class _ForestRegressor(ForestMixin):
    _known_parameters = SHARED_PARAMETERS

    @fits
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow the trees. X may be sparse, or dense with NaN; `y` may have several columns.

        With `bootstrap`, a row's weight is its chance of being drawn for a tree.
        """
        self._grow(X, y, sample_weight)
        return self

    @serves
    def predict(self, X: Any) -> np.ndarray:
        """Return the mean of the trees' predictions."""
        means = self._ask(PackedTrees.mean_values, X)
        return means[:, 0] if self.n_outputs_ == 1 else means

    def _read_y(self, y: np.ndarray, weights: np.ndarray | None) -> tuple[Any, np.ndarray | None]:
        y = np.ascontiguousarray(y, np.float64).T
        if not np.isfinite(y).all():
            raise ValueError("Input y contains NaN or infinity.")
        return y, weights

    def _targets(self, criterion: str, y: Any, weights: np.ndarray) -> Targets:
        return value_targets(criterion, y, weights)

    def _score_out_of_bag(self, y: Any, means: np.ndarray) -> None:
        score = self.oob_score if callable(self.oob_score) else r2_score
        self.oob_prediction_ = means[:, 0] if self.n_outputs_ == 1 else means
        self.oob_score_ = score(y.T, self.oob_prediction_)


class RandomForestRegressor(
    _ForestRegressor, KernelEstimator, sklearn.ensemble.RandomForestRegressor
):
    """Trees for numbers, each grown on a bootstrap sample.

    Parameters, methods and attributes are those of `sklearn.ensemble.RandomForestRegressor`. With
    whole targets, the same `random_state` grows the same trees. Otherwise rounding may choose
    another of several equally good splits.
    `estimators_` is built when it is first read, and predictions follow if it is then changed.

    Examples
    --------
    >>> from fastml.ensemble import RandomForestRegressor
    >>> X, y = [[1], [2], [3], [7], [8], [9]], [10, 10, 10, 30, 30, 30]
    >>> RandomForestRegressor(random_state=0).fit(X, y).predict([[2], [8]]).round(-1).tolist()
    [10.0, 30.0]
    """

    _member_class = DecisionTreeRegressor


class ExtraTreesRegressor(_ForestRegressor, KernelEstimator, sklearn.ensemble.ExtraTreesRegressor):
    """Trees for numbers, each of which takes the best of a few random cuts at every node.

    Parameters, methods and attributes are those of `sklearn.ensemble.ExtraTreesRegressor`. With
    whole targets and weights, the same `random_state` grows the same trees. Otherwise rounding may
    choose another of several equally good splits.
    `estimators_` is built when it is first read, and predictions follow if it is then changed.

    Examples
    --------
    >>> from fastml.ensemble import ExtraTreesRegressor
    >>> X, y = [[1], [2], [3], [7], [8], [9]], [10, 10, 10, 30, 30, 30]
    >>> ExtraTreesRegressor(random_state=0).fit(X, y).predict([[2.5], [7.5]]).tolist()
    [10.0, 30.0]
    """

    _member_class = ExtraTreeRegressor
