"""The best split of a node, among features drawn at random.

Features are drawn without replacement by a Fisher-Yates shuffle, even when all are searched,
since their order decides ties. The same seed must give scikit-learn's tree, so the shuffle keeps
the same five zones, and takes a draw for a feature known to be constant too:

    | known constant: drawn | known constant: not drawn | found constant | not drawn | searched |
    0                     n_drawn                    n_known        n_constant   n_unsearched

A random cut (Geurts, Ernst and Wehenkel, Extremely Randomized Trees, 2006) reduces the column to
two values, which leaves the search just one cut to judge.
"""

import numpy as np

from fastml._kernels._jit import helper
from fastml._kernels.primitives.xorshift import draw_integer, draw_uniform
from fastml._kernels.tree.columns import gather
from fastml._kernels.tree.criteria import Summary
from fastml._kernels.tree.cuts import improve, no_split, with_threshold
from fastml._kernels.tree.entries import copy, pack, row_of, sort, value_of
from fastml._kernels.tree.medians import Medians
from fastml._kernels.tree.records import Record
from fastml._kernels.tree.state import Job, Split


@helper
def find_split(job: Job, medians: Medians | None, task: Record, node: Summary) -> Split:
    """Search a node, and add the features that it finds constant to `task.n_constant`."""
    rules, work, presorted, features = job.rules, job.work, job.presorted, job.work.features
    rows, is_presorted = work.rows[task.start : task.stop], len(presorted.span_of) > 0
    spans = presorted.spans[task.first_span :][: task.n_spans]
    for i in range(len(spans)):
        presorted.span_of[spans[i].feature] = i
    best = no_split()
    n_known = n_constant = task.n_constant
    n_drawn, n_unsearched, n_draws = 0, len(features), 0
    while n_constant < n_unsearched:
        if n_draws >= rules.max_features and n_unsearched < len(features):
            break  # beyond the quota, draws go on only until one feature varies
        n_draws += 1
        n_found = n_constant - n_known
        place = draw_integer(work.random_state, n_drawn, n_unsearched - n_found)
        if place < n_known:
            _swap(features, place, n_drawn)
            n_drawn += 1
            continue
        place += n_found
        feature = features[place]

        column, at = work.column[:0], presorted.span_of[feature] if is_presorted else 0
        if not is_presorted:
            column = work.column[: gather(job.columns, feature, rows, work.owners, work.column)]
            if not rules.random_cuts:
                sort(column, work.spare, work.digit_counts)
        elif at < len(spans) and spans[at].feature == feature:
            column = presorted.entries[spans[at].start :][: spans[at].length]
        low, high, has_missing = _extremes(column, len(rows), not rules.random_cuts)
        if low == np.inf or (not has_missing and high <= low + job.columns.profiles[feature].gap):
            if is_presorted and len(column):
                spans[at].length = 0
            _swap(features, place, n_constant)
            n_constant += 1
            continue
        n_unsearched -= 1
        _swap(features, place, n_unsearched)

        threshold, missing_left = 0.0, False
        if rules.random_cuts:
            threshold, missing_left = _draw_cut(job, low, high, has_missing)
            column = column[: _reduce_to_two_values(column, threshold, missing_left)]
        if len(column) and best.score < node.perfect:
            found = improve(job, medians, task, node, feature, column, best)
            if rules.random_cuts and found.score > best.score:
                missing_left = missing_left if has_missing else found.missing_left
                found = with_threshold(found, threshold, missing_left)
            best = found
    # Siblings count on the order of the known constants, and children on the new ones too.
    copy(work.constants[:n_known], features)
    copy(features[n_known:n_constant], work.constants[n_known:])
    task.n_constant = n_constant
    return best


@helper
def goes_left(value: float, threshold: float, missing_left: bool) -> bool:
    """Route an entry's value."""
    return missing_left if value == np.inf else value <= threshold


@helper
def _swap(features: np.ndarray, i: int, j: int) -> None:
    a, b = np.uint64(i), np.uint64(j)
    features[a], features[b] = features[b], features[a]


@helper
def _extremes(column: np.ndarray, n_rows: int, is_sorted: bool) -> tuple[float, float, bool]:
    """Return the lowest and highest value, and whether any is missing.

    If some are, the highest is of the others only when the column is not sorted.
    """
    low, high, has_missing = np.float32(np.inf), np.float32(-np.inf), False
    if not is_sorted:
        for entry in column:
            value = value_of(entry)
            low = value if value < low else low
            present = value if value < np.inf else np.float32(-np.inf)
            high = present if present > high else high
            has_missing |= value == np.inf
    elif len(column):
        low, high = value_of(column[0]), value_of(column[-1])
        has_missing = high == np.inf
    if len(column) < n_rows:
        low, high = min(low, np.float32(0)), max(high, np.float32(0))
    return low, high, has_missing


@helper
def _draw_cut(job: Job, low: float, high: float, has_missing: bool) -> tuple[float, bool]:
    state, missing_left = job.work.random_state, False
    if has_missing and job.rules.missing_side_first:
        missing_left = draw_integer(state, 0, 2) == 1
    threshold = draw_uniform(state, low, high)
    if has_missing and not job.rules.missing_side_first:
        missing_left = draw_integer(state, 0, 2) == 1
    return np.float64(low) if threshold == high else threshold, missing_left


@helper
def _reduce_to_two_values(column: np.ndarray, threshold: float, missing_left: bool) -> int:
    """Keep the rows that part from the zeros, with the value -1 or 1, and count them."""
    zeros_go_left, count = threshold >= 0, 0
    value = np.float32(1 if zeros_go_left else -1)
    for entry in column:
        column[np.uint64(count)] = pack(value, row_of(entry))
        count += goes_left(value_of(entry), threshold, missing_left) != zeros_go_left
    return count
