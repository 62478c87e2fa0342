"""Turning a tree's parameters, which may be fractions or names, into the grower's numbers."""

import math
import sys
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from fastml._kernels.primitives.records import Record
from fastml._kernels.tree.counts import Counts
from fastml._kernels.tree.few import FEW_ROWS
from fastml._kernels.tree.grower import NODE
from fastml._kernels.tree.state import RULES
from fastml._support.sklearn_compat.tree import DRAWS_MISSING_SIDE_FIRST
from fastml.tree._targets import Targets

UNLIMITED = 2**31 - 1
SMALLEST_WEIGHT = sys.float_info.min


def count_features(max_features: Any, n_features: int) -> int:
    """Return how many features a node searches, at least."""
    if max_features is None:
        return n_features
    if isinstance(max_features, str):
        return max(1, int({"sqrt": math.sqrt, "log2": math.log2}[max_features](n_features)))
    if isinstance(max_features, Integral):
        return int(max_features)
    return max(1, int(max_features * n_features))


def resolve_rules(tree: Any, n_rows: int, n_features: int) -> np.ndarray:
    """Return the parameters of `tree` as an array of one record of RULES. See `adapt_rules`."""

    def count_rows(size: Any) -> int:
        return min(int(size) if isinstance(size, Integral) else math.ceil(size * n_rows), UNLIMITED)

    if (tree.max_leaf_nodes or 0) > sys.maxsize // NODE.itemsize:
        raise MemoryError(f"No memory can hold max_leaf_nodes={tree.max_leaf_nodes}. Use None.")
    min_rows_leaf = count_rows(tree.min_samples_leaf)
    rules = {
        "max_depth": min(tree.max_depth or UNLIMITED, UNLIMITED),
        "min_rows_split": max(count_rows(tree.min_samples_split), 2 * min_rows_leaf),
        "min_rows_leaf": min_rows_leaf,
        "max_features": min(count_features(tree.max_features, n_features), n_features),
        "max_leaves": min(tree.max_leaf_nodes or 0, UNLIMITED),
        "is_gini": tree.criterion == "gini",
        "random_cuts": tree.splitter == "random",
        "missing_side_first": DRAWS_MISSING_SIDE_FIRST,
    }
    return np.array([tuple(rules.get(name, 0) for name in RULES.names or ())], RULES)


def adapt_rules(rules: Record, mesh: Record, tree: Any, targets: Targets) -> None:
    """Overwrite the rules that depend on one tree's weights and units."""
    rules["has_negative_weights"] = targets.has_negative_weights
    if targets.squares_sums and not (rules["random_cuts"] or targets.has_negative_weights):
        rules["few_rows"] = FEW_ROWS
    if tree.min_weight_fraction_leaf:
        rules["min_weight_leaf"] = tree.min_weight_fraction_leaf * targets.weights.sum()
    mesh["min_weight"] = max(rules["min_weight_leaf"], SMALLEST_WEIGHT)
    mesh["has_exact_sums"] = isinstance(targets.criterion, Counts)
    if tree.min_impurity_decrease:
        with np.errstate(over="ignore"):
            decrease = np.ldexp(float(tree.min_impurity_decrease), -targets.impurity_unit)
        rules["min_decrease"] = decrease


def check_directions(tree: Any, n_features: int, targets: Targets) -> np.ndarray:
    """Return the monotonic constraints on a node's first value, as int8."""
    if tree.monotonic_cst is None:
        return np.zeros(n_features, np.int8)
    n_outputs, n_classes = targets.value_shape
    if n_outputs > 1:
        raise ValueError("Monotonicity constraints are not supported with multiple outputs.")
    directions = np.asarray(tree.monotonic_cst)
    if directions.shape != (n_features,):
        shape = len(directions) if directions.ndim == 1 else directions.shape
        raise ValueError(
            f"monotonic_cst has shape {shape} but the input data X has {n_features} features."
        )
    if not np.isin(directions, (-1, 0, 1)).all():
        raise ValueError(
            "monotonic_cst must be None or an array-like of -1, 0 or 1, "
            f"but got {np.unique(directions)}"
        )
    if n_classes > 2:
        raise ValueError(
            "Monotonicity constraints are not supported with multiclass classification"
        )
    # The user constrains the share of the second class.
    return (-1 if is_classifier(tree) else 1) * directions.astype(np.int8)
