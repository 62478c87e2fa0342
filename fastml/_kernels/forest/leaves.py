"""Reading the leaves that a tile of rows reaches: their values, or their numbers.

The trees pass over the tile one after another, so a tree is fetched from memory once for all its
rows. A row adds its values in the order of the trees, whatever rows it shares a tile with.
"""

import numpy as np

from fastml._kernels._jit import helper, kernel
from fastml._kernels.forest.layout import FIRST_OUTPUT, LIMIT, VOTE, Forest, note_of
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
    is_plain: bool,
    flight: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Add `weights[t]` times the leaf values of tree `first_tree + t` to these `rows` of `sums`."""
    n_at_once = max(FLIGHT_SIZE // max(len(rows), 1), 1)
    for first in range(0, len(weights), n_at_once):
        trees = forest.trees[first_tree + first : first_tree + min(first + n_at_once, len(weights))]
        for start in range(0, len(rows), FLIGHT_SIZE):
            some = rows[start : start + FLIGHT_SIZE]
            fly(forest, trees, keys, some, is_plain, flight)
            for t in range(len(trees)):
                leaves = flight[at(NODE, t * len(some)) :]
                _add_tree(forest, leaves, weights[first + t], some, trees[t, FIRST_OUTPUT], sums)


@helper
def _add_tree(
    forest: Forest,
    leaves: np.ndarray,
    weight: float,
    rows: np.ndarray,
    first_output: int,
    sums: np.ndarray,
) -> None:
    words, values, output = forest.words, forest.values, np.uint64(first_output)
    if values.shape[1] == 1:
        for i in range(len(rows)):
            sums[rows[i], output] += weight * values[words[leaves[i] + LIMIT], 0]
        return
    for i in range(len(rows)):
        payload = words[leaves[i] + LIMIT]
        if payload >= VOTE:
            sums[rows[i], output + np.uint64(payload - VOTE)] += weight
        else:
            for k in range(values.shape[1]):
                sums[rows[i], output + np.uint64(k)] += weight * values[payload, k]


@kernel
def list_leaves(
    forest: Forest,
    first_tree: int,
    keys: np.ndarray,
    rows: np.ndarray,
    is_plain: bool,
    flight: np.ndarray,
    numbers: np.ndarray,
) -> None:
    """Overwrite `numbers[row, t]` with the leaf's number in tree `first_tree + t`."""
    n_at_once, n_trees = max(FLIGHT_SIZE // len(rows), 1), numbers.shape[1]
    for first in range(0, n_trees, n_at_once):
        trees = forest.trees[first_tree + first : first_tree + min(first + n_at_once, n_trees)]
        for start in range(0, len(rows), FLIGHT_SIZE):
            some = rows[start : start + FLIGHT_SIZE]
            fly(forest, trees, keys, some, is_plain, flight)
            for t in range(len(trees)):
                for i in range(len(some)):
                    leaf = np.uint64(flight[at(NODE, t * len(some) + i)])
                    numbers[some[i], np.uint64(first + t)] = forest.notes[note_of(leaf)]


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
