"""NearestNeighbors."""

import itertools
from typing import Any, Self

import numpy as np
import sklearn.neighbors
from sklearn.utils.validation import check_is_fitted

from fastml._support.estimator import KernelEstimator, computes, fits
from fastml._support.sklearn_compat.neighbors import training_rows
from fastml.neighbors._base import COMMON_PARAMETERS, NeighborsModel, check_graph_mode
from fastml.neighbors._precomputed import within_radius_in_graph
from fastml.neighbors._queries import within_radius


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
        distances, rows = self._within(X, radius, sort_results)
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
        distances, rows = self._within(X, radius, sort_results and mode == "distance")
        starts = np.cumsum([0, *map(len, rows)])
        return self._graph(mode, np.concatenate(distances), np.concatenate(rows), starts)

    def _within(self, X: Any, radius: Any, by_distance: bool) -> tuple[np.ndarray, np.ndarray]:
        """Return each query's array of distances, and its array of rows."""
        X = self._checked_queries(X)
        queries = training_rows(self) if X is None else X
        radii = _checked_radii(self.radius if radius is None else radius, queries.shape[0])
        if self._is_graph(queries):
            parts = within_radius_in_graph(queries, radii, X is None)
        else:
            parts = within_radius(self._index, X, radii, by_distance)
        distances, rows = np.empty(len(radii), object), np.empty(len(radii), object)
        for part in parts:
            distances[part.queries] = _split(self._in_dtype_for(X, part.distances), part.counts)
            rows[part.queries] = _split(part.rows, part.counts)
        return distances, rows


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
