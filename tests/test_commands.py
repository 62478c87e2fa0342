import json
import sys

import numpy as np
import pandas as pd
import pytest
import sklearn.cluster
from scipy import sparse
from sklearn.decomposition import PCA
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.multioutput import MultiOutputClassifier
from sklearn.naive_bayes import MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import MaxAbsScaler, StandardScaler
from sklearn.svm import SVR

import fastml
from fastml._commands.compare import duel, showcase
from fastml._commands.compare.agreement import measure_agreement, share_equal
from fastml._commands.main import main
from fastml._commands.progress import progress_bar
from fastml._support.catalog import CATALOG, Level
from tests.neighbors import UNCOVERED_METRIC
from tests.samples import blobs, make

X, y = blobs(150)
X = abs(X)  # which every estimator takes


@pytest.fixture(autouse=True)
def one_run(monkeypatch):
    monkeypatch.setattr(duel, "MOST_REPEATS", 1)


@pytest.mark.parametrize("name", CATALOG)
def test_compare_takes_a_users_model_and_frame(name, capsys):
    model = make(name, max_iter=500) if name == "TSNE" else make(name)
    result = fastml.compare(model, pd.DataFrame(X, columns=list("abcd")), y)
    is_identical = CATALOG[name].level is Level.IDENTICAL
    assert result.agreement == pytest.approx(1, abs=0 if is_identical else 0.1)
    assert result.speedup == result.sklearn_seconds / result.fastml_seconds
    assert not hasattr(model, "n_features_in_")
    printed = capsys.readouterr().out
    assert name in printed
    assert "exclude compile time" in printed


def test_compare_seeds_both_sides_and_takes_sparse_data():
    assert fastml.compare(sklearn.cluster.KMeans(7), sparse.csr_array(X)).agreement == 1


def test_compare_says_which_steps_of_a_pipeline_gain(capsys):
    prepare = Pipeline([("scale", StandardScaler()), ("skip", "passthrough"), ("axes", PCA(3))])
    model = Pipeline([("prepare", prepare), ("vote", RandomForestClassifier(5))])
    result = fastml.compare(model, X, y)
    assert result.agreement == 1
    assert [(step.name, step.runs_on) for step in result.steps] == [
        ("prepare__scale", "scikit-learn"), ("prepare__axes", "kernels"), ("vote", "kernels")
    ]  # fmt: skip
    assert [step.speedup == 1 for step in result.steps] == [True, False, False]
    assert "prepare__axes" in capsys.readouterr().out
    assert (type(model[-1]), model[-1].random_state) == (RandomForestClassifier, None)


@pytest.mark.parametrize("folds", [KFold(3, shuffle=True), list(KFold(3).split(X))])
def test_compare_takes_a_search_and_times_the_steps_of_its_winner(folds):
    choices = {"last": [DummyClassifier(), KNeighborsClassifier()]}
    model = Pipeline([("scale", StandardScaler()), ("last", DummyClassifier())])
    result = fastml.compare(GridSearchCV(model, choices, cv=folds), X, y)
    assert (result.estimator, result.agreement) == ("GridSearchCV", 1)
    assert [(step.estimator, step.runs_on) for step in result.steps] == [
        ("StandardScaler", "scikit-learn"), ("KNeighborsClassifier", "kernels")
    ]  # fmt: skip


@pytest.mark.parametrize("last", ["TSNE", "NMF", "MinCovDet", "KMeans", "NearestNeighbors", "PCA"])
def test_compare_judges_a_pipeline_by_its_last_step(last):
    model = make(last, max_iter=500) if last == "TSNE" else make(last)
    alone = fastml.compare(model, MaxAbsScaler().fit_transform(X))
    result = fastml.compare(make_pipeline(MaxAbsScaler(), model), X)
    assert (result.measure, result.agreement) == (alone.measure, pytest.approx(alone.agreement))


def test_compare_seeds_the_candidates_of_a_grid():
    model, choices = Pipeline([("last", SVR())]), {"last": [RandomForestClassifier(2)]}
    noise = np.random.default_rng(0).permutation(y)
    search = GridSearchCV(model, choices, cv=2)
    assert fastml.compare(search, X, noise).agreement == 1
    assert choices["last"][0].random_state is None


def test_compare_keeps_all_rows_for_the_fixed_folds_of_a_step():
    search = GridSearchCV(KNeighborsClassifier(), {}, cv=list(KFold(2).split(X)))
    assert fastml.compare(make_pipeline(StandardScaler(), search), X, y).agreement == 1


@pytest.mark.parametrize(
    ("settings", "cause"),
    [({"refit": False}, "refit is False"), ({"cv": KFold().split(X)}, "cv must be a list")],
)
def test_compare_says_why_it_cannot_take_a_search(settings, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        fastml.compare(GridSearchCV(KNeighborsClassifier(), {}, **settings), X, y)


def test_compare_scores_trees_whose_sums_are_inexact():
    result = fastml.compare(make("RandomForestRegressor", n_estimators=20), X, X[:, 0] / 3)
    assert result.measure.startswith("score")
    assert result.agreement == pytest.approx(1, abs=0.05)


def test_of_two_useless_models_the_worse_gets_the_lower_agreement():
    model, truth = make("MLPRegressor"), np.array([1.0, -1.0])
    answers = truth + 4, truth + 2
    assert measure_agreement((model, model), answers, {"MLPRegressor"}, X, truth)[0] == 0.25


def test_compare_takes_several_outputs_of_many_classes():
    model = MultiOutputClassifier(make("HistGradientBoostingClassifier"))
    result = fastml.compare(model, X, np.column_stack([y, 2 - y]))
    assert result.agreement == pytest.approx(1, abs=0.1)


def test_compare_takes_lists_of_words():
    model = make_pipeline(CountVectorizer(analyzer=list), MultinomialNB())
    result = fastml.compare(model, [["word", str(label)] * (1 + label) for label in y], y)
    assert (result.data, result.agreement) == ("150", 1)


def test_compare_takes_text():
    texts = [f"word{label} filler{row % 7}" for row, label in enumerate(y)]
    result = fastml.compare(make_pipeline(CountVectorizer(), MultinomialNB()), texts, y)
    assert (result.data, result.agreement) == ("150", 1)


def test_compare_says_why_a_model_gains_nothing(capsys, monkeypatch):
    assert fastml.compare(SVR(), X, y).runs_on == "scikit-learn"
    assert "SVR gains nothing" in capsys.readouterr().out
    monkeypatch.delenv("FASTML_STRICT")
    with pytest.warns(fastml.FallbackWarning):
        result = fastml.compare(KNeighborsClassifier(metric=UNCOVERED_METRIC), X, y)
    assert result.runs_on.startswith("scikit-learn, for ")
    assert UNCOVERED_METRIC in result.runs_on


def test_compare_notices_different_answers():
    assert share_equal(np.array([1.0, 2.0, 3.001, 4.0]), np.arange(1.0, 5)) == 0.75
    assert share_equal(np.array(["a", "b"]), np.array(["a", "c"])) == 0.5
    assert share_equal(sparse.csr_array([[1.0, 0, 2]]), sparse.csr_array([[1.0, 0, 0]])) == 0.5
    assert share_equal(sparse.csr_array((2, 2)), sparse.csr_array((2, 2))) == 1
    frame = pd.DataFrame({"number": [1.0, 2.0], "text": pd.array(["a", None], "string")})
    assert share_equal(frame.assign(number=[1 + 1e-12, 3]), frame) == 0.75


def test_compare_names_what_it_takes():
    with pytest.raises(TypeError, match=r"an instance of an estimator; got <class .*SVR"):
        fastml.compare(SVR, X, y)


def test_the_command_selects_by_name_and_prints_json(capsys):
    main(["compare", "decisiontreereg", "DecisionTreeRegressor", "--json"])
    (result,) = json.loads(capsys.readouterr().out)["results"]
    assert result["estimator"] == "DecisionTreeRegressor"
    assert result["agreement"] > 0.99


def test_an_unknown_name_lists_the_known_ones(capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["compare", "svr"])
    assert "KMeans" in capsys.readouterr().err


def test_every_estimator_has_a_showcase():
    assert list(showcase.JOBS) == list(CATALOG)
    for name, job in showcase.JOBS.items():
        assert job.parameters.keys() <= make(name).get_params().keys()


@pytest.mark.filterwarnings("error")
def test_the_progress_bar_is_silent_in_a_notebook_without_widgets(monkeypatch):
    monkeypatch.setattr("rich.console._is_jupyter", lambda: True)
    monkeypatch.setitem(sys.modules, "ipywidgets", None)
    with progress_bar() as bar:
        bar.add_task("fitting")
