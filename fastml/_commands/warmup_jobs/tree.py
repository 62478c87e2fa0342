"""Jobs that compile the decision trees' kernels: the grower once for each class of criterion."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import sparse

from fastml._support.sklearn_compat.tree import HAS_CATEGORIES
from fastml.tree import DecisionTreeClassifier, DecisionTreeRegressor
from fastml.tree._strategy import LEAST_ROWS_TO_COMPACT

X, Y = np.eye(4), np.array([0, 1, 1, 0])


def _prune_and_walk() -> object:
    tree = DecisionTreeClassifier(ccp_alpha=0.01).fit(X, Y)
    return tree.decision_path(X), tree.predict(sparse.csr_array(X))


def _compact() -> object:
    rows = np.tile(X, (LEAST_ROWS_TO_COMPACT, 1))
    return DecisionTreeClassifier(splitter="random").fit(rows, np.resize(Y, len(rows)))


def _split_categories(kind: type, weights: np.ndarray | None = None) -> object:
    return kind(categorical_features=[0]).fit(X, Y, weights).predict(X)


JOBS: list[Callable[[], object]] = [
    _prune_and_walk,
    _compact,
    partial(DecisionTreeClassifier().fit, X, Y, sample_weight=np.full(4, 0.5)),
    partial(DecisionTreeRegressor().fit, X, Y),
    partial(DecisionTreeRegressor(criterion="absolute_error").fit, X, Y),
]
if HAS_CATEGORIES:
    JOBS += [
        partial(_split_categories, DecisionTreeClassifier),
        partial(_split_categories, DecisionTreeClassifier, np.full(4, 0.5)),
        partial(_split_categories, DecisionTreeRegressor),
    ]
