"""Ensembles of trees. Names that fastml lacks are those of `sklearn.ensemble`."""

from fastml._support.mirror import forward_to_sklearn
from fastml.ensemble._ada.classifier import AdaBoostClassifier
from fastml.ensemble._ada.regressor import AdaBoostRegressor
from fastml.ensemble._forest.classifiers import ExtraTreesClassifier, RandomForestClassifier
from fastml.ensemble._forest.regressors import ExtraTreesRegressor, RandomForestRegressor
from fastml.ensemble._gradient.estimators import (
    GradientBoostingClassifier,
    GradientBoostingRegressor,
)
from fastml.ensemble._histogram.estimators import (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
)
from fastml.ensemble._isolation_forest import IsolationForest

__all__ = [
    "AdaBoostClassifier",
    "AdaBoostRegressor",
    "ExtraTreesClassifier",
    "ExtraTreesRegressor",
    "GradientBoostingClassifier",
    "GradientBoostingRegressor",
    "HistGradientBoostingClassifier",
    "HistGradientBoostingRegressor",
    "IsolationForest",
    "RandomForestClassifier",
    "RandomForestRegressor",
]
__getattr__ = forward_to_sklearn(__name__)
