"""The line search of gradient boosting: a tree says which rows belong together, and the loss
says how far each group should move.

`leaves` holds the node that each row ends in. Each kernel is one pass over the rows.
(Friedman, Greedy Function Approximation, 2001, sections 4.5 and 4.6.)
"""

import numpy as np

from fastml._kernels._jit import kernel
from fastml._kernels.boosting.losses import EXPONENTIAL, MULTINOMIAL


@kernel
def sum_derivatives(
    kind: int,
    output: int,
    y: np.ndarray,
    descent: np.ndarray,
    weights: np.ndarray,
    leaves: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Add each row's weighted negative gradient and hessian to `sums[leaf]`, (nodes, 2).

    For a classifier's loss, the hessian follows from the negative gradient, `descent`.
    """
    positive = output if kind == MULTINOMIAL else 1
    for row in range(len(leaves)):
        slope, leaf = descent[row], np.uint64(leaves[row])
        share = (y[row] == positive) - slope
        hessian = abs(slope) if kind == EXPONENTIAL else share * (1 - share)
        sums[leaf, 0] += weights[row] * slope
        sums[leaf, 1] += weights[row] * hessian


@kernel
def group_rows(leaves: np.ndarray, spans: np.ndarray, rows: np.ndarray) -> None:
    """Overwrite `rows` in the order of their leaves, and `spans`, (nodes, 2), with their places."""
    for span in spans:
        span[1] = 0
    for leaf in leaves:
        spans[np.uint64(leaf), 1] += 1
    start = 0
    for span in spans:
        span[0], span[1], start = start, start, start + span[1]
    for row in range(len(leaves)):
        span = spans[np.uint64(leaves[row])]
        rows[np.uint64(span[1])] = row
        span[1] += 1


@kernel
def take_steps(steps: np.ndarray, leaves: np.ndarray, raw: np.ndarray) -> None:
    """Add the step of each row's leaf to its raw score."""
    for row in range(len(leaves)):
        raw[row] += steps[np.uint64(leaves[row])]
