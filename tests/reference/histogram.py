"""Histogram boosting in plain NumPy.

`Grower` knows all the options and no histograms: it tries every cut on the rows themselves.
`grow_by_histograms` is the bare idea, for numbers that are never missing.
"""

from dataclasses import dataclass

import numpy as np

MISSING = 255


def bin_values(X, edges):
    """Return (features, rows)."""
    bins = np.array([np.searchsorted(own, column) for own, column in zip(edges, X.T, strict=True)])
    return np.where(np.isnan(X.T), MISSING, bins)


@dataclass
class Leaf:
    rows: np.ndarray
    value: float = 0.0
    bounds: tuple = (-np.inf, np.inf)
    path: tuple = ()  # the features above it


@dataclass
class Grower:
    bins: np.ndarray
    gradients: np.ndarray
    hessians: np.ndarray
    max_leaf_nodes: int | None = 31
    max_depth: int | None = None
    min_samples_leaf: int = 20
    l2_regularization: float = 0.0
    categorical_features: tuple = ()
    monotonic_cst: tuple | None = None
    interaction_cst: tuple | None = None

    def grow(self):
        """Return the value of each row's leaf."""
        leaves = [Leaf(np.arange(self.bins.shape[1]))]
        offers = [self.best_split(leaves[0])]
        while len(leaves) != self.max_leaf_nodes and max(gain for gain, _ in offers) > 0:
            place = np.argmax([gain for gain, _ in offers])
            del leaves[place]
            for child in offers.pop(place)[1]:
                leaves.append(child)
                offers.append(self.best_split(child))
        values = np.empty(self.bins.shape[1])
        for leaf in leaves:
            values[leaf.rows] = leaf.value
        return values

    def best_split(self, leaf):
        best = 0, None
        for j in self.allowed_features(leaf.path):
            for is_left in self.cuts(j, leaf.rows):
                sides = leaf.rows[is_left], leaf.rows[~is_left]
                if min(map(len, sides)) >= self.min_samples_leaf:
                    best = max(best, self.split(leaf, j, sides), key=lambda offer: offer[0])
        return best

    def allowed_features(self, path):
        if len(path) == self.max_depth:
            return []
        groups = self.interaction_cst or [range(len(self.bins))]
        return sorted({j for group in groups if {*path} <= {*group} for j in group})

    def cuts(self, j, rows):
        codes, gradients, hessians = self.bins[j, rows], self.gradients[rows], self.hessians[rows]
        present = np.unique(codes)
        if j not in self.categorical_features:
            plain = [codes <= code for code in present]
            return plain + [is_left | (codes == MISSING) for is_left in plain if MISSING in present]
        common = [c for c in present if hessians[codes == c].sum() / hessians.mean() >= 10]
        common.sort(key=lambda c: gradients[codes == c].sum() / (hessians[codes == c].sum() + 10))
        half = (len(common) + 1) // 2 if len(common) > 1 else 0
        subsets = [common[: k + 1] for k in range(half)] + [common[-k:] for k in range(1, half)]
        return [np.isin(codes, subset) for subset in subsets]

    def split(self, leaf, j, sides):
        """Return the gain and the children."""
        G, H = (np.array([of[s].sum() for s in sides]) for of in (self.gradients, self.hessians))
        values = np.clip(-G / (H + self.l2_regularization + 1e-15), *leaf.bounds)
        direction = self.monotonic_cst[j] if self.monotonic_cst else 0
        if H.min() < 1e-3 or direction * (values[1] - values[0]) < 0:
            return 0, None
        halves = [(leaf.bounds[0], values.mean()), (values.mean(), leaf.bounds[1])]
        bounds = halves[::direction] if direction else [leaf.bounds] * 2
        children = [Leaf(*own, (*leaf.path, j)) for own in zip(sides, values, bounds, strict=True)]
        return G @ (leaf.value - values), children


def histograms(bins, gradients, hessians, rows):
    """Return (3, features, 256): for each bin, the sum of gradients, of hessians and of rows."""
    terms, lines = (gradients[rows], hessians[rows], None), bins[:, rows]
    return np.array([[np.bincount(line, term, 256) for line in lines] for term in terms])


def best_cut(sums, min_rows=20):
    """Return the gain, the feature and the last bin that goes left, given a node's histograms."""
    left = sums.cumsum(axis=2)
    whole = left[:, :, -1:]
    right = whole - left
    left_drop, right_drop, drop = (G**2 / (H + 1e-15) for G, H, _ in (left, right, whole))
    is_valid = np.minimum(left[2], right[2]) >= min_rows
    gains = np.where(is_valid, left_drop + right_drop - drop, 0)
    return gains.max(), *np.unravel_index(gains.argmax(), gains.shape)


def grow_by_histograms(bins, gradients, hessians, n_leaves):
    """Return the value of each row's leaf, in a tree that always splits where it gains most."""

    def offer(rows):
        return *best_cut(histograms(bins, gradients, hessians, rows)), rows

    leaves = [offer(np.arange(len(gradients)))]
    while len(leaves) < n_leaves and max(gains := [leaf[0] for leaf in leaves]) > 0:
        _, feature, last, rows = leaves.pop(np.argmax(gains))
        is_left = bins[feature, rows] <= last
        leaves += [offer(rows[is_left]), offer(rows[~is_left])]
    values = np.empty(len(gradients))
    for *_, rows in leaves:
        values[rows] = -gradients[rows].sum() / hessians[rows].sum()
    return values


def leaf_values(tree, subsets, bins):
    """Walk each row of (features, rows) down a table of nodes."""
    values = []
    for row in bins.T:
        node = tree[0]
        while node["left"]:
            code = row[node["feature"]]
            if code == MISSING:
                is_left = node["missing_left"]
            elif node["subset"] >= 0:
                is_left = np.unpackbits(subsets[node["subset"]], bitorder="little")[code]
            else:
                is_left = code <= node["bin"]
            node = tree[node["left"] + (not is_left)]
        values.append(node["value"])
    return np.array(values)
