"""The weight, mean and variance of each class, in one pass over X."""

from typing import NamedTuple

import numpy as np

from fastml._kernels.moments.classes import update_moments
from fastml._kernels.primitives.machine import aligned_zeros
from fastml._support.classes.labels import Labels
from fastml._support.classes.rows import cut_into_tasks, float_blocks, refuse_values
from fastml._support.memory import require_memory
from fastml._support.threads import run_tasks


class ClassMoments(NamedTuple):
    weights: np.ndarray  # (k,)
    means: np.ndarray  # (k, d)
    squares: np.ndarray  # (k, d): the weighted sums of (x - mean)^2

    @property
    def variances(self) -> np.ndarray:
        """A class without weight has none."""
        return self.squares / np.where(self.weights == 0, np.inf, self.weights)[..., None]


def class_moments(X: np.ndarray, labels: Labels, weights: np.ndarray) -> ClassMoments:
    """Return the moments of X (n, d). A column that is constant in a class has no variance."""
    n_classes, n_features = len(labels.classes), X.shape[1]
    groups, n_signs = labels.numbers, 1
    if weights.min() < 0:  # kept apart, or a running weight might pass through zero
        groups, n_signs = groups + n_classes * (weights < 0), 2
    tasks = cut_into_tasks(X, 2 * n_signs * n_classes * n_features)
    shape = len(tasks) * n_signs, n_classes, n_features
    job = f"A model of {n_classes:,} classes and {n_features:,} features"
    require_memory(5 * 8 * np.prod(shape, dtype=float), job, "Use fewer of either.")
    parts = ClassMoments(np.zeros(shape[:2]), np.zeros(shape), np.zeros(shape))

    def update(t: int) -> None:
        own = (part[t * n_signs : (t + 1) * n_signs] for part in parts)
        totals, means, squares = (part.reshape(-1, *part.shape[2:]) for part in own)
        # Every row writes a total. Tasks that shared a cache line would take turns to hold it.
        running = aligned_zeros(totals.shape, np.float64)
        for block, rows in float_blocks(X, tasks[t]):
            update_moments(rows, groups[block], weights[block], running, means, squares)
        totals[:] = running

    run_tasks(update, range(len(tasks)))
    with np.errstate(all="ignore"):
        moments = pool(parts)
    if not (np.isfinite(moments.means).all() and np.isfinite(moments.squares).all()):
        refuse_values(X)
    return moments


def pool(parts: ClassMoments) -> ClassMoments:
    """Merge moments along their first axis.

    Means are measured from the heaviest part's, so equal ones merge without any rounding.
    """
    if len(parts.weights) == 1:
        return ClassMoments(*(part[0] for part in parts))
    weights, total = parts.weights[..., None], parts.weights.sum(axis=0)
    origin = np.take_along_axis(parts.means, abs(weights).argmax(axis=0)[None], axis=0)[0]
    gaps = parts.means - origin
    shift = (weights * gaps).sum(axis=0) / np.where(total == 0, np.inf, total)[..., None]
    gaps -= shift
    squares = parts.squares.sum(axis=0) + (weights * gaps * gaps).sum(axis=0)
    return ClassMoments(total, origin + shift, squares)
