"""A forest that stays on the card, and the rows that pass through it in batches."""

import numpy as np

from fastml._cuda.arrays import Rows, in_batches
from fastml._cuda.card import empty, launch, require_room, upload
from fastml._kernels.cuda.forest import Forest, sum_leaves


class CardForest:
    """The nodes of all trees, end to end. Children count from their tree's root.

    A leaf has a negative feature, and a row of `values` (nodes, width) to add to the sums.
    """

    def __init__(
        self,
        roots: np.ndarray,
        features: np.ndarray,
        children: tuple[np.ndarray, ...],
        thresholds: np.ndarray,
        missing_left: np.ndarray,
        values: np.ndarray,
    ) -> None:
        require_room(24 * len(features) + 8 * values.size, f"A forest of {len(features):,} nodes")
        links = np.column_stack([features, *children, np.where(missing_left, *children)])
        self._forest = Forest(
            upload(roots, np.int64),
            upload(links, np.int32),
            upload(thresholds, np.float64),
            upload(values, np.float64),
        )

    def sums(self, X: Rows, refuses: str) -> np.ndarray:
        """Return (rows, width): the sums of each row's leaves. X must have the trees' features."""
        width = self._forest.values.shape[1]
        sums = np.empty((len(X), width))
        for batch, columns in in_batches(X, np.float32, 8 * width, refuses):
            part = empty((width, columns.shape[1]))
            launch(sum_leaves, columns.shape[1], columns, self._forest, part)
            sums[batch] = part.copy_to_host().T
        return sums
