"""Squared error and Poisson deviance, the `criteria` whose leaves predict a mean.

Squares of targets with a large offset lose the digits that matter. So a node measures its own
offset, and where that is a danger, it sums again around one of its own targets. Other nodes are
left alone, because centring changes the rounding that decides ties.
"""

import math
from typing import NamedTuple

import numpy as np

from fastml._kernels._jit import helper
from fastml._kernels.primitives.on_demand import on_demand
from fastml._kernels.primitives.records import Integer, record_type
from fastml._kernels.tree.criteria import EPSILON, Summary, Verdict, judge
from fastml._kernels.tree.entries import row_of, value_of
from fastml._kernels.tree.poisson import LN2, half_deviance, log_likelihood, most_gain, score_cut
from fastml._kernels.tree.sieve import Sieve, offer
from fastml._kernels.tree.variance import Spread, screen_variance

# One output of the current node. Sums are weighted, and of targets less the centre.
OUTPUT = record_type(centre="f8", lowest="f8", highest="f8", total="f8", average="f8")
SIDE = record_type(total="f8", squares="f8")
# Beyond this, rounding would reach 2^-12 of the variance.
DANGEROUS_OFFSET = 2.0**40


class Means(NamedTuple):
    is_poisson: bool
    targets: np.ndarray  # flat: the outputs of row 0, then those of row 1
    weights: np.ndarray  # empty if all are 1
    outputs: np.ndarray
    side: np.ndarray  # a SIDE for each output

    def summarise(self, rows: np.ndarray, value: np.ndarray) -> Summary:
        outputs, n_rows, is_centred = self.outputs, len(rows), False
        if n_rows == 1:  # as are half of a grown tree's nodes
            for k in range(len(outputs)):
                value[k, 0] = _target(self, rows[0], k) + 0.0
            return Summary(n_rows, _weight(self, rows[0]), 0.0, 0.0, 0.0, 0.0, 1.0, 0.0)
        for output in outputs:
            output.centre = 0.0
        while True:
            weight, squares = _survey(self, rows)
            variance = squares / weight
            for output in outputs:
                output.average = output.total / weight
                variance -= output.average * output.average
            if is_centred or n_rows * squares <= DANGEROUS_OFFSET * variance * weight:
                break
            for k, output in enumerate(outputs):
                output.centre = _nearest(self, k, rows, output.average)
            is_centred = True
        unsplit = 0.0
        for k, output in enumerate(outputs):
            value[k, 0] = output.centre + output.average
            unsplit += output.total * output.average
        if self.is_poisson and squares != 0:
            impurity, unsplit, slack = _summarise_poisson(self, rows, weight, squares)
            return Summary(n_rows, weight, impurity, unsplit, np.inf, 0.0, 1.0, slack)
        impurity, slack = variance / len(outputs), 16 * EPSILON * n_rows * squares
        return Summary(n_rows, weight, impurity, squares, squares, -unsplit, 1.0, slack)

    def screen(self, node: Summary, run: np.ndarray, sieve: Sieve) -> None:
        if self.is_poisson or len(self.outputs) > 1:
            _screen_outputs(self, node, run, sieve)
        else:
            output = self.outputs[0]
            reach = max(output.highest - output.average, output.average - output.lowest)
            reach = reach if node.slack < np.inf else np.inf
            spread = Spread(node.n_rows, output.centre, output.average, reach, 0.0, 1.0)
            screen_variance(self.targets, self.weights, spread, run, sieve)

    def judge(
        self, node: Summary, more: np.ndarray, before: tuple[int, float], to_beat: float
    ) -> Verdict:
        added, squares = _add_to_side(self, more, before[0] == 0)
        outputs, weight = self.outputs, before[1] + added
        rest_weight = node.weight - weight
        if self.is_poisson:
            score = score_cut(outputs, self.side, node, weight)
        else:
            side_gain = rest_gain = 0.0
            for k in range(len(outputs)):
                moved, rest = self.side[k].total, outputs[k].total - self.side[k].total
                side_gain, rest_gain = side_gain + moved * moved, rest_gain + rest * rest
            score = side_gain / weight + rest_gain / rest_weight
        if score < to_beat:
            return Verdict(score, weight, 0.0, 0.0, 0.0, 0.0)
        side_impurity, rest_impurity = squares / weight, (node.base - squares) / rest_weight
        for k in range(len(outputs)):
            moved = self.side[k].total
            side_mean, rest_mean = moved / weight, (outputs[k].total - moved) / rest_weight
            side_impurity -= side_mean * side_mean
            rest_impurity -= rest_mean * rest_mean
        side_impurity, rest_impurity = side_impurity / len(outputs), rest_impurity / len(outputs)
        if self.is_poisson:
            # Each child's own deviance would take a pass over its rows. Their mean serves as well.
            decrease = max(score - node.base, 0.0) * LN2 / (node.weight * len(outputs))
            side_impurity = rest_impurity = node.impurity - decrease
        first, moved = outputs[0], self.side[0].total
        side_value = first.centre + moved / weight
        rest_value = first.centre + (first.total - moved) / rest_weight
        return Verdict(score, weight, side_impurity, rest_impurity, side_value, rest_value)

    def judge_alone(self, node: Summary, side: np.ndarray, to_beat: float) -> Verdict:
        return judge(self, node, side, (0, 0.0), to_beat)

    def place_votes(self, rows: np.ndarray, votes: np.ndarray, shares: np.ndarray) -> int:
        return 0

    def tabulate(self, rows: np.ndarray, terms: np.ndarray) -> int:
        for k, output in enumerate(self.outputs):
            for i in range(len(rows)):
                terms[0, i] = weight = _weight(self, rows[i])
                terms[k + 1, i] = weight * (_target(self, rows[i], k) - output.centre)
        return len(self.outputs)

    def case_of(self, row: np.uint32) -> tuple[float, float]:
        return _target(self, row, 0), _weight(self, row)


@helper
def _target(means: Means, row: Integer, output: int) -> float:
    return means.targets[np.uint64(np.int64(row) * len(means.outputs) + output)]


@helper
def _weight(means: Means, row: Integer) -> float:
    return means.weights[row] if len(means.weights) else 1.0


@helper
def _survey(means: Means, rows: np.ndarray) -> tuple[float, float]:
    """Overwrite each output's total and range. Return the weight, and the squares of all."""
    weight = squares = 0.0
    for k, output in enumerate(means.outputs):
        weight, total, lowest, highest, centre = 0.0, 0.0, np.inf, -np.inf, output.centre
        for i in range(len(rows)):
            target, row_weight = _target(means, rows[i], k) - centre, _weight(means, rows[i])
            weight += row_weight
            total += row_weight * target
            squares += row_weight * target * target
            lowest = target if target < lowest else lowest
            highest = target if target > highest else highest
        output.total, output.lowest, output.highest = total, lowest, highest
    return weight, squares


@helper
def _add_to_side(means: Means, entries: np.ndarray, afresh: bool) -> tuple[float, float]:
    """Return the weight of the entries, and the squares of the whole side over all outputs."""
    weight = all_squares = 0.0
    for k, output in enumerate(means.outputs):
        side, weight = means.side[k], 0.0
        total, squares = (0.0, 0.0) if afresh else (side.total, side.squares)
        for i in range(len(entries)):
            row = row_of(entries[i])
            target, row_weight = _target(means, row, k) - output.centre, _weight(means, row)
            weight += row_weight
            total += row_weight * target
            squares += row_weight * target * target
        side.total, side.squares = total, squares
        all_squares += squares
    return weight, all_squares


@on_demand
def _nearest(means: Means, output: int, rows: np.ndarray, mean: float) -> float:
    """Return the target nearest the mean. Unlike the mean, it keeps whole numbers whole."""
    nearest = np.inf
    for row in rows:
        target = _target(means, row, output)
        nearest = target if abs(target - mean) < abs(nearest - mean) else nearest
    return nearest


@helper
def _parts_values(run: np.ndarray, cut: int) -> np.bool:
    return value_of(run[np.uint64(cut)]) != value_of(run[np.uint64(cut + 1)])


@on_demand
def _screen_outputs(means: Means, node: Summary, run: np.ndarray, sieve: Sieve) -> None:
    """Estimate as `variance` does, summed over outputs; or bound the Poisson gain."""
    mesh, outputs, side = sieve.mesh[0], means.outputs, 0.0
    for moved in means.side:
        moved.total = 0.0
    for cut in range(mesh.n_cuts):
        row, squares = row_of(run[cut]), 0.0
        weight = _weight(means, row)
        side += weight
        for k in range(len(outputs)):
            output, moved = outputs[k], means.side[k]
            moved.total += weight * (_target(means, row, k) - output.centre)
            squares += (moved.total - side * output.average) * (moved.total - side * output.average)
        rest = node.weight - side
        if not means.is_poisson:
            if squares * node.weight < mesh.bar * (side * rest):
                continue
            estimate = squares * node.weight / (side * rest)
        elif node.base + most_gain(outputs, means.side, side, rest) < mesh.bar or not _parts_values(
            run, cut
        ):
            continue
        else:
            estimate = score_cut(outputs, means.side, node, side)
        if estimate >= mesh.bar:
            offer(sieve, run, cut, side, estimate, 0.0)


@on_demand
def _summarise_poisson(
    means: Means, rows: np.ndarray, weight: float, squares: float
) -> tuple[float, float, float]:
    """Return the node's impurity, base and slack."""
    loss = unsplit = 0.0
    for k, output in enumerate(means.outputs):
        unsplit += log_likelihood(output.total, weight, output.centre)
        for row in rows:
            deviance = half_deviance(_target(means, row, k), output.centre + output.average)
            loss += _weight(means, row_of(row)) * deviance
    impurity = loss / (weight * len(means.outputs))
    slack = 256 * EPSILON * len(rows) * math.sqrt(abs(len(means.outputs) * weight * squares))
    return impurity, unsplit, slack
