"""The isolation forest. Our nodes name columns of X, and scikit-learn's those of a tree's share."""

from typing import Any

import numpy as np

from fastml._convert.translation import Translation, Uncovered
from fastml._kernels.isolation.growth import LEAF, NODE
from fastml._support.sklearn_compat.fitted import ensembles as compat
from fastml.ensemble._isolation.samples import draw_samples
from fastml.ensemble._isolation.trees import TREE, UNLIMITED
from fastml.ensemble._members import as_nodes
from fastml.ensemble._sampling import as_chances
from fastml.tree._nodes import Nodes, ancestry


def translation_of(kind: type) -> Translation:
    return Translation(_export, _adopt, _restate)


def _restate(ours: Any) -> dict[str, Any]:
    return ours._extra_parameters if "_trees" in vars(ours) else {}  # grown trees keep their depth


def _export(ours: Any, theirs: Any) -> None:
    ours._trees, ours._exported = ours._trees.copy(), []
    if ours._max_features == ours.n_features_in_:
        # scikit-learn then gives all columns to all trees, also to those of an earlier fit.
        ours._trees["n_features"] = ours.n_features_in_
    theirs.estimator_, theirs.estimators_ = ours.estimator_, ours.estimators_
    theirs.estimators_features_ = ours.estimators_features_
    seeds = ours._trees["seed"][-ours._n_latest_trees :]
    compat.write_isolation(theirs, seeds, ours._chances if len(ours._chances) else None)


def _adopt(theirs: Any, ours: Any) -> None:
    members, shares = theirs.estimators_, theirs.estimators_features_[: len(theirs.estimators_)]
    if ours._max_features == ours.n_features_in_:
        shares = [np.arange(ours.n_features_in_)] * len(members)
    each_tree = [
        _read_nodes(as_nodes(member.tree_, len(features)), features)
        for member, features in zip(members, shares, strict=True)
    ]
    seeds, weights = compat.read_isolation(theirs)
    ours._chances = np.empty(0) if weights is None else as_chances(weights).astype(np.float64)
    ours._with_replacement, ours._exported = bool(theirs.bootstrap), []
    ours._n_latest_trees = n_latest = min(len(seeds), len(members))

    trees = np.zeros(len(members), TREE)
    trees["seed"][-n_latest:], trees["n_features"] = seeds[:n_latest], [*map(len, shares)]
    trees["max_depth"] = [member.max_depth or UNLIMITED for member in members]
    trees["n_nodes"] = [*map(len, each_tree)]
    # Our trees know their features by their seeds, which scikit-learn forgets at a warm start.
    drawn = (features for features, _, _ in draw_samples(ours._population(), trees, 0))
    is_known = np.array([*map(np.array_equal, drawn, shares)])
    trees["n_features"][~is_known] = ours.n_features_in_
    ours._trees, ours._nodes = trees, np.concatenate(each_tree)


def _read_nodes(tree: Nodes, features: np.ndarray) -> np.ndarray:
    left, right = tree.children.T
    splits = np.flatnonzero(left >= 0)
    if (left[splits] != splits + 1).any() or len(left) != 2 * len(splits) + 1:
        raise Uncovered("isolation trees that were edited")
    nodes, means = np.zeros(len(left), NODE), tree.value[:, 0, 0]
    nodes["feature"] = LEAF
    nodes["feature"][splits], nodes["right"][splits] = features[tree.feature[splits]], right[splits]
    nodes["threshold"], nodes["missing_left"] = tree.threshold, tree.missing_left
    nodes["depth"], nodes["n_rows"] = ancestry(tree.children)[1], tree.n_rows
    nodes["weight"], nodes["target_sum"] = tree.weight, tree.weight * means
    nodes["target_squares"] = tree.weight * (tree.impurity + means**2)
    return nodes
