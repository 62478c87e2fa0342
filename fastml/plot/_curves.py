"""The curves that choose k, a bandwidth or a number of clusters."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter
from sklearn.model_selection import ValidationCurveDisplay

from fastml.plot._canvas import INK, axes_or_new, brief, count_along, plain
from fastml.plot._subject import find

MOST_BANDWIDTHS_LISTED = 6
_CLUSTER_SCORES = {
    "gap": "Gap statistic, with its standard error",
    "silhouette": "Mean silhouette",
    "dispersion": "Dispersion within the clusters",
}


def n_neighbors_curve(model: Any, *, ax: Axes | None = None) -> Axes:
    """Draw the held-out score against k, for each setting of the other parameters.

    Parameters
    ----------
    model : fitted KNeighborsClassifierCV
        Or a `GridSearchCV` over `n_neighbors`, with one scorer.
    ax : Axes, default=None

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from fastml import plot
    >>> from fastml.neighbors import KNeighborsClassifierCV
    >>> ax = plot.n_neighbors_curve(KNeighborsClassifierCV().fit(*load_iris(return_X_y=True)))
    >>> [line.get_label() for line in ax.lines[:2]]
    ['weights=uniform', 'weights=distance']
    """
    model = find(model, "cv_results_", "a fitted KNeighborsClassifierCV").model
    table = model.cv_results_
    tried = table["params"] if "params" in table and "mean_test_score" in table else [{}]
    key = next((name for name in tried[0] if name.endswith("n_neighbors")), None)
    if not all(key in setting for setting in tried):
        raise ValueError(f"This {type(model).__name__} has no single score for each n_neighbors.")
    counts, scores = np.array([setting[key] for setting in tried]), table["mean_test_score"]
    others = {name for setting in tried for name in setting} - {key}
    varied = sorted(name for name in others if len({repr(s.get(name)) for s in tried}) > 1)
    labels = np.array([", ".join(_setting(s, name) for name in varied if name in s) for s in tried])
    scoring = "score" if model.scoring is None else _name_of(model.scoring)
    scoring = "accuracy" if model.scoring is None and hasattr(model, "classes_") else scoring
    if np.unique_counts(labels).counts.min() < 2:
        raise ValueError("A curve needs at least two values of n_neighbors.")

    ax = axes_or_new(ax)
    for label in dict.fromkeys(labels.tolist()):
        own = np.flatnonzero(labels == label)
        own = own[counts[own].argsort()]
        _validation_curve(ax, counts[own], scores[own], "Neighbours", f"Held-out {scoring}", label)
    ax.set_xscale("linear")
    count_along(ax.xaxis)
    best = model.best_index_
    return _mark(ax, counts[best], scores[best], f"Chosen: k = {counts[best]}")


def bandwidth_curve(model: Any, *, ax: Axes | None = None) -> Axes:
    """Draw the leave-one-out likelihood against the bandwidth.

    The bandwidths of several features change together, so the axis then shows their common factor.

    Parameters
    ----------
    model : fitted KernelDensity
        With `bandwidth="cv"`.
    ax : Axes, default=None

    Examples
    --------
    >>> from fastml import plot
    >>> from fastml.neighbors import KernelDensity
    >>> model = KernelDensity(bandwidth="cv").fit([[0.0], [1.0]])
    >>> plot.bandwidth_curve(model).lines[-1].get_label()
    'Chosen: 1'
    """
    subject = find(model, "bandwidth_", 'a fitted KernelDensity(bandwidth="cv")')
    model = subject.model
    if not hasattr(model, "cv_results_"):
        raise ValueError(f'Only bandwidth="cv" leaves a curve, and this is {model.bandwidth!r}.')
    tried, heights = model.cv_results_["bandwidth"], model.cv_results_["log_likelihood"]
    best, names = heights.argmax(), subject.feature_names()
    if tried.ndim == 1:
        title, chosen = "Bandwidth", f"Chosen: {brief(tried[best])}"
        if len(names) == 1 and hasattr(model, "feature_names_in_"):
            title += f" of {plain(names[0])}"
    else:
        each = [f"\n{plain(n)} {brief(width)}" for n, width in zip(names, tried[best], strict=True)]
        title = "Multiple of the chosen bandwidths"
        chosen = "Chosen" + ("".join(each) if len(each) <= MOST_BANDWIDTHS_LISTED else "")
        factors = tried / tried[best]
        tried = factors[:, factors[-1].argmax()]  # that of a constant column stays at 1

    ax = axes_or_new(ax)
    _validation_curve(ax, tried, heights, title, "Leave-one-out log-likelihood", "")
    ax.set_xscale("log")
    ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    ax.xaxis.set(major_formatter=StrMethodFormatter("{x:g}"), minor_formatter=NullFormatter())
    return _mark(ax, tried[best], heights[best], chosen)


def n_clusters_curve(scores: Any, score: str | None = None, *, ax: Axes | None = None) -> Axes:
    """Draw a score against the number of clusters, and mark the number that it chooses.

    Parameters
    ----------
    scores : the result of `cluster.select_n_clusters`, or a fitted GaussianMixtureIC
    score : str, default=None
        For the former "gap", "silhouette" or "dispersion", and by default the first that it has.
        For the latter "bic" or "aic", and by default its own criterion.
    ax : Axes, default=None

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> from fastml import plot
    >>> from fastml.cluster import KMeans, select_n_clusters
    >>> X, _ = make_blobs(90, centers=[[0, 0], [9, 0], [0, 9]], random_state=0)
    >>> scores = select_n_clusters(KMeans(), X, range(1, 6), random_state=0)
    >>> plot.n_clusters_curve(scores, "silhouette").lines[-1].get_label()
    'Chosen: 3'
    """
    if not (isinstance(scores, Mapping) and "dispersion" in scores):
        return _mixture_curves(scores, score, ax)
    known = [name for name in _CLUSTER_SCORES if not np.isnan(scores[name]).all()]
    score = score or known[0]
    if score not in known:
        raise ValueError(f"score must be one that was computed, of {known}, not {score!r}.")
    counts, values, best = scores["n_clusters"], scores[score], scores.get(f"best_by_{score}")

    ax = axes_or_new(ax)
    errors = scores["gap_error"] if score == "gap" else None
    ax.errorbar(counts, values, errors, marker="o", markersize=4, capsize=3)
    ax.set(xlabel="Clusters", ylabel=_CLUSTER_SCORES[score])
    count_along(ax.xaxis)
    return ax if best is None else _mark(ax, best, values[counts == best][0], f"Chosen: {best}")


def _mixture_curves(model: Any, score: str | None, ax: Axes | None) -> Axes:
    model = find(model, "results_", "select_n_clusters' result or a GaussianMixtureIC").model
    if (score := score or model.criterion) not in ("bic", "aic"):
        raise ValueError(f'The score of a GaussianMixtureIC is "bic" or "aic", not {score!r}.')
    counts, kinds, costs = (model.results_[c] for c in ("n_components", "covariance_type", score))

    ax = axes_or_new(ax)
    for kind in dict.fromkeys(kinds.tolist()):
        own = np.flatnonzero(kinds == kind)
        own = own[counts[own].argsort()]
        ax.plot(counts[own], costs[own], marker="o", markersize=4, label=kind)
    ax.set(xlabel="Components", ylabel=f"{score.upper()} (lower is better)")
    count_along(ax.xaxis)
    best = np.nanargmin(costs)
    return _mark(ax, counts[best], costs[best], f"Lowest: {counts[best]}, {kinds[best]}")


def _validation_curve(
    ax: Axes, values: np.ndarray, scores: np.ndarray, parameter: str, score: str, label: str
) -> None:
    display = ValidationCurveDisplay(
        param_name=parameter, param_range=values, train_scores=None, test_scores=scores[:, None]
    )
    options = {"score_type": "test", "std_display_style": None, "line_kw": {"marker": "."}}
    display.plot(ax, score_name=score, **options).lines_[0].set_label(label)


def _mark(ax: Axes, x: float, y: float, label: str) -> Axes:
    ax.plot(x, y, "o", markersize=12, fillstyle="none", color=INK, label=label)
    ax.legend(fontsize="small")
    return ax


def _setting(setting: dict[str, Any], name: str) -> str:
    return f"{name.rpartition('__')[2]}={_name_of(setting[name])}"


def _name_of(value: Any) -> str:
    return plain(getattr(value, "__name__", value))
