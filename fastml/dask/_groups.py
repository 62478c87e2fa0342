"""Fitting groups of trees on the workers, each to rows that it draws from all chunks."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fastml.dask._chunks import Chunks, capacity
from fastml.dask._fit import unsupported
from fastml.dask._sampling import Sample, draw_sample
from fastml.dask._tasks import call, compute, share

SAMPLED_ROWS, SAMPLED_VALUES = 10**6, 2**26


def usual_sample_size(chunks: Chunks) -> int:
    return max(min(SAMPLED_ROWS, SAMPLED_VALUES // chunks.n_features), 1)


def refuse_warm_start(model: Any) -> None:
    if model.warm_start and "_trees" in vars(model):
        raise unsupported("adding trees by warm_start", "Fit a clone with all the trees.")


def fit_groups(
    model: Any,
    groups: list[Any],
    chunks: Chunks,
    size: int,
    random: np.random.RandomState,
    fit: Callable[..., Any],
    *arguments: Any,
) -> list[Any]:
    """Return `fit(group, sample, *arguments)` for each group, on samples of up to `size` rows."""
    seeds, wave = random.randint(2**31, size=len(groups)), capacity().threads
    chunks, job = chunks.as_floats(model, accept_sparse=True), share(_fit_one, fit, arguments)
    fitted: list[Any] = []
    # No more samples are drawn than can be used at once, as the others would wait in memory.
    with model._report_fit(None, steps=-(-len(groups) // wave)) as progress:
        for first in range(0, len(groups), wave):
            pairs = zip(groups[first : first + wave], seeds[first:], strict=False)
            with progress.subtask("trees"):
                tasks = [
                    call(job, [group], draw_sample(chunks, size, seed)) for group, seed in pairs
                ]
                fitted += compute(*tasks)
    return fitted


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
