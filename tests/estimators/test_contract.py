"""What every estimator promises, checked for each row of the catalog."""

import copy
import doctest
import importlib
import inspect
import io
import pickle
import pickletools
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest
from scipy import sparse
from sklearn.base import BaseEstimator, clone
from sklearn.exceptions import NotFittedError
from sklearn.manifold import trustworthiness
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.utils import get_tags
from sklearn.utils.estimator_checks import check_estimator
from sklearn.utils.validation import check_is_fitted
from threadpoolctl import threadpool_limits

import fastml
from fastml._commands.compare.agreement import PREDICT_LABELS, objective
from fastml._support.catalog import CATALOG, MODULES, Level
from tests.inputs import BAD_INPUT, FORMS
from tests.samples import (
    answers,
    assert_same_answers,
    blobs,
    fit_and_answer,
    make,
    rounding,
    row_methods,
    suited,
)

pytestmark = pytest.mark.parametrize("name", CATALOG)
X, y = blobs()
X = abs(X)  # which every estimator takes


def test_mirrors_the_class_and_its_module(name):
    ours, theirs = CATALOG[name].load(), CATALOG[name].load("sklearn")
    assert issubclass(ours, theirs)
    tags = get_tags(theirs())
    if hasattr(ours, "transform") and not hasattr(theirs, "transform"):
        tags.transformer_tags = get_tags(ours()).transformer_tags
    assert get_tags(ours()) == tags
    for method, function in inspect.getmembers(theirs, inspect.isfunction):
        if not method.startswith(("_", "set_")):
            mine, original = (inspect.signature(f) for f in (getattr(ours, method), function))
            shapes = [[(p.name, p.kind, p.default) for p in s.parameters.values()]
                      for s in (mine, original)]  # fmt: skip
            extras = shapes[0][len(shapes[1]) :]
            assert shapes[0][: len(shapes[1])] == shapes[1], method
            assert all(kind is inspect.Parameter.KEYWORD_ONLY for _, kind, _ in extras), method

    module = importlib.import_module(f"fastml.{CATALOG[name].module}")
    original = importlib.import_module(f"sklearn.{CATALOG[name].module}")
    classes = {exported for exported in module.__all__ if exported[0].isupper()}
    assert classes == {other for other in MODULES if MODULES[other] == MODULES[name]}
    for other in set(original.__all__) - set(module.__all__):
        assert getattr(module, other) is getattr(original, other)


def test_docstring_example_runs(name):
    ours = CATALOG[name].load()
    example = doctest.DocTestParser().get_doctest(vars(ours)["__doc__"], {}, name, None, 0)
    outcome = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE).run(example)
    assert outcome.attempted
    assert not outcome.failed


def failed_checks(model):
    results = check_estimator(model, on_fail=None, on_skip=None)
    return {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"}


@pytest.mark.filterwarnings("ignore")
def test_check_estimator(name):
    """A few checks do not apply to an algorithm at all: scikit-learn's own class fails them."""
    small = {"TSNE": {"perplexity": 2}, "KMeans": {"n_clusters": 2}}.get(name, {})
    failures = failed_checks(make(name, **small))
    with threadpool_limits(1):  # OpenMP's threads spin, and crawl beside other tests
        excused = failed_checks(make(name, "sklearn", **small)) if failures else {}
    if name == "GaussianMixture":  # as for KMeans, the start depends on the order of the rows
        failures.pop("check_sample_weight_equivalence_on_dense_data")
    assert {check: error for check, error in failures.items() if check not in excused} == {}


@pytest.mark.parametrize("seed", range(3))
def test_agrees_at_its_level(name, seed):
    X, y = suited(name, *blobs(150, seed=seed))
    ours, theirs = make(name), make(name, "sklearn")
    if CATALOG[name].level is Level.IDENTICAL:
        assert_same_answers(fit_and_answer(ours, X, y), fit_and_answer(theirs, X, y), 1e-6)
    elif CATALOG[name].level is Level.SAME_OPTIMUM and CATALOG[name].module in PREDICT_LABELS:
        margins = [model.fit(X, y).decision_function(X) for model in (ours, theirs)]
        np.testing.assert_allclose(*margins, atol=0.02)
    elif CATALOG[name].level is Level.SAME_OPTIMUM:
        assert objective(ours.fit(X)) < objective(theirs.fit(X)) * 1.001
    elif hasattr(ours, "score"):
        mine, original = (model.fit(X, y).score(*blobs(600, seed=9)) for model in (ours, theirs))
        assert mine > original - 0.015
    else:
        mine, original = (
            trustworthiness(X, model.set_params(max_iter=500).fit_transform(X))
            for model in (ours, theirs)
        )
        assert mine > original - 0.015
    public = [key for key in vars(theirs) if not key.startswith("_")]
    assert [key for key in public if not hasattr(ours, key)] == []


@pytest.mark.parametrize("form", FORMS)
def test_any_form_of_the_data_gives_the_same_model(name, form):
    held = FORMS[form](X)
    before = np.array(held, dtype=float)
    assert_same_answers(
        fit_and_answer(make(name), held, y), fit_and_answer(make(name), X, y), rounding(name)
    )
    assert (np.array(held, dtype=float) == before).all()


@pytest.mark.parametrize("dtype", [np.uint8, np.int64, np.bool_])
def test_integers_give_what_floats_give(name, dtype):
    counts = np.random.default_rng(0).integers(0, 2 if dtype is np.bool_ else 250, (90, 12))
    assert_same_answers(
        fit_and_answer(make(name), counts.astype(dtype), y),
        fit_and_answer(make(name), counts.astype(float), y),
        rounding(name),
    )


def scrambled(dense):
    """A CSR matrix with 64-bit indices, each row backwards, and each value stored as two halves."""
    tidy = sparse.csr_array(dense[:, ::-1])
    columns = dense.shape[1] - 1 - np.repeat(tidy.indices, 2).astype(np.int64)
    parts = (np.repeat(tidy.data / 2, 2), columns, 2 * tidy.indptr.astype(np.int64))
    return sparse.csr_array(parts, shape=dense.shape)


@pytest.mark.parametrize("form", [sparse.csr_matrix, sparse.csc_array, sparse.coo_array, scrambled])
def test_sparse_gives_what_dense_gives(name, form):
    if not get_tags(make(name)).input_tags.sparse or CATALOG[name].level is not Level.IDENTICAL:
        pytest.skip("no promise about sparse input here")
    dense = suited(name, *blobs(n_features=12))[0] * (blobs(n_features=12, seed=1)[0] > 0.5)
    held = form(dense)
    stored = held.data.copy()
    assert_same_answers(
        fit_and_answer(make(name), held, y), fit_and_answer(make(name), dense, y), 1e-9
    )
    assert (held.data == stored).all()


def test_threads_and_batches_change_no_bit(name):
    X, y = suited(name, *blobs(700 if CATALOG[name].module == "manifold" else 6000, 6))
    queries = X[:1500]
    with fastml.config_context(n_threads=1):
        alone = answers(make(name).fit(X, y), queries)
    with fastml.config_context(n_threads=3):
        model = make(name).fit(X, y)
        assert_same_answers(answers(model, queries), alone, rounding(name))
    for rows in (slice(5, 6), slice(100, 171)) if row_methods(model) else ():
        expected = {k: v[rows] for k, v in alone.items()}
        assert_same_answers(answers(model, X[rows]), expected, rounding(name))


def test_many_python_threads_share_one_model(name):
    expected = answers(make(name).fit(X, y), X)
    model = pickle.loads(pickle.dumps(make(name).fit(X, y)))  # nothing lazy is built yet
    with ThreadPoolExecutor(8) as callers:
        for found in callers.map(lambda _: answers(model, X), range(16)):
            assert_same_answers(found, expected)


def test_saved_model_is_plain_arrays(name, tmp_path):
    model = make(name).fit(X, y)
    saved = pickle.dumps(model, protocol=2)
    expected = answers(model, X)
    for attribute in ("tree_", "estimators_"):
        getattr(model, attribute, None)
    assert len(pickle.dumps(model, protocol=2)) == len(saved)

    classes = {arg for op, arg, _ in pickletools.genops(io.BytesIO(saved)) if op.name == "GLOBAL"}
    foreign = {path for path in classes if path.startswith(("fastml", "sklearn", "numba"))}
    assert foreign <= {f"fastml.{CATALOG[name].module} {name}", "sklearn.tree._classes "
                       "ExtraTreeRegressor"}  # fmt: skip

    joblib.dump(model, tmp_path / "model")
    for loaded in (
        pickle.loads(saved),
        copy.deepcopy(model),
        joblib.load(tmp_path / "model", mmap_mode="r"),
    ):
        assert_same_answers(answers(loaded, X), expected)
        assert_same_answers(fit_and_answer(loaded, X, y), expected)


def test_listing_attributes_builds_none(name):
    model = make(name).fit(X, y)
    before = set(vars(model)), set(model._lazy)
    listed = dir(model)
    assert (set(vars(model)), set(model._lazy)) == before
    existing = BaseEstimator.__dir__(model)
    assert {a for a in listed if a[0] != "_"} == {a for a in existing if a[0] != "_"}


def test_refit_forgets_the_earlier_model(name):
    model = make(name)
    fit_and_answer(model, *suited(name, *blobs(60, 3, seed=1)))
    assert_same_answers(fit_and_answer(model, X, y), fit_and_answer(make(name), X, y))


def test_works_in_pipelines_and_searches(name):
    pipeline = make_pipeline(MinMaxScaler(clip=True), make(name)).fit(X, y)
    expected = make(name).fit(MinMaxScaler(clip=True).fit_transform(X), y)
    assert_same_answers(answers(pipeline[-1], X), answers(expected, X))
    assert type(clone(pipeline)[-1]) is type(expected)

    def total(model, X, y):
        return next(iter(answers(model[-1], X).values())).sum()

    grid = {"minmaxscaler__feature_range": [(0, 1), (0, 2)]}
    search = GridSearchCV(pipeline, grid, cv=2, scoring=total, error_score="raise").fit(X, y)
    assert np.isfinite(search.best_score_)
    if hasattr(make(name, "sklearn"), "set_output"):
        frame = make(name).set_output(transform="pandas").fit_transform(X, y)
        assert frame.columns[0] == f"{name.lower()}0"


@pytest.mark.parametrize("cause", BAD_INPUT)
def test_bad_input_names_its_cause_and_spoils_no_model(name, cause):
    model, bad = make(name), BAD_INPUT[cause]
    if cause == "NaN" and get_tags(model).input_tags.allow_nan:
        pytest.skip("takes NaN")
    if cause == "infinity" and name.startswith(("IsolationForest", "HistGradientBoosting")):
        pytest.skip("takes infinity, as scikit-learn's does")
    with pytest.raises(ValueError, match=cause):
        model.fit(bad, y[: bad.shape[0]])
    with pytest.raises(NotFittedError):
        check_is_fitted(model)

    expected = fit_and_answer(model, X, y)
    with pytest.raises(ValueError, match=cause):
        model.fit(bad, y[: bad.shape[0]])
    for method in row_methods(model):
        with pytest.raises(ValueError, match=cause):
            getattr(model, method)(bad)
    assert_same_answers(answers(model, X), expected)


def test_wrong_width_and_unfitted_use_are_refused(name):
    model = make(name).fit(X, y)
    assert model.n_features_in_ == 4
    for method in row_methods(model):
        with pytest.raises(ValueError, match="3 features"):
            getattr(model, method)(X[:, :3])
        with pytest.raises(NotFittedError):
            getattr(make(name), method)(X)
