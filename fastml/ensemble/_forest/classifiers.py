"""Random forests and extra trees for classes."""

import warnings
from typing import Any, Self

import numpy as np
import sklearn.ensemble
from sklearn.metrics import accuracy_score
from sklearn.utils import assert_all_finite, compute_sample_weight

from fastml._support.estimator import KernelEstimator, computes, fits
from fastml.ensemble._extra_trees import ExtraTreeClassifier
from fastml.ensemble._forest.fitting import SHARED_PARAMETERS, ForestMixin
from fastml.ensemble._forest.model import serves
from fastml.ensemble._packed import PackedTrees
from fastml.ensemble._sampling import balancing_factors
from fastml.tree import DecisionTreeClassifier
from fastml.tree._labels import number_classes
from fastml.tree._targets import Targets, class_targets


class _ForestClassifier(ForestMixin):
    _known_parameters = SHARED_PARAMETERS + " class_weight"
    class_weight: Any

    @fits
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow the trees. X may be sparse, or dense with NaN; `y` may have several columns.

        With `bootstrap`, a row's weight is its chance of being drawn for a tree.
        """
        self._grow(X, y, sample_weight)
        return self

    @serves
    def predict(self, X: Any) -> np.ndarray:
        """Return the class with the greatest mean share in the trees; the first, if they tie."""
        if vars(self).get("n_outputs_") == 1:
            return self.classes_.take(self._ask(PackedTrees.elect, X))
        pairs = zip(self.predict_proba(X), self.classes_, strict=True)
        return np.stack([names.take(shares.argmax(axis=1)) for shares, names in pairs], axis=1)

    @serves
    def predict_proba(self, X: Any) -> Any:
        """Return each class's share of a row's leaf, averaged over the trees.

        For several outputs, return a list of such arrays.
        """
        means = self._ask(PackedTrees.mean_values, X)
        if self.n_outputs_ == 1:
            return means
        means = means.reshape(len(means), self.n_outputs_, -1)
        return [means[:, k, :n_classes].copy() for k, n_classes in enumerate(self.n_classes_)]

    @computes
    def predict_log_proba(self, X: Any) -> Any:
        """Return the natural logarithm of `predict_proba`."""
        shares = self.predict_proba(X)
        return np.log(shares) if self.n_outputs_ == 1 else [np.log(part) for part in shares]

    def _read_y(self, y: np.ndarray, weights: np.ndarray | None) -> tuple[Any, np.ndarray | None]:
        classes, numbers = number_classes(y)
        labels = np.array(numbers, np.min_scalar_type(max(map(len, classes))))  # as trees read them
        self.classes_: Any = classes[0] if len(classes) == 1 else list(classes)
        self.n_classes_: Any = len(classes[0]) if len(classes) == 1 else [*map(len, classes)]
        if self.oob_score and len(classes) > 1:
            _check_labels_for_out_of_bag([*map(len, classes)])
        if isinstance(self.class_weight, str) and self.warm_start:
            warnings.warn(
                f'class_weight="{self.class_weight}" balances the rows of each fit, which with '
                "warm_start may differ. Pass the result of compute_class_weight instead.",
                stacklevel=2,
            )
        if self.class_weight is None or self._balances_each_tree():
            return labels, weights
        if isinstance(self.class_weight, str):
            factors = balancing_factors(labels, weights)
        else:
            factors = compute_sample_weight(self.class_weight, y)
        weights = factors if weights is None else weights * factors
        assert_all_finite(weights, input_name="class_weight")
        if not weights.any():
            raise ValueError("Every row has weight zero, after class_weight is applied.")
        return labels, weights

    def _balances_each_tree(self) -> bool:
        return self.class_weight == "balanced_subsample" and self.bootstrap

    def _targets(self, criterion: str, y: Any, weights: np.ndarray) -> Targets:
        if self._balances_each_tree():
            weights = weights * balancing_factors(y, weights)
        return class_targets(criterion, y, self._value_shape()[1], weights)

    def _score_out_of_bag(self, y: Any, means: np.ndarray) -> None:
        by_output = means.reshape(len(means), self.n_outputs_, -1)
        shares = means if self.n_outputs_ == 1 else by_output.transpose(0, 2, 1).copy()
        score = self.oob_score if callable(self.oob_score) else accuracy_score
        self.oob_decision_function_ = shares
        self.oob_score_ = score(np.transpose(y).astype(np.float64), shares.argmax(axis=1))


def _check_labels_for_out_of_bag(n_classes: list[int]) -> None:
    if max(n_classes) > 2:
        raise ValueError(
            "The type of target cannot be used to compute OOB estimates: of several outputs, "
            f"each may have two classes, but they have {n_classes}."
        )


class RandomForestClassifier(
    _ForestClassifier, KernelEstimator, sklearn.ensemble.RandomForestClassifier
):
    """Trees for classes, each grown on a bootstrap sample and on random choices of features.

    Parameters, methods and attributes are those of `sklearn.ensemble.RandomForestClassifier`.
    Wherever the weights within a tree are whole, the same `random_state` grows the same trees.
    `estimators_` is built when it is first read, and predictions follow if it is then changed.

    Examples
    --------
    >>> from fastml.ensemble import RandomForestClassifier
    >>> X, y = [[1], [2], [3], [7], [8], [9]], ["low"] * 3 + ["high"] * 3
    >>> RandomForestClassifier(random_state=0).fit(X, y).predict([[2.5], [7.5]]).tolist()
    ['low', 'high']
    """

    _member_class = DecisionTreeClassifier


class ExtraTreesClassifier(
    _ForestClassifier, KernelEstimator, sklearn.ensemble.ExtraTreesClassifier
):
    """Trees for classes, each of which takes the best of a few random cuts at every node.

    Parameters, methods and attributes are those of `sklearn.ensemble.ExtraTreesClassifier`.
    Wherever the weights within a tree are whole, the same `random_state` grows the same trees.
    `estimators_` is built when it is first read, and predictions follow if it is then changed.

    Examples
    --------
    >>> from fastml.ensemble import ExtraTreesClassifier
    >>> X, y = [[1], [2], [3], [7], [8], [9]], ["low"] * 3 + ["high"] * 3
    >>> ExtraTreesClassifier(random_state=0).fit(X, y).predict_proba([[2.5], [7.5]]).tolist()
    [[0.0, 1.0], [1.0, 0.0]]
    """

    _member_class = ExtraTreeClassifier
