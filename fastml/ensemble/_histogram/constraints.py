"""Turning an estimator's parameters into the limits on its trees."""

from typing import Any

import numpy as np

from fastml._kernels.histogram.features import Limits
from fastml._kernels.histogram.state import RULES
from fastml._support.sklearn_compat.histogram import interaction_groups, monotonic_directions
from fastml.ensemble._histogram.units import Units

TINY_HESSIAN = 1e-15  # scikit-learn's guard against dividing by zero
FEATURES_ON_A_PATH = {"no_interactions": 1, "pairwise": 2}


def read_rules(model: Any, n_rows: int, directions: np.ndarray, units: Units) -> np.ndarray:
    """Return a table of one RULES."""
    min_rows = min(int(model.min_samples_leaf), n_rows)
    max_depth = min(int(model.max_depth or n_rows), n_rows)
    most_possible = min(n_rows // min_rows, 2 ** min(max_depth, 31))
    max_leaves = min(int(model.max_leaf_nodes or most_possible), most_possible)
    rules = np.zeros(1, RULES)
    rules["max_leaves"], rules["max_depth"], rules["min_rows"] = max_leaves, max_depth, min_rows
    rules["best_first"] = max_leaves < most_possible
    rules["damping"] = float(model.l2_regularization) / units.hessian + TINY_HESSIAN
    rules["feature_share"] = model.max_features
    rules["learning_rate"] = float(model.learning_rate) * units.step
    rules["row_bits"], rules["is_monotonic"] = n_rows.bit_length(), directions.any()
    return rules


def read_directions(model: Any, is_categorical: np.ndarray) -> np.ndarray:
    """Return 1 for each feature with which the prediction must rise, -1 for fall, or else 0."""
    if model.monotonic_cst is not None and model.n_trees_per_iteration_ > 1:
        raise ValueError("monotonic constraints are not supported for multiclass classification.")
    directions = monotonic_directions(model, model.monotonic_cst)
    if directions[is_categorical].any():
        raise ValueError("Categorical features cannot have monotonic constraints.")
    return directions


def read_limits(model: Any) -> Limits:
    """Return the limits on which features may meet on a path."""
    is_named = isinstance(model.interaction_cst, str)
    cliques = [] if is_named else interaction_groups(model)
    return Limits(
        is_binding=bool(is_named or cliques or model.max_features < 1),
        most_on_path=FEATURES_ON_A_PATH[model.interaction_cst] if is_named else 0,
        cliques=np.array([j for clique in cliques for j in clique], np.uint32),
        clique_starts=np.cumsum([0, *map(len, cliques)]),
        on_path=np.zeros(model.n_features_in_, np.bool_),
        random_state=np.zeros(1, np.uint32),
    )


def keep_monotonic(nodes: np.ndarray, directions: np.ndarray) -> None:
    """Clip the values of a tree's leaves, which a line search set without regard to constraints.

    As in growing, the middle between two sides' means is a bound for both.
    """
    lefts, counts = nodes["left"].tolist(), nodes["n_rows"].tolist()
    means, signs = nodes["value"].tolist(), directions[nodes["feature"]].tolist()
    splits = [(index, left) for index, left in enumerate(lefts) if left]
    for index, left in reversed(splits):
        total = means[left] * counts[left] + means[left + 1] * counts[left + 1]
        means[index] = total / counts[index]
    bounds = [(-np.inf, np.inf)] * len(nodes)
    for index, left in splits:
        lowest, highest = bounds[left] = bounds[left + 1] = bounds[index]
        if signs[index]:
            middle = min(max((means[left] + means[left + 1]) / 2, lowest), highest)
            bounds[left : left + 2] = [(lowest, middle), (middle, highest)][:: signs[index]]
    is_leaf = nodes["left"] == 0
    nodes["value"][is_leaf] = np.clip(means, *np.transpose(bounds))[is_leaf]
