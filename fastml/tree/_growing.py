"""Steering the grower: its buffers, and tables that are enlarged as the tree needs them."""

import math

import numpy as np

from fastml._kernels.primitives.machine import REGISTER_BYTES
from fastml._kernels.tree.columns import Columns
from fastml._kernels.tree.criteria import ABSOLUTE_ERROR, Sums, Targets
from fastml._kernels.tree.frontier import BUD
from fastml._kernels.tree.grower import NODE, PROGRESS, Growth, grow
from fastml._kernels.tree.medians import LINK, REMAINDER, Medians
from fastml._kernels.tree.presorted import SPAN, Presorted
from fastml._kernels.tree.state import TASK, Job, Rules, Workspace
from fastml._support.memory import memory_limit, require_memory
from fastml.tree._columns import column_lengths, digit_counts, sort_columns
from fastml.tree._interruptible import interruptibly
from fastml.tree._nodes import Nodes
from fastml.tree._targets import Units

# Entries that one call of the kernel handles, in about 100 ms at worst.
BUDGET = 4_000_000
# For each entry and level, sorting in a node costs about ten times what a partition does.
SORT_COST = 10
FIRST_CAPACITY = 512


def grow_tree(
    columns: Columns, targets: Targets, units: Units, n_classes: int, rules: Rules, seed: int
) -> Nodes:
    """Grow one tree. `n_classes` is the most that an output has, and 1 for regression."""
    work = _workspace(targets.weights, len(columns.profiles), seed)
    value_shape = len(targets.y), n_classes
    with np.errstate(over="ignore"):
        rules = rules._replace(
            min_weight_leaf=float(np.ldexp(rules.min_weight_leaf, -units.weight)),
            min_decrease=float(np.ldexp(rules.min_decrease, -units.impurity)),
        )
    if _presorting_pays(columns, rules, len(work.rows)):
        presorted = sort_columns(columns, work.rows, work.owners)
    else:
        presorted = Presorted(np.empty(0, np.int64), np.empty(0, SPAN), np.empty(0, np.int64))
    job = Job(columns, targets, rules, presorted, _sums(*value_shape), work)
    medians = _medians(targets.y) if targets.criterion == ABSOLUTE_ERROR else None
    tree = _seedling(job, value_shape)
    has_long_nodes = len(work.rows) * rules.max_features > BUDGET
    while not interruptibly(has_long_nodes, grow, job, medians, tree, BUDGET):
        job, tree = _with_room(job, tree)
    progress, tables = tree.progress[0], (tree.nodes, tree.values)
    del job, presorted, work, medians, tree  # frees the entries before the tables are copied
    return _harvest(*tables, progress.n_nodes, int(progress.depth), units)


def _presorting_pays(columns: Columns, rules: Rules, n_rows: int) -> bool:
    """Compare one sort and a partition for each level of all features with sorting some."""
    n_features = len(columns.profiles)
    n_levels = min(rules.max_depth, math.log2(min(rules.max_leaves or n_rows, n_rows)) + 1)
    is_cheaper = n_features * (SORT_COST + n_levels) <= rules.max_features * SORT_COST * n_levels
    fits = 8 * column_lengths(columns, n_rows).sum() < memory_limit() / 2
    return is_cheaper and fits and not rules.random_cuts


def _workspace(weights: np.ndarray, n_features: int, seed: int) -> Workspace:
    rows = np.flatnonzero(weights)
    owners = np.full(len(weights), -1, np.int32)
    owners[rows] = 0
    column, run, spare, estimates = np.empty((4, len(rows) + REGISTER_BYTES), np.int64)
    return Workspace(
        rows=rows,
        owners=owners,
        leaves=np.empty(len(weights), np.uint8),
        column=column,
        run=run,
        spare=spare,
        estimates=estimates.view(np.float64),
        digit_counts=digit_counts(),
        features=np.arange(n_features),
        constants=np.empty(n_features, np.int64),
        random_state=np.array([seed], np.uint32),
    )


def _sums(n_outputs: int, n_classes: int) -> Sums:
    node, side, rest = np.zeros((3, n_outputs, n_classes))
    centres, unsplit = np.zeros((2, n_outputs))
    counts = np.zeros((n_outputs + 1, n_classes), np.int64)
    return Sums(node, side, rest, centres, counts[1:], counts[0], unsplit)


def _medians(y: np.ndarray) -> Medians:
    n_rows = y.shape[1]
    ranks = np.empty(y.shape, np.int32)
    np.put_along_axis(ranks, np.argsort(y, kind="stable"), np.arange(n_rows), axis=1)
    return Medians(
        ranks=ranks,
        ordered=np.empty(y.shape, np.int64),
        link_of=np.zeros(n_rows, np.uint32),
        links=np.zeros(n_rows + 1, LINK),
        remainders=np.empty((3, n_rows), REMAINDER),
    )


def _seedling(job: Job, value_shape: tuple[int, int]) -> Growth:
    """Return a tree with no nodes, and the root as its one task."""
    n_shelved = FIRST_CAPACITY if job.rules.max_leaves else 0
    tree = Growth(
        nodes=np.zeros(FIRST_CAPACITY, NODE),
        values=np.empty((FIRST_CAPACITY, *value_shape)),
        tasks=np.zeros(FIRST_CAPACITY, TASK),
        shelf=np.empty((n_shelved, 2), TASK),
        buds=np.empty(n_shelved, BUD),
        progress=np.zeros(1, PROGRESS),
    )
    root, progress = tree.tasks[0], tree.progress[0]
    root.stop, root.lowest, root.highest = len(job.work.rows), -np.inf, np.inf
    root.n_spans = root.spans_end = progress.spans_end = len(job.presorted.span_of)
    progress.n_tasks = 1
    return tree


def _with_room(job: Job, tree: Growth) -> tuple[Job, Growth]:
    """Double the tables that are full."""
    progress, presorted = tree.progress[0], job.presorted
    if progress.n_nodes == len(tree.nodes):
        require_memory(
            3 * (tree.nodes.nbytes + tree.values.nbytes),
            f"A tree with over {len(tree.nodes):,} nodes and {tree.values[0].size:,} values in each",
            "Limit it with max_depth, max_leaf_nodes or min_samples_leaf.",
        )
        names = "nodes", "values", "shelf", "buds"
        tree = tree._replace(**{name: _doubled(getattr(tree, name)) for name in names})
    if progress.n_tasks == len(tree.tasks):
        tree = tree._replace(tasks=_doubled(tree.tasks))
    if progress.spans_end + len(presorted.span_of) > len(presorted.spans):
        job = job._replace(presorted=presorted._replace(spans=_doubled(presorted.spans)))
    return job, tree


def _doubled(table: np.ndarray) -> np.ndarray:
    larger = np.zeros((2 * len(table), *table.shape[1:]), table.dtype)
    larger[: len(table)] = table
    return larger


def _harvest(table: np.ndarray, values: np.ndarray, size: int, depth: int, units: Units) -> Nodes:
    table = table[:size]
    with np.errstate(over="ignore"):
        return Nodes(
            children=np.stack([table["left"], table["right"]], axis=1),
            feature=table["feature"].copy(),
            threshold=table["threshold"].copy(),
            missing_left=table["missing_left"].copy(),
            impurity=np.ldexp(table["impurity"], units.impurity),
            n_rows=table["n_rows"].astype(np.int32),
            weight=np.ldexp(table["weight"], units.weight),
            value=np.ldexp(values[:size], units.value),
            depth=depth,
        )
