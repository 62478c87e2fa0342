"""The cuts of one isolation tree, in a plane."""

from numbers import Integral
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from sklearn.utils import check_scalar

from fastml.plot._canvas import INK, axes_or_new, count_along, plain, scatter
from fastml.plot._subject import find


def isolation_tree(
    model: Any, X: Any, *, tree: int = 0, max_depth: int | None = None, ax: Axes | None = None
) -> Axes:
    """Draw the cuts of one tree, the earlier ones thicker. A row's colour is its leaf's depth.

    Parameters
    ----------
    model : IsolationForest
        Fitted to two features.
    X : array-like of shape (n_samples, 2)
    tree : int, default=0
        The tree's position in the forest.
    max_depth : int, default=None
        Only so many levels of cuts are drawn.
    ax : Axes, default=None

    Examples
    --------
    >>> from fastml import plot
    >>> from fastml.ensemble import IsolationForest
    >>> X = [[0, 0], [1, 0], [0, 1], [9, 9]]
    >>> ax = plot.isolation_tree(IsolationForest(random_state=0).fit(X), X, max_depth=1)
    >>> len(ax.collections[0].get_segments())
    1
    """
    subject = find(model, "max_samples_", "a fitted IsolationForest")
    forest, names = subject.model, subject.feature_names()
    if len(names) != 2:
        raise ValueError(
            f"Cuts can be drawn only in a plane, but this forest has {len(names)} feature(s). Fit "
            "it to two columns, or to two components in a pipeline with PCA(2)."
        )
    check_scalar(tree, "tree", Integral, min_val=0, max_val=len(forest) - 1)
    if max_depth is not None:
        check_scalar(max_depth, "max_depth", Integral, min_val=1)
    points = subject.columns(subject.prepare(X), [0, 1])
    grown, features = forest.estimators_[tree], forest.estimators_features_[tree]
    nodes, depths = grown.tree_, grown.tree_.compute_node_depths() - 1
    box = _box_around(points, nodes, features)

    cuts, cut_depths, waiting = [], [], [(0, box)]
    while waiting:
        node, cell = waiting.pop()
        if nodes.children_left[node] < 0 or depths[node] == max_depth:
            continue
        j, below, above, cut = features[nodes.feature[node]], cell.copy(), cell.copy(), cell.copy()
        below[1, j] = above[0, j] = cut[:, j] = np.clip(nodes.threshold[node], *cell[:, j])
        waiting += [(nodes.children_right[node], above), (nodes.children_left[node], below)]
        cuts.append(cut)
        cut_depths.append(depths[node])

    ax = axes_or_new(ax)
    widths = 0.5 + 2.5 * 0.6 ** np.array(cut_depths)
    ax.add_collection(LineCollection(cuts, colors=INK, linewidths=widths.tolist(), zorder=0.5))
    dots = scatter(ax, points, c=depths[grown.apply(points[:, features])], cmap="coolwarm_r")
    dots.set(edgecolor=INK, linewidth=0.3 * (len(points) < 2000))
    count_along(ax.figure.colorbar(dots, ax=ax, label="Depth of the row's leaf").ax.yaxis)
    ax.set(xlim=box[:, 0], ylim=box[:, 1], xlabel=plain(names[0]), ylabel=plain(names[1]))
    return ax


def _box_around(points: np.ndarray, nodes: Any, features: np.ndarray) -> np.ndarray:
    """Return the lower and upper corner of a box that holds the rows and the cuts."""
    is_cut, box = nodes.children_left >= 0, np.empty((2, 2))
    for j in range(2):
        thresholds = nodes.threshold[is_cut][features[nodes.feature[is_cut]] == j]
        values = np.append(points[:, j], thresholds)
        values = values[np.isfinite(values)] if np.isfinite(values).any() else np.zeros(1)
        margin = 0.05 * np.ptp(values) or 0.5
        box[:, j] = values.min() - margin, values.max() + margin
    return box
