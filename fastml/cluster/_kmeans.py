"""The k-means estimator."""

from typing import Any, Self

import numpy as np
import sklearn.cluster
from sklearn.utils import check_random_state

from fastml._support.estimator import KernelEstimator, fits
from fastml._support.progress import ReportsProgress
from fastml._support.validation import validate
from fastml.cluster._lloyd import Lloyd
from fastml.cluster._rows import as_rows
from fastml.cluster._seeding import kmeans_plusplus


class KMeans(ReportsProgress, KernelEstimator, sklearn.cluster.KMeans):
    """K-means clustering."""

    _known_parameters = "n_clusters init n_init max_iter tol verbose random_state copy_x algorithm"

    @fits
    def fit(self, X: Any, y: Any = None) -> Self:
        X = validate(self, X, dtype=[np.float64, np.float32], order="C")
        rows, weights = as_rows(X), np.ones(len(X))
        if isinstance(self.init, str):
            random_state = check_random_state(self.random_state)
            centres = rows.take(kmeans_plusplus(X, self.n_clusters, random_state))
        else:
            centres = np.array(self.init, np.float64)
        tolerance = self.tol and self.tol * X.var(axis=0).mean()
        run = Lloyd(rows, weights, centres)
        for self.n_iter_ in range(1, self.max_iter + 1):
            n_moved = run.relabel()
            if run.move_to(run.recentre()) <= tolerance or (n_moved == 0 and self.n_iter_ > 1):
                break
        run.relabel()
        self.cluster_centers_ = run.centres.astype(X.dtype)
        self.labels_, self.inertia_ = run.labels, run.inertia()
        return self
