"""Steering the grower, for one tree or for many on the same X."""

import itertools
import math
from typing import Any, NamedTuple

import numpy as np

from fastml._kernels.tree.bins import Bins
from fastml._kernels.tree.columns import Columns
from fastml._kernels.tree.crew import Crew
from fastml._kernels.tree.ends import copy_sorted, label_rows, list_rows, plant
from fastml._kernels.tree.grower import grow
from fastml._kernels.tree.medians import Medians
from fastml._kernels.tree.state import Criterion, Search
from fastml._kernels.tree.table import Table
from fastml._support.config import thread_count
from fastml._support.interruptible import interruptibly
from fastml._support.memory import memory_limit
from fastml._support.progress import UNWATCHED, Task
from fastml.tree._arena import Arena
from fastml.tree._columns import compacted, count_values
from fastml.tree._crew import ALONE, Team, count_threads
from fastml.tree._nodes import Nodes
from fastml.tree._pruning import pruned
from fastml.tree._rules import adapt_rules, check_directions, resolve_rules
from fastml.tree._strategy import Strategy, choose
from fastml.tree._tables import (
    ALL_ROWS,
    NO_BINS,
    NO_LISTS,
    Lists,
    binned,
    empty_table,
    fill_and_sort,
    sorted_lists,
)
from fastml.tree._targets import Targets
from fastml.tree._workspace import Workspace, make_room, new_workspace, take_nodes, with_routes

# Entries that one call of the kernel handles, in about 100 ms at worst.
BUDGET = 4_000_000
# Nodes, of which there may be two for each row, are numbered in 32 bits.
MOST_ROWS = 2**30
# About as much as a process's memory varies from one run to the next.
NEGLIGIBLE_BYTES = 2**18
# Without its values, a node takes 37 bytes here and at least 64 in scikit-learn.
BYTES_SAVED_PER_NODE = 20


class Source(NamedTuple):
    """X as a strategy prepares it for all trees, and the workspaces that suit it."""

    strategy: Strategy
    columns: Columns
    lists: Lists
    bins: Bins
    idle: list[Workspace]


class Grower:
    """Grows `n_trees` trees with the parameters of the estimator `tree`, which it leaves alone.

    Work that depends on X alone is done once. If `in_threads`, all threads may call `grow` at
    the same time. Copies of X, which only save time, take at most `room` bytes together, and what
    the trees save by being smaller than scikit-learn's.

    A feature whose `n_categories` is positive holds whole numbers below that, or NaN. Unless cuts
    are random, it is at most MOST_IN_A_SUBSET. The criterion is then not the absolute error.
    """

    def __init__(
        self,
        tree: Any,
        columns: Columns,
        n_trees: int = 1,
        room: float = math.inf,
        in_threads: bool = False,
        n_categories: np.ndarray | None = None,
    ) -> None:
        if columns.n_rows >= MOST_ROWS:
            raise ValueError(f"A tree takes under {MOST_ROWS:,} rows; X has {columns.n_rows:,}.")
        self._tree, self._columns, self._n_categories = tree, columns, n_categories
        self._rules = resolve_rules(tree, columns.n_rows, len(columns.profiles))
        room += 3 * len(columns.codes)  # which stand in for scikit-learn's copy as float32
        self._n_trees, self._room = max(n_trees, 1), max(room, NEGLIGIBLE_BYTES)
        self._n_threads = min(thread_count(), self._n_trees) if in_threads else 1
        # Pruning copies a tree, and leaves the original unused.
        self._arena = Arena() if n_trees > 1 and not tree.ccp_alpha else None
        self._source, self._n_grown = self._prepare(self._room, None), itertools.count()

    def grow(
        self, targets: Targets, seed: int, leaves: np.ndarray | None = None, fit: Task = UNWATCHED
    ) -> Nodes:
        """Grow and prune one tree. All calls need the same criterion and shape of values.

        `leaves`, an intp for each row, is overwritten with the leaf of each row that has weight.
        """
        source = self._source
        space = self._take_workspace(source, targets)
        space.tree.rules[0] = self._rules[0]
        adapt_rules(space.tree.rules[0], space.search.sieve.mesh[0], self._tree, targets)
        n_rows = _fill_root(source, space.table, targets.weights)
        plant(space.features, space.tree, n_rows, len(space.table.span_of), int(seed))
        _steer(space, targets, n_rows, fit)

        rows, tree, categories = space.table.reader.rows, space.tree, space.categories
        if self._n_trees == 1:
            del space  # makes room for the nodes and their pruning
        nodes, first_rows = take_nodes(tree, targets, self._arena)
        if categories is not None:
            nodes = with_routes(nodes, categories)
        if self._tree.ccp_alpha:
            nodes, kept = pruned(nodes, self._tree.ccp_alpha)
            first_rows = first_rows[kept]
        if leaves is not None:
            label_rows(nodes.children, first_rows, nodes.n_rows, rows, leaves)
        if self._n_trees > 1:
            source.idle.append(space)
        if next(self._n_grown) == 0 and self._n_trees > 2 * self._n_threads:
            saved = BYTES_SAVED_PER_NODE * len(nodes.children) * self._n_trees
            self._source = self._prepare(self._room + saved, source)
        return nodes

    def _prepare(self, room: float, earlier: Source | None) -> Source:
        room = min(room, memory_limit() / 2)
        strategy = choose(self._columns, self._rules[0], self._n_trees, self._n_threads, room)
        if earlier and earlier.strategy == strategy:
            return earlier
        columns, lists = self._columns, NO_LISTS
        if strategy.compacts:
            columns = (
                earlier.columns if earlier and earlier.strategy.compacts else compacted(columns)
            )
        if strategy.shares:
            lists = earlier.lists if earlier and earlier.strategy.shares else sorted_lists(columns)
        bins = binned(lists, columns) if strategy.bins else NO_BINS
        if strategy.bins and self._n_categories is not None:
            bins.counts[self._n_categories > 0] = 0
        return Source(strategy, columns, lists, bins, [])

    def _take_workspace(self, source: Source, targets: Targets) -> Workspace:
        try:
            return source.idle.pop()  # atomic, so it needs no lock
        except IndexError:
            directions = check_directions(self._tree, len(self._columns.profiles), targets)
        divides, shape = source.strategy.divides, targets.value_shape
        table = empty_table(
            source.columns, divides, NO_LISTS if divides else source.lists, source.bins
        )
        return new_workspace(table, self._rules, directions, shape, self._n_categories)


def _fill_root(source: Source, table: Table, weights: np.ndarray) -> int:
    """Give the root its rows, and its lists if they are divided. Return the count of rows."""
    marks = ALL_ROWS if weights.min() > 0 else (weights != 0).view(np.uint8)
    n_rows = list_rows(marks, table.reader.rows, table.reader.owners)
    if source.strategy.divides and source.strategy.shares:
        copy_sorted(*source.lists, marks, table.entries, table.spans)
    elif source.strategy.divides:
        fill_and_sort(table.reader, n_rows, Lists(table.entries, table.spans))
    return n_rows


def _steer(space: Workspace, targets: Targets, n_rows: int, fit: Task) -> None:
    table, features, search, tree, categories, teams = space
    n_entries = n_rows * tree.rules["max_features"].item()
    if not isinstance(targets.criterion, Medians):  # which alone pays for a sparse X's zeros
        n_entries = min(n_entries, count_values(table.reader.columns))
    has_long_nodes = n_entries * targets.value_shape[0] > BUDGET
    n_threads = count_threads(table, targets) if categories is None else 1
    if n_threads > 1 and n_threads not in teams:
        teams[n_threads] = Team(table, search, features.directions, n_threads)

    def lead(criterion: Criterion, search: Search, crew: Crew) -> bool:
        arguments = table, criterion, features, search, tree, crew, categories, BUDGET
        return interruptibly(has_long_nodes, grow, *arguments)

    while True:
        with fit.subtask("nodes") as step:
            if n_threads > 1:
                is_done = teams[n_threads].run(lead, targets.criterion)
            else:
                is_done = lead(targets.criterion, search, ALONE)
            if is_done:
                return
        if step.stop_requested:
            tree.rules["max_depth"] = 0  # the nodes that wait become leaves
        make_room(space)
