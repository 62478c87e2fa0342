"""Sorting entries: a quicksort whose steps take a vector at a time, with no branch on the data.

A partition compares a whole vector with the pivot, and shuffles each half to where it belongs
(Gueron and Krasnov, Fast Quicksort Implementation Using AVX Instructions, 2016). A part that fits
into a few registers is finished there: an entry's place is the count of those that are smaller.

Entries come in the order of their rows, and partitions keep it. So a part whose values are all
equal is sorted already, and n entries with k distinct values cost O(n log k).
"""

import numpy as np

from fastml._kernels._jit import helper
from fastml._kernels.primitives import simd
from fastml._kernels.primitives.on_demand import on_demand
from fastml._kernels.primitives.simd.segregate import segregate
from fastml._kernels.primitives.windows import window
from fastml._kernels.tree.entries import LANES, NEXT_VALUE, PADDING, ROW_BITS, copy, first_lanes

FEW_ENTRIES, RANKED_AT_ONCE = 8 * LANES, 4 * LANES
# The smaller part is sorted first, so at most log2(n) parts wait.
STACK_SIZE = 32
LEAST_SPARE = STACK_SIZE + 2 * FEW_ENTRIES + PADDING


@on_demand
def sort(entries: np.ndarray, spare: np.ndarray) -> None:
    """Sort entries whose rows ascend. `spare` needs half as many items, and LEAST_SPARE more."""
    stack, counts = window(spare, 0, STACK_SIZE), window(spare, STACK_SIZE, FEW_ENTRIES)
    room = window(spare, STACK_SIZE + FEW_ENTRIES, len(spare) - STACK_SIZE - FEW_ENTRIES)
    start, length, n_waiting, luck = 0, len(entries), 0, 1
    while True:
        part = window(entries, start, length)
        if length <= FEW_ENTRIES:
            _sort_by_rank(part, room, counts.view(np.int32))
        elif not _is_sorted(part):
            luck = (luck * 69069 + 1) & ROW_BITS  # so no pattern gives bad pivots again and again
            n_low = _partition(part, _pivot(part, luck), room)
            low, high = start << 32 | n_low, (start + n_low) << 32 | (length - n_low)
            stack[np.uint64(n_waiting)], smaller = (
                (low, high) if 2 * n_low > length else (high, low)
            )
            start, length, n_waiting = smaller >> 32, smaller & ROW_BITS, n_waiting + 1
            continue
        if n_waiting == 0:
            return
        n_waiting -= 1
        start, length = stack[np.uint64(n_waiting)] >> 32, stack[np.uint64(n_waiting)] & ROW_BITS


@helper
def _sort_by_rank(entries: np.ndarray, room: np.ndarray, counts: np.ndarray) -> None:
    """Values alone are compared, as twice as many fit into a vector. Equal ones queue up."""
    keys, ranks = window(counts, 0, FEW_ENTRIES), window(counts, FEW_ENTRIES, FEW_ENTRIES)
    for i in range(0, len(entries), LANES):
        some = simd.load_first(entries, i, len(entries) - i)
        simd.store(room, i, some)
        simd.store(keys, i, simd.convert(some >> 32, np.int32))
    one = min(len(room), 1)  # for a constant, LLVM would not use an addition under a mask
    for first in range(0, len(entries), RANKED_AT_ONCE):
        block, n_below = simd.load(keys, first, RANKED_AT_ONCE), simd.zeros(keys, RANKED_AT_ONCE)
        for i in range(len(entries)):
            n_below = simd.where(block > keys[i], n_below + one, n_below)
        simd.store(ranks, first, n_below)
    places = keys
    simd.store(places, 0, simd.arange(places, FEW_ENTRIES))
    for i in range(len(entries)):
        rank = np.uint32(ranks[i])
        place = places[rank]
        entries[np.uint32(place)], places[rank] = room[i], place + 1


@helper
def _is_sorted(entries: np.ndarray) -> bool:
    for i in range(0, len(entries) - 1, LANES):
        at = min(i, len(entries) - 1 - LANES)
        if simd.bits(simd.load(entries, at) > simd.load(entries, at + 1)):
            return False
    return True


@helper
def _pivot(entries: np.ndarray, luck: int) -> int:
    """Return a limit near the median of three entries, between two values if it can."""
    third = np.uint64(len(entries) // 3)
    place = np.uint64(luck) * third >> np.uint64(32)
    a, b, c = entries[place], entries[place + third], entries[place + third + third]
    least, median, most = min(a, b, c), max(min(a, b), min(max(a, b), c)), max(a, b, c)
    floor = median & -NEXT_VALUE
    return floor if least < floor else floor + NEXT_VALUE if floor + NEXT_VALUE <= most else median


@helper
def _partition(entries: np.ndarray, pivot: int, room: np.ndarray) -> int:
    """Move the entries below the pivot to the front, and count them. All keep their order."""
    n_low, most = 0, len(room) - LANES
    for start in range(0, len(entries), most):  # twice, if they are more than the room holds
        part = window(entries, start, min(most, len(entries) - start))
        count = _partition_at_once(part, pivot, room)
        if start:
            _swap_stretches(window(entries, n_low, start + count - n_low), start - n_low, room)
        n_low += count
    return n_low


@helper
def _partition_at_once(entries: np.ndarray, pivot: int, room: np.ndarray) -> int:
    n_low, n_whole = 0, len(entries) & -LANES
    for i in range(0, n_whole, LANES):
        some = simd.load(entries, i)
        is_low = simd.bits(some < pivot)
        simd.store(entries, n_low, segregate(some, is_low))
        simd.store(room, i - n_low, segregate(some, is_low ^ (2**LANES - 1)))
        n_low += simd.count_ones(is_low)
    n_left = len(entries) - n_whole
    some = simd.load_first(entries, n_whole, n_left)
    is_low = simd.bits(some < pivot) & first_lanes(n_left)
    simd.store_first(entries, n_low, n_left, segregate(some, is_low))
    simd.store(room, n_whole - n_low, segregate(some, is_low ^ (2**LANES - 1)))
    n_low += simd.count_ones(is_low)
    copy(window(room, 0, len(entries) - n_low), entries, n_low)
    return n_low


@helper
def _swap_stretches(entries: np.ndarray, n_first: int, room: np.ndarray) -> None:
    copy(window(entries, 0, n_first), room, 0)
    copy(window(entries, n_first, len(entries) - n_first), entries, 0)
    copy(window(room, 0, n_first), entries, len(entries) - n_first)
