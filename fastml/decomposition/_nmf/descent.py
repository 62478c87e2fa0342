"""The "cd" solver: coordinate descent on the squared error."""

import dataclasses
from collections.abc import Iterator
from typing import Any

import numpy as np

from fastml._kernels.decomposition.hals import sweep
from fastml._kernels.decomposition.tiles import ROWS_PER_TILE, empty_tiles
from fastml._support.threads import run_blocks
from fastml.decomposition._nmf.loss import Penalty
from fastml.decomposition._products import gram, multiply

STEPS_PER_TASK = 2**20


@dataclasses.dataclass
class CoordinateDescent:
    tol: float
    max_iter: int
    verbose: int
    shuffler: np.random.RandomState | None
    _scratch: np.ndarray | None = None  # kept between sweeps that take only microseconds

    def fit(
        self, X: Any, Xt: Any, W: np.ndarray, Ht: np.ndarray, penalties: tuple[Penalty, Penalty]
    ) -> Iterator[bool]:
        """Improve W and Ht in place. After each iteration, tell whether they have converged."""
        for iteration in range(1, self.max_iter + 1):
            violation = self._sweep(W, *_quadratic(X, Ht, penalties[0]))[0]
            violation += self._sweep(Ht, *_quadratic(Xt, W, penalties[1]))[0]
            if iteration == 1:
                at_first = violation
            yield self._has_converged(violation, at_first, iteration)

    def transform(self, X: Any, Ht: np.ndarray, penalty: Penalty) -> tuple[np.ndarray, bool]:
        """Return the best W for a fixed H, and whether it converged.

        Each row stops on its own, so the others in its batch do not change it.
        """
        products, overlaps = _quadratic(X, Ht, penalty)
        W, weights, rows = np.empty_like(products), np.zeros_like(products), np.arange(X.shape[0])
        for iteration in range(1, self.max_iter + 1):
            violation, violations = self._sweep(weights, products, overlaps)
            if iteration == 1:
                goals, at_first = self.tol * violations, violation
            is_open = violations > goals
            if not is_open.all():
                W[rows[~is_open]] = weights[~is_open]
                if not is_open.any():
                    break
                states = rows, weights, products, goals
                rows, weights, products, goals = (state[is_open] for state in states)
        else:
            W[rows] = weights
        return W, self._has_converged(violation, at_first, iteration)

    def _sweep(
        self, factor: np.ndarray, products: np.ndarray, overlaps: np.ndarray
    ) -> tuple[float, np.ndarray]:
        """Update each column once. Return how far all rows were from their optimum, and each."""
        n_rows, k = factor.shape
        order = self.shuffler.permutation(k) if self.shuffler else np.arange(k)
        violations = np.empty(n_rows, factor.dtype)
        # Moving a weight into a tile and back takes about as long as 32 multiply-adds.
        block = ROWS_PER_TILE * (STEPS_PER_TASK // (ROWS_PER_TILE * k * (k + 32)) + 1)
        if n_rows <= block:
            if self._scratch is None:
                self._scratch = empty_tiles(2, k, factor.dtype)
            return sweep(factor, products, overlaps, order, violations, self._scratch), violations

        def sweep_block(start: int, stop: int) -> float:
            rows, scratch = slice(start, stop), empty_tiles(2, k, factor.dtype)
            return sweep(factor[rows], products[rows], overlaps, order, violations[rows], scratch)

        return sum(run_blocks(sweep_block, n_rows, block)), violations

    def _has_converged(self, violation: float, at_first: float, iteration: int) -> bool:
        if at_first == 0:
            return True
        has_converged = bool(violation / at_first <= self.tol)
        if self.verbose:
            print("violation:", violation / at_first)
            if has_converged:
                print("Converged at iteration", iteration + 1)
        return has_converged


def _quadratic(X: Any, fixed: np.ndarray, penalty: Penalty) -> tuple[np.ndarray, np.ndarray]:
    """Return the linear and the quadratic coefficients of the loss, given one factor."""
    products, overlaps = multiply(X, fixed), gram(fixed)
    if penalty.l1:
        products -= penalty.l1
    if penalty.l2:
        overlaps.flat[:: len(overlaps) + 1] += penalty.l2
    return products, overlaps
