"""Jobs that compile the decision trees' kernels.

The grower is compiled once for each class of criterion, and its `on_demand` parts when reached.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from fastml._support.config import config_context
from fastml._support.sklearn_compat.tree import HAS_CATEGORIES
from fastml.tree import DecisionTreeClassifier, DecisionTreeRegressor
from fastml.tree._crew import LEAST_ENTRIES
from fastml.tree._strategy import LEAST_ROWS_TO_COMPACT

X, Y = np.eye(4), np.array([0, 1, 1, 0])


def _prune_and_walk() -> object:
    tree = DecisionTreeClassifier(ccp_alpha=0.01).fit(X, Y)
    return tree.decision_path(X), tree.predict(sparse.csr_array(X))


def _compact() -> object:
    rows = np.tile(X, (LEAST_ROWS_TO_COMPACT, 1))
    return DecisionTreeClassifier(splitter="random").fit(rows, np.resize(Y, len(rows)))


def _grow_in_threads(kind: type, weight: float = 1.0) -> object:
    rows = np.random.default_rng(0).random((LEAST_ENTRIES // 50, 50))
    with config_context(n_threads=2):
        return kind(max_depth=3).fit(rows, rows[:, 0] > rows[:, 1], np.full(len(rows), weight))


def _reach_parts(tree: Any, shift: float = 0.0, weight: float = 1.0) -> object:
    """Grow on sparse rows with both signs, too many for a tiny node."""
    rows = sparse.csc_array(np.random.default_rng(0).integers(-3, 4, (100, 8)).astype(float))
    tree.set_params(max_features=1, max_leaf_nodes=90, random_state=0)
    return tree.fit(rows, np.arange(100) % 3 + shift, np.full(100, weight))


def _split_categories(kind: type, weights: np.ndarray | None = None) -> object:
    return kind(categorical_features=[0]).fit(X, Y, weights).predict(X)


JOBS: list[Callable[[], object]] = [
    _prune_and_walk,
    _compact,
    partial(_reach_parts, DecisionTreeClassifier(criterion="entropy")),
    partial(_reach_parts, DecisionTreeClassifier(criterion="entropy"), weight=0.5),
    partial(_reach_parts, DecisionTreeClassifier(), weight=0.5),
    partial(_reach_parts, DecisionTreeRegressor(), shift=1e9),
    partial(_reach_parts, DecisionTreeRegressor(criterion="poisson")),
    partial(_grow_in_threads, DecisionTreeClassifier),
    partial(_grow_in_threads, DecisionTreeClassifier, weight=1000.0),
    partial(_grow_in_threads, DecisionTreeRegressor),
    partial(DecisionTreeRegressor(criterion="absolute_error").fit, X, Y),
]
if HAS_CATEGORIES:
    JOBS += [
        partial(_split_categories, DecisionTreeClassifier),
        partial(_split_categories, DecisionTreeClassifier, np.full(4, 0.5)),
        partial(_split_categories, DecisionTreeRegressor),
    ]
