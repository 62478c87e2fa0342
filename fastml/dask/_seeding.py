"""Initial centres for k-means in a few passes, where k-means++ would take one for each cluster.

Each round draws many candidates, each row by its squared distance to the earlier ones. The
candidates, weighted by the rows nearest to them, are then clustered in memory. (Bahmani, Moseley,
Vattani, Kumar and Vassilvitskii, Scalable K-Means++, 2012.)
"""

from typing import Any, NamedTuple

import numpy as np

from fastml._support.moments import dense
from fastml.cluster import KMeans
from fastml.cluster._rows import Rows, as_rows
from fastml.dask._chunks import Chunk, Chunks, stack_rows

ROUNDS, CANDIDATES_PER_CLUSTER, RUNS_ON_CANDIDATES = 5, 2, 3


class _Lots(NamedTuple):
    """Rows with random keys, lowest first."""

    keys: np.ndarray
    rows: Any
    most: int


def random_rows(chunks: Chunks, count: int, random_state: np.random.RandomState) -> np.ndarray:
    """Draw distinct rows by their weights."""
    rows = chunks.reduce(_draw, _lowest_keys, [], count, random_state.randint(2**31)).rows
    if rows.shape[0] < count:
        raise ValueError(f"Only {rows.shape[0]} rows have any weight, but {count} are needed.")
    return dense(rows)


def spread_centres(chunks: Chunks, count: int, random_state: np.random.RandomState) -> np.ndarray:
    seed, rounds = random_state.randint(2**31), list[Any]()
    for size in 1, *[CANDIDATES_PER_CLUSTER * count] * ROUNDS:
        n_bytes = 8 * size * chunks.n_features
        drawn = chunks.reduce(_draw, _lowest_keys, rounds, size, seed, n_bytes=n_bytes).rows
        if not drawn.shape[0]:
            break  # every row is a candidate
        rounds = [*rounds, drawn]
    weights = chunks.sum(_weigh_candidates, rounds, seed)
    candidates, weights = stack_rows(rounds)[weights > 0], weights[weights > 0]
    if len(weights) <= count:
        return np.resize(dense(candidates), (count, chunks.n_features))
    model = KMeans(count, n_init=RUNS_ON_CANDIDATES, random_state=random_state)
    return model.fit(candidates, sample_weight=weights).cluster_centers_


def rows_of(chunk: Chunk) -> Rows:
    """The sketch that this builds on first use then serves every pass."""
    return chunk.memo.setdefault("rows", as_rows(chunk.X))


def _draw(chunk: Chunk, rounds: list[Any], count: int, seed: int) -> _Lots:
    """The lowest of exponential keys over weights are a draw without replacement.

    (Efraimidis and Spirakis, Weighted Random Sampling with a Reservoir, 2006.)
    """
    odds = chunk.weights_or_ones()
    if rounds:
        odds = odds * _nearest_candidates(chunk, rounds, seed)[0]
    random = np.random.default_rng([seed, len(rounds), chunk.number])
    with np.errstate(divide="ignore", over="ignore"):
        keys = random.standard_exponential(len(odds)) * (1 / odds)
    lowest = keys.argpartition(min(count, len(keys)) - 1)[:count]
    lowest = lowest[keys[lowest].argsort()][: np.count_nonzero(odds)]
    return _Lots(keys[lowest], chunk.X[lowest], count)


def _lowest_keys(a: _Lots, b: _Lots) -> _Lots:
    keys = np.concatenate([a.keys, b.keys])
    lowest = keys.argsort(kind="stable")[: a.most]
    return _Lots(keys[lowest], stack_rows([a.rows, b.rows])[lowest], a.most)


def _weigh_candidates(chunk: Chunk, rounds: list[Any], seed: int) -> np.ndarray:
    nearest = _nearest_candidates(chunk, rounds, seed)[1]
    del chunk.memo[f"seeding {seed}"]
    return np.bincount(nearest, chunk.weights_or_ones(), sum(drawn.shape[0] for drawn in rounds))


def _nearest_candidates(chunk: Chunk, rounds: list[Any], seed: int) -> tuple[np.ndarray, ...]:
    """Return each row's squared distance to its nearest candidate, and that one's number."""
    rows, name = rows_of(chunk), f"seeding {seed}"
    fresh = 0, np.full(rows.n_rows, np.inf), np.zeros(rows.n_rows, np.int32)
    n_seen, least, nearest = chunk.memo.pop(name, fresh)
    firsts = np.cumsum([0, *(drawn.shape[0] for drawn in rounds)], dtype=np.int32)
    for drawn, first in zip(rounds[n_seen:], firsts[n_seen:], strict=False):
        candidates = np.array(dense(drawn), np.float64, order="C")
        assignment = rows.new_assignment(len(candidates))
        rows.assign(candidates, assignment, rows.n_rows)
        distances = rows.own_distances(candidates, assignment.labels)
        nearest = np.where(distances < least, first + assignment.labels, nearest)
        least = np.minimum(distances, least)
    chunk.memo[name] = len(rounds), least, nearest
    return least, nearest
