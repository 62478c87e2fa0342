"""SVC reaches scikit-learn's optimum, lays it out the same way, and says when it cannot."""

import itertools
import signal
import threading
import warnings

import numpy as np
import pytest
import sklearn.svm
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.callback import FitCallback
from sklearn.exceptions import ConvergenceWarning

import fastml
from fastml.svm import SVC, OneClassSVM, _small_pairs, _solver
from tests.processes import needs_signals
from tests.reference import svm as reference
from tests.samples import blobs

KERNELS = ["linear", "poly", "rbf"]
ignores_deprecation = pytest.mark.filterwarnings("ignore::FutureWarning")


def two_classes(n_rows, n_features, seed=0, filled=1.0):
    rng = np.random.default_rng(seed)
    y = rng.integers(2, size=n_rows)
    X = rng.normal(size=(n_rows, n_features)) + 1.5 * y[:, None] / np.sqrt(n_features)
    return X * (rng.random(X.shape) < filled), y


def coefficients(model, n_rows):
    spread = np.zeros(n_rows)
    spread[model.support_] = model.dual_coef_[0]
    return spread


def margins(X, y, queries=None, sample_weight=None, **parameters):
    model = SVC(tol=1e-9, **parameters).fit(X, y, sample_weight)
    return model.decision_function(X if queries is None else queries)


@pytest.mark.parametrize("kernel", [*KERNELS, "precomputed"])
@pytest.mark.parametrize(
    ("shape", "parameters"),
    [
        ((150, 4, 0), {"C": 10}),
        ((1100, 3, 1), {}),
        ((1100, 3, 2), {"shrinking": False, "class_weight": {0: 3}}),
        ((700, 110, 3), {"C": 0.1, "cache_size": 0.3}),
        ((600, 130, 5), {"C": 0.01}),
        ((700, 200, 4, 0.2), {"C": 0.3}),
    ],
    ids=str,
)
def test_meets_the_conditions_of_the_optimum(kernel, shape, parameters):
    X, y = two_classes(*shape)
    gamma, signs = 0.5 / X.shape[1], 2.0 * y - 1
    K = sklearn.metrics.pairwise_kernels(
        X, metric=kernel.replace("precomputed", "laplacian"), filter_params=True, gamma=gamma,
        coef0=1.0,
    )  # fmt: skip
    weights, data = np.resize([1.0, 0.5, 2.0], len(y)), K if kernel == "precomputed" else X
    ours, theirs = (
        kind(kernel=kernel, gamma=gamma, coef0=1.0, **parameters).fit(data, y, weights)
        for kind in (SVC, sklearn.svm.SVC)
    )
    found, bounds = coefficients(ours, len(y)), signs * ours.C * weights * ours.class_weight_[y]
    lower, upper = np.minimum(bounds, 0), np.maximum(bounds, 0)
    assert ((lower <= found) & (found <= upper)).all()
    assert abs(found.sum()) < 1e-9
    assert reference.gap(K, signs, lower, upper, found) < ours.tol
    best = reference.objective(K, signs, coefficients(theirs, len(y)))
    assert reference.objective(K, signs, found) > best * (1 - 1e-6)
    assert_allclose(ours.decision_function(data), K @ found + ours.intercept_, atol=1e-9)
    assert_allclose(ours.intercept_, theirs.intercept_, atol=5e-3)


@pytest.mark.parametrize("kernel", [*KERNELS, "sigmoid"])
@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("form", [np.float64, np.float32, sparse.csr_array])
def test_layout_is_sklearns(kernel, n_classes, form):
    X, y = blobs(80, seed=n_classes)[0], np.array(list("dbca"))[np.arange(80) % n_classes]
    X = form(X + (y == "b")[:, None])
    options = {"kernel": kernel, "tol": 1e-8, "gamma": 0.05, "class_weight": {"b": 2}}
    ours, theirs = (kind(**options).fit(X, y) for kind in (SVC, sklearn.svm.SVC))
    names = "support_ n_support_ support_vectors_ dual_coef_ intercept_ class_weight_ fit_status_"
    for name in [*names.split(), *["coef_"] * (kernel == "linear")]:
        pair = [getattr(model, name) for model in (ours, theirs)]
        assert type(pair[0]) is type(pair[1]), name
        pair = [a.toarray() if sparse.issparse(a) else a for a in pair]
        assert_allclose(*pair, atol=2e-3, err_msg=name, strict=True)
    for shape, break_ties in [("ovo", False), ("ovr", False), ("ovr", True)]:
        for model in (ours, theirs):
            model.set_params(decision_function_shape=shape, break_ties=break_ties)
        assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-4)
        assert_array_equal(ours.predict(X), theirs.predict(X))


@ignores_deprecation
@pytest.mark.parametrize("n_classes", [2, 3])
def test_probabilities_are_sklearns(n_classes):
    X, y = blobs()
    options = {"probability": True, "random_state": 3, "tol": 1e-7}
    ours, theirs = (kind(**options).fit(X, y % n_classes) for kind in (SVC, sklearn.svm.SVC))
    assert_allclose([ours.probA_, ours.probB_], [theirs.probA_, theirs.probB_], atol=1e-4)
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=5e-3)
    assert_allclose(np.exp(ours.predict_log_proba(X)).sum(axis=1), 1)


@ignores_deprecation
@pytest.mark.parametrize(
    ("parameters", "weights"), [({}, [0, 0, 1, 1, 1, 1]), ({"class_weight": {0: 0}}, None)]
)
def test_a_class_of_weight_zero_is_never_predicted(parameters, weights):
    X, y = [[0], [1], [5], [6], [10], [11]], [0, 0, 1, 1, 2, 2]
    model = SVC(kernel="linear", probability=True, **parameters).fit(X, y, weights)
    assert model.predict(X).tolist() == [1, 1, 1, 1, 2, 2]
    assert model.support_.tolist() == [3, 4]
    assert model.n_support_.tolist() == [0, 1, 1]
    assert model.predict_proba(X)[:, 0].max() < 1e-5


@pytest.mark.parametrize("kernel", KERNELS)
def test_weights_drop_and_repeat_rows(kernel):
    (X, y), counts = blobs(), np.random.default_rng(0).integers(3, size=90)
    options = {"kernel": kernel, "gamma": 0.2, "decision_function_shape": "ovo"}
    repeated = margins(X.repeat(counts, axis=0), y.repeat(counts), X, **options)
    assert_allclose(margins(X, y, sample_weight=counts, **options), repeated, atol=1e-6)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("filled", [1.0, 0.1])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_an_offset_changes_nothing(kernel, filled, form):
    X, y = two_classes(120, 30, filled=filled)
    X = np.round(X * 64) / 64
    moved = X + 1.7e9 * (np.arange(30) == 3)
    options = {"kernel": kernel, "gamma": 0.1}
    assert_allclose(margins(form(moved), y, **options), margins(X, y, **options), atol=1e-5)


@pytest.mark.parametrize("unit", [1e-9, 1e9])
@pytest.mark.parametrize("kernel", ["poly", "rbf"])
def test_units_change_nothing(kernel, unit):
    X, y = blobs()
    assert_allclose(margins(X * unit, y, kernel=kernel), margins(X, y, kernel=kernel), atol=1e-6)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("filled", [0.1, 0.6])
def test_sparse_gives_what_dense_gives(kernel, filled):
    X, y = two_classes(200, 40, filled=filled)
    expected = SVC(kernel=kernel).fit(X, y).decision_function(X)
    model = SVC(kernel=kernel).fit(sparse.csr_array(X), y)
    for queries in (X, sparse.csc_matrix(X)):
        assert_allclose(model.decision_function(queries), expected, atol=1e-12)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_a_wide_sparse_matrix_stays_sparse(kernel):
    X, y = two_classes(600, 30, filled=0.2)
    narrow = sparse.csr_array(X)
    wide = sparse.csr_array((narrow.data, narrow.indices * 10**5, narrow.indptr), (600, 3 * 10**6))
    options = {"kernel": kernel, "gamma": 0.1}
    assert_allclose(margins(wide, y, **options), margins(X, y, **options), atol=1e-7)


@pytest.mark.parametrize("kernel", KERNELS)
def test_equal_rows_give_the_larger_class(kernel):
    X, y = np.full((12, 2), 3.0), np.arange(12) % 3 > 0
    assert SVC(kernel=kernel).fit(X, y).predict(X).all()


def test_a_hard_margin_is_the_widest():
    X = [[0, 0], [0, 5], [0.1, 1], [9, 9]]
    model = SVC(kernel="linear", C=np.inf, tol=1e-6).fit(X, [0, 0, 1, 1])
    assert_allclose(model.coef_, [[20, 0]], atol=1e-3)
    assert_allclose(model.intercept_, [-1], atol=1e-3)


def test_threads_change_no_bit_with_many_classes_and_a_cache():
    X, y = two_classes(900, 130)[0], np.arange(900) % 3
    found = []
    for n_threads in (1, 3):
        with fastml.config_context(n_threads=n_threads):
            found.append(SVC(cache_size=1).fit(X, y).decision_function(X))
    assert_array_equal(*found)


@pytest.mark.parametrize("model", [SVC, OneClassSVM])
def test_a_single_problem_reports_progress_while_it_is_solved(model, monkeypatch):
    rounds, reports, optimise = [], [], _solver.smo.optimise

    class Listener(FitCallback):
        def setup(self, estimator, context): ...
        def teardown(self, estimator, context): ...
        def on_fit_task_begin(self, estimator, context): ...
        def on_fit_task_end(self, estimator, context):
            reports.append(len(rounds))

    monkeypatch.setattr(_solver.smo, "optimise", lambda *a: rounds.append(1) or optimise(*a))
    model().set_callbacks(Listener()).fit(*two_classes(5000, 10))
    assert len(set(reports) - {0, len(rounds)}) >= 3


@pytest.mark.parametrize("n_rows", [60, 1100])
def test_max_iter_counts_steps(n_rows):
    with pytest.warns(ConvergenceWarning, match=r"terminated early \(max_iter=7\)"):
        model = SVC(max_iter=7).fit(*two_classes(n_rows, 3))
    assert (model.n_iter_.tolist(), model.fit_status_) == ([7], 1)


@pytest.mark.filterwarnings("error")
def test_a_tol_below_rounding_still_ends():
    X, y = two_classes(600, 3)
    assert_allclose(SVC(tol=1e-300).fit(X, y).decision_function(X), margins(X, y), atol=1e-7)


@pytest.mark.parametrize(
    ("kernel", "data"), [("rbf", ([[0], [0], [1]], [0, 1, 1])), ("linear", two_classes(100, 2))]
)
def test_a_hard_margin_between_classes_that_overlap_warns(kernel, data):
    with pytest.warns(ConvergenceWarning, match="no hard margin separates"):
        assert SVC(kernel=kernel, C=np.inf).fit(*data).fit_status_ == 1


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("unit", [1e2, 1e4])
def test_a_column_in_other_units_still_reaches_the_optimum(unit):
    X, y = two_classes(120, 3)
    X[:, 2] *= unit
    model, signs = SVC(kernel="linear", max_iter=10**6).fit(X, y), 2.0 * y - 1
    bounds = np.minimum(signs, 0), np.maximum(signs, 0)
    assert reference.gap(X @ X.T, signs, *bounds, coefficients(model, 120)) < 2 * model.tol


@pytest.mark.parametrize(("kernel", "unit", "offset"), [("linear", 1e7, 0), ("poly", 1, 1e5)])
def test_a_fit_that_rounding_spoils_names_the_column(kernel, unit, offset):
    X, y = two_classes(100, 3)
    X[:, 2] = X[:, 2] * unit + offset
    with pytest.warns(ConvergenceWarning, match="rounding errors.*column 2 of X"):
        assert SVC(kernel=kernel, gamma="auto").fit(X, y).fit_status_ == 1


@needs_signals
@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_hopeless_fit_warns_and_stops_all_threads_at_ctrl_c(n_classes, monkeypatch):
    monkeypatch.setattr(_solver, "SUSPICIOUS_STEPS", 10**5)
    monkeypatch.setattr(_solver, "follow_valley", lambda *_: None)  # which would end this one
    X, y = blobs(600)
    X[:, 2] += 1e5
    messages, calls, optimise = [], itertools.count(), _solver.smo.optimise

    def counted(*arguments):
        next(calls)
        return optimise(*arguments)

    def press_ctrl_c(message, *_):
        messages.append(str(message))
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    monkeypatch.setattr(_solver.smo, "optimise", counted)
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    with warnings.catch_warnings(action="always"), fastml.config_context(n_threads=2):
        warnings.showwarning = press_ctrl_c
        with pytest.raises(KeyboardInterrupt):
            SVC(kernel="poly", gamma=0.1, degree=2).fit(X, y % n_classes)
    signal.signal(signal.SIGINT, earlier)
    assert "column 2 of X reaches 1e+05" in messages[0]
    before = next(calls)
    threading.Event().wait(0.05)
    assert next(calls) <= before + 2


@pytest.mark.parametrize(
    ("parameters", "weights", "cause"),
    [
        ({}, [1, np.nan, 1, 1], "NaN"),
        ({}, [1, 1], "incompatible shapes"),
        ({}, [0, 0, -1, 0], "zero or negative weights"),
        ({}, [1, 1, 0, 0], "same class"),
        ({"class_weight": {0: -1}}, None, "not negative"),
        ({"kernel": "precomputed"}, None, "square matrix"),
        ({"kernel": "poly", "degree": 500, "gamma": 9}, None, "overflows"),
    ],
)
def test_bad_input_names_its_cause(parameters, weights, cause):
    with pytest.raises(ValueError, match=cause):
        SVC(**parameters).fit([[0], [1], [2], [3]], [0, 0, 1, 1], weights)


def test_a_query_that_overflows_is_refused():
    with pytest.raises(ValueError, match="overflows"):
        SVC(kernel="poly").fit(*blobs()).predict([[1e200] * 4])


def test_a_kernel_changed_after_the_fit_is_refused():
    X, y = blobs()
    with pytest.raises(ValueError, match="altered"):
        SVC().fit(X, y).set_params(kernel="precomputed").predict(X)


@pytest.mark.filterwarnings("ignore:The number of unique classes")
def test_the_kernel_keeps_its_shape_until_the_next_fit():
    X, y = two_classes(60, 3)
    changed = SVC(kernel="poly", tol=1e-9).fit(X, y).set_params(degree=2, coef0=5)
    assert_array_equal(changed.decision_function(X), margins(X, y, kernel="poly"))


@pytest.mark.parametrize("unit", [1e-160, 1e-200])
def test_values_whose_squares_vanish_are_refused(unit):
    X, y = two_classes(60, 3)
    with pytest.raises(ValueError, match="so small"):
        SVC().fit(X * unit, y)


@pytest.mark.parametrize("name", ["SVC", "OneClassSVM"])
def test_a_seeded_program_draws_the_same_numbers_after_a_fit(name):
    draws = []
    for library in (fastml.svm, sklearn.svm):
        np.random.seed(0)  # noqa: NPY002
        getattr(library, name)().fit(*two_classes(20, 2))
        draws.append(np.random.random())  # noqa: NPY002
    assert draws[0] == draws[1]


def test_too_many_classes_are_refused_at_once():
    with pytest.raises(MemoryError, match=r"300,000 classes needs [\d,.]+ GB"):
        SVC().fit(np.zeros((300_000, 1)), np.arange(300_000))


def test_a_callable_kernel_falls_back(monkeypatch):
    X, y = blobs()
    model = SVC(kernel=lambda A, B: A @ B.T)
    monkeypatch.delenv("FASTML_STRICT")
    with pytest.warns(fastml.FallbackWarning, match="callable kernel"):
        labels = model.fit(X, y).predict(X)
    assert_array_equal(model.set_params(kernel="linear").fit(X, y).predict(X), labels)


def test_verbose_reports_each_pair(capsys):
    model = SVC(verbose=True).fit(*blobs())
    printed = capsys.readouterr().out
    assert all(f"#iter = {n_steps}\n" in printed for n_steps in model.n_iter_)
    assert printed.endswith(f"Total nSV = {len(model.support_)}\n")


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_model_without_support_vectors_predicts(kernel, form):
    X, y = two_classes(40, 30, filled=0.1)
    model = SVC(kernel=kernel, tol=3).fit(form(X), y)
    assert model.n_support_.tolist() == [0, 0]
    assert (model.decision_function(X) == 0).all()


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("kernel", [*KERNELS, "precomputed"])
@pytest.mark.parametrize("filled", [1.0, 0.1])
@pytest.mark.parametrize("more", [{}, {"C": 1e-3}, {"max_iter": 9}, {"tol": 1e-300}], ids=str)
def test_many_small_classes_get_the_model_of_the_general_solver(kernel, filled, more, monkeypatch):
    monkeypatch.setattr(_small_pairs, "_PAIRS_PER_TASK", 3)
    X, y = two_classes(70, 30, filled=filled)[0], np.arange(70) ** 2 % 13
    X = np.round(64 * X) / 64  # so that the order of a product's terms changes no bit
    X = X @ X.T if kernel == "precomputed" else X
    model = SVC(kernel=kernel, class_weight={0: 0, 3: 0, 4: 2}, **more)
    weights = np.resize([1.0, 0.5, 2.0, 0.0, 1.0], len(y))
    quick = dict(vars(model.fit(X, y, weights)))
    monkeypatch.setattr(_small_pairs, "_FEWEST_CLASSES", 99)
    model.fit(X, y, weights)
    for name in "support_", "dual_coef_", "intercept_", "n_iter_", "fit_status_":
        assert_array_equal(quick[name], getattr(model, name), err_msg=name)


def test_a_few_sparse_queries_are_checked_like_many():
    X, y = two_classes(60, 30, filled=0.2)
    model = SVC().fit(sparse.csr_array(X), y)

    def query(values, features, starts=(0, 1, 3)):
        rows = sparse.csr_array((2, 30))
        rows.data, rows.indices, rows.indptr = map(np.array, (values, features, starts))
        return model.decision_function(rows)

    dense = np.zeros((2, 30))
    dense[0, 7], dense[1, 2] = 1.0, 3.0
    expected = model.decision_function(dense)
    assert_array_equal(query([1.0, 3.0, 0.0], [7, 2, 5]), expected)
    assert_array_equal(query([1.0, 0.0, 3.0], [7, 5, 2]), expected)
    assert_array_equal(query([1.0, 1.0, 2.0], [7, 2, 2]), expected)
    for features, starts in (
        ([7, 2, 30], [0, 1, 3]),
        ([-1, 2, 5], [0, 1, 3]),
        ([1, 2, 5], [0, 4, 3]),
    ):
        with pytest.raises(ValueError, match="corrupt"):
            query([1.0, 1.0, 1.0], features, starts)
    with pytest.raises(ValueError, match="NaN"):
        query([1.0, np.nan, 1.0], [7, 2, 5])
