"""The jobs of `fastml compare`: each estimator on real data that scikit-learn ships."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.datasets import load_digits, load_sample_images

Data = tuple[np.ndarray, np.ndarray]


class Job(NamedTuple):
    source: str
    load: Callable[[], Data]
    parameters: dict[str, Any]


@functools.cache
def _photographs() -> np.ndarray:
    return np.stack(load_sample_images().images)  # (photograph, row, column, colour)


def patches(count: int, side: int) -> Data:
    """Draw square patches of pixels. The label says which photograph each comes from."""
    windows = sliding_window_view(_photographs(), (side, side), axis=(1, 2))
    grid = windows.shape[:3]
    chosen = np.random.default_rng(0).choice(np.prod(grid), count, replace=False)
    photograph, row, column = np.unravel_index(chosen, grid)
    return windows[photograph, row, column].reshape(count, -1).astype(float), photograph


def smooth_patches(count: int, side: int) -> Data:
    """Spread each whole number over the step that it was rounded from.

    Otherwise distances tie everywhere, and each library has its own right answer.
    """
    values, photograph = patches(count, side)
    return values + np.random.default_rng(1).uniform(-0.5, 0.5, values.shape), photograph


def digits(count: int) -> Data:
    X, y = load_digits(return_X_y=True)
    return X[:count], y[:count]


def hide_a_pixel(data: Data) -> Data:
    """Make the red of each 3 x 3 patch's middle pixel the target, and the rest its features."""
    values, middle = data[0], 4
    return np.delete(values, middle, axis=1), values[:, middle]


ALL_CORES = {"n_jobs": -1}
FEW_TREES = {"n_estimators": 25}
FIFTY_ROUNDS = {"max_iter": 50}
TEN_CLUSTERS = {"n_clusters": 10}
SMALL_FOREST = ALL_CORES | {"n_estimators": 24}
JOBS = {
    "DecisionTreeClassifier": Job("patches", lambda: patches(40_000, 3), {}),
    "DecisionTreeRegressor": Job("patches", lambda: hide_a_pixel(patches(25_000, 3)), {}),
    "NearestNeighbors": Job("pixels", lambda: smooth_patches(140_000, 1), ALL_CORES),
    "KNeighborsClassifier": Job("patches", lambda: smooth_patches(40_000, 4), ALL_CORES),
    "KNeighborsRegressor": Job(
        "patches", lambda: hide_a_pixel(smooth_patches(40_000, 3)), ALL_CORES
    ),
    "LocalOutlierFactor": Job("patches", lambda: smooth_patches(30_000, 2), ALL_CORES),
    "KernelDensity": Job("pixels", lambda: patches(4_000, 1), {"bandwidth": 10.0}),
    "RandomForestClassifier": Job("patches", lambda: patches(5_000, 3), SMALL_FOREST),
    "RandomForestRegressor": Job("patches", lambda: hide_a_pixel(patches(2_000, 3)), SMALL_FOREST),
    "ExtraTreesClassifier": Job("patches", lambda: patches(12_000, 3), SMALL_FOREST),
    "ExtraTreesRegressor": Job("patches", lambda: hide_a_pixel(patches(3_500, 3)), SMALL_FOREST),
    "IsolationForest": Job("patches", lambda: patches(120_000, 2), ALL_CORES),
    "AdaBoostClassifier": Job("patches", lambda: smooth_patches(7_000, 2), FEW_TREES),
    "AdaBoostRegressor": Job("patches", lambda: hide_a_pixel(patches(4_000, 3)), FEW_TREES),
    "GradientBoostingClassifier": Job("patches", lambda: smooth_patches(4_000, 2), FEW_TREES),
    "GradientBoostingRegressor": Job("patches", lambda: hide_a_pixel(patches(3_000, 3)), FEW_TREES),
    "HistGradientBoostingClassifier": Job("patches", lambda: patches(8_000, 2), FIFTY_ROUNDS),
    "HistGradientBoostingRegressor": Job(
        "patches", lambda: hide_a_pixel(patches(5_000, 3)), FIFTY_ROUNDS
    ),
    "KMeans": Job("pixels", lambda: smooth_patches(140_000, 1), {"n_clusters": 64}),
    "GaussianMixture": Job("patches", lambda: smooth_patches(8_000, 2), {"n_components": 6}),
    "TSNE": Job("digits", lambda: digits(700), {}),
    "MDS": Job("digits", lambda: digits(600), {"init": "random", "max_iter": 60}),
    "ClassicalMDS": Job("digits", lambda: digits(1_400), {}),
    "PCA": Job("patches", lambda: smooth_patches(3_000, 16), {"n_components": 40}),
    "NMF": Job("digits", lambda: digits(1_797), {"n_components": 16, "max_iter": 1000}),
    "AgglomerativeClustering": Job("patches", lambda: smooth_patches(2_600, 2), TEN_CLUSTERS),
    "FeatureAgglomeration": Job("patches", lambda: smooth_patches(1_500, 16), TEN_CLUSTERS),
    "EmpiricalCovariance": Job("patches", lambda: patches(100_000, 5), {}),
    "MinCovDet": Job("pixels", lambda: smooth_patches(900, 1), {}),
    "EllipticEnvelope": Job("patches", lambda: smooth_patches(900, 2), {}),
    "SVC": Job("patches", lambda: patches(7_000, 3), {}),
    "OneClassSVM": Job("patches", lambda: patches(2_000, 3), {}),
    "LinearSVC": Job("digits", lambda: digits(1_797), {}),
    "LogisticRegression": Job("digits", lambda: digits(1_797), {"max_iter": 1000}),
    "SGDClassifier": Job("digits", lambda: digits(1_797), {"penalty": "elasticnet"}),
    "GaussianNB": Job("patches", lambda: patches(60_000, 6), {}),
    "BernoulliNB": Job("patches", lambda: patches(60_000, 6), {"binarize": 128}),
    "MultinomialNB": Job("patches", lambda: patches(60_000, 6), {}),
    "CategoricalNB": Job("patches", lambda: patches(60_000, 4), {"min_categories": 256}),
    "LinearDiscriminantAnalysis": Job("patches", lambda: patches(40_000, 4), {}),
    "QuadraticDiscriminantAnalysis": Job("patches", lambda: patches(40_000, 4), {}),
    "MLPClassifier": Job("digits", lambda: digits(1_797), {"tol": 0.001}),
    "MLPRegressor": Job("digits", lambda: digits(1_797), {"tol": 0.02}),
}
