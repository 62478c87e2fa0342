"""Adding one round of trees after another."""

import functools
from typing import Any, NamedTuple

import numpy as np

from fastml._kernels.histogram.features import Limits
from fastml._kernels.histogram.state import Layout
from fastml._support.config import config_context, thread_count
from fastml._support.memory import require_memory
from fastml._support.threads import run_tasks
from fastml.ensemble._histogram.buffers import bytes_needed
from fastml.ensemble._histogram.grower import Grower
from fastml.ensemble._histogram.trees import Trees, join
from fastml.ensemble._histogram.units import Units
from fastml.ensemble._losses import Loss

# Up to this size, each thread grows the trees of other classes. Beyond, all share each tree.
MOST_BYTES_OF_A_LONE_GROWER = 2**22
# The work for which another thread is worth waking, in additions to a histogram.
COST_PER_THREAD = 2**18
COST_PER_BIN_AND_LEAF = 4


class Rows(NamedTuple):
    """A part of the data: for training or for validation."""

    given: Any  # X as a scorer should get it
    values: np.ndarray  # X as numbers
    chosen: np.ndarray | None  # which rows of those two; None for all
    y: np.ndarray
    weights: np.ndarray | None

    def take(self, some: np.ndarray) -> "Rows":
        return self._replace(
            chosen=some if self.chosen is None else self.chosen[some],
            y=self.y[some],
            weights=None if self.weights is None else self.weights[some],
        )


class Booster:
    """Keeps `raw`, the training rows' scores, up to date with the trees that it grows."""

    def __init__(
        self,
        loss: Loss,
        rows: Rows,
        raw: np.ndarray,
        layout: Layout,
        rules: np.ndarray,
        limits: Limits,
        units: Units,
    ) -> None:
        self._loss, self._rows, self._raw, self._units = loss, rows, raw, units
        size = bytes_needed(layout, rules)
        require_memory(size, "Growing a tree", "Lower max_leaf_nodes or max_bins.")
        n_searched = int(layout.strips["first_sum"][-1]) * int(rules["max_leaves"][0])
        cost = layout.packed.nbytes + COST_PER_BIN_AND_LEAF * n_searched
        n_growers = 1
        if size <= MOST_BYTES_OF_A_LONE_GROWER:
            n_growers = min(thread_count(), len(raw), len(raw) * cost // COST_PER_THREAD + 1)
        n_threads = min(thread_count(), cost // COST_PER_THREAD + 1) if n_growers == 1 else 1
        self._idle = [Grower(layout, rules, limits, n_threads) for _ in range(n_growers)]
        self._pairs = np.empty((*raw.shape, 2), np.float32)

    def add_round(self, seed: tuple[int, int]) -> Trees:
        """Grow a tree for each output."""
        loss, y, weights, raw = self._loss, self._rows.y, self._rows.weights, self._raw
        self._units.gradient_pairs(loss, y, raw, weights, self._pairs)
        outputs, seeds = range(len(raw)), np.random.SeedSequence(seed).generate_state(len(raw))
        search = functools.partial(loss.best_constants, y, raw[0], weights)

        def grow(k: int) -> Trees:
            grower = self._idle.pop()
            tree = grower.grow(self._pairs[k], seeds[k], raw[k], search if loss.has_kink else None)
            self._idle.append(grower)
            self._units.restore(tree.nodes)
            return tree

        if len(self._idle) > 1:
            with config_context(n_threads=len(self._idle)):  # each thread needs a grower
                trees = run_tasks(grow, outputs)
        else:
            trees = [*map(grow, outputs)]
        return join(trees) if len(trees) > 1 else trees[0]
