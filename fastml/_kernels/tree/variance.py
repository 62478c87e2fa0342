"""A screen for criteria that are a variance: squared error, and the Gini index of two classes.

A cut gains  d^2 * weight / (side's weight * rest's weight),  where d sums the side's weighted
differences from the node's mean. Both sums run along the column, so a vector holds those of
several cuts, and one comparison, without a division, tells that none of them reaches the bar.

Far below the bar it is cheaper still to add up a block of rows at once. Within it, d cannot stray
further from its two ends than the block's weight allows, so no cut there can reach the bar.
"""

from typing import NamedTuple

import numpy as np

from fastml._kernels._jit import helper, subroutine
from fastml._kernels.primitives import simd
from fastml._kernels.primitives.simd.lane_pairs import lane_count
from fastml._kernels.primitives.simd.running_sums import running_sums
from fastml._kernels.primitives.windows import window
from fastml._kernels.tree.entries import LANES, row_of
from fastml._kernels.tree.sieve import Sieve, offer_lanes

BLOCK = 32
# Filling more lanes than these from memory costs more shuffles than it saves additions.
SUMS = min(LANES, 4)


class Spread(NamedTuple):
    """The current node. A cut's estimate is `unsplit + scale * gain`."""

    n_rows: int
    centre: float
    average: float  # of the targets less the centre
    reach: float  # no target is further from the mean
    unsplit: float
    scale: float


@subroutine
def screen_variance(
    targets: np.ndarray, weights: np.ndarray, node: Spread, run: np.ndarray, sieve: Sieve
) -> None:
    """Offer the sieve the cuts that reach its bar. `weights` is empty if all are 1."""
    mesh, first, excess, side = sieve.mesh[0], 0, 0.0, 0.0
    whole, n_cuts, factor = mesh.node_weight, mesh.n_cuts, mesh.node_weight * node.scale
    likely_drift = 0.7 * node.reach * BLOCK * whole / node.n_rows
    while first < n_cuts:
        least = (mesh.bar - node.unsplit) / factor
        before, peak = side * (whole - side), abs(excess) + likely_drift
        if first + BLOCK <= n_cuts and node.centre == 0:
            is_level = run[np.uint64(first)] >> 32 == run[np.uint64(first + BLOCK)] >> 32
            if is_level or peak * peak < before * least:
                total, weight = _add_up(targets, weights, window(run, first, BLOCK))
                later, moved = excess + (total - weight * node.average), side + weight
                peak = (abs(excess + later) + node.reach * weight) / 2
                if is_level or peak * peak < min(before, moved * (whole - moved)) * least:
                    first, excess, side = first + BLOCK, later, moved
                    continue
        cuts = first, min(first + BLOCK, n_cuts)
        excess, side = _screen_block(targets, weights, node, run, sieve, cuts, (excess, side))
        first += BLOCK


@helper
def _add_up(targets: np.ndarray, weights: np.ndarray, entries: np.ndarray) -> tuple[float, float]:
    """Return the weighted sum of a block's targets, and its weight."""
    lane = simd.arange(entries, SUMS)
    total = weight = simd.splat(0.0, SUMS)
    for first in range(0, BLOCK, SUMS):
        some = window(entries, first, SUMS)
        terms = pick(targets, some, lane)
        if len(weights):
            their_weights = pick(weights, some, lane)
            terms, weight = terms * their_weights, weight + their_weights
        total += terms
    return simd.total(total), simd.total(weight) if len(weights) else np.float64(BLOCK)


@helper
def _screen_block(
    targets: np.ndarray,
    weights: np.ndarray,
    node: Spread,
    run: np.ndarray,
    sieve: Sieve,
    cuts: tuple[int, int],
    sums: tuple[float, float],
) -> tuple[float, float]:
    """Estimate every cut. Take the excess and weight of the side before, and return them after."""
    mesh, lane = sieve.mesh[0], simd.arange(run)
    whole, factor = mesh.node_weight, mesh.node_weight * node.scale
    excess, side = simd.splat(sums[0], LANES), simd.splat(sums[1], LANES)
    for first in range(cuts[0], cuts[1], LANES):
        some = window(run, first, LANES)
        terms = pick(targets, some, lane) - node.centre - node.average
        steps = simd.convert(lane + 1, np.float64)
        if len(weights):
            their_weights = pick(weights, some, lane)
            terms, steps = terms * their_weights, running_sums(their_weights)
        excess, side = running_sums(terms) + excess[LANES - 1], steps + side[LANES - 1]
        rest = whole - side
        if simd.bits(excess * excess * factor >= side * rest * (mesh.bar - node.unsplit)):
            # Where the rest is light, rounding makes up most of the excess, but cannot pass this.
            sure = simd.minimum(rest * node.reach, abs(excess))
            estimates = node.unsplit + sure * sure * factor / (side * rest)
            offer_lanes(sieve, run, first, side, estimates, 0.0)
    return excess[LANES - 1], side[LANES - 1]


@helper
def pick(array: np.ndarray, entries: np.ndarray, lane: simd.Vector) -> simd.Vector:
    """Read the item of each entry's row. LLVM turns this into loads straight into the lanes."""
    items = simd.zeros(array, lane_count(lane))
    for i in range(lane_count(lane)):
        items = simd.where(lane == i, array[row_of(entries[i])], items)
    return items
