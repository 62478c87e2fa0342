"""The private constants of scikit-learn's t-SNE schedule, which some programs override."""

from typing import Any


def exaggerated_iterations(tsne: Any) -> int:
    return int(tsne._EXPLORATION_MAX_ITER)


def iterations_per_check(tsne: Any) -> int:
    return int(tsne._N_ITER_CHECK)
