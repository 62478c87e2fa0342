"""Growing many trees, side by side."""

import numpy as np

from fastml._kernels.isolation import growth, sampling
from fastml._kernels.isolation.columns import Columns
from fastml._support.sklearn_compat.isolation import (
    DRAWS_MISSING_SIDE_FIRST,
)
from fastml._support.threads import run_blocks
from fastml.ensemble._isolation.trees import STEPS_PER_TASK, depth_limit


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

    shuffled = population.n_rows if sample_size > sampling.FEW * population.n_rows else 0
    levels = min(max_depth, 2 * depth_limit(sample_size))  # few rows go deeper
    steps_per_tree = 16 * sample_size * levels + 4 * (shuffled + population.n_features) + 2**14
    blocks = run_blocks(grow_block, len(trees), max(1, STEPS_PER_TASK // steps_per_tree))
    return [nodes for block in blocks for nodes in block]
