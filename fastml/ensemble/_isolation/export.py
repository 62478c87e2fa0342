"""The trees in scikit-learn's own objects, and the samples that they saw."""

from typing import Any

import numpy as np
from sklearn.tree import ExtraTreeRegressor

from fastml._kernels.isolation import growth
from fastml._support.estimator import lazy
from fastml._support.sklearn_compat.isolation import mark_all_features_numeric
from fastml._support.sklearn_compat.tree import build_tree
from fastml.ensemble._isolation.samples import draw_samples
from fastml.ensemble._isolation.trees import UNLIMITED, roots_of


class Exports:
    @lazy
    def estimator_(self: Any) -> ExtraTreeRegressor:
        """The unfitted template of the trees."""
        return unfitted_tree(self._depth_limit(), self.random_state)

    @lazy
    def estimators_(self: Any) -> list[ExtraTreeRegressor]:
        """The trees, as scikit-learn's objects. They are copies, which scoring does not read."""
        n_kept = len(self._exported)
        trees, each_tree = (
            self._trees[n_kept:],
            np.split(self._nodes, roots_of(self._trees)[1:])[n_kept:],
        )
        draws = draw_samples(self._population(), trees, 0)
        self._exported[n_kept:] = [
            export_tree(nodes, features, int(tree["max_depth"]), random_state)
            for tree, nodes, (features, _, random_state) in zip(
                trees, each_tree, draws, strict=True
            )
        ]
        return list(self._exported)

    @lazy
    def estimators_features_(self: Any) -> list[np.ndarray]:
        """The columns of X that each tree sees."""
        return [features for features, _, _ in draw_samples(self._population(), self._trees, 0)]

    @property
    def estimators_samples_(self: Any) -> list[np.ndarray]:
        """The rows drawn for each tree that the latest fit added. Each read draws them again."""
        trees = self._trees[-self._n_latest_trees :]
        return [rows for _, rows, _ in draw_samples(self._population(), trees, self.max_samples_)]


def unfitted_tree(max_depth: int, random_state: Any) -> ExtraTreeRegressor:
    limit = None if max_depth == UNLIMITED else max_depth
    return ExtraTreeRegressor(max_features=1, max_depth=limit, random_state=random_state)


def export_tree(
    nodes: np.ndarray, features: np.ndarray, max_depth: int, random_state: int
) -> ExtraTreeRegressor:
    """Return a tree as scikit-learn holds it: as a model of the columns `X[:, features]`."""
    is_split, deepest = nodes["feature"] != growth.LEAF, int(nodes["depth"].max())
    sums = np.column_stack([nodes[name] for name in ("weight", "target_sum", "target_squares")])
    for depth in reversed(range(deepest)):
        parents = np.flatnonzero(is_split & (nodes["depth"] == depth))
        sums[parents] = sums[parents + 1] + sums[nodes["right"][parents]]
    weight, mean = sums[:, 0], sums[:, 1] / sums[:, 0]
    order = np.argsort(features)

    tree = unfitted_tree(max_depth, random_state)
    tree.n_features_in_, tree.n_outputs_, tree.max_features_ = len(features), 1, 1
    mark_all_features_numeric(tree)
    tree.tree_ = build_tree(
        n_features=len(features),
        max_depth=deepest,
        left=np.where(is_split, np.arange(1, len(nodes) + 1), growth.LEAF),
        right=nodes["right"],
        feature=order[np.searchsorted(features[order], nodes["feature"])],
        threshold=nodes["threshold"],
        missing_left=nodes["missing_left"],
        impurity=sums[:, 2] / weight - mean**2,
        n_rows=nodes["n_rows"],
        weight=weight,
        value=mean[:, None, None],
    )
    return tree
