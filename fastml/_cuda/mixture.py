"""Gaussian mixtures: the rows of a fit stay on the card, and queries pass in batches."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from fastml._cuda.arrays import Rows, as_columns, float_of, in_batches, sum_of_parts
from fastml._cuda.card import empty, launch, require_room, upload
from fastml._kernels.cuda import Array
from fastml._kernels.cuda import mixture as kernels

# Blocks and lanes follow the shape alone, as they decide the rounding. A block's table of shares
# has at most so many values.
MOST_SHARES = 2**26
# There are lanes for about so many threads, unless the rows are too few for that.
MANY_THREADS, LEAST_LANES, LEAST_LANE_ROWS = 2**19, 8, 64


class Expectation(NamedTuple):
    """The E step's answers for n rows, on the card."""

    shares: Array  # (k, n)
    scores: Array
    labels: Array


class CardDensity:
    """A mixture on the card.

    `factors` are upper triangular, (k or 1, d, d), or else one over the deviations, (k, d or 1).
    """

    def __init__(self, means: np.ndarray, factors: np.ndarray, heights: np.ndarray) -> None:
        if factors.ndim == 3:
            padding = -means.shape[1] % kernels.BAND
            factors = np.pad(factors, [(0, 0), (0, 0), (0, padding)])
        else:
            factors = np.broadcast_to(factors, means.shape)
        self._measure = kernels.full_distances if factors.ndim == 3 else kernels.diagonal_distances
        self._means, self._factors, self._heights = (
            upload(values, np.float64) for values in (means, factors, heights)
        )

    def expect(self, columns: Array) -> Expectation:
        n_rows = columns.shape[1]
        table = empty((len(self._heights), n_rows))
        scores, labels = empty(n_rows), empty(n_rows, np.int64)
        launch(self._measure, table.size, columns, self._means, self._factors, table)
        launch(kernels.share_rows, n_rows, table, self._heights, scores, labels)
        return Expectation(table, scores, labels)

    def expect_in_batches(self, X: Rows) -> Iterator[tuple[slice, Expectation]]:
        for batch, columns in in_batches(X, float_of(X), 8 * len(self._heights) + 16):
            yield batch, self.expect(columns)


class CardMixtureRows:
    """Weighted rows on the card, in blocks."""

    def __init__(self, X: Rows, weights: np.ndarray | None, n_components: int) -> None:
        dtype, step = float_of(X), max(1, MOST_SHARES // n_components)
        require_room(len(X) * (X.shape[1] * dtype.itemsize + 8), f"A mixture of {len(X):,} rows")
        self._weights = np.ones(len(X)) if weights is None else weights
        blocks = (slice(start, min(start + step, len(X))) for start in range(0, len(X), step))
        self._blocks = [
            (rows, as_columns(X, dtype, rows), upload(self._weights[rows], np.float64))
            for rows in blocks
        ]

    def sum(
        self, share: CardDensity | Callable[[slice], np.ndarray], centres: np.ndarray, full: bool
    ) -> tuple[np.ndarray, float]:
        """Return the sums of `sum_scatters` if `full`, or else `sum_variances`, over all lanes.

        The shares come from a mixture, whose log-likelihood is returned too, or from a function
        that gives the table (k, n) of some rows.
        """
        (k, d), on_card = centres.shape, upload(centres, np.float64)
        patches = d // kernels.PATCH + 1
        kernel, shape, n_tasks = kernels.sum_variances, (k, 2, d + 1), k * (d + 1)
        if full:
            width = patches * kernels.PATCH
            kernel, shape, n_tasks = kernels.sum_scatters, (k, width, width), k * patches**2
        total, log_likelihood = np.zeros(shape), 0.0
        for rows, columns, weights in self._blocks:
            if isinstance(share, CardDensity):
                shares, scores, _ = share.expect(columns)
                log_likelihood += float((scores.copy_to_host() * self._weights[rows]).sum())
            else:
                shares = upload(share(rows), np.float64)
            most_lanes = max(LEAST_LANES, MANY_THREADS // n_tasks)
            sums = empty((min(most_lanes, 1 + len(weights) // LEAST_LANE_ROWS), *shape))
            launch(kernel, len(sums) * n_tasks, columns, shares, weights, on_card, sums)
            total += sum_of_parts(sums)
        return total, log_likelihood
