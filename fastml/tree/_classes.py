"""The two decision trees."""

from typing import Any, Self

import numpy as np
import sklearn.tree
from sklearn.utils import assert_all_finite, compute_sample_weight

from fastml._support.estimator import KernelEstimator, computes, fits
from fastml._support.validation import is_finite
from fastml.tree._base import SHARED_PARAMETERS, TreeMixin
from fastml.tree._labels import number_classes
from fastml.tree._targets import Targets, class_targets, value_targets


class DecisionTreeClassifier(TreeMixin, KernelEstimator, sklearn.tree.DecisionTreeClassifier):
    """A decision tree for classes.

    Parameters, methods and attributes are those of `sklearn.tree.DecisionTreeClassifier`. With
    whole weights or none, the same `random_state` gives the same tree, node for node.

    Examples
    --------
    >>> from fastml.tree import DecisionTreeClassifier
    >>> tree = DecisionTreeClassifier().fit([[1], [2], [8], [9]], ["low", "low", "high", "high"])
    >>> tree.predict([[3], [7]]).tolist()
    ['low', 'high']
    >>> float(tree.tree_.threshold[0])
    5.0
    """

    _known_parameters = SHARED_PARAMETERS + " class_weight"

    @fits
    def fit(self, X: Any, y: Any, sample_weight: Any = None, check_input: bool = True) -> Self:
        """Grow the tree. X may be sparse, or dense with NaN; `y` may have several columns.

        Input is checked whatever `check_input` says, which for plain arrays costs next to nothing.
        """
        self._grow(X, y, sample_weight)
        return self

    @computes
    def predict(self, X: Any, check_input: bool = True) -> np.ndarray:
        """Return the class with the most weight in each row's leaf; the first, if they tie."""
        leaves = self._find_leaves(X, check_input)
        shares = self._nodes["value"]
        if len(leaves) < len(shares):
            winners = shares.take(leaves, axis=0).argmax(axis=2)
        else:
            winners = shares.argmax(axis=2).take(leaves, axis=0)
        if self.n_outputs_ == 1:
            return self.classes_.take(winners[:, 0])
        return np.stack([names.take(winners[:, k]) for k, names in enumerate(self.classes_)], 1)

    @computes
    def predict_proba(self, X: Any, check_input: bool = True) -> Any:
        """Return each class's share of the weight in each row's leaf; a list, for many outputs."""
        leaves = self._find_leaves(X, check_input)
        shares = self._nodes["value"].take(leaves, axis=0)
        if self.n_outputs_ == 1:
            return shares[:, 0]
        return [shares[:, k, :n_classes] for k, n_classes in enumerate(self.n_classes_)]

    @computes
    def predict_log_proba(self, X: Any) -> Any:
        """Return the natural logarithm of `predict_proba`."""
        shares = self.predict_proba(X)
        return np.log(shares) if self.n_outputs_ == 1 else [np.log(part) for part in shares]

    def _read_targets(self, y: np.ndarray, weights: np.ndarray) -> Targets:
        classes, labels = number_classes(y)
        n_classes = np.array([len(names) for names in classes], np.intp)
        self.classes_: Any = classes[0] if len(classes) == 1 else classes
        self.n_classes_: Any = n_classes[0] if len(classes) == 1 else n_classes
        if self.class_weight is not None:
            weights = weights * compute_sample_weight(self.class_weight, y)
            assert_all_finite(weights, input_name="class_weight")
            if not weights.any():
                raise ValueError("Every row has weight zero, after class_weight is applied.")
        return class_targets(self.criterion, labels, int(n_classes.max()), weights)


class DecisionTreeRegressor(TreeMixin, KernelEstimator, sklearn.tree.DecisionTreeRegressor):
    """A decision tree for numbers.

    Parameters, methods and attributes are those of `sklearn.tree.DecisionTreeRegressor`. With
    whole targets and weights, the same `random_state` gives the same tree, node for node.
    Otherwise rounding may choose another of several equally good splits.

    Examples
    --------
    >>> from fastml.tree import DecisionTreeRegressor
    >>> tree = DecisionTreeRegressor(max_depth=1).fit([[1], [2], [8], [9]], [10, 12, 30, 34])
    >>> tree.predict([[3], [7]]).tolist()
    [11.0, 32.0]
    """

    _known_parameters = SHARED_PARAMETERS

    @fits
    def fit(self, X: Any, y: Any, sample_weight: Any = None, check_input: bool = True) -> Self:
        """Grow the tree. X may be sparse, or dense with NaN; `y` may have several columns.

        Input is checked whatever `check_input` says, which for plain arrays costs next to nothing.
        """
        self._grow(X, y, sample_weight)
        return self

    @computes
    def predict(self, X: Any, check_input: bool = True) -> np.ndarray:
        """Return the mean of each row's leaf, or its median for `absolute_error`."""
        leaves = self._find_leaves(X, check_input)
        values = self._nodes["value"].take(leaves, axis=0)
        return values[:, 0, 0] if self.n_outputs_ == 1 else values[:, :, 0]

    def _read_targets(self, y: np.ndarray, weights: np.ndarray) -> Targets:
        y = np.ascontiguousarray(y, np.float64).T
        if not is_finite(y):
            raise ValueError("Input y contains NaN or infinity.")
        return value_targets(self.criterion, y, weights)
