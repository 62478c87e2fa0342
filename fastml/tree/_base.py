"""What the classifier and the regressor share: checking input, growing, and walking rows."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.utils import Bunch, assert_all_finite, check_random_state
from sklearn.utils.validation import check_is_fitted

from fastml._kernels.primitives.xorshift import LARGEST_DRAW
from fastml._kernels.tree.columns import Columns
from fastml._support.estimator import computes, lazy
from fastml._support.sklearn_compat import check_sample_weight
from fastml._support.sklearn_compat.tree import (
    NEWER_FITTED_ATTRIBUTES,
    as_configured_sparse,
    build_tree,
    pruning_path_of_tree,
)
from fastml._support.validation import validate
from fastml.tree._columns import read_columns
from fastml.tree._growing import grow_tree
from fastml.tree._nodes import Nodes, find_leaves, importances, paths_to
from fastml.tree._pruning import pruned, pruning_path
from fastml.tree._rules import UNLIMITED, check_directions, count_features, resolve_rules
from fastml.tree._targets import Targets

SHARED_PARAMETERS = (
    "criterion splitter max_depth min_samples_split min_samples_leaf min_weight_fraction_leaf "
    "max_features random_state max_leaf_nodes min_impurity_decrease ccp_alpha monotonic_cst"
)
_X_FOR_FIT = {"dtype": np.float32, "accept_sparse": "csc", "ensure_all_finite": False}
_Y_FOR_FIT = {"dtype": None, "ensure_2d": False}


class TreeMixin:
    """The fitted tree is `_nodes`, a dict with the fields of `Nodes`."""

    criterion: Any
    ccp_alpha: float
    max_features: Any
    monotonic_cst: Any
    random_state: Any
    _fallback_cause: str | None

    def _uncovered(self, X: Any) -> str | None:
        return None if isinstance(self.criterion, str) else "a Criterion object"

    def _read_targets(self, y: np.ndarray, weights: np.ndarray) -> Targets:
        """Check `y`, (rows, outputs), and prepare it for the grower."""
        raise NotImplementedError

    def _grow(self, X: Any, y: Any, sample_weight: Any, check_input: bool) -> None:
        random_state = check_random_state(self.random_state)
        if check_input or not _is_ready(X):
            X, y = validate(self, X, y, validate_separately=(_X_FOR_FIT, _Y_FOR_FIT))
        columns = self._read_columns(X)
        n_rows, self.n_features_in_ = X.shape
        y = np.atleast_1d(y)
        y = y.reshape(-1, 1) if y.ndim == 1 else y
        if len(y) != n_rows:
            raise ValueError(f"Number of labels={len(y)} does not match number of samples={n_rows}")
        self.n_outputs_ = y.shape[1]
        if sample_weight is None:
            targets = self._read_targets(y, np.ones(n_rows))
        else:
            targets = self._read_targets(y, check_sample_weight(sample_weight, X, dtype=np.float64))
        directions = check_directions(self.monotonic_cst, X.shape[1], self.n_outputs_)
        if self.monotonic_cst is not None and is_classifier(self):
            if targets.value_shape[1] > 2:
                raise ValueError(
                    "Monotonicity constraints are not supported with multiclass classification"
                )
            directions = -directions  # the grower constrains the share of the first class
        rules = resolve_rules(self, X.shape[1], targets)
        self.max_features_ = count_features(self.max_features, X.shape[1])
        seed = random_state.randint(LARGEST_DRAW)
        nodes = grow_tree(columns, targets, rules, directions, seed)
        self._nodes = (pruned(nodes, self.ccp_alpha) if self.ccp_alpha else nodes)._asdict()
        vars(self).update(NEWER_FITTED_ATTRIBUTES)

    def _read_columns(self, X: Any) -> Columns:
        if X.shape[0] > UNLIMITED // 2:
            raise ValueError(f"A tree takes at most {UNLIMITED // 2:,} rows, not {X.shape[0]:,}.")
        columns, allow_nan = read_columns(X), not sparse.issparse(X)
        profiles = columns.profiles
        is_infinite = profiles["low"].min() == -np.inf or profiles["high"].max() == np.inf
        if is_infinite or (not allow_nan and profiles["has_missing"].any()):
            name = type(self).__name__
            assert_all_finite(X, allow_nan=allow_nan, estimator_name=name, input_name="X")
            raise ValueError("Input X contains NaN or infinity.")  # despite `assume_finite`
        return columns

    def _find_leaves(self, X: Any, check_input: bool) -> np.ndarray:
        check_is_fitted(self)
        if check_input or not (_is_ready(X) and X.shape[1] == self.n_features_in_):
            finite = check_input and (sparse.issparse(X) or "allow-nan")
            options = {"dtype": np.float32, "accept_sparse": "csr", "order": "C"}
            X = validate(self, X, reset=False, ensure_all_finite=finite, **options)
        return find_leaves(
            Nodes(**self._nodes), X if sparse.issparse(X) else np.asarray(X, order="C")
        )

    @lazy
    def tree_(self) -> Any:
        """A copy of the tree as scikit-learn's `Tree`. Writing into it changes no prediction."""
        arrays = dict(self._nodes)
        left, right = arrays.pop("children").T
        return build_tree(
            n_features=self.n_features_in_,
            n_classes=getattr(self, "n_classes_", None),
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
        return as_configured_sparse(paths_to(Nodes(**self._nodes), leaves))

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
        alphas, impurities = pruning_path(Nodes(**whole._nodes))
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
        return importances(Nodes(**self._nodes), self.n_features_in_)


def _is_ready(X: Any) -> bool:
    """Tell whether kernels can read X as it is. With `check_input=False`, others are converted."""
    is_array = isinstance(X, np.ndarray) and X.dtype == np.float32 and X.flags.aligned
    return is_array and X.ndim == 2 and X.size > 0
