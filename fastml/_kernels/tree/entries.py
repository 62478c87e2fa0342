"""Entries: a feature's value and the row that has it, in one int64.

The value is the upper half and the row is the lower, so one load or store moves both. The bits of
a negative float run backwards, so they are flipped: entries then order as plain integers do.
A missing value is stored as infinity, which X cannot hold: it sorts last with no special case,
and the cut just before it gets the infinite threshold that means "is it missing?".

Lists leave out the zeros. They are all alike, so whatever is needed of them follows from the
node's totals. Hence sparse X gives the same tree as dense X, and zeros cost little in either.

Loops take whole vectors, so a buffer of values, rows or entries has PADDING items beyond its last.
Whatever the padding of rows and entries holds, it names a row of X.
"""

import numpy as np

from fastml._kernels._jit import helper
from fastml._kernels.primitives import simd
from fastml._kernels.primitives.machine import REGISTER_BYTES
from fastml._kernels.primitives.on_demand import on_demand
from fastml._kernels.primitives.records import Integer
from fastml._kernels.primitives.simd.segregate import MOST_LANES, segregate

LANES = REGISTER_BYTES // 8
# Values and rows have 32 bits, so a register holds twice as many as it does entries.
ROW_LANES = min(2 * LANES, MOST_LANES)
PADDING = 16
ROW_BITS = 0xFFFFFFFF
MAGNITUDE_BITS = 0x7FFFFFFF
NEXT_VALUE = 1 << 32
LEAST_MISSING = 0x7F800000 << 32


@helper
def _flipped(bits: simd.Vector) -> simd.Vector:
    """Turn the bits of a float32 into an integer of the same order, or back. Vectors work too."""
    return bits ^ ((bits >> 31) & MAGNITUDE_BITS)


@helper
def value_of(entry: np.int64) -> np.float32:
    return np.int32(_flipped(entry >> 32)).view(np.float32)


@helper
def values_of(entries: simd.Vector) -> simd.Vector:
    return simd.from_bits(simd.convert(_flipped(entries >> 32), np.int32))


@helper
def row_of(entry: Integer) -> np.uint32:
    return np.uint32(entry & ROW_BITS)


@helper
def rounded_down(threshold: float) -> np.float32:
    """Return the greatest float32 that is at most `threshold`."""
    nearest = np.float32(threshold)
    order = _flipped(np.int64(np.float32(nearest).view(np.int32))) - (nearest > threshold)
    return value_of(order << 32)


@helper
def first_lanes(count: Integer) -> int:
    """Return the bits of the first `count` lanes of a vector."""
    return int((1 << min(count, PADDING)) - 1)


@helper
def list_entries(
    values: np.ndarray, rows: np.ndarray, length: int, keeps_zeros: bool, out: np.ndarray
) -> int:
    """Write the entries of the first `length` values and rows to `out`, and count them."""
    count = 0
    for i in range(0, length, LANES):
        some = simd.load(values, i, LANES) + 0  # makes -0.0 a plain zero
        bits = simd.convert(simd.to_bits(simd.minimum(some, np.inf)), np.int64)
        entries = (_flipped(bits) << 32) | simd.convert(simd.load(rows, i, LANES), np.int64)
        chosen = simd.bits((some != 0) | keeps_zeros) & first_lanes(length - i)
        simd.store(out, count, segregate(entries, chosen))
        count += simd.count_ones(chosen)
    return count


@on_demand
def count_below(entries: np.ndarray, limit: int) -> int:
    """Count the sorted entries that are less than `limit`."""
    count, n_open = 0, len(entries)
    while n_open > 0:
        half = (n_open + 1) >> 1
        count += half * int(entries[np.uint64(count + half - 1)] < limit)
        n_open >>= 1
    return count


@on_demand
def reverse(entries: np.ndarray) -> None:
    backwards, low, high = LANES - 1 - simd.arange(entries), 0, len(entries)
    while high - low >= LANES:  # the last two vectors may overlap
        first, last = simd.load(entries, low), simd.load(entries, high - LANES)
        simd.store(entries, low, simd.lookup(last, backwards))
        simd.store(entries, high - LANES, simd.lookup(first, backwards))
        low, high = low + LANES, high - LANES
    while high - low > 1:
        left, right = np.uint64(low), np.uint64(high - 1)
        entries[left], entries[right] = entries[right], entries[left]
        low, high = low + 1, high - 1


@helper
def copy(source: np.ndarray, target: np.ndarray, start: int) -> None:
    """Overwrite `target` from `start` on."""
    lanes = simd.lanes(source)
    n_whole = len(source) & -lanes
    for i in range(0, n_whole, lanes):
        simd.store(target, start + i, simd.load(source, i))
    n_left = len(source) - n_whole
    simd.store_first(target, start + n_whole, n_left, simd.load_first(source, n_whole, n_left))
