"""The classes of 30,000 rows of 20 features, by a forest of 100 trees grown on 5,000."""

import numba
import numpy as np
from numpy.testing import assert_array_equal
from sklearn.datasets import make_classification

from fastml.ensemble import RandomForestClassifier
from fastml.tree._nodes import Nodes
from ladders import Step
from tests.reference import forest as twin


@numba.njit
def add_shares(children, feature, threshold, value, X, sums):
    for row in range(len(X)):
        at = 0
        while children[at, 0] >= 0:
            at = children[at, 0] if X[row, feature[at]] <= threshold[at] else children[at, 1]
        for label in range(sums.shape[1]):
            sums[row, label] += value[at, 0, label]


def steps():
    X, y = make_classification(35_000, 20, n_informative=10, random_state=0)
    model = RandomForestClassifier(random_state=0).fit(X[:5000], y[:5000])
    trees, X = [Nodes(**tree._nodes) for tree in model.estimators_], X[5000:].astype(np.float32)

    def walk():
        sums = np.zeros((len(X), 2))
        for tree in trees:
            add_shares(*tree[:3], tree.value, X, sums)
        return sums.argmax(axis=1)

    return [
        Step("NumPy, a level at a time", lambda: twin.mean_shares(trees, X).argmax(axis=1)),
        Step("A compiled walk", walk),
        Step("Packed trees, eight walkers", lambda: model.predict_proba(X).argmax(axis=1)),
        Step("Stop when the vote is decided", lambda: model.predict(X)),
        Step("Two threads", lambda: model.predict(X), threads=2),
    ]


def check(first, other):
    assert_array_equal(other, first)
