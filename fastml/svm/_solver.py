"""The dual problem of `_kernels/svm/smo.py`, at any size.

Each round improves a part of the rows, and then tells the others what has moved. The part is a
*working set* of a few hundred rows, which SMO solves with its kernel matrix in the cache. With
*shrinking* it may instead be all rows that can still move, which this same method then solves.
"""

import math
import sys
import threading
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fastml._kernels.svm import smo
from fastml._kernels.svm.dense import WIDTH
from fastml._kernels.svm.selection import mark_worst, sum_up, survey
from fastml._kernels.svm.smo import COEFFICIENT, LOWER, RESIDUAL, UPPER
from fastml.svm._kernel import Kernel
from fastml.svm._matrix import make_matrix
from fastml.svm._newton import follow_valley


class Plan(NamedTuple):
    """How to form working sets, and how far to solve them."""

    size: int
    whole: int  # up to so many rows are a single working set
    # The worst rows tend to be neighbours, and moving a few of them satisfies the rest. So this
    # share of the new rows is taken from all over.
    sampled: float
    # A set is solved until its gap is this share of the whole's: more would soon be undone.
    partial_gap: float


# Where kernel values are dear, more rounds are better than more values.
FOR_CHEAP_VALUES, FOR_DEAR_VALUES = Plan(512, 1024, 0.4, 0.25), Plan(256, 512, 0.0, 0.1)
SHRUNK_GAP = 0.03  # the same share, for all rows that can still move
STEPS_PER_ROUND = 4096
MOST_ATTEMPTS = 3
# Well-scaled problems take a few steps for each row.
SUSPICIOUS_STEPS = 10_000_000
NOT_FINITE = (
    "The dual coefficients or intercepts are not finite. The kernel overflows on values as large "
    "as those of X: scale it, for instance with StandardScaler."
)


class Settings(NamedTuple):
    """What all problems of one fit share."""

    kernel: Kernel
    tol: float
    max_iter: int  # -1 for no limit
    shrinking: bool
    cache_size: float
    on_slow: Callable[[], None]  # called when a problem has taken suspiciously many steps
    abandoned: threading.Event  # set to make all threads give up

    def steps_left(self, n_taken: int) -> int:
        """Return the most steps of the next round."""
        return min(STEPS_PER_ROUND, self.max_iter - n_taken if self.max_iter >= 0 else sys.maxsize)


class Solution(NamedTuple):
    """The model is sum_j coefficients[j] K(x, rows[j]) + intercept."""

    rows: np.ndarray
    coefficients: np.ndarray
    intercept: float
    n_steps: int = 0
    gap: float = 0.0
    objective: float = 0.0
    n_bounded: int = 0


class Solver:
    """Solves one problem on the rows `members` of X. `on_gap` is told the gap of each round."""

    def __init__(
        self,
        settings: Settings,
        members: np.ndarray,
        lower: np.ndarray,
        upper: np.ndarray,
        on_gap: Callable[[float], None] | None = None,
    ) -> None:
        self._settings, self._members, self._on_gap = settings, members, on_gap
        self._matrix = make_matrix(settings.kernel, members, settings.cache_size)
        self._plan = FOR_DEAR_VALUES if settings.kernel.is_dear else FOR_CHEAP_VALUES
        self._state = np.zeros((4, len(members)))
        self._state[LOWER], self._state[UPPER] = lower, upper
        self._is_free = np.zeros(len(members), bool)
        self._n_steps, self._noise = 0, 0.0
        self._working_set = members[:0]

    def solve(self, targets: np.ndarray, start: np.ndarray | None = None) -> Solution:
        """Start from zero, or from coefficients that have the sum which they are to keep."""
        everyone, coefficients = np.arange(len(targets)), self._state[COEFFICIENT]
        tol = self._settings.tol
        self._state[RESIDUAL] = targets
        if start is not None:
            coefficients[:] = start
            self._spread(everyone, start, everyone)
        for _ in range(MOST_ATTEMPTS):
            earlier_steps = self._n_steps
            highest, lowest = self._optimise(everyone, tol)
            if self._noise * (self._n_steps - earlier_steps) < tol:
                break
            # The steps' rounding errors may have added up, so the residuals are computed afresh.
            self._state[RESIDUAL] = targets
            self._spread(everyone, coefficients, everyone)
            highest, lowest, _ = survey(self._state, everyone, np.empty(len(everyone), bool))
        n_free, total, objective = sum_up(self._state, targets)
        # A free row lies on the margin. Without one, the intercept is only known to be in a range.
        ends = [end for end in (highest, lowest) if abs(end) < np.inf]
        intercept = total / n_free if n_free else sum(ends) / len(ends)
        support = coefficients.nonzero()[0]
        report = self._n_steps, highest - lowest, -objective, len(support) - n_free
        return Solution(self._members[support], coefficients[support], intercept, *report)

    def _optimise(self, active: np.ndarray, tol: float) -> tuple[float, float]:
        """Close the gap among the active rows, and keep only their residuals up to date."""
        settings, state = self._settings, self._state
        can_move = np.empty(len(active), bool)
        is_chosen, n_tabulated = np.zeros(len(active), bool), 0
        while True:
            highest, lowest, n_movable = survey(state, active, can_move)
            if math.isnan(highest):
                raise ValueError(NOT_FINITE)
            gap, noise = highest - lowest, max(self._noise, smo.ROUNDING * abs(highest))
            if self._on_gap and len(active) == len(self._members):
                self._on_gap(gap)
            is_over = self._n_steps == settings.max_iter or settings.abandoned.is_set()
            if gap < tol or gap <= noise or is_over:
                return highest, lowest
            shrinks = settings.shrinking and WIDTH < len(active) > 2 * n_movable
            is_small = len(active) <= self._plan.whole
            is_whole = is_small or self._matrix.is_cheaper_whole(len(active), n_tabulated)
            if is_whole and not (shrinks and self._n_steps):
                self._step(active, tol)
                continue
            if shrinks:
                is_chosen = can_move.copy()
            else:
                is_chosen = self._choose(active, can_move, is_chosen, highest, lowest)
            chosen = active[is_chosen]
            before = state[COEFFICIENT, chosen]
            if shrinks:
                self._optimise(chosen, max(tol, SHRUNK_GAP * gap))
            else:
                self._step(chosen, max(tol, self._plan.partial_gap * gap))
                n_tabulated += len(chosen) ** 2
            self._spread(chosen, state[COEFFICIENT, chosen] - before, active[~is_chosen])

    def _choose(
        self,
        active: np.ndarray,
        can_move: np.ndarray,
        last: np.ndarray,
        highest: float,
        lowest: float,
    ) -> np.ndarray:
        """Mark the next working set. Some free rows of the last one stay, or the sets zigzag."""
        size, is_chosen, places = self._plan.size, np.zeros(len(active), bool), last.nonzero()[0]
        staying = self._sample(places[self._is_free[active[places]]], size // 2)
        n_sampled = int(self._plan.sampled * (size - len(staying)))
        is_chosen[staying] = is_chosen[self._sample(can_move.nonzero()[0], n_sampled)] = True
        n_groups = (size - np.count_nonzero(is_chosen)) // 2
        records = np.repeat([[lowest], [highest]], n_groups, axis=1)
        mark_worst(self._state, active, records, np.full(records.shape, -1), is_chosen)
        return is_chosen

    def _sample(self, items: np.ndarray, most: int) -> np.ndarray:
        """Take evenly spaced items, from a start that varies between rounds."""
        if len(items) <= most or not most:
            return items[:most]
        return items[(np.arange(most) * len(items) // most + self._n_steps) % len(items)]

    def _step(self, chosen: np.ndarray, tol: float) -> None:
        """Run SMO on a working set, for a millisecond or so."""
        settings = self._settings
        if chosen is not self._working_set:
            self._working_set = chosen
            self._gram, self._work = self._matrix.gram(chosen)
        state, gram, most_steps = self._state, self._gram, settings.steps_left(self._n_steps)
        n_steps, self._noise = smo.optimise(state, chosen, gram, tol, most_steps, self._work)
        if n_steps == STEPS_PER_ROUND:
            follow_valley(state, chosen, gram)
            _, self._noise = smo.optimise(state, chosen, gram, tol, 0, self._work)
        limit = max(SUSPICIOUS_STEPS, 100 * len(self._members))
        if self._n_steps < limit <= self._n_steps + n_steps:
            settings.on_slow()
        self._n_steps += n_steps

    def _spread(self, chosen: np.ndarray, changes: np.ndarray, others: np.ndarray) -> None:
        """Update the residuals of the other rows, by the kernel rows of those that moved."""
        coefficients, lower, upper, _ = self._state[:, chosen]
        self._is_free[chosen] = (lower < coefficients) & (coefficients < upper)
        moved = changes.nonzero()[0]
        shift = self._matrix.product(others, chosen[moved], changes[moved], self._is_free)
        with np.errstate(all="ignore"):  # the next survey finds an overflow
            self._state[RESIDUAL][others] -= shift
