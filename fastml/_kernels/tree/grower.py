"""Growing a tree: visit a node, split it, and leave its children as tasks on a stack.

Nodes are numbered as they are visited. Depth-first growth takes the tasks as they come. Best-first
growth shelves each node's pair of tasks, and takes up the pair whose split gains most.

Nothing recurses and all state is in arrays, so depth is no danger, and `grow` can return between
any two nodes: for Python to see Ctrl-C, or to enlarge a table.
"""

from typing import NamedTuple

import numpy as np

from fastml._kernels._jit import helper, kernel
from fastml._kernels.tree import frontier
from fastml._kernels.tree.columns import gather
from fastml._kernels.tree.criteria import EPSILON, SQUARED_ERROR, Summary
from fastml._kernels.tree.entries import copy, row_of, separate, value_of
from fastml._kernels.tree.medians import Medians, summarise_medians
from fastml._kernels.tree.presorted import divide
from fastml._kernels.tree.records import Record, record_type
from fastml._kernels.tree.splitter import find_split, goes_left
from fastml._kernels.tree.state import Job, Split
from fastml._kernels.tree.summary import summarise

# A leaf's children are -1, and its other split fields mean nothing.
NODE = record_type(
    threshold="f8", left="i4", right="i4", feature="i4", missing_left="?",
    impurity="f8", weight="f8", n_rows="i8",
)  # fmt: skip
PROGRESS = record_type(n_nodes="i8", n_tasks="i8", n_buds="i8", spans_end="i8", depth="i8")


class Growth(NamedTuple):
    """A tree in the making."""

    nodes: np.ndarray
    values: np.ndarray  # (nodes, outputs, classes)
    tasks: np.ndarray
    shelf: np.ndarray  # best first: (nodes, 2) tasks; the first has depth 0 if there is no split
    buds: np.ndarray  # best first: the frontier
    progress: np.ndarray  # of one record


@kernel
def grow(job: Job, medians: Medians | None, tree: Growth, budget: int) -> bool:
    """Grow for about `budget` entries, or until a table is full. Tell whether the tree is done."""
    rules, work, progress = job.rules, job.work, tree.progress[0]
    while progress.n_tasks > 0 or _take_from_shelf(tree, rules.max_leaves):
        task = tree.tasks[progress.n_tasks - 1]
        if not rules.max_leaves:
            progress.spans_end = task.spans_end
        if budget < 0 or _is_full(tree, len(job.presorted.spans) - task.n_spans):
            return False
        number, rows = progress.n_nodes, work.rows[task.start : task.stop]
        value = tree.values[number]
        if medians is None:
            node = summarise(job.targets, job.sums, rows, value)
        else:
            scratch = work.spare, work.digit_counts
            node = summarise_medians(job.targets, medians, rows, value, scratch)
        _add_node(tree, task, node, job.targets.criterion < SQUARED_ERROR)
        progress.n_tasks -= 1
        gain, is_split = 0.0, False
        is_heavy = node.weight >= 2 * rules.min_weight_leaf
        if is_heavy and node.impurity > EPSILON and _may_split(job, len(rows), task.depth):
            budget -= len(rows) * rules.max_features + len(work.features)
            if len(job.columns.indptr):
                for row in rows:
                    work.owners[row] = number
            split = find_split(job, medians, task, node)
            gain = node.weight / tree.nodes[0].weight * split.decrease
            is_split = split.score > -np.inf and gain + EPSILON >= rules.min_decrease
            if is_split:
                _add_children(job, tree, number, split)
        if rules.max_leaves:
            _put_on_shelf(tree, number, gain, is_split)
    return True


@helper
def _is_full(tree: Growth, room_for_spans: int) -> bool:
    progress = tree.progress[0]
    is_full = progress.n_nodes == len(tree.nodes) or progress.n_tasks == len(tree.tasks)
    return is_full or progress.spans_end > room_for_spans


@helper
def _may_split(job: Job, n_rows: int, depth: int) -> bool:
    return n_rows >= job.rules.min_rows_split and depth < job.rules.max_depth


@helper
def _add_node(tree: Growth, task: Record, summary: Summary, classifies: bool) -> None:
    progress = tree.progress[0]
    number = progress.n_nodes
    node, value = tree.nodes[number], tree.values[number, 0]
    node.left = node.right = -1
    node.impurity, node.weight, node.n_rows = summary.impurity, summary.weight, summary.n_rows
    if task.is_right:
        tree.nodes[task.parent].right = number
    elif number > 0:
        tree.nodes[task.parent].left = number
    if not task.lowest <= value[0] <= task.highest:
        value[0] = min(max(value[0], task.lowest), task.highest)
        if classifies:
            value[-1] = 1 - value[0]
    progress.n_nodes += 1
    progress.depth = max(progress.depth, task.depth)


@helper
def _add_children(job: Job, tree: Growth, number: int, split: Split) -> None:
    """Replace the task that was just taken off the stack by those of its children."""
    progress, node = tree.progress[0], tree.nodes[number]
    node.feature, node.threshold = split.feature, split.threshold
    node.missing_left = split.missing_left
    right, left = tree.tasks[progress.n_tasks], tree.tasks[progress.n_tasks + 1]
    right.parent, right.depth, right.is_right = number, right.depth + 1, 0
    tree.tasks[progress.n_tasks + 1] = right
    right.is_right = 1
    progress.n_tasks += 2
    if job.rules.directions[split.feature] > 0:
        left.highest = right.lowest = split.middle
    elif job.rules.directions[split.feature] < 0:
        left.lowest = right.highest = split.middle

    left_is_larger = 2 * split.n_left > node.n_rows
    larger, smaller = (left, right) if left_is_larger else (right, left)
    work, presorted = job.work, job.presorted
    rows = work.rows[larger.start : larger.stop]
    spans = presorted.spans[larger.first_span :][: larger.n_spans]
    _mark_smaller_child(job, rows, spans, split, left_is_larger)
    n_staying = separate(rows, work.leaves, work.spare)
    copy(work.spare[: len(rows) - n_staying], rows[n_staying:])
    larger.stop = smaller.start = larger.start + n_staying
    larger.n_spans = smaller.n_spans = 0
    if _may_split(job, n_staying, larger.depth):
        smaller.first_span, free = progress.spans_end, presorted.spans[progress.spans_end :]
        lengths = divide(presorted.entries, spans, free, work.leaves, work.spare)
        larger.n_spans, smaller.n_spans = lengths
        progress.spans_end += smaller.n_spans
    left.spans_end = right.spans_end = progress.spans_end


@helper
def _mark_smaller_child(
    job: Job, rows: np.ndarray, spans: np.ndarray, split: Split, left_is_larger: bool
) -> None:
    work = job.work
    if len(spans):
        span = spans[job.presorted.span_of[split.feature]]
        column = job.presorted.entries[span.start :][: span.length]
    else:
        column = work.column[: gather(job.columns, split.feature, rows, work.owners, work.column)]
    if len(column) < len(rows):
        for row in rows:
            work.leaves[row_of(row)] = (split.threshold >= 0) != left_is_larger
    for entry in column:
        is_left = goes_left(value_of(entry), split.threshold, split.missing_left)
        work.leaves[row_of(entry)] = is_left != left_is_larger


@helper
def _put_on_shelf(tree: Growth, number: int, gain: float, is_split: bool) -> None:
    progress, pair = tree.progress[0], tree.shelf[number]
    pair[0].depth = 0
    if is_split:
        progress.n_tasks -= 2
        pair[0], pair[1] = tree.tasks[progress.n_tasks], tree.tasks[progress.n_tasks + 1]
        pair[0].n_constant = pair[1].n_constant = 0  # other branches overwrite the list
    frontier.push(tree.buds, progress.n_buds, gain if is_split else 0.0, number)
    progress.n_buds += 1


@helper
def _take_from_shelf(tree: Growth, max_leaves: int) -> bool:
    progress = tree.progress[0]
    while progress.n_buds > 0 and progress.n_nodes < 2 * max_leaves - 1:
        pair = tree.shelf[frontier.pop(tree.buds, progress.n_buds)]
        progress.n_buds -= 1
        if pair[0].depth > 0:
            tree.tasks[0], tree.tasks[1], progress.n_tasks = pair[0], pair[1], 2
            return True
    return False
