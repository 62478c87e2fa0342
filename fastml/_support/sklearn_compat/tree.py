"""scikit-learn's private side of trees, and where its versions differ."""

from typing import Any

import numpy as np
from sklearn.tree._tree import NODE_DTYPE, TREE_LEAF, TREE_UNDEFINED, Tree, ccp_pruning_path
from sklearn.utils import _align_api_if_sparse

HAS_CATEGORIES = "split_kind" in NODE_DTYPE.names  # from 1.10
# For a random cut of a feature with missing values, 1.10 swaps the order of the two draws.
DRAWS_MISSING_SIDE_FIRST = HAS_CATEGORIES
NEWER_FITTED_ATTRIBUTES = {"is_categorical_": None} if HAS_CATEGORIES else {}

# Makes a sparse array a sparse matrix, unless `sklearn.set_config` asks for arrays.
as_configured_sparse = _align_api_if_sparse
# For a tree that scikit-learn fitted in a fallback.
pruning_path_of_tree = ccp_pruning_path


def build_tree(
    *,
    n_features: int,
    max_depth: int,
    left: np.ndarray,
    right: np.ndarray,
    feature: np.ndarray,
    threshold: np.ndarray,
    missing_left: np.ndarray,
    impurity: np.ndarray,
    n_rows: np.ndarray,
    weight: np.ndarray,
    value: np.ndarray,
    n_classes: Any = None,
    routes: np.ndarray | None = None,
    n_categories: np.ndarray | None = None,
) -> Any:
    """Return a real scikit-learn `Tree` that holds a copy of these arrays, one entry a node.

    Node 0 is the root, and a child comes after its parent. A leaf has a negative `left`; its
    other split fields are ignored. `value` has shape (nodes, outputs, most classes of an output).
    `n_classes` has a count for each output, or is None for regression. A categorical tree has
    `routes`, each a kind of split and its words, and `n_categories`, with -1 for a numeric feature.
    """
    if routes is not None and not HAS_CATEGORIES:
        raise AttributeError("tree_ needs scikit-learn 1.10, as this tree splits categories.")
    is_leaf = left < 0
    nodes = np.zeros(len(left), NODE_DTYPE)
    nodes["left_child"] = np.where(is_leaf, TREE_LEAF, left)
    nodes["right_child"] = np.where(is_leaf, TREE_LEAF, right.astype(np.intp))
    nodes["feature"] = np.where(is_leaf, TREE_UNDEFINED, feature.astype(np.intp))
    nodes["threshold"] = np.where(is_leaf, TREE_UNDEFINED, threshold)
    nodes["missing_go_to_left"] = np.where(is_leaf, 0, missing_left)
    nodes["impurity"] = impurity
    nodes["n_node_samples"] = n_rows
    nodes["weighted_n_node_samples"] = weight
    n_outputs = value.shape[1]
    counts = np.full(n_outputs, 1 if n_classes is None else n_classes, np.intp)
    if HAS_CATEGORIES:
        nodes["split_kind"] = np.where(is_leaf, -1, 0)  # leaf or numeric
        if routes is None:
            n_categories = np.full(n_features, -1, np.intp)
        else:
            nodes["split_kind"][~is_leaf] = routes[~is_leaf, 0]
            nodes["left_cat_bitset"][~is_leaf] = routes[~is_leaf, 1:]
        tree = Tree(n_features, counts, n_outputs, n_categories)
    else:
        tree = Tree(n_features, counts, n_outputs)
    values = np.ascontiguousarray(value, np.float64)
    tree.__setstate__(
        {"max_depth": max_depth, "node_count": len(nodes), "nodes": nodes, "values": values}
    )
    return tree
