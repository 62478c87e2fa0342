"""An isolation forest in plain NumPy: recursive growth, and a walk down each tree."""

import numpy as np
from sklearn.utils.random import sample_without_replacement

from fastml._kernels.isolation.growth import LEAF, NODE


def draw_sample(seed, shape, size, bootstrap, chances=None):
    """Return `size[0]` rows and `size[1]` features of a matrix of the given shape."""
    rng = np.random.RandomState(seed)
    features = sample_without_replacement(shape[1], size[1], random_state=rng)
    if chances is not None:
        return rng.choice(shape[0], size[0], bootstrap, chances), features
    if bootstrap:
        return rng.randint(shape[0], size=size[0]), features
    return sample_without_replacement(shape[0], size[0], random_state=rng), features


def xorshift(state):
    while True:
        state ^= (state << 13) % 2**32
        state ^= state >> 17
        state ^= (state << 5) % 2**32
        yield state % 2**31


def grow_tree(X, targets, rows, features, max_depth, seed, missing_side_first):
    """Return the nodes, depth first. X is float32, with no gaps below 1e-7."""
    stream, features, nodes = xorshift(seed), list(features), []

    def draw_feature(rows, n_known):
        n_redrawn, n_constant = 0, n_known
        while n_constant < len(features):
            n_found = n_constant - n_known
            place = n_redrawn + next(stream) % (len(features) - n_found - n_redrawn)
            if place < n_known:
                n_redrawn += 1
                continue
            feature = features[place + n_found]
            varies = len(np.unique(X[rows, feature])) > 1
            other = -1 if varies else n_constant
            features[place + n_found], features[other] = features[other], feature
            if varies:
                return feature, n_constant
            n_constant += 1
        return LEAF, n_constant

    def draw_split(rows, values):
        low, high, missing = np.nanmin(values), np.nanmax(values), np.isnan(values)
        if missing.any():
            pair = next(stream), next(stream)
            side, position = pair if missing_side_first else pair[::-1]
        else:
            side, position = 0, next(stream)
        threshold = (high - low) * position / (2**31 - 1) + low
        left = np.where(missing, side % 2 == 1, values <= threshold)
        majority_left = len(set(rows[left])) > len(set(rows[~left]))
        return threshold, left, side % 2 == 1 if missing.any() else majority_left

    def grow(rows, depth, n_constant):
        node = np.zeros((), NODE)
        nodes.append(node)
        node["depth"], node["n_rows"], feature = depth, len(set(rows)), LEAF
        if depth < max_depth and node["n_rows"] > 1:
            feature, n_constant = draw_feature(rows, n_constant)
        if feature != LEAF:
            threshold, left, missing_left = draw_split(rows, X[rows, feature].astype(float))
            if not left.all():
                node["feature"], node["threshold"] = feature, threshold
                node["missing_left"] = missing_left
                grow(rows[left], depth + 1, n_constant)
                node["right"] = len(nodes)
                grow(rows[~left], depth + 1, n_constant)
                return
        node["feature"], node["weight"] = LEAF, len(rows)
        node["target_sum"], node["target_squares"] = targets[rows].sum(), (targets[rows] ** 2).sum()

    grow(np.asarray(rows), 0, 0)
    return np.array(nodes, NODE)


def find_leaf(nodes, row):
    at = 0
    while (node := nodes[at])["feature"] != LEAF:
        value = float(row[node["feature"]])
        goes_left = node["missing_left"] if np.isnan(value) else value <= node["threshold"]
        at = at + 1 if goes_left else node["right"]
    return at


def unsuccessful_search(n):
    """The paper's c(n)."""
    return 2 * (np.log(n - 1) + np.euler_gamma) - 2 * (n - 1) / n if n > 2 else n - 1


def path_lengths(nodes, X):
    """The paper's h(x) for all rows, which go down one tree a level at a time."""
    at, rows = np.zeros(len(X), int), np.arange(len(X))
    while len(rows := rows[nodes["feature"][at[rows]] != LEAF]):
        here = at[rows]
        values, thresholds = X[rows, nodes["feature"][here]], nodes["threshold"][here]
        goes_left = np.where(np.isnan(values), nodes["missing_left"][here], values <= thresholds)
        at[rows] = np.where(goes_left, here + 1, nodes["right"][here])
    return (nodes["depth"] + [unsuccessful_search(n) for n in nodes["n_rows"].tolist()])[at]


def mean_path_lengths(trees, X):
    """The paper's E(h(x))."""
    return np.mean([path_lengths(nodes, X) for nodes in trees], axis=0)
