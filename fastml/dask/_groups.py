"""Fitting groups of trees on the workers, each to rows that it draws from all chunks."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from sklearn.base import clone

from fastml.dask._chunks import Chunks, capacity
from fastml.dask._refusals import unsupported
from fastml.dask._sampling import Sample, draw_sample
from fastml.dask._tasks import call, compute, share

SAMPLED_ROWS, SAMPLED_VALUES = 10**6, 2**26


def usual_sample_size(values_per_row: float) -> int:
    return max(min(SAMPLED_ROWS, int(SAMPLED_VALUES // values_per_row)), 1)


def choose_sample_size(chunks: Chunks, fewest_rows: int) -> int:
    """Return how many rows a group draws. A worker must hold them twice, to join their pieces."""
    values_per_row = max(chunks.count_values() / chunks.n_rows, 1)
    size = max(usual_sample_size(values_per_row), fewest_rows)
    n_rows, limit = min(size, chunks.n_rows), capacity().memory_of_one
    if (n_bytes := 2 * n_rows * values_per_row * chunks.dtype.itemsize) > limit:
        advice = "Lower max_samples." if size == fewest_rows else "Give each worker more."
        raise MemoryError(
            f"A sample of {n_rows:,} rows needs {n_bytes / 1e9:,.1f} GB of memory, and the largest "
            f"worker has {limit / 1e9:,.1f} GB. {advice}"
        )
    return size


def refuse_warm_start(model: Any) -> None:
    if model.warm_start and "_trees" in vars(model):
        raise unsupported("adding trees by warm_start", "Fit a clone with all the trees.")


def clone_for_workers(model: Any) -> Any:
    """The callbacks stay with the client, and the threads are the worker's to give."""
    return clone(model).set_callbacks().set_params(n_jobs=None)


@contextlib.contextmanager
def fitted_groups(
    model: Any,
    groups: list[Any],
    chunks: Chunks,
    size: int,
    random: np.random.RandomState,
    fit: Callable[..., Any],
    *arguments: Any,
) -> Iterator[list[Any]]:
    """Give `fit(group, sample, *arguments)` for each group, on samples of up to `size` rows.

    Complete the model inside the block, as callbacks see it when that ends.
    """
    seeds, wave = random.randint(2**31, size=len(groups)), capacity().threads
    chunks, job = chunks.as_floats(model, accept_sparse=True), share(_fit_one, fit, arguments)
    fitted: list[Any] = []
    # No more samples are drawn than can be used at once, as the others would wait in memory.
    with model._report_fit(None, steps=-(-len(groups) // wave)) as progress:
        for first in range(0, len(groups), wave):
            pairs = zip(groups[first : first + wave], seeds[first:], strict=False)
            with progress.subtask("trees") as step:
                tasks = [
                    call(job, [group], draw_sample(chunks, size, seed)) for group, seed in pairs
                ]
                fitted += compute(*tasks)
            if step.stop_requested:
                break
        yield fitted


def _fit_one(group: list[Any], sample: Sample, fit: Callable[..., Any], arguments: Any) -> Any:
    return fit(group[0], sample, *arguments)


def adopt(model: Any, group: Any) -> None:
    """Give the model a fitted group's state, in place of that of any earlier fit."""
    own = {*model.get_params(deep=False), "feature_names_in_"}
    for name in [name for name in vars(model) if name.endswith("_") or name == "_training_data"]:
        if name not in own:
            delattr(model, name)
    vars(model).update({name: value for name, value in vars(group).items() if name not in own})
    model._lazy = {}
