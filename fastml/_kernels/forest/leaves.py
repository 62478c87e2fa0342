"""Reading the leaves that a tile of rows reaches: their values, or their numbers.

The trees pass over the tile one after another, so a tree is fetched from memory once for all its
rows. A row adds its values in the order of the trees, whatever rows it shares a tile with.
"""

import numpy as np

from fastml._kernels._jit import helper, kernel
from fastml._kernels.forest.borrowed import floats_at
from fastml._kernels.forest.layout import ADDRESS, FIRST_OUTPUT, LIMIT, N_VALUES, Forest
from fastml._kernels.forest.walk import FLIGHT_SIZE, NODE, at, fly

# Far above the rounding of any sum of shares, and far below one vote.
SAFE_LEAD = 1e-3


@kernel
def add_leaves(
    forest: Forest,
    first_tree: int,
    weights: np.ndarray,
    keys: np.ndarray,
    rows: np.ndarray,
    flight: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Add `weights[t]` times the leaf values of tree `first_tree + t` to these `rows` of `sums`."""
    n_at_once = max(FLIGHT_SIZE // max(len(rows), 1), 1)
    for first in range(0, len(weights), n_at_once):
        trees = forest.trees[first_tree + first : first_tree + min(first + n_at_once, len(weights))]
        for start in range(0, len(rows), FLIGHT_SIZE):
            some = rows[start : start + FLIGHT_SIZE]
            fly(forest, trees, keys, some, flight)
            for t in range(len(trees)):
                leaves = flight[at(NODE, t * len(some)) :]
                _add_tree(forest, trees[t], leaves, weights[first + t], some, sums)


@helper
def _read(forest: Forest, leaf: np.uint32) -> tuple[np.uint64, np.uint64]:
    """Return the number of a leaf in its tree, and its vote."""
    word, n_bits = np.uint64(forest.words[leaf + LIMIT]), np.uint64(forest.vote_bits)
    return word >> n_bits, word & np.uint64((1 << forest.vote_bits) - 1)


@helper
def _add_tree(
    forest: Forest,
    tree: np.ndarray,
    leaves: np.ndarray,
    weight: float,
    rows: np.ndarray,
    sums: np.ndarray,
) -> None:
    values, output = floats_at(tree[ADDRESS], tree[N_VALUES]), np.uint64(tree[FIRST_OUTPUT])
    if forest.width == 1:
        for i in range(len(rows)):
            sums[rows[i], output] += weight * values[forest.words[leaves[i] + LIMIT]]
        return
    for i in range(len(rows)):
        (number, vote), row = _read(forest, leaves[i]), rows[i]
        if vote:
            sums[row, output + vote - np.uint64(1)] += weight
        else:
            first = number * np.uint64(forest.width)
            for k in range(forest.width):
                sums[row, output + np.uint64(k)] += weight * values[first + np.uint64(k)]


@kernel
def list_leaves(
    forest: Forest,
    first_tree: int,
    keys: np.ndarray,
    rows: np.ndarray,
    flight: np.ndarray,
    numbers: np.ndarray,
) -> None:
    """Overwrite `numbers[row, t]` with the leaf's number in tree `first_tree + t`."""
    n_at_once, n_trees = max(FLIGHT_SIZE // len(rows), 1), numbers.shape[1]
    for first in range(0, n_trees, n_at_once):
        trees = forest.trees[first_tree + first : first_tree + min(first + n_at_once, n_trees)]
        for start in range(0, len(rows), FLIGHT_SIZE):
            some = rows[start : start + FLIGHT_SIZE]
            fly(forest, trees, keys, some, flight)
            for t in range(len(trees)):
                for i in range(len(some)):
                    number, _ = _read(forest, flight[at(NODE, t * len(some) + i)])
                    numbers[some[i], np.uint64(first + t)] = number


@kernel
def keep_undecided(sums: np.ndarray, n_votes_left: int, rows: np.ndarray) -> int:
    """Keep at the front of `rows` those whose leading class could yet be caught, and count them."""
    n_kept = 0
    for row in rows:
        best = second = 0.0
        for k in range(sums.shape[1]):
            best, second = max(best, sums[row, k]), max(second, min(best, sums[row, k]))
        rows[np.uint64(n_kept)] = row
        n_kept += int(best - second < n_votes_left + SAFE_LEAD)
    return n_kept
