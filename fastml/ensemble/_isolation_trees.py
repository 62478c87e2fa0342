"""Steering the isolation kernels: growing many trees, scoring many rows, and exporting a tree."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.tree import ExtraTreeRegressor

from fastml._kernels.isolation import growth, sampling, scoring
from fastml._kernels.isolation.columns import Columns
from fastml._support.sklearn_compat.isolation import DRAWS_MISSING_SIDE_FIRST
from fastml._support.sklearn_compat.tree import build_tree
from fastml._support.threads import run_blocks

# Saved models hold one of these records for each tree. Its nodes follow those of the tree before.
TREE = np.dtype([(name, "i8") for name in ("seed", "n_features", "max_depth", "n_nodes")])
STEPS_PER_TASK = 1 << 23


def depth_limit(sample_size: int) -> int:
    """Return the depth of a balanced tree. Rows that are not isolated by then are ordinary."""
    return max(sample_size - 1, 1).bit_length()


def typical_path_length(n_rows: Any) -> np.ndarray:
    """Return the mean depth of a random tree on so many rows, by the paper's approximation."""
    n = np.maximum(n_rows, 2.0)
    estimate = 2 * (np.log(n - 1) + np.euler_gamma) - 2 * (n - 1) / n
    return np.where(n_rows > 2, estimate, n_rows - 1.0)


def draw_samples(
    population: sampling.Population, trees: np.ndarray, sample_size: int
) -> Iterator[tuple[np.ndarray, np.ndarray, int]]:
    """Yield each tree's features, rows and `random_state`."""
    urn = sampling.new_urn(population)
    for seed, n_features in trees[["seed", "n_features"]].tolist():
        features, rows = np.empty(n_features, np.uint32), np.empty(sample_size, np.uint32)
        random_state, _ = sampling.draw_sample(population, seed, urn, features, rows)
        yield features.astype(np.intp), rows.astype(np.intp), int(random_state)


def grow_trees(
    X: Columns,
    targets: np.ndarray,
    population: sampling.Population,
    trees: np.ndarray,
    sample_size: int,
) -> list[np.ndarray]:
    """Return the nodes of each of `trees`, which differ only in their seeds."""
    n_features, max_depth = int(trees[0]["n_features"]), int(trees[0]["max_depth"])

    def grow_block(start: int, stop: int) -> list[np.ndarray]:
        urn = sampling.new_urn(population)
        grower = growth.new_grower(sample_size, n_features, max_depth, DRAWS_MISSING_SIDE_FIRST)
        grown = []
        for seed in trees["seed"][start:stop].tolist():
            seeds = sampling.draw_sample(population, seed, urn, grower.features, grower.rows)
            grower.stream[0] = seeds[1]
            grower.rows.sort()
            n_nodes, n_waiting = growth.grow(X, targets, grower, 0, 0)
            while n_waiting:
                n_nodes, n_waiting = growth.grow(X, targets, grower, n_nodes, n_waiting)
            grown.append(grower.nodes[:n_nodes].copy())
        return grown

    # Timed against a step of scoring, a row costs some 32 at each level.
    steps_per_tree = 32 * (sample_size * max_depth + population.n_features)
    blocks = run_blocks(grow_block, len(trees), max(1, STEPS_PER_TASK // steps_per_tree))
    return [nodes for block in blocks for nodes in block]


def sum_path_lengths(maze: scoring.Maze, X: Any) -> np.ndarray:
    """Walk the rows of a float array of any layout, or of a CSR matrix, through all trees."""
    sums = np.zeros(X.shape[0])
    score_tile = _score_dense if isinstance(X, np.ndarray) else _score_sparse

    def score_block(start: int, stop: int) -> None:
        keys = scoring.new_tile(stop - start, X.shape[1])
        for first in range(start, stop, len(keys)):
            rows = slice(first, min(first + len(keys), stop))
            score_tile(maze, X, rows, keys, sums[rows])

    steps_per_row = scoring.TREES_IN_FLIGHT * int(maze.n_steps.sum() + len(maze.n_steps))
    steps_per_row += X.size // X.shape[0]
    run_blocks(score_block, len(sums), max(1, STEPS_PER_TASK // 4 // steps_per_row))
    return sums


def _score_dense(
    maze: scoring.Maze, X: np.ndarray, rows: slice, keys: np.ndarray, sums: np.ndarray
) -> None:
    scoring.write_keys(np.ascontiguousarray(X[rows], np.float32), keys)
    scoring.add_path_lengths(maze, keys, sums)


def _score_sparse(
    maze: scoring.Maze, X: Any, rows: slice, keys: np.ndarray, sums: np.ndarray
) -> None:
    starts = X.indptr[rows.start : rows.stop + 1].astype(np.int64)
    stored = slice(starts[0], starts[-1])
    tile = (
        X.data[stored].astype(np.float32),
        X.indices[stored].astype(np.uint32),
        starts - starts[0],
    )
    scoring.scatter_keys(*tile, keys, False)
    scoring.add_path_lengths(maze, keys, sums)
    scoring.scatter_keys(*tile, keys, True)


def export_tree(
    nodes: np.ndarray, features: np.ndarray, max_depth: int, random_state: int
) -> ExtraTreeRegressor:
    """Return a tree as scikit-learn holds it: as a model of the columns `X[:, features]`."""
    is_split = nodes["feature"] != growth.LEAF
    sums = np.column_stack([nodes[name] for name in ("weight", "target_sum", "target_squares")])
    for depth in reversed(range(max_depth)):
        parents = np.flatnonzero(is_split & (nodes["depth"] == depth))
        sums[parents] = sums[parents + 1] + sums[nodes["right"][parents]]
    weight, mean = sums[:, 0], sums[:, 1] / sums[:, 0]
    order = np.argsort(features)

    tree = ExtraTreeRegressor(max_features=1, max_depth=max_depth, random_state=random_state)
    tree.n_features_in_, tree.n_outputs_, tree.max_features_ = len(features), 1, 1
    tree.tree_ = build_tree(
        n_features=len(features),
        max_depth=int(nodes["depth"].max()),
        left=np.where(is_split, np.arange(1, len(nodes) + 1), growth.LEAF),
        right=nodes["right"],
        feature=order[np.searchsorted(features[order], nodes["feature"])],
        threshold=nodes["threshold"],
        missing_left=nodes["missing_left"],
        impurity=sums[:, 2] / weight - mean**2,
        n_rows=nodes["n_rows"],
        weight=weight,
        value=mean[:, None, None],
    )
    return tree
