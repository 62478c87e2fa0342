"""Real clusters on loopback, and data in awkward chunks."""

import contextlib
import os
from unittest import mock

import dask.array as da
import numpy as np
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import fastml.dask

N_ROWS = 900
UNEVEN = (0, 1, 299, 0, 17, 3, 180, 50, 50, 50, 50, 200, 0)
FEWER = (0, 1, 299, 17, 583)  # for fits of many passes, whose time goes with the chunks


@contextlib.contextmanager
def running_cluster(n_workers=2, threads_per_worker=1, **options):
    settings = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "processes": True}
    settings["scheduler_kwargs"] = {"dashboard": False}
    with (
        mock.patch.dict(os.environ),  # Dask would leave OMP_NUM_THREADS=1 for later tests
        LocalCluster(
            n_workers=n_workers, threads_per_worker=threads_per_worker, **settings, **options
        ) as cluster,
        Client(cluster) as client,
    ):
        yield client


def groups(n_features=5, n_classes=3, n_rows=N_ROWS, seed=0):
    """Return overlapping groups with correlated columns, sorted by class."""
    random = np.random.default_rng(seed)
    y = np.sort(random.integers(n_classes, size=n_rows))
    mixing = np.eye(n_features) + 0.3 * random.normal(size=(n_features, n_features))
    centres = 1.5 * random.normal(size=(n_classes, n_features))
    return random.normal(size=(n_rows, n_features)) @ mixing + centres[y], y


def some_weights(n_rows=N_ROWS):
    """A few are zero, and so are all of one uneven chunk."""
    weights = np.random.default_rng(1).integers(4, size=n_rows).astype(float)
    weights[300:317] = 0
    return weights


def chunked(values, lengths=UNEVEN):
    if values is None:
        return None
    return da.from_array(values, (lengths, *values.shape[1:]), asarray=False)


def fit_both_ways(model, X, y=None, weights=None, lengths=UNEVEN):
    """Return the model from chunks, and that from memory."""
    weighting = {} if weights is None else {"sample_weight": weights}
    lazy = chunked(X, lengths), chunked(y, 400), chunked(weights, 250)
    return fastml.dask.fit(clone(model), *lazy), clone(model).fit(X, y, **weighting)


def assert_same_attributes(ours, expected, tolerance=1e-9, but=()):
    names = {name for name in vars(expected) if name.endswith("_")} - {*but}
    assert {name for name in vars(ours) if name.endswith("_")} - {*but} == names
    for name in names:
        found, wanted = getattr(ours, name), getattr(expected, name)
        pairs = zip(found, wanted, strict=True) if isinstance(wanted, list) else [(found, wanted)]
        for own, other in pairs:
            own, other = np.asarray(own), np.asarray(other)
            assert (own.shape, own.dtype) == (other.shape, other.dtype), name
            if other.dtype.kind == "f":
                size = np.abs(other[np.isfinite(other)]).max(initial=0)
                assert_allclose(own, other, 0, tolerance * size, err_msg=name)
            else:
                assert_array_equal(own, other, err_msg=name)
