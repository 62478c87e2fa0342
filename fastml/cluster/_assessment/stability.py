"""How well a clustering survives resampling.

Hennig, Cluster-wise Assessment of Cluster Stability, 2007; Hubert and Arabie, Comparing
Partitions, 1985.
"""

from numbers import Integral, Real
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import Bunch, check_random_state, check_scalar, indexable

from fastml._support.sklearn_compat import take
from fastml._support.validation import check_sparse_structure
from fastml.cluster._assessment import clusterers


def stability(
    estimator: Any,
    X: Any,
    *,
    n_resamples: int = 100,
    subsample: float | None = None,
    random_state: Any = None,
) -> Bunch:
    """Cluster X and many resamples of it, and measure how well they agree.

    Each resample is compared with the clustering of X on the rows that it holds, counted once.
    Rows with a negative label are noise: they form no cluster, and no cluster can match them.

    Parameters
    ----------
    estimator : estimator
        Anything with `fit_predict`, or a pipeline that ends in it. A clone of the whole is fitted
        to each resample.
    X : array-like or sparse matrix of shape (n_samples, n_features)
        Whatever the estimator takes. Precomputed distances are resampled along both axes.
    n_resamples : int, default=100
    subsample : float, default=None
        None is the bootstrap: `n_samples` rows, with replacement. A number between 0 and 1 draws
        that share of the rows, without replacement.
    random_state : int, RandomState instance or None, default=None
        Draws the resamples, and seeds each fit where the estimator's own `random_state` is None.

    Returns
    -------
    Bunch
        With these fields.

        labels : ndarray of shape (n_samples,)
            The clustering of X.
        clusters : ndarray of shape (n_clusters,)
            Its distinct labels, without noise.
        jaccard : ndarray of shape (n_resamples, n_clusters)
            Each cluster's Jaccard index with the most similar cluster of each resample, or NaN
            if the resample holds none of its rows.
        per_cluster : ndarray of shape (n_clusters,)
            The mean of `jaccard`. At 0.5 or less a cluster has dissolved, and from about 0.75
            it is stable.
        overall : float
            The mean adjusted Rand index, in which noise counts as one more group. It is 1 for
            full agreement, and near 0 for chance.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> from fastml.cluster import KMeans, stability
    >>> X, _ = make_blobs(200, centers=[[0, 0], [20, 0], [0, 20]], random_state=0)
    >>> stability(KMeans(3), X, random_state=0).per_cluster
    array([1., 1., 1.])
    >>> print(stability(KMeans(5), X, random_state=0).overall < 0.9)
    True
    """
    clusterers.check_clusterer(estimator)
    clusterers.check_takes_other_rows(estimator, "resamples")
    check_scalar(n_resamples, "n_resamples", Integral, min_val=1)
    if subsample is not None and not (isinstance(subsample, Real) and 0 < float(subsample) < 1):
        raise ValueError(f"subsample must be None or between 0 and 1, not {subsample!r}.")
    check_sparse_structure(X)
    (X,), random_state = indexable(X), check_random_state(random_state)
    labels = np.asarray(clusterers.seeded(estimator, random_state).fit_predict(X))
    clusters = np.unique(labels[labels >= 0])
    if not len(clusters):
        raise ValueError("The estimator marks all rows of X as noise, so no cluster can be judged.")
    if is_square := clusterers.takes_distances(estimator):
        X = X if sparse.issparse(X) else np.asarray(X)

    groups = _groups(labels)
    jaccard, rand = np.empty((n_resamples, len(clusters))), np.empty(n_resamples)
    for k in range(n_resamples):
        rows = _resample(len(labels), subsample, random_state)
        resample = X[rows][:, rows] if is_square else take(X, rows)
        found = np.asarray(clusterers.seeded(estimator, random_state).fit_predict(resample))
        is_first = np.diff(rows, prepend=-1) > 0
        both = groups[rows[is_first]], _groups(found[is_first])
        jaccard[k], rand[k] = _agreement(*both, len(clusters))
    with np.errstate(invalid="ignore"):
        per_cluster = np.nansum(jaccard, axis=0) / np.isfinite(jaccard).sum(axis=0)
    return Bunch(
        labels=labels,
        clusters=clusters,
        jaccard=jaccard,
        per_cluster=per_cluster,
        overall=float(rand.mean()),
    )


def _resample(n: int, share: float | None, random_state: np.random.RandomState) -> np.ndarray:
    """Return the numbers of the drawn rows, in rising order."""
    if share is None:
        return np.sort(random_state.randint(n, size=n))
    if (size := round(share * n)) < 2:
        raise ValueError(f"subsample={share} leaves {size} of the {n} rows, too few to cluster.")
    return np.sort(random_state.permutation(n)[:size])


def _groups(labels: np.ndarray) -> np.ndarray:
    """Number the clusters from 1, and noise as 0."""
    return np.unique(labels[labels >= 0]).searchsorted(labels, side="right")


def _agreement(ours: np.ndarray, theirs: np.ndarray, n_clusters: int) -> tuple[np.ndarray, float]:
    """Return the best Jaccard index of each of our clusters, and the adjusted Rand index."""
    our_sizes, their_sizes = np.bincount(ours, minlength=n_clusters + 1), np.bincount(theirs)
    # Only the cells that hold rows: a full table would be n x n if the clusters were tiny.
    cells, shared = np.unique(ours * len(their_sizes) + theirs, return_counts=True)
    a, b = np.divmod(cells, len(their_sizes))
    best = np.where(our_sizes > 0, 0.0, np.nan)
    np.maximum.at(best, a, (b > 0) * shared / (our_sizes[a] + their_sizes[b] - shared))

    both, our_pairs, their_pairs = (int(s @ (s - 1)) for s in (shared, our_sizes, their_sizes))
    if both == our_pairs == their_pairs:
        return best[1:], 1.0
    by_chance = our_pairs * their_pairs / (len(ours) * (len(ours) - 1))
    return best[1:], (both - by_chance) / ((our_pairs + their_pairs) / 2 - by_chance)
