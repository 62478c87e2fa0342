"""LDA and QDA: agreement with scikit-learn, signs included, and the hard cases."""

import tracemalloc
from concurrent.futures import ThreadPoolExecutor, wait

import numpy as np
import pytest
import sklearn.discriminant_analysis
from numpy.testing import assert_allclose
from sklearn.covariance import OAS
from sklearn.datasets import load_digits, load_iris

import fastml
from fastml._support.lapack import jacobi_svd
from fastml.discriminant_analysis import LinearDiscriminantAnalysis as LDA
from fastml.discriminant_analysis import QuadraticDiscriminantAnalysis as QDA
from fastml.discriminant_analysis import _quadratic
from tests.samples import answers, assert_same_answers, blobs

SOLVERS = [(LDA, "svd"), (LDA, "lsqr"), (LDA, "eigen"), (QDA, "svd"), (QDA, "eigen")]


def sample(n_rows, n_features, n_classes, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.permutation(n_rows) % n_classes
    mixing = np.eye(n_features) + rng.uniform(0, 0.3, (n_features, n_features))
    X = rng.normal(size=(n_rows, n_features)) + rng.normal(0, 0.4, (n_classes, n_features))[y]
    return X @ mixing * rng.uniform(1, 3, n_features), y


def fit_both(model, X, y, **parameters):
    theirs = getattr(sklearn.discriminant_analysis, model.__name__)
    return model(**parameters).fit(X, y), theirs(**parameters).fit(X, y)


def assert_same_model(ours, theirs, X, tolerance=1e-7):
    names = [name for name in vars(theirs) if name.endswith("_")]
    methods = ["decision_function", "predict_proba"]
    if isinstance(ours, LDA) and ours.solver != "lsqr":
        methods.append("transform")
        names.remove("scalings_")  # beyond the classes' span, any directions will do
        assert ours.scalings_.shape == theirs.scalings_.shape
    pairs = {name: (getattr(ours, name), getattr(theirs, name)) for name in names}
    pairs |= {name: (getattr(ours, name)(X), getattr(theirs, name)(X)) for name in methods}
    for name, (mine, original) in pairs.items():
        if name in ("rotations_", "transform"):  # now and then, rounding decides a sign
            mine = mine * np.sign(np.multiply(mine, original).sum(axis=-2, keepdims=True))
        assert_allclose(mine, original, tolerance, tolerance, err_msg=name)


@pytest.mark.parametrize("solver", ["svd", "eigen"])
@pytest.mark.parametrize("n_rows", [100, 1000])
def test_projections_have_the_same_signs(solver, n_rows):
    n_same = 0
    for seed in range(10):
        X, y = sample(n_rows, 7, 4, seed)
        n_same += np.allclose(*(each.transform(X) for each in fit_both(LDA, X, y, solver=solver)))
    assert n_same >= 9  # by chance, one in eight would


@pytest.mark.parametrize("shape", [(60, 3, 2), (900, 9, 4), (1200, 30, 3)], ids=str)
@pytest.mark.parametrize(
    ("model", "parameters"),
    [
        *((model, {"solver": solver}) for model, solver in SOLVERS),
        *(
            (model, {"solver": solver, "shrinkage": shrinkage})
            for model, solver in SOLVERS
            for shrinkage in (0.3, "auto")
            if solver != "svd"
        ),
        (LDA, {"n_components": 1}),
        (QDA, {"reg_param": 0.2}),
    ],
    ids=str,
)
def test_models_agree(model, parameters, shape):
    X, y = sample(*shape, seed=len(str(parameters)))
    priors = np.array([0.1, 0.2, 0.3, 0.4]) if shape[2] == 4 else None
    assert_same_model(*fit_both(model, X, y, priors=priors, store_covariance=True, **parameters), X)


@pytest.mark.parametrize("shape", [(20, 50, 3), (90, 50, 5), (101, 50, 5)], ids=str)
def test_lda_agrees_on_few_rows(shape):
    X, y = sample(*shape)
    assert_same_model(*fit_both(LDA, X, y), X)


@pytest.mark.parametrize(
    ("model", "parameters"),
    [
        (LDA, {}),
        (LDA, {"solver": "lsqr"}),
        (LDA, {"solver": "eigen", "shrinkage": "auto"}),
        (QDA, {"reg_param": 0.1}),
    ],
    ids=str,
)
def test_constant_and_repeated_columns_agree(model, parameters):
    X, y = load_digits(n_class=3, return_X_y=True)
    X = X if parameters.get("solver") == "lsqr" else np.hstack([X, X[:, 20:22]])
    ours, theirs = fit_both(model, X, y, **parameters)
    assert_allclose(ours.decision_function(X), theirs.decision_function(X), 1e-7, 1e-6)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(("model", "solver"), SOLVERS)
def test_float32_agrees(model, solver, n_classes):
    X, y = sample(300, 5, n_classes)
    X = X.astype(np.float32)
    ours, theirs = fit_both(model, X, y, solver=solver)
    assert_same_model(ours, theirs, X, 1e-3)
    assert ours.means_.dtype == np.float32
    assert ours.predict_proba(X).dtype == theirs.predict_proba(X).dtype


@pytest.mark.parametrize("n_rows", [90, 4500])
@pytest.mark.parametrize(
    ("scale", "offset"), [(1e-9, 0), (1e9, 0), ([1e-12, 1, 1e12, 1e-3], 0), (1, 1e9)], ids=str
)
@pytest.mark.parametrize(("model", "solver"), SOLVERS)
def test_units_and_offsets_change_nothing(model, solver, scale, offset, n_rows):
    X, y = blobs(n_rows)
    moved = X * scale + offset
    expected = model(solver=solver).fit(X, y).predict_proba(X)
    assert_allclose(model(solver=solver).fit(moved, y).predict_proba(moved), expected, atol=2e-5)


def test_qda_fits_iris_in_decimetres():
    X, y = load_iris(return_X_y=True)
    assert QDA().fit(X / 10, y).score(X / 10, y) == 0.98


@pytest.mark.parametrize(("model", "tol"), [(LDA, 1e-12), (QDA, 1e-24)])
def test_nearly_collinear_features_keep_their_digits(model, tol):
    """The scatter of these rows has a condition number of 1e18."""
    X, y = blobs(4500)
    squeezed = X.copy()
    squeezed[:, 1] = X[:, 0] + X[:, 1] * 2.0**-30
    expected = model().fit(X, y).predict_proba(X)
    assert_allclose(model(tol=tol).fit(squeezed, y).predict_proba(squeezed), expected, atol=1e-4)


@pytest.mark.parametrize("scale", [1e-6, 1])
@pytest.mark.parametrize("solver", ["svd", "eigen"])
def test_qda_refuses_singular_classes(solver, scale):
    X, y = blobs(4500)
    for column in np.full(len(X), 0.1), X[:, 0] - X[:, 1]:
        with pytest.raises(np.linalg.LinAlgError, match="class 0 is not full rank"):
            QDA(solver=solver).fit(np.column_stack([X, column]) * scale, y)


def test_least_squares_shares_a_repeated_column_out_evenly():
    X, y = blobs()
    once, twice = (LDA(solver="lsqr").fit(rows, y).coef_ for rows in (X, np.hstack([X, X])))
    assert_allclose(twice, np.hstack([once, once]) / 2)


@pytest.mark.parametrize(
    ("solver", "cause"), [("svd", "No feature varies"), ("eigen", "constant or collinear")]
)
def test_lda_names_the_trouble_with_equal_rows(solver, cause):
    with pytest.raises(ValueError, match=cause):
        LDA(solver=solver).fit([[0.1, 2]] * 4, [0, 0, 0, 1])


@pytest.mark.parametrize("model", [LDA, QDA])
def test_priors_of_the_wrong_length_are_refused(model):
    with pytest.raises(ValueError, match="y has 3 classes"):
        model(priors=[0.5, 0.5]).fit(*blobs())


@pytest.mark.parametrize(("model", "solver"), [(LDA, "lsqr"), (QDA, "svd")])
def test_covariances_too_large_for_memory_are_refused(model, solver):
    X = np.broadcast_to(np.arange(4.0)[:, None], (4, 300_000))
    with pytest.raises(MemoryError, match="300,000 features needs"):
        model(solver=solver).fit(X, [0, 0, 1, 1])


@pytest.mark.parametrize("model", [LDA, QDA])
def test_a_covariance_estimator_falls_back(model, monkeypatch):
    monkeypatch.delenv("FASTML_STRICT")
    X, y = blobs()
    with pytest.warns(fastml.FallbackWarning, match="fit falls back.*covariance_estimator"):
        ours, theirs = fit_both(model, X, y, solver="eigen", covariance_estimator=OAS())
    with pytest.warns(fastml.FallbackWarning):
        assert_same_answers(answers(ours, X), answers(theirs, X))


@pytest.mark.parametrize("model", [LDA, QDA])
def test_labels_keep_the_dtype_that_sklearn_gives_them(model):
    X, y = sample(60, 3, 2)
    ours, theirs = fit_both(model, X, np.array(["no", "yes"], object)[y])
    assert ours.predict(X).dtype == theirs.predict(X).dtype


def test_python_runs_on_during_the_svd_of_columns_in_mixed_units():
    """Or else it could not handle Ctrl-C."""
    root, n_turns = np.random.default_rng(0).normal(size=(250, 250)), 0
    with ThreadPoolExecutor(1) as pool:
        svd = pool.submit(jacobi_svd, root)
        while not wait([svd], timeout=1e-4).done:
            n_turns += 1
    sizes, axes = svd.result()
    assert n_turns > 5
    assert_allclose(axes.T * sizes**2 @ axes, root.T @ root, atol=1e-9)


def test_lda_on_wide_data_has_the_same_signs_and_makes_few_copies():
    X, y = sample(60, 1000, 4)
    ours, theirs = fit_both(LDA, X, y)
    assert_allclose(ours.transform(X), theirs.transform(X), atol=1e-8)
    tracemalloc.start()
    ours.fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3.2 * X.nbytes


def test_qda_is_the_same_whichever_classes_are_fitted_side_by_side(monkeypatch):
    monkeypatch.setattr(_quadratic, "VALUES_WORTH_A_TASK", 1)
    X, y = np.random.default_rng(0).normal(size=(3000, 3)), np.arange(3000) % 5
    models = []
    for n_threads in 1, 2, 3, 8:
        with fastml.config_context(n_threads=n_threads):
            models.append(QDA(store_covariance=True).fit(X, y))
    assert_allclose(models[0].covariance_, [np.cov(X[y == k].T, bias=True) for k in range(5)])
    for model in models[1:]:
        np.testing.assert_array_equal(model.covariance_, models[0].covariance_)
