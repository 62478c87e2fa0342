"""Choosing the fit for an estimator, and the checks that all of them share."""

import importlib
from typing import Any

from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from fastml._support.catalog import CATALOG
from fastml._support.estimator import fits
from fastml.dask._blocks import check_table
from fastml.dask._chunks import read_chunks

# Each module has a function `fit(model, chunks)`.
FAMILIES = {
    "_kmeans": "KMeans",
    "_mixture": "GaussianMixture",
    "_pca": "PCA",
    "_covariance": "EmpiricalCovariance",
    "_bayes": "GaussianNB BernoulliNB MultinomialNB CategoricalNB",
    "_discriminant": "LinearDiscriminantAnalysis QuadraticDiscriminantAnalysis",
    "_logistic": "LogisticRegression",
    "_boosting": "HistGradientBoostingClassifier HistGradientBoostingRegressor",
    "_isolation": "IsolationForest",
    "_forests": "RandomForestClassifier RandomForestRegressor "
    "ExtraTreesClassifier ExtraTreesRegressor",
}
SUPPORTED = {name: module for module, names in FAMILIES.items() for name in names.split()}


def fit(estimator: Any, X: Any, y: Any = None, sample_weight: Any = None) -> Any:
    """Fit an estimator to data that lies in chunks on Dask's workers, and return it.

    Workers run the in-memory kernels on their chunks, and send back small summaries. The work goes
    to the current `distributed.Client`, or without one to Dask's threads in this process.

    Parameters
    ----------
    estimator : fastml estimator
        `KMeans`, `GaussianMixture`, `PCA`, `EmpiricalCovariance`, `LogisticRegression`, or one of
        scikit-learn's kinds of naive Bayes, discriminant analysis, histogram boosting or forest.
    X : Dask array or data frame
    y, sample_weight : Dask array or series, or array-like, default=None
        Rows are matched with those of X by position, however they are chunked.

    Returns
    -------
    estimator : object
        The same estimator, fitted. It holds nothing of Dask.

    Examples
    --------
    >>> import dask.array as da
    >>> import fastml.dask
    >>> from fastml.covariance import EmpiricalCovariance
    >>> X = da.arange(12, chunks=4)[:, None]
    >>> fastml.dask.fit(EmpiricalCovariance(), X).location_
    array([5.5])
    """
    name = type(estimator).__name__
    if name not in SUPPORTED or type(estimator) is not CATALOG[name].load():
        raise TypeError(
            f"fastml.dask.fit cannot fit {type(estimator).__module__}.{name}. It supports fastml's "
            f"{', '.join(SUPPORTED)}. fastml.dask.apply takes any fitted estimator."
        )
    check_table(X)
    if cause := estimator._unknown_parameter() or estimator._uncovered(X):
        raise unsupported(cause, "It needs scikit-learn's fit, which holds all rows in memory.")
    if not get_tags(estimator).target_tags.required:
        y = None
    elif y is None:
        raise ValueError(f"{name} requires y to be passed, but the target y is None.")
    if sample_weight is not None and not has_fit_parameter(estimator, "sample_weight"):
        raise TypeError(f"{name} takes no sample_weight.")
    family = importlib.import_module(f"fastml.dask.{SUPPORTED[name]}")

    @fits
    def fit(model: Any, X: Any) -> None:
        chunks = read_chunks(X, y, sample_weight)
        chunks.record_features(model)
        family.fit(model, chunks)

    fit(estimator, X)
    return estimator


def unsupported(what: str, why: str) -> ValueError:
    return ValueError(f"fastml.dask.fit does not support {what}. {why}")
