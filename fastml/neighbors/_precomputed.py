"""Distances that the user computed: a dense matrix, or a sparse graph that lists some of them."""

import warnings
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.exceptions import EfficiencyWarning
from sklearn.utils import check_array

from fastml._support.validation import check_sparse_structure


def check_distances(X: Any, n_training_rows: int | None, estimator: type) -> Any:
    """Validate the distances of queries or, without `n_training_rows`, of the training rows."""
    if sparse.issparse(X) and X.format not in ("csr", "csc", "coo", "lil"):
        raise TypeError(
            f"Sparse matrix in {X.format!r} format is not supported due to its handling of "
            "explicit zeros"
        )
    check_sparse_structure(X)
    name = "precomputed distance matrix" if sparse.issparse(X) else "X"
    X = check_array(X, accept_sparse="csr", ensure_non_negative=True, input_name=name)
    if n_training_rows is None and X.shape[0] != X.shape[1]:
        raise ValueError(
            f"Precomputed matrix must be square. Input is a {X.shape[0]}x{X.shape[1]} matrix."
        )
    if n_training_rows not in (None, X.shape[1]):
        raise ValueError(
            f"X has {X.shape[1]} features, but {estimator.__name__} is expecting {n_training_rows} "
            "features as input: precomputed distances need a column for each training row."
        )
    return _sorted_by_distance(X) if sparse.issparse(X) else X


def _sorted_by_distance(graph: Any) -> Any:
    """scikit-learn's estimators rely on this order when they are fitted on one of ours."""
    owners = np.repeat(np.arange(graph.shape[0]), np.diff(graph.indptr))
    if not ((graph.data[1:] < graph.data[:-1]) & (owners[1:] == owners[:-1])).any():
        return graph
    warnings.warn(
        "Precomputed sparse input was not sorted by row values. To avoid this warning, sort it "
        "once with sort_graph_by_row_values(graph, warn_when_not_sorted=False).",
        EfficiencyWarning,
        stacklevel=2,
    )
    order = np.lexsort((graph.data, owners))
    return type(graph)((graph.data[order], graph.indices[order], graph.indptr), graph.shape)


def require_neighbors(graph: Any, k: int) -> None:
    if (fewest := np.diff(graph.indptr).min()) < k:
        raise ValueError(
            f"{k} neighbors per samples are required, but some samples have only {fewest} "
            "neighbors in the precomputed graph. Ask for fewer, or compute a graph with more."
        )


def drop_unlisted_self(distances: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Take each training row out of its own neighbours in a graph.

    As in scikit-learn, a row that does not list itself loses its first neighbour instead. If all
    its neighbours tie, it loses the last, so that ties still go to the lower row.
    """
    is_dropped = rows == np.arange(len(rows))[:, None]
    stand_in = np.where(distances[:, 0] == distances[:, -1], rows.shape[1] - 1, 0)
    dropped = np.where(is_dropped.any(axis=1), is_dropped.argmax(axis=1), stand_in)
    is_kept = np.arange(rows.shape[1]) != dropped[:, None]
    return distances[is_kept].reshape(len(rows), -1), rows[is_kept].reshape(len(rows), -1)
