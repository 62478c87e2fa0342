"""The columns of histogram boosting: their categories and their bins, from all chunks alike."""

import copy
from typing import Any

import numpy as np

from fastml._support.categories import Categories, as_table, factorize, find_categorical, in_order
from fastml._support.sklearn_compat import take
from fastml.dask._chunks import Chunk, Chunks
from fastml.dask._groups import usual_sample_size
from fastml.dask._sampling import Sample, draw_sample
from fastml.dask._tasks import call, compute, share
from fastml.ensemble._histogram.bins import MOST_SAMPLED_ROWS, find_edges
from fastml.ensemble._histogram.columns import check_cardinality, read_columns


def read_numbers(model: Any, chunks: Chunks) -> Chunks:
    """Give the model its categories, and return chunks that hold their numbers."""
    reader = type(model)(max_bins=model.max_bins)
    chunks.record_features(reader)
    table = chunks.outline[:1] if chunks.header is None else chunks.header
    model.is_categorical_ = find_categorical(table, model.categorical_features)
    reader.is_categorical_, model._categories = model.is_categorical_, {}
    if model.is_categorical_ is not None:
        model._categories = chunks.reduce(_find_categories, _unite, copy.copy(reader))
        check_cardinality(model, model._categories)
    return chunks.map(_encode, reader, model._codes)


def choose_edges(model: Any, chunks: Chunks) -> tuple[np.ndarray, np.ndarray]:
    """As in memory, they come from a sample of many rows. A worker holds it."""
    size, seed = min(MOST_SAMPLED_ROWS, usual_sample_size(chunks.n_features)), model._random_seed
    n_categories = {j: len(categories) for j, categories in model._categories.items()}
    job = share(_find_edges, n_categories, model.max_bins, seed)
    return compute(call(job, draw_sample(chunks, size, seed)))[0]


def _find_categories(chunk: Chunk, reader: Any) -> Categories:
    X, columns = as_table(chunk.X), np.flatnonzero(reader.is_categorical_).tolist()
    categories = {j: in_order(factorize(take(X, j, axis=1))[0]) for j in columns}
    check_cardinality(reader, categories)
    return categories


def _unite(first: Categories, second: Categories) -> Categories:
    return {j: in_order(list({*first[j], *second[j]})) for j in first}


def _encode(chunk: Chunk, reader: Any, codes: Any) -> Chunk:
    return chunk._replace(X=read_columns(reader, chunk.X, codes))


def _find_edges(sample: Sample, *arguments: Any) -> tuple[np.ndarray, np.ndarray]:
    return find_edges(sample.X, None, sample.weights, *arguments)
