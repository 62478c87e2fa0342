"""The Gini index and the entropy, as `criteria`.

A row that moves to the side changes the sums of its own class only. So a screen keeps a running
total over classes, and corrects one term of it for each row, however many classes there are:

    Gini       the sum, over both children and all classes, of  count^2 / weight
    entropy    likewise, of  count * log2(count / weight)
"""

import math
from typing import Any, NamedTuple

import numpy as np

from fastml._kernels._jit import helper
from fastml._kernels.primitives import simd
from fastml._kernels.primitives.exp_log import log
from fastml._kernels.primitives.on_demand import on_demand
from fastml._kernels.primitives.windows import window
from fastml._kernels.tree.criteria import EPSILON, Summary, Verdict
from fastml._kernels.tree.entries import row_of
from fastml._kernels.tree.sieve import Sieve, count_level, offer
from fastml._kernels.tree.variance import Spread, screen_variance

LN2 = math.log(2.0)
TINY = 1e-300
ENTROPY_TERMS = 8
# The same on every CPU, since it sets the order of a sum.
CLASS_LANES = 8


class Classes(NamedTuple):
    """Labels with any weights, for any number of outputs."""

    is_entropy: bool
    n_classes: int
    labels: np.ndarray  # (outputs, rows)
    weights: np.ndarray
    totals: np.ndarray  # (outputs, classes padded to whole vectors): their weights in the node
    side: np.ndarray  # likewise
    seconds: np.ndarray  # for the Gini index of two classes and one output: labels as float64

    def summarise(self, rows: np.ndarray, value: np.ndarray) -> Summary:
        totals, n_outputs = self.totals, np.float64(len(self.totals))
        clear(totals)
        weight = add_votes(self, rows, totals)
        for output in range(len(totals)):
            for first in range(0, self.n_classes, CLASS_LANES):
                shares = _load(totals, output, first) / weight
                simd.store_first(value, (output, first), self.n_classes - first, shares)
        impurity = _impurities(self, totals, weight, weight)[0]
        base = (-impurity if self.is_entropy else (1 - impurity) * weight) * weight * n_outputs
        shift = 0.0 if self.is_entropy else weight
        slack = 256 * EPSILON * len(rows) * n_outputs * weight
        return Summary(len(rows), weight, impurity, base, 0.0, shift, n_outputs, slack)

    def screen(self, node: Summary, run: np.ndarray, sieve: Sieve) -> None:
        clear(self.side)
        if self.is_entropy:
            _screen_entropy(self, node, run, sieve)
        elif len(self.seconds):
            # The index is then twice the variance of the label.
            share, unsplit = self.totals[0, 1] / node.weight, node.base / node.weight
            reach = max(share, 1 - share) if node.slack < np.inf else np.inf
            spread = Spread(node.n_rows, 0.0, share, reach, unsplit, 2.0)
            screen_variance(self.seconds, self.weights, spread, run, sieve)
        else:
            _screen_gini(self, node, run, sieve)

    def judge(
        self, node: Summary, more: np.ndarray, before: tuple[int, float], to_beat: float
    ) -> Verdict:
        if before[0] == 0:
            clear(self.side)
        return _judge_side(self, node, before[1] + add_votes(self, more, self.side))

    def judge_alone(self, node: Summary, side: np.ndarray, to_beat: float) -> Verdict:
        clear(self.side)
        return _judge_side(self, node, add_votes(self, side, self.side))

    def place_votes(self, rows: np.ndarray, votes: np.ndarray, shares: np.ndarray) -> int:
        return 0

    def tabulate(self, rows: np.ndarray, terms: np.ndarray) -> int:
        n_sums = 0
        for label in range(self.n_classes):
            if self.totals[0, label] != 0:
                n_sums += 1
                for i in range(len(rows)):
                    terms[0, i] = weight = self.weights[rows[i]]
                    terms[np.uint64(n_sums), i] = weight * (self.labels[0, rows[i]] == label)
        return n_sums

    def case_of(self, row: np.uint32) -> tuple[float, float]:
        return np.float64(self.labels[0, row]), np.float64(self.weights[row])


@helper
def _judge_side(classes: Classes, node: Summary, weight: float) -> Verdict:
    side, rest_weight = classes.side, node.weight - weight
    side_impurity, rest_impurity = _impurities(classes, side, weight, rest_weight)
    score = -rest_weight * rest_impurity - weight * side_impurity
    side_value, rest_value = side[0, 0] / weight, (classes.totals[0, 0] - side[0, 0]) / rest_weight
    return Verdict(score, weight, side_impurity, rest_impurity, side_value, rest_value)


@helper
def _load(sums: np.ndarray, output: int, first: int) -> simd.Vector:
    return simd.convert(simd.load(sums, (output, first), CLASS_LANES), np.float64)


@helper
def clear(sums: np.ndarray) -> None:
    for output in range(len(sums)):
        for first in range(0, sums.shape[1], CLASS_LANES):
            simd.store(sums, (output, first), simd.zeros(sums, CLASS_LANES))


@helper
def add_votes(classes: Any, entries: np.ndarray, sums: np.ndarray) -> np.float64:
    """Add rows to the sums of their classes, and return their weight."""
    weight, lane = sums.dtype.type(0), simd.convert(simd.arange(sums, CLASS_LANES), np.int32)
    for output in range(len(sums)):
        labels, tally, weight = classes.labels[output], sums[output], sums.dtype.type(0)
        if len(tally) == CLASS_LANES:  # in memory, a row would often wait for the one before it
            counts = simd.load(tally, 0, CLASS_LANES)
            for i in range(len(entries)):
                row = row_of(entries[i])
                counts = simd.where(lane == labels[row], counts + classes.weights[row], counts)
                weight += classes.weights[row]
            simd.store(tally, 0, counts)
        else:
            for i in range(len(entries)):
                row = row_of(entries[i])
                weight += classes.weights[row]
                tally[labels[row]] += classes.weights[row]
    return np.float64(weight)


@helper
def _impurities(
    classes: Classes, side: np.ndarray, weight: float, rest_weight: float
) -> tuple[float, float]:
    """Return the impurity of a side of the node and of the rest, as means over outputs."""
    if classes.is_entropy:
        return _entropies(classes.totals, side, weight, rest_weight)
    of_side = of_rest = 0.0
    for output in range(len(side)):
        side_squares = rest_squares = simd.splat(0.0, CLASS_LANES)
        for first in range(0, classes.n_classes, CLASS_LANES):
            moved = _load(side, output, first)
            rest = _load(classes.totals, output, first) - moved
            side_squares, rest_squares = side_squares + moved * moved, rest_squares + rest * rest
        of_side += 1.0 - simd.total(side_squares) / (weight * weight)
        of_rest += 1.0 - simd.total(rest_squares) / (rest_weight * rest_weight)
    return (of_side / len(side), of_rest / len(side)) if len(side) > 1 else (of_side, of_rest)


@on_demand
def _entropies(
    totals: np.ndarray, side: np.ndarray, weight: float, rest_weight: float
) -> tuple[float, float]:
    of_side = of_rest = 0.0
    for output in range(len(side)):
        for label in range(side.shape[1]):
            of_side += _bits(np.float64(side[output, label]), weight)
            of_rest += _bits(np.float64(totals[output, label] - side[output, label]), rest_weight)
    return of_side / len(side), of_rest / len(side)


@helper
def _bits(total: float, weight: float) -> float:
    if total > 0 and total != weight and total / weight > 0:
        return -(total / weight * (math.log(total / weight) / LN2))
    return 0.0


@on_demand
def _screen_gini(classes: Classes, node: Summary, run: np.ndarray, sieve: Sieve) -> None:
    # The rest's squares shrink by subtraction, so they start higher by all that rounding can take.
    doubt = 8 * EPSILON * node.n_rows * len(classes.labels) * node.weight * node.weight
    mesh, side_squares, rest_squares, side = sieve.mesh[0], 0.0, node.base + doubt, 0.0
    for cut in range(mesh.n_cuts):
        row = row_of(run[cut])
        weight = classes.weights[row]
        for output in range(len(classes.labels)):
            label = classes.labels[output, row]
            before = classes.side[output, label]
            classes.side[output, label] = before + weight
            growth = weight * (2 * before + weight)
            side_squares += growth
            rest_squares += growth - 2 * weight * classes.totals[output, label]
        side += weight
        rest = node.weight - side
        squares = side_squares * rest + rest_squares * side
        if squares >= mesh.bar * (side * rest):
            offer(sieve, run, cut, side, squares / (side * rest), 2 * doubt / rest)


@on_demand
def _screen_entropy(classes: Classes, node: Summary, run: np.ndarray, sieve: Sieve) -> None:
    """One vector holds the eight x log x terms that a row changes, with x a share of the node."""
    lane, ones = simd.arange(run, ENTROPY_TERMS), simd.splat(1.0, ENTROPY_TERMS)
    is_after, is_rest, is_class = lane & 1 != 0, lane & 2 != 0, lane & 4 != 0
    signed_bits = simd.where(is_after ^ is_class, -ones, ones) * (node.weight / LN2)
    mesh, estimate, side, to_share = sieve.mesh[0], node.base, 0.0, 1 / node.weight
    cut = 0
    while cut < mesh.n_cuts:
        # Among many equal values, taking all logarithms anew after the last is cheaper.
        n_level = count_level(run, cut, mesh.n_cuts - 1, 2 * classes.n_classes)
        if n_level:
            side += add_votes(classes, window(run, cut, n_level + 1), classes.side)
            estimate = _judge_side(classes, node, side).score * node.scale
            cut += n_level
        else:
            row = row_of(run[cut])
            weight = classes.weights[row]
            for output in range(len(classes.labels)):
                label = classes.labels[output, row]
                moved = simd.where(is_class, ones * classes.side[output, label], side)
                moved = simd.where(is_after, moved + weight, moved)
                whole = simd.where(is_class, ones * classes.totals[output, label], node.weight)
                shares = simd.maximum(simd.where(is_rest, whole - moved, moved) * to_share, TINY)
                estimate += simd.total(shares * signed_bits * log(shares))
                classes.side[output, label] += weight
            side += weight
        if estimate >= mesh.bar:
            offer(sieve, run, cut, side, estimate, 0.0)
        cut += 1
