"""The M step's sums for diagonal covariances: r, r (x - c) and r (x - c)^2, for shares r.

Idea. The centre c is the component's previous mean. It is close to the new one, so one pass gives
the variances without the cancellation of summing x^2. (Chan, Golub and LeVeque, Algorithms for
Computing the Sample Variance, 1983.)

Layout. Lanes run across features, so rows without a share are skipped one by one. A *panel* holds
`CHUNK` rows by up to four registers of features. It stays in the first-level cache while each
component adds up its members, in registers. Cost: 4 d / lanes operations per member.
"""

from typing import Any, NamedTuple

import numpy as np

from fastml._kernels._jit import helper, kernel
from fastml._kernels.mixture.members import list_members
from fastml._kernels.mixture.prefetch import prefetch_part
from fastml._kernels.primitives import simd
from fastml._kernels.primitives.machine import REGISTER_BYTES, aligned_zeros
from fastml._kernels.primitives.padding import round_up
from fastml._kernels.spatial.outer_products import add_to

CHUNK = 96
PANEL_REGISTERS = 4


class _Chunk(NamedTuple):
    rows: np.ndarray  # (at most CHUNK, d)
    shares: np.ndarray
    first: int  # the chunk's first column in `shares`
    members: np.ndarray  # (k, CHUNK)
    n_members: np.ndarray  # (k,)
    panel: np.ndarray


def variance_columns(n_features: int, dtype: Any) -> int:
    """Pad the features to pairs of registers."""
    pair = 2 * REGISTER_BYTES // np.dtype(dtype).itemsize
    return round_up(n_features, pair)


def variance_scratch(n_components: int, dtype: Any) -> tuple[np.ndarray, ...]:
    """Allocate the last arguments of `add_variances`."""
    panel = aligned_zeros((CHUNK, PANEL_REGISTERS * REGISTER_BYTES), np.uint8).view(dtype)
    return np.empty((n_components, CHUNK), np.uint32), np.empty(n_components, np.int64), panel


@kernel
def add_variances(
    rows: np.ndarray,
    shares: np.ndarray,
    centres: np.ndarray,
    counts: np.ndarray,
    sums: np.ndarray,
    members: np.ndarray,
    n_members: np.ndarray,
    panel: np.ndarray,
) -> None:
    """Sum r into `counts` (k,). Add r (x - c)^2 and r (x - c) onto `sums` (k, 2, d).

    The d features of `centres` (k, d) and `sums` are padded to `variance_columns`.
    """
    one, two = simd.lanes(rows, 1), simd.lanes(rows, 2)
    counts[:] = 0
    for first in range(0, len(rows), CHUNK):
        chunk = _Chunk(rows[first : first + CHUNK], shares, first, members, n_members, panel)
        for k in range(len(centres)):
            n_members[k], count = list_members(shares[k, first:], len(chunk.rows), members[k])
            counts[k] += count
        for column in range(0, rows.shape[1], 2 * two):
            _fill_panel(chunk.rows, column, panel)
            if rows.shape[1] - column <= two:
                _add_panel(chunk, centres, sums, column, one, one)
            elif rows.shape[1] - column <= two + one:
                _add_panel(chunk, centres, sums, column, two, one)
            else:
                _add_panel(chunk, centres, sums, column, two, two)


@helper
def _fill_panel(rows: np.ndarray, column: int, panel: np.ndarray) -> None:
    n_left, pair = rows.shape[1] - column, simd.lanes(rows, 2)
    for j in range(0, min(n_left, panel.shape[1]), pair):
        for i in range(len(rows)):
            simd.store(panel, (i, j), simd.load_first(rows, (i, column + j), n_left - j, pair))


@helper
def _add_panel(
    chunk: _Chunk, centres: np.ndarray, sums: np.ndarray, column: int, left: int, right: int
) -> None:
    """Add `left + right` features as two vectors: LLVM's widths must be powers of two."""
    rows, panel, middle = chunk.rows, chunk.panel, column + left
    for k in range(len(centres)):
        if column + left + right >= rows.shape[1]:  # the last panel, so the next chunk is due
            prefetch_part(rows, CHUNK, CHUNK, k, len(centres))
        centre0 = simd.load(centres, (k, column), left)
        centre1 = simd.load(centres, (k, middle), right)
        gaps0 = squares0 = simd.zeros(rows, left)
        gaps1 = squares1 = simd.zeros(rows, right)
        members, shares = chunk.members[k], chunk.shares[k, chunk.first :]
        for m in range(chunk.n_members[k]):
            i = members[m]
            gap0 = centre0 - simd.load(panel, (i, 0), left)  # x86 loads a subtrahend for free
            gap1 = centre1 - simd.load(panel, (i, left), right)
            weighted0, weighted1 = gap0 * shares[i], gap1 * shares[i]
            gaps0, squares0 = gaps0 - weighted0, simd.fma(weighted0, gap0, squares0)
            gaps1, squares1 = gaps1 - weighted1, simd.fma(weighted1, gap1, squares1)
        add_to(sums[k, 0], column, squares0, left)
        add_to(sums[k, 0], middle, squares1, right)
        add_to(sums[k, 1], column, gaps0, left)
        add_to(sums[k, 1], middle, gaps1, right)
