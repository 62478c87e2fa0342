"""NearestNeighbors."""

import itertools
from typing import Any, Self

import numpy as np
import sklearn.neighbors
from sklearn.utils.validation import check_is_fitted

from fastml._support.device import on_host
from fastml._support.estimator import KernelEstimator, computes, fits
from fastml._support.sklearn_compat.neighbors import training_rows
from fastml.neighbors._base import COMMON_PARAMETERS, NeighborsModel, check_graph_mode
from fastml.neighbors._precomputed import within_radius_in_graph
from fastml.neighbors._queries import Packed, within_radius


class NearestNeighbors(NeighborsModel, KernelEstimator, sklearn.neighbors.NearestNeighbors):
    """Exact k-nearest and radius searches.

    Parameters and attributes are those of `sklearn.neighbors.NearestNeighbors`. Distances come
    from direct differences in float64, and equal ones go by row number. fastml chooses how to
    search: `algorithm` is a hint, `leaf_size` is not used, and neither changes an answer.

    Examples
    --------
    >>> from fastml.neighbors import NearestNeighbors
    >>> model = NearestNeighbors(n_neighbors=2).fit([[0, 0], [3, 4], [0, 1], [1, 0]])
    >>> model.kneighbors([[0, 0]])
    (array([[0., 1.]]), array([[0, 2]]))
    >>> model.radius_neighbors([[0, 0]], radius=1, return_distance=False)[0]
    array([0, 2, 3])
    """

    _known_parameters = f"{COMMON_PARAMETERS} radius"

    @fits
    def fit(self, X: Any, y: Any = None) -> Self:
        """Keep the rows to search or, with `metric="precomputed"`, their distances."""
        self._fit_rows(X)
        return self

    @computes
    def radius_neighbors(
        self,
        X: Any = None,
        radius: Any = None,
        return_distance: bool = True,
        sort_results: bool = False,
    ) -> Any:
        """Find the training rows within a radius of each query, the boundary included.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_queries, n_features), default=None
            As for `kneighbors`.
        radius : float or array-like of shape (n_queries,), default=None
            None takes the estimator's own.
        return_distance : bool, default=True
        sort_results : bool, default=False
            Order each query's neighbours by distance, instead of by row number.

        Returns
        -------
        distances : ndarray of n_queries arrays, if `return_distance`
        rows : ndarray of n_queries arrays
        """
        check_is_fitted(self)
        if sort_results and not return_distance:
            raise ValueError("return_distance must be True if sort_results is True.")
        n_queries, parts = self._within(X, radius, sort_results, return_distance)
        distances, rows = np.empty(n_queries, object), np.empty(n_queries, object)
        for part in parts:
            rows[part.queries] = _split(part.rows, part.counts)
            if return_distance:
                distances[part.queries] = _split(part.distances, part.counts)
        return (distances, rows) if return_distance else rows

    @computes
    def radius_neighbors_graph(
        self,
        X: Any = None,
        radius: Any = None,
        mode: str = "connectivity",
        sort_results: bool = False,
    ) -> Any:
        """Return `radius_neighbors` as a CSR matrix of ones, or of distances, by `mode`."""
        check_is_fitted(self)
        check_graph_mode(mode)
        with_distances = mode == "distance"
        n_queries, parts = self._within(X, radius, sort_results and with_distances, with_distances)
        return self._graph(mode, *_in_query_order(parts, n_queries, with_distances))

    def _within(
        self, X: Any, radius: Any, by_distance: bool, with_distances: bool
    ) -> tuple[int, list[Packed]]:
        """Return the number of queries, and their neighbours. A query's last part counts."""
        X = on_host(self._checked_queries(X))
        queries = training_rows(self) if X is None else X
        radii = _checked_radii(self.radius if radius is None else radius, queries.shape[0])
        if self._is_graph(queries):
            parts = within_radius_in_graph(queries, radii, X is None)
        else:
            parts = within_radius(self._index, X, radii, by_distance, with_distances)
        return len(radii), [p._replace(distances=self._in_dtype_for(X, p.distances)) for p in parts]


def _in_query_order(
    parts: list[Packed], n_queries: int, with_distances: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return distances, rows and each query's start in them, as in a CSR matrix. Empty `parts`."""
    starts = np.zeros(n_queries + 1, np.int64)
    for part in parts:
        starts[part.queries + 1] = part.counts
    starts = starts.cumsum()
    distances = np.empty(starts[-1] * with_distances, parts[0].distances.dtype)
    rows = np.empty(starts[-1], np.int64)
    while parts:
        part = parts.pop()  # which frees its memory as the graph fills
        shifts = starts[part.queries] - (part.counts.cumsum() - part.counts)
        places = np.repeat(shifts, part.counts) + np.arange(len(part.rows))
        rows[places] = part.rows
        if with_distances:
            distances[places] = part.distances
    return distances, rows, starts


def _checked_radii(radius: Any, n_queries: int) -> np.ndarray:
    radii = np.asarray(radius, np.float64)
    if not (radii >= 0).all():
        raise ValueError(f"radius == {radius}, must be >= 0.")
    if radii.size != 1 and radii.shape != (n_queries,):
        raise ValueError(f"radius must be one number, or one for each of the {n_queries} queries.")
    return np.broadcast_to(radii.ravel(), n_queries)


def _split(values: np.ndarray, counts: np.ndarray) -> np.ndarray:
    runs = itertools.pairwise([0, *counts.cumsum().tolist()])
    return np.fromiter((values[start:stop] for start, stop in runs), object, len(counts))
