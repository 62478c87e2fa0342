"""The best split of a node, among features drawn at random.

Features are drawn without replacement by a Fisher-Yates shuffle, even when all are searched,
since their order decides ties. The same seed must give scikit-learn's tree, so the shuffle keeps
the same five zones, and spends a draw on a feature known to be constant too:

    | known constant: drawn | known constant: not drawn | found constant | not drawn | searched |
    0                    n_drawn                     n_known         n_constant   n_unsearched
"""

import numpy as np

from fastml._kernels._jit import helper
from fastml._kernels.primitives.records import Integer, Record
from fastml._kernels.primitives.windows import window
from fastml._kernels.primitives.xorshift import draw_integer
from fastml._kernels.tree.categories import (
    Categories,
    draw_sides,
    is_categorical,
    keep_route,
    replace_by_ranks,
)
from fastml._kernels.tree.columns import extremes, read_one
from fastml._kernels.tree.criteria import Summary, tabulate
from fastml._kernels.tree.cuts import improve
from fastml._kernels.tree.entries import LANES, PADDING, copy, value_of
from fastml._kernels.tree.few import best_possible, best_threshold
from fastml._kernels.tree.sorting import sort
from fastml._kernels.tree.state import Criterion, Features, Search
from fastml._kernels.tree.table import (
    Reader,
    Table,
    enter,
    find_sorted,
    has_list,
    is_lent,
    leave,
    list_values,
    read_values,
)
from fastml._kernels.tree.thresholds import draw_cut, try_cut

NO_CUT = np.nan, False


@helper
def find_split(
    table: Table,
    criterion: Criterion,
    rules: Record,
    features: Features,
    search: Search,
    task: Record,
    node: Summary,
    number: int,
    categories: Categories | None,
) -> None:
    """Overwrite `search.best`, and add the features found constant to `task.n_constant`."""
    order, mesh, best = features.order, search.sieve.mesh[0], search.best[0]
    reader, state, first, n_rows = table.reader, features.random_state, task.first_row, task.n_rows
    rows, values = window(reader.rows, first, n_rows), window(reader.values, 0, n_rows)
    best.score, mesh.node_weight, perfect = -np.inf, node.weight, node.perfect
    is_few = n_rows <= rules.few_rows
    n_sums = tabulate(criterion, rows, search.terms) if is_few else 0
    if n_sums == 1 and 2 < n_rows <= LANES and not rules.is_gini:
        perfect = best_possible(search.terms, n_rows, node.weight)
    enter(table, task, number, is_few)
    n_known = n_constant = task.n_constant
    n_drawn, n_unsearched, n_draws = 0, len(order), 0
    while n_constant < n_unsearched:
        if n_draws >= rules.max_features and n_unsearched < len(order):
            break  # beyond the quota, draws go on only until one feature varies
        n_draws += 1
        n_found = n_constant - n_known
        place = draw_integer(state, n_drawn, n_unsearched - n_found)
        if place < n_known:
            _swap(order, place, n_drawn)
            n_drawn += 1
            continue
        place += n_found
        feature = order[np.uint64(place)]
        mesh.gap = reader.columns.profiles[np.uint64(feature)].gap
        if is_few and best.score >= perfect and _plainly_varies(reader, first, feature, mesh.gap):
            n_unsearched -= 1
            _swap(order, place, n_unsearched)
            continue

        has_categories = is_categorical(categories, feature)
        is_sorted = not (is_few or has_categories) and has_list(table, task, feature)
        entries = table.shared if is_sorted and is_lent(table, task, feature) else table.entries
        if is_sorted:
            start, length = find_sorted(table, task, feature)
            low, high, has_missing = _ends(window(entries, start, length), n_rows)
        else:
            start, length = 0, read_values(reader, first, n_rows, feature, is_few)
            low, high, has_missing = extremes(reader.values, length, n_rows)
        if low == np.inf or (not has_missing and high <= low + mesh.gap):
            if start and len(table.span_of):
                table.spans[table.span_of[feature]].length = 0  # the children need none of it
            _swap(order, place, n_constant)
            n_constant += 1
            continue
        n_unsearched -= 1
        _swap(order, place, n_unsearched)

        cut, direction, wins = NO_CUT, features.directions[np.uint64(feature)], False
        if rules.random_cuts and has_categories:
            cut = draw_sides(categories, state, values, has_missing)
        elif rules.random_cuts:
            cut = draw_cut(rules, state, low, high, has_missing)
        elif has_categories:
            replace_by_ranks(categories, feature, criterion, rows, values)
        if best.score >= perfect:
            continue
        if is_few and not (has_missing or direction):
            terms, is_gini = search.terms, rules.is_gini
            cut = best_threshold(reader.values, n_rows, terms, n_sums, is_gini, mesh, best), False
        elif not rules.random_cuts:
            if not is_sorted:
                length = list_values(reader, first, n_rows, length, feature, table.entries)
                sort(window(table.entries, 0, length), table.spare)
            column = window(entries, start, length + PADDING)
            wins = improve(criterion, search, task, node, column, direction, start > 0)
        if cut[0] == cut[0]:
            wins = try_cut(table, criterion, search, task, node, length, cut, direction)
            if wins:
                best.missing_left = cut[1] if has_missing else 2 * best.n_left > n_rows
        if wins:
            best.feature = feature
            keep_route(categories, number, feature, best.threshold, rules.random_cuts)
    leave(table, task)
    # Siblings count on the order of the known constants, and children on the new ones too.
    copy(window(features.constants, 0, n_known), order, 0)
    copy(window(order, n_known, n_constant - n_known), features.constants, n_known)
    task.n_constant = n_constant


@helper
def _swap(order: np.ndarray, i: Integer, j: Integer) -> None:
    a, b = np.uint64(i), np.uint64(j)
    order[a], order[b] = order[b], order[a]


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
