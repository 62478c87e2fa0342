"""Principal components: their shares of the variance, and their loadings."""

from numbers import Integral
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import PercentFormatter
from sklearn.utils import check_scalar

from fastml.plot._canvas import (
    ALARM,
    FAINT,
    INK,
    add_legend,
    axes_or_new,
    count_along,
    plain,
    scatter_by,
    title_of,
)
from fastml.plot._lettering import Label, row_labels, write
from fastml.plot._subject import find, two_places


def scree(model: Any, *, ax: Axes | None = None) -> Axes:
    """Draw each component's share of the variance, and their running total.

    Parameters
    ----------
    model : fitted model
        With `explained_variance_ratio_`, such as `PCA`.
    ax : Axes, default=None

    Examples
    --------
    >>> from fastml import plot
    >>> from fastml.decomposition import PCA
    >>> ax = plot.scree(PCA().fit([[2, 0], [-2, 0], [0, 1], [0, -1]]))
    >>> ax.lines[0].get_ydata().round(2).tolist()
    [0.8, 1.0]
    """
    pca = find(model, "explained_variance_ratio_", "a fitted PCA").model
    shares = pca.explained_variance_ratio_
    places, is_few = np.arange(1, len(shares) + 1), len(shares) <= 40
    ax = axes_or_new(ax)
    bars = ax.bar(places, shares, 0.8 if is_few else 1, label="Each component")
    marker = "o" if is_few else ""
    (total,) = ax.plot(places, shares.cumsum(), marker=marker, ms=4, c="C1", label="Running total")
    ax.set(xlabel="Component", ylabel="Share of the variance")
    count_along(ax.xaxis)
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.grid(axis="y", alpha=0.3)
    ax.set_axisbelow(True)
    ax.legend(handles=[total, bars], loc="center right")
    return ax


def biplot(
    model: Any,
    X: Any,
    y: Any = None,
    *,
    components: Any = (0, 1),
    names: Any = None,
    max_arrows: int = 12,
    ax: Axes | None = None,
) -> Axes:
    """Draw the rows on two principal components, and the features as arrows.

    An arrow is a feature's loadings: its weights times the components' standard deviations. For
    standardised features these are correlations. The top and right scales measure them.

    Parameters
    ----------
    model : fitted PCA
    X : array-like of shape (n_samples, n_features)
    y : array-like of shape (n_samples,), default=None
        Classes or numbers that colour the rows.
    components : pair of int, default=(0, 1)
    names : array-like of shape (n_samples,), default=None
        Written beside the points; "" leaves one out. For up to 60 rows, the default is a frame's
        index if it holds text.
    max_arrows : int, default=12
        Only so many of the longest arrows are drawn.
    ax : Axes, default=None

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from fastml import plot
    >>> from fastml.decomposition import PCA
    >>> X, y = load_iris(return_X_y=True)
    >>> plot.biplot(PCA().fit(X), X, y).get_xlabel()
    'Component 1 (92.5%)'
    """
    subject = find(model, "explained_variance_", "a fitted PCA")
    pca, features = subject.model, subject.feature_names()
    pair = two_places(components, "components", len(pca.components_))
    check_scalar(max_arrows, "max_arrows", Integral, min_val=1)
    points = np.asarray(pca.transform(subject.prepare(X)))[:, pair]
    labels = row_labels(points, names, X)
    loadings = pca.components_[pair].T * np.sqrt(pca.explained_variance_[pair])
    longest = np.argsort(-np.hypot(*loadings.T), kind="stable")[:max_arrows]
    # One stretch for both axes keeps the angles. A few far rows must not set it.
    reach = np.quantile(np.hypot(*points.T), 0.95)
    stretch = float(reach / np.hypot(*loadings[longest[0]])) if reach and loadings.any() else 1.0
    tips, colour = stretch * loadings[longest], ALARM if y is None else INK

    ax = axes_or_new(ax)
    if groups := scatter_by(ax, points, y, FAINT):
        keys = [Line2D([], [], marker="o", linestyle="", color=ink) for ink in groups.colours]
        add_legend(ax, keys, groups.names, title_of(y))
    in_data_units: dict[str, Any] = {"angles": "xy", "scale_units": "xy", "scale": 1}
    ax.quiver(*np.zeros_like(tips.T), *tips.T, color=colour, width=0.003, **in_data_units)
    ax.update_datalim(np.vstack([tips * [1.5, 1.1], [0, 0]]))  # with room for their names
    ax.margins(0.07)
    ax.set_aspect("equal", adjustable="datalim")
    across, up = (f"Component {j + 1} ({pca.explained_variance_ratio_[j]:.1%})" for j in pair)
    ax.set(xlabel=across, ylabel=up)
    scales = (lambda score: score / stretch, lambda loading: loading * stretch)
    top, right = ax.secondary_xaxis("top", scales), ax.secondary_yaxis("right", scales)
    shown = f" (the {len(tips)} longest of {len(features)})" if len(tips) < len(features) else ""
    top.set_xlabel(f"Loadings{shown}", color=colour)
    for scale in top, right:
        scale.tick_params(colors=colour, labelsize="small")
    style = {"size": "small", "weight": "bold", "color": colour}
    arrows = [Label(plain(features[j]), t, style, t) for j, t in zip(longest, tips, strict=True)]
    write(ax, arrows + labels)
    return ax
