"""A map whose points repel through a tree, and are moved by a team of threads."""

import math

import numpy as np

from fastml._kernels.manifold.attraction import edge_divergence
from fastml._kernels.manifold.graph import Graph
from fastml._kernels.manifold.map_order import halve_runs
from fastml._kernels.manifold.map_tree import CHILDREN, empty_tree
from fastml._kernels.manifold.repulsion import empty_walk
from fastml._kernels.manifold.step import Pace
from fastml._kernels.manifold.student import whole_groups
from fastml._kernels.manifold.team import POINTS_PER_PART, STATE, Work, take_steps
from fastml._kernels.primitives.board import new_board, open_stage
from fastml._kernels.primitives.machine import aligned_zeros
from fastml._support.config import thread_count
from fastml._support.team import run_team
from fastml._support.threads import run_blocks
from fastml.manifold._forces import Map, Step
from fastml.manifold._graph import padded_graph

PARTS_PER_THREAD = 2  # at least, or a thread does not repay waking it
POINTS_PER_TASK = 1024
SHORT_RUN = 2048
# So many near points may trade places in memory without losing its locality.
NEARBY = 256


class BarnesHutMap(Map):
    """Attraction along the edges of a sparse graph, and repulsion through a tree.

    The points keep one numbering, which suits the graph, while the tree's order follows them.
    """

    def __init__(self, embedding: np.ndarray, affinities: Graph, angle: float) -> None:
        order = _memory_order(embedding, affinities.stops - affinities.starts)
        super().__init__(embedding[order], max(embedding.shape[1], 2))
        self._rank = _inverse(order)
        self._graph = padded_graph(affinities, order, self._rank)
        axes, pairs = tuple(self.motion.positions), np.empty(whole_groups(self.n_points))
        push = aligned_zeros(self.motion.push.shape, np.float32)
        normalisers, state = np.empty(-(-self.n_points // POINTS_PER_PART)), np.zeros(1, STATE)
        self._work = Work(
            float(angle), axes, pairs, pairs.view(np.float32), push, normalisers, state
        )
        self._work.pair_halves[0::2], self._work.pair_halves[1::2] = axes[:2]
        self._tree, self._state = empty_tree(self.n_points, len(axes)), state[0]
        n_threads = min(thread_count(), max(len(normalisers) // PARTS_PER_THREAD, 1))
        self._walks = [empty_walk(self._tree) for _ in range(n_threads)]
        self._sort_tree()

    def embedding(self) -> np.ndarray:
        return super().embedding()[self._rank]

    def advance(self, pace: Pace, n_steps: int) -> Step:
        self._state["steps_left"] = n_steps
        while self._state["steps_left"]:
            if self._state["is_stale"]:
                self._sort_tree()
            self._step_together(pace)
        return Step(float(self._state["normaliser"]), float(self._state["gradient_norm"]))

    def divergence(self) -> float:
        work = self._work

        def terms(start: int, stop: int) -> float:
            return edge_divergence(self._graph, work.axes, work.pairs, start, stop)

        return sum(run_blocks(terms, self.n_points, POINTS_PER_TASK))

    def _step_together(self, pace: Pace) -> None:
        """Take the steps that are left, or those until the tree is stale."""
        board = new_board()
        open_stage(board, len(self._work.normalisers) + 1)
        shared = self._graph, self._tree, self.motion, self._work, pace, board
        run_team(lambda thread: take_steps(*shared, self._walks[thread]), board, len(self._walks))

    def _sort_tree(self) -> None:
        sort_points(self.motion.positions, self._tree.order)
        self._state["tightest"] = math.inf


def sort_points(positions: np.ndarray, order: np.ndarray) -> None:
    """Rearrange `order` into a kd-tree: long runs a level at a time, then short ones to the end."""

    def halve(longest: int, shortest: int) -> None:
        def task(start: int, stop: int) -> None:
            keys = np.empty(stop - start, np.int64)
            halve_runs(positions, order[start:stop], longest, shortest, keys)

        run_blocks(task, len(order), longest)

    run = 1 << (len(order) - 1).bit_length()
    while run > SHORT_RUN:
        halve(run, run // 2)
        run //= 2
    halve(run, CHILDREN)


def _memory_order(embedding: np.ndarray, degrees: np.ndarray) -> np.ndarray:
    """Number the points so that neighbours share cache lines, and loops repeat their length."""
    order = np.arange(len(embedding), dtype=np.uint32)
    sort_points(np.ascontiguousarray(embedding.T), order)
    return order[np.lexsort((whole_groups(degrees[order]), np.arange(len(order)) // NEARBY))]


def _inverse(order: np.ndarray) -> np.ndarray:
    rank = np.empty_like(order)
    rank[order] = np.arange(len(order))
    return rank
