"""Adam and momentum: their state, and their learning rates."""

from typing import Any

import numpy as np

from fastml._kernels.network.updates import Rule, Step, update
from fastml._kernels.primitives.machine import aligned_zeros
from fastml.neural_network._network import Parameters

SMALLEST_ADAPTIVE_RATE = 1e-6
# The moments, the number of steps taken, and the learning rate over `learning_rate_init`.
State = tuple[np.ndarray, int, float]


class Optimiser:
    """Moves `parameters` by the model's solver, going on from a saved state if it is given one."""

    def __init__(self, model: Any, parameters: Parameters, saved: State | None) -> None:
        self.model, self.parameters, self.is_adam = model, parameters, model.solver == "adam"
        numbers = model.beta_1 if self.is_adam else model.momentum, model.beta_2, model.epsilon
        inertia, beta_2, epsilon = map(float, numbers)
        self.rule = Rule(self.is_adam, inertia, beta_2, epsilon, bool(model.nesterovs_momentum))
        shape = (2 if self.is_adam else 1, len(parameters.flat))
        self.moments = aligned_zeros(shape, parameters.flat.dtype)
        self.n_steps, self.slowdown = 0, 1.0
        if saved is not None and saved[0].shape == shape:
            self.moments[:], self.n_steps, self.slowdown = saved

    @property
    def state(self) -> State:
        return self.moments, self.n_steps, self.slowdown

    @property
    def rate(self) -> float:
        return float(self.model.learning_rate_init * self.slowdown)

    def next_rates(self, n_steps: int) -> np.ndarray:
        """Count so many more steps, and return their rates. Adam's make up for moments of zero."""
        steps = np.arange(self.n_steps, self.n_steps + n_steps) + 1.0
        self.n_steps += n_steps
        if not self.is_adam:
            return np.full(n_steps, self.rate)
        return self.rate * np.sqrt(1 - self.rule.beta_2**steps) / (1 - self.rule.inertia**steps)

    def step(self, gradient: np.ndarray, batch_weight: float, rate: float) -> float:
        """Take a step. Returns the sum of the squared weights before it."""
        flat, alpha = self.parameters.flat, float(self.model.alpha)
        step = Step(self.parameters.n_weights, alpha, 1 / batch_weight, rate)
        return update(flat, gradient, self.moments, 0, len(flat), step, self.rule)

    def end_epoch(self) -> None:
        """Follow the inverse scaling schedule."""
        if not self.is_adam and self.model.learning_rate == "invscaling":
            self.slowdown = (self.model.t_ + 1.0) ** -self.model.power_t

    def react_to_stall(self) -> tuple[bool, str]:
        """Slow down, if the schedule adapts. Tells whether to stop, and what `verbose` says."""
        if self.is_adam or self.model.learning_rate != "adaptive":
            return True, "Stopping."
        if self.rate <= SMALLEST_ADAPTIVE_RATE:
            return True, "Learning rate too small. Stopping."
        self.slowdown /= 5
        return False, f"Setting learning rate to {self.rate:f}"
