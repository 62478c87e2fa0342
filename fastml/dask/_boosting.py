"""Histogram boosting: the in-memory grower, on histograms that the workers sum."""

import numbers
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils import assert_all_finite

from fastml._kernels.histogram.binning import MISSING
from fastml._support.memory import require_memory
from fastml._support.sklearn_compat.histogram import check_targets, forget_fallback
from fastml.dask._binned import add_scores, bin_chunk, count_rows, measure, outline_targets
from fastml.dask._chunks import Chunk, Chunks
from fastml.dask._columns import choose_edges, read_numbers
from fastml.dask._groups import refuse_warm_start
from fastml.dask._grower import RemoteGrower, grow_together
from fastml.dask._labels import labels_of, take_census
from fastml.dask._quantiles import joined
from fastml.dask._refusals import unsupported
from fastml.dask._tasks import call, compute, share
from fastml.ensemble._histogram.base import MOST_ROWS
from fastml.ensemble._histogram.buffers import bytes_needed
from fastml.ensemble._histogram.constraints import read_directions, read_limits, read_rules
from fastml.ensemble._histogram.fitting import Fit
from fastml.ensemble._histogram.layout import lay_out
from fastml.ensemble._histogram.trees import NO_TREES, Trees, join
from fastml.ensemble._histogram.units import units_for
from fastml.ensemble._histogram.verbose import Commentary
from fastml.ensemble._losses import Loss

# Up to so many leaves, all open ones keep their histograms, so that a pass can serve them all.
MOST_OPEN_LEAVES = 1024


def fit(model: Any, chunks: Chunks) -> None:
    commentary = Commentary(model)
    forget_fallback(model)
    refuse_warm_start(model)
    if chunks.n_rows > MOST_ROWS:
        raise ValueError(f"X may have at most 2^30 rows, but has {chunks.n_rows:,}.")
    model.do_early_stopping_ = model._stops_early(chunks.n_rows, False)
    if model.do_early_stopping_ and model.scoring != "loss":
        raise unsupported("early stopping by a scorer", "Use scoring='loss'.")
    model._is_weighted = chunks.weights is not None
    chunks = _read_classes(model, chunks) if is_classifier(model) else _read_targets(model, chunks)
    model._objective = tuple(model._choose_loss())
    model._draw_seeds()
    chunks = read_numbers(model, chunks)
    with commentary.binning(chunks.n_rows, "training"):
        model._edges, model._n_edges = choose_edges(model, chunks)
        fitting = _ChunkedFit(model, chunks, commentary)
    with model._report_fit(None, steps=int(model.max_iter)) as task:
        fitting.run(task)


def _read_classes(model: Any, chunks: Chunks) -> Chunks:
    census, factors = take_census(model, chunks), None
    model._encode_targets(census.classes_as_given, reset=True)
    if model.class_weight == "balanced":
        factors = chunks.n_rows / (len(census.classes) * census.counts)
    elif model.class_weight is not None:
        factors = model._listed_weights()
    return chunks.map(_number_classes, census.classes, factors)


def _number_classes(chunk: Chunk, classes: np.ndarray, factors: np.ndarray | None) -> Chunk:
    labels = labels_of(chunk, classes).numbers
    weights = chunk.weights if factors is None else factors[labels] * chunk.weights_or_ones()
    return chunk._replace(y=labels.astype(np.float64), weights=weights)


def _read_targets(model: Any, chunks: Chunks) -> Chunks:
    assert chunks.targets
    job = share(_find_range, type(model)())
    ranges = compute(*(call(job, task) for task in chunks.targets))
    model._encode_targets(np.concatenate(ranges), reset=True)
    return chunks.map(_as_numbers)


def _find_range(y: np.ndarray, blank: Any) -> np.ndarray:
    y = check_targets(y, estimator=blank).astype(np.float64)
    assert_all_finite(y, input_name="y")
    return np.array([y.min(), y.max()])


def _as_numbers(chunk: Chunk) -> Chunk:
    return chunk._replace(y=chunk.y.astype(np.float64).reshape(-1))


class _ChunkedFit(Fit):
    """Begins a model that has its bins, and adds rounds to it."""

    def __init__(self, model: Any, chunks: Chunks, commentary: Commentary) -> None:
        self._model, self._commentary, self._loss = model, commentary, Loss(*model._objective)
        n_classes = len(model.classes_) if is_classifier(model) else 0
        edges, held_share = (model._edges, model._n_edges), _held_share(model, chunks.n_rows)
        states = chunks.map(bin_chunk, edges, n_classes, held_share, model._random_seed)
        self._states = states.persisted()
        n_rows, *self._totals, n_missing = self._states.sum(count_rows)
        if not self._totals[0] > 0:
            raise ValueError("The weights of the training rows must add up to more than zero.")
        if held_share and not self._totals[1] > 0:
            raise ValueError("No row with weight was held out. Raise validation_fraction.")
        y, weights = joined(*self._states.collect(outline_targets, self._loss, n_classes))
        self._units = units_for(self._loss, y, weights, self._totals[0], n_rows)
        model._baseline, model._trees = self._loss.baseline(y, weights), tuple(NO_TREES)
        model.train_score_ = model.validation_score_ = np.empty(0)
        self._prepare_growers(n_rows, n_missing > 0)
        self._rounds, self._scores = [NO_TREES], {"train": [], "val": []}
        self._is_validated = bool(held_share)
        self._add_scores(model._baseline)

    def _prepare_growers(self, n_rows: int, has_missing: np.ndarray) -> None:
        model, n_outputs = self._model, self._loss.n_outputs
        is_categorical = np.isin(np.arange(model.n_features_in_), list(model._categories))
        directions, limits = read_directions(model, is_categorical), read_limits(model)
        one_row = np.where(has_missing, MISSING, 0).astype(np.uint8)[:, None]
        layout = lay_out(one_row, 1, model._n_edges + np.int64(1), is_categorical, directions)
        layout = layout._replace(n_rows=n_rows, bins=one_row[:, :0].copy())
        rules = read_rules(model, n_rows, directions, self._units)
        rules["best_first"] |= rules["max_leaves"] <= MOST_OPEN_LEAVES
        size = 2 * n_outputs * bytes_needed(layout, rules)
        require_memory(size, "Growing a round of trees", "Lower max_leaf_nodes or max_bins.")
        self._growers = [RemoteGrower(layout, rules, limits, k) for k in range(n_outputs)]
        self._members = layout.members

    def _grow_round(self, seed: tuple[int, int]) -> Trees:
        seeds = np.random.SeedSequence(seed).generate_state(len(self._growers))
        for grower, sizes, own_seed in zip(self._growers, self._sizes, seeds, strict=True):
            grower.begin(sizes, own_seed)
        grow_together(self._growers, self._states, self._members)
        if self._loss.has_kink:
            self._growers[0].search_steps(self._states, self._loss)
        trees = join([grower.tree() for grower in self._growers])
        self._units.restore(trees.nodes)
        self._add_scores(trees)
        return trees

    def _add_scores(self, scores: np.ndarray | Trees) -> None:
        states = self._states.map(add_scores, scores, self._loss, self._units).persisted()
        judged_by = self._loss if self._model.do_early_stopping_ else None
        self._sizes, self._losses = states.sum(measure, judged_by, n_bytes=16 * len(self._growers))
        self._states = states

    def _score(self) -> dict[str, float]:
        found = zip(self._scores, self._losses, self._totals, strict=False)
        return {name: -loss / total for name, loss, total in found if total}


def _held_share(model: Any, n_rows: int) -> float:
    size = model.validation_fraction
    if not model.do_early_stopping_ or size is None:
        return 0.0
    return int(size) / n_rows if isinstance(size, numbers.Integral) else float(size)
