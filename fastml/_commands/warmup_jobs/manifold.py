"""t-SNE: Barnes-Hut on a plane and in space, and the exact method, which has one variant."""

from collections.abc import Callable
from functools import partial

import numpy as np

from fastml.manifold import TSNE


def embed(method: str, n_components: int) -> None:
    X = np.random.default_rng(0).normal(size=(40, 3))
    TSNE(n_components, method=method, perplexity=5, max_iter=250).fit(X)


JOBS: list[Callable[[], object]] = [
    partial(embed, "barnes_hut", 2),
    partial(embed, "barnes_hut", 3),
    partial(embed, "exact", 2),
]
