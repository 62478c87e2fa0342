"""The silhouette's sums from rows and a metric, with each pair measured once.

The rows are sorted by cluster and cut into panels. A task takes two panels and updates the tallies
of both. The tasks (a, b) with the same a + b share no panel, so they can run side by side, and as
the sum rises each panel meets the others in order.
"""

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from fastml._kernels.primitives.machine import aligned_zeros
from fastml._kernels.silhouette.panels import tally_panels
from fastml._kernels.silhouette.tally import Tally, tally_block
from fastml._kernels.spatial import metrics
from fastml._kernels.spatial.tiles import QUERY_GROUP, empty_tiles, fill_tiles
from fastml._support.config import thread_count
from fastml._support.threads import one_blas_thread, run_tasks
from fastml.metrics._clusters import Clusters, Sums
from fastml.neighbors._blocks import PANEL_VALUES, WIDE, Span, blocks_of, panels_of
from fastml.neighbors._metrics import make_space
from fastml.neighbors._pairwise import check_sparse_metric
from fastml.neighbors._space import Space, unchanged


def measured_sums(X: Any, clusters: Clusters, metric: str, parameters: dict[str, Any]) -> Sums:
    """Tally the distances between all validated rows, dense or CSR."""
    check_sparse_metric(X, metric)
    n = X.shape[0]
    if sparse.issparse(X) and X.shape[1] <= 16 + 4 * X.nnz / n:
        X = X.toarray()  # whole vectors of zeros cost less than following the indices
    space = make_space(metric, parameters, X, allow_indefinite=True)
    tally = _empty_tally(clusters.numbers[clusters.order], clusters.edges)
    (_by_tiles if can_fuse(X, space) else _by_blocks)(tally, X, clusters.order, space)
    places = clusters.order.argsort()
    return tally.own[places], tally.nearest[places]


def fused_total(X: np.ndarray, space: Space) -> float:
    """Return the sum of the distances of all ordered pairs, for rows that `can_fuse`."""
    tally = _empty_tally(np.zeros(len(X), np.intp), np.array([0, len(X)]))
    _by_tiles(tally, X, np.arange(len(X)), space)
    return tally.own.sum()


def _empty_tally(numbers: np.ndarray, edges: np.ndarray) -> Tally:
    running, own = aligned_zeros(numbers.shape, np.float64), np.zeros(len(numbers))
    return Tally(numbers, edges, running, own, own + np.inf)


def _meet_in_order(panels: list[Span], meet: Callable[[Span, Span], None]) -> None:
    """Run the pairs in rounds that share no panel. A few wait, rather than leave threads idle."""
    n_threads, waiting, busy = thread_count(), list[tuple[Span, Span]](), set[Span]()
    for total in range(2 * len(panels) - 1):
        for a in range(max(0, total - len(panels) + 1), total // 2 + 1):
            pair = panels[a], panels[total - a]
            while busy.intersection(pair):
                n_run = len(waiting) // n_threads * n_threads or len(waiting)
                run_tasks(lambda pair: meet(*pair), waiting[:n_run])
                waiting = waiting[n_run:]
                busy = set(itertools.chain(*waiting))
            waiting.append(pair)
            busy.update(pair)
    run_tasks(lambda pair: meet(*pair), waiting)


def can_fuse(X: Any, space: Space) -> bool:
    if sparse.issparse(X) or space.report is not unchanged or (space.metric.scales != 1).any():
        return False
    if space.metric.kind == metrics.EUCLIDEAN:
        return bool(X.shape[1] < WIDE)
    return space.metric.kind == metrics.MANHATTAN


def _by_tiles(tally: Tally, X: np.ndarray, order: np.ndarray, space: Space) -> None:
    tiles, kind = _sorted_tiles(space.embed(X), order), space.metric.kind
    # A panel stays in the second-level cache, and threads have several pairs of them to share.
    size = int(np.clip(min(PANEL_VALUES // X.shape[1], max(len(X) // 16, 256)), 32, 1024))
    size -= size % tiles.shape[2]

    def meet(ours: Span, theirs: Span) -> None:
        lines = aligned_zeros((QUERY_GROUP, size), np.float64)
        tally_panels(tally, tiles, kind, ours, theirs, lines)

    _meet_in_order(panels_of(len(X), size), meet)


def _sorted_tiles(points: np.ndarray, order: np.ndarray) -> np.ndarray:
    tiles = empty_tiles(len(points), points.shape[1], np.float64)
    origin, width = np.zeros(points.shape[1]), tiles.shape[2]
    step = 1 + PANEL_VALUES // tiles[0].size
    for tile in range(0, len(tiles), step):
        rows = points[order[tile * width : (tile + step) * width]]
        fill_tiles(rows.astype(np.float64, copy=False), origin, tiles[tile:])
    return tiles


def _by_blocks(tally: Tally, X: Any, order: np.ndarray, space: Space) -> None:
    def meet(ours: Span, theirs: Span) -> None:
        for start, block in blocks.between(ours, theirs):
            tally_block(tally, block, start, theirs[0], ours != theirs)

    with one_blas_thread():
        blocks = blocks_of(X, order, space)
        _meet_in_order(blocks.panels, meet)
