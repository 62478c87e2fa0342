"""The E step on a block of rows, and the answers that a fitted mixture builds from it."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fastml._kernels.mixture.distances import (
    diagonal_distances,
    full_distances,
    spherical_distances,
    tied_distances,
)
from fastml._kernels.mixture.responsibilities import label_rows, share_rows
from fastml._support.config import uses_card
from fastml._support.memory import require_memory
from fastml._support.threads import run_blocks
from fastml.mixture._parameters import Mixture
from fastml.mixture._workspace import Workspace, rows_per_block


class Density:
    """A mixture as the kernels of one dtype take it.

    A share is dropped if its effect on the M step is at most `tolerance` times its component's
    weight. So all that are dropped come to at most `tolerance` of that component's sums.
    """

    def __init__(self, mixture: Mixture, dtype: np.dtype, tolerance: float = 0.0) -> None:
        self._measure, arguments = _distance_kernel(mixture, dtype)
        self._arguments = [np.ascontiguousarray(argument, dtype) for argument in arguments]
        self._heights = mixture.heights().astype(dtype)
        self._negligible = (tolerance * mixture.weights).astype(dtype)

    def share(self, rows: np.ndarray, space: Workspace) -> float:
        """Put responsibilities and log-likelihoods into the workspace. Return the latter's sum."""
        self._measure(rows, *self._arguments, space.tile, space.table)
        scores = space.scores[: len(rows)]
        return share_rows(space.table, self._heights, self._negligible, space.densities, scores)

    def label(self, rows: np.ndarray, space: Workspace) -> np.ndarray:
        """Return each row's likeliest component, and put its log-density into the workspace."""
        self._measure(rows, *self._arguments, space.tile, space.table)
        labels = np.empty(len(rows), np.int64)
        label_rows(space.table, self._heights, labels, space.scores[: len(rows)])
        return labels


def _distance_kernel(mixture: Mixture, dtype: np.dtype) -> tuple[Any, tuple[np.ndarray, ...]]:
    means, factors = mixture.means, mixture.factors
    match mixture.kind:
        case "full":
            return full_distances, (means, factors)
        case "diag":
            # Rounding this product is as good as moving a mean by half a unit in its last place.
            scaled_means = -means * factors if mixture.is_near_origin else means[:0]
            return diagonal_distances, (means, factors, scaled_means)
        case "spherical":
            return spherical_distances, (means, factors)
    origin = means[mixture.weights.argmax()].astype(dtype)
    whitened_means = np.subtract(means, origin, dtype=np.float64) @ factors
    return tied_distances, (origin, factors, whitened_means)


# Returns a block's answers. It leaves a log-density per row in the workspace, which shows overflow.
Query = Callable[[Density, np.ndarray, Workspace], np.ndarray]


def log_likelihoods(mixture: Mixture, X: np.ndarray) -> np.ndarray:
    """Return the log-likelihood of each row: minus infinity if it is beyond the range of floats."""

    def query(density: Density, rows: np.ndarray, space: Workspace) -> np.ndarray:
        density.share(rows, space)
        return space.scores[: len(rows)]

    answers = np.empty(len(X), np.result_type(X, mixture.means))
    _answer(query, mixture, X, answers)
    return answers


def likeliest_components(mixture: Mixture, X: np.ndarray) -> np.ndarray:
    answers = np.empty(len(X), np.int64)
    _refuse_overflow(_answer(Density.label, mixture, X, answers))
    return answers


def responsibilities(mixture: Mixture, X: np.ndarray) -> np.ndarray:
    def query(density: Density, rows: np.ndarray, space: Workspace) -> np.ndarray:
        density.share(rows, space)
        return space.table[:, : len(rows)].T

    shape, dtype = (len(X), len(mixture.means)), np.result_type(X, mixture.means)
    job = f"The probabilities of {shape[1]:,} components for {shape[0]:,} rows"
    require_memory(shape[0] * shape[1] * dtype.itemsize, job, "Pass the rows in batches.")
    answers = np.empty(shape, dtype)
    _refuse_overflow(_answer(query, mixture, X, answers))
    return answers


def _answer(query: Query, mixture: Mixture, X: np.ndarray, answers: np.ndarray) -> np.ndarray:
    """Fill `answers`. Return the numbers of the rows whose distances all overflow in float64."""
    if uses_card():
        from fastml.mixture._cuda import answer

        return answer(mixture, X, answers)
    dtype = mixture.working_dtype(np.result_type(X, mixture.means))
    density = Density(mixture, dtype)
    block = rows_per_block(mixture.kind, len(X), mixture.means.shape)
    space = Workspace(block, mixture.means.shape, dtype)
    overflowed = np.empty(len(X), bool)

    def answer_block(start: int, stop: int) -> None:
        rows = np.ascontiguousarray(X[start:stop], dtype)
        with np.errstate(over="ignore"):  # a score below float32's range is minus infinity
            answers[start:stop] = query(density, rows, space)
        overflowed[start:stop] = space.scores[: len(rows)] == -np.inf

    run_blocks(answer_block, len(X), block)
    lost = np.flatnonzero(overflowed)
    if len(lost) == 0 or dtype == np.float64:
        return lost
    second_try = answers[lost]
    still_lost = _answer(query, mixture, X[lost].astype(np.float64), second_try)
    answers[lost] = second_try
    return lost[still_lost]


def _refuse_overflow(lost_rows: np.ndarray) -> None:
    if len(lost_rows):
        raise ValueError(
            f"Row {lost_rows[0]} of X is too far from every component: its squared distances "
            "overflow float64."
        )
