"""Splitting a categorical feature, whose values are the numbers of its categories, or NaN.

For two classes or one numeric target, the best subset is a stretch of the categories in the order
of their mean targets (Fisher, On Grouping for Maximum Homogeneity, 1958). So the values are
replaced by their ranks in that order, and searched like any others: O(rows + k log k) more.

Where the grower's `categories` is None, Numba drops the branches that lead here before it compiles.
"""

from typing import NamedTuple

import numpy as np

from fastml._kernels._jit import helper, subroutine
from fastml._kernels.primitives.records import Integer, record_type
from fastml._kernels.primitives.xorshift import LARGEST_DRAW, draw_integer
from fastml._kernels.tree.criteria import case_of
from fastml._kernels.tree.routes import HASH, NUMERIC, SUBSET, goes_left, hashes_left
from fastml._kernels.tree.state import Criterion

# The first three are by category, and the last two by rank.
CATEGORY = record_type(weight="f8", n_rows="i8", rank="f4", average="f8", code="i8")
# Once values say which side they go to, as 0 or 1, this threshold parts them.
BETWEEN_SIDES = 0.5
FEW_CATEGORIES = 15


class Categories(NamedTuple):
    counts: np.ndarray  # for each feature; not positive if it is numeric
    table: np.ndarray  # a CATEGORY for each that a subset can have
    stack: np.ndarray  # for sorting those
    drawn: np.ndarray  # the route of the last random cut
    routes: np.ndarray  # of each node


@helper
def is_categorical(categories: Categories, feature: Integer) -> bool:
    return bool(categories.counts[feature] > 0)


@helper
def replace_by_ranks(
    categories: Categories,
    feature: Integer,
    criterion: Criterion,
    rows: np.ndarray,
    values: np.ndarray,
) -> None:
    """Overwrite the rows' values with their categories' ranks, which start at 1."""
    table, count = categories.table, categories.counts[feature]
    for code in range(count):
        one = table[code]
        one.weight, one.n_rows, one.average, one.code = 0, 0, 0, code
    for i in range(len(rows)):
        if values[i] == values[i]:
            (target, weight), one = case_of(criterion, rows[i]), table[np.uint8(values[i])]
            one.weight, one.n_rows = one.weight + weight, one.n_rows + 1
            one.average += weight * target
    for code in range(count):
        table[code].average /= table[code].weight if table[code].weight > 0 else 1.0
    _sort_by_mean(table, count, categories.stack)
    for rank in range(count):
        table[table[rank].code].rank = rank + 1
    for i in range(len(rows)):
        if values[i] == values[i]:
            values[i] = table[np.uint8(values[i])].rank


@subroutine
def _sort_by_mean(table: np.ndarray, count: int, stack: np.ndarray) -> None:
    """Absent categories have the mean 0, so the order of equal means decides where they go.

    To give scikit-learn's, this is a quicksort with a three-way partition (Dijkstra, 1976) around
    the median of the first, middle and last mean, which leaves short parts to an insertion sort.
    """
    stack[0], stack[1], top = 0, count, 2
    while top:
        low, high, top = stack[top - 2], stack[top - 1], top - 2
        if high - low <= FEW_CATEGORIES:
            continue
        a, b, c = table[low].average, table[(low + high) // 2].average, table[high - 1].average
        pivot, less, at, more = max(min(a, b), min(max(a, b), c)), low, low, high
        while at < more:
            if table[at].average > pivot:
                more -= 1
                _swap(table, at, more)
                continue
            if table[at].average < pivot:
                _swap(table, at, less)
                less += 1
            at += 1
        stack[top], stack[top + 1], stack[top + 2], stack[top + 3] = low, less, more, high
        top += 4
    for rank in range(1, count):
        at = rank
        while at > 0 and table[at - 1].average > table[at].average:
            _swap(table, at - 1, at)
            at -= 1


@helper
def _swap(table: np.ndarray, i: int, j: int) -> None:
    a, b = table[i], table[j]
    a.average, a.code, b.average, b.code = b.average, b.code, a.average, a.code


@helper
def draw_sides(
    categories: Categories, state: np.ndarray, values: np.ndarray, has_missing: bool
) -> tuple[float, bool]:
    """Draw a route that leaves neither side empty. Overwrite `values`, and return their cut."""
    missing_left = has_missing and draw_integer(state, 0, 2) == 1
    route, n_left = categories.drawn, 0
    while not 0 < n_left < len(values):
        route[0], route[1], n_left = HASH, draw_integer(state, 1, LARGEST_DRAW), 0
        for value in values:
            n_left += int(hashes_left(route[1], value) if value == value else missing_left)
    _replace_by_sides(route, values)
    return BETWEEN_SIDES, missing_left


@helper
def keep_route(
    categories: Categories, node: int, feature: Integer, threshold: float, is_random: bool
) -> None:
    """Make a cut of the values that were replaced last the node's route."""
    route, table = categories.routes[node], categories.table
    for word in range(len(route)):
        route[word] = categories.drawn[word] if is_random else 0
    if not is_categorical(categories, feature):
        route[0] = route[1] = NUMERIC
    elif not is_random:
        route[0], has_ended = SUBSET, False
        for rank in range(categories.counts[feature], 0, -1):
            code = table[rank - 1].code
            has_ended |= bool(rank <= threshold and table[code].n_rows > 0)
            route[1 + (code >> 5)] |= np.uint32(int(has_ended) << (code & 31))


@helper
def follow_route(categories: Categories, node: int, values: np.ndarray, threshold: float) -> float:
    """Return the threshold that divides a node's values, which are overwritten if need be."""
    if categories.routes[node, 0] == NUMERIC:
        return threshold
    _replace_by_sides(categories.routes[node], values)
    return BETWEEN_SIDES


@helper
def _replace_by_sides(route: np.ndarray, values: np.ndarray) -> None:
    for i in range(len(values)):
        if values[i] == values[i]:
            values[i] = not goes_left(route, values[i])
