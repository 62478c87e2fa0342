"""Entries: a feature's value and the row that has it, in one int64.

The float32's bits are the upper half and the row is the lower, so one load or store moves both.
A missing value is stored as infinity, which X cannot hold: it then sorts last with no special
case, and the cut just before it gets the infinite threshold that means "is it missing?".

Sorting is by counting, with no unpredictable branch: O(n^2 / lanes) for few entries, and at most
four passes of a radix sort for many (Terdiman, Radix Sort Revisited, 2000).
"""

import numpy as np

from fastml._kernels._jit import helper, subroutine
from fastml._kernels.primitives import simd
from fastml._kernels.primitives.machine import REGISTER_BYTES
from fastml._kernels.primitives.records import Integer
from fastml._kernels.primitives.windows import window

ENTRY_LANES = REGISTER_BYTES // 8
FEW_ENTRIES = 12 * ENTRY_LANES
DIGIT_COUNTS_SHAPE = (4, 256)


@helper
def pack(value: np.float32, row: Integer) -> np.int64:
    return (np.int64(np.float32(value).view(np.int32)) << 32) | np.int64(row)


@helper
def value_of(entry: np.int64) -> np.float32:
    return np.int32(entry >> 32).view(np.float32)


@helper
def row_of(entry: np.int64) -> np.uint32:
    return np.uint32(entry & 0xFFFFFFFF)


@helper
def copy(source: np.ndarray, target: np.ndarray, start: int) -> None:
    """Overwrite `target` from `start` on. Masked vectors spare a short copy all its branches."""
    for i in range(0, len(source), simd.lanes(source)):
        count = len(source) - i
        simd.store_first(target, start + i, count, simd.load_first(source, i, count))


@subroutine
def sort(entries: np.ndarray, spare: np.ndarray, digit_counts: np.ndarray) -> None:
    """Sort entries by value. They come in the order of their rows, and equal values keep it."""
    spare = window(spare, 0, len(entries))
    if len(entries) <= FEW_ENTRIES:
        _sort_by_rank(entries, spare)
    else:
        _sort_by_digits(entries, spare, digit_counts)


@helper
def _key(entry: np.int64) -> np.int64:
    """Return an integer that orders as the value does: the bits of negative floats run back."""
    return entry ^ ((entry >> 63) & 0x7FFFFFFF00000000)


@helper
def _digit(entry: np.int64, place: int) -> np.uint8:
    return np.uint8((((_key(entry) >> 32) + 2**31) >> (8 * place)) & 255)


@helper
def _sort_by_rank(entries: np.ndarray, keys: np.ndarray) -> None:
    """Put each entry behind as many others as are smaller."""
    for i in range(len(keys)):
        keys[i] = _key(entries[i])
    for start in range(0, len(keys), simd.lanes(keys)):
        block, ranks = simd.load_first(keys, start, len(keys) - start), simd.zeros(keys)
        for key in keys:
            ranks = simd.where(block > key, ranks + 1, ranks)
        for lane in range(min(simd.lanes(keys), len(keys) - start)):
            entries[np.uint64(ranks[lane])] = _key(keys[start + lane])  # its own inverse


@helper
def _sort_by_digits(entries: np.ndarray, spare: np.ndarray, counts: np.ndarray) -> None:
    for place in range(4):
        for digit in range(256):
            counts[place, digit] = 0
    for entry in entries:
        for place in range(4):
            counts[place, _digit(entry, place)] += 1
    source, target, in_spare = entries, spare, False
    for place in range(4):
        slots = counts[place]
        if slots[_digit(source[0], place)] == len(entries):
            continue  # all share this digit, as small whole numbers do
        before = 0
        for digit in range(256):
            slots[digit], before = before, before + slots[digit]
        for entry in source:
            bucket = _digit(entry, place)
            slot = slots[bucket]
            target[slot], slots[bucket] = entry, slot + 1
        source, target, in_spare = target, source, not in_spare
    if in_spare:
        copy(spare, entries, 0)
