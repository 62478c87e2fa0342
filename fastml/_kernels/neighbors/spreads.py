"""How widely a row's neighbours lie around it, and how widely theirs lie around them.

Cost. A pass over the lists of neighbours for each.
(Breunig, Kriegel, Ng and Sander, LOF: Identifying Density-Based Local Outliers, 2000.
Kriegel, Kröger, Schubert and Zimek, LoOP: Local Outlier Probabilities, 2009.)
"""

import numpy as np

from fastml._kernels._jit import kernel


@kernel
def mean_reaches(
    k_distances: np.ndarray, distances: np.ndarray, rows: np.ndarray, means: np.ndarray
) -> None:
    """Overwrite `means` (m,) with each list's mean distance to its `rows` (m, k).

    No row counts as nearer than its own k-th neighbour, which is `k_distances` (n,) away.
    """
    for q in range(len(rows)):
        total = 0.0
        for i in range(rows.shape[1]):
            total += max(distances[q, i], k_distances[np.uint64(rows[q, i])])
        means[q] = total / rows.shape[1]


@kernel
def root_mean_squares(distances: np.ndarray, spreads: np.ndarray) -> None:
    """Overwrite `spreads` (m,) with the root mean square of each ascending list in (m, k)."""
    k = distances.shape[1]
    for q in range(len(distances)):
        # In units of the largest, no square leaves the range of float64.
        unit, total = distances[q, k - 1] if distances[q, k - 1] > 0 else 1.0, 0.0
        for i in range(k):
            ratio = distances[q, i] / unit
            total += ratio * ratio
        spreads[q] = unit * np.sqrt(total / k)


@kernel
def neighbor_means(values: np.ndarray, rows: np.ndarray, means: np.ndarray) -> None:
    """Overwrite `means` (m,) with the mean of `values` (n,) over each list of `rows` (m, k)."""
    for q in range(len(rows)):
        total = 0.0
        for i in range(rows.shape[1]):
            total += values[np.uint64(rows[q, i])]
        means[q] = total / rows.shape[1]
