"""One fit of k-means: its data in safe units, and the best of its runs."""

from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import issparse
from sklearn.utils import check_array, check_random_state

from fastml._support.progress import Task
from fastml.cluster._lloyd import Lloyd
from fastml.cluster._rows import as_rows
from fastml.cluster._seeding import chances, kmeans_plusplus
from fastml.cluster._units import in_units, is_safe_variance, safe_unit, unit_near


class Run(NamedTuple):
    """The outcome of one initialisation, in the safe units."""

    centres: np.ndarray
    labels: np.ndarray
    inertia: float
    n_iter: int


class Fitting:
    """A fit in progress. It reads the parameters of `model`, and changes nothing in it."""

    _best: Run
    _stopped = False  # by a callback

    def __init__(self, model: Any, X: Any, weights: np.ndarray | None) -> None:
        self._model, self._X = model, X
        self._random_state = check_random_state(model.random_state)
        self._rows, self._unit = as_rows(X), 1.0
        variance = self._rows.variance()
        if not is_safe_variance(variance) and (unit := safe_unit(X)) != 1:
            self._rows, self._unit = as_rows(in_units(X, unit)), unit
            variance = self._rows.variance()
        if weights is not None and not weights.all():  # rows that do not count must not loosen it
            variance = as_rows(self._rows.X[weights > 0]).variance()
        self._tolerance = float(model.tol) * max(variance, 0)
        self._weights, self._weight_unit = np.ones(X.shape[0], self._rows.weight_dtype), 1.0
        if weights is not None:
            self._weight_unit = unit_near(weights.max())
            np.divide(weights, self._weight_unit, out=self._weights, dtype=np.float64)

    def largest_final_shift(self) -> float:
        """Return the squared movement of the centres at which a run ends, in the units of X."""
        return self._tolerance * self._unit * self._unit

    def best_of(self, n_init: int, fit: Task) -> dict[str, Any]:
        """Return the fitted attributes of the run with the least inertia."""

        def so_far() -> dict[str, Any]:
            return self._attributes(self._best)

        for index in range(n_init):
            with fit.subtask("run", self._model.max_iter, so_far) as task:
                run = self._run(task)
                if index == 0 or self._improves(run):
                    self._best = run
            if task.stop_requested or self._stopped:
                break
        return so_far()

    def n_clusters_found(self) -> int:
        """Return how many clusters of the best run have rows."""
        return int(np.count_nonzero(np.bincount(self._best.labels)))

    def _run(self, task: Task) -> Run:
        """Iterate from new initial centres until they converge."""
        model, lloyd = self._model, self._start()
        self._say("Initialization complete")

        def so_far() -> dict[str, Any]:
            run = self._outcome(lloyd, i + 1)
            return self._attributes(run._replace(labels=run.labels.copy()))

        for i in range(model.max_iter):
            with task.subtask("iteration", snapshot=so_far) as iteration:
                if model.verbose:
                    end = "." if model.algorithm == "lloyd" else ""
                    print(f"Iteration {i}, inertia {self._true_inertia(lloyd.inertia())}{end}")
                shift = lloyd.step()
            self._stopped = iteration.stop_requested
            if self._has_converged(i, lloyd.settled, shift) or self._stopped:
                break
        if self._X.dtype == np.float32:  # the labels must fit the centres as they are stored
            lloyd.round_centres()
        return self._outcome(lloyd, i + 1)

    def _start(self) -> Any:
        return Lloyd(self._rows, self._weights, self._initial_centres())

    def _outcome(self, lloyd: Any, n_iter: int) -> Run:
        return Run(lloyd.centres, lloyd.labels, lloyd.inertia(), n_iter)

    def _improves(self, run: Run) -> bool:
        """A run that only renames the clusters is no better, however its inertia was rounded."""
        if not run.inertia < self._best.inertia:
            return False
        renamed = np.empty(len(run.centres), np.int32)
        renamed[run.labels] = self._best.labels
        return not np.array_equal(renamed[run.labels], self._best.labels)

    def _has_converged(self, i: int, settled: bool, shift: float) -> bool:
        if settled:
            self._say(f"Converged at iteration {i}: strict convergence.")
        elif shift <= self._tolerance:
            shift, limit = shift * self._unit * self._unit, self.largest_final_shift()
            self._say(f"Converged at iteration {i}: center shift {shift} within tolerance {limit}.")
        else:
            return False
        return True

    def _initial_centres(self) -> np.ndarray:
        init, n_clusters = self._model.init, int(self._model.n_clusters)
        rows, weights, random_state = self._rows, self._weights, self._random_state
        if isinstance(init, str) and init == "k-means++":
            return rows.take(kmeans_plusplus(rows.X, n_clusters, random_state, weights))
        if isinstance(init, str):
            drawn = random_state.choice(rows.n_rows, n_clusters, replace=False, p=chances(weights))
            return rows.take(drawn)
        if not callable(init):
            return in_units(self._checked(init), self._unit)
        # As in scikit-learn, a callable sees centred rows, and its answer is in those coordinates.
        X, mean = (self._X.copy(), 0) if issparse(self._X) else _centred(self._X)
        centres = self._checked(init(X, n_clusters, random_state=random_state))
        return in_units(np.add(centres, mean, dtype=np.float64), self._unit)

    def _checked(self, centres: Any) -> np.ndarray:
        """Return the user's initial centres in the dtype of X."""
        centres = centres.toarray() if issparse(centres) else centres
        centres = check_array(centres, dtype=self._X.dtype, input_name="init")
        wanted = {"clusters": self._model.n_clusters, "features of the data": self._X.shape[1]}
        for size, (name, count) in zip(centres.shape, wanted.items(), strict=True):
            if size != count:
                raise ValueError(
                    f"The shape of the initial centers {centres.shape} does not match the number "
                    f"of {name} {count}."
                )
        return centres

    def _attributes(self, run: Run) -> dict[str, Any]:
        centres = np.empty(run.centres.shape, self._X.dtype)
        return {
            "cluster_centers_": np.multiply(run.centres, self._unit, out=centres),
            "labels_": run.labels,
            "inertia_": self._true_inertia(run.inertia),
            "n_iter_": run.n_iter,
        }

    def _true_inertia(self, inertia: float) -> float:
        return inertia * self._unit * self._weight_unit * self._unit

    def _say(self, message: str) -> None:
        if self._model.verbose:
            print(message)


def _centred(X: np.ndarray) -> tuple[np.ndarray, Any]:
    mean = X.mean(axis=0)
    return X - mean, mean
