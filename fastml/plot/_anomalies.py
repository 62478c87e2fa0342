"""An outlier detector's scores, with its threshold."""

from numbers import Integral
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import NullFormatter, StrMethodFormatter
from sklearn.utils import check_scalar

from fastml.plot._canvas import (
    ALARM,
    INK,
    MOST_CLASSES,
    Groups,
    axes_or_new,
    brief,
    group,
    title_of,
)
from fastml.plot._subject import find

# The axis ends where the outliers would take this many times the room of the inliers.
LONGEST_TAIL = 4


def anomaly_scores(
    model: Any, X: Any = None, y: Any = None, *, bins: int = 50, ax: Axes | None = None
) -> Axes:
    """Draw a histogram of a detector's scores, with its threshold. The counts are on a log scale.

    Scores far below the rest are gathered in the first bar, and the axis says so.

    Parameters
    ----------
    model : fitted outlier detector
    X : array-like of shape (n_samples, n_features), default=None
        The rows to score. Leave it out for the training rows of a neighbour detector.
    y : array-like of shape (n_samples,), default=None
        The rows' true classes, each of which gets its own histogram.
    bins : int, default=50
        About so many. The threshold is always an edge.
    ax : Axes, default=None

    Examples
    --------
    >>> from fastml import plot
    >>> from fastml.neighbors import LocalOutlierFactor
    >>> model = LocalOutlierFactor(n_neighbors=2).fit([[0], [1], [2], [3], [4], [20]])
    >>> plot.anomaly_scores(model).lines[0].get_label()
    'Threshold -1.5: flags 1 of 6'
    """
    check_scalar(bins, "bins", Integral, min_val=1)
    subject = find(model, "offset_", "a fitted outlier detector")
    model, name = subject.model, type(subject.model).__name__
    if X is None and not hasattr(model, "negative_outlier_factor_"):
        raise ValueError(f"{name} keeps no scores of its training rows. Pass the rows as X.")
    if X is not None and not hasattr(model, "score_samples"):
        raise ValueError(f"With novelty=False, {name} scores only its training rows. Leave X out.")
    scores = (
        model.negative_outlier_factor_ if X is None else model.score_samples(subject.prepare(X))
    )
    scores, threshold = np.asarray(scores, np.float64), float(np.ravel(model.offset_)[0])
    if not np.isfinite(threshold):
        raise ValueError(f"The threshold of this {name} is {threshold}, which no axis can show.")
    is_flagged = scores < threshold
    verdicts = Groups(["Inliers", "Outliers"], is_flagged, np.array(["C0", ALARM]))
    groups = verdicts if y is None else group(y, len(scores))
    if len(groups.names) > MOST_CLASSES:
        raise ValueError(f"y must hold a few classes, but has {len(groups.names)} distinct values.")
    edges = _edges_through(threshold, scores, bins)

    ax = axes_or_new(ax)
    for k, (label, colour) in enumerate(zip(groups.names, groups.colours, strict=True)):
        counts = np.histogram(scores[groups.numbers == k].clip(edges[0], edges[-1]), edges)[0]
        style = {"facecolor": (colour, 0.45), "edgecolor": colour, "linewidth": 1, "label": label}
        ax.stairs(counts, edges, fill=True, **style)
    label = f"Threshold {brief(threshold)}: flags {is_flagged.sum():,} of {len(scores):,}"
    ax.axvline(threshold, color=INK, linestyle="--", linewidth=1.2, label=label)
    title = f"Score of {name} (lower is odder)"
    if n_beyond := np.count_nonzero(scores < edges[0]):
        title += f"\nThe first bar includes {n_beyond:,} beyond it, down to {brief(scores.min())}"
    ax.set(xlabel=title, ylabel="Rows", yscale="log", ymargin=0.25)
    ax.set_ylim(0.7, max(ax.get_ylim()[1], 10))
    ax.yaxis.set(major_formatter=StrMethodFormatter("{x:,.0f}"), minor_formatter=NullFormatter())
    ax.legend(title=title_of(y), fontsize="small", loc="upper left")
    return ax


def _edges_through(threshold: float, scores: np.ndarray, bins: int) -> np.ndarray:
    finite = np.append(scores[np.isfinite(scores)], threshold)
    high = finite.max()
    bulk = high - min(threshold, np.quantile(finite, 0.25))
    low = max(finite.min(), high - (1 + LONGEST_TAIL) * bulk) if bulk else finite.min()
    width = (high - low) / bins or 1.0
    # The floors leave a bar on each side, even of a threshold that is the lowest or highest score.
    n_below, n_above = (threshold - low) // width + 1, (high - threshold) // width + 1
    return threshold + width * np.arange(-n_below, n_above + 1)
