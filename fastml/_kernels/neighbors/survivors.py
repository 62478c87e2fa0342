"""Exact Euclidean distances from each query to the few rows on its own shortlist.

A tile that serves one query does not repay the turning of its rows into lanes. So this reads the
rows where they lie, three at a time, as an addition takes about three cycles. The terms and their
order are those of `spatial.metrics`, and so are the results, to the bit.

Cost. About a cycle for each row and feature.
"""

import math

import numpy as np

from fastml._kernels._jit import compact_kernel
from fastml._kernels.spatial.metrics import EUCLIDEAN, Metric


@compact_kernel
def measure_survivors(
    points: np.ndarray,
    rows: np.ndarray,
    counts: np.ndarray,
    queries: np.ndarray,
    metric: Metric,
    out: np.ndarray,
) -> None:
    """Write the distance from query q to `points[rows[q, i]]` to `out[q, i]`, for i < counts[q].

    The metric is EUCLIDEAN or SQUARES.
    """
    for q in range(len(queries)):
        query, last = queries[q], counts[q] - 1
        for first in range(0, counts[q], 3):
            second, third = min(first + 1, last), min(first + 2, last)
            a, b, c = points[rows[q, first]], points[rows[q, second]], points[rows[q, third]]
            sum_a = sum_b = sum_c = 0.0
            for j in range(len(query)):
                value, scale = query[j], metric.scales[j]
                u, v, w = (a[j] - value) * scale, (b[j] - value) * scale, (c[j] - value) * scale
                sum_a, sum_b, sum_c = sum_a + u * u, sum_b + v * v, sum_c + w * w
            out[q, first], out[q, second], out[q, third] = sum_a, sum_b, sum_c
        if metric.kind == EUCLIDEAN:
            for i in range(counts[q]):
                out[q, i] = math.sqrt(out[q, i])
