"""What both kinds of AdaBoost share: the rounds of reweighting, and asking the members."""

import warnings
from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np
from sklearn.base import is_classifier
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import assert_all_finite, check_random_state
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from fastml._support.estimator import computes, lazy
from fastml._support.memory import require_memory
from fastml._support.progress import ReportsProgress, Task
from fastml._support.sklearn_compat import check_sample_weight
from fastml._support.sklearn_compat.boosting import refuse_routing
from fastml._support.validation import validate, validate_queries
from fastml.ensemble._ada.learners import AnyLearners, as_own_tree, saved_parameters
from fastml.ensemble._ada.shares import Shares
from fastml.ensemble._members import Saved, TreeEnsemble, as_member
from fastml.ensemble._weak_trees import as_float32, room_beside
from fastml.tree._nodes import importances

SHARED_PARAMETERS = "estimator n_estimators learning_rate random_state"
ANY_ARRAY = {"dtype": None, "allow_nd": True}


class Rounds(ReportsProgress, TreeEnsemble):
    """Members that are plain trees lie in `_trees`. Others are in `estimators_` from the start."""

    _tree_class: ClassVar[type]
    _tree_learners: ClassVar[type]
    _default_depth: ClassVar[int]
    estimator: Any
    n_estimators: int
    random_state: Any
    staged_predict: Any
    _tree_parameters: dict[str, Any] | None = None

    def _play_round(
        self, learners: Any, shares: Shares, rng: np.random.RandomState, is_first: bool
    ) -> tuple[Any, float, float]:
        """Fit a member and update `shares`. Return it, or None, with its say and its error.

        A say of zero means that it is too weak for boosting to go on.
        """
        raise NotImplementedError

    @lazy
    def estimator_(self) -> Any:
        """The unfitted template of the members."""
        return self._tree_class(max_depth=self._default_depth)

    def _boost(self, X: Any, y: Any, sample_weight: Any) -> None:
        refuse_routing(self, "fit", sample_weight=sample_weight)
        n_rounds = int(self.n_estimators)
        require_memory(16 * n_rounds, f"A record of {n_rounds:,} rounds", "Lower n_estimators.")
        for name in "estimator_", "estimators_", "_trees", "_seeds":
            self.__dict__.pop(name, None)
        if self.estimator is not None:
            self.__dict__["estimator_"] = self.estimator
        tree, room = as_own_tree(self.estimator_, self._tree_class), room_beside(X)
        # A categorical tree numbers the categories of the rows that it is given, so it fits itself.
        is_plain = tree is not None and getattr(tree, "categorical_features", None) is None
        options = as_float32(X) if is_plain else ANY_ARRAY
        is_numeric = not is_classifier(self)
        X, y = validate(self, X, y, accept_sparse=["csr", "csc"], y_numeric=is_numeric, **options)
        shares = Shares(
            check_sample_weight(sample_weight, X, dtype=np.float64, ensure_non_negative=True)
        )
        if is_numeric:
            assert_all_finite(np.asarray(y, np.float64), input_name="y")
        elif not has_fit_parameter(self.estimator_, "sample_weight"):
            raise ValueError(f"{type(self.estimator_).__name__} doesn't support sample_weight.")

        learners: Any
        if not is_plain:
            learners = AnyLearners(self.estimator_ if tree is None else tree, X, y)
            self._tree_parameters, self.estimators_ = None, []
        else:
            learners = self._tree_learners(tree, X, y, n_rounds, room)
            self._tree_parameters = saved_parameters(tree)
            self._trees, self._seeds = [], learners.seeds
        self.estimator_weights_, self.estimator_errors_ = np.zeros(n_rounds), np.ones(n_rounds)
        with self._report_fit(X, y, steps=n_rounds) as fit:
            self._play_rounds(learners, shares, fit)

    def _play_rounds(self, learners: Any, shares: Shares, fit: Task) -> None:
        rng = check_random_state(self.random_state)
        for i in range(self.n_estimators):
            if not shares.total < np.inf:
                warnings.warn(
                    f"Sample weights have reached infinite values, at iteration {i - 1}, so "
                    "boosting stops there. Try lowering the learning rate.",
                    stacklevel=2,
                )
            if not 0 < shares.total < np.inf:
                return
            with fit.subtask("round", snapshot=self._snapshot) as step:
                member, say, error = self._play_round(learners, shares, rng, i == 0)
                if member is not None:
                    self._admit(member)
                if say:
                    self.estimator_weights_[i], self.estimator_errors_[i] = say, error
            if say == 0 or error == 0 or step.stop_requested:
                return

    def _snapshot(self) -> dict[str, Any]:
        return {"estimator_weights_": self.estimator_weights_.copy()}

    def _admit(self, member: Any) -> None:
        if self._tree_parameters is None:
            self.estimators_.append(member)
        else:
            self._trees.append(member._asdict())
            self._lazy.pop("packed", None)  # a callback may have asked for either
            self.__dict__.pop("estimators_", None)

    def _build_members(self, trees: list[Saved]) -> list[Any]:
        parameters, classes = self._tree_parameters or {}, getattr(self, "classes_", None)
        unfitted = (self._tree_class(**parameters, random_state=seed) for seed in self._seeds)
        pairs = zip(unfitted, trees, strict=False)
        return [as_member(tree, saved, self.n_features_in_, classes) for tree, saved in pairs]

    def _has_plain_trees(self) -> bool:
        """Tell whether the kernels can stand in for the members' own `predict`."""
        state = vars(self)
        if "estimator_weights_" not in state:
            check_is_fitted(self, "estimator_weights_")
        members, classes = state.get("estimators_", ()), state.get("classes_")
        return self._tree_parameters is not None and all(
            type(member) is self._tree_class and _is_plain(vars(member), classes)
            for member in members
        )

    def _check_queries(self, X: Any, for_trees: bool) -> Any:
        if for_trees:
            return validate_queries(self, X, np.float32)
        return validate(self, X, accept_sparse=["csr", "csc"], reset=False, **ANY_ARRAY)

    def _says(self) -> np.ndarray:
        """Return the weights of the members that predict."""
        says = np.ascontiguousarray(self.estimator_weights_[: len(self)], np.float64)
        if not len(says):
            raise ValueError("estimators_ or estimator_weights_ is empty, so no member predicts.")
        return says

    @computes
    def staged_score(self, X: Any, y: Any, sample_weight: Any = None) -> Iterator[float]:
        """Yield `score` after each round."""
        metric = accuracy_score if is_classifier(self) else r2_score
        return (metric(y, found, sample_weight=sample_weight) for found in self.staged_predict(X))

    @property
    def feature_importances_(self) -> np.ndarray:
        """The mean of the members' importances, weighted by their say."""
        if self._has_plain_trees():
            each = [importances(tree, self.n_features_in_) for tree in self._current_trees()]
        else:
            each = [member.feature_importances_ for member in self.estimators_]
        says = self._says()
        if not says.any():  # the first member was too weak, and is kept alone
            return each[0]
        return says @ np.array(each[: len(says)]) / self.estimator_weights_.sum()


def _is_plain(tree: dict[str, Any], classes: np.ndarray | None) -> bool:
    own = tree.get("classes_")
    is_numeric = "_nodes" in tree and tree.get("is_categorical_") is None
    return is_numeric and (own is classes or np.array_equal(own, classes))  # type: ignore[arg-type]
