"""Choosing the method that builds the tree, by the linkage, the metric and the shape of X."""

from typing import Any

import numpy as np

from fastml._kernels.linkage.chain import AVERAGE, COMPLETE, WARD
from fastml._kernels.spatial.metrics import CHEBYSHEV
from fastml._support.validation import is_finite
from fastml.cluster._linkage.columns import between_long_rows
from fastml.cluster._linkage.connectivity import connected_edges
from fastml.cluster._linkage.constrained import link_along, link_single_along
from fastml.cluster._linkage.dendrogram import Progress, earlier_child_first, unheard
from fastml.cluster._linkage.distances import Distances, require_finite
from fastml.cluster._linkage.matrix import link_by_matrix
from fastml.cluster._linkage.single import link_all_pairs, link_by_kd_tree, link_by_neighbours
from fastml.cluster._linkage.ward import link_by_shortlists, link_centroids

LINKAGES = {"ward": WARD, "average": AVERAGE, "complete": COMPLETE}
# Up to so many rows Ward's linkage takes a matrix, whose rounding breaks ties as SciPy's does.
FEW_ROWS = 2048
# Up to so many features it searches a kd-tree, and with more it keeps shortlists.
FEW_FEATURES = 20
# Single linkage takes a kd-tree if there are so many rows, and so many for each corner of a box.
ROWS_FOR_TREE, ROWS_PER_CORNER = 2048, 16
# It starts from the neighbours of each row from so many features on, under these metrics.
MANY_FEATURES = 64
_SHORTLISTED_METRICS = ("correlation", "cosine", "euclidean", "l2", "minkowski", "sqeuclidean")
# scikit-learn leaves single linkage under these to SciPy, which orders the two children.
_SCIPY_METRICS = ("correlation", "cosine", "precomputed", "sqeuclidean")


def build_tree(
    X: np.ndarray,
    connectivity: Any,
    linkage: str,
    metric: str,
    progress: Progress = unheard,
) -> tuple[np.ndarray, int]:
    """Return the whole linkage matrix of validated rows, and the components of their graph."""
    with np.errstate(over="ignore"):  # the error below says it better
        distances, n_components = _distances(X, metric, needs_all=connectivity is None), 1
        if connectivity is not None:
            pairs, n_components = connected_edges(connectivity, distances)
            if linkage == "single":
                tree = link_single_along(pairs, distances)
            else:
                tree = link_along(pairs, distances, LINKAGES[linkage], progress)
        elif linkage == "single":
            tree = _link_single(X, metric, distances, progress)
            tree = earlier_child_first(tree) if metric in _SCIPY_METRICS else tree
        elif linkage == "ward" and len(X) > FEW_ROWS and not _is_wide(distances):
            link = link_centroids if X.shape[1] <= FEW_FEATURES else link_by_shortlists
            tree = link(distances, progress)
        else:
            tree = link_by_matrix(distances, LINKAGES[linkage], progress)
    require_finite(is_finite(tree[:, 2]))
    return tree, n_components


def _distances(X: np.ndarray, metric: str, needs_all: bool) -> Distances:
    matrix = between_long_rows(X, metric) if needs_all else None
    return Distances(X, metric) if matrix is None else Distances(matrix, "precomputed")


def _link_single(
    X: np.ndarray, metric: str, distances: Distances, progress: Progress
) -> np.ndarray:
    n_rows, n_features = distances.points.shape
    has_boxes = not distances.is_given and distances.metric.kind <= CHEBYSHEV
    if has_boxes and n_rows >= max(ROWS_FOR_TREE, ROWS_PER_CORNER << n_features):
        return link_by_kd_tree(distances, progress)
    if _is_wide(distances):  # as given distances are
        return link_all_pairs(distances, True, progress)
    if metric in _SHORTLISTED_METRICS and n_features >= MANY_FEATURES and n_rows > FEW_ROWS:
        return link_by_neighbours(X, metric, distances, progress)
    return link_all_pairs(distances, False, progress)


def _is_wide(distances: Distances) -> bool:
    """Tell whether a matrix is no larger than the copy of X that the other methods make."""
    n_rows, n_features = distances.points.shape
    return n_rows <= n_features
