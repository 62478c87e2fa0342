"""What the descent needs of a map, and the map whose points all feel each other."""

import abc
import math
from typing import NamedTuple

import numpy as np

from fastml._kernels.manifold.all_pairs import exact_divergence, exact_forces
from fastml._kernels.manifold.step import LEAST_NORMALISER, Motion, Pace, take_step
from fastml._kernels.manifold.student import whole_groups
from fastml._kernels.primitives.machine import aligned_zeros
from fastml._support.threads import run_blocks

PAIRS_PER_BLOCK = 2**20


class Step(NamedTuple):
    normaliser: float  # Z, the sum of all q, before the step
    gradient_norm: float

    @property
    def has_overflowed(self) -> bool:
        return not math.isfinite(self.normaliser * self.gradient_norm)


class Map(abc.ABC):
    """Points in motion, at rest to begin with."""

    def __init__(self, embedding: np.ndarray, n_axes: int) -> None:
        self.n_points, self.n_components = embedding.shape
        shape = n_axes, whole_groups(self.n_points)
        self.motion = Motion(*(aligned_zeros(shape, np.float32) for _ in Motion._fields))
        self.motion.positions[: self.n_components, : self.n_points] = embedding.T
        self.motion.gains[:] = 1

    def embedding(self) -> np.ndarray:
        """Return a copy of the positions, a row for each row of the data."""
        return self.motion.positions[: self.n_components, : self.n_points].T.copy()

    def snapshot(self) -> dict[str, np.ndarray]:
        """Return the fitted attributes so far, for a callback."""
        return {"embedding_": self.embedding()}

    @abc.abstractmethod
    def advance(self, pace: Pace, n_steps: int) -> Step:
        """Take one step or more, and return the last. An overflow ends them early."""

    @abc.abstractmethod
    def divergence(self) -> float:
        """Return the sum of p log(p / q), at the present positions, with q not divided by Z."""


class ExactMap(Map):
    """Forces between all pairs. `affinities` is dense, with columns padded to whole groups."""

    def __init__(self, embedding: np.ndarray, affinities: np.ndarray) -> None:
        super().__init__(embedding, embedding.shape[1])
        self._affinities = affinities
        self._block = max(64, PAIRS_PER_BLOCK // self.n_points)

    def advance(self, pace: Pace, n_steps: int) -> Step:
        def forces(start: int, stop: int) -> float:
            return exact_forces(self._affinities, self.motion, start, stop, self._empty_row())

        for _ in range(n_steps):
            normaliser = max(sum(run_blocks(forces, self.n_points, self._block)), LEAST_NORMALISER)
            step = Step(normaliser, take_step(self.motion, pace, normaliser))
            if step.has_overflowed:
                break
        return step

    def divergence(self) -> float:
        def terms(start: int, stop: int) -> float:
            positions = self.motion.positions
            return exact_divergence(self._affinities, positions, start, stop, self._empty_row())

        return sum(run_blocks(terms, self.n_points, self._block))

    def _empty_row(self) -> np.ndarray:
        return np.empty_like(self._affinities[0])
