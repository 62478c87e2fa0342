"""The forces on a finished map of the 1,797 digits, ten times over."""

import numba
import numpy as np
from sklearn.datasets import load_digits

import fastml
from fastml._kernels.manifold.student import whole_groups
from fastml.manifold import TSNE
from fastml.manifold._affinities import neighbor_affinities
from fastml.manifold._barnes_hut import BarnesHutMap
from fastml.manifold._descent import STANDING_STILL
from fastml.manifold._forces import ExactMap
from ladders import Step
from tests.reference import manifold as twin

REPEATS = 10


@numba.njit(error_model="numpy")
def by_loop(P, Y):
    pull, push, normaliser = np.empty_like(Y), np.empty_like(Y), -float(len(Y))
    for i in range(len(Y)):
        pull_x = pull_y = push_x = push_y = 0.0
        for j in range(len(Y)):
            x, y = Y[i, 0] - Y[j, 0], Y[i, 1] - Y[j, 1]
            q = 1 / (1 + x * x + y * y)
            pull_x, pull_y = pull_x + P[i, j] * q * x, pull_y + P[i, j] * q * y
            push_x, push_y = push_x + q * q * x, push_y + q * q * y
            normaliser += q
        pull[i], push[i] = (pull_x, pull_y), (push_x, push_y)
    return pull, push, normaliser


def steps():
    X = load_digits().data
    Y, n = TSNE(random_state=0).fit_transform(X), len(X)
    graph, _ = neighbor_affinities(X, "euclidean", None, 30.0, 0)
    padded = np.zeros((n, whole_groups(n)), np.float32)
    for row, start, stop in zip(padded, graph.starts, graph.stops, strict=True):
        row[graph.neighbors[start:stop]] = graph.affinities[start:stop]
    P = padded[:, :n].astype(float)

    def repeat(forces):
        return lambda: [forces(P, Y.astype(float)) for _ in range(REPEATS)][-1]

    def stand_still(points, rows):
        def run():
            step = points.advance(STANDING_STILL, REPEATS)
            return points.motion.pull.T[rows], points.motion.push.T[rows], step.normaliser

        return run

    def by_tree(n_threads):
        with fastml.config_context(n_threads=n_threads):
            points = BarnesHutMap(Y, graph, angle=0.5)
        return stand_still(points, points._rank)

    return [
        Step("The twin", repeat(twin.forces)),
        Step("A compiled loop", repeat(by_loop)),
        Step("Vectors of float32", stand_still(ExactMap(Y, padded), np.arange(n))),
        Step("Edges, and a tree", by_tree(1)),
        Step("Two threads", by_tree(2), threads=2),
    ]


def check(first, other):
    """The tree approximates the push and Z."""
    for exact, found, tolerance in zip(first, other, [1e-5, 0.02, 0.01], strict=True):
        assert np.linalg.norm(found - exact) < tolerance * np.linalg.norm(exact)
