"""One pass over the data: share each block's rows among the components, and add up the moments."""

import functools
import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from fastml._kernels.mixture.members import GROUP
from fastml._kernels.mixture.scatter import add_scatter, scatter_lines
from fastml._kernels.mixture.variances import add_variances, variance_columns
from fastml._kernels.primitives.machine import REGISTER_BYTES, aligned_zeros
from fastml._support.threads import run_blocks
from fastml.mixture._workspace import Workspace, round_up, rows_per_block

# Fills the workspace's table with the shares of the block that starts at the given row of X.
# It returns the block's log-likelihood, if it knows one.
Sharer = Callable[[np.ndarray, int, Workspace], float]


@dataclass
class Moments:
    """Sums over rows x, for each component with shares r and centre c. All are float64."""

    log_likelihood: float
    counts: np.ndarray  # r
    variances: np.ndarray  # r (x - c)^2 and r (x - c), as `add_variances` lays them out
    scatters: np.ndarray  # r (x - c)(x - c)' and r (x - c), as `add_scatter` lays them out

    def __iadd__(self, other: Self) -> Self:
        self.log_likelihood += other.log_likelihood
        self.counts += other.counts
        self.variances += other.variances
        self.scatters += other.scatters
        return self


class Passes:
    """Passes over one X for one shape of mixture. They reuse their threads' workspaces."""

    def __init__(self, X: np.ndarray, kind: str, n_components: int) -> None:
        self._X, self._kind = X, kind
        self._block = rows_per_block(kind, len(X), n_components, X.shape[1])
        self._space = functools.cache(
            functools.partial(Workspace, self._block, n_components, X.shape[1])
        )

    def sum(self, share: Sharer, centres: np.ndarray, n_scatters: int) -> Moments:
        """Compute in the dtype of `centres`. There are k scatters, one pooled, or none."""
        (k, d), dtype = centres.shape, centres.dtype
        space, total = self._space(dtype), _OrderedSum(self._block)
        padded_centres = aligned_zeros((k, variance_columns(d, dtype)), dtype)
        padded_centres[:, :d] = centres
        scatters = n_scatters, scatter_lines(d), round_up(d, REGISTER_BYTES // dtype.itemsize)
        variances = 0 if self._kind == "full" else k, 2, padded_centres.shape[1]

        def add_block(start: int, stop: int) -> None:
            rows = np.ascontiguousarray(self._X[start:stop], dtype)
            log_likelihood = share(rows, start, space)
            space.table[:, len(rows) : round_up(len(rows), GROUP)] = 0
            zeros = aligned_zeros(variances, np.float64), aligned_zeros(scatters, np.float64)
            part = Moments(log_likelihood, np.empty(k), *zeros)
            shared = rows, space.table, padded_centres, part.counts
            if len(part.variances):
                add_variances(*shared, part.variances, *space.for_variances)
            if len(part.scatters):
                add_scatter(*shared, part.scatters, *space.for_scatter)
            total.add(start, part)

        run_blocks(add_block, len(self._X), self._block)
        return total.moments


class _OrderedSum:
    """Adds the blocks' moments in the order of their rows, so that threads change no bit.

    Each is added as soon as its turn comes: for wide data there is no room to keep them all.
    """

    moments: Moments

    def __init__(self, block: int) -> None:
        self._block, self._next_start = block, 0
        self._waiting: dict[int, Moments] = {}
        self._lock = threading.Lock()

    def add(self, start: int, part: Moments) -> None:
        with self._lock, np.errstate(all="ignore"):  # the caller looks for overflow
            self._waiting[start] = part
            while self._next_start in self._waiting:
                if self._next_start == 0:
                    self.moments = self._waiting.pop(0)
                else:
                    self.moments += self._waiting.pop(self._next_start)
                self._next_start += self._block
