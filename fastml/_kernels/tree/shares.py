"""A screen for the Gini index of a node with few classes, whose weights are whole numbers.

The index is the sum, over classes, of the variance of "is it this class?". So a cut gains what
`variance` says, with d^2 summed over classes, and the differences d of all classes add up to zero.
Counts are exact in float32, whose vectors have twice the lanes. The rest is only an estimate.
"""

import numpy as np

from fastml._kernels._jit import helper, subroutine
from fastml._kernels.primitives import simd
from fastml._kernels.primitives.records import record_type
from fastml._kernels.primitives.simd.running_sums import running_sums
from fastml._kernels.primitives.windows import window
from fastml._kernels.tree.entries import LANES
from fastml._kernels.tree.sieve import Sieve, offer_lanes
from fastml._kernels.tree.variance import pick

CUTS = 2 * LANES
# A class of the current node, and its weight among the rows moved so far.
SHARE = record_type(label="i4", share="f4", moved="f4")
# Each class costs a share of every vector. With more of them, a step for each row is quicker.
MOST_CLASSES = CUTS
HEAVIEST_NODE = 2**22
# Rounding changes a gain by less than this share of the node's weight.
DOUBT = 2.0**-19


@helper
def list_shares(totals: np.ndarray, weight: float, shares: np.ndarray) -> int:
    """List the classes that have weight, and count them. `shares` needs one slot more."""
    count, unit = 0, 1 / weight
    for label in range(len(totals)):
        one = shares[np.uint64(count)]
        one.label, one.share, one.moved = label, totals[label] * unit, 0
        count += int(totals[label] > 0)
    return count


@subroutine
def screen_shares(
    votes: np.ndarray, shares: np.ndarray, unsplit: float, run: np.ndarray, sieve: Sieve
) -> None:
    """Offer the sieve the cuts that reach its bar. A vote is a row's label * 256 + its weight."""
    mesh, lane = sieve.mesh[0], simd.arange(run, CUTS)
    whole, doubt, n_cuts = np.float32(mesh.node_weight), DOUBT * mesh.node_weight, mesh.n_cuts
    side, least = simd.splat(np.float32(0), CUTS), (mesh.bar - unsplit - doubt) / whole
    for first in range(0, n_cuts, CUTS):
        some = simd.convert(pick(votes, window(run, first, CUTS), lane), np.int32)
        labels, weights = some >> 8, simd.convert(some & 255, np.float32)
        side = running_sums(weights) + side[CUTS - 1]
        squares = others = simd.splat(np.float32(0), CUTS)
        for k in range(len(shares) - 1):
            one = shares[k]
            moved = running_sums(simd.where(labels == one.label, weights, 0)) + one.moved
            one.moved, excess = moved[CUTS - 1], simd.fma(side, -one.share, moved)
            squares, others = simd.fma(excess, excess, squares), others + excess
        squares, product = simd.fma(others, others, squares), side * (whole - side)
        if simd.bits(squares >= product * least):
            estimates = simd.convert(squares * whole / product, np.float64) + (unsplit + doubt)
            offer_lanes(sieve, run, first, simd.convert(side, np.float64), estimates, 2 * doubt)
            least = (mesh.bar - unsplit - doubt) / whole
