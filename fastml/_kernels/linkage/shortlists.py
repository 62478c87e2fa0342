"""Ward's chain in linear memory for many features, where boxes rule nothing out.

Idea. Each cluster keeps a shortlist of partners, and a floor under the cost of every cluster that
holds none of them. Merges among those others never bring them nearer, so the floor stays true. If
a listed partner is below it, that is the nearest; only otherwise are all clusters measured. Two
clusters that merge pool their lists, and Lance and Williams' update gives their new floor.

Cost. One search for the neighbours of all rows, O(d) for each listed partner, and O(n d) for each
list that runs out.
"""

from typing import NamedTuple

import numpy as np

from fastml._kernels._jit import compact_kernel, helper, subroutine
from fastml._kernels.linkage.chain import LENGTH, N_MERGED, Chain, extend, merge_last_two, tip
from fastml._kernels.linkage.partners import Found, break_tie, nothing_below, offer
from fastml._kernels.linkage.retrace import TIE_MARGIN, History, note_merge
from fastml._kernels.linkage.union_find import find_root
from fastml._kernels.primitives import simd
from fastml._kernels.primitives.quicksort import select_pairs
from fastml._kernels.spatial.kd_tree import LEAF_SIZE

LIST_SIZE = 64
MOST_WORK = 2**27  # terms, between two chances for Ctrl-C


class Shortlists(NamedTuple):
    """All by name. A listed name stands for the cluster that it is now part of."""

    centroids: np.ndarray  # (n, d)
    parents: np.ndarray  # (n,) the union-find of the names
    lists: np.ndarray  # (n, LIST_SIZE) filled up with the cluster's own name
    floors: np.ndarray  # (n,)


class Candidates(NamedTuple):
    names: np.ndarray  # (n + LEAF_SIZE,)
    costs: np.ndarray
    is_taken: np.ndarray  # (n,) by name; False between searches
    tied: np.ndarray  # (ROOM_FOR_TIES,)


@compact_kernel
def merge_by_shortlists(
    chain: Chain, clusters: Shortlists, history: History, candidates: Candidates
) -> bool:
    """Go on for `MOST_WORK`. Return False if all costs of a cluster overflow."""
    work = 0
    while chain.counts[N_MERGED] < len(chain.heights) and work < MOST_WORK:
        name, step = tip(chain)
        count = _take_listed(clusters, candidates, name, name)
        found = _cheapest(clusters, candidates, chain.sizes, name, count, step)
        if step > 0 and found.cost * TIE_MARGIN >= clusters.floors[name]:
            count = _take_all(candidates.names, chain.sizes, name)
            found = _cheapest(clusters, candidates, chain.sizes, name, count, step)
            _shorten(clusters, candidates, name, count, np.inf)
        nearest, n_pairs = break_tie(chain, history, found, candidates.tied)
        work += (count + 2 * n_pairs + LIST_SIZE) * (clusters.centroids.shape[1] + 16)
        if extend(chain, nearest, found.cost):
            continue
        if chain.counts[LENGTH] == 1:
            return False
        _merge(chain, clusters, history, candidates)
    return True


@helper
def _merge(chain: Chain, clusters: Shortlists, history: History, candidates: Candidates) -> None:
    merge = chain.counts[N_MERGED]
    gone, kept = merge_last_two(chain)
    note_merge(history, merge, gone, kept)
    n_gone, n_kept = chain.pair_sizes[merge, 0], chain.pair_sizes[merge, 1]
    cost, share = chain.heights[merge], n_gone / chain.sizes[kept]
    old, centroid = clusters.centroids[gone], clusters.centroids[kept]
    for j in range(len(centroid)):
        centroid[j] += (old[j] - centroid[j]) * share
    clusters.parents[gone] = kept
    # The update is least for a third cluster of one row, or for a huge one.
    a, b = clusters.floors[gone], clusters.floors[kept]
    floor = min(((n_gone + 1) * a + (n_kept + 1) * b - cost) / (n_gone + n_kept + 1), a + b - cost)
    count = _take_listed(clusters, candidates, gone, kept)
    _cheapest(clusters, candidates, chain.sizes, kept, count, 0.0)
    _shorten(clusters, candidates, kept, count, floor if floor < np.inf else 0.0)


@helper
def _take_listed(clusters: Shortlists, candidates: Candidates, part: int, name: int) -> int:
    """Make candidates of the partners that a cluster or its part lists, and count them."""
    count = 0
    for owner in (part, name):
        for listed in clusters.lists[owner]:
            other = find_root(clusters.parents, listed)
            if other != name and not candidates.is_taken[other]:
                candidates.names[count], candidates.is_taken[other] = other, True
                count += 1
    for other in candidates.names[:count]:
        candidates.is_taken[other] = False
    return count


@helper
def _take_all(names: np.ndarray, sizes: np.ndarray, name: int) -> int:
    count = 0
    for other in range(len(sizes)):
        names[count] = other
        count += (sizes[other] > 0) & (other != name)
    return count


@subroutine
def _cheapest(
    clusters: Shortlists,
    candidates: Candidates,
    sizes: np.ndarray,
    name: int,
    count: int,
    limit: float,
) -> Found:
    """Write the costs of so many candidates, and return the best below the limit."""
    (names, costs, _, tied), size = candidates, sizes[name]
    for i in range(count):
        square = _square(clusters.centroids[name], clusters.centroids[names[i]])
        costs[i] = square * (size * sizes[names[i]] / (size + sizes[names[i]]))
    simd.store(costs, count, simd.splat(np.inf, LEAF_SIZE))
    found = nothing_below(limit)
    for first in range(0, count, LEAF_SIZE):
        some = simd.load(costs, first, LEAF_SIZE)
        if simd.bits(some <= found.cost * TIE_MARGIN):
            found = offer(found, tied, some, names[first:])
    return found


@helper
def _square(one: np.ndarray, other: np.ndarray) -> float:
    width = simd.lanes(one, 2)
    squares, in_vectors = simd.zeros(one, width), len(one) - len(one) % width
    for j in range(0, in_vectors, width):
        gap = simd.load(one, j, width) - simd.load(other, j, width)
        squares = simd.fma(gap, gap, squares)
    rest = len(one) - in_vectors
    last = simd.load_first(one, in_vectors, rest, width)
    gap = last - simd.load_first(other, in_vectors, rest, width)
    return simd.total(simd.fma(gap, gap, squares))


@subroutine
def _shorten(
    clusters: Shortlists, candidates: Candidates, name: int, count: int, floor: float
) -> None:
    """List the cheapest candidates. `floor` is under all clusters that were no candidates."""
    if count > LIST_SIZE:
        select_pairs(candidates.costs[:count], candidates.names[:count], LIST_SIZE)
    clusters.floors[name] = min(floor, candidates.costs[LIST_SIZE]) if count > LIST_SIZE else floor
    for i in range(LIST_SIZE):
        clusters.lists[name, i] = candidates.names[i] if i < count else name
