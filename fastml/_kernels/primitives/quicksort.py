"""Quickselect and quicksort on distinct keys, or on distinct pairs (key, tag) in two arrays.

Partitioning has no branch on the data, as half of them would be mispredicted. (Hoare, Quicksort,
1962; Alexandrescu, Lomuto's Comeback, 2020.)
"""

from typing import Any

import numpy as np

from fastml._kernels._jit import helper, subroutine

INSERTION_SIZE = 12
# The smaller part is sorted first, so at most log2(n) parts wait, each with two ends.
STACK_SIZE = 2 * 64


@helper
def precedes(key: Any, tag: Any, other_key: Any, other_tag: Any) -> Any:
    """Compare by key, then by tag. It takes scalars or vectors."""
    return (key < other_key) | ((key == other_key) & (tag < other_tag))


@helper
def select_keys(keys: np.ndarray, rank: int) -> None:
    """Move the `rank` smallest keys to the front, in any order."""
    while 0 < rank < len(keys):
        third = len(keys) // 3
        first = _hashed_place(third, keys[0])
        a, b, c = keys[first], keys[first + third], keys[-1 - first]
        # Some key is below this pivot and the pivot is not, so each round makes way.
        pivot = max(min(a, b), min(max(a, b), c)) if third else max(a, c)
        split = np.uint64(0)
        for i in range(len(keys)):
            key = keys[i]
            keys[i], keys[split] = keys[split], key
            split += np.uint64(key < pivot)
        n_smaller = int(np.int64(split))
        if rank < n_smaller:
            keys = keys[:n_smaller]
        else:
            keys, rank = keys[n_smaller:], rank - n_smaller


@subroutine
def select_pairs(keys: np.ndarray, tags: np.ndarray, rank: int) -> None:
    """Move the pair of that rank to its sorted place, with the smaller pairs before it."""
    low, high = 0, len(keys)
    while high - low > 1:
        split = low + _partition(keys[low:high], tags[low:high])
        if split <= rank:
            low = split + 1
        if split >= rank:
            high = split


@subroutine
def sort_pairs(keys: np.ndarray, tags: np.ndarray, stack: np.ndarray) -> None:
    """Sort in place. `stack` is scratch: STACK_SIZE integers."""
    stack[0], stack[1], top = 0, len(keys), 2
    while top:
        top -= 2
        low, high = stack[top], stack[top + 1]
        while high - low > INSERTION_SIZE:
            split = low + _partition(keys[low:high], tags[low:high])
            if split - low > high - split:
                stack[top], stack[top + 1], low = low, split, split + 1
            else:
                stack[top], stack[top + 1], high = split + 1, high, split
            top += 2
        _insertion_sort(keys[low:high], tags[low:high])


@subroutine
def _partition(keys: np.ndarray, tags: np.ndarray) -> int:
    """Put the pairs that precede a pivot before it and the others after; return its place."""
    last = len(keys) - 1
    place = _hashed_place(len(keys), tags[last])
    pivot_key, pivot_tag = keys[place], tags[place]
    keys[place], tags[place] = keys[last], tags[last]
    split = np.uint64(0)
    for i in range(last):
        key, tag = keys[i], tags[i]
        keys[i], tags[i] = keys[split], tags[split]
        keys[split], tags[split] = key, tag
        split += np.uint64(precedes(key, tag, pivot_key, pivot_tag))
    keys[last], tags[last] = keys[split], tags[split]
    keys[split], tags[split] = pivot_key, pivot_tag
    return int(np.int64(split))


@helper
def _hashed_place(size: int, salt: Any) -> int:
    """Pick a place below `size`, so that no order of the input gives bad pivots time after time."""
    return ((size * 40503 + int(np.int64(salt) & 0xFFFF) * 30011) & 0xFFFF) * size >> 16


@helper
def _insertion_sort(keys: np.ndarray, tags: np.ndarray) -> None:
    for i in range(1, len(keys)):
        key, tag, place = keys[i], tags[i], i
        while place > 0 and precedes(key, tag, keys[place - 1], tags[place - 1]):
            keys[place], tags[place] = keys[place - 1], tags[place - 1]
            place -= 1
        keys[place], tags[place] = key, tag
