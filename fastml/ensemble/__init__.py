"""Ensembles of trees. Names that fastml lacks are those of `sklearn.ensemble`."""

from typing import TYPE_CHECKING

from fastml._support.mirror import load_on_first_use

if TYPE_CHECKING:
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
    from fastml.ensemble._isolation.estimator import IsolationForest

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
_HOMES = {
    "AdaBoostClassifier": "_ada.classifier",
    "AdaBoostRegressor": "_ada.regressor",
    "ExtraTreesClassifier": "_forest.classifiers",
    "ExtraTreesRegressor": "_forest.regressors",
    "GradientBoostingClassifier": "_gradient.estimators",
    "GradientBoostingRegressor": "_gradient.estimators",
    "HistGradientBoostingClassifier": "_histogram.estimators",
    "HistGradientBoostingRegressor": "_histogram.estimators",
    "IsolationForest": "_isolation.estimator",
    "RandomForestClassifier": "_forest.classifiers",
    "RandomForestRegressor": "_forest.regressors",
}
__getattr__ = load_on_first_use(__name__, _HOMES)


def __dir__() -> list[str]:
    return [*globals(), *__all__]
