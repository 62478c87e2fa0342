"""Drawing the features and rows that one tree sees (Breiman, Bagging Predictors, 1996).

A tree's seed decides its sample. To give scikit-learn's forest, each case spends the seed's
stream as scikit-learn and NumPy do, also where that costs a step for every row of the data.
"""

from typing import NamedTuple

import numpy as np

from fastml._kernels._jit import helper, kernel, subroutine
from fastml._kernels.primitives import mersenne

SEED_LIMIT = 2**31 - 1
# The shares of the items up to which a sample counts as few, and from which as nearly all.
FEW, NEARLY_ALL = 0.01, 0.99


class Population(NamedTuple):
    """What samples are drawn from."""

    n_rows: int
    n_features: int
    with_replacement: bool
    chances: np.ndarray  # (n_rows,), or empty if all rows are equally likely
    cumulative: np.ndarray  # the running sum of `chances`


class Urn(NamedTuple):
    """One thread's buffers."""

    stream: np.ndarray
    taken: np.ndarray  # all False between draws
    pool: np.ndarray
    cumulative: np.ndarray


def new_urn(population: Population) -> Urn:
    size = max(population.n_rows, population.n_features)
    stream = np.empty(mersenne.STATE_SIZE, np.uint32)
    pool, cumulative = np.empty(size, np.uint32), np.empty_like(population.chances)
    return Urn(stream, np.zeros(size, bool), pool, cumulative)


@kernel
def draw_sample(
    population: Population, seed: int, urn: Urn, features: np.ndarray, rows: np.ndarray
) -> tuple[int, int]:
    """Fill `features` and `rows`. Return the tree's `random_state` and the seed of its splits."""
    stream = urn.stream
    mersenne.seed(stream, seed)
    _draw_distinct(population.n_features, urn, features)
    if len(population.chances):
        _draw_by_chance(population, urn, rows)
    elif population.with_replacement:
        for i in range(len(rows)):
            rows[i] = mersenne.draw_below(stream, population.n_rows)
    else:
        _draw_distinct(population.n_rows, urn, rows)

    mersenne.seed(stream, seed)
    tree_seed = mersenne.draw_below(stream, int(SEED_LIMIT))
    mersenne.seed(stream, tree_seed)
    return tree_seed, mersenne.draw_below(stream, int(SEED_LIMIT))


@subroutine
def _draw_distinct(n_items: int, urn: Urn, chosen: np.ndarray) -> None:
    """Fill `chosen` with different integers below `n_items`, in a way that suits their share."""
    share = len(chosen) / n_items
    if share <= FEW:  # repeats are rare, so just draw again
        count = 0
        while count < len(chosen):
            count = _keep_if_new(mersenne.draw_below(urn.stream, n_items), urn, chosen, count)
        _put_back(urn, chosen)
    elif share < NEARLY_ALL:
        pool = urn.pool[:n_items]
        for i in range(len(pool)):
            pool[i] = i
        mersenne.shuffle(urn.stream, pool)
        for i in range(len(chosen)):
            chosen[i] = pool[i]
    else:  # a reservoir: take the first items, and let each later one try to replace one
        for i in range(len(chosen)):
            chosen[i] = i
        for item in range(len(chosen), n_items):
            place = mersenne.draw_below(urn.stream, item + 1)
            if place < len(chosen):
                chosen[place] = item


@helper
def _draw_by_chance(population: Population, urn: Urn, rows: np.ndarray) -> None:
    """Fill `rows` by weight. Without replacement, each round draws again for the repeats."""
    cumulative, count = population.cumulative, 0
    while count < len(rows):
        if count:
            cumulative, total = urn.cumulative, 0.0
            for row in range(len(cumulative)):
                total += 0.0 if urn.taken[row] else population.chances[row]
                cumulative[row] = total
        for _ in range(len(rows) - count):
            row = _first_above(cumulative, mersenne.draw_fraction(urn.stream))
            urn.taken[row] &= not population.with_replacement
            count = _keep_if_new(row, urn, rows, count)
    _put_back(urn, rows)


@helper
def _first_above(cumulative: np.ndarray, fraction: float) -> int:
    """Find the first running sum that exceeds a fraction of the total."""
    low, high = 0, len(cumulative) - 1
    while low < high:
        middle = (low + high) >> 1
        if cumulative[middle] / cumulative[-1] > fraction:
            high = middle
        else:
            low = middle + 1
    return low


@helper
def _keep_if_new(item: int, urn: Urn, chosen: np.ndarray, count: int) -> int:
    if urn.taken[item]:
        return count
    urn.taken[item], chosen[count] = True, item
    return count + 1


@helper
def _put_back(urn: Urn, chosen: np.ndarray) -> None:
    for item in chosen:
        urn.taken[item] = False
