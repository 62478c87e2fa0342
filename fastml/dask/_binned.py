"""What the workers hold and compute during histogram boosting."""

from typing import Any, NamedTuple

import numpy as np

from fastml._kernels.histogram.binning import MISSING
from fastml._kernels.histogram.histogram import COLUMN_CELLS, STRIP_COLUMNS, TILE
from fastml._kernels.histogram.integers import CELL
from fastml._kernels.histogram.remote import add_rows
from fastml._kernels.primitives.padding import round_up
from fastml.dask._chunks import Chunk
from fastml.dask._quantiles import Sketch, sketch
from fastml.ensemble._histogram.bins import Bins
from fastml.ensemble._histogram.buffers import SPARE
from fastml.ensemble._histogram.trees import Trees
from fastml.ensemble._histogram.units import Units
from fastml.ensemble._losses import Loss


class Part(NamedTuple):
    """A chunk's rows for training, or those for validation."""

    bins: np.ndarray  # (features, padded rows)
    y: np.ndarray
    weights: np.ndarray | None
    raw: np.ndarray  # (outputs, rows) scores so far

    @property
    def total(self) -> float:
        return float(len(self.y) if self.weights is None else self.weights.sum())

    def summed_loss(self, loss: Loss) -> float:
        return loss.mean(self.y, self.raw, self.weights) * self.total if self.total else 0.0


class Binned(NamedTuple):
    """A chunk before one round. Nothing writes to it, so Dask can always compute it again."""

    train: Part
    validation: Part
    pairs: np.ndarray  # (outputs, rows, 2) the training rows' gradients and hessians


class Query(NamedTuple):
    """Asks for the cells of some leaves. Their values number them from 1, and all others are 0."""

    output: int
    tree: Trees
    n_leaves: int
    rules: np.ndarray


def bin_chunk(chunk: Chunk, edges: tuple, n_classes: int, held_share: float, seed: int) -> Binned:
    """A row of each class stays for training, so that no class is held out whole."""
    is_held = np.random.default_rng([seed, chunk.number]).random(len(chunk.y)) < held_share
    if n_classes and held_share:
        is_held[np.unique(chunk.y, return_index=True)[1]] = False
    binning = Bins(*edges)

    def part(rows: np.ndarray) -> Part:
        weights = None if chunk.weights is None else chunk.weights[rows]
        return Part(binning.assign(chunk.X, rows), chunk.y[rows], weights, np.empty(0))

    return Binned(part(np.flatnonzero(~is_held)), part(np.flatnonzero(is_held)), np.empty(0))


def count_rows(state: Binned) -> tuple[Any, ...]:
    """Return the training rows, their weight, that of the others, and the missing values."""
    train = state.train
    n_missing = np.count_nonzero(train.bins[:, : len(train.y)] == MISSING, axis=1)
    return len(train.y), train.total, state.validation.total, n_missing


def outline_targets(state: Binned, loss: Loss, n_classes: int) -> Sketch:
    """Return a few weighted targets that have the baseline and the range of the training rows'."""
    y, weights = state.train.y, state.train.weights
    weights = np.ones(len(y)) if weights is None else weights
    y, weights = y[weights > 0], weights[weights > 0]
    if n_classes:
        totals = np.bincount(y.astype(np.intp), weights, n_classes)
        return Sketch(np.arange(n_classes, dtype=float), totals)
    if loss.has_kink or not len(y):
        return sketch(y, weights)
    mean, total = np.average(y, weights=weights), weights.sum()
    high_share = np.clip((mean - y.min()) / (np.ptp(y) or 1), 0, 1)
    return Sketch(np.array([y.min(), y.max()]), total * np.array([1 - high_share, high_share]))


def add_scores(state: Binned, scores: np.ndarray | Trees, loss: Loss, units: Units) -> Binned:
    """Return the state after the baseline, or after a round of trees."""

    def scored(part: Part) -> Part:
        if not isinstance(scores, Trees):
            return part._replace(raw=scores[:, None].repeat(len(part.y), axis=1))
        scores.add_binned(part.bins, raw := part.raw.copy())
        return part._replace(raw=raw)

    train = scored(state.train)
    pairs = np.empty((*train.raw.shape, 2), np.float32)
    units.gradient_pairs(loss, train.y, train.raw, train.weights, pairs)
    return Binned(train, scored(state.validation), pairs)


def measure(state: Binned, loss: Loss | None) -> tuple[np.ndarray, np.ndarray]:
    """Return the sums of absolute gradients and hessians, and with a loss its two sums."""
    sizes = [abs(state.pairs[..., field]).sum(axis=1, dtype=np.float64) for field in range(2)]
    losses = [part.summed_loss(loss) for part in state[:2]] if loss else []
    return np.column_stack(sizes), np.array(losses)


def cells_shape(members: np.ndarray) -> tuple[int, int]:
    """Return the shape of one leaf's cells, which are of int64."""
    return round_up(len(members), STRIP_COLUMNS), CELL * COLUMN_CELLS


def sum_cells(state: Binned, queries: list[Query], members: np.ndarray) -> np.ndarray:
    """Return the cells of the leaves that are asked for, one query after another."""
    cells = np.zeros((sum(query.n_leaves for query in queries), *cells_shape(members)), np.int64)
    pairs, terms = np.zeros(2 * TILE + SPARE, np.float32), np.empty(CELL * TILE + SPARE, np.int64)
    unfilled = iter(cells)
    for query in queries:
        words = state.pairs[query.output].view(np.uint64)[:, 0]
        for rows in _rows_by_leaf(state.train, query):
            own = next(unfilled)
            for first in range(0, len(rows), TILE):
                tile = rows[first : first + TILE]
                pairs.view(np.uint64)[: len(tile)] = words[tile]
                add_rows(state.train.bins, members, tile, pairs, query.rules, terms, own)
    return cells


def sketch_residuals(state: Binned, query: Query) -> list[Sketch]:
    train = state.train
    residuals = train.y - train.raw[0]
    weights = np.ones(len(residuals)) if train.weights is None else train.weights
    return [sketch(residuals[rows], weights[rows]) for rows in _rows_by_leaf(train, query)]


def _rows_by_leaf(part: Part, query: Query) -> list[np.ndarray]:
    values = np.zeros((1, len(part.y)))
    query.tree.add_binned(part.bins, values)
    numbers = values[0].astype(np.min_scalar_type(query.n_leaves))  # sorted by radix
    rows = np.flatnonzero(numbers != 0)
    ends = np.bincount(numbers[rows], minlength=query.n_leaves + 1).cumsum()
    return np.split(rows[numbers[rows].argsort(kind="stable")].astype(np.uint32), ends[1:-1])
