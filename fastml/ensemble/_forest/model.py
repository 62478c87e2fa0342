"""A fitted forest: its trees, and what can be asked of any of the four kinds."""

import functools
from collections.abc import Callable
from typing import Any, ClassVar, cast

import numpy as np
from scipy import sparse
from sklearn.utils.validation import check_is_fitted

from fastml._kernels.tree.walk import fill_paths
from fastml._support import journal
from fastml._support.config import uses_card
from fastml._support.device import is_on_card, validate_on_card
from fastml._support.estimator import Method, computes, lazy
from fastml._support.memory import require_memory
from fastml._support.sklearn_compat.tree import as_configured_sparse
from fastml._support.threads import run_blocks, run_tasks
from fastml._support.validation import plain_queries, validate_queries
from fastml.ensemble._forest.verbose import Log
from fastml.ensemble._members import Saved, TreeEnsemble, as_member
from fastml.ensemble._packed import PackedTrees
from fastml.ensemble._sampling import Sampling, list_draws
from fastml.tree._categories import SplitsCategories
from fastml.tree._nodes import STEPS_PER_TASK, Nodes, ancestry, importances

# scikit-learn's constructor sets these, to its own objects and its own version's names.
_NOT_SAVED = ("estimator", "estimator_params")
_ON_CARD = (PackedTrees.mean_values, PackedTrees.elect)


def serves(method: Method) -> Method:
    """Like `computes`, which takes a third of one row's time to set a limit on unused threads."""
    general = computes(method)

    @functools.wraps(method)
    def routed(self: Any, X: Any) -> Any:
        is_one_row = getattr(X, "shape", ())[:1] == (1,)
        is_on_kernels = "packed" in vars(self).get("_lazy", ())
        if is_one_row and is_on_kernels and not (journal.path or uses_card()):
            return method(self, X)
        return general(self, X)

    return cast(Method, routed)


class FittedForest(SplitsCategories, TreeEnsemble):
    """Tree t has the `random_state` `_seeds[t]`, and the other parameters `_parameters[t]`.

    Those may change between warm starts. `_sampling` has the fields of the last fit's `Sampling`.
    """

    _member_class: ClassVar[type]
    _parameters: list[dict[str, Any]]
    _sampling: dict[str, Any]
    _seeds: list[int]
    estimator_params: tuple[str, ...]
    n_outputs_: int
    verbose: int

    def _classes_by_output(self) -> list[np.ndarray]:
        classes = getattr(self, "classes_", [])
        return classes if isinstance(classes, list) else [classes]

    def _value_shape(self) -> tuple[int, int]:
        return self.n_outputs_, max(map(len, self._classes_by_output()), default=1)

    def _tree_parameters(self) -> dict[str, Any]:
        names = set(self.estimator_params) - {"random_state", "categorical_features"}
        return {name: getattr(self, name) for name in sorted(names)}

    def _with_more_trees(self, trees: list[Saved], seeds: list[int]) -> dict[str, Any]:
        """Return the attributes of this forest with these trees added, and leave it as it is."""
        parameters = [self._tree_parameters()] * len(trees)
        added: dict[str, Any] = {"_trees": trees, "_seeds": seeds, "_parameters": parameters}
        earlier = vars(self) if vars(self).get("_trees") else {}
        state = {name: earlier.get(name, []) + more for name, more in added.items()}
        if "estimators_" in vars(self):  # the members that were handed out stay the same objects
            state["estimators_"] = [*self.estimators_, *map(self._member, trees, seeds, parameters)]
        return state

    def _member(self, tree: Saved, seed: int, parameters: dict[str, Any]) -> Any:
        # The model may have been saved beside a scikit-learn whose trees take more parameters.
        known = {name: parameters[name] for name in self.estimator_params if name in parameters}
        member = self._member_class(**known, random_state=seed)
        # As in scikit-learn, a member knows the classes by their numbers.
        classes = [np.arange(len(names), dtype=np.float64) for names in self._classes_by_output()]
        numbers = classes[0] if len(classes) == 1 else classes or None
        as_member(member, tree, self.n_features_in_, numbers)
        if self._categories:
            member.categorical_features = member.is_categorical_ = self.is_categorical_
            member._categories, member._is_member = self._categories, True
        return member

    def _build_members(self, trees: list[Saved]) -> list[Any]:
        return list(map(self._member, trees, self._seeds, self._parameters))

    def _current_seeds(self) -> list[int]:
        if "estimators_" in vars(self):
            return [member.random_state for member in self.estimators_]
        return self._seeds

    def _pack(self, trees: list[Nodes]) -> PackedTrees:
        if {tree.value.shape[1:] for tree in trees} != {self._value_shape()}:
            raise ValueError("A tree in estimators_ has other classes or outputs than the forest.")
        values = [tree.value.reshape(len(tree.value), -1) for tree in trees]
        return PackedTrees(trees, values, self.n_features_in_)

    def _ask(self, question: Callable[[PackedTrees, Any], np.ndarray], X: Any) -> np.ndarray:
        """Check X, and put a method of `PackedTrees` to it."""
        packed = self._packed()
        log = Log(self.verbose, packed.n_trees) if self.verbose else None
        rows: Any
        if self._categories:
            rows = self._preprocess_X(X)
        elif is_on_card(X) and question in _ON_CARD:
            rows = validate_on_card(self, X)
        elif (rows := plain_queries(self, X)) is None:
            rows = validate_queries(self, X, np.float32, "allow-nan")
        if uses_card() and question in _ON_CARD and not (self._categories or sparse.issparse(rows)):
            from fastml.ensemble._cuda import mean_values

            answer = mean_values(self, packed, rows)
            answer = answer.argmax(axis=1) if question is PackedTrees.elect else answer
        else:
            answer = question(packed, rows)
        if log:
            log.finish(packed.n_trees)
        return answer

    @lazy
    def estimator_(self) -> Any:
        """The unfitted template of the trees."""
        return self._member_class()

    @property
    def estimators_samples_(self) -> list[np.ndarray]:
        """The rows drawn for each tree. Each read draws them again."""
        if self._fallback_cause:
            return super().estimators_samples_  # type: ignore[misc]
        return list_draws(Sampling(**self._sampling), self._current_seeds())

    @computes
    def apply(self, X: Any) -> np.ndarray:
        """Return (rows, trees): the number of the leaf that each row ends in."""
        return self._ask(PackedTrees.find_leaves, X)

    @computes
    def decision_path(self, X: Any) -> tuple[Any, np.ndarray]:
        """Mark the nodes that each row visits.

        Returns
        -------
        indicator : sparse matrix of shape (rows, nodes of all trees)
        n_nodes_ptr : ndarray of shape (trees + 1,)
            Tree t has the columns from `n_nodes_ptr[t]` up to `n_nodes_ptr[t + 1]`.
        """
        leaves = self.apply(X)
        indicator, firsts = _paths_to(self._current_trees(), leaves)
        return as_configured_sparse(indicator), firsts

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each feature's share of the decrease in impurity, averaged over the trees."""
        check_is_fitted(self)
        if self._fallback_cause:
            return super().feature_importances_  # type: ignore[misc]
        of_tree = functools.partial(importances, n_features=self.n_features_in_)
        total = np.sum(run_tasks(of_tree, self._current_trees()), axis=0)
        return total / total.sum() if total.any() else total

    def __getstate__(self) -> dict[str, Any]:
        return {k: v for k, v in super().__getstate__().items() if k not in _NOT_SAVED}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        fresh = self._mirrored()()  # type: ignore[attr-defined]
        vars(self).update({name: getattr(fresh, name) for name in _NOT_SAVED})


def _paths_to(trees: list[Nodes], leaves: np.ndarray) -> tuple[Any, np.ndarray]:
    """Return the paths to `leaves`, (rows, trees), as CSR, and each tree's first column."""
    firsts = np.cumsum([0, *(len(tree.children) for tree in trees)])
    parents, depths = np.empty((2, firsts[-1]), np.intp)
    for tree, first, stop in zip(trees, firsts, firsts[1:], strict=False):
        parents[first:stop], depths[first:stop] = ancestry(tree.children)
        parents[first + 1 : stop] += first
    tips = (leaves + firsts[:-1]).ravel()
    ends = np.cumsum(depths[tips] + 1)
    require_memory(16 * int(ends[-1]), "decision_path", "Ask for fewer rows at a time.")
    indices = np.empty(ends[-1], np.intp)
    run_blocks(
        lambda start, stop: fill_paths(parents, tips[start:stop], ends[start:], indices),
        len(tips),
        STEPS_PER_TASK * len(tips) // len(indices) + 1,
    )
    indptr = np.concatenate([[0], ends[len(trees) - 1 :: len(trees)]])
    parts = np.ones(len(indices), np.intp), indices, indptr
    return sparse.csr_array(parts, shape=(len(leaves), len(parents))), firsts
