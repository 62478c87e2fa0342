"""The best split of a node: each feature that is drawn is read, and searched in the way it needs.

A random cut is just judged (`thresholds`). A tiny node needs no sorting (`few`). In a large one, a
feature with `bins` is postponed, and is often never searched. All else is sorted for `cuts`:
at once, or by the `crew` after the last draw.
"""

from typing import NamedTuple

import numpy as np

from fastml._kernels._jit import helper
from fastml._kernels.primitives.records import Integer, Record
from fastml._kernels.primitives.windows import window
from fastml._kernels.tree.bins import bound_score
from fastml._kernels.tree.categories import (
    Categories,
    draw_sides,
    is_categorical,
    keep_route,
    replace_by_ranks,
)
from fastml._kernels.tree.columns import extremes, read_one
from fastml._kernels.tree.crew import Crew, is_worth_sharing, search_together
from fastml._kernels.tree.criteria import Summary, place_votes, tabulate
from fastml._kernels.tree.cuts import improve
from fastml._kernels.tree.draws import (
    NONE_LEFT,
    Features,
    begin_draws,
    draw_feature,
    end_draws,
    file_feature,
    postpone,
    take_postponed,
)
from fastml._kernels.tree.entries import LANES, PADDING, value_of
from fastml._kernels.tree.few import best_possible, best_threshold
from fastml._kernels.tree.reader import Reader, list_values, read_values
from fastml._kernels.tree.sorting import sort
from fastml._kernels.tree.state import Criterion, Search
from fastml._kernels.tree.table import (
    LEAST_ROWS_TO_FILTER,
    Table,
    enter,
    find_sorted,
    has_list,
    is_lent,
    is_worth_bounding,
    leave,
)
from fastml._kernels.tree.thresholds import draw_cut, try_cut

NO_CUT = np.nan, False


class Column(NamedTuple):
    """A feature of the current node: a sorted list, or else the values in the table's reader."""

    feature: int
    is_sorted: bool
    start: int  # of the list
    length: int
    low: np.float32
    high: np.float32
    has_missing: bool


@helper
def find_split(
    table: Table,
    criterion: Criterion,
    rules: Record,
    features: Features,
    search: Search,
    crew: Crew,
    task: Record,
    node: Summary,
    number: int,
    categories: Categories | None,
) -> None:
    """Overwrite `search.best`, and add the features found constant to `task.n_constant`."""
    reader, mesh, best = table.reader, search.sieve.mesh[0], search.best[0]
    first, n_rows, state = task.first_row, task.n_rows, features.random_state
    rows, values = window(reader.rows, first, n_rows), window(reader.values, 0, n_rows)
    best.score, best.turn, mesh.node_weight, perfect = -np.inf, 0, node.weight, node.perfect
    is_few = n_rows <= rules.few_rows
    n_sums = tabulate(criterion, rows, search.terms) if is_few else 0
    if n_sums == 1 and 2 < n_rows <= LANES and not rules.is_gini:
        perfect = best_possible(search.terms, n_rows, node.weight)
    n_classes = 0
    if len(table.bins.counts) and n_rows >= LEAST_ROWS_TO_FILTER:
        n_classes = place_votes(criterion, rows, search.tallies.votes, search.tallies.shares)
    is_shared = not is_few and is_worth_sharing(crew, table, task)
    enter(table, task, is_few)
    begin_draws(features, task)
    while True:
        feature, turn = draw_feature(features, rules.max_features), features.zones[0].n_draws
        is_new = feature != NONE_LEFT
        if not is_new and features.zones[0].n_postponed:
            feature, turn = take_postponed(features, best.score)
        if feature == NONE_LEFT:
            break
        profile = reader.columns.profiles[np.uint64(feature)]
        if profile.n_nonzero == 0 and not profile.has_missing:  # as in most of a wide sparse X
            file_feature(features, False)
            continue
        mesh.gap = profile.gap
        if is_few and best.score >= perfect and _plainly_varies(reader, first, feature, mesh.gap):
            file_feature(features, True)
            continue
        if is_new and n_classes and is_worth_bounding(table, task, feature, n_classes):
            most = bound_score(
                reader.columns, table.bins, feature, search.tallies, n_classes, rows, node
            )
            if most < np.inf:
                file_feature(features, True)
                postpone(features, feature, most)
                continue

        has_categories = categories is not None and is_categorical(categories, feature)
        column = _read(table, task, feature, is_few or has_categories)
        low, high, has_missing = column.low, column.high, column.has_missing
        varies = bool(low < np.inf and (has_missing or high > low + mesh.gap))
        if is_new:
            file_feature(features, varies)
        if not varies:
            if column.start and len(table.span_of):
                table.spans[table.span_of[feature]].length = 0  # the children need none of it
            continue
        if is_shared:
            crew.turns[np.uint64(feature)] = turn
            continue

        cut, direction = NO_CUT, features.directions[np.uint64(feature)]
        if categories is not None and has_categories and rules.random_cuts:
            cut = draw_sides(categories, state, values, has_missing)
        elif rules.random_cuts:
            cut = draw_cut(rules, state, low, high, has_missing)
        elif categories is not None and has_categories:
            replace_by_ranks(categories, feature, criterion, rows, values)
        mesh.wins_ties = turn < best.turn
        if best.score >= perfect and not mesh.wins_ties:
            continue
        if rules.random_cuts or (is_few and not (has_missing or direction)):
            if is_few:
                cut = best_threshold(reader.values, n_rows, search, n_sums, rules.is_gini), False
            wins = try_cut(table, criterion, search, task, node, column.length, cut, direction)
            if wins and not has_missing:
                best.missing_left = 2 * best.n_left > n_rows
        else:
            wins = _search_sorted(table, criterion, search, task, node, column, direction)
        if wins:
            best.feature, best.turn = feature, turn
            if categories is not None:
                keep_route(categories, number, feature, best.threshold, rules.random_cuts)
    if is_shared:
        search_together(table, criterion, search, crew, task, node)
    end_draws(features, task)
    leave(table, task)


@helper
def _read(table: Table, task: Record, feature: int, needs_values: bool) -> Column:
    """Take the sorted list if that is quicker, unless the search `needs_values` for all rows."""
    is_sorted = not needs_values and has_list(table, task, feature)
    if is_sorted:
        start, length = find_sorted(table, task, feature)
        entries = table.shared if is_lent(table, task, feature) else table.entries
        low, high, has_missing = _ends(window(entries, start, length), task.n_rows)
    else:
        start = 0
        length = read_values(table.reader, task.first_row, task.n_rows, feature, needs_values)
        low, high, has_missing = extremes(table.reader.values, length, task.n_rows)
    return Column(feature, is_sorted, start, length, low, high, has_missing)


@helper
def _search_sorted(
    table: Table,
    criterion: Criterion,
    search: Search,
    task: Record,
    node: Summary,
    column: Column,
    direction: int,
) -> bool:
    feature, length, entries = column.feature, column.length, table.entries
    if not column.is_sorted:
        length = list_values(table.reader, task.first_row, task.n_rows, length, feature, entries)
        sort(window(entries, 0, length), table.spare)
    elif is_lent(table, task, feature):
        entries = table.shared
    padded = window(entries, column.start, length + PADDING)
    return improve(criterion, search, task, node, padded, direction, column.start > 0)


@helper
def _plainly_varies(reader: Reader, first: int, feature: Integer, gap: np.float32) -> bool:
    """Tell whether a node's first two rows differ. Once no cut can win, that is all that counts."""
    if not reader.columns.step:
        return False
    a = read_one(reader.columns, feature, reader.rows[np.uint64(first)])
    b = read_one(reader.columns, feature, reader.rows[np.uint64(first + 1)])
    return bool((a > b + gap) | (b > a + gap))


@helper
def _ends(column: np.ndarray, n_rows: int) -> tuple[np.float32, np.float32, bool]:
    """Like `extremes`, for a sorted column. If values are missing, the highest is infinite."""
    low = high = np.float32(0)
    if len(column):
        low, high = value_of(column[0]), value_of(column[-1])
    if len(column) < n_rows:
        low, high = min(low, np.float32(0)), max(high, np.float32(0))
    return low, high, high == np.inf
