"""Timing one cell in both libraries."""

import dataclasses
import importlib
import time

from threadpoolctl import threadpool_limits

import fastml
from fastml._commands.compare.agreement import answer
from sweep.data import load

FIRST_ROWS, STEP = 400, 3
MOST_REPEATS, SECONDS_OF_REPEATS = 7, 0.3


def measure(cell, budget):
    """Return the cell's record. Its rows shrink until scikit-learn takes about `budget` seconds."""
    trial = dataclasses.replace(cell, rows=min(cell.rows, _fewest_rows(cell)))
    while True:
        data = load(trial)
        theirs = [_seconds("sklearn", trial, data)]
        affordable = trial.rows * min((budget / theirs[0]) ** (1 / cell.growth), STEP**2)
        if trial.rows == cell.rows or affordable < STEP**0.5 * trial.rows:
            break
        trial = dataclasses.replace(cell, rows=min(cell.rows, int(affordable)))
    return compare(trial, data, theirs)


def compare(cell, data, theirs=()):
    """Return the record of a cell at its size. `theirs` has scikit-learn's times so far."""
    first = _seconds("fastml", cell, data)  # which may compile
    times = {"fastml": [], "sklearn": list(theirs)}
    for library, seconds in times.items():
        while len(seconds) < MOST_REPEATS and sum(seconds) < SECONDS_OF_REPEATS:
            seconds.append(_seconds(library, cell, data))
    ours, theirs = min(first, *times["fastml"]), min(times["sklearn"])
    return dataclasses.asdict(cell) | {"sklearn": theirs, "fastml": ours, "speedup": theirs / ours}


def _fewest_rows(cell):
    needs_full_rank = cell.estimator.startswith("covariance") or "Quadratic" in cell.estimator
    return max(FIRST_ROWS, 20 * cell.features * needs_full_rank)


def model_of(library, cell):
    module, name = cell.estimator.split(".")
    model = getattr(importlib.import_module(f"{library}.{module}"), name)(**cell.parameters)
    settings = {"random_state": 0, "n_jobs": 1 if cell.one_thread else -1}
    if name in ("LogisticRegression", "MDS"):  # where it is deprecated, or changes the seeds
        del settings["n_jobs"]
    return model.set_params(**{k: v for k, v in settings.items() if k in model.get_params()})


def _seconds(library, cell, data):
    model, limit = model_of(library, cell), 1 if cell.one_thread else None
    with threadpool_limits(limit), fastml.config_context(n_threads=limit):
        start = time.perf_counter()
        answer(model, *data)
        return time.perf_counter() - start
