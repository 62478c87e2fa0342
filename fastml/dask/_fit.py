"""Choosing the fit for an estimator, and the checks that all of them share."""

from typing import Any

from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from fastml._support.catalog import CATALOG
from fastml._support.estimator import fits
from fastml.dask import (
    _bayes,
    _boosting,
    _covariance,
    _discriminant,
    _forests,
    _isolation,
    _kmeans,
    _logistic,
    _mixture,
    _pca,
)
from fastml.dask._blocks import check_table
from fastml.dask._chunks import read_chunks
from fastml.dask._refusals import unsupported

FAMILIES = {
    _kmeans.fit: "KMeans",
    _mixture.fit: "GaussianMixture",
    _pca.fit: "PCA",
    _covariance.fit: "EmpiricalCovariance",
    _bayes.fit: "GaussianNB BernoulliNB MultinomialNB CategoricalNB",
    _discriminant.fit: "LinearDiscriminantAnalysis QuadraticDiscriminantAnalysis",
    _logistic.fit: "LogisticRegression",
    _boosting.fit: "HistGradientBoostingClassifier HistGradientBoostingRegressor",
    _isolation.fit: "IsolationForest",
    _forests.fit: "RandomForestClassifier RandomForestRegressor "
    "ExtraTreesClassifier ExtraTreesRegressor",
}
SUPPORTED = {name: family for family, names in FAMILIES.items() for name in names.split()}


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
    if cause := estimator._find_fallback_cause(X):
        raise unsupported(cause, "It needs scikit-learn's fit, which holds all rows in memory.")
    if not get_tags(estimator).target_tags.required:
        y = None
    elif y is None:
        raise ValueError(f"{name} requires y to be passed, but the target y is None.")
    if sample_weight is not None and not has_fit_parameter(estimator, "sample_weight"):
        raise TypeError(f"{name} takes no sample_weight.")

    @fits
    def fit(model: Any, X: Any) -> None:
        chunks = read_chunks(X, y, sample_weight)
        chunks.record_features(model)
        SUPPORTED[name](model, chunks)

    fit(estimator, X)
    return estimator
