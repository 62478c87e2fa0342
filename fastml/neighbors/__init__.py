"""Nearest neighbours, and the estimators that are built on them."""

from fastml._support.mirror import forward_to_sklearn
from fastml.neighbors._kernel_density import KernelDensity
from fastml.neighbors._lof import LocalOutlierFactor
from fastml.neighbors._supervised import KNeighborsClassifier, KNeighborsRegressor
from fastml.neighbors._unsupervised import NearestNeighbors

__all__ = [
    "KNeighborsClassifier",
    "KNeighborsRegressor",
    "KernelDensity",
    "LocalOutlierFactor",
    "NearestNeighbors",
]
__getattr__ = forward_to_sklearn(__name__)
