"""One pass over the data: share each block's rows among the components, and add up the moments."""

import functools
import math
import threading
from collections.abc import Callable

import numpy as np

from fastml._kernels.mixture.responsibilities import weigh_shares
from fastml._kernels.mixture.scatter import add_scatter
from fastml._kernels.mixture.variances import add_variances, variance_columns
from fastml._kernels.primitives.machine import REGISTER_BYTES, aligned_zeros
from fastml._kernels.primitives.padding import round_up
from fastml._kernels.spatial.outer_products import scatter_lines
from fastml._support.threads import run_blocks
from fastml.mixture._workspace import Workspace, rows_per_block

# Fills the workspace's table with the shares of the block that starts at the given row of X.
# It returns the block's log-likelihood, if it knows one.
Sharer = Callable[[np.ndarray, int, Workspace], float]
# With fewer rows, clearing and merging a block's sums would cost as much as computing them.
FEWEST_ROWS = 512


class Moments:
    """Sums over rows x, for each component with shares r and centre c: views of one flat array."""

    def __init__(self, k: int, variances: tuple[int, ...], scatters: tuple[int, ...]) -> None:
        middle = math.prod(variances)
        end = middle + math.prod(scatters)
        self.values = aligned_zeros((end + k + 1,), np.float64)
        self.variances = self.values[:middle].reshape(variances)  # as `add_variances` lays them out
        self.scatters = self.values[middle:end].reshape(scatters)  # as `add_scatter` lays them out
        self.counts = self.values[end:-1]

    @property
    def log_likelihood(self) -> float:
        return float(self.values[-1])


def blank_moments(kind: str, centres: np.ndarray, n_scatters: int) -> Moments:
    (k, d), dtype = centres.shape, centres.dtype
    variances = 0 if kind == "full" else k, 2, variance_columns(d, dtype)
    scatters = n_scatters, scatter_lines(d), round_up(d, REGISTER_BYTES // dtype.itemsize)
    return Moments(k, variances, scatters)


class Passes:
    """Passes over one X for one shape of mixture. They reuse their threads' workspaces.

    A row's weight multiplies its shares.
    """

    def __init__(
        self, X: np.ndarray, weights: np.ndarray | None, kind: str, n_components: int
    ) -> None:
        self._X, self._weights, self._kind, shape = X, weights, kind, (n_components, X.shape[1])
        self._block = rows_per_block(kind, len(X), shape, FEWEST_ROWS)
        self._space = functools.cache(functools.partial(Workspace, self._block, shape))

    def sum(self, share: Sharer, centres: np.ndarray, n_scatters: int) -> Moments:
        """Compute in the dtype of `centres`. There are k scatters, one pooled, or none."""
        (k, d), dtype = centres.shape, centres.dtype
        padded_centres = aligned_zeros((k, variance_columns(d, dtype)), dtype)
        padded_centres[:, :d] = centres
        space = self._space(dtype)
        total = _OrderedSum(functools.partial(blank_moments, self._kind, centres, n_scatters))

        def add_block(start: int, stop: int) -> None:
            rows, part = np.ascontiguousarray(self._X[start:stop], dtype), total.blank()
            part.values[-1] = share(rows, start, space)
            if self._weights is not None:
                weigh_shares(space.table, self._weights[start:stop])
            inputs = rows, space.table, padded_centres
            if len(part.variances):
                add_variances(*inputs, part.counts, part.variances, *space.for_variances)
            if len(part.scatters):
                add_scatter(*inputs, part.counts, part.scatters, *space.for_scatter)
            total.add(start // self._block, part)

        run_blocks(add_block, len(self._X), self._block)
        return total.moments


class _OrderedSum:
    """Adds the blocks' moments in the order of their rows, so that threads change no bit.

    Each is added as soon as its turn comes, and then reused: for wide data they are large.
    """

    moments: Moments

    def __init__(self, allocate: Callable[[], Moments]) -> None:
        self._allocate, self._n_added = allocate, 0
        self._waiting: dict[int, Moments] = {}
        self._spent: list[Moments] = []
        self._lock = threading.Lock()

    def blank(self) -> Moments:
        try:
            part = self._spent.pop()  # atomic, so it needs no lock
        except IndexError:
            return self._allocate()
        part.values.fill(0)
        return part

    def add(self, block_number: int, part: Moments) -> None:
        with self._lock, np.errstate(all="ignore"):  # the caller looks for overflow
            self._waiting[block_number] = part
            while due := self._waiting.pop(self._n_added, None):
                if self._n_added == 0:
                    self.moments = due
                else:
                    self.moments.values += due.values
                    self._spent.append(due)
                self._n_added += 1
