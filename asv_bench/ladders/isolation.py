"""The path lengths of 40,000 rows of 10 features, in an isolation forest of 100 trees."""

import numba
import numpy as np
from numpy.testing import assert_allclose

from fastml._kernels.isolation.growth import LEAF
from fastml.ensemble import IsolationForest
from fastml.ensemble._isolation.scoring import sweep_rows, walk_rows
from fastml.ensemble._isolation.trees import roots_of, typical_path_length
from ladders import Step
from tests.reference import isolation as twin


@numba.njit
def walk_with_branches(nodes, roots, lengths, X):
    sums = np.zeros(len(X))
    for root in roots:
        for row in range(len(X)):
            at = root
            while nodes[at].feature != LEAF:
                if X[row, nodes[at].feature] <= nodes[at].threshold:
                    at += 1
                else:
                    at = root + nodes[at].right
            sums[row] += lengths[at]
    return sums / len(roots)


def steps():
    X = np.random.default_rng(0).normal(size=(40_000, 10)).astype(np.float32)
    model = IsolationForest(random_state=0).fit(X)
    nodes, roots = model._nodes, roots_of(model._trees)
    trees, lengths = (
        np.split(nodes, roots[1:]),
        nodes["depth"] + typical_path_length(nodes["n_rows"]),
    )

    def mean(excess):
        return excess / len(trees) + typical_path_length(model.max_samples_)

    return [
        Step("NumPy, a level at a time", lambda: twin.mean_path_lengths(trees, X)),
        Step("A compiled walk", lambda: walk_with_branches(nodes, roots, lengths, X)),
        Step("Eight trees at once, no branch", lambda: mean(walk_rows(model._maze, X))),
        Step("Every split on vectors of rows", lambda: mean(sweep_rows(model._sweep, X))),
        Step("Two threads", lambda: mean(sweep_rows(model._sweep, X)), threads=2),
    ]


def check(first, other):
    assert_allclose(other, first, rtol=1e-12)
