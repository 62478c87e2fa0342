"""The local outlier factors of 4,000 rows with three features, from 20 neighbours each."""

import numpy as np
from sklearn.datasets import make_blobs

from fastml._kernels.neighbors.spreads import mean_reaches, neighbor_means
from fastml.neighbors import LocalOutlierFactor
from ladders import Step
from ladders.neighbours import nearest_by_loops
from tests.reference import neighbors as twin

K = 20


def factors(lists):
    """Score lists whose first entry is the row itself."""
    distances, rows = (np.ascontiguousarray(table[:, 1:]) for table in lists)
    reaches, around = np.empty((2, len(rows)))
    mean_reaches(distances[:, -1].copy(), distances, rows, reaches)
    neighbor_means(1 / reaches, rows, around)
    return around * reaches


def steps():
    X, _ = make_blobs(4000, 3, cluster_std=[0.5, 1, 2], random_state=0)

    def in_numpy():
        distances = np.vstack([twin.euclidean(rows, X) for rows in np.split(X, 100)])
        return twin.outlier_factors(distances, K)

    def fit():
        return -LocalOutlierFactor(K).fit(X).negative_outlier_factor_

    return [
        Step("NumPy: all distances, then a sort", in_numpy),
        Step("Compiled loops and a short list", lambda: factors(nearest_by_loops(X, X, K + 1))),
        Step("A kd-tree with vector leaves", fit),
        Step("Two threads", fit, threads=2),
    ]


def check(first, other):
    np.testing.assert_allclose(other, first, rtol=1e-8)
