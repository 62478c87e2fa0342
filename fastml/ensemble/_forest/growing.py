"""Growing a forest's trees on the pool, each on its own sample of the rows."""

from collections.abc import Callable

import numpy as np

from fastml._kernels.forest.bootstrap import fill_urn
from fastml._support.memory import require_memory
from fastml._support.progress import Task
from fastml._support.threads import run_blocks
from fastml.ensemble._forest.verbose import Log
from fastml.ensemble._members import Saved
from fastml.ensemble._sampling import Sampling, draw_for_tree
from fastml.tree._growing import Grower
from fastml.tree._targets import Targets

BYTES_OF_AN_EMPTY_TREE = 1500
# A tree whose root searches fewer values spends its time in Python, where threads take turns.
LEAST_VALUES_FOR_THREADS = 1500


class Nursery:
    """Grows a tree for each seed. `weigh` makes targets of a bootstrap's counts.

    Without a bootstrap it is given None. A tree's root searches `n_values` of X.
    """

    def __init__(
        self,
        grower: Grower,
        n_values: int,
        sampling: Sampling,
        weigh: Callable[[np.ndarray | None], Targets],
        seeds: list[int],
        verbose: int,
    ) -> None:
        self._grower, self._sampling, self._urn = grower, sampling, fill_urn(sampling.chances)
        self._weigh, self._seeds, self._log = weigh, seeds, Log(verbose, len(seeds))
        self._is_small = n_values < LEAST_VALUES_FOR_THREADS
        self._brake = Task(None, {}, None)
        self.trees: list[Saved] = []

    def grow(self, count: int) -> None:
        """Add so many to `trees`, or all that are left."""
        seeds = self._seeds[len(self.trees) :][:count]
        try:
            blocks = run_blocks(self._grow_some, len(seeds), len(seeds) if self._is_small else 1)
        except BaseException:
            self._brake.stop_requested = True  # or other threads would finish their trees unseen
            raise
        self.trees += [tree for block in blocks for tree in block]

    def finish(self) -> None:
        self._log.finish(len(self.trees))

    def _grow_some(self, start: int, stop: int) -> list[Saved]:
        return [self._grow_one(len(self.trees) + t) for t in range(start, stop)]

    def _grow_one(self, number: int) -> Saved:
        self._log.begin_tree(number)
        counts, split_seed = draw_for_tree(self._sampling, self._urn, self._seeds[number])
        tree = self._grower.grow(self._weigh(counts), split_seed, fit=self._brake)
        if number == 0:  # the data decides the size of a tree, so this is the first chance to tell
            require_room(len(self._seeds), sum(getattr(field, "nbytes", 0) for field in tree))
        self._log.end_tree()
        return tree._asdict()


def require_room(n_trees: int, bytes_per_tree: int = 0) -> None:
    require_memory(
        (bytes_per_tree + BYTES_OF_AN_EMPTY_TREE) * int(n_trees),
        f"A forest of {n_trees:,} such trees",
        "Lower n_estimators, max_samples or max_depth, or raise min_samples_leaf.",
    )
