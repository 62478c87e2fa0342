"""The Gini index and the entropy, as `criteria`.

A row that moves to the side changes the sums of its own class only. So a screen keeps a running
total over classes, and corrects one term of it for each row, however many classes there are:

    Gini       the sum, over both children and all classes, of  count^2 / weight
    entropy    likewise, of  count * log2(count / weight)
"""

import math
from typing import NamedTuple

import numpy as np

from fastml._kernels._jit import helper, subroutine
from fastml._kernels.primitives import simd
from fastml._kernels.primitives.exp_log import log
from fastml._kernels.primitives.records import record_type
from fastml._kernels.primitives.windows import window
from fastml._kernels.tree.criteria import EPSILON, Summary, Verdict
from fastml._kernels.tree.entries import row_of
from fastml._kernels.tree.sieve import Sieve, count_level, offer

WEIGHTED_VOTE = record_type(label="u4", weight="f8")
LN2 = math.log(2.0)
TINY = 1e-300
ENTROPY_TERMS = 8


class Classes(NamedTuple):
    """Labels with any weights, for any number of outputs."""

    is_entropy: bool
    votes: np.ndarray  # (outputs, rows)
    totals: np.ndarray  # (outputs, classes): the weight of each class in the node
    side: np.ndarray  # likewise
    rest: np.ndarray

    def summarise(self, rows: np.ndarray, value: np.ndarray) -> Summary:
        totals = self.totals
        clear(totals)
        add_votes(self.votes, rows, totals)
        weight = base = 0.0
        for total in totals[0]:
            weight += total
        for output in range(len(totals)):
            for label in range(totals.shape[1]):
                total = np.float64(totals[output, label])
                value[output, label] = share = total / weight
                if not self.is_entropy:
                    base += total * total
                elif share > 0:
                    base += total * math.log2(share)
        impurity, n_outputs = _impurity(totals, weight, self.is_entropy), np.float64(len(totals))
        shift = 0.0 if self.is_entropy else weight
        slack = 256 * EPSILON * len(rows) * n_outputs * weight
        return Summary(len(rows), weight, impurity, base, 0.0, shift, n_outputs, slack)

    def screen(self, node: Summary, run: np.ndarray, sieve: Sieve) -> None:
        clear(self.side)
        if self.is_entropy:
            _screen_entropy(self, node, run, sieve)
        else:
            _screen_gini(self, node, run, sieve)

    def judge(
        self, node: Summary, side: np.ndarray, n_known: int, weight: float, to_beat: float
    ) -> Verdict:
        if n_known == 0:
            clear(self.side)
        add_votes(self.votes, window(side, n_known, len(side) - n_known), self.side)
        return _judge_side(self, node, weight)


@helper
def _judge_side(classes: Classes, node: Summary, weight: float) -> Verdict:
    side, rest, rest_weight = classes.side, classes.rest, node.weight - weight
    for output in range(len(side)):
        for label in range(side.shape[1]):
            rest[output, label] = classes.totals[output, label] - side[output, label]
    side_impurity = _impurity(side, weight, classes.is_entropy)
    rest_impurity = _impurity(rest, rest_weight, classes.is_entropy)
    score = -rest_weight * rest_impurity - weight * side_impurity
    side_value, rest_value = side[0, 0] / weight, rest[0, 0] / rest_weight
    return Verdict(score, side_impurity, rest_impurity, side_value, rest_value)


@helper
def clear(sums: np.ndarray) -> None:
    for output in range(len(sums)):
        for label in range(sums.shape[1]):
            sums[output, label] = 0


@helper
def add_votes(votes: np.ndarray, entries: np.ndarray, sums: np.ndarray) -> float:
    """Add rows to the sums of their classes, and return their weight."""
    weight = 0.0
    for output in range(len(sums)):
        weight = 0.0
        for entry in entries:
            vote = votes[output, row_of(entry)]
            sums[output, vote.label] += vote.weight
            weight += vote.weight
    return weight


@subroutine
def _impurity(sums: np.ndarray, weight: float, is_entropy: bool) -> float:
    """Return the entropy in bits or the Gini index, as a mean over outputs."""
    impurity = 0.0
    for output in range(len(sums)):
        squares = 0.0
        for label in range(sums.shape[1]):
            total = np.float64(sums[output, label])
            if not is_entropy:
                squares += total * total
            elif total > 0 and total != weight and total / weight > 0:
                impurity -= total / weight * (math.log(total / weight) / LN2)
        if not is_entropy:
            impurity += 1.0 - squares / (weight * weight)
    return impurity / len(sums)


@helper
def _screen_gini(classes: Classes, node: Summary, run: np.ndarray, sieve: Sieve) -> None:
    # The rest's squares shrink by subtraction, so they start higher by all that rounding can take.
    doubt = 8 * EPSILON * node.n_rows * len(classes.votes) * node.weight * node.weight
    mesh, side_squares, rest_squares, side = sieve.mesh[0], 0.0, node.base + doubt, 0.0
    for cut in range(mesh.n_cuts):
        row = row_of(run[cut])
        weight = classes.votes[0, row].weight
        for output in range(len(classes.votes)):
            label = classes.votes[output, row].label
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


@helper
def _screen_entropy(classes: Classes, node: Summary, run: np.ndarray, sieve: Sieve) -> None:
    """One vector holds the eight x log x terms that a row changes, with x a share of the node."""
    lane, ones = simd.arange(run, ENTROPY_TERMS), simd.splat(1.0, ENTROPY_TERMS)
    is_after, is_rest, is_class = lane & 1 != 0, lane & 2 != 0, lane & 4 != 0
    signed_bits = simd.where(is_after ^ is_class, -ones, ones) * (node.weight / LN2)
    mesh, estimate, side, to_share = sieve.mesh[0], node.base, 0.0, 1 / node.weight
    cut = 0
    while cut < mesh.n_cuts:
        # Among many equal values, taking all logarithms anew after the last is cheaper.
        n_level = count_level(run, cut, mesh.n_cuts - 1, 2 * classes.side.shape[1])
        if n_level:
            side += add_votes(classes.votes, window(run, cut, n_level + 1), classes.side)
            estimate = _judge_side(classes, node, side).score * node.scale
            cut += n_level
        else:
            row = row_of(run[cut])
            weight = classes.votes[0, row].weight
            for output in range(len(classes.votes)):
                label = classes.votes[output, row].label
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
