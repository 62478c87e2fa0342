"""Support vector machines: dense and compressed rows, with working sets and a cache."""

from collections.abc import Callable

import numpy as np

from fastml.svm import SVC


def _fit_and_predict() -> None:
    X = np.random.default_rng(0).normal(size=(600, 400)).clip(1, None) - 1
    for kernel, rows in (("rbf", X), ("linear", X), ("rbf", X[:, :2])):
        SVC(kernel=kernel).fit(rows, np.arange(len(X)) % 2).predict(rows)


def _fit_small_pairs() -> None:
    SVC().fit(np.eye(10), np.arange(10) % 5)


JOBS: list[Callable[[], object]] = [_fit_and_predict, _fit_small_pairs]
