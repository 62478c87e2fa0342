"""The estimator."""

import time
from typing import Any, ClassVar, Self

import numpy as np
import sklearn.ensemble
from scipy.sparse import issparse
from sklearn.tree import ExtraTreeRegressor
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from fastml._kernels.isolation import sweep, walk
from fastml._kernels.isolation.columns import as_columns
from fastml._kernels.isolation.growth import NODE
from fastml._support.config import thread_count, uses_card
from fastml._support.device import is_on_card, validate_on_card
from fastml._support.estimator import KernelEstimator, computes, fits, lazy
from fastml._support.extras import NeedsKernelsForExtras, computes_extra
from fastml._support.progress import UNWATCHED, ReportsProgress
from fastml._support.sklearn_compat.isolation import DEPTH_CONSTRAINTS
from fastml._support.validation import validate
from fastml.ensemble._isolation.export import Exports
from fastml.ensemble._isolation.fitting import add_trees, plan_new_trees, require_room
from fastml.ensemble._isolation.samples import Samples
from fastml.ensemble._isolation.scoring import excess_lengths, suits_sweep, sweep_rows, walk_rows
from fastml.ensemble._isolation.trees import (
    TREE,
    UNLIMITED,
    depth_limit,
    roots_of,
    typical_path_length,
)
from fastml.ensemble._isolation.verbose import say_done

# A watched fit reports after every so many trees for each thread.
TREES_PER_REPORT = 4


class IsolationForest(
    NeedsKernelsForExtras,
    Samples,
    Exports,
    ReportsProgress,
    KernelEstimator,
    sklearn.ensemble.IsolationForest,
):
    """Finds outliers by how few random splits isolate them.

    It has the parameters, methods and attributes of `sklearn.ensemble.IsolationForest`, and the
    same `random_state` grows the same trees. `estimators_` is built when it is first read.
    NaN counts as missing, in dense and in sparse data. Infinity is split off from all numbers.

    Parameters
    ----------
    max_depth : "auto", int or None, default="auto"
        fastml's own. "auto" is log2 of `max_samples_`, rounded up, as in scikit-learn. None grows
        each tree until its rows are isolated or equal.

    Examples
    --------
    >>> from fastml.ensemble import IsolationForest
    >>> temperatures = [[20.1], [19.8], [20.4], [20.0], [19.9], [20.2], [85.0]]
    >>> IsolationForest(random_state=0).fit(temperatures).predict([[20.0], [70.0]])
    array([ 1, -1])
    >>> model = IsolationForest(max_depth=None, random_state=0).fit(temperatures)
    >>> model.path_length([[20.0], [85.0]]).round()
    array([4., 1.])
    """

    _known_parameters = (
        "n_estimators max_samples contamination max_features bootstrap n_jobs random_state "
        "verbose warm_start"
    )
    _extra_parameters: ClassVar[dict[str, Any]] = {"max_depth": "auto"}
    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **sklearn.ensemble.IsolationForest._parameter_constraints,
        "max_depth": DEPTH_CONSTRAINTS,
    }
    # Unlike most estimators, scikit-learn's forest routes metadata to its trees.
    get_metadata_routing = sklearn.ensemble.IsolationForest.get_metadata_routing

    @fits
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Grow the trees. A row's `sample_weight` sets its chance of being drawn for a tree."""
        is_warm = self.warm_start and hasattr(self, "_trees")
        options = {"dtype": np.float32, "order": "C", "ensure_all_finite": False}
        X = validate(self, X, accept_sparse="csc", reset=not is_warm, **options)
        if max(X.shape) >= 2**31:
            raise ValueError(f"X must have under 2^31 rows and columns, but has shape {X.shape}.")
        self._n_samples = X.shape[0]
        self._max_samples = self.max_samples_ = self._sample_size()
        self._max_features = self._features_per_tree()
        self._chances = self._row_chances(X, sample_weight)
        self._with_replacement = bool(self.bootstrap)
        if not is_warm:
            self._trees, self._nodes = np.empty(0, TREE), np.empty(0, NODE)
        # A warm start keeps the very tree objects that were handed out, as scikit-learn's does.
        self._exported: list[ExtraTreeRegressor] = list(self._exported) if is_warm else []

        columns = as_columns(X)
        targets = check_random_state(self.random_state).random_sample(X.shape[0])
        require_room(self, columns, targets)
        trees = plan_new_trees(self)
        self.offset_ = -0.5
        batch = TREES_PER_REPORT * thread_count()
        with self._report_fit(X, y, steps=-(-len(trees) // batch)) as fit:
            if len(trees):
                watched = self.verbose or fit is not UNWATCHED
                add_trees(self, columns, targets, trees, batch if watched else len(trees), fit)
            if self.contamination != "auto":
                scores = self._scores(X if isinstance(X, np.ndarray) else X.tocsr())
                self.offset_ = np.percentile(scores, 100.0 * self.contamination)
        return self

    @computes
    def score_samples(self, X: Any) -> np.ndarray:
        """Return each row's normality, from -1 for a clear outlier up to 0."""
        return self._scores(self._checked_queries(X))

    @computes_extra
    def path_length(self, X: Any) -> np.ndarray:
        """Return the number of splits that isolate each row, averaged over the trees.

        A leaf that holds several training rows adds the typical depth of a tree on so many.
        """
        excess = self._total_excess(self._checked_queries(X)) / len(self._trees)
        return excess + typical_path_length(np.array(self.max_samples_))

    @computes
    def decision_function(self, X: Any) -> np.ndarray:
        """Return `score_samples(X) - offset_`, which is negative for outliers."""
        return self.score_samples(X) - self.offset_

    @computes
    def predict(self, X: Any) -> np.ndarray:
        """Return -1 for each outlier and 1 for each inlier."""
        return np.where(self.decision_function(X) < 0, -1, 1)

    def __len__(self) -> int:
        return len(self.estimators_ if self._fallback_cause else self._trees)

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | ({"_exported": []} if "_exported" in vars(self) else {})

    def _checked_queries(self, X: Any) -> Any:
        check_is_fitted(self)
        if is_on_card(X):
            return validate_on_card(self, X)
        options = {"dtype": [np.float32, np.float64], "ensure_all_finite": False}
        return validate(self, X, accept_sparse="csr", reset=False, **options)

    def _depth_limit(self) -> int:
        if self.max_depth == "auto":
            return depth_limit(self.max_samples_)
        return UNLIMITED if self.max_depth is None else min(int(self.max_depth), UNLIMITED)

    def _paths(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return what a layout is made from: the nodes, the roots and each leaf's excess length."""
        excess = excess_lengths(self._nodes, len(self._trees), self.max_samples_)
        return self._nodes, roots_of(self._trees), excess

    @lazy
    def _maze(self) -> walk.Maze:
        return walk.lay_out(*self._paths(), self.n_features_in_)

    @lazy
    def _sweep(self) -> sweep.Sweep:
        return sweep.lay_out(*self._paths())

    def _on_card(self) -> Any:
        """Not `lazy`, since only `device="cuda"` can build it."""
        from fastml.ensemble._cuda import isolation_forest

        built = vars(self)["_lazy"]
        return built.get("card") or built.setdefault("card", isolation_forest(*self._paths()))

    def _total_excess(self, X: Any) -> np.ndarray:
        """Add up the excess lengths of each row's leaves."""
        began = time.perf_counter()
        if uses_card() and not issparse(X):
            sums = self._on_card().sums(X, refuses="")[:, 0]
        elif suits_sweep(self._trees, X):
            sums = sweep_rows(self._sweep, X)
        else:
            sums = walk_rows(self._maze, X)
        say_done(self, len(self._trees), began)
        return sums

    def _scores(self, X: Any) -> np.ndarray:
        scores = self._total_excess(X)
        typical = len(self._trees) * typical_path_length(np.array(self.max_samples_))
        scores *= -1 / typical if typical else 0.0
        np.exp2(scores, out=scores)
        scores *= -0.5
        return scores
