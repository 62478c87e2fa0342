"""Adding up the lengths of rows' paths, by a sweep or by a walk."""

from typing import Any

import numpy as np

from fastml._kernels.isolation import sweep, walk
from fastml._support.threads import run_blocks
from fastml.ensemble._isolation.trees import STEPS_PER_TASK, typical_path_length

# With fewer rows a sweep cannot repay its layout; with more features its tile outgrows the cache.
LEAST_ROWS_TO_SWEEP, MOST_FEATURES_TO_SWEEP = 1024, 128


def excess_lengths(nodes: np.ndarray, n_trees: int, sample_size: int) -> np.ndarray:
    """Return each leaf's excess over the typical path. For equal rows it is exactly zero."""
    excess = typical_path_length(nodes["n_rows"])
    excess += nodes["depth"] - typical_path_length(np.array(sample_size))
    if len(nodes) == n_trees:
        excess[:] = 0  # nothing could be split, so no row is odd, whatever a bootstrap drew
    return excess


def suits_sweep(trees: np.ndarray, X: Any) -> bool:
    """Tell whether a sweep beats a walk. They give the same sums, to the bit."""
    return (
        isinstance(X, np.ndarray)
        and len(X) >= LEAST_ROWS_TO_SWEEP
        and X.shape[1] <= MOST_FEATURES_TO_SWEEP
        and trees["max_depth"].max() <= sweep.MAX_DEPTH
    )


def sweep_rows(forest: sweep.Sweep, X: np.ndarray) -> np.ndarray:
    """Sum the path lengths of the rows of a float array of any layout."""
    sums = np.zeros(len(X))

    def sweep_block(start: int, stop: int) -> None:
        rows = np.ascontiguousarray(X[start:stop], np.float32)
        sweep.sweep_dense(forest, rows, *sweep.new_buffers(X.shape[1]), sums[start:stop])

    steps_per_tile = sweep.TILE_ROWS * (len(forest.splits) // 24 + X.shape[1])
    run_blocks(sweep_block, len(X), sweep.TILE_ROWS * max(1, STEPS_PER_TASK // steps_per_tile))
    return sums


def walk_rows(maze: walk.Maze, X: Any) -> np.ndarray:
    """Sum the path lengths of the rows of a float array of any layout, or of a CSR matrix."""
    (n_rows, n_features), sums = X.shape, np.zeros(X.shape[0])

    def walk_block(start: int, stop: int) -> None:
        keys, part = walk.new_tile(stop - start, n_features), sums[start:stop]
        if isinstance(X, np.ndarray):
            walk.walk_dense(maze, np.ascontiguousarray(X[start:stop], np.float32), keys, part)
            return
        starts = X.indptr[start : stop + 1].astype(np.int64)
        stored = slice(starts[0], starts[-1])
        values, features = X.data[stored].astype(np.float32), X.indices[stored].astype(np.uint32)
        walk.walk_sparse(maze, walk.SparseRows(values, features, starts - starts[0]), keys, part)

    steps_per_row = walk.TREES_IN_FLIGHT * int((maze.n_steps + 1).sum()) + X.size // n_rows
    # A task must also be worth its tile, which is large for very wide sparse rows.
    run_blocks(walk_block, n_rows, 1 + (STEPS_PER_TASK + 8 * n_features) // steps_per_row)
    return sums
