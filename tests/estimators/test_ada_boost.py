"""AdaBoost against scikit-learn's, with trees in the kernels and with any other learner.

Labels are noisy and leaves large where models are compared. Otherwise rounding decides whether a
node is pure, and which of several features parts a few rows.
"""

import pickle

import numpy as np
import pytest
import sklearn.ensemble
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.callback import FitCallback
from sklearn.linear_model import (
    LinearRegression,
    LogisticRegression,
    RidgeClassifier,
    SGDClassifier,
)
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ExtraTreeClassifier,
    ExtraTreeRegressor,
)

import fastml.ensemble
import fastml.tree
from fastml.ensemble import AdaBoostClassifier, AdaBoostRegressor
from tests.reference import boosting as twin
from tests.samples import answers, assert_same_answers

pytestmark = pytest.mark.filterwarnings("ignore:divide by zero encountered in log")
both_kinds = pytest.mark.parametrize("n_classes", [0, 3])


def data(n_classes, seed=0):
    """With no classes, the targets are numbers."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(500, 4)) * (rng.random((500, 4)) < [1, 1, 0.5, 1])
    y = X[:, 0] + X[:, 1] * X[:, 2] + 0.5 * rng.normal(size=500)
    if not n_classes:
        return X, y
    labels = np.digitize(y, [-0.5, 0.8][: n_classes - 1])
    return X, 3 * np.where(rng.random(500) < 0.4, rng.integers(n_classes, size=500), labels)


def both(X, y, weights=None, **parameters):
    name = "AdaBoostRegressor" if y.dtype.kind == "f" else "AdaBoostClassifier"
    parameters = {"n_estimators": 4, "random_state": 0, **parameters}
    modules = fastml.ensemble, sklearn.ensemble
    return [getattr(module, name)(**parameters).fit(X, y, weights) for module in modules]


def assert_same_model(ours, theirs, X):
    method = "decision_function" if is_classifier(ours) else "predict"
    assert_allclose(getattr(ours, method)(X), getattr(theirs, method)(X), atol=1e-9)
    for name in "estimator_weights_", "estimator_errors_", "feature_importances_":
        assert_allclose(getattr(ours, name, -1), getattr(theirs, name, -1), atol=1e-9)
    assert len(ours) == len(theirs)
    for mine, original in zip(ours, theirs, strict=True):
        assert repr(mine.get_params()) == repr(original.get_params())
        assert_allclose(mine.predict(X), original.predict(X), atol=1e-9)
        if hasattr(original, "tree_"):
            assert_array_equal(mine.tree_.n_node_samples, original.tree_.n_node_samples)


@pytest.mark.parametrize(("n_classes", "is_weighted"), [(2, True), (3, False)])
@pytest.mark.parametrize(
    "estimator",
    [
        None,
        DecisionTreeClassifier(max_depth=3, min_samples_leaf=40, class_weight="balanced"),
        fastml.tree.DecisionTreeClassifier(
            criterion="entropy", max_depth=2, max_features=2, min_samples_leaf=40
        ),
        ExtraTreeClassifier(max_leaf_nodes=6, ccp_alpha=0.003, min_samples_leaf=40),
        RidgeClassifier(1e-3),
        SGDClassifier(alpha=1e-6, max_iter=5, tol=None),
        GaussianNB(),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_same_classifier(n_classes, estimator, is_weighted):
    X, y = data(n_classes)
    weights = np.random.default_rng(1).random(500) * (np.arange(500) % 9 > 0)
    models = both(X, y, weights if is_weighted else None, estimator=estimator, learning_rate=0.7)
    assert_same_model(*models, data(n_classes, seed=1)[0])
    assert models[0].n_classes_ == n_classes


@pytest.mark.parametrize(
    ("loss", "estimator"),
    [
        ("linear", DecisionTreeRegressor(max_depth=1)),
        ("square", DecisionTreeRegressor(max_depth=3, min_samples_split=0.3, min_samples_leaf=20)),
        ("linear", DecisionTreeRegressor(max_features=2, min_samples_leaf=0.08)),
        ("exponential", DecisionTreeRegressor(max_depth=4, min_samples_leaf=30)),
        ("square", DecisionTreeRegressor(min_weight_fraction_leaf=0.1, monotonic_cst=[1, 0, 0, 0])),
        ("exponential", ExtraTreeRegressor(max_depth=3, min_samples_leaf=30)),
        ("square", make_pipeline(StandardScaler(), LinearRegression())),
    ],
)
def test_same_regressor(loss, estimator):
    X, y = data(0)
    weights = np.arange(500) % 3 if loss == "square" else None
    assert_same_model(*both(X, y, weights, estimator=estimator, loss=loss), data(0, seed=1)[0])


@pytest.mark.parametrize(
    ("n_classes", "estimator", "form"),
    [
        (0, DecisionTreeRegressor(max_depth=2, min_samples_leaf=40), sparse.csr_array),
        (0, LinearRegression(), np.asarray),
        (2, None, np.asarray),
        (3, None, sparse.csr_array),
        (3, GaussianNB(), np.asarray),
    ],
)
def test_every_method_and_stage_answers_alike(n_classes, estimator, form):
    ours, theirs = both(*data(n_classes), estimator=estimator)
    X, y = data(n_classes, seed=1)
    X = form(X)
    assert_same_answers(answers(ours, X), answers(theirs, X), 1e-9)
    for method in "staged_predict", "staged_predict_proba", "staged_decision_function":
        if hasattr(theirs, method):
            assert_allclose(*(list(getattr(m, method)(X)) for m in (ours, theirs)), atol=1e-9)
    assert_allclose(*(list(model.staged_score(X, y)) for model in (ours, theirs)))


@both_kinds
@pytest.mark.parametrize("min_samples_split", [2, 100])
@pytest.mark.parametrize("form", [sparse.csc_array, np.asfortranarray])
def test_rows_that_lie_by_columns(n_classes, min_samples_split, form):
    X, y = data(n_classes)
    kind = DecisionTreeClassifier if n_classes else DecisionTreeRegressor
    tree = kind(max_depth=2, min_samples_leaf=30, min_samples_split=min_samples_split)
    weights = np.random.default_rng(1).random(500) * (np.arange(500) % 9 > 0)
    assert_same_model(*both(form(X), y, weights, estimator=tree), form(X))


@pytest.mark.parametrize("n_classes", [2, 3])
def test_deep_members_get_the_says_of_the_twin(n_classes):
    X, y = data(n_classes)
    model = AdaBoostClassifier(DecisionTreeClassifier(max_depth=5), n_estimators=20).fit(X, y)
    misses = [member.predict(X) != y for member in model]
    assert_allclose(model.estimator_weights_, twin.samme_says(misses, n_classes))


@both_kinds
def test_a_callback_gets_each_model_so_far(n_classes):
    X, y = data(n_classes)
    watcher = KeepsSnapshots()
    model = clone(both(X, y)[0]).set_callbacks(watcher).fit(X, y)
    method = "decision_function" if n_classes else "predict"
    found = [getattr(snapshot, method)(X) for snapshot in watcher.snapshots[: len(model)]]
    assert_allclose(found, list(getattr(model, f"staged_{method}")(X)), atol=1e-12)


class KeepsSnapshots(FitCallback):
    def setup(self, estimator, context):
        self.snapshots = []

    def on_fit_task_begin(self, estimator, context):
        pass

    def on_fit_task_end(self, estimator, context, *, fitted_estimator=None):
        self.snapshots.append(fitted_estimator)


def test_logistic_members():
    X, y = data(2)
    assert_same_model(*both(X, y, estimator=LogisticRegression(), n_estimators=3), X)


def test_too_many_rounds_are_refused_at_once():
    with pytest.raises(MemoryError, match=r"16,000,000\.0 GB"):
        AdaBoostClassifier(n_estimators=10**15).fit(*data(2))


def test_a_subclass_of_a_tree_runs_its_own_fit():
    class Marked(DecisionTreeClassifier):
        def fit(self, X, y, sample_weight=None):
            self.mark_ = True
            return super().fit(X, y, sample_weight)

    model = AdaBoostClassifier(Marked(max_depth=1), n_estimators=3).fit(*data(2))
    assert [member.mark_ for member in model] == [True] * 3


@both_kinds
@pytest.mark.parametrize("is_foreign", [False, True])
def test_predictions_follow_edits(n_classes, is_foreign):
    X, y = data(n_classes)
    kind = DecisionTreeClassifier if n_classes else DecisionTreeRegressor
    ours, theirs = both(X, y, estimator=kind(max_depth=2, min_samples_leaf=40), n_estimators=7)
    assert "estimators_" not in vars(ours)
    other = (GaussianNB() if n_classes else LinearRegression()).fit(X, y)
    for model in ours, theirs:
        model.estimators_ = model.estimators_[2:6] + [other] * is_foreign
        model.estimator_weights_[0] = 0.8
    assert_same_answers(answers(pickle.loads(pickle.dumps(ours)), X), answers(theirs, X), 1e-9)
    ours.estimators_ = []
    with pytest.raises(ValueError, match="empty"):
        ours.predict(X)


def test_a_refit_can_change_the_kind_of_learner():
    X, y = data(3)
    model = AdaBoostClassifier(n_estimators=3, random_state=0)
    for estimator in None, GaussianNB(), None:
        model.set_params(estimator=estimator).fit(X, y)
        assert_same_model(model, both(X, y, estimator=estimator, n_estimators=3)[1], X)


@both_kinds
def test_a_pickle_is_smaller(n_classes):
    for n_estimators in 1, 20:
        ours, theirs = both(*data(n_classes), n_estimators=n_estimators)
        assert len(pickle.dumps(ours)) < len(pickle.dumps(theirs))


def test_it_stops_at_a_perfect_member_or_one_class():
    X = np.arange(20.0)[:, None]
    for y in np.arange(20) // 10, np.zeros(20, int), np.full(20, 2.5):
        ours, theirs = both(X, y)
        assert len(ours) == 1
        assert_array_equal(ours.estimator_weights_, theirs.estimator_weights_)
        assert_same_answers(answers(ours, X), answers(theirs, X), 1e-12)


def test_a_first_member_that_is_too_weak():
    X, y = np.ones((16, 1)), np.arange(16) % 2
    with pytest.raises(ValueError, match="worse than random"):
        AdaBoostClassifier().fit(X, y)
    ours, theirs = both(X, y * 1.0)
    assert len(ours) == 1
    assert_allclose(ours.predict(X), theirs.predict(X))
    assert ours.feature_importances_.tolist() == [0]


def test_weights_that_overflow_stop_it_with_a_warning():
    X, y = data(2)
    with pytest.warns(UserWarning, match="infinite values, at iteration 0"):
        model = AdaBoostClassifier(learning_rate=1e4).fit(X, y)
    assert len(model) == 1
    assert np.isfinite(model.predict_proba(X)).all()


@both_kinds
def test_units_and_offsets_change_nothing(n_classes):
    X, y = data(n_classes)
    model = both(X, y)[0]
    expected = model.predict(X)
    scale, offset = (1, 0) if is_classifier(model) else (2.0**-40, 2.0**-15)
    model.fit(X * 2.0**-30, y * scale + offset, np.full(500, 2.0**1020))
    assert_allclose((model.predict(X * 2.0**-30) - offset) / scale, expected, atol=1e-5)


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (AdaBoostClassifier(KNeighborsClassifier()), "doesn't support sample_weight"),
        (AdaBoostClassifier(DecisionTreeClassifier(max_depth=-1)), "max_depth"),
        (AdaBoostClassifier(LogisticRegression(max_iter=-1)), "max_iter"),
        (AdaBoostClassifier(LinearRegression()), "must be a classifier"),
        (AdaBoostClassifier(DecisionTreeClassifier(class_weight={0: 0, 3: 0})), "class_weight"),
        (AdaBoostRegressor(DecisionTreeRegressor(criterion="poisson")), "negative"),
    ],
)
def test_a_bad_learner_names_its_cause(model, cause):
    with pytest.raises(ValueError, match=cause):
        model.fit(*data(2 * is_classifier(model)))
