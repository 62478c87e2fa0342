"""What scikit-learn's t-SNE decides in private: its schedule, which some programs override, and
when it estimates a covariance.
"""

from typing import Any


def exaggerated_iterations(tsne: Any) -> int:
    return int(tsne._EXPLORATION_MAX_ITER)


def iterations_per_check(tsne: Any) -> int:
    return int(tsne._N_ITER_CHECK)


def check_covariance_is_given(search: Any, shape: tuple[int, int]) -> None:
    """Estimate the Mahalanobis covariance only where scikit-learn does: in a brute-force search."""
    is_brute = shape[1] > 15 or search.n_neighbors >= shape[0] // 2
    if search.metric == "mahalanobis" and not (search.metric_params or is_brute):
        raise ValueError("Must provide either V or VI for Mahalanobis distance, in metric_params.")
