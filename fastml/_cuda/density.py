"""Kernel density sums: the points stay on the card, and the queries pass in batches."""

import math

import numpy as np

from fastml._cuda.arrays import Rows, as_columns, in_batches
from fastml._cuda.card import empty, launch, require_room, upload
from fastml._kernels.cuda.columns import standardise
from fastml._kernels.cuda.density import Bump, sum_bumps
from fastml._kernels.density.bumps import DECAYING


def log_mean_heights(
    points: np.ndarray,
    weights: np.ndarray | None,
    queries: Rows,
    bump: Bump,
    units: tuple[np.ndarray, np.ndarray] | None = None,
) -> np.ndarray:
    """Return the log of the weighted mean height at each query, for a bump in the CPU's terms.

    `units` are an origin and a length for each feature, which points and queries are measured in.
    """
    if bump.shape == DECAYING:
        bump = bump._replace(scale=bump.scale * math.log(2))
    weights = np.ones(len(points)) if weights is None else weights / weights.max()
    if not weights.all():  # a point without weight must not count as the nearest
        points, weights = points[weights > 0], weights[weights > 0]
    require_room(8 * (points.size + len(points)), f"The density of {len(points):,} rows")
    held, shares = as_columns(points, np.float64), upload(weights / weights.sum())
    frame = [upload(values, np.float64) for values in units or ()]
    if frame:
        launch(standardise, len(points), held, *frame)
    scores = np.empty(len(queries))
    for batch, columns in in_batches(queries, np.float64, 8):
        part = empty(columns.shape[1])
        if frame:
            launch(standardise, len(part), columns, *frame)
        launch(sum_bumps, len(part), columns, held, shares, bump, part)
        scores[batch] = part.copy_to_host()
    return scores
