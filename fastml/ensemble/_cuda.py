"""Scoring forests under `device="cuda"`. Importing this needs numba-cuda."""

import weakref
from typing import Any

import numpy as np

from fastml._cuda.forest import CardForest
from fastml.ensemble._packed import PackedTrees

# Trees stay on the card for as long as their layout for the CPU lives: until they change.
_on_card: weakref.WeakKeyDictionary[PackedTrees, CardForest] = weakref.WeakKeyDictionary()


def mean_values(model: Any, packed: PackedTrees, X: Any) -> np.ndarray:
    """Like `packed.mean_values`, for a forest without categorical features."""
    if X.shape[1] != packed.n_features:
        raise ValueError(f"X has {X.shape[1]} features, but the trees take {packed.n_features}.")
    if packed not in _on_card:
        trees = model._current_trees()
        children, feature, threshold, missing_left, value = (
            np.concatenate([getattr(tree, name) for tree in trees])
            for name in ("children", "feature", "threshold", "missing_left", "value")
        )
        sizes = np.array([len(tree.feature) for tree in trees])
        feature[children[:, 0] < 0] = -1
        splits = feature, tuple(children.T), threshold, missing_left
        _on_card[packed] = CardForest(
            np.cumsum(sizes) - sizes, *splits, value.reshape(len(value), -1)
        )
    return _on_card[packed].sums(X, refuses="infinity") / packed.n_trees


def isolation_forest(nodes: np.ndarray, roots: np.ndarray, lengths: np.ndarray) -> CardForest:
    """Lay out isolation trees, in which a left child follows its parent."""
    own_roots = np.repeat(roots, np.diff(roots, append=len(nodes)))
    children = np.arange(1, len(nodes) + 1) - own_roots, nodes["right"]
    splits = nodes["feature"], children, nodes["threshold"], nodes["missing_left"]
    return CardForest(roots, *splits, lengths[:, None])
