"""Judging one given threshold on a column that is not sorted, and drawing one at random.

Random thresholds are those of Geurts, Ernst and Wehenkel, Extremely Randomized Trees, 2006.
"""

import numpy as np

from fastml._kernels._jit import helper
from fastml._kernels.primitives import simd
from fastml._kernels.primitives.records import Record
from fastml._kernels.primitives.windows import window
from fastml._kernels.primitives.xorshift import draw_integer, draw_uniform
from fastml._kernels.tree.criteria import Summary, judge_alone
from fastml._kernels.tree.cuts import accept
from fastml._kernels.tree.dividing import pick_side
from fastml._kernels.tree.entries import PADDING, first_lanes
from fastml._kernels.tree.sieve import are_heavy_enough
from fastml._kernels.tree.state import Criterion, Search
from fastml._kernels.tree.table import Table


@helper
def draw_cut(
    rules: Record, state: np.ndarray, low: np.float32, high: np.float32, has_missing: bool
) -> tuple[float, bool]:
    """Return a threshold from `low` up to, but without, `high`, and whether NaN goes left."""
    missing_left = False
    if has_missing and rules.missing_side_first:
        missing_left = draw_integer(state, 0, 2) == 1
    threshold = draw_uniform(state, np.float64(low), np.float64(high))
    if has_missing and not rules.missing_side_first:
        missing_left = draw_integer(state, 0, 2) == 1
    return np.float64(low) if threshold == high else threshold, missing_left


@helper
def try_cut(
    table: Table,
    criterion: Criterion,
    search: Search,
    task: Record,
    node: Summary,
    length: int,
    cut: tuple[float, bool],
    direction: int,
) -> bool:
    """Tell whether a cut of the `length` values just read beats the best split, as `improve`."""
    if cut[0] != cut[0]:
        return False
    reader, mesh, best = table.reader, search.sieve.mesh[0], search.best[0]
    rows = window(reader.rows, task.first_row, task.n_rows + PADDING)
    rows = reader.listed if length < task.n_rows else rows
    is_right = cut[0] >= 0  # the side is the one without the zeros, which may not be listed
    if mesh.has_exact_sums and length == task.n_rows:  # then either will do, so take the shorter
        is_right = 2 * _count_above(reader.values, length, np.float32(cut[0])) < length
    n_moved = pick_side(reader.values, rows, length, cut, is_right, table.picked)
    if min(n_moved, task.n_rows - n_moved) < mesh.min_rows:
        return False
    verdict = judge_alone(criterion, node, window(table.picked, 0, n_moved), best.score)
    if not (verdict.score > best.score and are_heavy_enough(mesh, verdict.weight)):
        return False
    wins = accept(best, verdict, task, node, (n_moved, is_right), direction)
    if wins:
        best.threshold, best.missing_left = cut
    return wins


@helper
def _count_above(values: np.ndarray, length: int, limit: np.float32) -> int:
    count = 0
    for i in range(0, length, simd.lanes(values)):
        count += simd.count_ones(simd.bits(simd.load(values, i) > limit) & first_lanes(length - i))
    return count
