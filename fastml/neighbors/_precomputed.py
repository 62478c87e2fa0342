"""Distances that the user computed: a dense matrix, or a sparse graph that lists some of them."""

import warnings
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.exceptions import EfficiencyWarning
from sklearn.utils import check_array
from sklearn.utils.validation import validate_data

from fastml._support.validation import check_sparse_structure
from fastml.neighbors._queries import Packed


def validate_training_distances(estimator: Any, X: Any, *y: Any, **options: Any) -> Any:
    """Like `validate`, which would sort a graph by column where it is wanted by distance."""
    check_sparse_structure(X)
    return validate_data(estimator, X, *y, **options)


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
    return _in_order(X) if sparse.issparse(X) else X


def _in_order(graph: Any) -> Any:
    """Return the graph with each row's entries by distance and then by column."""
    distances, columns, starts = graph.data, graph.indices, graph.indptr
    is_late, is_late_tie = np.zeros((2, len(distances) + 1), bool)
    is_late[1:-1] = distances[1:] < distances[:-1]
    is_late_tie[1:-1] = (distances[1:] == distances[:-1]) & (columns[1:] < columns[:-1])
    is_late[starts] = is_late_tie[starts] = False
    if is_late.any():
        warnings.warn(
            "Precomputed sparse input was not sorted by row values. To avoid this warning, sort it "
            "once with sort_graph_by_row_values(graph, warn_when_not_sorted=False).",
            EfficiencyWarning,
            stacklevel=2,
        )
    elif not is_late_tie.any():
        return graph
    owners = np.repeat(np.arange(graph.shape[0]), np.diff(starts))
    moved = np.flatnonzero(np.isin(owners, owners[(is_late | is_late_tie)[:-1]], kind="table"))
    order = moved[np.lexsort((columns[moved], distances[moved], owners[moved]))]
    graph = graph.copy()
    graph.data[moved], graph.indices[moved] = distances[order], columns[order]
    return graph


def k_nearest_in_graph(graph: Any, k: int, leave_self_out: bool) -> tuple[np.ndarray, np.ndarray]:
    """Read the first k entries of each row of a checked graph."""
    if (fewest := np.diff(graph.indptr).min()) < k + leave_self_out:
        raise ValueError(
            f"{k + leave_self_out} neighbors per samples are required, but some samples have only "
            f"{fewest} neighbors in the precomputed graph. Ask for fewer, or compute more."
        )
    entries = graph.indptr[:-1, None] + np.arange(k + leave_self_out)
    if leave_self_out:
        entries = entries[:, :-1] + (np.arange(k) >= _place_of_self(graph, entries)[:, None])
    distances, rows = graph.data.take(entries), graph.indices.take(entries)
    return distances.astype(np.float64, copy=False), rows.astype(np.int64, copy=False)


def _place_of_self(graph: Any, entries: np.ndarray) -> np.ndarray:
    """As in scikit-learn, a row that does not list itself takes its first neighbour for itself.

    If all its neighbours tie, it takes the last, so that ties still go to the lower row.
    """
    is_self = graph.indices.take(entries) == np.arange(len(entries))[:, None]
    all_tie = graph.data[entries[:, 0]] == graph.data[entries[:, -1]]
    is_self[:, -1] |= all_tie
    return is_self.argmax(axis=1)


def within_radius_in_graph(graph: Any, radii: np.ndarray, leave_self_out: bool) -> list[Packed]:
    """Keep the entries of a checked graph that are up to each row's radius."""
    queries, counts = np.arange(graph.shape[0]), np.diff(graph.indptr)
    is_kept = graph.data <= np.repeat(radii, counts)
    if leave_self_out:
        is_kept &= graph.indices != np.repeat(queries, counts)
    whole = Packed(queries, counts, graph.data.astype(np.float64), graph.indices.astype(np.int64))
    return [whole.keeping(is_kept)]
