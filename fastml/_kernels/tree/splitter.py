"""The best split of a node, among features drawn at random.

Features are drawn without replacement by a Fisher-Yates shuffle, even when all are searched,
since their order decides ties. The same seed must give scikit-learn's tree, so the shuffle keeps
the same five zones, and spends a draw on a feature known to be constant too:

    | known constant: drawn | known constant: not drawn | found constant | not drawn | searched |
    0                    n_drawn                     n_known         n_constant   n_unsearched

A random cut (Geurts, Ernst and Wehenkel, Extremely Randomized Trees, 2006) reduces the column to
two values, which leaves the search just one cut to judge.
"""

import numpy as np

from fastml._kernels._jit import helper
from fastml._kernels.primitives import simd
from fastml._kernels.primitives.records import Integer, Record
from fastml._kernels.primitives.windows import window
from fastml._kernels.primitives.xorshift import draw_integer, draw_uniform
from fastml._kernels.tree.criteria import Summary
from fastml._kernels.tree.cuts import improve
from fastml._kernels.tree.entries import ENTRY_LANES, copy, pack, row_of, value_of
from fastml._kernels.tree.state import Criterion, Features, Search
from fastml._kernels.tree.table import Table, goes_right, read, right_side


@helper
def find_split(
    table: Table,
    criterion: Criterion,
    rules: Record,
    features: Features,
    search: Search,
    task: Record,
    node: Summary,
) -> None:
    """Overwrite `search.best`, and add the features found constant to `task.n_constant`."""
    order, mesh, best = features.order, search.sieve.mesh[0], search.best[0]
    state, store = features.random_state, table.entries if len(table.spans) else table.column
    best.score, mesh.node_weight = -np.inf, node.weight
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
        start, length = read(table, task, feature, not rules.random_cuts)
        column, mesh.gap = window(store, start, length), table.columns.profiles[feature].gap
        low, high, has_missing = _extremes(column, node.n_rows, not rules.random_cuts)
        if low == np.inf or (not has_missing and high <= low + mesh.gap):
            if len(table.spans) and length:
                table.spans[table.span_of[feature]].length = 0  # the children need none of it
            _swap(order, place, n_constant)
            n_constant += 1
            continue
        n_unsearched -= 1
        _swap(order, place, n_unsearched)

        threshold, missing_left = 0.0, False
        if rules.random_cuts:
            threshold, missing_left = _draw_cut(rules, state, low, high, has_missing)
            column = window(column, 0, _reduce_to_two_values(column, threshold, missing_left))
        if len(column) == 0 or best.score >= node.perfect:
            continue
        if improve(criterion, search, task, node, column, features.directions[feature]):
            best.feature = feature
            if rules.random_cuts:
                best.threshold = threshold
                best.missing_left = missing_left if has_missing else best.missing_left
    # Siblings count on the order of the known constants, and children on the new ones too.
    copy(window(features.constants, 0, n_known), order, 0)
    copy(window(order, n_known, n_constant - n_known), features.constants, n_known)
    task.n_constant = n_constant


@helper
def _swap(order: np.ndarray, i: Integer, j: Integer) -> None:
    a, b = np.uint64(i), np.uint64(j)
    order[a], order[b] = order[b], order[a]


@helper
def _extremes(
    column: np.ndarray, n_rows: int, is_sorted: bool
) -> tuple[np.float32, np.float32, bool]:
    """Return the lowest and highest value, and whether any is missing.

    If some are, the highest is that of the others only if the column is not sorted.
    """
    low, high, has_missing = np.float32(np.inf), np.float32(-np.inf), False
    if len(column) < n_rows:
        low = high = np.float32(0)
    if not is_sorted:
        lows, highs = simd.splat(low, ENTRY_LANES), simd.splat(high, ENTRY_LANES)
        for i in range(0, len(column), ENTRY_LANES):
            entries = simd.load_first(column, i, len(column) - i)
            entries = simd.where(simd.arange(column) < len(column) - i, entries, column[0])
            values = simd.from_bits(simd.convert(entries >> 32, np.int32))
            lows = simd.minimum(values, lows)
            highs = simd.where(values < np.inf, simd.maximum(values, highs), highs)
            has_missing |= simd.bits(values == np.inf) != 0
        low, high = simd.smallest(lows), simd.largest(highs)
    elif len(column):
        first, last = value_of(column[0]), value_of(column[-1])
        low, high = first if first < low else low, last if last > high else high
        has_missing = last == np.inf
    return low, high, has_missing


@helper
def _draw_cut(
    rules: Record, state: np.ndarray, low: np.float32, high: np.float32, has_missing: bool
) -> tuple[float, bool]:
    missing_left = False
    if has_missing and rules.missing_side_first:
        missing_left = draw_integer(state, 0, 2) == 1
    threshold = draw_uniform(state, np.float64(low), np.float64(high))
    if has_missing and not rules.missing_side_first:
        missing_left = draw_integer(state, 0, 2) == 1
    return np.float64(low) if threshold == high else threshold, missing_left


@helper
def _reduce_to_two_values(column: np.ndarray, threshold: float, missing_left: bool) -> int:
    """Keep the rows that part from the zeros, with the value -1 or 1, and count them."""
    zeros_go_left, interval, count = threshold >= 0, right_side(threshold, missing_left), 0
    value = np.float32(1 if zeros_go_left else -1)
    for entry in column:
        column[np.uint64(count)] = pack(value, np.int64(row_of(entry)))
        count += goes_right(entry, interval) == zeros_go_left
    return count
