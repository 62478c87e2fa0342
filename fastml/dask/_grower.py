"""Growing the trees of one round of histogram boosting, from cells that the workers sum.

The grower wants one node's cells at a time, and a pass for each would be slow. But the split of
every open leaf is known already. So a pass also fetches the smaller child of each of those, for
all trees of the round, and a tree takes about as many passes as it has levels.
"""

import copy

import numpy as np

from fastml._kernels.histogram.features import Limits
from fastml._kernels.histogram.histogram import COLUMN_CELLS, STRIP_COLUMNS
from fastml._kernels.histogram.integers import CELL
from fastml._kernels.histogram.remote import resume
from fastml._kernels.histogram.state import MEASURE, NODE, Layout
from fastml.dask._binned import Query, cells_shape, sketch_residuals, sum_cells
from fastml.dask._chunks import Chunks
from fastml.dask._quantiles import joined, merge_each
from fastml.ensemble._histogram.buffers import new_ranking, new_scratch, new_work
from fastml.ensemble._histogram.constraints import keep_monotonic
from fastml.ensemble._histogram.grower import finished_tree, grown_nodes
from fastml.ensemble._histogram.trees import Trees
from fastml.ensemble._losses import Loss


class RemoteGrower:
    """Grows one output's trees. It holds no rows."""

    def __init__(self, layout: Layout, rules: np.ndarray, limits: Limits, output: int) -> None:
        self._layout, self._limits, self._output = layout, copy.deepcopy(limits), output
        self._work, self._buffers = new_work(layout, rules, 1), (new_scratch(layout), new_ranking())
        self._progress = self._work.progress[0]

    def begin(self, sizes: np.ndarray, seed: int) -> None:
        self._limits.random_state[0], self._work.sizes[0] = seed, sizes
        self._progress["stage"] = MEASURE
        self._cells: dict[int, np.ndarray] = {}  # of each parent's smaller child
        self._resume(np.empty(0, np.int64))

    def ask(self) -> Query:
        """Ask for the cells that are needed now, and for those that may be needed next."""
        work, progress = self._work, self._progress
        leaves = [int(leaf) for leaf in work.open_nodes[: progress["n_open"]]]
        ahead = [leaf for leaf in leaves if leaf not in self._cells]
        self._asked = [int(progress["parent"]), *ahead]
        n_nodes = int(progress["n_nodes"])
        nodes = np.concatenate([work.nodes[:n_nodes], np.zeros(2 * len(ahead), NODE)])
        nodes["value"], nodes["subset"][n_nodes:] = 0, -1
        nodes["value"][progress["small"]] = 1
        for number, leaf in enumerate(ahead, 2):
            left = nodes["left"][leaf] = n_nodes + 2 * (number - 2)
            n_right = work.buds["right_mass"][leaf] % 2 ** int(work.rules["row_bits"][0])
            nodes["parent"][left : left + 2] = leaf
            nodes["value"][left + (2 * n_right <= nodes["n_rows"][leaf])] = number
        return self._query(nodes, len(self._asked))

    def answer(self, cells: np.ndarray) -> None:
        """Take the cells that were asked for, and grow as far as they allow."""
        self._cells.update(zip(self._asked, cells, strict=True))
        while self.is_growing and (parent := int(self._progress["parent"])) in self._cells:
            self._resume(self._cells.pop(parent))

    def search_steps(self, states: Chunks, loss: Loss) -> None:
        """Replace the leaves' Newton steps with quantiles of their residuals."""
        nodes, rules = grown_nodes(self._work), self._work.rules[0]
        leaves, numbered = np.flatnonzero(nodes["left"] == 0), nodes.copy()
        numbered["value"][leaves] = np.arange(1, len(leaves) + 1)
        found = states.reduce(sketch_residuals, merge_each, self._query(numbered, len(leaves)))
        stops = np.cumsum(sizes := [len(own.values) for own in found], dtype=np.int64)
        residuals, weights = joined(*found)
        groups = np.arange(stops[-1], dtype=np.uint32), np.column_stack([stops - sizes, stops])
        steps = loss.best_constants(residuals, np.zeros(stops[-1]), weights, *groups)
        nodes["value"][leaves] = rules["learning_rate"] * steps
        if rules["is_monotonic"]:
            keep_monotonic(nodes, self._layout.features["direction"])

    def tree(self) -> Trees:
        return finished_tree(grown_nodes(self._work), self._work)

    def _resume(self, cells: np.ndarray) -> None:
        by_strip = cells.reshape(-1, STRIP_COLUMNS * COLUMN_CELLS * CELL)
        self.is_growing = resume(self._layout, self._limits, self._work, *self._buffers, by_strip)

    def _query(self, nodes: np.ndarray, n_leaves: int) -> Query:
        subsets = self._work.subsets[: len(nodes)].copy()
        tree = Trees(nodes, np.array([0, len(nodes)]), subsets)
        return Query(self._output, tree, n_leaves, self._work.rules.copy())


def grow_together(growers: list[RemoteGrower], states: Chunks, members: np.ndarray) -> None:
    while growing := [grower for grower in growers if grower.is_growing]:
        queries = [grower.ask() for grower in growing]
        ends = np.cumsum([query.n_leaves for query in queries])
        n_bytes = 8 * ends[-1] * np.prod(cells_shape(members))
        cells = np.split(states.sum(sum_cells, queries, members, n_bytes=n_bytes), ends[:-1])
        for grower, own in zip(growing, cells, strict=True):
            grower.answer(own)
