"""The "mu" solver: repeating multiplicative updates until the loss stops falling."""

import dataclasses
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from fastml._kernels.decomposition.multiplicative import Rule
from fastml._kernels.decomposition.repeated import N_TILES, repeat_updates
from fastml._kernels.decomposition.tiles import ROWS_PER_TILE, empty_tiles
from fastml._support.threads import run_tasks
from fastml.decomposition._nmf.loss import Penalty, reconstruction_error, row_losses, row_squares
from fastml.decomposition._nmf.updates import make_rule, update
from fastml.decomposition._products import gram, multiply

ITERATIONS_PER_TEST = 10
# A row of a query stops at this share of `tol`, so that a batch ends no worse than if tested whole.
ROW_TOLERANCE = 0.3
MOST_TILED_FEATURES = 128  # the tiles of wider rows would leave the first cache
STEPS_PER_TASK = 2**19

# Takes so many steps on the chosen rows of W, and returns their losses.
Advance = Callable[[np.ndarray, int], np.ndarray]


@dataclasses.dataclass
class MultiplicativeUpdates:
    tol: float
    max_iter: int
    verbose: int
    beta: float

    def fit(
        self, X: Any, Xt: Any, W: np.ndarray, Ht: np.ndarray, penalties: tuple[Penalty, Penalty]
    ) -> Iterator[bool]:
        """Improve W and Ht in place. After each iteration, tell whether they have converged."""
        began = time.perf_counter()
        rule_of_W = make_rule(self.beta, penalties[0], W.dtype, prune=self.beta < 1)
        rule_of_H = make_rule(self.beta, penalties[1], W.dtype, prune=self.beta <= 1)
        if self.tol > 0:
            error = at_first = reconstruction_error(row_losses(X, W, Ht, self.beta).sum())
        for iteration in range(1, self.max_iter + 1):
            update(X, W, Ht, rule_of_W)
            update(Xt, Ht, W, rule_of_H)
            if self._is_tested(iteration):
                before, error = error, reconstruction_error(row_losses(X, W, Ht, self.beta).sum())
                self._report(iteration, began, f", error: {error:f}")
                yield bool(before - error < self.tol * at_first or at_first == 0)
            else:
                if iteration == self.max_iter:
                    self._report(iteration, began, ".")
                yield False

    def transform(self, X: Any, Ht: np.ndarray, penalty: Penalty) -> tuple[np.ndarray, bool]:
        """Return the best W for a fixed H, and whether it converged.

        Each row starts and stops on its own, so the others in its batch do not change it.
        """
        began, rows, k = time.perf_counter(), np.arange(X.shape[0]), Ht.shape[1]
        means = np.asarray(X.mean(axis=1)).reshape(-1, 1)
        W = np.sqrt(means / k).repeat(k, axis=1).astype(Ht.dtype)
        advance = _advancer(X, W, Ht, make_rule(self.beta, penalty, W.dtype, prune=self.beta < 1))
        errors = at_first = reconstruction_error(advance(rows, 0))
        goals, gains, iteration = ROW_TOLERANCE * self.tol * at_first, np.full(1, np.inf), 0
        while len(rows) and iteration < self.max_iter:
            n_steps = min(ITERATIONS_PER_TEST, self.max_iter - iteration)
            losses, iteration = advance(rows, n_steps), iteration + n_steps
            if self._is_tested(iteration):
                before, errors = errors, reconstruction_error(losses)
                is_open = (gains := before - errors) > goals[rows]
                rows, errors = rows[is_open], errors[is_open]
        self._report(iteration, began, ".")
        return W, bool(gains.sum() <= self.tol * at_first.sum())

    def _is_tested(self, iteration: int) -> bool:
        return self.tol > 0 and iteration % ITERATIONS_PER_TEST == 0

    def _report(self, iteration: int, began: float, ending: str) -> None:
        if self.verbose:
            seconds = time.perf_counter() - began
            print(f"Epoch {iteration:02d} reached after {seconds:.3f} seconds{ending}")


def _advancer(X: Any, W: np.ndarray, Ht: np.ndarray, rule: Rule) -> Advance:
    if rule.beta == 2:
        # In float32 the expanded square would cancel to noise, and rows would stop too soon.
        products, overlaps = multiply(X, Ht).astype(float), gram(Ht.astype(float))
        on_tiles, constant = _tiled_advancer(products, W, overlaps, rule), row_squares(X) / 2
        return lambda rows, n_steps: on_tiles(rows, n_steps) + constant[rows]
    if rule.beta in (0, 1) and not sparse.issparse(X) and X.shape[1] <= MOST_TILED_FEATURES:
        return _tiled_advancer(X, W, Ht, rule)

    def advance(rows: np.ndarray, n_steps: int) -> np.ndarray:
        data, weights = X if len(rows) == len(W) else X[rows], W[rows]
        for _ in range(n_steps):
            update(data, weights, Ht, rule)
        W[rows] = weights
        return row_losses(data, weights, Ht, rule.beta)

    return advance


def _tiled_advancer(X: np.ndarray, W: np.ndarray, Ht: np.ndarray, rule: Rule) -> Advance:
    H, block = Ht.T.copy(), ROWS_PER_TILE * (STEPS_PER_TASK // (ROWS_PER_TILE * Ht.size) + 1)
    X, new_tiles = np.ascontiguousarray(X), partial(empty_tiles, N_TILES, max(H.shape), H.dtype)
    own_tiles = new_tiles()  # kept between rounds that take only microseconds

    def advance_on(tiles: np.ndarray, rows: np.ndarray, n_steps: int) -> np.ndarray:
        weights, losses = W.take(rows, axis=0).astype(H.dtype, copy=False), np.empty(len(rows))
        repeat_updates(X.take(rows, axis=0), weights, Ht, H, rule, n_steps, losses, tiles)
        W[rows] = weights
        return losses

    def advance(rows: np.ndarray, n_steps: int) -> np.ndarray:
        if len(rows) <= block:
            return advance_on(own_tiles, rows, n_steps)
        blocks = np.split(rows, range(block, len(rows), block))
        return np.concatenate(
            run_tasks(lambda some: advance_on(new_tiles(), some, n_steps), blocks)
        )

    return advance
