"""The members of extra-trees forests.

Pickles reach each class through its forest, which leaves this file free to move.
"""

import sklearn.tree

from fastml._support.estimator import KernelEstimator
from fastml.tree import DecisionTreeClassifier, DecisionTreeRegressor


class ExtraTreeClassifier(
    DecisionTreeClassifier, KernelEstimator, sklearn.tree.ExtraTreeClassifier
):
    """fastml's decision tree, with the defaults of `sklearn.tree.ExtraTreeClassifier`."""

    __module__, __qualname__ = "fastml.ensemble", "ExtraTreesClassifier._member_class"


class ExtraTreeRegressor(DecisionTreeRegressor, KernelEstimator, sklearn.tree.ExtraTreeRegressor):
    """fastml's decision tree, with the defaults of `sklearn.tree.ExtraTreeRegressor`."""

    __module__, __qualname__ = "fastml.ensemble", "ExtraTreesRegressor._member_class"
