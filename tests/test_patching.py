import copy
import io
import pickle
import sys

import joblib
import numpy as np
import pytest
import sklearn.cluster
import sklearn.ensemble
import sklearn.metrics
import sklearn.naive_bayes
import sklearn.svm
from numpy.testing import assert_array_equal
from sklearn.base import clone

import fastml
from fastml._support.catalog import CATALOG
from tests.neighbors import UNCOVERED_METRIC
from tests.processes import run
from tests.samples import answers, assert_same_answers, blobs, make

X, y = blobs()
X = abs(X)


@pytest.fixture(autouse=True)
def unpatched_afterwards():
    yield
    fastml.unpatch()


def public_classes():
    return [getattr(sys.modules[f"sklearn.{e.module}"], e.name) for e in CATALOG.values()]


def test_patch_replaces_every_name_and_unpatch_restores_it():
    originals = [entry.load("sklearn") for entry in CATALOG.values()]
    assert public_classes() == originals
    fastml.patch()
    fastml.patch()
    assert public_classes() == [entry.load() for entry in CATALOG.values()]
    assert [entry.load("sklearn") for entry in CATALOG.values()] == originals
    assert sklearn.metrics.silhouette_score is fastml.metrics.silhouette_score
    assert sklearn.metrics.cluster.silhouette_samples is fastml.metrics.silhouette_samples
    fastml.unpatch()
    fastml.unpatch()
    assert public_classes() == originals
    assert sklearn.metrics.silhouette_score is not fastml.metrics.silhouette_score


def test_a_block_restores_what_held_before_it():
    with pytest.raises(ZeroDivisionError), fastml.patch():  # noqa: PT012
        with fastml.patch():
            pass
        assert sklearn.svm.SVC is fastml.svm.SVC
        raise ZeroDivisionError
    assert sklearn.svm.SVC is not fastml.svm.SVC


def test_fallbacks_reach_the_original(monkeypatch):
    monkeypatch.delenv("FASTML_STRICT")
    expected = sklearn.metrics.silhouette_score(X, y, metric=UNCOVERED_METRIC)
    with fastml.patch(), pytest.warns(fastml.FallbackWarning, match="silhouette_score"):
        assert sklearn.metrics.silhouette_score(X, y, metric=UNCOVERED_METRIC) == expected


@pytest.mark.parametrize("name", CATALOG)
def test_pickles_cross_the_patch_both_ways(name):
    theirs = make(name, "sklearn").fit(X[:30], y[:30])
    saved_before = pickle.dumps(theirs)
    with fastml.patch():
        ours = make(name, "sklearn").fit(X, y)
        saved_ours, saved_theirs = pickle.dumps(ours), pickle.dumps(theirs)
        joblib.dump(theirs, file := io.BytesIO())
        again = [pickle.loads(saved_before), pickle.loads(saved_theirs)]
        again += [copy.copy(theirs), copy.deepcopy(theirs)]

    assert type(pickle.loads(saved_ours)) is CATALOG[name].load()
    assert_same_answers(answers(pickle.loads(saved_ours), X), answers(ours, X))
    assert b"fastml" not in saved_theirs
    for model in *again, pickle.loads(saved_theirs), joblib.load(io.BytesIO(file.getvalue())):
        assert type(model) is type(theirs)
        assert_same_answers(answers(model, X), answers(theirs, X), 1e-9)


@pytest.fixture
def define(monkeypatch):
    """Define a subclass of whatever `sklearn.cluster.KMeans` now means, as an import would."""

    def define():
        class Mine(sklearn.cluster.KMeans):
            __qualname__ = "Mine"

            def predict(self, X):
                return super().predict(X) + 10

        monkeypatch.setitem(globals(), "Mine", Mine)
        return Mine

    return define


def test_a_subclass_that_was_saved_under_the_patch_loads_without_it(define):
    with fastml.patch():
        model = define()(3, random_state=0).fit(X)
        saved = pickle.dumps(model)
        assert type(pickle.loads(saved)) is type(copy.deepcopy(model)) is type(model)
    unpatched = define()
    loaded = pickle.loads(saved)
    for again in loaded, pickle.loads(pickle.dumps(loaded)), clone(loaded).fit(X):
        assert isinstance(again, unpatched)
        assert isinstance(again, fastml.cluster.KMeans)
        assert_array_equal(again.predict(X), model.labels_ + 10)


def test_a_subclass_that_sklearn_fitted_falls_back_under_the_patch(define, monkeypatch):
    monkeypatch.delenv("FASTML_STRICT")
    model = define()(3, random_state=0).fit(X)
    saved = pickle.dumps(model)
    with fastml.patch():
        define()
        with pytest.warns(fastml.FallbackWarning, match="that scikit-learn fitted"):
            assert_array_equal(pickle.loads(saved).predict(X), model.labels_ + 10)


def test_sklearns_own_ensembles_keep_their_members():
    expected = sklearn.ensemble.BaggingClassifier(random_state=0).fit(X, y).predict_proba(X)
    with fastml.patch():
        model = sklearn.ensemble.BaggingClassifier(random_state=0).fit(X, y)
    assert type(model.estimators_[0]) is sklearn.tree.DecisionTreeClassifier
    assert np.array_equal(model.predict_proba(X), expected)


@pytest.mark.process
def test_workers_are_patched_just_while_their_parent_is(tmp_path):
    (tmp_path / "tasks.py").write_text(
        "from sklearn.svm import SVC\ndef home():\n    return SVC.__module__\n"
    )
    code = f"""
    import sys, fastml
    from joblib import Parallel, delayed
    sys.path.append({str(tmp_path)!r})

    def home():
        from sklearn.svm import SVC
        return SVC.__module__

    def homes(task):
        print(*set(Parallel(2)(delayed(task)() for _ in range(8))))

    with fastml.patch():
        import tasks
        homes(tasks.home)
        homes(home)
    homes(home)
    """
    assert run(code).split() == ["fastml.svm", "fastml.svm", "sklearn.svm._classes"]


@pytest.mark.process
def test_the_order_of_imports_leaves_nothing_of_ours_in_sklearn():
    code = """
    import sys, fastml
    with fastml.patch():
        import sklearn.inspection, sklearn.impute, sklearn.semi_supervised, sklearn.datasets
        from sklearn.experimental import enable_halving_search_cv, enable_iterative_imputer
    for name, module in list(sys.modules.items()):
        for value in vars(module).values() if name.startswith("sklearn") else ():
            assert not str(getattr(value, "__module__", "")).startswith("fastml"), (name, value)
    print("clean")
    """
    assert run(code) == "clean"
