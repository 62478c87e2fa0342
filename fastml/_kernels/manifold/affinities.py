"""From distances to affinities: a Gaussian around each row, as wide as the perplexity asks.

Row i likes row j in proportion to exp(-beta_i d_ij^2), and beta_i is the precision at which the
entropy of those shares is log(perplexity). With energies t = beta d^2, the entropy is
log(sum exp(-t)) + mean(t), and its slope in log(beta) is -variance(t). So one pass over the row
gives a Newton step, and about five passes find beta.

Distances are first shifted by the row's nearest and scaled by its farthest. Neither changes the
shares, and so the data's units cannot matter. (Van der Maaten and Hinton, Visualizing Data using
t-SNE, 2008; Vladymyrov and Carreira-Perpinan, Entropic Affinities, 2013.)
"""

import math

import numpy as np

from fastml._kernels._jit import compact_kernel, helper, kernel
from fastml._kernels.primitives import simd
from fastml._kernels.primitives.exp_log import exp
from fastml._kernels.primitives.machine import REGISTER_BYTES

ENTROPY_TOLERANCE = 1e-7
# Bounds on log(beta), where ties or too few neighbours put the perplexity out of reach.
FLATTEST, SHARPEST = -40.0, 700.0
# exp(-t) is zero well before this. A finite energy keeps t exp(-t) from being NaN.
HIGHEST_ENERGY = 800.0
# Smaller shares move nothing, and their products would be subnormal, which is slow.
NEGLIGIBLE_SHARE = 1e-16
MIRROR_TILE = 64


def row_buffer(n_columns: int) -> np.ndarray:
    """Allocate scratch for `calibrate`: whole vectors, whose spare lanes are infinitely far."""
    return np.full(n_columns + -n_columns % (REGISTER_BYTES // 8), np.inf)


@compact_kernel
def calibrate(
    distances: np.ndarray,
    perplexity: float,
    total: float,
    gaps: np.ndarray,
    shares: np.ndarray,
    widths: np.ndarray,
) -> None:
    """Turn each row of `distances` into `shares`, of the same shape, that add up to `total`.

    An infinite distance gets no share. `gaps` is a `row_buffer`. `widths` gets the standard
    deviation of each row's Gaussian.
    """
    for i in range(len(distances)):
        unit = measure_gaps(distances[i], gaps)
        beta, weight_sum = find_precision(gaps, math.log(perplexity))
        for j in range(0, len(gaps), simd.lanes(gaps)):
            share = exp(simd.load(gaps, j) * -beta) * (1 / weight_sum)
            share = simd.where(share > NEGLIGIBLE_SHARE, share * total, 0.0)
            simd.store_first(shares, (i, j), shares.shape[1] - j, simd.convert(share, np.float32))
        widths[i] = unit / math.sqrt(2 * beta)


@helper
def measure_gaps(distances: np.ndarray, gaps: np.ndarray) -> float:
    """Write how far each squared distance exceeds the least, in the unit that is returned."""
    nearest, farthest = np.inf, 0.0
    for distance in distances:
        nearest = min(nearest, distance)
        farthest = max(farthest, distance if distance < np.inf else 0.0)
    unit = farthest if farthest > 0 else 1.0
    least = nearest / unit
    for j in range(len(distances)):
        distance = distances[j] / unit
        gaps[j] = distance * distance - least * least
    return unit


@helper
def find_precision(gaps: np.ndarray, target_entropy: float) -> tuple[float, float]:
    """Return beta and the sum of exp(-beta gap). Bisection takes over where Newton overshoots."""
    low, high, log_beta = FLATTEST, SHARPEST, 2.0
    stride = 2.0  # a flat stretch would send Newton far away, so trust grows step by step
    while True:
        beta = math.exp(log_beta)
        weight_sum, mean, variance = energy_moments(gaps, beta)
        excess = math.log(weight_sum) + mean - target_entropy
        if abs(excess) < ENTROPY_TOLERANCE or high - low < ENTROPY_TOLERANCE:
            return beta, weight_sum
        low, high = (log_beta, high) if excess > 0 else (low, log_beta)
        log_beta += min(max(excess / max(variance, 1e-300), -stride), stride)
        stride *= 2
        if not low < log_beta < high or stride > 1e6:
            log_beta = (low + high) / 2


@helper
def energy_moments(gaps: np.ndarray, beta: float) -> tuple[float, float, float]:
    """Return the sum of the weights exp(-t), and the weighted mean and variance of t = beta gap."""
    weights = firsts = seconds = simd.zeros(gaps)
    for j in range(0, len(gaps), simd.lanes(gaps)):
        energy = simd.minimum(simd.load(gaps, j) * beta, HIGHEST_ENERGY)
        weight = exp(-energy)
        weights += weight
        firsts = simd.fma(weight, energy, firsts)
        seconds = simd.fma(weight * energy, energy, seconds)
    weight_sum = simd.total(weights)
    mean = simd.total(firsts) / weight_sum
    return weight_sum, mean, simd.total(seconds) / weight_sum - mean * mean


@kernel
def add_transpose(shares: np.ndarray, start: int, stop: int) -> None:
    """Give (i, j) and (j, i) their sum, for rows i from `start` to `stop` and all j < i."""
    for corner in range(0, stop, MIRROR_TILE):  # a strip of columns at a time stays in cache
        for i in range(start, stop):
            for j in range(corner, min(corner + MIRROR_TILE, i)):
                shares[i, j] = shares[j, i] = shares[i, j] + shares[j, i]
