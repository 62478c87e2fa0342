"""Plain NumPy twins of the neighbour kernels: measure every pair, then sort."""

import numpy as np

from fastml._kernels.spatial import metrics


def in_order(terms):
    """Add along the last axis from left to right, as the kernels do."""
    return np.cumsum(terms, axis=-1)[..., -1]


def kernel_distances(queries, points, metric):
    kind, p, scales = metric
    a, b = np.asarray(queries, float)[:, None], np.asarray(points, float)[None]
    gaps = abs(b - a) * scales
    squares = in_order(gaps**2)
    if kind in (metrics.EUCLIDEAN, metrics.SQUARES):
        return np.sqrt(squares) if kind == metrics.EUCLIDEAN else squares
    if kind == metrics.MANHATTAN:
        return in_order(gaps)
    if kind == metrics.CHEBYSHEV:
        return gaps.max(axis=-1)
    if kind == metrics.POWERS:
        return in_order(gaps**p)
    if kind == metrics.HAMMING:
        return in_order((a != b) * scales)
    if kind == metrics.COSINE:
        products = in_order(a * b)
        return np.where(products > 0.5, squares / 2, 1 - products)
    if kind == metrics.JACCARD:
        return (a != b).sum(axis=-1) / np.maximum(np.maximum(a, b).sum(axis=-1), 1)
    if kind == metrics.SIGNED_SQUARES:
        return in_order(gaps * abs(b - a))
    if kind == metrics.NAN_EUCLIDEAN:
        shared = (~np.isnan(gaps)).sum(axis=-1)
        mean = in_order(np.nan_to_num(gaps) ** 2) / np.maximum(shared, 1)
        return np.where(shared > 0, np.sqrt(mean * gaps.shape[-1]), np.inf)
    raise NotImplementedError(f"The metric of kind {kind} has no twin.")


def euclidean(queries, points):
    """Return all distances, (queries, points)."""
    gaps = np.asarray(points, float)[None] - np.asarray(queries, float)[:, None]
    return np.sqrt(in_order(gaps**2))


def k_nearest(distances, k, leave_self_out=False):
    """Rank by distance, then by row."""
    rows = np.argsort(distances, kind="stable")
    if leave_self_out:
        rows = rows[rows != np.arange(len(rows))[:, None]].reshape(len(rows), -1)
    return np.take_along_axis(distances, rows[:, :k], axis=1), rows[:, :k]


def codes(rows, origin, zoom, radius):
    in_cube = np.clip((rows - origin) * zoom, -radius, radius)
    lengths = np.linalg.norm(in_cube, axis=1, keepdims=True)
    return np.rint(in_cube * (radius / np.maximum(lengths, radius)))


def outlier_factors(distances, k):
    """Score each row, from the square matrix of distances."""
    near, rows = k_nearest(distances, k, leave_self_out=True)  # each (n, k)
    reaches = np.maximum(near, near[rows, -1])
    densities = 1 / reaches.mean(axis=1)
    return densities[rows].mean(axis=1) / densities
