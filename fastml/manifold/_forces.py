"""A map and the forces on its points, by either method, computed on the thread pool."""

import abc

import numpy as np

from fastml._kernels.manifold.all_pairs import exact_divergence, exact_forces
from fastml._kernels.manifold.attraction import attract, edge_divergence
from fastml._kernels.manifold.graph import Graph
from fastml._kernels.manifold.map_order import halve_runs
from fastml._kernels.manifold.map_tree import CHILDREN, empty_tree, refit
from fastml._kernels.manifold.repulsion import EYE_HEIGHT, empty_walk, repel
from fastml._kernels.manifold.step import Motion
from fastml._kernels.manifold.student import whole_groups
from fastml._kernels.primitives.machine import aligned_zeros
from fastml._support.threads import run_blocks
from fastml.manifold._graph import padded_graph

PAIRS_PER_BLOCK = 2**20
# Between these numbers of points, an iteration is cut into eight blocks.
SMALLEST_BLOCK, LARGEST_BLOCK = 1024, 4096
SHORT_RUN = 2048
# So many near points may trade places in memory without losing its locality.
NEARBY = 256
# The tree is sorted anew once its groups have grown by this factor.
STALE = 1.1


class Map(abc.ABC):
    """Points in motion, at rest to begin with."""

    def __init__(self, embedding: np.ndarray, n_axes: int) -> None:
        self.n_points, self.n_components = embedding.shape
        shape = n_axes, whole_groups(self.n_points)
        self.motion = Motion(*(aligned_zeros(shape, np.float32) for _ in Motion._fields))
        self.motion.positions[: self.n_components, : self.n_points] = embedding.T
        self.motion.gains[:] = 1

    def embedding(self) -> np.ndarray:
        """Return a copy of the positions, a row for each row of the data."""
        return self.motion.positions[: self.n_components, : self.n_points].T.copy()

    def snapshot(self) -> dict[str, np.ndarray]:
        """Return the fitted attributes so far, for a callback."""
        return {"embedding_": self.embedding()}

    @abc.abstractmethod
    def update_forces(self) -> float:
        """Write the pull and the push at the present positions. Return Z, the sum of all q."""

    @abc.abstractmethod
    def divergence(self) -> float:
        """Return the sum of p log(p / q), at the positions of the last `update_forces`."""


class ExactMap(Map):
    """Forces between all pairs. `affinities` is dense, with columns padded to whole groups."""

    def __init__(self, embedding: np.ndarray, affinities: np.ndarray) -> None:
        super().__init__(embedding, embedding.shape[1])
        self._affinities = affinities
        self._block = max(64, PAIRS_PER_BLOCK // self.n_points)

    def update_forces(self) -> float:
        def forces(start: int, stop: int) -> float:
            return exact_forces(self._affinities, self.motion, start, stop, self._empty_row())

        return sum(run_blocks(forces, self.n_points, self._block))

    def divergence(self) -> float:
        def terms(start: int, stop: int) -> float:
            positions = self.motion.positions
            return exact_divergence(self._affinities, positions, start, stop, self._empty_row())

        return sum(run_blocks(terms, self.n_points, self._block))

    def _empty_row(self) -> np.ndarray:
        return np.empty_like(self._affinities[0])


class BarnesHutMap(Map):
    """Attraction along the edges of a sparse graph, and repulsion through a tree.

    The points keep one numbering, which suits the graph, while the tree's order follows them.
    """

    _tightest: float  # the least mean size of a group since the tree was sorted

    def __init__(self, embedding: np.ndarray, affinities: Graph, angle: float) -> None:
        order = _memory_order(embedding, affinities.stops - affinities.starts)
        super().__init__(embedding[order], max(embedding.shape[1], 2))
        self._rank = _inverse(order)
        self._graph = padded_graph(affinities, order, self._rank)
        self._angle = float(angle)
        self._block = whole_groups(min(max(-(-self.n_points // 8), SMALLEST_BLOCK), LARGEST_BLOCK))
        self._axes = tuple(self.motion.positions)
        self._pairs = np.empty(whole_groups(self.n_points))
        self._push_in_tree_order = aligned_zeros(self.motion.push.shape, np.float32)
        self._tree = empty_tree(self.n_points, len(self._axes))
        self._sort_tree()

    def embedding(self) -> np.ndarray:
        return super().embedding()[self._rank]

    def update_forces(self) -> float:
        group_size = refit(self._tree, self._axes)
        self._tightest = min(self._tightest, group_size)
        never_opened = EYE_HEIGHT * self._angle  # growth below this size costs nothing
        if group_size + never_opened > STALE * (self._tightest + never_opened):
            self._sort_tree()
        side_by_side = self._pairs.view(np.float32)
        side_by_side[0::2], side_by_side[1::2] = self._axes[:2]
        normaliser = sum(run_blocks(self._forces_on, self.n_points, self._block))
        # Nothing is clipped: the default mode would write to a buffer first.
        self._push_in_tree_order.take(self._tree_rank, axis=1, out=self.motion.push, mode="clip")
        return normaliser

    def divergence(self) -> float:
        def terms(start: int, stop: int) -> float:
            return edge_divergence(self._graph, self._axes, self._pairs, start, stop)

        return sum(run_blocks(terms, self.n_points, self._block))

    def _forces_on(self, start: int, stop: int) -> float:
        attract(self._graph, self._axes, self._pairs, start, stop, self.motion.pull)
        walk = empty_walk(self._tree)
        return repel(self._tree, self._angle, start, stop, walk, self._push_in_tree_order)

    def _sort_tree(self) -> None:
        sort_points(self.motion.positions, self._tree.order)
        self._tree_rank = np.arange(len(self._pairs))
        self._tree_rank[self._tree.order] = np.arange(self.n_points)
        self._tightest = refit(self._tree, self._axes)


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
