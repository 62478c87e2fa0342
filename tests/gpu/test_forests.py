import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from fastml.ensemble import ExtraTreesRegressor, IsolationForest, RandomForestClassifier
from tests.gpu.helpers import Foreign, blobs, on_cpu, size


def with_gaps(n_rows):
    X = blobs(n_rows, 3)
    y = np.digitize(X[:, 0], [1, 4])
    X[np.random.default_rng(0).random(X.shape) < 0.1] = np.nan
    return X, y


def test_a_classifier_has_the_cpus_bits(card, small_batches):
    X, y = with_gaps(size(40, 2000))
    model = RandomForestClassifier(4, min_samples_leaf=3, random_state=0).fit(X, np.c_[y, y > 0])
    with on_cpu():
        expected = model.predict_proba(X)
    assert_array_equal(np.hstack(model.predict_proba(Foreign(X))), np.hstack(expected))
    assert card.count("sum_leaves") > 1
    assert "flatten" not in card
    model.fit(X, np.array(["a", "b", "c"])[y])
    with on_cpu():
        expected = model.predict(X[:9])
    assert_array_equal(model.predict(X[:9]), expected)


def test_a_regressor_follows_its_edited_trees_and_is_saved_without_the_card(card):
    X, y = with_gaps(20)
    model = ExtraTreesRegressor(3, random_state=0).fit(X[::2], y[::2] + 0.1)
    before = model.predict(X)
    del model.estimators_[0]
    after = model.predict(X)
    assert card.count("sum_leaves") == 2
    assert not np.array_equal(after, before)
    saved = pickle.dumps(model)
    assert b"cuda" not in saved
    with on_cpu():
        assert_array_equal(after, pickle.loads(saved).predict(X))
    assert_array_equal(model.predict(Foreign(X[:1])), after[:1])


def test_a_value_at_a_threshold_is_first_rounded_to_float32(card):
    model = RandomForestClassifier(1, bootstrap=False).fit([[0], [2]], [0, 1])
    assert model.predict([[1], [1 + 1e-12], [1 + 1e-6]]).tolist() == [0, 0, 1]
    with pytest.raises(ValueError, match=r"infinity or a value too large for dtype\('float32'\)"):
        model.predict(np.array([[1e300]]))


def test_leaves_and_sparse_rows_stay_on_the_cpu(card):
    X = blobs(12, 2)
    model = RandomForestClassifier(2, random_state=0).fit(X, X[:, 0] > 3)
    assert_array_equal(model.apply(Foreign(X)), model.apply(X))
    shares = model.predict_proba(sparse.csr_array(X))
    assert "sum_leaves" not in card
    assert_array_equal(shares, model.predict_proba(X))


def test_an_isolation_forest_scores_as_on_the_cpu(card):
    X, _ = with_gaps(size(30, 5000))
    X[:2, 0] = np.inf, -np.inf
    model = IsolationForest(n_estimators=5, max_features=2, random_state=0).fit(X)
    for rows in X, X[::-1]:  # a refit must not find the old trees on the card
        model.fit(rows)
        with on_cpu():
            expected = model.score_samples(X)
        assert_allclose(model.score_samples(Foreign(X)), expected, 1e-14, strict=True)
    assert card.count("sum_leaves") == 2
    assert b"cuda" not in pickle.dumps(model)
