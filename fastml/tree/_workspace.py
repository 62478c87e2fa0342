"""The buffers in which a tree grows. They are enlarged as it needs, and serve the next tree too."""

from typing import Any, NamedTuple

import numpy as np

from fastml._kernels.tree.bins import MOST_BINS, Tallies
from fastml._kernels.tree.categories import CATEGORY, Categories
from fastml._kernels.tree.draws import POSTPONED, ZONES, Features
from fastml._kernels.tree.ends import move_nodes
from fastml._kernels.tree.entries import PADDING
from fastml._kernels.tree.few import FEW_ROWS
from fastml._kernels.tree.frontier import BUD, Frontier
from fastml._kernels.tree.grower import NODE, PROGRESS, Growth
from fastml._kernels.tree.routes import MOST_IN_A_SUBSET, NUMERIC, ROUTE_WORDS
from fastml._kernels.tree.shares import SHARE
from fastml._kernels.tree.sieve import MESH, Sieve
from fastml._kernels.tree.state import SPLIT, TASK, Search
from fastml._kernels.tree.table import Table
from fastml._support.memory import require_memory
from fastml.tree._arena import Arena
from fastml.tree._crew import Team
from fastml.tree._nodes import Nodes
from fastml.tree._targets import Targets

FIRST_CAPACITY = 512
NODES_PER_MOVE = 2**15
_FIELD_TYPES = [NODE[name] for name in Nodes._fields[1:7]]


class Workspace(NamedTuple):
    table: Table
    features: Features
    search: Search
    tree: Growth
    categories: Categories | None
    teams: dict[int, Team]  # by their counts of threads


def new_workspace(
    table: Table,
    rules: np.ndarray,
    directions: np.ndarray,
    value_shape: tuple[int, int],
    n_categories: np.ndarray | None,
) -> Workspace:
    n_rows = table.reader.columns.n_rows
    order, constants = np.empty((2, len(directions)), np.int64)
    zones, postponed = np.empty(1, ZONES), np.empty(len(table.bins.counts), POSTPONED)
    features = Features(order, constants, directions, np.empty(1, np.uint32), zones, postponed)
    mesh = np.zeros(1, MESH)
    mesh["min_rows"] = rules["min_rows_leaf"]
    sieve = Sieve(mesh, table.spare.view(np.uint32))  # which is idle once a column is sorted
    n_binned, n_classes = (n_rows + PADDING, value_shape[1]) if len(table.bins.counts) else (0, 0)
    votes, sums = np.zeros((2, n_binned), np.int32), np.zeros(n_classes * MOST_BINS, np.int32)
    tallies = Tallies(votes, np.empty(n_classes + 1, SHARE), sums)
    search = Search(sieve, np.empty((FEW_ROWS + 1, FEW_ROWS)), tallies, np.zeros(1, SPLIT))
    capacity = min(FIRST_CAPACITY, 2 * n_rows)
    n_buds = capacity if rules[0]["max_leaves"] else 0
    frontier = Frontier(np.zeros(1, np.int64), np.empty(n_buds, BUD), np.empty((n_buds, 2), TASK))
    nodes, values = np.zeros(capacity, NODE), np.empty((capacity, *value_shape))
    progress, tasks = np.zeros(1, PROGRESS), np.zeros(capacity, TASK)
    tree = Growth(rules.copy(), progress, nodes, values, tasks, frontier)
    categories = None if n_categories is None else _new_categories(n_categories, capacity)
    return Workspace(table, features, search, tree, categories, {})


def _new_categories(counts: np.ndarray, n_nodes: int) -> Categories:
    return Categories(
        counts=counts.astype(np.int64),
        table=np.zeros(MOST_IN_A_SUBSET, CATEGORY),
        stack=np.empty(2 * MOST_IN_A_SUBSET, np.int64),
        drawn=np.zeros(ROUTE_WORDS, np.uint32),
        routes=np.zeros((n_nodes, ROUTE_WORDS), np.uint32),
    )


def make_room(space: Workspace) -> None:
    """Double the arrays that are full."""
    table, tree = space.table, space.tree
    n_nodes, n_tasks, spans_end, _ = tree.progress.item()
    if n_nodes == len(tree.nodes):
        capacity = min(2 * n_nodes, 2 * table.reader.columns.n_rows)
        require_memory(
            capacity * (tree.nodes.itemsize + tree.values[0].nbytes),
            f"A tree of over {n_nodes:,} nodes with {tree.values[0].size:,} values each",
            "Limit it with max_depth, max_leaf_nodes or min_samples_leaf.",
        )
        _set_capacity(tree, capacity)
        if space.categories is not None:
            _resize(space.categories.routes, capacity)
    if n_tasks == len(tree.tasks):
        _resize(tree.tasks, 2 * n_tasks)
    if spans_end + len(table.span_of) > len(table.spans):
        _resize(table.spans, 2 * len(table.spans))


def take_nodes(tree: Growth, targets: Targets, arena: Arena | None) -> tuple[Nodes, np.ndarray]:
    """Move a finished tree out of its buffers, in the user's units.

    The trees of an ensemble go into an arena. For a single one the buffers shrink on the way, so
    that it is never in memory twice. Also return where each node's rows start in the table.
    """
    n_nodes, _, _, depth = tree.progress.item()
    empty: Any = np.empty if arena is None or n_nodes < FIRST_CAPACITY else arena.empty
    value, children = empty((n_nodes, *targets.value_shape), float), empty((n_nodes, 2), np.int32)
    fields = [children, *[empty((n_nodes,), dtype) for dtype in _FIELD_TYPES]]
    first_rows = np.empty(n_nodes, np.int32)
    for start in reversed(range(0, n_nodes, NODES_PER_MOVE)):
        part = slice(start, min(start + NODES_PER_MOVE, n_nodes))
        value[part] = tree.values[part]
        move_nodes(tree.nodes[part], start, (*fields, first_rows))
        if start and arena is None:
            _set_capacity(tree, start)
    nodes = Nodes._make((*fields, value, depth, None))
    _scale(nodes.impurity, targets.impurity_unit)
    _scale(nodes.weight, targets.weight_unit)
    _scale(value, targets.value_unit)
    return nodes, first_rows


def with_routes(nodes: Nodes, categories: Categories) -> Nodes:
    """Add the routes of a tree's categorical splits, whose thresholds mean nothing."""
    routes = categories.routes[: len(nodes.children)] * (nodes.children[:, :1] >= 0)
    nodes.threshold[routes[:, 0] != NUMERIC] = -np.inf
    return nodes._replace(routes=routes)


def _set_capacity(tree: Growth, n_nodes: int) -> None:
    for array in tree.nodes, tree.values, tree.frontier.heap, tree.frontier.shelf:
        _resize(array, n_nodes if len(array) else 0)


def _resize(array: np.ndarray, length: int) -> None:
    """Resize in place, which needs no second copy. Nothing may hold a view of the array."""
    array.resize((length, *array.shape[1:]), refcheck=False)


def _scale(array: np.ndarray, unit: int) -> None:
    if unit:
        with np.errstate(over="ignore"):
            np.ldexp(array, unit, out=array)
