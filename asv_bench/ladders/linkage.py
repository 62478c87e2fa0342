"""The heights of average linkage, on 2,000 rows with 10 features."""

import numpy as np
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist

from fastml.cluster import AgglomerativeClustering
from ladders import Step
from tests.reference import linkage as twin

N_ROWS, N_FEATURES = 2_000, 10


def follow_chain(matrix):
    sizes, heights = np.ones(len(matrix)), np.empty(len(matrix) - 1)
    chain = [0]
    for merge in range(len(heights)):
        if not chain:
            chain.append(sizes.argmax())
        while True:
            nearest = matrix[chain[-1]].argmin()
            if len(chain) > 1 and nearest == chain[-2]:
                break
            chain.append(nearest)
        a, b = chain.pop(), chain.pop()
        heights[merge] = matrix[a, b]
        merged = (sizes[a] * matrix[a] + sizes[b] * matrix[b]) / (sizes[a] + sizes[b])
        matrix[b], matrix[:, b], sizes[b] = merged, merged, sizes[a] + sizes[b]
        matrix[a], matrix[:, a], sizes[a] = np.inf, np.inf, 0
    return np.sort(heights)


def with_chain(X):
    matrix = cdist(X, X)
    np.fill_diagonal(matrix, np.inf)
    return follow_chain(matrix)


def with_kernels(X, metric):
    data = cdist(X, X) if metric == "precomputed" else X
    return AgglomerativeClustering(linkage="average", metric=metric).fit(data).linkage_matrix_[:, 2]


def steps():
    X = np.random.default_rng(0).normal(size=(N_ROWS, N_FEATURES))
    return [
        Step("NumPy, searching all pairs", lambda: twin.average_by_matrix(X)),
        Step("The nearest-neighbour chain", lambda: with_chain(X)),
        Step("Compiled, never writing a column", lambda: with_kernels(X, "precomputed")),
        Step("Measure rows when needed", lambda: with_kernels(X, "euclidean")),
    ]


def check(first, other):
    assert_allclose(other, first, rtol=1e-12)
