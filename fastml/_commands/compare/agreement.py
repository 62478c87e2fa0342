"""What a model is fitted for, and how closely that agrees between the two libraries."""

import math
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import is_classifier, is_regressor
from sklearn.metrics import accuracy_score, mean_squared_error, r2_score
from sklearn.pipeline import Pipeline

from fastml._support.catalog import CATALOG, Level

TOLERANCE = {np.dtype(np.float32): 1e-4, np.dtype(np.float64): 1e-6}
TINY = float(np.finfo(float).tiny)
MAP_NEIGHBOURS = 10
# These reach the same optimum too, but are judged by the labels that they predict.
PREDICT_LABELS = {"linear_model", "svm"}


def answer(model: Any, X: Any, y: Any, queries: Any) -> Any:
    """Fit the model, and return the answer that people fit it for."""
    model.fit(X, y)
    last = last_step(model)
    for attribute in ("embedding_", "negative_outlier_factor_", "labels_"):
        if hasattr(last, attribute):
            return getattr(last, attribute)
    if is_classifier(model) or is_regressor(model) or hasattr(last, "support_vectors_"):
        return model.predict(queries)
    if hasattr(last, "mahalanobis"):
        return last.mahalanobis(_input_of_last_step(model, queries))
    for method in ("transform", "score_samples", "predict"):
        if hasattr(model, method):
            return getattr(model, method)(queries)
    if hasattr(last, "kneighbors"):
        return last.kneighbors()[0]  # the distances, since either of two tied neighbours is right
    raise TypeError(f"fastml.compare finds no answer to compare in a {type(last).__name__}.")


def last_step(model: Any) -> Any:
    """Look through a fitted search and a pipeline, to the estimator that gives their answer."""
    model = getattr(model, "best_estimator_", model)
    return last_step(model[-1]) if isinstance(model, Pipeline) else model


def measure_agreement(
    models: tuple[Any, Any], answers: tuple[Any, Any], names: set[str], X: Any, truth: Any
) -> tuple[float, str]:
    """Return the agreement, of which 1 is perfect, and what it measures.

    Ours comes first in both pairs. `names` are those of fastml's estimators that ran.
    """
    ours, theirs = map(last_step, models)
    entry = CATALOG.get(type(ours).__name__)
    if entry and entry.level is Level.SAME_OPTIMUM and entry.module not in PREDICT_LABELS:
        return objective(theirs) / objective(ours), "scikit-learn's objective over ours"
    if truth is not None and _only_quality_is_promised(names, truth, is_regressor(ours)):
        score = _accuracy if is_classifier(ours) else r2_score
        if (their_score := score(truth, answers[1])) > 0:
            our_score = score(truth, answers[0])
            return float(our_score / their_score), "score, relative to scikit-learn's"
        if is_regressor(ours):  # a ratio of negative scores would call the worse model better
            errors = [max(mean_squared_error(truth, found), TINY) for found in answers]
            return float(errors[1] / errors[0]), "scikit-learn's squared error over ours"
    if entry and entry.name == "TSNE":
        kept = _neighbours_kept(ours, _input_of_last_step(models[0], X), *answers)
        return kept[0] / kept[1], "neighbours kept, relative to scikit-learn's"
    return share_equal(*answers), "answers equal"


def _only_quality_is_promised(names: set[str], truth: Any, is_regression: bool) -> bool:
    entries = [CATALOG[name] for name in names if name in CATALOG]
    if any(entry.level is Level.SAME_QUALITY for entry in entries):
        return True
    # Sums of fractions are inexact, so rounding picks among a tree's equal splits.
    has_trees = any(e.module in ("tree", "ensemble") and "Regressor" in e.name for e in entries)
    return has_trees and is_regression and bool(np.any(np.asarray(truth, float) % 1))


def _accuracy(truth: Any, found: Any) -> float:
    """With several outputs, return the mean over them."""
    if np.ndim(found) == 1:
        return accuracy_score(truth, found)
    return share_equal(
        *(part.toarray() if sparse.issparse(part) else part for part in (found, truth))
    )


def objective(model: Any) -> float:
    """Return the positive number that the model's fit makes as small as it can."""
    if hasattr(model, "reconstruction_err_"):
        value = model.reconstruction_err_
    else:  # the determinant, as a mean variance so that it cannot overflow
        value = np.exp(np.linalg.slogdet(model.raw_covariance_)[1] / model.n_features_in_)
    return max(float(value), TINY)  # two exact fits are equally good


def share_equal(ours: Any, theirs: Any) -> float:
    """Return the share of values that are equal, up to rounding if they are floats."""
    if np.shape(ours) != np.shape(theirs):
        return 0.0
    if sparse.issparse(theirs):  # only where either has a value, so that neither is made dense
        filled = (abs(ours) + abs(theirs)).nonzero()
        if not filled[0].size:
            return 1.0
        ours, theirs = (sparse.csr_array(matrix)[filled] for matrix in (ours, theirs))
    ours, theirs = np.asarray(ours), np.asarray(theirs)
    if theirs.dtype == object:  # such as a frame of numbers and text
        return float(np.mean(list(map(_are_equal, ours.flat, theirs.flat))))
    tolerance = TOLERANCE.get(theirs.dtype)
    equal = np.isclose(ours, theirs, tolerance, tolerance, True) if tolerance else ours == theirs
    return float(np.mean(equal))


def _are_equal(ours: Any, theirs: Any) -> bool:
    if isinstance(ours, Real) and isinstance(theirs, Real):
        tolerance = TOLERANCE[np.dtype(np.float64)]
        is_close = math.isclose(ours, theirs, rel_tol=tolerance, abs_tol=tolerance)
        return is_close or (math.isnan(ours) and math.isnan(theirs))
    return str(ours) == str(theirs)  # as `pd.NA` equals nothing


def _input_of_last_step(model: Any, X: Any) -> Any:
    model = getattr(model, "best_estimator_", model)
    if not isinstance(model, Pipeline):
        return X
    return _input_of_last_step(model[-1], model[:-1].transform(X) if len(model) > 1 else X)


def _neighbours_kept(model: Any, X: Any, *maps: np.ndarray) -> list[float]:
    """For each map, count the pairs of near neighbours in X that it keeps as near neighbours."""
    from fastml.neighbors import NearestNeighbors

    k = min(MAP_NEIGHBOURS, len(maps[0]) - 1)
    search = NearestNeighbors(n_neighbors=k, metric=model.metric, metric_params=model.metric_params)
    before = search.fit(X).kneighbors_graph()
    after = (NearestNeighbors(n_neighbors=k).fit(points).kneighbors_graph() for points in maps)
    return [float(before.multiply(graph).sum()) for graph in after]
