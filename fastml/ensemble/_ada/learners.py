"""The learners of AdaBoost's rounds: trees on data that is sorted once, or any estimator.

`fit_weighted` returns a member with a byte for each row: whether it misses its class.
`fit_resampled` returns one with its predictions for all rows. Both draw from the random state as
scikit-learn does: the member's seeds, then the rows.
"""

from typing import Any

import numpy as np
import sklearn
import sklearn.tree
from scipy import sparse
from sklearn.base import clone
from sklearn.utils import compute_sample_weight

from fastml._kernels.boosting.sampling import choose_by_weight
from fastml._kernels.boosting.weights import flag_misses
from fastml._kernels.primitives.xorshift import LARGEST_DRAW
from fastml._support.sklearn_compat.boosting import check_parameters, take_rows
from fastml.ensemble._weak_trees import WeakTrees, leaves_of
from fastml.tree import DecisionTreeClassifier, DecisionTreeRegressor
from fastml.tree._labels import number_classes
from fastml.tree._nodes import Nodes
from fastml.tree._rules import resolve_rules
from fastml.tree._targets import Targets, class_targets, value_targets

SEED_LIMIT = 2**31 - 1
GROWN_AS = {
    DecisionTreeClassifier: DecisionTreeClassifier,
    sklearn.tree.DecisionTreeClassifier: DecisionTreeClassifier,
    sklearn.tree.ExtraTreeClassifier: DecisionTreeClassifier,
    DecisionTreeRegressor: DecisionTreeRegressor,
    sklearn.tree.DecisionTreeRegressor: DecisionTreeRegressor,
    sklearn.tree.ExtraTreeRegressor: DecisionTreeRegressor,
}


def as_own_tree(estimator: Any, kind: type) -> Any:
    """Return a fastml tree of this kind like `estimator`, or None if no kernel can grow that."""
    if GROWN_AS.get(type(estimator)) is not kind:
        return None
    check_parameters(estimator)
    tree = kind(**estimator.get_params())
    return None if tree._find_fallback_cause(None) else tree


def saved_parameters(tree: Any) -> dict[str, Any]:
    """Return what rebuilds a plain tree. The rest are defaults that not every version has."""
    names = {*tree._known_parameters.split()} - {"categorical_features", "random_state"}
    return {name: getattr(tree, name) for name in sorted(names)}


class AnyLearners:
    """Clones of an estimator, each fitted by its own `fit`."""

    def __init__(self, template: Any, X: Any, y: np.ndarray) -> None:
        self._template, self._X, self.y = template, X, y
        self.classes: Any = None

    def fit_weighted(self, weights: np.ndarray, rng: np.random.RandomState) -> tuple[Any, Any]:
        member = self._fit(self._clone(rng), self._X, self.y, sample_weight=weights.copy())
        if not hasattr(member, "classes_"):
            raise ValueError(f"estimator must be a classifier, and {member!r} has no classes_.")
        self.classes = member.classes_
        return member, np.not_equal(np.ravel(member.predict(self._X)), self.y).view(np.uint8)

    def fit_resampled(self, weights: np.ndarray, rng: np.random.RandomState) -> tuple[Any, Any]:
        member, rows = self._clone(rng), resample(weights, rng)
        return self._fit(member, take_rows(self._X, rows), self.y[rows]), member.predict(self._X)

    def _clone(self, rng: np.random.RandomState) -> Any:
        member = clone(self._template)
        names = sorted(key for key in member.get_params() if key.split("__")[-1] == "random_state")
        member.set_params(**{name: rng.randint(SEED_LIMIT) for name in names})
        return member

    @staticmethod
    def _fit(member: Any, X: Any, y: np.ndarray, **options: Any) -> Any:
        with sklearn.config_context(skip_parameter_validation=False):
            member.fit(X, y, **options)
        return member


class TreeLearners:
    """A member is its `Nodes`, and `seeds` has each one's `random_state`."""

    def __init__(self, template: Any) -> None:
        self._template, self._member_rng = template, np.random.RandomState(0)
        self.seeds: list[int] = []

    def _next_seed(self, rng: np.random.RandomState) -> int:
        """Draw a member's `random_state`, and return what its splitter would draw from that."""
        self.seeds.append(rng.randint(SEED_LIMIT))
        self._member_rng.seed(self.seeds[-1])  # many times quicker than a new generator
        return self._member_rng.randint(LARGEST_DRAW)


class ClassTrees(TreeLearners):
    def __init__(self, template: Any, X: Any, y: np.ndarray, n_rounds: int, room: float) -> None:
        super().__init__(template)
        (self.classes,), (labels,) = number_classes(y[:, None])
        self._labels = labels.astype(np.uint32)
        self._targets: Targets | None = None
        self._class_weights = None
        if template.class_weight is not None:
            self._class_weights = compute_sample_weight(template.class_weight, y)
        self._trees = WeakTrees(template, X, n_rounds, room)

    def fit_weighted(self, weights: np.ndarray, rng: np.random.RandomState) -> tuple[Nodes, Any]:
        """Fit a member to `weights`, which must be the same array in every round."""
        if self._class_weights is not None:
            weights, self._targets = weights * self._class_weights, None
            if not 0 < weights.sum() < np.inf:
                raise ValueError("class_weight must be finite, and leave some row with weight.")
        if self._targets is None:
            criterion, n_classes = self._template.criterion, len(self.classes)
            self._targets = class_targets(criterion, [self._labels], n_classes, weights)
        tree, leaves = self._trees.grow(self._targets, self._next_seed(rng))
        is_missed = np.empty(len(leaves), np.uint8)
        flag_misses(tree.value.argmax(axis=2).ravel(), leaves, self._labels, is_missed)
        return tree, is_missed


class ValueTrees(TreeLearners):
    """A row's weight stands for its copies in a sample, so all rounds share one sorted X.

    A limit on a leaf's rows then becomes one on its weight. That also keeps nodes of under twice
    the limit from splitting, and only a higher `min_samples_split` needs the copies themselves.
    """

    def __init__(self, template: Any, X: Any, y: np.ndarray, n_rounds: int, room: float) -> None:
        super().__init__(template)
        self.y, self._room = np.asarray(y, np.float64), room
        if template.criterion == "poisson" and (self.y.min() < 0 or not self.y.any()):
            raise ValueError("criterion='poisson' needs a y that is not negative or all zero.")
        rules = resolve_rules(template, *X.shape)[0]
        if rules["min_rows_split"] > 2 * rules["min_rows_leaf"]:
            self._trees, self._X = None, X.tocsr() if sparse.issparse(X) else X
            return
        share = (rules["min_rows_leaf"] - 0.25) / len(y)  # clear of any whole weight, also doubled
        by_weight = clone(template).set_params(
            min_samples_leaf=1,
            min_samples_split=2,
            min_weight_fraction_leaf=max(share, template.min_weight_fraction_leaf),
        )
        self._trees = WeakTrees(by_weight, X, n_rounds, room)

    def fit_resampled(self, weights: np.ndarray, rng: np.random.RandomState) -> tuple[Nodes, Any]:
        seed, rows, template = self._next_seed(rng), resample(weights, rng), self._template
        if self._trees is None:
            targets = value_targets(template.criterion, self.y[None, rows], np.ones(len(rows)))
            tree = WeakTrees(template, self._X[rows], 1, self._room).grow(targets, seed)[0]
            leaves = leaves_of(tree, self._X)
        else:
            counts = np.bincount(rows, minlength=len(rows)).astype(np.float64)
            targets = value_targets(template.criterion, self.y[None], counts)
            tree, leaves = self._trees.grow(targets, seed)
            tree = tree._replace(n_rows=tree.weight.astype(np.int32))
        return tree, tree.value[:, 0, 0].take(leaves)


def resample(weights: np.ndarray, rng: np.random.RandomState) -> np.ndarray:
    """Return `rng.choice(n, n, p=weights)`, without its binary search for each row."""
    below, rows = np.cumsum(weights), np.empty(len(weights), np.intp)
    below /= below[-1]
    guide = np.empty(1 << len(rows).bit_length(), np.uint32)
    choose_by_weight(rng.random_sample(len(rows)), below, guide, rows)
    return rows
