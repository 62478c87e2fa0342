"""Predicting each training row with the trees that did not draw it."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from fastml._kernels.forest.bootstrap import fill_urn
from fastml._support.threads import run_tasks
from fastml.ensemble._packed import PackedTrees
from fastml.ensemble._sampling import Sampling, draw_for_tree

# A pass reads X once, and takes a byte for each row and tree.
TREES_PER_PASS = 16


def predict_out_of_bag(
    packed: PackedTrees, seeds: Sequence[int], sampling: Sampling, X: Any
) -> np.ndarray:
    """Return (rows, outputs) of mean leaf values; zeros for a row that every tree drew."""
    X, urn = X.tocsr() if sparse.issparse(X) else X, fill_urn(sampling.chances)
    sums, n_trees = np.zeros((sampling.n_rows, packed.n_outputs)), np.zeros(sampling.n_rows)

    def left_out(seed: int) -> np.ndarray:
        return np.equal(draw_for_tree(sampling, urn, int(seed))[0], 0)  # type: ignore[arg-type]

    for first in range(0, len(seeds), TREES_PER_PASS):
        masks = run_tasks(left_out, seeds[first : first + TREES_PER_PASS])
        packed.add_values_where(X, sums, masks, first)
        n_trees += sum(mask.view(np.uint8) for mask in masks)
    if not n_trees.all():
        warnings.warn(
            "Some inputs do not have OOB scores, since every tree drew them. Use more trees.",
            stacklevel=2,
        )
    sums /= n_trees.clip(1)[:, None]
    return sums
