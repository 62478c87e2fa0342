"""Trees and forests on categorical columns."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn.ensemble
import sklearn.tree
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import fastml.ensemble
import fastml.tree
from fastml._support.sklearn_compat.tree import HAS_CATEGORIES
from tests import forests, trees
from tests.forests import FORESTS, make_forest, soft_answer
from tests.trees import make_tree

needs_1_10 = pytest.mark.skipif(not HAS_CATEGORIES, reason="scikit-learn 1.9 has no such trees")

RNG = np.random.default_rng(0)
CODES, SIZES = RNG.integers(40, size=300), RNG.normal(size=300).round(1)
NUMBERS = np.column_stack([SIZES, np.where(CODES == 7, np.nan, 100 + 3 * CODES)])
WORDS = [None if code == 7 else f"k{code:02}" for code in CODES]
FRAME = pd.DataFrame({"size": SIZES, "kind": pd.Categorical(WORDS)})
Y = (RNG.random(300) < CODES % 3 / 3 + 0.2 * (SIZES > 0)).astype(int)
QUERIES = np.vstack([NUMBERS, [[0, 101], [np.nan, 103]]])


def make(name, columns=(1,), **parameters):
    """Beside 1.9 this is a model as it opens there, with a parameter that `__init__` lacks."""
    model = (make_forest if name in FORESTS else make_tree)(name, **parameters)
    model.categorical_features = columns
    return model


def assert_same_routes(ours, theirs):
    a, b = ours.tree_, theirs.tree_
    assert_array_equal(a._n_categories, b._n_categories)
    assert_array_equal(a.split_kind, np.where(b.children_left < 0, -1, b.split_kind))
    assert_array_equal(a._left_cat_bitset[a.split_kind > 0], b._left_cat_bitset[a.split_kind > 0])
    assert_array_equal(ours.is_categorical_, theirs.is_categorical_)


@needs_1_10
@pytest.mark.parametrize("criterion", ["gini", "squared_error"])
@pytest.mark.parametrize(
    "parameters", [{}, {"splitter": "random"}, {"ccp_alpha": 0.003}, {"max_leaf_nodes": 7}]
)
def test_a_tree_is_scikit_learns(criterion, parameters):
    ours, theirs = trees.both(criterion, NUMBERS, Y, categorical_features=[1], **parameters)
    trees.assert_same_tree(ours, theirs)
    assert_same_routes(ours, theirs)
    assert_array_equal(ours.predict(QUERIES), theirs.predict(QUERIES))
    assert (ours.decision_path(QUERIES) != theirs.decision_path(QUERIES)).nnz == 0


@needs_1_10
@pytest.mark.parametrize("name", FORESTS)
def test_a_forest_is_scikit_learns(name):
    parameters = {"categorical_features": [1], "bootstrap": True, "oob_score": True}
    ours, theirs = forests.both(name, NUMBERS, Y, n_estimators=20, **parameters)
    forests.assert_same_forest(ours, theirs, QUERIES)
    assert_same_routes(ours.estimators_[3], theirs.estimators_[3])
    assert_allclose(ours.oob_score_, theirs.oob_score_)
    assert_array_equal(leaves := ours.apply(QUERIES), theirs.apply(QUERIES))
    assert_array_equal(ours.estimators_[3].apply(QUERIES), leaves[:, 3])
    numbered = theirs._preprocess_X(QUERIES, reset=False)
    assert_array_equal(ours.estimators_[3].apply(numbered, check_input=False), leaves[:, 3])


@needs_1_10
@pytest.mark.parametrize("kind", ["Classifier", "Regressor"])
def test_adaboost_grows_such_trees_in_kernels(kind):
    weak = getattr(sklearn.tree, f"DecisionTree{kind}")(max_depth=1, categorical_features=[1])
    X, y = np.nan_to_num(NUMBERS), Y if kind == "Classifier" else Y * 9 + CODES % 5
    ours, theirs = (
        getattr(module, f"AdaBoost{kind}")(weak, n_estimators=4, random_state=0).fit(X, y)
        for module in (fastml.ensemble, sklearn.ensemble)
    )
    assert type(ours.estimators_[0]) is getattr(fastml.tree, f"DecisionTree{kind}")
    assert_allclose(ours.predict(X), theirs.predict(X))


@needs_1_10
def test_foreign_trees_are_followed_if_they_number_categories_alike():
    name, parameters = "RandomForestClassifier", {"categorical_features": [1]}
    ours = make_forest(name, **parameters).fit(NUMBERS, Y)
    theirs = make_forest(name, sklearn.ensemble, **parameters).fit(NUMBERS, 1 - Y)
    ours.estimators_ = theirs.estimators_
    assert_allclose(ours.predict_proba(QUERIES), theirs.predict_proba(QUERIES))
    ours.estimators_ = [make_tree("gini", sklearn.tree, **parameters).fit(NUMBERS, Y)]
    assert_array_equal(ours.predict(QUERIES), ours.estimators_[0].predict(QUERIES))
    ours.estimators_[0].fit(NUMBERS + 1, Y)
    with pytest.raises(ValueError, match="other categories"):
        ours.predict(QUERIES)


@pytest.mark.parametrize("name", ["gini", "RandomForestClassifier", "ExtraTreesClassifier"])
@pytest.mark.parametrize(
    ("X", "columns"),
    [
        (FRAME, "from_dtype"),
        (FRAME.astype({"kind": object}), ["kind"]),
        (pl.DataFrame({"size": SIZES, "kind": pl.Series(WORDS, dtype=pl.Categorical)}), ["kind"]),
        (FRAME.to_numpy(object), [False, True]),
        ([*map(list, zip(SIZES.tolist(), WORDS, strict=True))], [1]),
    ],
)
def test_data_as_users_hold_it(name, X, columns):
    expected = make(name).fit(NUMBERS, Y).predict_proba(NUMBERS)
    model = pickle.loads(pickle.dumps(make(name, columns).fit(X, Y)))
    assert model.is_categorical_.tolist() == [False, True]
    assert hasattr(model, "feature_names_in_") == hasattr(X, "columns")
    for rows in slice(None), slice(1), slice(5, 30):
        assert_array_equal(model.predict_proba(X[rows]), expected[rows])


@pytest.mark.parametrize("name", ["gini", "RandomForestClassifier"])
def test_queries(name):
    model = make(name).fit(NUMBERS, Y)
    assert_array_equal(model.apply([[0, 101]]), model.apply([[0, np.nan]]))
    with pytest.raises(ValueError, match="infinity"):
        model.predict([[np.inf, 103]])
    with pytest.raises(ValueError, match="has 3 features"):
        model.predict([[0, 103, 0]])
    with pytest.raises(ValueError, match="another type"):
        model.predict([[0, "k01"]])
    with pytest.raises(NotImplementedError, match="sparse"):
        model.predict(sparse.csr_array(NUMBERS))


@pytest.mark.parametrize("name", ["gini", "RandomForestClassifier"])
def test_a_refit_forgets_the_categories(name):
    model = make(name).fit(NUMBERS, Y)
    model.categorical_features = None
    expected = soft_answer(make(name, None).fit(NUMBERS, Y), QUERIES)
    assert_array_equal(soft_answer(model.fit(NUMBERS, Y), QUERIES), expected)
    assert getattr(model, "is_categorical_", None) is None


@pytest.mark.parametrize(
    ("model", "X", "y", "cause"),
    [
        (make("gini"), NUMBERS, CODES % 3, "Found 3 classes"),
        (make("RandomForestClassifier"), NUMBERS, CODES % 3, "Found 3 classes"),
        (make("RandomForestRegressor"), NUMBERS, np.c_[Y, Y], "multi-output"),
        (make("gini"), np.c_[SIZES, np.arange(300) % 257], Y, r"\[0, 255\]. Found 256"),
        (make("absolute_error", splitter="random"), NUMBERS, Y, "absolute_error"),
        (make("ExtraTreesRegressor", monotonic_cst=[0, 1]), NUMBERS, Y, "monotonic"),
        (make("gini"), np.c_[np.full(300, np.inf), CODES], Y, "infinity"),
        (make("gini"), sparse.csr_array(NUMBERS), Y, "sparse"),
    ],
)
def test_what_cannot_be_grown_is_refused(model, X, y, cause):
    with pytest.raises(NotImplementedError if sparse.issparse(X) else ValueError, match=cause):
        model.fit(X, y)
    assert not hasattr(model, "is_categorical_")


@pytest.mark.parametrize(("before", "after"), [([1], [1]), ([1], None), (None, [1])])
def test_a_warm_start_is_refused(before, after):
    forest = make("RandomForestClassifier", before, warm_start=True).fit(NUMBERS, Y)
    forest.categorical_features, forest.n_estimators = after, 9
    with pytest.raises(ValueError, match="warm_start is not supported"):
        forest.fit(NUMBERS, Y)


def test_a_categorical_tree_cannot_join_a_numeric_forest():
    forest = make_forest("RandomForestClassifier").fit(NUMBERS, Y)
    forest.estimators_[2] = make("gini").fit(NUMBERS, Y)
    with pytest.raises(ValueError, match="other categories"):
        forest.predict(NUMBERS)


@pytest.mark.skipif(HAS_CATEGORIES, reason="scikit-learn 1.10 has such trees")
def test_an_older_scikit_learn_gets_no_tree_that_would_mislead():
    with pytest.raises(AttributeError, match=r"needs scikit-learn 1\.10"):
        make("gini").fit(NUMBERS, Y).tree_  # noqa: B018
