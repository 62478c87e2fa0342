"""No method reaches scikit-learn's algorithm without a FallbackWarning.

A forgotten override would pass every other test, so this one watches the calls. It names what
may run, not what may not: whatever scikit-learn adds in future fails here until it is judged.
"""

import contextlib
import fnmatch
import inspect
import sys
import warnings
from pathlib import Path

import numpy as np
import pytest
import sklearn
from scipy import sparse
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.utils import get_tags

import fastml
from fastml._support.catalog import CATALOG
from tests.neighbors import UNCOVERED_METRIC
from tests.samples import blobs, make, suited

ROOT = Path(sklearn.__file__).parent
BOOKKEEPING = [
    "base.py:*",
    "_config.py:*",
    "exceptions.py:*",
    "callback/*",
    "externals/*",
    "utils/*",
    "*:__init__",
    "*:__sklearn_tags__",
    "*:<*>",  # comprehensions and lambdas: the function around them is judged
    "metrics/_classification.py:*",  # `score` is a metric of our predictions
    "metrics/_regression.py:*",
    "neighbors/_classification.py:score",
    "*:get_metadata_routing",
    "ensemble/_bootstrap.py:_get_n_samples_bootstrap",
    "ensemble/_hist_gradient_boosting/gradient_boosting.py:_check_interaction_cst",
    "ensemble/_iforest.py:_get_estimator",
    "model_selection/_split.py:*",  # the rows that early stopping holds out
    "dummy.py:fit",  # wraps the baseline of gradient boosting as `init_`
    "linear_model/_stochastic_gradient.py:_more_validate_params",
    "linear_model/_stochastic_gradient.py:_get_*_type",
    "linear_model/_base.py:*sify",  # `sparsify` and `densify`
    "linear_model/_logistic.py:_check_solver",
    "svm/_base.py:_get_liblinear_solver_type",  # refuses combinations of parameters
    "svm/_classes.py:_validate_dual_parameter",
    "manifold/_t_sne.py:_n_features_out",
    "preprocessing/_label.py:*",  # how `compute_class_weight` counts the classes
    "svm/_base.py:prob[AB]_",  # deprecated names of fitted arrays
    "mixture/_gaussian_mixture.py:_n_parameters",
    "neighbors/_base.py:_check_algorithm_metric",
]
ALGORITHMS_AMONG_THE_UTILITIES = [
    "utils/extmath.py:*svd*",
    "utils/extmath.py:safe_sparse_dot",
    "utils/extmath.py:weighted_mode",
    "utils/parallel.py:__call__",
]
VARIANTS = {
    "DecisionTreeClassifier": [{"splitter": "random", "max_leaf_nodes": 6, "ccp_alpha": 0.01}],
    "DecisionTreeRegressor": [{"criterion": "absolute_error"}, {"criterion": "poisson"}],
    "NearestNeighbors": [{"algorithm": "ball_tree"}, {"metric": "cosine"}],
    "KNeighborsClassifier": [{"algorithm": "brute", "weights": "distance"}, {"p": 1}],
    "KNeighborsRegressor": [{"algorithm": "kd_tree", "weights": "distance"}],
    "LocalOutlierFactor": [{"novelty": False, "contamination": 0.1}],
    "KernelDensity": [{"kernel": "tophat", "bandwidth": "scott"}, {"metric": "manhattan"}],
    "RandomForestClassifier": [{"class_weight": "balanced", "oob_score": True, "n_estimators": 25}],
    "RandomForestRegressor": [{"max_samples": 0.2, "oob_score": True}],
    "ExtraTreesClassifier": [{"class_weight": "balanced_subsample", "bootstrap": True}],
    "ExtraTreesRegressor": [{"criterion": "poisson", "ccp_alpha": 0.01}],
    "IsolationForest": [{"contamination": 0.1, "max_features": 0.5, "bootstrap": True}],
    "AdaBoostClassifier": [{"estimator": DecisionTreeClassifier(max_depth=2)}],
    "AdaBoostRegressor": [{"estimator": DecisionTreeRegressor(min_samples_leaf=3)}],
    "GradientBoostingClassifier": [{"subsample": 0.5, "n_iter_no_change": 2}],
    "GradientBoostingRegressor": [{"loss": "huber", "init": "zero"}],
    "HistGradientBoostingClassifier": [{"early_stopping": True, "class_weight": "balanced"}],
    "HistGradientBoostingRegressor": [{"loss": "absolute_error", "interaction_cst": [[0, 1]]}],
    "KMeans": [{"algorithm": "elkan", "init": "random"}],
    "GaussianMixture": [{"covariance_type": "diag", "init_params": "k-means++"}],
    "TSNE": [{"method": "exact", "metric": "manhattan"}, {"init": "random"}],
    "MDS": [{"metric_mds": False}, {"init": "classical_mds", "metric": "manhattan"}],
    "ClassicalMDS": [{"metric": "cosine"}],
    "PCA": [
        {"svd_solver": "full", "n_components": "mle", "whiten": True},
        *({"svd_solver": solver} for solver in ("covariance_eigh", "arpack", "randomized")),
    ],
    "NMF": [
        {"solver": "mu", "beta_loss": 1, "init": "nndsvdar"},
        {"init": "random", "alpha_W": 0.01},
    ],
    "AgglomerativeClustering": [
        {"linkage": "single", "n_clusters": None, "distance_threshold": 1.0},
        {"linkage": "average", "metric": "cosine"},
        {"connectivity": sparse.eye_array(90, k=1)},
        {"linkage": "complete", "connectivity": sparse.eye_array(90, k=1)},
    ],
    "FeatureAgglomeration": [{"linkage": "complete", "metric": "manhattan"}],
    "EmpiricalCovariance": [{"assume_centered": True, "store_precision": False}],
    "MinCovDet": [{"support_fraction": 0.8}],
    "EllipticEnvelope": [{"assume_centered": True, "contamination": 0.2}],
    "SVC": [
        {"kernel": "linear", "class_weight": "balanced"},
        {"kernel": "poly", "break_ties": True},
    ],
    "OneClassSVM": [{"kernel": "sigmoid", "nu": 0.2}],
    "LinearSVC": [{"loss": "hinge"}, {"penalty": "l1", "class_weight": "balanced"}],
    "LogisticRegression": [{"solver": "newton-cholesky"}, {"solver": "saga", "l1_ratio": 0.5}],
    "SGDClassifier": [
        {"loss": "log_loss", "average": True},
        {"loss": "modified_huber", "early_stopping": True},
    ],
    "GaussianNB": [{"priors": [0.2, 0.3, 0.5]}],
    "BernoulliNB": [{"binarize": 1.0, "fit_prior": False}],
    "MultinomialNB": [{"class_prior": [0.2, 0.3, 0.5]}],
    "CategoricalNB": [{"min_categories": None}],
    "LinearDiscriminantAnalysis": [
        {"solver": "eigen", "shrinkage": "auto"},
        {"store_covariance": True},
    ],
    "QuadraticDiscriminantAnalysis": [{"solver": "eigen", "shrinkage": "auto"}, {"reg_param": 0.1}],
    "MLPClassifier": [{"solver": "lbfgs", "activation": "tanh"}, {"early_stopping": True}],
    "MLPRegressor": [{"solver": "sgd", "activation": "logistic"}],
}


@contextlib.contextmanager
def algorithm_calls():
    """Collect the scikit-learn functions that run in the block and are not mere bookkeeping."""
    seen, suspects = set(), set()

    def note(frame, event, argument):
        if event == "call":
            seen.add(frame.f_code)

    with fastml.config_context(n_threads=1):  # a profiler sees its own thread only
        sys.setprofile(note)
        try:
            yield suspects
        finally:
            sys.setprofile(None)
    for code in seen:
        if Path(code.co_filename).is_relative_to(ROOT):
            call = f"{Path(code.co_filename).relative_to(ROOT).as_posix()}:{code.co_name}"
            if matches(call, ALGORITHMS_AMONG_THE_UTILITIES) or not matches(call, BOOKKEEPING):
                suspects.add(call)


def matches(call, patterns):
    return any(fnmatch.fnmatch(call, pattern) for pattern in patterns)


def call_every_method(model, X, y):
    model.fit(X, y)
    arguments = {"X": X, "X_test": X, "data": X, "y": y, "comp_cov": np.eye(X.shape[1])}
    arguments["quantiles"] = 0.5
    for name in dir(type(model)):
        if name.startswith(("_", "set_")) or not hasattr(model, name):
            continue
        if inspect.ismethod(method := getattr(model, name)):
            parameters = inspect.signature(method).parameters
            arguments["X"] = model.transform(X) if name == "inverse_transform" else X
            # It raises these in scikit-learn's AdaBoost and EllipticEnvelope too.
            excused = [NotImplementedError, ValueError] * (name == "get_metadata_routing")
            excused += [ValueError] * (
                name == "partial_fit" and vars(model).get("early_stopping", 0)
            )
            with np.errstate(divide="ignore"), contextlib.suppress(*excused):
                method(**{key: value for key, value in arguments.items() if key in parameters})


@pytest.mark.parametrize(
    ("name", "parameters"),
    [(name, parameters) for name in CATALOG for parameters in [{}, *VARIANTS[name]]],
    ids=str,
)
def test_no_method_runs_sklearns_algorithm(name, parameters):
    X, y = suited(name, *blobs())
    model = make(name, **parameters)
    takes_sparse = get_tags(model).input_tags.sparse and not parameters and name != "TSNE"
    for data in [X, sparse.csr_array(X)] if takes_sparse else [X]:
        call_every_method(model, data, y)  # compile first, as watching that is slow
        with algorithm_calls() as suspects:
            call_every_method(model, data, y)
        assert suspects == set()


@pytest.mark.parametrize("name", CATALOG)
def test_the_watch_catches_sklearns_own_class(name):
    with algorithm_calls() as suspects:
        make(name, "sklearn").fit(*suited(name, *blobs(20)))
    assert suspects


@pytest.mark.parametrize("name", [name for name in CATALOG if "metric" in CATALOG[name].fallbacks])
def test_every_method_of_a_fallback_warns(name, monkeypatch):
    X, y = blobs(20)
    takes_pairs = name != "KernelDensity" and "Agglomerati" not in name
    metric = (lambda a, b: abs(a - b).max()) if takes_pairs else UNCOVERED_METRIC
    model = make(name, metric=metric)
    if "linkage" in model.get_params():  # Ward's takes no metric
        model.set_params(linkage="average")
    with pytest.raises(fastml.FallbackWarning, match="metric"):
        model.fit(X, y)

    monkeypatch.delenv("FASTML_STRICT")
    if name == "KernelDensity":
        pytest.skip("scikit-learn cannot normalise a density under this metric")
    with pytest.warns(fastml.FallbackWarning, match=f"{name}.fit falls back"):
        model.fit(X, y)
    for method in dir(type(model)):
        if method.startswith(("_", "set_", "get_")) or not callable(getattr(model, method, None)):
            continue
        if not hasattr(CATALOG[name].load("sklearn"), method):
            continue  # our additions have nothing to fall back to, and their own tests
        takes_y = "y" in inspect.signature(getattr(model, method)).parameters
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            getattr(model, method)(*((X, y) if takes_y else (X,)))
        assert [w.category for w in caught].count(fastml.FallbackWarning) == 1, method
