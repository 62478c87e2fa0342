"""Preparing labels or targets, and their weights, for the grower."""

import math
from typing import NamedTuple

import numpy as np

from fastml._kernels.tree import criteria
from fastml._kernels.tree.criteria import EPSILON, VOTE, Targets

CRITERIA = {
    "gini": criteria.GINI,
    "entropy": criteria.ENTROPY,
    "log_loss": criteria.ENTROPY,
    "squared_error": criteria.SQUARED_ERROR,
    "poisson": criteria.POISSON,
    "absolute_error": criteria.ABSOLUTE_ERROR,
}
# Whole weights are counted as integers up to this mean, which bounds the table for entropy.
MOST_COPIES = 4
# Sizes outside these ranges are scaled by a power of two, which rounds nothing. Squares would
# overflow or vanish otherwise, and targets in small units would look pure.
SAFE_WEIGHTS = (2.0**-60, 2.0**60)
SAFE_SPREADS = (2.0**-10, 2.0**100)


class Units(NamedTuple):
    """The powers of two that turn the grower's numbers back into the user's."""

    weight: int
    value: int
    impurity: int


def class_targets(
    criterion: str, labels: np.ndarray, weights: np.ndarray | None
) -> tuple[Targets, Units]:
    """Take `labels`, (outputs, rows) of class numbers."""
    n_rows = labels.shape[1]
    votes = np.empty(labels.shape, VOTE)
    total = n_rows if weights is None else weights.sum()
    counted = weights is None or bool(
        total <= min(MOST_COPIES * n_rows, 2**31) and (np.abs(np.rint(weights)) == weights).all()
    )
    votes["label"], votes["copies"] = labels, weights if counted and weights is not None else 1
    x_log_x = np.empty(0)
    if counted and CRITERIA[criterion] == criteria.ENTROPY:
        x_log_x = np.arange(total + 1.0)
        x_log_x[1:] *= np.log2(x_log_x[1:])
    weights, unit, rounding = _scale_weights(weights, n_rows)
    y = np.empty((len(labels), 0))
    targets = Targets(CRITERIA[criterion], votes, y, weights, counted, x_log_x, rounding)
    return targets, Units(unit, 0, 0)


def value_targets(
    criterion: str, y: np.ndarray, weights: np.ndarray | None
) -> tuple[Targets, Units]:
    """Take `y`, (outputs, rows) of finite float64."""
    present = y if weights is None else y[:, weights != 0]
    half_spread = (present.max(axis=1) / 2 - present.min(axis=1) / 2).max()
    unit = _unit(half_spread or np.abs(present).max(), SAFE_SPREADS)
    with np.errstate(over="ignore"):  # only rows without weight can
        y = np.ascontiguousarray(np.ldexp(y, -unit) if unit else y)
    weights, weight_unit, rounding = _scale_weights(weights, y.shape[1])
    votes = np.empty((len(y), 0), VOTE)
    targets = Targets(CRITERIA[criterion], votes, y, weights, False, np.empty(0), rounding)
    return targets, Units(weight_unit, unit, 2 * unit if criterion == "squared_error" else unit)


def _scale_weights(weights: np.ndarray | None, n_rows: int) -> tuple[np.ndarray, int, float]:
    """Return the weights for the grower, their unit, and the `rounding` of `Targets`."""
    if weights is None:
        return np.ones(n_rows), 0, EPSILON
    unit = _unit(np.abs(weights).max(), SAFE_WEIGHTS)
    return np.ldexp(weights, -unit), unit, EPSILON if weights.min() >= 0 else np.inf


def _unit(size: float, safe: tuple[float, float]) -> int:
    return 0 if safe[0] <= size <= safe[1] else math.frexp(size)[1]
