"""The private names that the neighbour estimators need of scikit-learn."""

from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.neighbors import BallTree, KDTree
from sklearn.neighbors._base import NeighborsBase
from sklearn.neighbors._kd_tree import NodeData
from sklearn.utils import _align_api_if_sparse
from sklearn.utils._param_validation import Interval

# Constraints on parameters.
POSITIVE_INTEGER = Interval(Integral, 1, None, closed="left")
POSITIVE_NUMBER = Interval(Real, 0, None, closed="neither")
# Returns a sparse array or a sparse matrix, as `sklearn.set_config(sparse_interface=)` asks.
in_configured_sparse_interface = _align_api_if_sparse


def check_algorithm_and_metric(estimator: Any) -> None:
    """Refuse the pairs that scikit-learn refuses, and warn if p is given twice."""
    estimator._check_algorithm_metric()


def store_training_rows(estimator: Any, X: Any) -> None:
    """Keep X where scikit-learn's estimators look when they are fitted on this one."""
    estimator._fit_X, estimator._fit_method, estimator._tree = X, "brute", None


def training_rows(estimator: Any) -> Any:
    return estimator._fit_X


def rows_held_by(X: Any) -> Any:
    """`fit` also takes a tree or a fitted estimator for its rows. Return None for other input."""
    if isinstance(X, KDTree | BallTree):
        return X.get_arrays()[0]
    return X._fit_X if isinstance(X, NeighborsBase) else None


def is_euclidean_tree(tree: Any) -> bool:
    return any(type(part).__name__.startswith("EuclideanDistance") for part in tree.__getstate__())


def filled_tree(
    kind: Any,
    X: np.ndarray,
    weights: np.ndarray | None,
    leaf_size: int,
    measure: Any,
    order: np.ndarray,
    runs: list[tuple[int, int]],
    bounds: np.ndarray,
    radii: list[float],
) -> Any:
    """Make a tree from its arrays, as unpickling does. Its own builder does not run."""
    nodes, tree = np.zeros(len(runs), NodeData), kind.__new__(kind)
    nodes["idx_start"], nodes["idx_end"] = np.transpose(runs)
    nodes["is_leaf"][len(runs) // 2 :], nodes["radius"] = 1, radii
    sizes, counters = (leaf_size, len(runs).bit_length(), len(runs)), (0, 0, 0, 0)
    tree.__setstate__(
        (X, order.astype(np.intp), nodes, bounds, *sizes, *counters, measure, weights)
    )
    return tree
