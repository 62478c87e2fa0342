"""The nearest-neighbour chain, which finds the merges of Ward, average and complete linkage.

Idea. Step from a cluster to its nearest, and on from there. The steps shrink, so they end at two
clusters that are nearest to each other. Under these linkages a merged cluster is never nearer to a
third than both its parts were. So the two can merge at once, and the rest of the chain stays
valid: 3n searches make the whole tree. (Müllner, Modern Hierarchical, Agglomerative Clustering
Algorithms, 2011.)

Ties go as in SciPy. A cluster is named after its last row, a chain starts at the lowest name, and
of equally near clusters the one before in the chain wins, then the lowest name.
"""

from typing import NamedTuple

import numpy as np

from fastml._kernels._jit import helper
from fastml._kernels.primitives.records import Integer

WARD, AVERAGE, COMPLETE = range(3)
# The counts of a chain.
LENGTH, N_MERGED, FIRST_ALIVE = range(3)
# What a search finds if nothing is nearer than the cluster before in the chain.
NOBODY = -1


class Chain(NamedTuple):
    counts: np.ndarray
    names: np.ndarray  # (n,) the clusters in the chain
    steps: np.ndarray  # (n,) how far each is from the one before
    is_linked: np.ndarray  # (n,) by name
    sizes: np.ndarray  # (n,) by name; zero once a cluster has gone
    pairs: np.ndarray  # (n - 1, 2) the names in each merge; the second lives on
    pair_sizes: np.ndarray  # (n - 1, 2)
    heights: np.ndarray  # (n - 1,)


def new_chain(n_rows: int) -> Chain:
    """Start with each row as a cluster."""
    return Chain(
        counts=np.zeros(3, np.int64),
        names=np.zeros(n_rows, np.int64),
        steps=np.full(n_rows, np.inf),
        is_linked=np.zeros(n_rows, np.bool_),
        sizes=np.ones(n_rows),
        pairs=np.zeros((n_rows - 1, 2), np.uint32),
        pair_sizes=np.zeros((n_rows - 1, 2)),
        heights=np.zeros(n_rows - 1),
    )


@helper
def tip(chain: Chain) -> tuple[int, float]:
    """Return the cluster to search from, and the distance to beat. An empty chain starts anew."""
    counts = chain.counts
    if counts[LENGTH] == 0:
        while chain.sizes[counts[FIRST_ALIVE]] == 0:
            counts[FIRST_ALIVE] += 1
        extend(chain, counts[FIRST_ALIVE], np.inf)
    return chain.names[counts[LENGTH] - 1], chain.steps[counts[LENGTH] - 1]


@helper
def extend(chain: Chain, name: Integer, step: float) -> bool:
    """Add what a search has found to the chain, and tell whether that was possible."""
    if name == NOBODY or chain.is_linked[name]:  # rounding alone can lead back into the chain
        return False
    length = chain.counts[LENGTH]
    chain.names[length], chain.steps[length], chain.is_linked[name] = name, step, True
    chain.counts[LENGTH] = length + 1
    return True


@helper
def merge_last_two(chain: Chain) -> tuple[int, int]:
    """Take them off the chain and note their merge. Return the name that goes, then the other."""
    last, merge = chain.counts[LENGTH] - 1, chain.counts[N_MERGED]
    one, other = chain.names[last - 1], chain.names[last]
    gone, kept = min(one, other), max(one, other)
    chain.pairs[merge, 0], chain.pairs[merge, 1] = gone, kept
    chain.pair_sizes[merge, 0], chain.pair_sizes[merge, 1] = chain.sizes[gone], chain.sizes[kept]
    chain.heights[merge] = chain.steps[last]
    chain.sizes[kept] += chain.sizes[gone]
    chain.sizes[gone], chain.is_linked[kept] = 0, False
    chain.counts[LENGTH], chain.counts[N_MERGED] = last - 1, merge + 1
    return gone, kept


def without_gaps(chain: Chain) -> Chain:
    """Rename the clusters that are left 0, 1, ... in order. Past merges keep the old names."""
    is_alive, linked = chain.sizes > 0, chain.names[: chain.counts[LENGTH]]
    linked[:], chain.counts[FIRST_ALIVE] = is_alive.cumsum()[linked] - 1, 0
    return chain._replace(sizes=chain.sizes[is_alive], is_linked=chain.is_linked[is_alive])
