"""Shortlisting Euclidean neighbours by the distances between integer codes (see `codes`).

Layout. `tiles[t, j, l]` holds the j-th pair of features of row `t * width + l` in one int32. The
pairs that vary most come first, and `STRETCH` of them are summed at a time.

A row's *score* is |x|^2 - 2 x.q, its squared distance less the query's |q|^2. A query lists the
rows that score no more than its *cutoff*. Whenever the list has doubled, the cutoff drops to the
k-th best distance plus twice the codes' error, so about k log2(n / k) rows are ever listed and
little more than k remain, to be measured exactly.

A squared distance only grows with more features. So a tile is left after the first stretch that
puts all its rows beyond the cutoffs. (Bei and Gray, An Improvement of the Minimum Distortion
Encoding Algorithm for Vector Quantization, 1985.)

Cost. A pair of rows takes at most d / 2 lanes of one multiply-add: about d / 32 cycles.
"""

import math
from typing import NamedTuple

import numpy as np

from fastml._kernels._jit import compact_kernel, helper, kernel, subroutine
from fastml._kernels.primitives import simd
from fastml._kernels.primitives.machine import REGISTER_BYTES
from fastml._kernels.primitives.simd import Vector
from fastml._kernels.primitives.simd.lane_pairs import pair_products
from fastml._kernels.spatial.tiles import QUERY_GROUP, TILE_REGISTERS

TILE_WIDTH = TILE_REGISTERS * REGISTER_BYTES // 4
STRETCH = 32  # pairs of features
ANY_SCORE = 2**30  # no row scores more, and padding does
GIVEN_UP = -(2**30)  # the cutoff of a query whose list overflowed: no row scores less


class Shortlists(NamedTuple):
    k: int  # zero leaves the cutoffs as they are
    error: float  # the most by which rounding changes the distance between two codes
    norms: np.ndarray  # (m,) each query's |q|^2
    unseen: np.ndarray  # (stretches, m) int32, the part of it that lies after each stretch
    cutoffs: np.ndarray  # (m,) int32
    counts: np.ndarray  # (m,)
    prune_at: np.ndarray  # (m,) the count at which the cutoff is next lowered
    scores: np.ndarray  # (m, capacity) int32
    rows: np.ndarray  # (m, capacity)


class Hits(NamedTuple):
    """Scratch: the queries for which a tile has rows to list."""

    queries: np.ndarray  # (m,)
    lanes: np.ndarray  # (m,) a bit for each such row
    scores: np.ndarray  # (m, TILE_WIDTH) int32


@kernel
def lay_out(pairs: np.ndarray, order: np.ndarray, tiles: np.ndarray, norms: np.ndarray) -> None:
    """Turn the columns `order` of `pairs` into `tiles`, and add their squares to `norms`."""
    for t in range(len(tiles)):
        rows = pairs[t * TILE_WIDTH :]
        for j in range(len(order)):
            for lane in range(TILE_WIDTH):
                tiles[t, j, lane] = rows[lane, np.uint64(order[j])]
        for j in range(len(order)):
            both, at = simd.load(tiles, (t, j, 0), TILE_WIDTH), (t, j // STRETCH, 0)
            low, high = (both << 16) >> 16, both >> 16
            simd.store(norms, at, simd.load(norms, at, TILE_WIDTH) + low * low + high * high)


@compact_kernel
def shortlist(
    tiles: np.ndarray, norms: np.ndarray, queries: np.ndarray, lists: Shortlists, hits: Hits
) -> None:
    """Fill the lists. `queries` holds -2q, in groups of four, and `norms` |x|^2 by stretch."""
    for t in range(len(tiles)):
        n_hits = 0
        for q in range(0, len(queries), QUERY_GROUP):
            s0, s1, s2, s3 = _scores(tiles[t], norms[t], queries, lists, q)
            n_hits = _note(hits, n_hits, lists, q, s0)
            n_hits = _note(hits, n_hits, lists, q + 1, s1)
            n_hits = _note(hits, n_hits, lists, q + 2, s2)
            n_hits = _note(hits, n_hits, lists, q + 3, s3)
        for hit in range(n_hits):
            _append(lists, hits.queries[hit], hits.lanes[hit], hits.scores[hit], t * TILE_WIDTH)
    for q in range(len(queries)):
        _prune(lists, q)


@helper
def _scores(
    tile: np.ndarray, norms: np.ndarray, queries: np.ndarray, lists: Shortlists, q: int
) -> tuple[Vector, Vector, Vector, Vector]:
    """Score a tile for four queries. Scores that are cut short are above the cutoffs too."""
    q0, q1, q2, q3 = queries[q], queries[q + 1], queries[q + 2], queries[q + 3]
    s0 = s1 = s2 = s3 = simd.load(norms, (0, 0), TILE_WIDTH)
    for stretch in range(len(norms)):
        start, stop = stretch * STRETCH, min((stretch + 1) * STRETCH, len(tile))
        for j in range(np.uint64(start), np.uint64(stop)):
            pairs = simd.load(tile, (j, 0), TILE_WIDTH)
            s0 += pair_products(pairs, q0[j])
            s1 += pair_products(pairs, q1[j])
            s2 += pair_products(pairs, q2[j])
            s3 += pair_products(pairs, q3[j])
        if stop == len(tile):
            break
        unseen = simd.load(lists.unseen, (stretch, q), QUERY_GROUP)
        most = simd.load(lists.cutoffs, q, QUERY_GROUP) + unseen
        if not simd.bits((s0 <= most[0]) | (s1 <= most[1]) | (s2 <= most[2]) | (s3 <= most[3])):
            break
        squares = simd.load(norms, (stretch + 1, 0), TILE_WIDTH)
        s0, s1, s2, s3 = s0 + squares, s1 + squares, s2 + squares, s3 + squares
    return s0, s1, s2, s3


@helper
def _note(hits: Hits, n_hits: int, lists: Shortlists, q: int, scores: Vector) -> int:
    """Write a hit and keep it only if it is one: a branch here would often be mispredicted."""
    lanes = simd.bits(scores <= lists.cutoffs[np.uint64(q)])
    hits.queries[np.uint64(n_hits)], hits.lanes[np.uint64(n_hits)] = q, lanes
    simd.store(hits.scores, (n_hits, 0), scores)
    return n_hits + int(lanes != 0)


@helper
def _append(lists: Shortlists, q: int, lanes: int, scores: np.ndarray, first_row: int) -> None:
    listed_scores, listed_rows, count = lists.scores[q], lists.rows[q], lists.counts[q]
    while lanes:
        lane = simd.lowest_one(lanes)
        listed_scores[np.uint64(count)] = scores[np.uint64(lane)]
        listed_rows[np.uint64(count)] = first_row + lane
        count, lanes = count + 1, simd.drop_lowest_one(lanes)
    lists.counts[q] = count
    if count >= lists.prune_at[q]:
        _prune(lists, q)


@subroutine
def _prune(lists: Shortlists, q: int) -> None:
    """Lower the cutoff and drop the rows above it. Give up if the list stays over half full."""
    count = lists.counts[q]
    scores, rows = lists.scores[q, :count], lists.rows[q, :count]
    if 0 < lists.k <= count:
        kth = _kth_bound(scores, lists.k, -lists.norms[q], lists.cutoffs[q])
        reach = math.sqrt(kth + lists.norms[q]) + 2 * lists.error
        cutoff = min(int(reach * reach) - lists.norms[q], lists.cutoffs[q])
        lists.cutoffs[q], count = cutoff, 0
        for i in range(len(scores)):
            score = scores[i]
            scores[np.uint64(count)], rows[np.uint64(count)] = score, rows[i]
            count += int(score <= cutoff)
    if 2 * (count + TILE_WIDTH) > lists.rows.shape[1]:
        lists.cutoffs[q], count = GIVEN_UP, 0
    lists.counts[q], lists.prune_at[q] = count, 2 * count + 8


@helper
def _kth_bound(scores: np.ndarray, k: int, lowest: int, highest: int) -> int:
    """Bisect for a value that at least k scores, and not many more, do not exceed."""
    low, high = np.int64(lowest), np.int64(highest)
    while low < high:
        middle, count = (low + high) >> 1, 0
        for i in range(0, len(scores), TILE_WIDTH):
            part = simd.load_first(scores, i, len(scores) - i, TILE_WIDTH)
            is_listed = simd.arange(scores, TILE_WIDTH) < len(scores) - i
            count += simd.count_ones(simd.bits((part <= middle) & is_listed))
        if count < k:
            low = middle + 1
        else:
            high = middle
            if count <= k + k // 16:
                break
    return int(high)
