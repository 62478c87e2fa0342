"""Logistic regression: the labels, weights and offsets of all chunks, and then a solver."""

from typing import Any

import numpy as np
from scipy import sparse

from fastml._support.sklearn_compat.linear import read_regularisation, route_to_callbacks
from fastml.dask._chunks import Chunk, Chunks
from fastml.dask._labels import labels_of, take_census
from fastml.dask._moments import merged_class_moments
from fastml.dask._problem import ChunkedDesign, ChunkedProblem, choose_solver
from fastml.linear_model._reporting import report_fit
from fastml.linear_model._solvers.design import L1_OFFSET, SMOOTH_OFFSET
from fastml.linear_model._solvers.examples import require_two_classes, weigh_classes
from fastml.linear_model._solvers.fitting import require_room, run_solver


def fit(model: Any, chunks: Chunks) -> None:
    regularisation, census = read_regularisation(model, chunks.outline), take_census(model, chunks)
    require_two_classes(census.classes)
    model.classes_ = census.classes_as_given
    plan = model._plan(regularisation, chunks.outline)
    require_room(type(model).__name__, plan.n_outputs, 0, chunks.n_features)
    factors = weigh_classes(model.class_weight, census.classes, census.classes, census.totals)
    if not 0 < (total := float(factors @ census.totals)) < np.inf:
        raise ValueError(f"The sample and class weights must have a positive sum, not {total}.")
    rows = chunks.as_floats(model, accept_sparse=True).map(_weigh, census.classes, factors / total)
    rows = rows.kept_if_small()

    moments, origin = merged_class_moments(rows), np.zeros(chunks.n_features)
    spreads_allowed = L1_OFFSET if plan.penalty.l1 else SMOOTH_OFFSET
    is_far = moments.means[0] ** 2 > spreads_allowed**2 * moments.variances[0]
    if is_far.any() and plan.penalty.bias == np.inf:
        origin[is_far] = moments.means[0, is_far].astype(rows.dtype)
        rows = rows.map(_shift, origin).kept_if_small()
    design = ChunkedDesign(rows, moments, origin, rows.count_values())
    problem = ChunkedProblem(design, plan.kind, plan.n_outputs, plan.penalty.over(total))
    with report_fit(model, None, None, route_to_callbacks(model, None, {})) as task:
        count = run_solver(model, problem, choose_solver(problem), task, plan.dtype, plan.start)
        model.n_iter_ = np.array([count], np.int32)


def _weigh(chunk: Chunk, classes: np.ndarray, factors: np.ndarray) -> Chunk:
    labels = labels_of(chunk, classes).numbers
    return chunk._replace(y=labels, weights=factors[labels] * chunk.weights_or_ones())


def _shift(chunk: Chunk, origin: np.ndarray) -> Chunk:
    """A sparse column whose mean outweighs its spread is at least half full already."""
    X, shift = chunk.X, origin[None].astype(chunk.X.dtype)
    if sparse.issparse(X):
        shift = sparse.csr_array(np.ones((X.shape[0], 1), X.dtype)) @ sparse.csr_array(shift)
    return chunk._replace(X=X - shift)
