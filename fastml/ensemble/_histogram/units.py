"""Keeping gradients and hessians of a size that the grower can work with.

It holds them as float32, and wants hessians of 1e-3 in each leaf. So y or weights in extreme units
would overflow, or leave every tree without a split.
"""

from typing import Any, NamedTuple

import numpy as np

from fastml.ensemble._losses import Loss

# Within these ranges nothing is scaled, and the trees are scikit-learn's. That includes weights
# that add up to one.
SAFE_TOTAL_HESSIANS = (0.5, 2.0**60)
SAFE_SPREADS = (2.0**-60, 2.0**60)


class Units(NamedTuple):
    """What the grower's 1 stands for."""

    hessian: float = 1.0
    step: float = 1.0

    def gradient_pairs(
        self,
        loss: Loss,
        y: np.ndarray,
        raw: np.ndarray,
        weights: np.ndarray | None,
        out: np.ndarray,
    ) -> None:
        """Like `Loss.gradient_pairs`, in these units."""
        if self.hessian != 1:
            weights = (np.ones(len(y)) if weights is None else weights) / self.hessian
        if self.step != 1:
            y, raw = y / self.step, raw / self.step
        loss.gradient_pairs(y, raw, weights, out)

    def restore(self, nodes: np.ndarray) -> None:
        """Put new nodes in the user's units. The learning rate has done so for leaves' values."""
        if self != (1, 1):
            nodes["value"][nodes["left"] > 0] *= self.step
            with np.errstate(over="ignore"):
                nodes["gain"][nodes["gain"] > 0] *= self.hessian * self.step * self.step


def choose_units(loss: Loss, y: np.ndarray, weights: np.ndarray | None) -> Units:
    total = float(len(y) if weights is None else weights.sum())
    return units_for(loss, y, weights, total, len(y))


def units_for(loss: Loss, y: np.ndarray, weights: Any, total: float, n_rows: int) -> Units:
    """`y` and `weights` need only have the mean and the range of the rows' targets."""
    spread = 0.0
    if loss.name == "poisson":  # a row's hessian is its predicted mean
        total *= float(np.average(y, weights=weights))
    elif loss.name == "squared_error":  # other gradients do not grow with y
        spread = float(np.ptp(y if weights is None else y[weights != 0]))
    return Units(
        hessian=total / n_rows if _is_extreme(total, SAFE_TOTAL_HESSIANS) else 1.0,
        step=spread if _is_extreme(spread, SAFE_SPREADS) else 1.0,
    )


def _is_extreme(size: float, safe: tuple[float, float]) -> bool:
    return 0 < size < safe[0] or safe[1] < size < np.inf
