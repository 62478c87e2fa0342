"""A fitted gradient boosting model: a start, and stages of one tree for each output."""

from collections.abc import Iterator
from typing import Any, cast

import numpy as np
from sklearn.base import is_classifier
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.utils.validation import check_is_fitted

from fastml._support.estimator import computes, lazy
from fastml._support.validation import validate_queries
from fastml.ensemble._boosted_trees import BoostedTrees
from fastml.ensemble._losses import Loss
from fastml.ensemble._members import Saved, TreeEnsemble, as_member
from fastml.tree import DecisionTreeRegressor
from fastml.tree._nodes import Nodes, importances


class Stages(TreeEnsemble):
    """The trees lie stage by stage. The learning rate applies when they predict."""

    learning_rate: float
    n_trees_per_iteration_: int
    _baseline: np.ndarray  # the raw scores before the first stage, unless `init` gives them
    _baseline_quantile: float | None  # which they are, if not a mean
    _loss_fields: tuple[str, int, float]
    _rng: np.random.RandomState
    _tree_parameters: list[dict[str, Any]]  # for each tree, as a warm start may change them

    @lazy
    def init_(self) -> Any:
        """The constant model that the stages correct. An `init` that was given takes its place."""
        X = np.zeros((max(2, len(self._baseline)), self.n_features_in_), np.float32)
        if is_classifier(self):
            shares = self._fitted_loss().probabilities(self._baseline[None])[0]
            return DummyClassifier().fit(X, np.arange(float(len(X))), shares)
        strategy = "mean" if self._baseline_quantile is None else "quantile"
        model = DummyRegressor(strategy=strategy, quantile=self._baseline_quantile)
        return model.fit(X[:1], self._baseline)

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each feature's share of the decrease in impurity, over all trees."""
        trees, totals = self._current_trees(), np.zeros(self.n_features_in_)
        for tree in trees:
            losses = tree.weight / tree.weight[0] * tree.impurity
            decrease = losses[0] - losses[tree.children[:, 0] < 0].sum()
            totals += decrease * importances(tree, len(totals))
        return totals / totals.sum() if totals.any() else totals

    def __len__(self) -> int:
        is_unbuilt = "_trees" in vars(self) and "estimators_" not in vars(self)
        return super().__len__() // (self.n_trees_per_iteration_ if is_unbuilt else 1)

    def _fitted_loss(self) -> Loss:
        return Loss(*self._loss_fields)

    def _append_stage(self, stage: list[Nodes], parameters: dict[str, Any]) -> None:
        saved = [tree._asdict() for tree in stage]
        self._trees += saved
        self._tree_parameters += [parameters] * len(stage)
        self._lazy.pop("packed", None)  # a monitor may have predicted
        if "estimators_" in vars(self):
            self.estimators_ = np.concatenate([self.estimators_, self._build_members(saved)])

    def _build_members(self, trees: list[Saved]) -> np.ndarray:
        """Build the last so many trees."""
        members = np.empty(len(trees), object)
        for t in range(-len(trees), 0):
            tree = DecisionTreeRegressor(**self._tree_parameters[t], random_state=self._rng)
            members[t] = as_member(tree, trees[t], self.n_features_in_)
        return members.reshape(-1, self.n_trees_per_iteration_)

    def _pack(self, trees: list[Nodes]) -> Any:
        size = self.n_trees_per_iteration_
        if len(trees) % size:
            raise ValueError(f"estimators_ must have {size} trees in each stage.")
        outputs = np.arange(len(trees)) % size
        values = [tree.value[:, 0, :1] for tree in trees]
        return BoostedTrees(trees, values, self.n_features_in_, outputs)

    def _check_queries(self, X: Any) -> Any:
        if "_baseline" not in vars(self):
            check_is_fitted(self, "_baseline")
        return validate_queries(self, X, np.float32)

    def _start(self, X: Any) -> np.ndarray:
        """Return the raw scores before the first stage: (rows, outputs)."""
        scores, model = np.empty((X.shape[0], self.n_trees_per_iteration_)), vars(self).get("init_")
        if model is None:
            scores[:] = self._baseline
        elif isinstance(model, str):
            scores[:] = 0
        elif is_classifier(self):
            shares = np.asarray(model.predict_proba(X), np.float64)
            scores.T[:] = self._fitted_loss().link(shares if scores.shape[1] > 1 else shares[:, 1])
        else:
            scores[:] = np.reshape(model.predict(X), scores.shape)
        return scores

    @computes
    def _raw_predict_init(self, X: Any) -> np.ndarray:
        """treelite asks for the start by this name."""
        return self._start(X)

    def _raw_scores(self, X: Any) -> np.ndarray:
        """Return (rows, outputs) for rows that have been checked."""
        scores, trees = self._start(X), self._packed()
        trees.add_values(X, scores, np.full(trees.n_trees, float(self.learning_rate)))
        return scores

    def _staged_raw_scores(self, X: Any) -> Iterator[np.ndarray]:
        X = self._check_queries(X)
        scores, rate, size = self._start(X), float(self.learning_rate), self.n_trees_per_iteration_
        for t, steps in enumerate(cast(BoostedTrees, self._packed()).staged_values(X)):
            scores[:, t % size] += rate * steps[:, 0]
            if (t + 1) % size == 0:
                yield scores.copy()

    def _leaves(self, X: Any) -> np.ndarray:
        X = self._check_queries(X)
        leaves = self._packed().find_leaves(X)
        numbers = leaves.view(np.float64)
        for start in range(0, len(leaves), 1024):  # in place, as it may be most of the memory
            numbers[start : start + 1024] = leaves[start : start + 1024]
        return numbers.reshape(len(leaves), -1, self.n_trees_per_iteration_)
