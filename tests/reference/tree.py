"""Decision trees by their definitions, in plain NumPy: try every split, and measure it afresh."""

import numpy as np


def weighted_median(y, weights):
    order = np.argsort(y)
    y, below = y[order], np.cumsum(weights[order])
    half = below[-1] / 2
    return (
        y[np.argmax(below >= half * (1 - 1e-13))] + y[np.argmax(below > half * (1 + 1e-13))]
    ) / 2


def loss(criterion, y, weights):
    """Return the impurity of some rows times their weight. `y` is (rows, outputs)."""
    return np.mean([_loss_of_output(criterion, column, weights) for column in y.T])


def _loss_of_output(criterion, y, weights):
    total = weights.sum()
    if criterion in ("gini", "entropy"):
        shares = np.bincount(y.astype(int), weights) / total
        shares = shares[shares > 0]
        return total * (1 - shares @ shares if criterion == "gini" else -shares @ np.log2(shares))
    if criterion == "absolute_error":
        return weights @ np.abs(y - weighted_median(y, weights))
    if criterion == "squared_error":
        y = y - y[0]
        return weights @ (y - weights @ y / total) ** 2
    mean = weights @ y / total
    return weights[y > 0] @ (y[y > 0] * np.log(y[y > 0] / mean)) if mean > 0 else np.inf


def goes_left(values, threshold, missing_left):
    return np.where(np.isnan(values), missing_left, values.astype(np.float64) <= threshold)


def follows_route_left(route, category):
    """A subset has a bit for each category. A hash is Wellons' lowbias32 of seed and category."""
    kind, *words = route.tolist()
    if kind == 1:
        return bool(words[int(category) // 32] >> int(category) % 32 & 1)
    x = words[0] ^ int(category)
    for shift, factor in (16, 0x7FEB352D), (15, 0x846CA68B), (16, 1):
        x = (x ^ x >> shift) * factor % 2**32
    return bool(x & 1)


def child(nodes, at, row):
    value = np.float32(row[nodes.feature[at]])
    if nodes.routes is not None and nodes.routes[at, 0] and not np.isnan(value):
        left = follows_route_left(nodes.routes[at], value)
    else:
        left = nodes.missing_left[at] if np.isnan(value) else float(value) <= nodes.threshold[at]
    return nodes.children[at, 0 if left else 1]


def least_loss_after_a_subset(criterion, categories, y, weights):
    """Return the least total loss of two children over all subsets; NaN is one more category."""
    distinct, places = np.unique(categories, return_inverse=True)
    lefts = (subset >> places & 1 == 1 for subset in range(1, 2 ** (len(distinct) - 1)))
    totals = (sum(loss(criterion, y[s], weights[s]) for s in (left, ~left)) for left in lefts)
    return min(totals, default=np.inf)


def least_loss_after_a_split(criterion, X, y, weights):
    """Return the least total loss of two children; infinity if the rows cannot be split."""
    least = np.inf
    for values in X.T:
        for threshold in np.unique(values[~np.isnan(values)]):
            for missing_left in {False, bool(np.isnan(values).any())}:
                left = goes_left(values, threshold, missing_left)
                if not left.all():
                    sides = (loss(criterion, y[side], weights[side]) for side in (left, ~left))
                    least = min(least, sum(sides))
    return least


def best_split(X, Y):
    """Return the feature and threshold that leave `Y`, (rows, outputs), the least squared error."""
    n_rows, n_left = len(X), np.arange(1, len(X))[:, None]
    order = np.argsort(X, axis=0)
    values = np.take_along_axis(X, order, axis=0).astype(np.float64)
    excess = np.cumsum((Y - Y.mean(axis=0))[order], axis=0)[:-1]  # (cuts, features, outputs)
    gains = (excess**2).sum(axis=2) * n_rows / (n_left * (n_rows - n_left))
    gains[values[:-1] == values[1:]] = -1  # no threshold parts equal values
    cut, feature = np.unravel_index(gains.argmax(), gains.shape)
    return feature, (values[cut, feature] + values[cut + 1, feature]) / 2


def fitted_values(X, Y, depth):
    """Grow a tree, and return what it predicts for its own rows."""
    if depth == 0 or not np.ptp(Y, axis=0).any() or not np.ptp(X, axis=0).any():
        return np.broadcast_to(Y.mean(axis=0), Y.shape)
    feature, threshold = best_split(X, Y)
    is_left, fitted = X[:, feature] <= threshold, np.empty(Y.shape)
    for side in is_left, ~is_left:
        fitted[side] = fitted_values(X[side], Y[side], depth - 1)
    return fitted


def entries(values, rows):
    """Pack float32 values and their rows into integers that order as the pairs do."""
    magnitudes = np.abs(values).view(np.int32).astype(np.int64)
    return np.where(values < 0, -1 - magnitudes, magnitudes) * 2**32 + rows


def sorted_column(values, rows):
    """Return the values and rows that a presorted column lists."""
    if not np.isnan(values).any():
        rows = rows[values[rows] != 0]
    rows = rows[np.argsort(values[rows], kind="stable")]
    return np.nan_to_num(values[rows], nan=np.inf), rows


def path(nodes, row):
    """Return the nodes that one row visits."""
    visited = [0]
    while nodes.children[at := visited[-1], 0] >= 0:
        visited.append(child(nodes, at, row))
    return visited


def cheapest_subtree(nodes, alpha, at=0):
    """Return the least of risk + alpha * leaves over all prunings, with its risk and leaves."""
    risk = nodes.weight[at] * nodes.impurity[at] / nodes.weight[0]
    as_leaf = np.array([risk + alpha, risk, 1])
    if nodes.children[at, 0] < 0:
        return as_leaf
    as_branch = sum(cheapest_subtree(nodes, alpha, child) for child in nodes.children[at])
    return as_leaf if as_leaf[0] <= as_branch[0] else as_branch
