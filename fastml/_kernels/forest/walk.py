"""Sending a *flight* of walkers, each a row in a tree, down to their leaves.

Idea. One walk is a chain of dependent loads, so eight run interleaved, in registers and without
a branch. All take as many steps as a typical walk needs. Those that have not arrived by then close
ranks and take a few more, so a deep leaf costs the other walkers nothing. A flight is many rows in
one tree, or one row in many trees, or anything between.

Cost. Four loads and an addition for each step.
(Asadi, Lin and de Vries, Runtime Optimizations for Tree-Based Machine Learning Models, 2014.)
"""

from typing import TypeAlias

import numpy as np

from fastml._kernels._jit import helper, subroutine
from fastml._kernels.forest.keys import MISSING_KEY, category_of
from fastml._kernels.forest.layout import (
    COLUMN,
    COLUMN_WITH_NAN,
    KIND_BITS,
    LEFT,
    LIMIT,
    ROOT,
    STRIDE,
    WORDS_PER_SUBSET,
    Forest,
)
from fastml._kernels.tree.routes import HASH, SUBSET, hashes_left

LANES = 8
FLIGHT_SIZE = 256
# The lines of a flight: each walker's node and row, and the walkers that have yet to arrive.
NODE, ROW, WALKING = range(3)
# With routes, also what those have fetched: a key, a limit, a left child and a word of a subset.
KEY, RULE, NEXT, BITS, N_LINES = range(3, 8)
LINE = FLIGHT_SIZE + LANES
IDLE = FLIGHT_SIZE
LEAST_LATER_STRIDE = 4

# The words, the same from the column to read on, and the keys.
Terrain: TypeAlias = tuple[np.ndarray, np.ndarray, np.ndarray]
Walker: TypeAlias = tuple[np.uint64, np.uint64]  # node and row
Four: TypeAlias = tuple[Walker, Walker, Walker, Walker]


def new_flight() -> np.ndarray:
    """Allocate a flight. It is flat, since constant offsets spare the registers of pointers."""
    return np.empty(N_LINES * LINE, np.uint32)


@helper
def at(line: int, walker: int) -> np.uint64:
    """Return the place of a walker's entry in a line of a flight."""
    return np.uint64(line * LINE) + np.uint64(walker)


@subroutine
def fly(
    forest: Forest,
    trees: np.ndarray,
    keys: np.ndarray,
    rows: np.ndarray,
    flight: np.ndarray,
) -> None:
    """Walk `rows` of `keys` down some rows of `forest.trees`.

    Walker `t * len(rows) + i` is row i in tree t. Its NODE is its leaf afterwards.
    """
    n_walking, stride = 0, 0
    for t in range(len(trees)):
        root = trees[t, ROOT]
        for i in range(len(rows)):
            flight[at(NODE, n_walking + i)], flight[at(ROW, n_walking + i)] = root, rows[i]
            flight[at(WALKING, n_walking + i)] = n_walking + i
        n_walking += len(rows)
        stride += trees[t, STRIDE]
    flight[at(NODE, IDLE)] = flight[at(ROW, IDLE)] = 0
    stride = max(stride // len(trees), 1)
    later_stride = max(stride // 4, LEAST_LATER_STRIDE)
    columns = forest.words[COLUMN if keys.shape[1] == forest.n_keys else COLUMN_WITH_NAN :]
    terrain = forest.words, columns, keys
    n_walking = _follow_routes(terrain, forest.subsets, flight, n_walking)
    while n_walking > 0:
        n_walking = _advance(terrain, flight, n_walking, stride)
        stride = later_stride


@helper
def _follow_routes(
    terrain: Terrain, subsets: np.ndarray | None, flight: np.ndarray, n_walking: int
) -> int:
    """If any split is categorical, take all walkers to their leaves. Return how many are left.

    Such a step has much arithmetic. So all walkers take it together, in stages that either fetch
    or compute, and the latter vectorise.
    """
    if subsets is None:
        return n_walking
    words, columns, keys = terrain
    while n_walking > 0:
        n_turns, n_walking = n_walking, 0
        for turn in range(n_turns):
            node, row = _take(flight, turn)
            key, limit, left = keys[row, columns[node]], words[node + LIMIT], words[node + LEFT]
            flight[at(KEY, turn)], flight[at(RULE, turn)], flight[at(NEXT, turn)] = key, limit, left
        for turn in range(n_turns):
            flight[at(BITS, turn)] = _place_in_subsets(flight, turn)
        for turn in range(n_turns):
            flight[at(BITS, turn)] = subsets[flight[at(BITS, turn)]]
        for turn in range(n_turns):
            flight[at(NEXT, turn)] = _routed_child(flight, turn)
        for turn in range(n_turns):
            n_walking = _put(words, flight, turn, np.uint64(flight[at(NEXT, turn)]), n_walking)
    return 0


@helper
def _place_in_subsets(flight: np.ndarray, turn: int) -> np.int64:
    is_subset = flight[at(NEXT, turn)] & KIND_BITS == 2 * SUBSET
    word = np.int64(np.int32(category_of(flight[at(KEY, turn)]))) >> 5 & WORDS_PER_SUBSET - 1
    return np.int64(flight[at(RULE, turn)]) * is_subset + word


@helper
def _routed_child(flight: np.ndarray, turn: int) -> np.int64:
    key, limit, left = flight[at(KEY, turn)], flight[at(RULE, turn)], flight[at(NEXT, turn)]
    category, is_present = category_of(key), (key != 0) & (key != MISSING_KEY)
    kind = (np.int64(left) & KIND_BITS) // 2 * is_present
    by_subset = np.int64(flight[at(BITS, turn)]) >> (np.int32(category) & 31) & 1
    by_hash = np.int64(hashes_left(limit, category))
    # Bit k tells whether a split of kind k goes left.
    lefts = np.int64(key <= limit) | by_subset << SUBSET | by_hash << HASH
    return (np.int64(left) & ~KIND_BITS) + (~lefts >> kind & 1)


@helper
def _advance(terrain: Terrain, flight: np.ndarray, n_walking: int, n_steps: int) -> int:
    """Move all walkers so many steps, and return how many have yet to arrive."""
    for lane in range(LANES):
        flight[at(WALKING, n_walking + lane)] = IDLE
    words, n_left = terrain[0], 0
    for first in range(0, n_walking, LANES):
        some, others = _take_four(flight, first), _take_four(flight, first + 4)
        for _ in range(n_steps):
            some, others = _step_four(terrain, some), _step_four(terrain, others)
        n_left = _put_four(words, flight, first, some, n_left)
        n_left = _put_four(words, flight, first + 4, others, n_left)
    return n_left


@helper
def _take(flight: np.ndarray, turn: int) -> Walker:
    walker = flight[at(WALKING, turn)]
    return np.uint64(flight[at(NODE, walker)]), np.uint64(flight[at(ROW, walker)])


@helper
def _step(terrain: Terrain, walker: Walker) -> Walker:
    (words, columns, keys), (node, row) = terrain, walker
    goes_right = keys[row, columns[node]] > words[node + LIMIT]
    return np.uint64(np.uint32(words[node + LEFT] + np.uint32(goes_right))), row


@helper
def _put(words: np.ndarray, flight: np.ndarray, turn: int, node: np.uint64, n_left: int) -> int:
    """Save a walker's node, and queue it again unless that is a leaf."""
    walker = flight[at(WALKING, turn)]
    flight[at(NODE, walker)], flight[at(WALKING, n_left)] = node, walker
    return n_left + int(words[node + COLUMN] != 0)


@helper
def _take_four(flight: np.ndarray, turn: int) -> Four:
    a, b = _take(flight, turn), _take(flight, turn + 1)
    return a, b, _take(flight, turn + 2), _take(flight, turn + 3)


@helper
def _step_four(terrain: Terrain, four: Four) -> Four:
    a, b = _step(terrain, four[0]), _step(terrain, four[1])
    return a, b, _step(terrain, four[2]), _step(terrain, four[3])


@helper
def _put_four(words: np.ndarray, flight: np.ndarray, turn: int, four: Four, n_left: int) -> int:
    n_left = _put(words, flight, turn, four[0][0], n_left)
    n_left = _put(words, flight, turn + 1, four[1][0], n_left)
    n_left = _put(words, flight, turn + 2, four[2][0], n_left)
    return _put(words, flight, turn + 3, four[3][0], n_left)
