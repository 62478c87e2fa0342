"""The members of extra-trees forests. Saved models name this module, so it cannot move."""

import sklearn.tree

from fastml._support.estimator import KernelEstimator
from fastml.tree import DecisionTreeClassifier, DecisionTreeRegressor


class ExtraTreeClassifier(
    DecisionTreeClassifier, KernelEstimator, sklearn.tree.ExtraTreeClassifier
):
    """fastml's decision tree, with the defaults of `sklearn.tree.ExtraTreeClassifier`."""


class ExtraTreeRegressor(DecisionTreeRegressor, KernelEstimator, sklearn.tree.ExtraTreeRegressor):
    """fastml's decision tree, with the defaults of `sklearn.tree.ExtraTreeRegressor`."""
