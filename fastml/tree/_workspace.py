"""The buffers in which a tree grows. They are enlarged as it needs, and serve the next tree too."""

from typing import NamedTuple

import numpy as np

from fastml._kernels.tree.frontier import BUD, Frontier
from fastml._kernels.tree.grower import NODE, PROGRESS, Growth
from fastml._kernels.tree.sieve import CANDIDATE, MESH, Sieve
from fastml._kernels.tree.state import SPLIT, TASK, Features, Search
from fastml._kernels.tree.table import Table
from fastml._support.memory import require_memory
from fastml.tree._nodes import Nodes
from fastml.tree._targets import Targets

FIRST_CAPACITY = 512


class Workspace(NamedTuple):
    table: Table
    features: Features
    search: Search
    tree: Growth


def new_workspace(
    table: Table, rules: np.ndarray, directions: np.ndarray, value_shape: tuple[int, int]
) -> Workspace:
    n_rows = table.columns.n_rows
    order, constants = np.empty((2, len(directions)), np.int64)
    features = Features(order, constants, directions, np.empty(1, np.uint32))
    mesh = np.zeros(1, MESH)
    mesh["min_rows"] = rules["min_rows_leaf"]
    sieve = Sieve(mesh, np.empty(n_rows, CANDIDATE))
    search = Search(sieve, np.empty(n_rows + 1, np.int64), np.zeros(1, SPLIT))
    capacity = min(FIRST_CAPACITY, 2 * n_rows)
    n_buds = capacity if rules[0]["max_leaves"] else 0
    frontier = Frontier(np.zeros(1, np.int64), np.empty(n_buds, BUD), np.empty((n_buds, 2), TASK))
    nodes, values = np.zeros(capacity, NODE), np.empty((capacity, *value_shape))
    progress, tasks = np.zeros(1, PROGRESS), np.zeros(capacity, TASK)
    tree = Growth(rules.copy(), progress, nodes, values, tasks, frontier)
    return Workspace(table, features, search, tree)


def make_room(space: Workspace) -> None:
    """Double the arrays that are full."""
    table, tree = space.table, space.tree
    n_nodes, n_tasks, spans_end, _ = tree.progress.item()
    if n_nodes == len(tree.nodes):
        capacity = min(2 * n_nodes, 2 * table.columns.n_rows)
        require_memory(
            capacity * (tree.nodes.itemsize + tree.values[0].nbytes),
            f"A tree of over {n_nodes:,} nodes with {tree.values[0].size:,} values each",
            "Limit it with max_depth, max_leaf_nodes or min_samples_leaf.",
        )
        for array in tree.nodes, tree.values, tree.frontier.heap, tree.frontier.shelf:
            _resize(array, capacity if len(array) else 0)
    if n_tasks == len(tree.tasks):
        _resize(tree.tasks, 2 * n_tasks)
    if spans_end + len(table.span_of) > len(table.spans):
        _resize(table.spans, 2 * len(table.spans))


def read_nodes(tree: Growth, targets: Targets) -> Nodes:
    """Copy a finished tree out of its buffers, in the user's units."""
    n_nodes, _, _, depth = tree.progress.item()
    nodes = tree.nodes[:n_nodes]
    return Nodes(
        children=np.stack([nodes["left"], nodes["right"]], axis=1),
        feature=nodes["feature"].copy(),
        threshold=nodes["threshold"].copy(),
        missing_left=nodes["missing_left"].copy(),
        impurity=_scaled(nodes["impurity"], targets.impurity_unit),
        n_rows=nodes["n_rows"].copy(),
        weight=_scaled(nodes["weight"], targets.weight_unit),
        value=_scaled(tree.values[:n_nodes], targets.value_unit),
        depth=depth,
    )


def _resize(array: np.ndarray, length: int) -> None:
    """Resize in place, which needs no second copy. Nothing may hold a view of the array."""
    array.resize((length, *array.shape[1:]), refcheck=False)


def _scaled(array: np.ndarray, unit: int) -> np.ndarray:
    if not unit:
        return array.copy()
    with np.errstate(over="ignore"):
        return np.ldexp(array, unit)
