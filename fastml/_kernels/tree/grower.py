"""Growing a tree: visit a node, split it, and leave its children as tasks on a stack.

Nodes are numbered as they are visited. Depth-first growth takes the tasks as they come. Best-first
growth shelves each node's pair of tasks, and takes up the pair whose split gains most.

Nothing recurses and all state is in arrays, so depth is no danger, and `grow` can return between
any two nodes: for Python to see Ctrl-C, or to enlarge an array.
"""

from typing import NamedTuple

import numpy as np

from fastml._kernels._jit import compact_kernel, helper
from fastml._kernels.primitives.records import Record, record_type
from fastml._kernels.primitives.windows import window
from fastml._kernels.tree.categories import Categories, follow_route
from fastml._kernels.tree.crew import Crew, divide_together, is_worth_sharing
from fastml._kernels.tree.criteria import EPSILON, Summary, summarise
from fastml._kernels.tree.dividing import divide_rows, divide_spans, drop_empty, mark_departing
from fastml._kernels.tree.draws import Features
from fastml._kernels.tree.frontier import Frontier, put_on_shelf, take_from_shelf
from fastml._kernels.tree.reader import read_values
from fastml._kernels.tree.splitter import find_split
from fastml._kernels.tree.state import Criterion, Search
from fastml._kernels.tree.table import Table

# A leaf's children are -1, and its other split fields mean nothing.
NODE = record_type(
    left="i4", right="i4", feature="i4", missing_left="?", threshold="f8",
    impurity="f8", weight="f8", n_rows="i4", first_row="i4",
)  # fmt: skip
PROGRESS = record_type(n_nodes="i8", n_tasks="i8", spans_end="i8", depth="i8")


class Growth(NamedTuple):
    """A tree in the making."""

    rules: np.ndarray  # of one record
    progress: np.ndarray  # likewise
    nodes: np.ndarray
    values: np.ndarray  # (nodes, outputs, classes)
    tasks: np.ndarray
    frontier: Frontier


@compact_kernel
def grow(
    table: Table,
    criterion: Criterion,
    features: Features,
    search: Search,
    tree: Growth,
    crew: Crew,
    categories: Categories | None,
    budget: int,
) -> bool:
    """Grow for about `budget` entries, or until an array is full. Tell whether the tree is done."""
    rules, progress, nodes, tasks = tree.rules[0], tree.progress[0], tree.nodes, tree.tasks
    while True:
        if progress.n_tasks == 0 and progress.n_nodes < 2 * rules.max_leaves - 1:
            progress.n_tasks = take_from_shelf(tree.frontier, tasks)
        if progress.n_tasks == 0:
            return True
        number, top = progress.n_nodes, progress.n_tasks - 1
        task, split = tasks[top], search.best[0]
        if not rules.max_leaves:
            progress.spans_end = task.spans_end
        is_full = number == len(nodes) or progress.n_tasks == len(tasks)
        if budget < 0 or is_full or progress.spans_end + task.n_spans > len(table.spans):
            return False

        rows, value = window(table.reader.rows, task.first_row, task.n_rows), tree.values[number]
        node = summarise(criterion, rows, value)
        _add_node(nodes, progress, task, node)
        _clip(value[0], task)
        gain, is_split, progress.n_tasks = 0.0, False, top
        if _may_split(rules, task) and _is_worth_searching(rules, node):
            budget -= (len(rows) * len(value) + value.size) * rules.max_features + len(
                features.order
            )
            trusted = _trusted(node, rules)
            find_split(
                table, criterion, rules, features, search, crew, task, trusted, number, categories
            )
            gain = node.weight / nodes[0].weight * split.decrease
            is_split = split.score > -np.inf and gain + EPSILON >= rules.min_decrease
        if is_split:
            nodes[number].feature, nodes[number].threshold = split.feature, split.threshold
            nodes[number].missing_left = split.missing_left
            _add_tasks(tasks, top, number, split.middle, features.directions[split.feature])
            read_values(table.reader, task.first_row, len(rows), split.feature, True)
            if categories is not None:
                values = window(table.reader.values, 0, len(rows))
                split.threshold = follow_route(categories, number, values, split.threshold)
            _divide(table, crew, rules, progress, split, tasks[top + 1], tasks[top])
        if rules.max_leaves:
            put_on_shelf(tree.frontier, number, gain, window(tasks, top, 2 * is_split))
        elif is_split:
            progress.n_tasks += 2


@helper
def _may_split(rules: Record, task: Record) -> bool:
    return task.n_rows >= rules.min_rows_split and task.depth < rules.max_depth


@helper
def _is_worth_searching(rules: Record, node: Summary) -> bool:
    return node.impurity > EPSILON and node.weight >= 2 * rules.min_weight_leaf


@helper
def _trusted(node: Summary, rules: Record) -> Summary:
    """Return the summary without the bounds that the weights void."""
    n_rows, weight, impurity, base, perfect, shift, scale, slack = node
    if rules.has_negative_weights:
        perfect = slack = np.inf
    return Summary(n_rows, weight, impurity, base, perfect, shift, scale, slack)


@helper
def _add_node(nodes: np.ndarray, progress: Record, task: Record, summary: Summary) -> None:
    number = progress.n_nodes
    node = nodes[number]
    node.left = node.right = -1
    node.first_row, node.feature, node.threshold, node.missing_left = task.first_row, 0, 0.0, False
    node.impurity, node.weight, node.n_rows = summary.impurity, summary.weight, summary.n_rows
    if task.is_right:
        nodes[task.parent].right = number
    elif number > 0:
        nodes[task.parent].left = number
    progress.n_nodes += 1
    progress.depth = max(progress.depth, task.depth)


@helper
def _clip(value: np.ndarray, task: Record) -> None:
    """Keep a mean or median, or the shares of two classes, within the monotonic bounds."""
    if value[0] < task.lowest or value[0] > task.highest:
        value[0] = task.lowest if value[0] < task.lowest else task.highest
        if len(value) == 2:
            value[1] = 1 - value[0]


@helper
def _add_tasks(tasks: np.ndarray, top: int, parent: int, middle: float, direction: int) -> None:
    """Turn a node's task into its right child's, and put the left child's on top of that."""
    right, left = tasks[top], tasks[top + 1]
    right.parent, right.depth = parent, right.depth + 1
    tasks[top + 1] = right
    left.is_right, right.is_right = False, True
    if direction > 0:
        left.highest = right.lowest = middle
    elif direction < 0:
        left.lowest = right.highest = middle


@helper
def _divide(
    table: Table,
    crew: Crew,
    rules: Record,
    progress: Record,
    split: Record,
    left: Record,
    right: Record,
) -> None:
    larger, smaller = (left, right) if 2 * split.n_left > left.n_rows else (right, left)
    divide_rows(table, (split.threshold, split.missing_left), larger, smaller)
    smaller.first_span, smaller.n_spans = progress.spans_end, 0
    if larger.n_spans and larger.n_rows > rules.few_rows and _may_split(rules, larger):
        _divide_lists(table, crew, larger, smaller)
    progress.spans_end += smaller.n_spans
    left.spans_end = right.spans_end = progress.spans_end


@helper
def _divide_lists(table: Table, crew: Crew, larger: Record, smaller: Record) -> None:
    """The smaller child's `first_span` must point to free room."""
    kept = window(table.spans, larger.first_span, larger.n_spans)
    new = window(table.spans, smaller.first_span, larger.n_spans)
    if is_worth_sharing(crew, table, larger):
        divide_together(table, crew, larger, smaller)
    else:
        mark_departing(table, larger, smaller)
        divide_spans(table.entries, kept, new, table.marks, table.spare)
    larger.n_spans, smaller.n_spans = drop_empty(kept), drop_empty(new)
