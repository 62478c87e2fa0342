"""Sorting the points of a map so that every aligned run of them is compact: a kd-tree's order.

A run is cut in two across its widest axis, and then each half. Runs are powers of two long, and
only the last one falls short, so that all groups but one fill their vectors.

Cost. O(n log n), by quickselect on integer keys. The runs are mostly tiny, where NumPy's sort took
2.5 times as long. (Bentley, Multidimensional Binary Search Trees, 1975; Hoare, Find, 1961.)
"""

from typing import Any

import numpy as np

from fastml._kernels._jit import compact_kernel, helper
from fastml._kernels.manifold.map_tree import CHILDREN
from fastml._kernels.primitives import simd

GOLDEN_FRACTION = round(2**16 * (5**0.5 - 1) / 2)


@compact_kernel
def halve_runs(
    positions: np.ndarray, order: np.ndarray, longest: int, shortest: int, keys: np.ndarray
) -> None:
    """Cut each run of `order` across its widest axis, then each half, down to runs of `shortest`.

    Both lengths are powers of two. `keys` is int64 scratch as long as `order`.
    """
    run = longest
    while run > shortest:
        for start in range(0, len(order), run):
            points, run_keys = order[start : start + run], keys[start : start + run]
            if len(points) > run // 2:
                write_keys(positions[widest_axis(positions, points)], points, run_keys)
                select(run_keys, run // 2)
                for k in range(len(points)):
                    points[k] = run_keys[k] & 0xFFFFFFFF
        run //= 2


@helper
def write_keys(coordinates: np.ndarray, points: np.ndarray, keys: np.ndarray) -> None:
    """Pack each point's coordinate above its number: keys that never tie, even with NaN."""
    for k in range(len(points)):
        word = np.int64(np.float32(coordinates[points[k]]).view(np.int32))
        ascending = word ^ ((word >> 31) & 0x7FFFFFFF)  # the bits of negative floats count down
        keys[k] = (ascending << 32) | np.int64(points[k])


@helper
def select(keys: np.ndarray, count: Any) -> None:
    """Move the `count` smallest of distinct keys to the front, by quickselect."""
    draw = 0
    while 0 < count < len(keys):
        draw = (draw + GOLDEN_FRACTION) & 0xFFFF  # well-spread pivots, whatever the order
        chosen = draw * len(keys) >> 16
        pivot, keys[chosen] = keys[chosen], keys[-1]
        below = np.uint64(0)
        for k in range(len(keys) - 1):  # always swapping beats a branch that cannot be predicted
            key = keys[k]
            keys[k], keys[below] = keys[below], key
            below += np.uint64(key < pivot)
        keys[-1], keys[below] = keys[below], pivot
        rank = np.int64(below)
        keys, count = (keys[rank + 1 :], count - rank - 1) if rank < count else (keys[:rank], count)


@helper
def widest_axis(positions: np.ndarray, points: np.ndarray) -> int:
    widest, width = 0, np.float32(0)
    for axis in range(len(positions)):
        low = high = simd.splat(positions[axis, points[-1]], CHILDREN)
        for k in range(0, len(points) - CHILDREN + 1, CHILDREN):  # a few points more hardly matter
            coordinates = simd.gather(positions[axis], simd.load(points, k, CHILDREN))
            low, high = simd.minimum(coordinates, low), simd.maximum(coordinates, high)
        extent = simd.largest(high) - simd.smallest(low)
        widest, width = (axis, extent) if extent > width else (widest, width)
    return widest
