"""K-means in plain NumPy: every distance, in float64, at every step."""

import numpy as np


def squared_distances(X, centres):
    return ((X.astype(np.float64)[:, None] - centres) ** 2).sum(axis=2)


def nearest(X, centres):
    return squared_distances(X, centres).argmin(axis=1)


def slack(X, centres):
    """How much farther each row's second nearest centre is than its nearest."""
    distances = np.sort(np.sqrt(squared_distances(X, centres)), axis=1)
    return distances[:, 1] - distances[:, 0]


def means(X, weights, labels, n_clusters):
    members = (labels == np.arange(n_clusters)[:, None]) * weights
    return members @ X.astype(np.float64) / members.sum(axis=1, keepdims=True)


def kmeans_plusplus(X, n_clusters, random_state, weights):
    chosen = [random_state.choice(len(X), p=weights / weights.sum())]
    closest = squared_distances(X, X[chosen])
    while len(chosen) < n_clusters:
        running = np.cumsum(weights * closest[:, 0])
        draws = random_state.uniform(size=2 + int(np.log(n_clusters)))
        candidates = running.searchsorted(draws * running[-1])
        trials = np.minimum(closest, squared_distances(X, X[candidates]))
        best = np.argmin((weights[:, None] * trials).sum(axis=0))
        chosen.append(candidates[best])
        closest = trials[:, [best]]
    return np.array(chosen)


def lloyd(X, centres, n_steps):
    """Return the labels and centres after so many steps, if no cluster runs empty."""
    for _ in range(n_steps):
        centres = means(X, np.ones(len(X)), nearest(X, centres), len(centres))
    return nearest(X, centres), centres
