"""The chain on a matrix of distances, whose rows are brought up to date only when they are read.

Idea. A merge changes one row and one column, and a column costs a cache miss for each entry. So
columns are never written. Each row remembers how many merges it has seen, and replays the others
on its own entries when the chain next needs it. The arithmetic is the same, to the bit. (Lance and
Williams, A General Theory of Classificatory Sorting Strategies, 1967.)

With few features, the `lines` are measured only then too, and now and then the columns of the
clusters that went are dropped.

Cost. At most n² / 2 scalar updates within the cache, and 4n passes over a row in vectors.
"""

import numpy as np

from fastml._kernels._jit import helper, kernel
from fastml._kernels.linkage.chain import (
    AVERAGE,
    COMPLETE,
    LENGTH,
    N_MERGED,
    NOBODY,
    Chain,
    extend,
    merge_last_two,
    tip,
)
from fastml._kernels.linkage.lines import (
    UNMEASURED,
    Matrix,
    Source,
    line_of,
    measure_line,
    release_line,
)
from fastml._kernels.primitives import simd
from fastml._kernels.primitives.machine import CACHE_LINE_BYTES
from fastml._kernels.spatial.metrics import TILE_ROWS

# A line that has missed a merge for every so many entries is first fetched whole, in order.
STALE_SHARE = 128


@kernel
def merge_by_matrix(
    chain: Chain, matrix: Matrix, source: Source, linkage: int, n_merges: int, n_searches: int
) -> bool:
    """Go on to `n_merges` in all, or for so many searches.

    Return False if a cluster is infinitely far from all others.
    """
    for _ in range(n_searches):
        if chain.counts[N_MERGED] == n_merges:
            break
        name, step = tip(chain)
        if matrix.places[name] == UNMEASURED:
            measure_line(matrix, source, chain.sizes, name)
            matrix.n_seen[name] = chain.counts[N_MERGED]
        _catch_up(chain, matrix, linkage, name)
        nearest, step = _nearest(line_of(matrix, name), step)
        if extend(chain, nearest, step):
            continue
        if chain.counts[LENGTH] == 1:
            return False
        _catch_up(chain, matrix, linkage, chain.names[chain.counts[LENGTH] - 2])
        _merge_lines(chain, matrix, linkage)
    return True


@kernel
def drop_columns(
    chain: Chain, matrix: Matrix, linkage: int, kept: np.ndarray, start: int, stop: int
) -> None:
    """Bring the lines of some places up to date, and move their `kept` columns to the front."""
    for name in matrix.name_at[start:stop]:
        _catch_up(chain, matrix, linkage, name)
        line = line_of(matrix, name)
        for column in range(len(kept)):
            line[column] = line[np.uint64(kept[column])]


@helper
def _catch_up(chain: Chain, matrix: Matrix, linkage: int, name: int) -> None:
    line, size = line_of(matrix, name), chain.sizes[name]
    if (chain.counts[N_MERGED] - matrix.n_seen[name]) * STALE_SHARE > len(line):
        for first in range(0, len(line), CACHE_LINE_BYTES // 8):
            simd.prefetch(line, first)
    for merge in range(np.uint64(matrix.n_seen[name]), np.uint64(chain.counts[N_MERGED])):
        gone, kept = chain.pairs[merge, 0], chain.pairs[merge, 1]
        sizes = chain.pair_sizes[merge, 0], chain.pair_sizes[merge, 1], size
        line[kept] = to_merged(linkage, line[gone], line[kept], chain.heights[merge], sizes)
        line[gone] = np.inf
    matrix.n_seen[name] = chain.counts[N_MERGED]


@helper
def _nearest(line: np.ndarray, limit: float) -> tuple[int, float]:
    """Return the first of the smallest entries and its value, if that is below the limit."""
    in_vectors = len(line) - len(line) % TILE_ROWS
    least, start = limit, len(line)
    for first in range(0, in_vectors, TILE_ROWS):
        distances = simd.load(line, first, TILE_ROWS)
        if simd.bits(distances < least):
            least, start = simd.smallest(distances), first
    for name in range(in_vectors, len(line)):
        if line[name] < least:
            least, start = line[name], name
    for name in range(start, len(line)):
        if line[name] == least:
            return name, least
    return NOBODY, limit


@helper
def _merge_lines(chain: Chain, matrix: Matrix, linkage: int) -> None:
    merge = chain.counts[N_MERGED]
    gone, kept = merge_last_two(chain)
    old, line = line_of(matrix, gone), line_of(matrix, kept)
    n_gone, n_kept = chain.pair_sizes[merge, 0], chain.pair_sizes[merge, 1]
    height, sizes = chain.heights[merge], chain.sizes
    for other in range(len(line)):
        three_sizes = n_gone, n_kept, sizes[other]
        line[other] = to_merged(linkage, old[other], line[other], height, three_sizes)
    matrix.n_seen[kept] = merge + 1
    release_line(matrix, gone)


@helper
def to_merged(
    linkage: int, to_a: float, to_b: float, height: float, sizes: tuple[float, float, float]
) -> float:
    """Return how far a third cluster is from the merger of a and b. `sizes` has all three."""
    n_a, n_b, n_third = sizes
    if linkage == COMPLETE:
        return max(to_a, to_b)
    if linkage == AVERAGE:
        return (n_a * to_a + n_b * to_b) / (n_a + n_b)
    share = 1.0 / (n_a + n_b + n_third)
    apart = (n_third + n_a) * share * to_a * to_a + (n_third + n_b) * share * to_b * to_b
    return np.sqrt(apart - n_third * share * height * height)


@kernel
def mirror_upper(strip: np.ndarray, lines: np.ndarray, start: int) -> None:
    """Fill both triangles of `lines` (n, n) from a strip of its rows, (m, n - start).

    The strip begins on the diagonal at `start`, and its entries below that are not read.
    """
    for j in range(strip.shape[1]):
        line = lines[start + j, start:]
        for i in range(min(len(strip), j)):
            line[i] = strip[i, j]
    for i in range(len(strip)):
        given, line = strip[i, i:], lines[start + i, start + i :]
        for j in range(len(line)):
            line[j] = given[j]
