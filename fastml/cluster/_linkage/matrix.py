"""Ward, average and complete linkage: steering the chain over a matrix of distances."""

import functools

import numpy as np

from fastml._kernels.linkage.chain import N_MERGED, WARD, Chain, new_chain, without_gaps
from fastml._kernels.linkage.lines import UNMEASURED, Matrix, Source
from fastml._kernels.linkage.matrix import drop_columns, merge_by_matrix
from fastml._kernels.spatial.metrics import EUCLIDEAN, Metric
from fastml.cluster._linkage.dendrogram import Progress, earlier_child_first, tree_of_edges
from fastml.cluster._linkage.distances import TASK_TERMS, Distances, as_tiles, require_finite
from fastml.cluster._tasks import spread
from fastml.neighbors._space import unchanged

# With more features it is quicker to measure each pair once, ahead and on all threads.
FEW_FEATURES = 24
# Dead columns are dropped when this share is left, unless the columns are few.
SHARE_LEFT, FEW_COLUMNS = 0.8, 512
_NO_SOURCE = Source(np.empty((0, 0)), np.empty((0, 0, 0)), Metric(EUCLIDEAN, None, np.empty(0)))


def link_by_matrix(distances: Distances, linkage: int, progress: Progress) -> np.ndarray:
    """Return the linkage matrix, by SciPy's arithmetic."""
    n_rows, n_features = distances.points.shape
    # Ward's update squares the distances, so they stay in the kernels' safe units.
    is_reported = linkage != WARD and distances.space.report is not unchanged
    is_lazy = not (distances.is_given or is_reported or n_features > FEW_FEATURES)
    matrix = _unmeasured(distances) if is_lazy else _measured(distances, is_reported)
    chain, rows = new_chain(n_rows), np.arange(n_rows)
    # Dropping columns from all lines of a whole matrix would cost more than it saves.
    while is_lazy and len(rows) > FEW_COLUMNS:
        merges = slice(n_rows - len(rows), n_rows - int(SHARE_LEFT * len(rows)))
        _merge_until(merges.stop, chain, matrix, _source(distances, rows), linkage, progress)
        alive = np.flatnonzero(chain.sizes)
        matrix = _narrowed(matrix, chain, linkage, alive)
        chain.pairs[merges] = rows[chain.pairs[merges]]
        chain, rows = without_gaps(chain), rows[alive]
    source = _source(distances, rows) if is_lazy else _NO_SOURCE
    _merge_until(n_rows - 1, chain, matrix, source, linkage, progress)
    chain.pairs[n_rows - len(rows) :] = rows[chain.pairs[n_rows - len(rows) :]]
    heights = distances.space.report(chain.heights) if linkage == WARD else chain.heights
    return earlier_child_first(tree_of_edges(chain.pairs, heights, n_rows))


def _merge_until(
    n_merges: int, chain: Chain, matrix: Matrix, source: Source, linkage: int, progress: Progress
) -> None:
    n_searches = 1 + TASK_TERMS // (4 * len(chain.sizes))
    while chain.counts[N_MERGED] < n_merges:
        require_finite(merge_by_matrix(chain, matrix, source, linkage, n_merges, n_searches))
        progress(chain.counts[N_MERGED])


def _source(distances: Distances, rows: np.ndarray) -> Source:
    points = distances.points[rows]
    return Source(points, as_tiles(points), distances.metric)


def _unmeasured(distances: Distances) -> Matrix:
    lines, n = distances.empty_matrix(), distances.n_rows
    n_seen, name_at, n_used = np.zeros(n, np.int64), np.zeros(n, np.int64), np.zeros(1, np.int64)
    return Matrix(lines, n_seen, np.full(n, UNMEASURED), np.arange(n), name_at, n_used)


def _measured(distances: Distances, is_reported: bool) -> Matrix:
    lines, n = distances.matrix(is_reported), distances.n_rows
    np.fill_diagonal(lines, np.inf)
    places, line_at, name_at = np.arange(n), np.arange(n), np.arange(n)
    return Matrix(lines, np.zeros(n, np.int64), places, line_at, name_at, np.array([n]))


def _narrowed(matrix: Matrix, chain: Chain, linkage: int, alive: np.ndarray) -> Matrix:
    """Keep the columns of the clusters that are alive, which become their new names."""
    names = matrix.name_at[: matrix.n_used[0]]
    task = functools.partial(drop_columns, chain, matrix, linkage, alive)
    spread(task, len(names), 4 * len(names) * len(alive))
    names[:] = alive.searchsorted(names)
    return matrix._replace(n_seen=matrix.n_seen[alive], places=matrix.places[alive])
