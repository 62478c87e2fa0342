"""Choosing the number of clusters, by the silhouette and by the gap statistic."""

import contextlib
from numbers import Integral, Real
from typing import Any

import numpy as np
import sklearn.metrics
from scipy import sparse
from sklearn.pipeline import make_pipeline
from sklearn.utils import Bunch, check_array, check_random_state, check_scalar

from fastml._support.fallback import falling_back
from fastml._support.validation import check_sparse_structure
from fastml.cluster._assessment import clusterers
from fastml.cluster._assessment.dispersion import Dispersion
from fastml.cluster._assessment.gap import ReferenceBox, first_within_one_error, gap_and_error
from fastml.metrics import silhouette_score
from fastml.neighbors._metrics import uncovered_metric


def select_n_clusters(
    estimator: Any,
    X: Any,
    n_clusters: Any = range(1, 11),
    *,
    metric: Any = "euclidean",
    metric_params: dict[str, Any] | None = None,
    power: float | str = "auto",
    n_references: int = 20,
    reference: str = "pca",
    sample_size: int | None = None,
    random_state: Any = None,
) -> Bunch:
    """Cluster X with each count, and score it by dispersion, silhouette and the gap statistic.

    Parameters
    ----------
    estimator : estimator
        A clusterer with `n_clusters`, a mixture with `n_components`, or a pipeline that ends in
        one. It is cloned. A pipeline's earlier steps are fitted once, and their output takes the
        place of X. Hierarchical clustering builds one tree for all counts.
    X : array-like or sparse matrix of shape (n_samples, n_features)
    n_clusters : sequence of int, default=range(1, 11)
        The counts to try, each below `n_samples`. They are sorted.
    metric : str or callable, default="euclidean"
        The distance of the dispersion and the silhouette. The estimator keeps its own. With
        "precomputed", X holds the distances, and `n_references` must be 0.
    metric_params : dict, default=None
    power : float or "auto", default="auto"
        The dispersion adds up distances to this power. "auto" squares Euclidean distances, which
        gives the inertia of k-means, and leaves all others as they are.
    n_references : int, default=20
        How many uniform data sets are clustered for the gap. 0 leaves the gap out.
    reference : {"pca", "uniform"}, default="pca"
        They fill the box around X along its principal axes, or along its features.
    sample_size : int, default=None
        The silhouette takes O(n^2) time. With this it scores only so many rows, the same ones
        for each count.
    random_state : int, RandomState instance or None, default=None
        Draws the references and the sample, and seeds the estimator where its own
        `random_state` is None.

    Returns
    -------
    Bunch
        With these fields.

        n_clusters : ndarray of shape (n_counts,)
            The counts, sorted.
        dispersion : ndarray of shape (n_counts,)
            The sum over clusters of all their pairs' distances, divided by the cluster's size.
        silhouette : ndarray of shape (n_counts,)
            NaN where there is one cluster.
        gap, gap_error : ndarray of shape (n_counts,)
            The references' mean log dispersion less that of X, and its standard error. NaN
            without references.
        best_by_silhouette : int or None
            The count with the highest silhouette, if any has one.
        best_by_gap : int or None
            The smallest count whose gap is at least the next one's less that one's error. If
            there is none it is the largest count, so try larger ones. None without references.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> from fastml.cluster import KMeans, select_n_clusters
    >>> X, _ = make_blobs(200, centers=[[0, 0], [9, 0], [0, 9]], random_state=0)
    >>> scores = select_n_clusters(KMeans(), X, range(1, 6), random_state=0)
    >>> scores.best_by_gap, scores.best_by_silhouette
    (3, 3)
    >>> scores.silhouette.round(2)[:3]
    array([ nan, 0.61, 0.79])
    """
    clusterers.check_clusterer(estimator)
    *preparation, clusterer = clusterers.steps_of(estimator)
    clusterers.count_parameter(clusterer)
    _check_options(power, n_references, reference, sample_size)
    _check_metric(clusterer, metric, n_references)
    if n_references:
        clusterers.check_takes_other_rows(clusterer, "the references of the gap")
    random_state, parameters = check_random_state(random_state), dict(metric_params or {})
    check_sparse_structure(X)
    if preparation:
        X = clusterers.seeded(make_pipeline(*preparation), random_state).fit_transform(X)
    X = _checked_rows(X, metric)
    counts = _checked_counts(n_clusters, X.shape[0])

    cause = uncovered_metric(metric, parameters)
    score = sklearn.metrics.silhouette_score if cause else silhouette_score
    name = select_n_clusters.__name__
    with falling_back(select_n_clusters, name, cause) if cause else contextlib.nullcontext():
        within = Dispersion(X, metric, parameters, power)
        box = ReferenceBox(X, reference == "pca") if n_references else None
        sample, sampled = _sample(X, metric, sample_size, random_state)
        dispersion, silhouette, gap, error = np.full((4, len(counts)), np.nan)
        for k, labels in enumerate(clusterers.clusterings(clusterer, X, counts, random_state)):
            dispersion[k] = within.of(X, labels)
            if 1 < len(np.unique(labels[sample])) < sampled.shape[0]:
                silhouette[k] = score(sampled, labels[sample], metric=metric, **parameters)
        if box:
            expected = np.empty((n_references, len(counts)))
            for row in expected:
                rows = box.draw(random_state)
                found = clusterers.clusterings(clusterer, rows, counts, random_state)
                row[:] = [within.of(rows, labels) for labels in found]
            gap, error = gap_and_error(dispersion, expected)
    has_silhouette = not np.isnan(silhouette).all()
    return Bunch(
        n_clusters=counts,
        dispersion=dispersion,
        silhouette=silhouette,
        gap=gap,
        gap_error=error,
        best_by_silhouette=int(counts[np.nanargmax(silhouette)]) if has_silhouette else None,
        best_by_gap=int(counts[first_within_one_error(gap, error)]) if box else None,
    )


def _check_options(power: Any, n_references: Any, reference: Any, sample_size: Any) -> None:
    if power != "auto" and not (isinstance(power, Real) and 0 < float(power) < np.inf):
        raise ValueError(f'power must be "auto" or a positive number, not {power!r}.')
    check_scalar(n_references, "n_references", Integral, min_val=0)
    if reference not in ("pca", "uniform"):
        raise ValueError(f'reference must be "pca" or "uniform", not {reference!r}.')
    if sample_size is not None:
        check_scalar(sample_size, "sample_size", Integral, min_val=3)


def _check_metric(clusterer: Any, metric: Any, n_references: int) -> None:
    if not (isinstance(metric, str) or callable(metric)):
        raise TypeError(f"metric must be a name or a function, not {metric!r}.")
    if clusterers.takes_distances(clusterer) != (metric == "precomputed"):
        raise ValueError(
            'X holds either rows or distances, so metric="precomputed" must be set both here and '
            "in the estimator, or in neither."
        )
    if metric == "precomputed" and n_references:
        raise ValueError(
            "The gap statistic draws rows in the range of the features, which precomputed "
            "distances lack. Leave it out with n_references=0."
        )


def _checked_rows(X: Any, metric: Any) -> Any:
    X = check_array(
        X,
        accept_sparse="csr",
        ensure_all_finite="allow-nan" if metric == "nan_euclidean" else True,
        ensure_non_negative=metric == "precomputed",
        ensure_min_samples=2,
        input_name="X",
    )
    if metric == "precomputed" and X.shape[0] != X.shape[1]:
        raise ValueError(f"A precomputed matrix must be square, but its shape is {X.shape}.")
    return sparse.csr_array(X) if sparse.issparse(X) else X


def _checked_counts(n_clusters: Any, n_samples: int) -> np.ndarray:
    counts = np.asarray(list(n_clusters) if np.iterable(n_clusters) else n_clusters)
    if counts.ndim != 1 or counts.dtype.kind not in "iu" or not counts.size:
        raise ValueError(
            f"n_clusters must list whole numbers, as range(1, 11) does. Got {n_clusters!r}."
        )
    if counts.min() < 1 or counts.max() >= n_samples:
        raise ValueError(
            f"Each of n_clusters must be from 1 to n_samples - 1 = {n_samples - 1}, but they run "
            f"from {counts.min()} to {counts.max()}."
        )
    return np.unique(counts).astype(np.int64)


def _sample(
    X: Any, metric: Any, size: int | None, random_state: np.random.RandomState
) -> tuple[Any, Any]:
    """Return the rows that the silhouette scores, as an index and as data."""
    # Drawn even if unused, so that asking for a sample changes none of the other scores.
    own_state = np.random.RandomState(random_state.randint(np.iinfo(np.int32).max))
    if size is None or size >= X.shape[0]:
        return slice(None), X
    rows = own_state.permutation(X.shape[0])[:size]
    return rows, X[np.ix_(rows, rows)] if metric == "precomputed" else X[rows]
