"""scikit-learn's private side of forests, and where its versions differ."""

from typing import Any

import numpy as np
from sklearn.ensemble._bootstrap import _get_n_samples_bootstrap

from fastml._support.sklearn_compat.tree import HAS_CATEGORIES

# Turns `max_samples` into a count, and warns if a fraction gives very few rows.
count_draws = _get_n_samples_bootstrap


def read_tree(tree: Any) -> dict[str, Any]:
    """Return a copy of scikit-learn's `Tree` as the fields of `Nodes`, if it is sound."""
    children = np.stack([tree.children_left, tree.children_right], axis=1)
    splits = np.flatnonzero(children[:, 0] >= 0)
    below = children[splits]
    is_ordered = ((splits[:, None] < below) & (below < tree.node_count)).all()
    if not is_ordered or len(np.unique(below)) < below.size or (tree.feature[splits] < 0).any():
        raise ValueError("A tree in estimators_ is corrupt: its nodes do not form a tree.")
    routes = None
    if HAS_CATEGORIES and (tree._n_categories >= 0).any():
        kinds = tree.split_kind.clip(0, 2)  # kernels trust it to be one of the three
        routes = np.column_stack([kinds, tree._left_cat_bitset]).astype(np.uint32)
    return {
        "children": children.astype(np.int32),
        "feature": tree.feature.clip(max=2**31 - 1).astype(np.int32),
        "threshold": tree.threshold.copy(),
        "missing_left": tree.missing_go_to_left.astype(np.bool_),
        "impurity": tree.impurity.copy(),
        "n_rows": tree.n_node_samples.astype(np.int32),
        "weight": tree.weighted_n_node_samples.copy(),
        "value": tree.value.copy(),
        "depth": tree.max_depth,
        "routes": routes,
    }


def has_categories(member: Any, categories: dict[int, list[Any]]) -> bool:
    """Tell whether scikit-learn fitted this tree on these. A forest's member knows only counts."""
    counts = {j: n for j, n in enumerate(member.tree_._n_categories.tolist()) if n >= 0}
    if counts != {j: len(values) for j, values in categories.items()}:
        return False
    own = getattr(member._categorical_encoder, "categories_", ())
    return all(a[: len(b)].tolist() == b for a, b in zip(own, categories.values(), strict=False))
