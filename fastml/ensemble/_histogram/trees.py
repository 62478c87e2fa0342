"""Finished trees, and their scores for rows."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fastml._kernels.histogram.prediction import SWEEP_ROWS, add_trees, average_trees
from fastml._kernels.histogram.state import NODE, SUBSET_BYTES
from fastml._support.config import thread_count
from fastml._support.threads import run_blocks
from fastml.ensemble._histogram.bins import Bins

# Work is counted in nodes times rows. A sweep does some tens of those in a nanosecond.
LEAST_WORK_PER_TASK, MOST_WORK_PER_TASK = 2**22, 2**27
WORK_PER_BINNED_VALUE = 100
MOST_BINS_PER_TASK = 2**19


class Trees(NamedTuple):
    """Saved models hold these fields. Each round has a tree for each output, in order."""

    nodes: np.ndarray  # of NODE
    starts: np.ndarray  # where each tree begins in `nodes`, and the end
    subsets: np.ndarray  # (splits of categories, SUBSET_BYTES)

    @property
    def n_trees(self) -> int:
        return len(self.starts) - 1

    def select(self, first: int, stop: int) -> "Trees":
        return self._replace(starts=self.starts[first : stop + 1])

    def depths(self) -> np.ndarray:
        """Return the depth of each node."""
        parents = self.nodes["parent"]
        parents = np.where(parents < 0, -1, parents + self.starts[:-1].repeat(np.diff(self.starts)))
        depths, above = np.zeros(len(parents), np.int64), parents
        while (is_below := above >= 0).any():
            depths, above = depths + is_below, np.where(is_below, parents[above], -1)
        return depths

    def add_binned(self, bins: np.ndarray, raw: np.ndarray) -> None:
        """Add the trees' values to `raw` (outputs, rows), for rows that are binned already."""

        def add_block(start: int, stop: int) -> None:
            self._add(bins, start, raw, start, stop)

        run_blocks(add_block, raw.shape[1], self._block(raw.shape[1], 0))

    def add_values(self, X: np.ndarray, binning: Bins, raw: np.ndarray) -> None:
        """Like `add_binned`, but bin X on the way, a block at a time."""

        def add_block(start: int, stop: int) -> None:
            bins = binning.allocate(stop - start)
            binning.fill(X[start:stop], bins)
            self._add(bins, 0, raw, start, stop)

        if len(X) <= SWEEP_ROWS:
            return add_block(0, len(X))
        most_rows = max(MOST_BINS_PER_TASK // X.shape[1], SWEEP_ROWS)
        run_blocks(add_block, len(X), min(self._block(len(X), len(binning.features)), most_rows))
        return None

    def add_averages(self, bins: np.ndarray, is_fixed: np.ndarray, raw: np.ndarray) -> None:
        """Like `add_binned`, but average over the training rows' features that are not fixed."""

        def add_block(start: int, stop: int) -> None:
            shares = np.empty(np.diff(self.starts).max())
            average_trees(*self, bins, is_fixed, shares, raw, start, stop)

        run_blocks(add_block, raw.shape[1], LEAST_WORK_PER_TASK // len(self.nodes) + 1)

    def _add(self, bins: np.ndarray, first: int, raw: np.ndarray, start: int, stop: int) -> None:
        line, walkers = np.empty(SWEEP_ROWS, np.uint8), np.empty(2 * SWEEP_ROWS, np.uint32)
        add_trees(*self, bins, first, line, walkers, raw, start, stop)

    def _block(self, n_rows: int, n_binned: int) -> int:
        work = int(self.starts[-1] - self.starts[0]) + WORK_PER_BINNED_VALUE * n_binned + 1
        wanted = max(n_rows // (4 * thread_count()), LEAST_WORK_PER_TASK // work)
        return (min(wanted, MOST_WORK_PER_TASK // work) // SWEEP_ROWS + 1) * SWEEP_ROWS


NO_TREES = Trees(np.empty(0, NODE), np.zeros(1, np.int64), np.empty((0, SUBSET_BYTES), np.uint8))


def join(parts: Sequence[Trees]) -> Trees:
    """Return the trees of all parts, one after another."""
    # As bytes, since NumPy would compare the fields of each part and copy them one by one.
    nodes = np.concatenate([part.nodes.view(np.uint8) for part in parts]).view(NODE)
    sizes = np.concatenate([[0], *(part.starts[1:] - part.starts[:-1] for part in parts)])
    subsets = np.concatenate([part.subsets for part in parts])
    if len(subsets):  # they stand in the order of their nodes
        nodes["subset"][nodes["subset"] >= 0] = np.arange(len(subsets))
    return Trees(nodes, np.cumsum(sizes), subsets)
