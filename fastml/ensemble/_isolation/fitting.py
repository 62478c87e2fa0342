"""Adding trees to a forest: their seeds, the memory that they need, and progress."""

import time
import warnings
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from fastml._kernels.isolation import sampling
from fastml._kernels.isolation.columns import Columns
from fastml._kernels.isolation.growth import NODE
from fastml._support.memory import memory_limit, require_memory
from fastml._support.progress import Task
from fastml.ensemble._isolation.growing import grow_trees
from fastml.ensemble._isolation.trees import TREE
from fastml.ensemble._isolation.verbose import announce_trees, say_done


def plan_new_trees(model: Any) -> np.ndarray:
    """Seed the trees that are yet to grow, as a fit of all trees at once would."""
    n_grown = len(model._trees)
    if model.n_estimators < n_grown:
        raise ValueError(
            f"n_estimators={model.n_estimators} must be larger or equal to "
            f"len(estimators_)={n_grown} when warm_start==True"
        )
    if model.n_estimators == n_grown:
        warnings.warn(
            "Warm-start fitting without increasing n_estimators does not fit new trees.",
            stacklevel=2,
        )
        return np.empty(0, TREE)
    rng = check_random_state(model.random_state)
    return _trees_from(model, rng.randint(sampling.SEED_LIMIT, size=model.n_estimators)[n_grown:])


def _trees_from(model: Any, seeds: np.ndarray) -> np.ndarray:
    trees = np.zeros(len(seeds), TREE)
    trees["seed"], trees["n_features"] = seeds, model._max_features
    trees["max_depth"] = model._depth_limit()
    return trees


def require_room(model: Any, columns: Columns, targets: np.ndarray) -> None:
    """The data decides the size of a tree. So if full ones would not fit, measure a few."""
    per_node = 2.0 * NODE.itemsize * model.n_estimators  # joining the trees copies them
    if 2 * model.max_samples_ * per_node > memory_limit():
        trial = _trees_from(model, np.arange(4))
        grown = grow_trees(columns, targets, model._population(), trial, model.max_samples_)
        n_nodes = sum(map(len, grown)) / len(grown)
        require_memory(n_nodes * per_node, "The forest", "Lower n_estimators or max_samples.")


def add_trees(
    model: Any, columns: Columns, targets: np.ndarray, trees: np.ndarray, batch: int, fit: Task
) -> None:
    """Grow the planned `trees` into the model, and report after each `batch` of them."""
    began, population = time.perf_counter(), model._population()
    grown: list[np.ndarray] = []

    def forest_so_far() -> dict[str, Any]:
        added = trees[: len(grown)]
        added["n_nodes"] = [len(nodes) for nodes in grown]
        return {
            "_trees": np.concatenate([model._trees, added]),
            "_nodes": np.concatenate([model._nodes, *grown]),
            "_n_latest_trees": len(added),
        }

    for start in range(0, len(trees), batch):
        planned = trees[start : start + batch]
        announce_trees(model, range(start, start + len(planned)), len(trees))
        with fit.subtask("trees", snapshot=forest_so_far) as step:
            grown += grow_trees(columns, targets, population, planned, model.max_samples_)
        if step.stop_requested:
            break
    vars(model).update(forest_so_far())
    say_done(model, len(grown), began)
