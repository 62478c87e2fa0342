"""What the classifier and the regressor share: growing a tree, and reading from it."""

from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils import Bunch, check_random_state
from sklearn.utils.validation import check_is_fitted

from fastml._kernels.primitives.xorshift import LARGEST_DRAW
from fastml._support.estimator import computes, lazy
from fastml._support.progress import ReportsProgress
from fastml._support.sklearn_compat import check_sample_weight
from fastml._support.sklearn_compat.tree import (
    as_configured_sparse,
    build_tree,
    pruning_path_of_tree,
)
from fastml.tree._categories import SplitsCategories
from fastml.tree._columns import read_columns
from fastml.tree._growing import Grower
from fastml.tree._input import check_finite, check_queries, check_training_data
from fastml.tree._nodes import Nodes, find_leaves, importances, paths_to
from fastml.tree._pruning import pruning_path
from fastml.tree._rules import count_features
from fastml.tree._targets import Targets

SHARED_PARAMETERS = (
    "criterion splitter max_depth min_samples_split min_samples_leaf min_weight_fraction_leaf "
    "max_features random_state max_leaf_nodes min_impurity_decrease ccp_alpha monotonic_cst "
    "categorical_features"
)


class TreeMixin(SplitsCategories, ReportsProgress):
    """The fitted tree is `_nodes`, a dict with the fields of `Nodes`."""

    criterion: Any
    ccp_alpha: float
    max_features: Any
    n_features_in_: int
    random_state: Any
    _fallback_cause: str | None
    _is_member = False  # of a forest with categories, and not fitted again since

    def _uncovered(self, X: Any) -> str | None:
        return None if isinstance(self.criterion, str) else "a Criterion object"

    def _read_targets(self, y: np.ndarray, weights: np.ndarray) -> Targets:
        """Check `y`, (rows, outputs), and prepare it for the grower."""
        raise NotImplementedError

    def _grow(self, X: Any, y: Any, sample_weight: Any) -> None:
        random_state = check_random_state(self.random_state)
        room = 2 * getattr(X, "nbytes", np.inf)  # narrow integers have less than float32
        X, y = check_training_data(self, X, y)
        columns = read_columns(X)
        check_finite(self, X, columns)
        n_rows, n_features = X.shape
        self.n_outputs_ = y.shape[1]
        self.max_features_ = count_features(self.max_features, n_features)
        if sample_weight is None:
            targets = self._read_targets(y, np.broadcast_to(1.0, n_rows))
        else:
            targets = self._read_targets(y, check_sample_weight(sample_weight, X, dtype=np.float64))
        self._check_category_limits(self)
        self.__dict__.pop("_is_member", None)
        seed = random_state.randint(LARGEST_DRAW)
        with self._report_fit(X, y, steps=None) as fit:
            grower = Grower(self, columns, room=room, n_categories=self._count_categories())
            self._nodes = grower.grow(targets, seed, fit=fit)._asdict()

    def _find_leaves(self, X: Any, check_input: bool) -> np.ndarray:
        return find_leaves(self._fitted_nodes(), check_queries(self, X, check_input))

    def _fitted_nodes(self) -> Nodes:
        if "_nodes" not in vars(self):
            check_is_fitted(self, "_nodes")
        return Nodes(**self._nodes)

    @lazy
    def tree_(self) -> Any:
        """A copy of the tree as scikit-learn's `Tree`. Writing into it changes no prediction."""
        arrays = dict(self._nodes)
        left, right = arrays.pop("children").T
        return build_tree(
            n_features=self.n_features_in_,
            n_classes=getattr(self, "n_classes_", None),
            n_categories=self._count_categories(),
            max_depth=arrays.pop("depth"),
            left=left,
            right=right,
            **arrays,
        )

    @computes
    def apply(self, X: Any, check_input: bool = True) -> np.ndarray:
        """Return the number of the leaf that each row of X ends in."""
        return self._find_leaves(X, check_input)

    @computes
    def decision_path(self, X: Any, check_input: bool = True) -> Any:
        """Return a sparse (rows, nodes) matrix with a one for each node that a row visits."""
        leaves = self._find_leaves(X, check_input)
        return as_configured_sparse(paths_to(self._fitted_nodes(), leaves))

    def cost_complexity_pruning_path(self, X: Any, y: Any, sample_weight: Any = None) -> Bunch:
        """Fit a clone, and prune it step by step down to its root.

        Returns
        -------
        path : Bunch
            `ccp_alphas` has the least `ccp_alpha` that takes each step, and `impurities` the
            total impurity of the leaves after it.
        """
        whole = clone(self).set_params(ccp_alpha=0.0).fit(X, y, sample_weight=sample_weight)
        if whole._fallback_cause:
            return Bunch(**pruning_path_of_tree(whole.tree_))
        alphas, impurities = pruning_path(whole._fitted_nodes())
        return Bunch(ccp_alphas=alphas, impurities=impurities)

    def get_depth(self) -> int:
        """Return the most splits between the root and a leaf."""
        check_is_fitted(self)
        return self.tree_.max_depth if self._fallback_cause else self._nodes["depth"]

    def get_n_leaves(self) -> int:
        """Return the number of leaves."""
        check_is_fitted(self)
        return self.tree_.n_leaves if self._fallback_cause else len(self._nodes["value"]) // 2 + 1

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each feature's share of the decrease in impurity that the splits bring."""
        check_is_fitted(self)
        if self._fallback_cause:
            return self.tree_.compute_feature_importances()
        return importances(self._fitted_nodes(), self.n_features_in_)
