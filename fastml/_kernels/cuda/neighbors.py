"""The k nearest points of each query, exactly as the CPU finds them.

Idea. The tiled pass runs in the dtype of the data, with fused multiply-adds. Its sums have a known
relative error, so they only *screen*: a point that might beat the query's k-th best so far is
measured again, with the very operations of `spatial/metrics.py`. So the distances have the CPU's
bits, and ties go to the lower row there as here.

Layout. A query's best points so far are a heap in its own row of the answer, with the worst on
top. At the end, heapsort puts them in order.

Cost. The tiled pass. In random order, only about k (1 + log(n / k)) of n points pass the screen.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import cuda

from fastml._kernels.cuda import Array
from fastml._kernels.cuda.simulator import ALIGNMENT, rounded_product
from fastml._kernels.cuda.tiles import FEATURES, POINTS, measure_tile
from fastml._kernels.spatial.metrics import COSINE, EUCLIDEAN


class Screen(NamedTuple):
    """A sum of squares s comes out of the tiled pass as at most `s * factor + floor`."""

    factor: float
    floor: float  # for underflow
    ceiling: float  # above this, it may come out as infinity


@cuda.jit
def find_nearest(
    queries: Array,
    points: Array,
    kind: int,
    screen: Screen,
    first_own: int,
    distances: Array,
    rows: Array,
) -> None:
    """Write `distances` and `rows` (m, k). Query i leaves out the point `first_own + i`.

    A list that stays short, because distances overflow, ends in infinity.
    """
    tile = cuda.shared.array((FEATURES, POINTS), points.dtype, alignment=ALIGNMENT)
    squares = cuda.local.array(POINTS, points.dtype)
    i, k = cuda.grid(1), distances.shape[1]
    has_query = i < queries.shape[1]
    if has_query:
        for place in range(k):
            distances[i, place], rows[i, place] = math.inf, -1
    limit = math.inf
    for first in range(0, points.shape[1], POINTS):
        least = measure_tile(queries, i, points, first, tile, squares)
        if has_query and least <= limit:
            for row in range(first, min(first + POINTS, points.shape[1])):
                if squares[row - first] <= limit and row != first_own + i:
                    distance = exact_distance(queries, i, points, row, kind)
                    if distance < distances[i, 0]:  # in a tie, the earlier row stays
                        replace_top(distances[i], rows[i], k, distance, row)
                        limit = screen_limit(distances[i, 0], kind, screen)
    if has_query:
        sort_heap(distances[i], rows[i])


@cuda.jit(device=True)
def exact_distance(queries: Array, i: int, points: Array, row: int, kind: int) -> float:
    """Return the Euclidean distance, its square, or the cosine distance of unit rows."""
    apart = shared = 0.0
    for j in range(len(points)):
        ours, theirs = np.float64(queries[j, i]), np.float64(points[j, row])
        apart += rounded_product(theirs - ours, theirs - ours)
        shared += rounded_product(theirs, ours)
    if kind == COSINE:
        return apart * 0.5 if shared > 0.5 else 1.0 - shared
    return math.sqrt(apart) if kind == EUCLIDEAN else apart


@cuda.jit(device=True)
def screen_limit(distance: float, kind: int, screen: Screen) -> float:
    """Return the most that the tiled pass can report for a point within this distance."""
    if kind == EUCLIDEAN:
        distance *= distance
    elif kind == COSINE:
        distance *= 2.0
    limit = distance * screen.factor + screen.floor
    return limit if limit < screen.ceiling else math.inf


@cuda.jit(device=True)
def replace_top(distances: Array, rows: Array, size: int, distance: float, row: int) -> None:
    """Drop the worst of a heap of `size` entries, and let a new one sink to its place."""
    place, child = 0, 1
    while child < size:
        if child + 1 < size and is_worse(
            distances[child + 1], rows[child + 1], distances[child], rows[child]
        ):
            child += 1
        if not is_worse(distances[child], rows[child], distance, row):
            break
        distances[place], rows[place] = distances[child], rows[child]
        place, child = child, 2 * child + 1
    distances[place], rows[place] = distance, row


@cuda.jit(device=True)
def sort_heap(distances: Array, rows: Array) -> None:
    for last in range(len(rows) - 1, 0, -1):
        distance, row = distances[last], rows[last]
        distances[last], rows[last] = distances[0], rows[0]
        replace_top(distances, rows, last, distance, row)


@cuda.jit(device=True)
def is_worse(distance: float, row: int, other_distance: float, other_row: int) -> bool:
    return distance > other_distance or (distance == other_distance and row > other_row)
