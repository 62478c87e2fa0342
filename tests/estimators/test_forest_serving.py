"""A fitted forest: `estimators_`, pickles and the memory of a batch."""

import copy
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression
from sklearn.tree import DecisionTreeClassifier

from tests.forests import FORESTS, both, make_forest, soft_answer
from tests.samples import blobs

X, y = blobs(200)
QUERIES = blobs(80, seed=1)[0]


def test_serving_builds_no_members():
    forest = make_forest(FORESTS[0], oob_score=True, n_estimators=30).fit(X, y)
    forest.predict(X), forest.decision_path(X), len(forest), repr(forest), pickle.dumps(forest)
    assert len(forest.feature_importances_) == 4
    assert len(forest.estimators_samples_) == 30
    assert "estimators_" not in vars(forest)
    assert forest.estimators_ is forest.estimators_


EDITS = {
    "slice": lambda forest, _: setattr(forest, "estimators_", forest.estimators_[1:4]),
    "tuple": lambda forest, _: setattr(forest, "estimators_", tuple(forest.estimators_[::-1])),
    "replace": lambda forest, other: setattr(forest, "estimators_", other.estimators_),
    "extend": lambda forest, other: forest.estimators_.extend(other.estimators_),
    "swap one": lambda forest, other: forest.estimators_.__setitem__(2, other.estimators_[0]),
    "pop": lambda forest, _: forest.estimators_.pop(0),
    "refit one": lambda forest, _: forest.estimators_[1].fit(X[::-1], y),
}


@pytest.mark.parametrize(("name", "donor"), [(FORESTS[0], "sklearn"), (FORESTS[3], "fastml")])
@pytest.mark.parametrize("edit", EDITS)
def test_predictions_follow_an_edit_of_the_members(name, edit, donor):
    ours, theirs = both(name, X, y)
    others = both(name, X[:99], y[:99], random_state=1)
    before = ours.apply(QUERIES)
    EDITS[edit](ours, others[donor == "sklearn"])
    EDITS[edit](theirs, others[1])
    for forest in ours, pickle.loads(pickle.dumps(ours)), copy.deepcopy(ours):
        assert len(forest) == len(theirs)
        assert_array_equal(forest.apply(QUERIES), theirs.apply(QUERIES))
        assert_array_equal(forest.predict(QUERIES), theirs.predict(QUERIES))
        assert_array_equal(forest.estimators_samples_, theirs.estimators_samples_)
        assert forest.feature_importances_ == pytest.approx(theirs.feature_importances_)
    assert_array_equal(ours.fit(X, y).apply(QUERIES), before)


def test_a_forest_can_be_assembled_from_trees_without_a_fit():
    whole, forest = make_forest(FORESTS[0]).fit(X, y), make_forest(FORESTS[0])
    for name in "estimators_", "classes_", "n_classes_", "n_outputs_", "n_features_in_":
        setattr(forest, name, getattr(whole, name))
    assert_array_equal(forest.predict_proba(QUERIES), whole.predict_proba(QUERIES))


def test_members_open_without_a_parameter_that_only_the_saving_version_had():
    forest = make_forest(FORESTS[0])
    state = make_forest(FORESTS[0], max_depth=2).fit(X, y).__getstate__()
    state["_parameters"][0]["novelty"] = None
    forest.__setstate__(state)
    assert forest.estimators_[0].max_depth == 2


def test_writing_into_a_members_tree_changes_no_prediction():
    forest = make_forest(FORESTS[0]).fit(X, y)
    expected = make_forest(FORESTS[0]).fit(X, y).predict_proba(QUERIES)
    forest.estimators_[0].tree_.threshold[:] = 0
    forest.estimators_[0].tree_.value[:] = 0
    assert_array_equal(forest.predict_proba(QUERIES), expected)


def foreign_tree(rows=X, labels=y, **root):
    tree = DecisionTreeClassifier(random_state=0).fit(rows, labels)
    for field, value in root.items():
        getattr(tree.tree_, field)[0] = value
    return tree


@pytest.mark.parametrize(
    ("cause", "members"),
    [
        ("empty", list),
        ("fitted decision trees", lambda: [DecisionTreeClassifier()]),
        ("fitted decision trees", lambda: [LinearRegression().fit(X, y)]),
        ("other classes", lambda: [foreign_tree(labels=y % 2)]),
        ("more than the 4 features", lambda: [foreign_tree(np.c_[X, y])]),
        ("corrupt", lambda: [foreign_tree(children_left=0)]),
        ("corrupt", lambda: [foreign_tree(children_right=10**6)]),
        ("corrupt", lambda: [foreign_tree(children_right=1)]),
        ("corrupt", lambda: [foreign_tree(feature=-2)]),
    ],
)
def test_unusable_members_are_refused(cause, members):
    forest = make_forest(FORESTS[0]).fit(X, y)
    forest.estimators_ = members()
    with pytest.raises((ValueError, NotFittedError), match=cause):
        forest.predict(X)


def test_a_member_that_was_pruned_by_hand_predicts_as_it_does_alone():
    tree, forest = foreign_tree(), make_forest(FORESTS[0]).fit(X, y)
    assert tree.tree_.children_left[1] > 0
    tree.tree_.children_left[1] = tree.tree_.children_right[1] = -1
    forest.estimators_ = [tree]
    assert_array_equal(forest.predict_proba(QUERIES), tree.predict_proba(QUERIES))
    assert (forest.decision_path(QUERIES)[0] != tree.decision_path(QUERIES)).nnz == 0


@pytest.mark.parametrize("name", FORESTS)
@pytest.mark.parametrize(("n_estimators", "max_depth"), [(1, 1), (30, 1), (5, None)])
def test_pickle_is_no_larger_than_sklearns(name, n_estimators, max_depth):
    ours, theirs = both(name, X, y, n_estimators=n_estimators, max_depth=max_depth)
    ours.predict(X), ours.estimators_[0].tree_
    assert len(pickle.dumps(ours)) <= len(pickle.dumps(theirs))


@pytest.mark.parametrize("name", FORESTS[::3])
def test_a_serving_forest_is_smaller_than_sklearns_arrays(name):
    rows, targets = blobs(3000)[0], np.random.default_rng(0).integers(0, 9, (3000, 3))
    ours, theirs = both(name, rows, targets, min_samples_leaf=2)
    ours.predict(rows[:5])
    saved = pickle.dumps(ours)
    tracemalloc.start()
    loaded = pickle.loads(saved)
    loaded.predict(rows[:5])
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    states = [tree.tree_.__getstate__() for tree in theirs]
    assert held < sum(state["nodes"].nbytes + state["values"].nbytes for state in states)


@pytest.mark.parametrize("method", ["predict", "predict_proba"])
def test_memory_of_a_batch_does_not_grow_with_the_trees(method):
    batch, peaks = np.tile(X, (100, 1)), []
    for n_estimators in 4, 100:
        forest = make_forest(FORESTS[0], n_estimators=n_estimators, n_jobs=1).fit(X, y)
        getattr(forest, method)(batch)
        tracemalloc.start()
        getattr(forest, method)(batch)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.1 * peaks[0]


@pytest.mark.parametrize("name", FORESTS)
def test_one_row_of_a_frame_gets_the_answer_of_the_batch(name):
    frame = pd.DataFrame(X, columns=list("abcd")).assign(e=y == 1, f=np.arange(len(y)))
    frame.loc[3, "a"] = np.nan
    forest = make_forest(name).fit(frame, y)
    singly = [soft_answer(forest, frame[i : i + 1])[0] for i in range(9)]
    assert_array_equal(singly, soft_answer(forest, frame)[:9])
    with pytest.raises(ValueError, match="same order"):
        forest.predict(frame.iloc[:1, ::-1])


@pytest.mark.parametrize("name", FORESTS)
@pytest.mark.parametrize("protocol", [2, 5])
def test_a_saved_member_names_no_private_module(name, protocol):
    X, y = np.eye(4), [0, 1, 1, 0]
    member = make_forest(name).fit(X, y).estimators_[0]
    saved = pickle.dumps(member, protocol)
    assert b"fastml.ensemble._" not in saved
    assert type(pickle.loads(saved)) is type(member)
    assert_array_equal(pickle.loads(saved).predict(X), member.predict(X))
