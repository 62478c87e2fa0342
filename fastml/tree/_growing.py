"""Steering the grower: its buffers, and arrays that are enlarged as the tree needs them."""

import math

import numpy as np

from fastml._kernels.tree.columns import Columns
from fastml._kernels.tree.frontier import BUD, Frontier
from fastml._kernels.tree.grower import NODE, PROGRESS, Growth, grow
from fastml._kernels.tree.medians import Medians
from fastml._kernels.tree.records import Record
from fastml._kernels.tree.sieve import CANDIDATE, MESH, Sieve
from fastml._kernels.tree.state import SPLIT, TASK, Features, Search
from fastml._kernels.tree.table import Table
from fastml._support.memory import memory_limit, require_memory
from fastml._support.progress import Task
from fastml.tree._columns import arrange, column_lengths
from fastml.tree._interruptible import interruptibly
from fastml.tree._nodes import Nodes
from fastml.tree._targets import Targets

# Entries that one call of the kernel handles, in about 100 ms at worst.
BUDGET = 4_000_000
# Sorting an entry costs about as much as partitioning it so many times.
SORT_COST = 10
FIRST_CAPACITY = 512
SMALLEST_WEIGHT = np.finfo(np.float64).smallest_normal


def grow_tree(
    columns: Columns,
    targets: Targets,
    rules: np.ndarray,
    directions: np.ndarray,
    seed: int,
    fit: Task,
) -> Nodes:
    """Grow one tree. `rules` holds one record, and `directions` the monotonic constraints."""
    tree = _grow(columns, targets, rules, directions, seed, fit)  # its buffers are freed by now
    progress = tree.progress[0]
    _resize(tree.values, progress["n_nodes"])
    nodes = tree.nodes[: progress["n_nodes"]]
    return Nodes(
        children=np.stack([nodes["left"], nodes["right"]], axis=1),
        feature=nodes["feature"].copy(),
        threshold=nodes["threshold"].copy(),
        missing_left=nodes["missing_left"].copy(),
        impurity=_scaled(nodes["impurity"], targets.impurity_unit),
        n_rows=nodes["n_rows"].astype(np.int32),
        weight=_scaled(nodes["weight"], targets.weight_unit),
        value=_scaled(tree.values, targets.value_unit),
        depth=int(progress["depth"]),
    )


def _grow(
    columns: Columns,
    targets: Targets,
    rules: np.ndarray,
    directions: np.ndarray,
    seed: int,
    fit: Task,
) -> Growth:
    n_rows, n_features = int(np.count_nonzero(targets.weights)), len(columns.profiles)
    table = arrange(columns, targets.weights, _presorting_pays(columns, rules[0], n_rows))
    order, random_state = np.arange(n_features), np.array([seed], np.uint32)
    features = Features(order, np.empty_like(order), directions, random_state)
    search, tree = _search(rules[0], n_rows), _seedling(table, rules, targets.value_shape)
    arguments = table, targets.criterion, features, search, tree, BUDGET
    n_entries = n_rows * rules[0]["max_features"]
    if not isinstance(targets.criterion, Medians):  # which alone pays for a sparse X's zeros
        n_entries = min(n_entries, len(columns.values))
    has_long_nodes = n_entries * targets.value_shape[0] > 4 * BUDGET
    while True:
        with fit.subtask("nodes") as step:
            if interruptibly(has_long_nodes, grow, *arguments):
                return tree
        if step.stop_requested:
            tree.rules["max_depth"] = 0  # the nodes that wait become leaves
        _make_room(table, tree)


def _presorting_pays(columns: Columns, rules: Record, n_rows: int) -> bool:
    """Compare sorting all features once and partitioning them with sorting some at each level."""
    n_leaves = min(rules["max_leaves"] or n_rows, n_rows)
    n_levels = min(rules["max_depth"], math.log2(n_leaves) + 1)
    once = len(columns.profiles) * (SORT_COST + n_levels - 1)
    is_cheaper = once <= rules["max_features"] * SORT_COST * n_levels and not rules["random_cuts"]
    return is_cheaper and 8 * column_lengths(columns, n_rows).sum() < memory_limit() / 2


def _search(rules: Record, n_rows: int) -> Search:
    mesh = np.zeros(1, MESH)
    mesh["min_rows"] = rules["min_rows_leaf"]
    mesh["min_weight"] = max(rules["min_weight_leaf"], SMALLEST_WEIGHT)
    sieve = Sieve(mesh, np.empty(n_rows, CANDIDATE))
    return Search(sieve, np.empty(n_rows + 1, np.int64), np.zeros(1, SPLIT))


def _seedling(table: Table, rules: np.ndarray, value_shape: tuple[int, int]) -> Growth:
    """Return a tree with no nodes, and the root as its one task."""
    capacity = min(FIRST_CAPACITY, 2 * len(table.rows))
    n_buds = capacity if rules[0]["max_leaves"] else 0
    frontier = Frontier(np.zeros(1, np.int64), np.empty(n_buds, BUD), np.empty((n_buds, 2), TASK))
    progress, tasks = np.zeros(1, PROGRESS), np.zeros(capacity, TASK)
    root = tasks[:1]
    root["n_rows"], root["lowest"], root["highest"] = len(table.rows), -np.inf, np.inf
    root["n_spans"] = root["spans_end"] = progress["spans_end"] = len(table.span_of)
    progress["n_tasks"] = 1
    nodes, values = np.zeros(capacity, NODE), np.empty((capacity, *value_shape))
    return Growth(rules.copy(), progress, nodes, values, tasks, frontier)


def _make_room(table: Table, tree: Growth) -> None:
    """Double the arrays that are full."""
    n_nodes, n_tasks, spans_end, _ = tree.progress.item()
    if n_nodes == len(tree.nodes):
        capacity = min(2 * n_nodes, 2 * len(table.rows))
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


def _resize(array: np.ndarray, length: int) -> None:
    """Resize in place, which needs no second copy. Nothing may hold a view of the array."""
    array.resize((length, *array.shape[1:]), refcheck=False)


def _scaled(array: np.ndarray, unit: int) -> np.ndarray:
    with np.errstate(over="ignore"):
        return np.ldexp(array, unit) if unit else np.ascontiguousarray(array)
