"""A Barnes-Hut map under `device="cuda"`. Importing this needs numba-cuda."""

import math

import numpy as np

from fastml._cuda.tsne import CardPoints
from fastml._kernels.manifold.graph import Graph
from fastml._kernels.manifold.step import LEAST_NORMALISER, Pace
from fastml.manifold._barnes_hut import sort_points
from fastml.manifold._forces import Map, Step


class CardMap(Map):
    def __init__(self, embedding: np.ndarray, affinities: Graph, angle: float) -> None:
        self.n_points, self.n_components = embedding.shape
        self._points = CardPoints(embedding, affinities, angle, sort_points)

    def embedding(self) -> np.ndarray:
        return self._points.embedding()

    def advance(self, pace: Pace, n_steps: int) -> Step:
        for _ in range(n_steps):
            normaliser = max(self._points.update_forces(), LEAST_NORMALISER)
            self._points.move(pace._replace(push_scale=pace.push_scale / normaliser))
            if not math.isfinite(normaliser):
                break
        return Step(normaliser, self._points.gradient_norm())

    def divergence(self) -> float:
        return self._points.divergence()
