"""Means, variances and scatters, merged across chunks.

Two parts' scatter is the sum of their own, and that of their means (Chan, Golub and LeVeque,
Algorithms for Computing the Sample Variance, 1983). No raw square is formed, so an offset costs
no digits.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.utils.sparsefuncs import mean_variance_axis

from fastml._support.classes.labels import Labels
from fastml._support.classes.moments import ClassMoments, class_moments, pool
from fastml._support.classes.rows import refuse_values
from fastml._support.moments import Moments, dense, mean_and_scatter
from fastml.dask._chunks import Chunk, Chunks
from fastml.dask._labels import labels_of
from fastml.decomposition._pca.centre import moments as sparse_moments


class _Part(NamedTuple):
    """A mean far from zero would lose digits, so it is measured from the part's first row."""

    n_rows: int
    origin: np.ndarray
    mean_gap: np.ndarray
    scatter: np.ndarray


def merged_scatter(chunks: Chunks, dtype: Any) -> Moments:
    """Like `mean_and_scatter`."""
    whole = chunks.reduce(_measure_scatter, _merge_scatters, dtype)
    _refuse_overflow(whole.scatter)
    return Moments(whole.origin + whole.mean_gap, whole.scatter)


def _measure_scatter(chunk: Chunk, dtype: Any) -> _Part:
    X, origin = chunk.X, dense(chunk.X[:1])[0].astype(np.float64)
    if not sparse.issparse(X):
        return _Part(len(X), origin, *mean_and_scatter(X, dtype=dtype, origin=origin))
    mean, scatter = sparse_moments(X, np.float64)
    return _Part(X.shape[0], origin, mean - origin, scatter)


@np.errstate(all="ignore")
def _merge_scatters(a: _Part, b: _Part) -> _Part:
    n_rows, gap = a.n_rows + b.n_rows, (b.origin - a.origin) + (b.mean_gap - a.mean_gap)
    scatter = a.scatter + b.scatter + np.outer(gap, gap) * (a.n_rows * b.n_rows / n_rows)
    return _Part(n_rows, a.origin, a.mean_gap + gap * (b.n_rows / n_rows), scatter)


def merged_class_moments(chunks: Chunks, classes: np.ndarray | None = None) -> ClassMoments:
    """Like `class_moments`. Without `classes`, all rows are of one, and may be sparse."""
    moments = chunks.reduce(_measure_classes, _merge_classes, classes)
    _refuse_overflow(moments.squares)
    return moments


def _measure_classes(chunk: Chunk, classes: np.ndarray | None) -> ClassMoments:
    X, weights = chunk.X, chunk.weights_or_ones()
    if classes is not None:
        return class_moments(X, labels_of(chunk, classes), weights)
    if not sparse.issparse(X):
        alike = Labels(np.zeros(1), np.zeros(len(X), np.intp), np.dtype(float))
        return class_moments(X, alike, weights)
    if not np.isfinite(X.data).all():
        refuse_values(X)
    if not (total := weights.sum()):
        return ClassMoments(np.zeros(1), *np.zeros((2, 1, X.shape[1])))
    means, variances = mean_variance_axis(X.astype(np.float64), 0, weights)
    return ClassMoments(np.array([total]), means[None], total * variances[None])


@np.errstate(all="ignore")
def _merge_classes(a: ClassMoments, b: ClassMoments) -> ClassMoments:
    return pool(ClassMoments(*map(np.array, zip(a, b, strict=True))))


def _refuse_overflow(squares: np.ndarray) -> None:
    if not np.isfinite(squares).all():
        raise ValueError("The values of X are so large that their squares overflow. Rescale X.")


def refuse_underflow(chunks: Chunks, columns: Any) -> None:
    """Make sure that columns without a variance are constant, and not just tiny."""
    extremes = np.concatenate(chunks.collect(_find_extremes, columns))
    if (extremes != extremes[0]).any():
        raise ValueError(
            "The values of X differ so little that their squares underflow. Rescale X."
        )


def _find_extremes(chunk: Chunk, columns: Any) -> np.ndarray:
    X = chunk.X[:, columns]
    if chunk.weights is not None:
        X = X[chunk.weights > 0]
    if not X.shape[0]:
        return np.empty((0, X.shape[1]))
    return np.vstack([dense(X.min(axis=0)), dense(X.max(axis=0))])
