"""Hierarchical clustering by its definition: merge the two nearest clusters, again and again."""

import itertools

import numpy as np
from scipy.spatial.distance import cdist


def separation(a, b, linkage, metric):
    """Return how far apart two clusters of rows are."""
    if linkage == "ward":
        gap = a.mean(axis=0) - b.mean(axis=0)
        return np.sqrt(2 * len(a) * len(b) / (len(a) + len(b)) * (gap @ gap))
    return {"single": np.min, "average": np.mean, "complete": np.max}[linkage](cdist(a, b, metric))


def linkage_matrix(X, linkage, metric="euclidean", may_touch=None):
    """`may_touch` is a symmetric matrix that says which rows can join their clusters."""
    clusters, tree, known = {row: [row] for row in range(len(X))}, [], {}

    def height(pair):
        if pair not in known:
            a, b = (clusters[name] for name in pair)
            is_allowed = may_touch is None or may_touch[np.ix_(a, b)].any()
            known[pair] = separation(X[a], X[b], linkage, metric) if is_allowed else np.inf
        return known[pair]

    for new in range(len(X), 2 * len(X) - 1):
        pair = min(itertools.combinations(clusters, 2), key=height)
        clusters[new] = clusters.pop(pair[0]) + clusters.pop(pair[1])
        tree.append([*pair, known[pair], len(clusters[new])])
    return np.array(tree)


def average_by_matrix(X):
    """Return the heights of average linkage. A merge updates one row and column of a matrix."""
    matrix, sizes, heights = cdist(X, X), np.ones(len(X)), []
    np.fill_diagonal(matrix, np.inf)
    for _ in range(len(X) - 1):
        a, b = np.unravel_index(matrix.argmin(), matrix.shape)
        heights.append(matrix[a, b])
        merged = (sizes[a] * matrix[a] + sizes[b] * matrix[b]) / (sizes[a] + sizes[b])
        matrix[b], matrix[:, b], sizes[b] = merged, merged, sizes[a] + sizes[b]
        matrix[a] = matrix[:, a] = np.inf
    return np.array(heights)
