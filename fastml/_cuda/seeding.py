"""Greedy k-means++ on the card, with the random draws of `cluster/_seeding.py`."""

import numpy as np

from fastml._cuda.card import empty, launch, upload
from fastml._cuda.kmeans import CardRows
from fastml._kernels.cuda import Array
from fastml._kernels.cuda.columns import take_rows
from fastml._kernels.cuda.kmeans import find_rows, sum_potentials, try_candidates

# The host draws a chunk of rows from their totals, and the card a row within it.
CHUNK_ROWS = 1024


def spread_rows(
    rows: CardRows, n_clusters: int, random_state: np.random.RandomState, chances: np.ndarray
) -> np.ndarray:
    """Return the numbers of the rows that seed the clusters. `chances` pick the first."""
    n_trials = 2 + int(np.log(n_clusters))
    chosen = np.empty(n_clusters, np.intp)
    search = _Search(rows, n_trials)
    first = random_state.choice(rows.n_rows, p=chances)
    chosen[0] = search.keep_best(upload(np.full(n_trials, first), np.int64))
    for step, draws in enumerate(random_state.uniform(size=(n_clusters - 1, n_trials)), 1):
        chosen[step] = search.keep_best(search.draw(draws))
    return chosen


class _Search:
    _potential_before: np.ndarray  # each chunk, and last of all rows

    def __init__(self, rows: CardRows, n_trials: int) -> None:
        self._rows, self._winner = rows, -1
        self._candidates = empty((rows.n_features, n_trials))
        self._closest = empty((n_trials, rows.n_rows))
        self._potentials = empty((n_trials, -(-rows.n_rows // CHUNK_ROWS)))

    def draw(self, draws: np.ndarray) -> Array:
        """Turn uniform numbers into rows, each as likely as its share of the potential."""
        depths = draws * self._potential_before[-1]
        chunks = self._potential_before[1:-1].searchsorted(depths)
        places = upload(chunks, np.int64), upload(depths - self._potential_before[chunks])
        drawn, closest = empty(len(draws), np.int64), self._closest[self._winner]
        launch(find_rows, len(draws), closest, self._rows.weights, CHUNK_ROWS, *places, drawn)
        return drawn

    def keep_best(self, numbers: Array) -> int:
        """Make the row that leaves the least potential a centre, and return its number."""
        rows, closest, totals = self._rows, self._closest, self._potentials
        launch(take_rows, len(numbers), rows.columns, numbers, self._candidates)
        launch(try_candidates, rows.n_rows, rows.columns, self._candidates, self._winner, closest)
        launch(sum_potentials, totals.size, closest, rows.weights, CHUNK_ROWS, totals)
        potentials = totals.copy_to_host()
        self._winner = int(potentials.sum(axis=1).argmin())
        self._potential_before = np.r_[0, potentials[self._winner].cumsum()]
        return int(numbers.copy_to_host()[self._winner])
