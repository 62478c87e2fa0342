"""The nearest centres of dense rows that are seen once, by the method that costs least."""

import numpy as np

from fastml._kernels.cluster import direct, nearest
from fastml._kernels.cluster.bounds import new_assignment
from fastml._kernels.cluster.distances import (
    GROUP,
    LANES,
    STRIP,
    TILE_REGISTERS,
    as_tiles,
    measure_own,
)
from fastml._kernels.cluster.nearest import block_rows, row_work, unsketched
from fastml._kernels.cluster.neighbourhoods import NO_NEIGHBOURHOODS
from fastml._kernels.cluster.sketch import (
    CentreSketch,
    Frame,
    frame_around,
    sketch_centres,
    sketch_rows,
)
from fastml._kernels.primitives.machine import aligned_zeros
from fastml._support.threads import run_blocks
from fastml.cluster._tasks import LONGEST_TASK, SHORTEST_TASK, spread

# Measuring so many rows against the centres takes no longer than laying the centres out.
FEW_ROWS = 8
# Groups of centres are far apart if one more landmark cuts the squared reach by this factor.
FAR_APART = 1e3


def nearest_centres(X: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """Return the nearest of float64 centres for each row of a C-contiguous X."""
    labels = np.empty(len(X), np.int32)
    if len(X) <= FEW_ROWS:
        direct.label_rows(X, centres, labels)
        return labels
    lane_work, sketch_work = _lane_work(X, len(centres)), _sketch_work(centres)
    if lane_work > sketch_work or not _is_exact_in(X.dtype, centres):
        is_long = len(X) * sketch_work > 2 * SHORTEST_TASK
        landmarks = _landmarks(centres) if is_long else centres[:0]
        _label_by_sketch(X, centres, landmarks, labels)
        return labels
    tiles = as_tiles(centres, X.dtype)
    spread(
        lambda start, stop: _label_by_lanes(X[start:stop], centres, tiles, labels[start:stop]),
        len(X),
        len(X) * lane_work,
    )
    return labels


def _lane_work(X: np.ndarray, n_clusters: int) -> int:
    """Estimate the cycles that direct differences in X's dtype take for a row."""
    n_tiles = -(-n_clusters * X.itemsize // (8 * LANES))
    return n_tiles * TILE_REGISTERS * (X.shape[1] + 3) + 10


def _sketch_work(centres: np.ndarray) -> int:
    """The same for making and scoring a sketch, which is at hand and so quicker than in a fit."""
    return 2 * row_work(centres) // 3 + 3 * centres.shape[1] // 2 + 60


def _is_exact_in(dtype: np.dtype, centres: np.ndarray) -> bool:
    with np.errstate(over="ignore"):
        return np.array_equal(centres, centres.astype(dtype, copy=False))


def _landmarks(centres: np.ndarray) -> np.ndarray:
    """Return one centre of each group, if they form a few groups far apart, and otherwise none.

    A sketch blurs what lies far from its origin, so each such group needs an origin of its own.
    """
    chosen, closest = [0], np.full(len(centres), np.inf)
    found, first = np.empty(len(centres)), np.zeros(len(centres), np.int32)
    reach = 0.0
    while len(chosen) <= min(LANES, len(centres) // 2):
        measure_own(centres, centres[chosen[-1] :], first, found)
        farthest = int(np.minimum(closest, found, out=closest).argmax())
        if closest[farthest] < reach / FAR_APART:
            return centres[chosen]
        chosen, reach = [*chosen, farthest], closest[farthest]
    return centres[:0]


def _label_by_lanes(
    X: np.ndarray, centres: np.ndarray, tiles: np.ndarray, labels: np.ndarray
) -> None:
    scratch = aligned_zeros((GROUP, len(tiles) * tiles.shape[2]), tiles.dtype)
    direct.label_by_lanes(X, centres, tiles, labels, scratch)


def _label_by_sketch(
    X: np.ndarray, centres: np.ndarray, landmarks: np.ndarray, labels: np.ndarray
) -> None:
    """Sketch a block at a time, which then stays in the cache. Origins decide no answer."""
    frame = frame_around(centres)
    frames = [frame._replace(origin=origin) for origin in landmarks[:, None]] or [frame]
    sketches = [sketch_centres(centres, frame) for frame in frames]
    tiles = as_tiles(landmarks, X.dtype) if len(landmarks) else landmarks

    def task(start: int, stop: int) -> None:
        rows, out = X[start:stop], labels[start:stop]
        if not len(landmarks):
            out[:] = _sketch_and_label(rows, frame, sketches[0])
            return
        groups = np.empty_like(out)
        _label_by_lanes(rows, landmarks, tiles, groups)
        for group, sketch in enumerate(sketches):
            members = (groups == group).nonzero()[0]
            out[members] = _sketch_and_label(rows.take(members, axis=0), frames[group], sketch)

    block = min(block_rows(X) * max(len(landmarks) // 2, 1), 1 + LONGEST_TASK // row_work(centres))
    run_blocks(task, len(X), max(block, 4 * nearest.GROUP))


def _sketch_and_label(X: np.ndarray, frame: Frame, centres: CentreSketch) -> np.ndarray:
    rows, assignment = unsketched(X), new_assignment(len(X), len(centres.exact))
    sketch_rows(X, frame, rows.sketch, np.zeros(X.shape[1] + STRIP))
    nearest.assign(rows, centres, NO_NEIGHBOURHOODS, assignment, 0, len(X))
    return assignment.labels
