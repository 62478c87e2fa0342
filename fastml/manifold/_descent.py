"""Gradient descent on the Kullback-Leibler divergence, with scikit-learn's rules for stopping."""

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fastml._kernels.manifold.step import Pace
from fastml._support.progress import UNWATCHED, Task
from fastml.manifold._forces import Map, Step

STANDING_STILL = Pace(0.0, 0.0, 0.0, 0.0)


class Phase(NamedTuple):
    """A stretch of the descent. Its iterations are numbered through the whole fit."""

    iterations: range
    exaggeration: float
    momentum: float
    patience: int


class Outcome(NamedTuple):
    embedding: np.ndarray
    divergence: float  # before the last step, and of the exaggerated affinities
    last_iteration: int
    stop_requested: bool = False


@dataclass(frozen=True)
class Descent:
    """What the phases have in common."""

    learning_rate: float
    min_grad_norm: float
    check_every: int
    verbose: int
    progress: Task

    def run(self, points: Map, phase: Phase) -> Outcome:
        """Move the points until the phase ends, stalls, or is stopped by a callback."""
        least_divergence, best_iteration = math.inf, phase.iterations.start
        iteration, stop_requested, last_check = phase.iterations.start, False, time.perf_counter()
        pace = self._pace(points, phase)
        for iteration, n_steps in self._stretches(phase.iterations):
            checking = (iteration + 1) % self.check_every == 0
            with self.progress.subtask("iteration", snapshot=points.snapshot) as task:
                if checking or iteration == phase.iterations[-1]:
                    divergence, gradient_norm = _measure(points, pace, n_steps, phase.exaggeration)
                else:
                    _advance(points, pace, n_steps)
            if stop_requested := task.stop_requested:
                break
            if not checking:
                continue
            now = time.perf_counter()
            self._tell(
                iteration,
                f"error = {divergence:.7f}, gradient norm = {gradient_norm:.7f} "
                f"({self.check_every} iterations in {now - last_check:.3f}s)",
            )
            last_check = now
            if divergence < least_divergence:
                least_divergence, best_iteration = divergence, iteration
            elif iteration - best_iteration > phase.patience:
                stalled = f"did not make any progress during the last {phase.patience} episodes"
                self._tell(iteration, f"{stalled}. Finished.")
                break
            if gradient_norm <= self.min_grad_norm:
                self._tell(iteration, f"gradient norm {gradient_norm:f}. Finished.")
                break
        if stop_requested or not phase.iterations:
            divergence, _ = _measure(points, STANDING_STILL, 1, 1.0)
        return Outcome(points.embedding(), divergence, iteration, stop_requested)

    def _pace(self, points: Map, phase: Phase) -> Pace:
        degrees_of_freedom = max(points.n_components - 1, 1)
        scale = 2 * (degrees_of_freedom + 1) / degrees_of_freedom
        return Pace(scale * phase.exaggeration, scale, phase.momentum, self.learning_rate)

    def _stretches(self, iterations: range) -> Iterator[tuple[int, int]]:
        """Yield the last iteration and the length of each run of steps that nobody looks into."""
        length, start = self.check_every if self.progress is UNWATCHED else 1, iterations.start
        while start < iterations.stop:
            stop = min(start - start % length + length, iterations.stop)
            yield stop - 1, stop - start
            start = stop

    def _tell(self, iteration: int, news: str) -> None:
        if self.verbose >= 2:
            print(f"[t-SNE] Iteration {iteration + 1}: {news}")


def _measure(points: Map, pace: Pace, n_steps: int, exaggeration: float) -> tuple[float, float]:
    """Take the steps. Return the divergence before the last, and the norm of its gradient.

    For an exaggeration e, the divergence is the sum of e p log(e p / (q / Z)). The p add up to one.
    """
    if n_steps > 1:
        _advance(points, pace, n_steps - 1)
    terms = points.divergence()
    normaliser, gradient_norm = _advance(points, pace, 1)
    return exaggeration * (terms + math.log(exaggeration * normaliser)), gradient_norm


def _advance(points: Map, pace: Pace, n_steps: int) -> Step:
    step = points.advance(pace, n_steps)
    if step.has_overflowed:
        raise ValueError(
            "The embedding has outgrown float32. Lower learning_rate or early_exaggeration, "
            "or scale init down."
        )
    return step
