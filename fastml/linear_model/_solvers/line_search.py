"""How far to go along a direction in which a smooth objective falls."""

import numpy as np

from fastml._kernels.linear.line_search import MOST_HALVINGS, ROUNDING, best_length
from fastml.linear_model._solvers.problem import Problem, row_dots


def search_line(
    problem: Problem, point: np.ndarray, value: float, gradient: np.ndarray, step: np.ndarray
) -> tuple[np.ndarray, float, np.ndarray] | None:
    """Shorten `step` until the objective falls. Return it, with the new value and gradient.

    `point` must be the last that the problem evaluated.
    """
    before = problem.loss.shortfalls.copy()
    for trial in range(MOST_HALVINGS):
        new_value, new_gradient = problem.evaluate(point + step)
        slope, rise = float(np.vdot(gradient, step)), new_value - value
        # Near the optimum the value drowns in rounding, but the slope does not.
        is_good = rise <= 1e-4 * slope or (
            rise <= ROUNDING * value and np.vdot(new_gradient, step) <= -0.5 * slope
        )
        # A hinge's outputs are separate problems, and a good sum may hide one that overshoots.
        if problem.is_hinge and trial == 0 and (len(step) > 1 or not is_good):
            lengths = _best_lengths(problem, before, gradient, step)
            if lengths.any() and not (is_good and ((lengths > 0.5) | (lengths == 0)).all()):
                step = step * lengths[:, None]
                continue
        if is_good:
            return step, new_value, new_gradient
        parabola = -0.5 * slope / (rise - slope) if rise > slope else 0.0
        step = step * min(max(parabola, 0.1), 0.5)
    return None


def _best_lengths(
    problem: Problem, before: np.ndarray, gradient: np.ndarray, step: np.ndarray
) -> np.ndarray:
    slopes, bends = row_dots(gradient, step)[:, 0], step**2 @ problem.l2
    outputs = range(len(step))
    return np.array([best_length(problem.loss, k, before[k], slopes[k], bends[k]) for k in outputs])
