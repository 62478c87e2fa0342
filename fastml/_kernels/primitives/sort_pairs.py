"""Quickselect and quicksort on pairs (key, tag), held in two arrays. No two pairs may be equal.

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
    # A hashed place, so that no order of the input makes the pivots bad time after time.
    place = ((last * 40503 + (np.int64(tags[last]) & 0xFFFF) * 30011) & 0xFFFF) * len(keys) >> 16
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
def _insertion_sort(keys: np.ndarray, tags: np.ndarray) -> None:
    for i in range(1, len(keys)):
        key, tag, place = keys[i], tags[i], i
        while place > 0 and precedes(key, tag, keys[place - 1], tags[place - 1]):
            keys[place], tags[place] = keys[place - 1], tags[place - 1]
            place -= 1
        keys[place], tags[place] = key, tag
