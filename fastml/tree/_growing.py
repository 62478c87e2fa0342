"""Steering the grower, for one tree or for many on the same X."""

import math
from typing import Any

import numpy as np

from fastml._kernels.primitives.records import Record
from fastml._kernels.tree.columns import Columns
from fastml._kernels.tree.ends import copy_presorted, label_rows, plant
from fastml._kernels.tree.grower import grow
from fastml._kernels.tree.medians import Medians
from fastml._kernels.tree.table import list_rows
from fastml._support.memory import memory_limit
from fastml._support.progress import UNWATCHED, Task
from fastml.tree._columns import column_lengths, empty_table, sorted_table
from fastml.tree._interruptible import interruptibly
from fastml.tree._nodes import Nodes
from fastml.tree._pruning import pruned
from fastml.tree._rules import adapt_rules, check_directions, resolve_rules
from fastml.tree._targets import Targets
from fastml.tree._workspace import Workspace, make_room, new_workspace, take_nodes

# Entries that one call of the kernel handles, in about 100 ms at worst.
BUDGET = 4_000_000
# Sorting an entry costs about as much as partitioning it so many times.
SORT_COST = 10
# A small fraction of what loading Numba takes.
NEGLIGIBLE_BYTES = 2**23
SMALLEST_WEIGHT = np.finfo(np.float64).smallest_normal


class Grower:
    """Grows `n_trees` trees with the parameters of the estimator `tree`, which it leaves alone.

    Work that depends on X alone is done once. Threads may call `grow` at the same time.
    A sorted copy of X, which only saves time, is made if it fits into `room` bytes.
    """

    def __init__(
        self, tree: Any, columns: Columns, n_trees: int = 1, room: float = math.inf
    ) -> None:
        self._tree, self._columns, self._is_reused = tree, columns, n_trees > 1
        self._rules = resolve_rules(tree, columns.n_rows, len(columns.profiles))
        self._room = min(max(room, NEGLIGIBLE_BYTES), memory_limit() / 2)
        self._presorts = _presorting_pays(columns, self._rules[0], n_trees, self._room)
        self._idle: list[Workspace] = []
        self._sorted = None
        if self._presorts and self._is_reused:
            self._sorted = sorted_table(columns, np.ones(columns.n_rows, bool), self._room)

    def grow(
        self, targets: Targets, seed: int, leaves: np.ndarray | None = None, fit: Task = UNWATCHED
    ) -> Nodes:
        """Grow and prune one tree. All calls need the same criterion and shape of values.

        `leaves`, an intp for each row, is overwritten with the leaf of each row that has weight.
        """
        is_present = targets.weights != 0
        space = self._take_workspace(targets, is_present)
        table, features, search, tree = space
        tree.rules[:] = self._rules
        adapt_rules(tree.rules[0], self._tree, targets)
        search.sieve.mesh["min_weight"] = max(tree.rules[0]["min_weight_leaf"], SMALLEST_WEIGHT)
        n_rows = list_rows(is_present, table.rows)
        plant(table, features, tree, is_present, n_rows, int(seed))
        if self._sorted is not None:
            copy_presorted(self._sorted, table, is_present, n_rows)
        del is_present
        _steer(space, targets, n_rows, fit)
        if not self._is_reused:
            table.entries.resize(0, refcheck=False)  # makes room for pruning

        nodes, first_rows = take_nodes(tree, targets)
        if self._tree.ccp_alpha:
            nodes, kept = pruned(nodes, self._tree.ccp_alpha)
            first_rows = first_rows[kept]
        if leaves is not None:
            label_rows(nodes.children, first_rows, nodes.n_rows, table.rows, leaves)
        if self._is_reused:
            self._idle.append(space)
        return nodes

    def _take_workspace(self, targets: Targets, is_present: np.ndarray) -> Workspace:
        try:
            return self._idle.pop()  # atomic, so it needs no lock
        except IndexError:
            directions = check_directions(self._tree, len(self._columns.profiles), targets)
        if self._presorts and not self._is_reused:
            table = sorted_table(self._columns, is_present, self._room)
        else:
            table = empty_table(self._columns, self._presorts)
        return new_workspace(table, self._rules, directions, targets.value_shape)


def _steer(space: Workspace, targets: Targets, n_rows: int, fit: Task) -> None:
    table, features, search, tree = space
    arguments = table, targets.criterion, features, search, tree, BUDGET
    n_entries = n_rows * tree.rules[0]["max_features"]
    if not isinstance(targets.criterion, Medians):  # which alone pays for a sparse X's zeros
        n_entries = min(n_entries, len(table.columns.values))
    has_long_nodes = n_entries * targets.value_shape[0] > 4 * BUDGET
    while True:
        with fit.subtask("nodes") as step:
            if interruptibly(has_long_nodes, grow, *arguments):
                return
        if step.stop_requested:
            tree.rules["max_depth"] = 0  # the nodes that wait become leaves
        make_room(space)


def _presorting_pays(columns: Columns, rules: Record, n_trees: int, room: float) -> bool:
    """Compare sorting all features once and partitioning them with sorting some at each level."""
    n_rows = columns.n_rows
    n_leaves = min(rules["max_leaves"] or n_rows, n_rows)
    n_levels = min(rules["max_depth"], math.log2(n_leaves) + 1)
    once = len(columns.profiles) * ((SORT_COST - 1) / n_trees + n_levels)
    is_cheaper = once <= rules["max_features"] * SORT_COST * n_levels and not rules["random_cuts"]
    return is_cheaper and 8 * column_lengths(columns, n_rows).sum() <= room
