"""Duplicates, constants, ties and values out of range give a sound answer or a clear error."""

import copy
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis.strategies import sampled_from
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import is_classifier
from sklearn.utils import get_tags

from tests.properties.exemptions import each_subject, these_subjects
from tests.properties.subjects import ONCE, QUICK, SEEDS, Table, draw_table, fit, quietly
from tests.samples import answers, row_methods

DEGENERATE = {
    "equal rows": lambda X: np.full_like(X, 0.1),
    "zeros": np.zeros_like,
    "three distinct rows": lambda X: X[np.arange(len(X)) % 3],
    "mostly one row": lambda X: np.where(np.arange(len(X))[:, None] % 5, X[0], X),
    "constant column": lambda X: np.where(np.arange(4) == 1, 0.1, X),
    "repeated column": lambda X: X[:, [0, 1, 2, 0]],
}
# A probability or a density may be zero.
LOGARITHMS = ("predict_log_proba", "predict_joint_log_proba", "score_samples")
SCORES = ("decision_function", "predict_joint_log_proba", "predict_proba")
# An error that blames what the user never gave, or that comes from inside LAPACK.
UNCLEAR = re.compile(
    "contains? (NaN|inf)|leading minor|did not converge|LAPACK|zero-size|broadcast"
)


def answers_queries(model):
    return bool(row_methods(model))


def assert_clear(error, cause=""):
    assert type(error) in (ValueError, np.linalg.LinAlgError)
    assert re.search(cause, str(error)) if cause else not UNCLEAR.search(str(error)), error


def assert_sound(found):
    for what, answer in found.items():
        assert (np.isfinite(answer) | (what.startswith(LOGARITHMS) & (answer < 0))).all(), what
        if what == "predict_proba 0":
            assert_allclose(answer.sum(axis=1), 1, 1e-6)


@each_subject("degenerate data")
@ONCE
@given(SEEDS)
def test_degenerate_data_gives_a_finite_answer_or_a_clear_error(subject, seed):
    for spoil in DEGENERATE.values():
        table = draw_table(subject, seed)
        table = table._replace(X=spoil(table.X))
        try:
            with quietly():
                found = answers(fit(subject.build(), table), np.r_[table.X[:2], table.queries])
        except ValueError as error:
            assert_clear(error)
        else:
            assert_sound(found)


@each_subject("ties", is_classifier)
@QUICK
@given(SEEDS, sampled_from([2, 3]))
def test_of_tied_classes_the_first_is_predicted(subject, seed, n_classes):
    """Every row occurs once in each class, so many scores tie exactly."""
    table = draw_table(subject, seed, n_rows=24)
    y = np.tile(np.arange(n_classes)[::-1], 24)
    table = table._replace(X=np.repeat(table.X, n_classes, axis=0), y=y, weights=None)
    changes = {"break_ties": True} if subject.name == "SVC" else {}
    try:
        model = fit(subject.build(**changes), table)
    except ValueError as error:
        if subject.name == "AdaBoostClassifier" and "worse than random" in str(error):
            return
        raise
    method = next(name for name in SCORES if hasattr(model, name))
    scores = getattr(model, method)(table.queries)
    if scores.ndim == 2:
        expected = scores.argmax(axis=1)
    elif subject.name in ("SVC", "GradientBoostingClassifier"):  # scikit-learn's convention
        expected = scores >= 0
    else:
        expected = scores > 0
    assert_array_equal(model.predict(table.queries), expected)


@each_subject("tails", answers_queries)
@QUICK
@given(SEEDS, sampled_from([1e6, 30, 1e15]))
def test_queries_far_from_the_data_get_sound_answers(subject, seed, spread):
    table = draw_table(subject, seed)
    with quietly():
        assert_sound(answers(fit(subject.build(), table), table.queries * spread))


@each_subject("range", answers_queries)
@QUICK
@given(SEEDS, sampled_from([1.7e308, 1e300, 1e155, 1e38]))
def test_queries_that_overflow_never_get_nan(subject, seed, value):
    table = draw_table(subject, seed)
    model = fit(subject.build(), table)
    signs = 1 if get_tags(model).input_tags.positive_only else np.array([1, -1, 1, -1])
    for row in (
        np.where(table.queries > 0.5, value * signs, table.queries)[:4],
        np.full((1, 4), value),
    ):
        for method in row_methods(model):
            try:
                with quietly():
                    found = getattr(model, method)(row)
            except ValueError as error:
                assert_clear(error, cause="too large|overflow|code")
            else:
                assert not (isinstance(found, np.ndarray) and np.isnan(found).any()), method


@each_subject("range", answers_queries)
@ONCE
@given(SEEDS)
def test_queries_of_another_width_or_with_nan_are_refused(subject, seed):
    table = draw_table(subject, seed)
    model = fit(subject.build(), table)
    refused = [(table.queries[:, 1:], "features"), (np.tile(table.queries, 2), "features")]
    if not get_tags(model).input_tags.allow_nan:
        refused.append((np.where(table.queries > 1, np.nan, table.queries), "NaN"))
    for method in row_methods(model):
        for queries, cause in refused:
            with pytest.raises(ValueError, match=cause):
                getattr(model, method)(queries)


@these_subjects("LinearSVC-0 LogisticRegression-0 SGD* LinearDiscriminantAnalysis-0")
@ONCE
@given(SEEDS)
def test_linear_scores_that_overflow_are_refused(subject, seed):
    model = fit(subject.build(), draw_table(subject, seed))
    model.coef_ = np.array([[1e-9] * 4, [4, -4, 4, -4], [1e-9] * 4])
    models = [model, copy.copy(model).sparsify()] if hasattr(model, "sparsify") else [model]
    for each in models:
        with quietly(), pytest.raises(ValueError, match="overflow"):
            each.predict(np.full((3, 4), 1e308))


@each_subject("outlier", is_classifier)
@QUICK
@given(SEEDS, sampled_from([1e7, 1e5]), sampled_from([slice(1), slice(None)]))
def test_one_far_row_on_its_own_side_leaves_the_accuracy(subject, seed, value, columns):
    """With the default `tol`: the row's curvature must not pass for the optimum's."""
    rng, y = np.random.default_rng(seed), np.arange(1, 201) % 2
    X = rng.normal(size=(200, 2)) + np.outer(3 * y - 1.5, [1, 0])
    spoilt = X.copy()
    spoilt[0, columns] = value
    changes = {"tol": 1e-4} if "tol" in subject.parameters else {}
    found, expected = (
        fit(subject.build(**changes), Table(rows, y, X)).score(X, y) for rows in (spoilt, X)
    )
    assert found > expected - 0.03
