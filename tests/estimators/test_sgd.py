import pickle
import re

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import linear_model
from sklearn.exceptions import ConvergenceWarning

from fastml._kernels.sgd.losses import LOSSES
from fastml.linear_model import SGDClassifier
from fastml.linear_model._sgd import excerpt, learner
from tests.samples import blobs

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
X, y = blobs(120, 19)
X = (X - 1) * (blobs(120, 19, seed=1)[0] > 1) / 3
WEIGHTS = np.random.default_rng(0).uniform(0.5, 2, 120)
FORMS = pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])


def both(**parameters):
    parameters = {"random_state": 0, "alpha": 0.05, "max_iter": 30} | parameters
    return SGDClassifier(**parameters), linear_model.SGDClassifier(**parameters)


def assert_same_model(ours, theirs, tolerance=1e-7):
    assert (ours.n_iter_, ours.t_) == (theirs.n_iter_, theirs.t_)
    assert ours.coef_.dtype == theirs.coef_.dtype
    assert_allclose(ours.coef_, theirs.coef_, tolerance, tolerance)
    assert_allclose(ours.intercept_, theirs.intercept_, tolerance, tolerance)


@FORMS
@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    "parameters",
    [
        *({"loss": loss, "alpha": 0.5, "random_state": seed} for seed, loss in enumerate(LOSSES)),
        *({"penalty": penalty, "alpha": 0.01} for penalty in ("l1", "elasticnet", None)),
        *(
            {"learning_rate": rate, "eta0": 0.1}
            for rate in ("constant", "invscaling", "pa1", "pa2")
        ),
        {"learning_rate": "adaptive", "n_iter_no_change": 2, "tol": 0.01},
        {"average": True},
        {"average": 200, "tol": None},
        {"average": 10**6},
        {"class_weight": "balanced", "fit_intercept": False},
        {"class_weight": {1: 3}, "shuffle": False},
    ],
    ids=str,
)
def test_a_seed_gives_sklearns_model(parameters, n_classes, form):
    models = (m.fit(form(X), y % n_classes, sample_weight=WEIGHTS) for m in both(**parameters))
    assert_same_model(*models)


@FORMS
def test_float32_gives_a_float32_model(form):
    models = (m.fit(form(X.astype(np.float32)), y) for m in both(loss="log_loss", tol=None))
    assert_same_model(*models, tolerance=1e-4)


@pytest.mark.parametrize("loss", ["log_loss", "modified_huber"])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_probabilities(loss, n_classes):
    ours, theirs = (model.fit(X, y % n_classes) for model in both(loss=loss))
    assert_allclose(ours.predict_proba(X * 9), theirs.predict_proba(X * 9), atol=1e-9)
    assert not hasattr(SGDClassifier(), "predict_proba")


def test_partial_fit_and_warm_start_go_on_as_sklearns_do():
    ours, theirs = both(warm_start=True)
    for model in (ours, theirs):
        for rows in np.split(np.arange(120), 3):
            model.partial_fit(X[rows], y[rows], classes=[0, 1, 2])
    assert_same_model(ours, theirs)
    assert_same_model(ours.fit(X[:60], y[:60]), theirs.fit(X[:60], y[:60]))


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("average", [False, True, 50])
def test_batches_add_up_to_an_epoch_across_saving(n_classes, average):
    model = SGDClassifier(alpha=0.05, shuffle=False, average=average, max_iter=1)
    whole = SGDClassifier(**model.get_params()).fit(X, y % n_classes)
    for rows in np.split(np.arange(120), 3):
        model.partial_fit(X[rows], y[rows] % n_classes, classes=range(n_classes))
        model = pickle.loads(pickle.dumps(model))
    assert_same_model(model, whole)


def test_a_fit_writes_into_no_earlier_array():
    start = np.ones((3, 19))
    model = SGDClassifier(random_state=0).fit(X, y, coef_init=start)
    earlier, copy = model.coef_, model.coef_.copy()
    model.partial_fit(X, y)
    assert (start == 1).all()
    assert_array_equal(earlier, copy)


@pytest.mark.parametrize("loss", ["hinge", "log_loss"])
def test_early_stopping_scores_the_held_out_rows(loss, capsys):
    X, y = blobs(400, 30)
    model = SGDClassifier(loss, early_stopping=True, verbose=1, random_state=0)
    model.fit(X[y != 1] - 1, y[y != 1])
    scores = re.findall(r"Validation score: ([\d.]+)", capsys.readouterr().out)
    assert scores == ["1.000000"] * 6
    assert model.n_iter_ == 6


def test_verbose_prints_what_sklearn_prints(capsys):
    logs = []
    for model in both(verbose=1):
        model.fit(X, y == 1)
        logs.append(re.sub(r"[\d.]+ seconds", "", capsys.readouterr().out))
    assert logs[0] == logs[1]


@pytest.mark.parametrize("parameters", [{}, {"early_stopping": True, "class_weight": "balanced"}])
def test_weight_zero_is_a_dropped_row(parameters):
    kept = np.arange(120) % 7 > 0
    weighted = both(**parameters)[0].fit(X, y, sample_weight=kept)
    assert_same_model(weighted, both(**parameters)[0].fit(X[kept], y[kept]), 0)


def test_sparse_gives_what_dense_gives_without_an_intercept():
    matrix = sparse.csr_array(X)
    matrix.indices, matrix.indptr = matrix.indices.astype(np.int64), matrix.indptr.astype(np.int64)
    assert_same_model(*(both(fit_intercept=False, tol=None)[0].fit(Z, y) for Z in (X, matrix)))


def test_a_huge_sparse_matrix_stays_sparse():
    n = 200_000
    model = SGDClassifier(max_iter=3, fit_intercept=False).fit(
        sparse.eye_array(n), np.arange(n) % 2
    )
    assert model.score(sparse.eye_array(n), np.arange(n) % 2) == 1


@pytest.mark.parametrize("rate", ["optimal", "pa1", "pa2"])
def test_rows_of_zeros_give_a_finite_model(rate):
    model = SGDClassifier(learning_rate=rate).fit(np.zeros((9, 2)), y[:9])
    assert np.isfinite(model.decision_function(X[:, :2])).all()


def test_errors_name_their_cause():
    with pytest.raises(ValueError, match="overflow occurred at epoch #1"):
        SGDClassifier("squared_hinge").fit(X * 1e307, y)
    with pytest.raises(ValueError, match="overflow"):
        SGDClassifier("squared_hinge").fit((X * 1e36).astype(np.float32), y)
    with pytest.raises(ValueError, match=r"not in classes: \[2\]"):
        SGDClassifier().partial_fit(X, y, classes=[0, 1])
    with pytest.raises(MemoryError, match=r"10,000 classes.*GB"):
        SGDClassifier().partial_fit(sparse.csr_array((2, 2**30)), [0, 1], classes=range(10_000))
    with pytest.warns(ConvergenceWarning):
        SGDClassifier(max_iter=2).fit(X, y)


def test_steps_that_touch_every_weight_come_in_short_calls(monkeypatch):
    lengths = []
    monkeypatch.setattr(learner, "take_steps", lambda rows, order, *_: lengths.append(len(order)))
    model = SGDClassifier(alpha=1, learning_rate="constant", eta0=1, max_iter=2)
    model.fit(sparse.eye_array(1000, 2**20), np.arange(1000) % 2)
    assert max(lengths) <= 1 + learner.VALUES_PER_CALL // 2**20


def test_a_float32_alpha_counts_as_its_value():
    alpha = np.float32(0.05)
    assert_same_model(*(both(alpha=value)[0].fit(X, y) for value in (alpha, float(alpha))), 0)


def test_a_sparse_batch_is_checked_like_any_other():
    model, batch = SGDClassifier().fit(X, y), sparse.csr_array(X)
    with pytest.raises(ValueError, match="expecting 19 features"):
        model.partial_fit(batch[:, :5], y)
    batch.indices[0] = 19
    with pytest.raises(ValueError, match="corrupt"):
        model.partial_fit(batch, y)
    with pytest.raises(ValueError, match="NaN"):
        model.partial_fit(sparse.csr_array(np.where(X > 1, np.nan, X)), y)


@FORMS
def test_the_average_under_an_l1_penalty_is_the_mean_of_the_steps(form):
    parameters = {"penalty": "l1", "alpha": 0.05, "shuffle": False, "max_iter": 1}
    X_few, y_few = form(X[:30]), np.arange(30) % 2
    steps = [
        SGDClassifier(**parameters).partial_fit(X_few[:n], y_few[:n], [0, 1]) for n in range(1, 31)
    ]
    averaged = SGDClassifier(**parameters, average=True).fit(X_few, y_few)
    assert_allclose(averaged.coef_, np.mean([step.coef_ for step in steps], axis=0), atol=1e-12)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("penalty", ["l2", "elasticnet"])
@pytest.mark.parametrize("average", [False, True, 50])
def test_short_batches_of_many_features_learn_as_long_ones(
    average, penalty, n_classes, dtype, monkeypatch
):
    X = sparse.random_array((120, 300), density=0.01, rng=0, format="csr", dtype=dtype)
    y, found = np.arange(120) % n_classes, []
    for fewest in 0, np.inf:
        monkeypatch.setattr(excerpt, "FEWEST_FEATURES", fewest)
        monkeypatch.setattr(excerpt, "FEATURES_PER_VALUE", 0)
        model = SGDClassifier("log_loss", penalty=penalty, alpha=0.05, average=average)
        for batch in np.split(np.arange(120), 4):
            model.set_params(random_state=0).partial_fit(X[batch], y[batch], range(n_classes))
            model.coef_.flags.writeable = False
        found.append(np.column_stack([model.coef_, model.intercept_]))
    assert_allclose(*found, rtol=0, atol=30 * np.finfo(dtype).eps, strict=True)


def test_a_short_batch_notices_a_bad_weight_that_it_does_not_touch():
    start = np.append(np.zeros(10**5), np.nan)
    with pytest.raises(ValueError, match="overflow"):
        SGDClassifier(max_iter=1, tol=None).fit(sparse.eye_array(2, len(start)), [0, 1], start)
