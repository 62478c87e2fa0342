"""The best cut of a column with few rows, found without sorting it.

Most nodes of a grown tree are tiny, and a sort, a screen and a shortlist each cost more to set up
than such a node has work. So each lane of a vector takes one row's value as its threshold, and
adds up what the rows at or below it contribute. That is O(rows^2 / lanes), with no branch.

It serves the criteria that square sums: a sum for each output of squared error, or for each class
of the Gini index. Scores round as `judge` does, so of two equal cuts the second is never judged.
"""

import numpy as np

from fastml._kernels._jit import helper
from fastml._kernels.primitives import simd
from fastml._kernels.primitives.on_demand import on_demand
from fastml._kernels.primitives.windows import window
from fastml._kernels.tree.entries import LANES
from fastml._kernels.tree.sieve import are_heavy_enough
from fastml._kernels.tree.state import Search

FEW_ROWS = 2 * LANES


@helper
def best_threshold(
    padded: np.ndarray, n_rows: int, search: Search, n_sums: int, is_gini: bool
) -> float:
    """Return the lowest threshold of the best score, if that beats the best split; or else NaN.

    `padded` has the rows' values, none of them missing, and `search.terms` is from `tabulate`.
    """
    terms, mesh, best = search.terms, search.sieve.mesh[0], search.best[0]
    values, lane = window(padded, 0, n_rows), simd.arange(terms, LANES)
    best_scores, best_thresholds = simd.splat(best.score, LANES), simd.splat(-np.inf, LANES)
    for first in range(0, n_rows, LANES):
        lower = simd.load(padded, first, LANES)
        weight = side_squares = rest_squares = simd.splat(0.0, LANES)
        for k in range(1, n_sums + 1):
            weight = side = simd.splat(0.0, LANES)
            total = 0.0
            for i in range(n_rows):
                is_left = lower >= values[i]
                weight = simd.where(is_left, weight + terms[0, i], weight)
                side, total = simd.where(is_left, side + terms[k, i], side), total + terms[k, i]
            side_squares += side * side
            rest_squares += (total - side) * (total - side)
        scores = _scores(side_squares, rest_squares, weight, mesh.node_weight - weight, is_gini)
        wins = (lane < n_rows - first) & are_heavy_enough(mesh, weight)
        if not simd.bits(wins & (scores > best.score)):
            continue

        upper, count = simd.splat(np.float32(np.inf), LANES), simd.splat(0, LANES)
        for i in range(n_rows):
            is_left = lower >= values[i]
            upper = simd.where(is_left, upper, simd.minimum(upper, values[i]))
            count = simd.where(is_left, count + 1, count)
        thresholds = simd.convert(lower, np.float64) * 0.5 + simd.convert(upper, np.float64) * 0.5
        wins &= (upper > lower + mesh.gap) & (count >= mesh.min_rows)
        wins &= count <= n_rows - mesh.min_rows
        wins &= (scores > best_scores) | ((scores == best_scores) & (thresholds < best_thresholds))
        best_scores = simd.where(wins, scores, best_scores)
        best_thresholds = simd.where(wins, thresholds, best_thresholds)
    if not simd.bits(best_scores > best.score):
        return np.nan
    is_best = best_scores == simd.largest(best_scores)
    return simd.smallest(simd.where(is_best, best_thresholds, np.inf))


@on_demand
def best_possible(terms: np.ndarray, n_rows: int, node_weight: float) -> float:
    """Return the squared error's best score for any split of LANES rows or fewer.

    That cuts the rows in the order of their targets (Fisher, On Grouping, 1958).
    """
    targets = simd.load(terms, (1, 0)) / simd.load(terms, (0, 0))
    weight = side = simd.splat(0.0, LANES)
    total = 0.0
    for i in range(n_rows):
        is_left = targets >= targets[i]
        weight = simd.where(is_left, weight + terms[0, i], weight)
        side, total = simd.where(is_left, side + terms[1, i], side), total + terms[1, i]
    scores = side * side / weight + (total - side) * (total - side) / (node_weight - weight)
    is_cut = (simd.arange(terms, LANES) < n_rows) & (weight < node_weight)
    return simd.largest(simd.where(is_cut, scores, -np.inf))


@helper
def _scores(
    side_squares: simd.Vector,
    rest_squares: simd.Vector,
    side: simd.Vector,
    rest: simd.Vector,
    is_gini: bool,
) -> simd.Vector:
    if is_gini:
        of_side, of_rest = 1 - side_squares / (side * side), 1 - rest_squares / (rest * rest)
        return -rest * of_rest - side * of_side
    return side_squares / side + rest_squares / rest
