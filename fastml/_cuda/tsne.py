"""A t-SNE map that stays on the card. The host sorts its tree now and then, and adds up totals."""

import math
from collections.abc import Callable

import numpy as np

from fastml._cuda.card import empty, launch, require_room, upload
from fastml._kernels.cuda import tsne as kernels
from fastml._kernels.cuda.tsne import AXES, CELL_FIELDS, CHILDREN, Edges, Pace

# The tree is sorted anew once its walks have grown longer by this factor.
STALE = 1.25
# Five arrays of motion, the gradients, the edges' ends, and up to eight cells.
BYTES_PER_POINT = 6 * 4 * AXES + 16 + 8 * 4 * CELL_FIELDS


class CardPoints:
    """Points in motion, at rest to begin with.

    `sort(positions, order)` rearranges `order` into a kd-tree of positions (axes, n).
    """

    _fewest_visits: float  # in a round of walks since the tree was sorted
    _is_stale: bool

    def __init__(
        self,
        embedding: np.ndarray,
        affinities: tuple[np.ndarray, ...],
        angle: float,
        sort: Callable[[np.ndarray, np.ndarray], None],
    ) -> None:
        n, self.n_components = embedding.shape
        require_room(BYTES_PER_POINT * n + 8 * len(affinities[-1]), f"t-SNE of {n:,} samples")
        self._edges = Edges(*map(upload, affinities))
        self._angle, self._sort, self._solid = np.float32(angle), sort, self.n_components == AXES
        positions = np.pad(embedding, [(0, 0), (0, AXES - self.n_components)])
        self._positions, self._velocity, self._gains = (
            upload(values, np.float32) for values in (positions, 0 * positions, np.ones((n, AXES)))
        )
        self._pull, self._push, self._gradients = (empty((n, AXES), np.float32) for _ in range(3))
        self._tallies = empty((2, n), np.float32)
        self._depth = ((n - 1).bit_length() + 1) // 2
        self._cells = upload(np.zeros((2 * CHILDREN**self._depth, CELL_FIELDS), np.float32))
        self._sort_tree()

    def embedding(self) -> np.ndarray:
        return self._positions.copy_to_host()[:, : self.n_components].copy()

    def update_forces(self) -> float:
        """Compute the pull and the push at the present positions. Return Z, the sum of all q."""
        if self._is_stale:
            self._sort_tree()
        n, tree = len(self._positions), (self._cells, self._depth, self._order)
        launch(kernels.attract, n, self._positions, self._edges, self._solid, self._pull)
        self._refit_tree()
        launch(kernels.repel, n, *tree, self._angle, self._solid, self._push, self._tallies)
        normaliser, n_visits = self._tallies.copy_to_host().sum(axis=1, dtype=np.float64)
        self._fewest_visits = min(self._fewest_visits, n_visits)
        self._is_stale = n_visits > STALE * self._fewest_visits
        return float(normaliser)

    def divergence(self) -> float:
        """Return the sum of p log(p / q)."""
        terms = empty(len(self._positions), np.float32)
        arguments = self._positions, self._edges, self._solid, terms
        launch(kernels.edge_divergence, len(terms), *arguments)
        return float(terms.copy_to_host().sum(dtype=np.float64))

    def move(self, pace: tuple[float, ...]) -> None:
        """Take a step against the gradient. `pace` has the fields of `Pace`."""
        with np.errstate(over="ignore"):  # the gradient's norm will show it
            rounded = Pace(*np.array(pace, np.float32))
        motion = self._positions, self._velocity, self._gains, self._pull, self._push
        launch(kernels.take_step, self._positions.size, *motion, rounded, self._gradients)

    def gradient_norm(self) -> float:
        """Return the norm of the last gradient, times the gains."""
        return math.sqrt(np.square(self._gradients.copy_to_host(), dtype=np.float64).sum())

    def _sort_tree(self) -> None:
        order = np.arange(len(self._positions), dtype=np.uint32)
        self._sort(np.ascontiguousarray(self.embedding().T), order)
        self._order, self._fewest_visits, self._is_stale = upload(order), math.inf, False

    def _refit_tree(self) -> None:
        first, count = len(self._cells) // 2, len(self._order)
        launch(kernels.place_points, count, self._positions, self._order, self._cells)
        while first > 1:  # a launch for each level, since blocks cannot wait for each other
            first, count = first // CHILDREN, -(-count // CHILDREN)
            launch(kernels.enclose_children, count, self._cells, first, count)
