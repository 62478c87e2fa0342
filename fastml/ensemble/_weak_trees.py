"""The trees of boosting: grown one after another on the same X, which each then predicts."""

import math
from typing import Any

import numpy as np
from scipy import sparse

from fastml.ensemble._boosted_trees import Sweeper, are_shallow
from fastml.tree._columns import read_columns
from fastml.tree._growing import Grower
from fastml.tree._nodes import Nodes, find_leaves
from fastml.tree._targets import Targets


class WeakTrees:
    """Grows up to `n_trees` trees like `template` on a float32 X, dense or sparse."""

    def __init__(
        self, template: Any, X: Any, n_trees: int, room: float, in_threads: bool = False
    ) -> None:
        self._X = X.tocsc() if sparse.issparse(X) else X if X.flags.forc else X.copy()
        self._grower = Grower(template, read_columns(self._X), n_trees, room, in_threads)

    def grow(self, targets: Targets, seed: int) -> tuple[Nodes, np.ndarray]:
        """Return a tree and the leaf of every row, also of those without weight."""
        leaves = np.empty(len(targets.weights), np.intp)
        tree = self._grower.grow(targets, seed, leaves)
        return tree, leaves if tree.n_rows[0] == len(leaves) else leaves_of(tree, self._X)


def as_float32(X: Any) -> dict[str, Any]:
    """Return the options that validate a training X. A copy lies by columns, as trees read it."""
    is_copied = isinstance(X, list) or (isinstance(X, np.ndarray) and X.dtype != np.float32)
    return {"dtype": np.float32, "order": "F" if is_copied else None}


def room_beside(X: Any) -> float:
    """Return the bytes that a sorted copy may take, for X as the user gave it."""
    return 2 * getattr(X, "nbytes", math.inf)


def leaves_of(tree: Nodes, X: Any) -> np.ndarray:
    """Return the leaf of each row. Of an X that lies by columns, only the tree's own are read."""
    if isinstance(X, np.ndarray) and are_shallow([tree]):
        return Sweeper([tree], X.shape[1]).find_leaves(X, 0, 1)[:, 0]
    if X.format == "csr" if sparse.issparse(X) else X.flags.c_contiguous:
        return find_leaves(tree, X)
    used, places = np.unique(tree.feature * (tree.children[:, 0] >= 0), return_inverse=True)
    if sparse.issparse(X):
        rows = X[:, used].tocsr()
    else:
        rows = np.empty((len(X), len(used)), np.float32)
        np.stack([X[:, feature] for feature in used], axis=1, out=rows)
    return find_leaves(tree._replace(feature=places.astype(np.int32)), rows)
