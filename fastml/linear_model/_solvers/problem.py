"""The objective: the weighted mean loss, plus penalties on the weights.

A *point* is an array (K, d + 1): the weights of each of K outputs, and then its intercept.
"""

from typing import Any, NamedTuple

import numpy as np

from fastml._kernels.linear.losses import ROUNDED_HINGE, SOFTMAX, SQUARED_HINGE, Loss
from fastml._kernels.linear.objective import add_loss_and_gradient
from fastml._kernels.linear.rows import GROUP, STRIP, TILE
from fastml._kernels.primitives.machine import aligned_zeros
from fastml._kernels.primitives.padding import round_up
from fastml.linear_model._solvers.design import Design

# Estimates of what is left to gain run low, so they must be this far within the tolerance.
CAUTION = 0.1


class Penalty(NamedTuple):
    l2: float
    l1: float
    # The intercept is the weight of a constant feature of this value. At infinity that weight
    # vanishes, and with it the penalty. At zero there is no intercept.
    bias: float

    def over(self, total: float) -> "Penalty":
        """Return the penalty beside a loss that is divided by `total`."""
        return Penalty(self.l2 / total, self.l1 / total, float(self.bias))


class Problem:
    """Evaluates the smooth part of the objective, which is all but the L1 penalty."""

    def __init__(
        self,
        design: Design,
        kind: int,
        labels: np.ndarray,
        weights: np.ndarray,
        boosts: np.ndarray,
        penalty: Penalty,
    ) -> None:
        self.design, self.penalty, self.is_softmax = design, penalty, kind == SOFTMAX
        n_outputs, n_features = len(boosts), design.n_features
        self.shape = n_outputs, n_features + 1
        self.is_hinge = kind in (SQUARED_HINGE, ROUNDED_HINGE)
        n_padded = round_up(len(labels), TILE)
        padded = np.zeros((2, n_padded))
        padded[:, : len(labels)] = labels, weights
        by_row = [
            np.zeros((n_outputs, n_padded * is_used))
            for is_used in (True, self.is_hinge, kind == ROUNDED_HINGE)
        ]
        self.loss = Loss(kind, padded[0], padded[1], boosts, by_row[0], by_row[1], by_row[2], 1.0)
        self.l2, self.l1 = np.full(n_features + 1, penalty.l2), np.full(n_features + 1, penalty.l1)
        if penalty.bias:
            self.l2[-1] /= penalty.bias**2
            self.l1[-1] /= penalty.bias
        self._by_feature = design.is_sparse and n_outputs > 1
        by_feature = n_features, round_up(n_outputs, GROUP)
        by_output = n_outputs, round_up(n_features, STRIP)
        self._table = aligned_zeros(by_feature if self._by_feature else by_output, float)
        # A slope is measured in the spreads of its column, where that is not stricter. An outlier
        # must not count: its curvature hides what is left to gain, so only the slope shows that.
        sizes = design.usual_sizes(about_centre=penalty.bias == np.inf)
        self.units = np.append(np.maximum(sizes, 1.0), 1.0)

    def evaluate(self, point: np.ndarray) -> tuple[float, np.ndarray]:
        """Return the value and the gradient, and leave the rows' curvatures in `loss`."""
        table, rows, n_outputs = self._table, self.design.rows, len(point)
        self._weights_in(table)[:] = point[:, :-1]
        intercepts = point[:, -1].copy()

        def split(sums: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            return sums[: table.size].reshape(table.shape), sums[table.size :]

        def sum_block(start: int, stop: int) -> np.ndarray:
            sums = aligned_zeros((table.size + n_outputs + 1,), float)
            buffers = np.zeros((n_outputs, TILE)), *split(sums)
            add_loss_and_gradient(rows, start, stop, self.loss, table, intercepts, *buffers)
            return sums

        for_weights, totals = split(self.design.sum_blocks(sum_block, table.size, n_outputs))
        gradient = self.l2 * point
        value = float(totals[-1] + 0.5 * np.vdot(gradient, point))
        gradient[:, :-1] += self._weights_in(for_weights)
        if self.penalty.bias:
            gradient[:, -1] += totals[:-1]
        return value, gradient

    def curvatures(self, k: int) -> np.ndarray:
        """Return each row's second derivative in score k, at the last point evaluated."""
        own = self.loss.curvatures[k]
        if not self.is_softmax:
            return own
        result = self.inverse_weights()  # in place from here, as the rows may be many
        result *= own
        np.subtract(1, result, out=result)
        np.maximum(result, 0, out=result)
        return np.multiply(result, own, out=result)

    def inverse_weights(self) -> np.ndarray:
        weights = np.maximum(self.loss.weights, 1e-300)
        return np.reciprocal(weights, out=weights)

    def is_level(self, slopes: np.ndarray, tol: float) -> bool:
        """Tell whether no slope exceeds `tol`, which is scikit-learn's rule for stopping."""
        return bool((abs(slopes) <= tol * self.units).all())

    def _weights_in(self, table: np.ndarray) -> np.ndarray:
        return (table.T if self._by_feature else table)[: self.shape[0], : self.shape[1] - 1]


def is_negligible(gain: Any, value: Any, tol: float) -> Any:
    """Tell whether a step would gain less than `tol`, as a share of the objective's value.

    Level slopes alone would end the search far too soon on columns of small values.
    """
    return gain <= CAUTION * tol * (value + tol)


def row_dots(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Return the products of matching rows, as a column."""
    return (a[:, None, :] @ b[:, :, None])[:, 0]
