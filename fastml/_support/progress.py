"""Reporting a fit's progress to `sklearn.callback`. Without callbacks it costs next to nothing.

with self._report_fit(X, y, steps=self.max_iter) as fit:
    for _ in range(self.max_iter):
        with fit.subtask("iteration") as iteration:
            ...
        if iteration.stop_requested:
            break
"""

from collections.abc import Callable
from typing import Any, Self

from sklearn.base import BaseEstimator
from sklearn.callback import CallbackSupportMixin

from fastml._support.sklearn_compat import has_callbacks, start_callbacks

# Gives the fitted attributes of the model so far, for callbacks that want to score it.
Snapshot = Callable[[], dict[str, Any]]


class Task:
    """A part of a fit. Enter it on the thread that called `fit`."""

    def __init__(self, context: Any, subject: dict[str, Any], snapshot: Snapshot | None) -> None:
        self._context, self._subject, self._snapshot = context, subject, snapshot
        self.stop_requested = False

    def subtask(self, name: str, steps: int | None = 0, snapshot: Snapshot | None = None) -> "Task":
        """Return the next part of this task. It has up to `steps` parts itself (None: unknown)."""
        if self._context is None:
            return self
        return Task(self._context.subcontext(name, max_subtasks=steps), self._subject, snapshot)

    def __enter__(self) -> Self:
        if self._context is not None:
            self._context.call_on_fit_task_begin(**self._subject)
        return self

    def __exit__(self, error_type: type | None, *_: object) -> None:
        if self._context is not None and error_type is None:
            self.stop_requested = self._context.call_on_fit_task_end(
                **self._subject, reconstruction_attributes=self._snapshot
            )


UNWATCHED = Task(None, {}, None)


class ReportsProgress(CallbackSupportMixin):
    """Gives an estimator `set_callbacks`. It comes before `KernelEstimator` among the bases."""

    # The mixin of scikit-learn 1.10 would make the estimator a router, unlike the one it mirrors.
    get_metadata_routing = BaseEstimator.get_metadata_routing

    def _report_fit(self, X: Any, y: Any = None, steps: int | None = 0) -> Task:
        """Return the task of the whole fit. Set all fitted attributes before leaving it."""
        if not has_callbacks(self):
            return UNWATCHED
        return Task(start_callbacks(self, steps), {"estimator": self, "X": X, "y": y}, dict)
