"""The pass over all pairs that neighbours, densities and k-means share: a thread for each query.

Idea. Every query meets every point, so the card's memory would be read once for each query.
Instead, the threads of a block copy a *tile* of points to their shared memory together, and each
then measures its own query against the tile. Its 32 sums stay in registers, and all threads read
the same point at the same moment, which shared memory serves in one go.

A thread sees all points in order, so what it does with the distances needs no other thread, and
does not depend on which other queries are in the batch.

Cost. A subtraction and a multiply-add for each pair and feature. Differences are taken directly,
so nothing cancels. (Nyland, Harris and Prins, Fast N-Body Simulation with CUDA, 2007.)
"""

from numba import cuda

from fastml._kernels.cuda import Array

# A tile is (FEATURES, POINTS): 16 KB of float64, so that several blocks share a multiprocessor.
FEATURES, POINTS = 64, 32


@cuda.jit(device=True)
def measure_tile(
    queries: Array, i: int, points: Array, first: int, tile: Array, squares: Array
) -> float:
    """Write the squared distances from query i to the points from `first` on. Return the least.

    `squares` (POINTS,) and the shared `tile` have the dtype of `points`. Beyond the last point,
    that one is repeated. All threads of a block must call this together, also those with no query.
    """
    sums = cuda.local.array(POINTS, points.dtype)  # indexed only by unrolled loops: in registers
    for p in range(POINTS):
        sums[p] = 0
    for top in range(0, len(points), FEATURES):
        height = min(FEATURES, len(points) - top)
        cuda.syncthreads()  # nobody still reads the old tile
        fill_tile(points, top, height, first, tile)
        cuda.syncthreads()  # everybody has written its part of the new one
        if i < queries.shape[1]:
            for j in range(height):
                value = queries[top + j, i]
                for p in range(POINTS):
                    gap = tile[j, p] - value
                    sums[p] += gap * gap
    least = sums[0]
    for p in range(POINTS):
        squares[p] = sums[p]
        least = min(least, sums[p])
    return least


@cuda.jit(device=True)
def fill_tile(points: Array, top: int, height: int, first: int, tile: Array) -> None:
    """Copy this thread's share of `height` features, from feature `top` and point `first` on."""
    p = cuda.threadIdx.x % POINTS
    point = min(first + p, points.shape[1] - 1)
    j = cuda.threadIdx.x // POINTS
    while j < height:
        tile[j, p] = points[top + j, point]
        j += cuda.blockDim.x // POINTS
