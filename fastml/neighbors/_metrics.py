"""scikit-learn's metric names, in terms of the few distances that the kernels measure."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from fastml._kernels.spatial import metrics
from fastml._kernels.spatial.embedding import project_rows, scale_to_unit_length
from fastml._kernels.spatial.metrics import Metric
from fastml._support.threads import run_blocks
from fastml.neighbors._space import Space, as_floats, in_safe_units, sample_rows, with_values


def _metric(kind: int, X: Any, p: float = 2.0) -> Metric:
    """Sparse rows, which may have billions of columns, have one scale for all."""
    return Metric(kind, float(p), np.ones(1 if sparse.issparse(X) else X.shape[1]))


def _per_feature(values: Any, name: str, n_features: int) -> np.ndarray:
    values = np.array(values, np.float64)
    if values.shape != (n_features,):
        raise ValueError(
            f"The metric parameter {name} must have one value for each of the {n_features} "
            f"features, but its shape is {values.shape}."
        )
    if not (np.isfinite(values) & (values >= 0)).all():
        raise ValueError(f"{name} cannot contain negative weights, NaN or infinity.")
    return values


def _euclidean(X: Any) -> Space:
    return _minkowski(X, 2)


def _manhattan(X: Any) -> Space:
    return _minkowski(X, 1)


def _chebyshev(X: Any) -> Space:
    return _minkowski(X, np.inf)


def _sqeuclidean(X: Any) -> Space:
    return in_safe_units(X, Space(_metric(metrics.SQUARES, X)), power=2)


def _minkowski(X: Any, p: float = 2, w: Any = None) -> Space:
    if p is None or not p > 0:
        raise ValueError(f"p must be greater than 0 for the Minkowski metric, not {p}.")
    kinds = {1: metrics.MANHATTAN, 2: metrics.EUCLIDEAN, np.inf: metrics.CHEBYSHEV}
    metric = _metric(kinds.get(p, metrics.POWERS), X, p)
    if w is not None:
        w = _per_feature(w, "w", X.shape[1])
        metric = metric._replace(scales=np.where(w > 0, w ** (1 / p), 0.0))
    if metric.kind == metrics.POWERS:
        space = Space(metric, as_floats, lambda total: total ** (1 / p), lambda d: d**p)
        return in_safe_units(X, space)
    return in_safe_units(X, Space(metric)) if p == 2 else Space(metric)


def _seuclidean(X: Any, V: Any = None) -> Space:
    V = np.var(X, axis=0, ddof=1, dtype=np.float64) if V is None else V
    V = _per_feature(V, "V", X.shape[1])
    if not V.all():
        raise ValueError(f"The seuclidean metric divides by V, and V[{V.argmin()}] is zero.")
    return in_safe_units(X, Space(Metric(metrics.EUCLIDEAN, 2.0, 1 / np.sqrt(V))))


def _mahalanobis(X: Any, V: Any = None, VI: Any = None) -> Space:
    n_features = X.shape[1]
    if VI is None:
        try:
            VI = np.linalg.inv(np.atleast_2d(np.cov(X, rowvar=False) if V is None else V))
        except np.linalg.LinAlgError as error:
            message = f"The mahalanobis metric cannot invert the covariance V: {error}."
            raise np.linalg.LinAlgError(message) from None
    VI = np.asarray(VI, np.float64)
    if VI.shape != (n_features, n_features) or not np.isfinite(VI).all():
        raise ValueError(f"V/VI must be square, finite and of size {n_features}, not {VI.shape}.")
    # With a unit diagonal, features in very different units do not drown each other.
    units = np.sqrt(np.where(VI.diagonal() > 0, VI.diagonal(), 1.0))
    eigenvalues, axes = np.linalg.eigh((VI + VI.T) / 2 / units / units[:, None])
    whitening = np.ascontiguousarray(units[:, None] * axes * np.sqrt(abs(eigenvalues)))
    origin = np.median(np.asarray(sample_rows(X, 64), np.float64), axis=0)

    def whiten(rows: np.ndarray) -> np.ndarray:
        white = np.zeros(rows.shape)

        def block(start: int, stop: int) -> None:
            centred = np.subtract(rows[start:stop], origin, order="C", dtype=np.float64)
            project_rows(centred, whitening, white[start:stop])

        run_blocks(block, len(rows), max(1, 2**24 // whitening.size))
        return white

    if eigenvalues[0] > -1e-12 * abs(eigenvalues[-1]):
        return Space(_metric(metrics.EUCLIDEAN, X), whiten)
    # Not a metric, but scikit-learn takes it, and it may be positive on the data at hand.
    signed = Metric(metrics.SIGNED_SQUARES, 2.0, np.sign(eigenvalues))
    return Space(signed, whiten, _root_of_signed_squares, np.square)


def _root_of_signed_squares(totals: np.ndarray) -> np.ndarray:
    if (totals < 0).any():
        raise ValueError("A squared distance is negative: V or VI is not positive semi-definite.")
    return np.sqrt(totals)


def unit_rows(X: Any) -> Any:
    if sparse.issparse(X):
        X = with_values(X, X.data.astype(np.float64))
        scale_to_unit_length(X.data, X.indptr.astype(np.int64))
        return X
    X = np.array(X, np.float64, order="C")
    values, starts = X.reshape(-1), np.arange(len(X) + 1) * X.shape[1]
    block = max(1, 2**20 // X.shape[1])
    run_blocks(lambda a, b: scale_to_unit_length(values, starts[a : b + 1]), len(X), block)
    return X


def _cosine(X: Any) -> Space:
    return Space(_metric(metrics.COSINE, X), unit_rows)


def _correlation(X: Any) -> Space:
    def centred_unit_rows(rows: np.ndarray) -> np.ndarray:
        # Taking a row's own value off first leaves a constant row exactly zero.
        rows = np.subtract(rows, rows[:, :1], order="C", dtype=np.float64)
        rows -= rows.mean(axis=1, keepdims=True)
        return unit_rows(rows)

    return replace(_cosine(X), embed=centred_unit_rows)


def _haversine(X: Any) -> Space:
    """The angle between two places grows with the straight chord through the sphere."""
    if X.shape[1] != 2:
        raise ValueError("Haversine distance only valid in 2 dimensions: latitude and longitude.")

    def on_sphere(rows: np.ndarray) -> np.ndarray:
        latitude, longitude = np.array(rows.T, np.float64, order="C")
        ring = np.cos(latitude)
        return np.column_stack(
            [ring * np.cos(longitude), ring * np.sin(longitude), np.sin(latitude)]
        )

    return Space(
        Metric(metrics.EUCLIDEAN, 2.0, np.ones(3)),
        on_sphere,
        lambda chord: 2 * np.arcsin(np.minimum(chord / 2, 1.0)),
        lambda angle: np.where(angle < np.pi, 2 * np.sin(np.minimum(angle, np.pi) / 2), np.inf),
    )


def _hamming(X: Any, w: Any = None) -> Space:
    weights = np.ones(X.shape[1]) if w is None else _per_feature(w, "w", X.shape[1])
    if not (total := weights.sum()):
        raise ValueError("The weights w of the hamming metric cannot all be zero.")
    metric = Metric(metrics.HAMMING, 1.0, weights)
    return Space(metric, as_floats, lambda count: count / total, lambda share: share * total)


def _jaccard(X: Any) -> Space:
    return Space(_metric(metrics.JACCARD, X), lambda r: (r != 0).astype("f4", order="C"))


def _nan_euclidean(
    X: Any, squared: bool = False, missing_values: Any = np.nan, copy: bool = True
) -> Space:
    def embed(rows: np.ndarray) -> np.ndarray:
        if np.isnan(missing_values):
            return as_floats(rows)
        return as_floats(np.where(rows == missing_values, np.nan, rows))

    power = 2 if squared else 1
    space = Space(
        _metric(metrics.NAN_EUCLIDEAN, X),
        embed,
        # Rows with no feature in common are ranked as infinitely far, and reported as NaN.
        lambda result: np.where(result < np.inf, result**power, np.nan),
        lambda distance: distance ** (1 / power),
    )
    return in_safe_units(X, space, power)


# Each takes the training rows, and the metric's parameters by name.
SPACES: dict[str, Callable[..., Space]] = {
    **dict.fromkeys(["euclidean", "l2"], _euclidean),
    **dict.fromkeys(["manhattan", "cityblock", "l1"], _manhattan),
    **dict.fromkeys(["chebyshev", "infinity"], _chebyshev),
    **dict.fromkeys(["minkowski", "p"], _minkowski),
    "sqeuclidean": _sqeuclidean,
    "seuclidean": _seuclidean,
    "mahalanobis": _mahalanobis,
    "cosine": _cosine,
    "correlation": _correlation,
    "haversine": _haversine,
    "hamming": _hamming,
    "jaccard": _jaccard,
    "nan_euclidean": _nan_euclidean,
}


SPARSE_METRICS = ("cityblock", "cosine", "euclidean", "l1", "l2", "manhattan")


def uncovered_metric(metric: Any, params: Mapping[str, Any] | None) -> str | None:
    """Name what the kernels lack for a metric and its parameters, if anything."""
    if not isinstance(metric, str):
        return "a callable metric"
    if metric == "precomputed":
        return None
    if metric not in SPACES:
        return f"the metric {metric!r}"
    for name in params or ():
        if name not in list(inspect.signature(SPACES[metric]).parameters)[1:]:
            return f"the parameter {name!r} of the metric {metric!r}"
    return None


def make_space(
    metric: str, params: Mapping[str, Any] | None, X: Any, allow_indefinite: bool = False
) -> Space:
    """Return the space of a covered metric for the validated training rows X."""
    space = SPACES[metric](X, **(params or {}))
    if space.metric.kind == metrics.SIGNED_SQUARES and not allow_indefinite:
        raise ValueError("The mahalanobis metric needs a positive semi-definite V or VI.")
    return space
