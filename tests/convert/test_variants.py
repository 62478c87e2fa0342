"""The settings and data that change what a fit leaves behind."""

import copy
import warnings

import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone, is_regressor
from sklearn.covariance import LedoitWolf
from sklearn.inspection import partial_dependence
from sklearn.neighbors import KDTree
from sklearn.tree import ExtraTreeClassifier

import fastml
from fastml.neighbors import KernelDensity
from tests.conversion import (
    DIRECTIONS,
    assert_answers_alike,
    assert_close,
    build,
    check_conversion,
    convert,
)
from tests.neighbors import UNCOVERED_METRIC
from tests.samples import PARAMETERS, blobs

pytestmark = pytest.mark.filterwarnings(
    "ignore::sklearn.exceptions.ConvergenceWarning", "ignore:The `probability` parameter"
)
both_ways = pytest.mark.parametrize("direction", DIRECTIONS)
X, LABELS = blobs()
QUERIES = blobs(40, seed=1)[0]
WEIGHTS = 1.0 + np.arange(len(X)) % 4
TARGETS = {
    "classes": np.array(["x", "y", "z"])[LABELS],
    "binary": LABELS > 0,
    "numbers": np.exp(X[:, 0] / 2),
    "two outputs": np.column_stack([LABELS, LABELS[::-1] % 2]),
    "two numbers": X[:, :2] ** 2,
    "flags": np.column_stack([LABELS > 0, LABELS < 2, X[:, 0] > 0]).astype(int),
}
RANDOM_FOREST, HISTOGRAM = "RandomForestClassifier", "HistGradientBoostingClassifier"
VARIANTS = [
    ("DecisionTreeClassifier", "two outputs", {"class_weight": "balanced"}),
    ("DecisionTreeClassifier", "classes", {"max_leaf_nodes": 6, "ccp_alpha": 0.01}),
    ("DecisionTreeRegressor", "two numbers", {"criterion": "absolute_error"}),
    (RANDOM_FOREST, "two outputs", {}),
    (RANDOM_FOREST, "classes", {"class_weight": "balanced_subsample", "max_samples": 50}),
    ("RandomForestRegressor", "two numbers", {"n_estimators": 30, "oob_score": True}),
    ("ExtraTreesClassifier", "binary", {"bootstrap": True}),
    ("IsolationForest", "binary", {"max_features": 2, "contamination": 0.1}),
    ("IsolationForest", "binary", {"bootstrap": True, "max_samples": 0.3}),
    ("AdaBoostClassifier", "binary", {"estimator": ExtraTreeClassifier(max_depth=2)}),
    ("AdaBoostRegressor", "numbers", {"loss": "square"}),
    ("GradientBoostingClassifier", "binary", {"loss": "exponential", "subsample": 0.7}),
    ("GradientBoostingClassifier", "binary", {"n_iter_no_change": 1}),
    ("GradientBoostingClassifier", "classes", {"init": "zero"}),
    ("GradientBoostingRegressor", "numbers", {"loss": "huber"}),
    ("GradientBoostingRegressor", "numbers", {"loss": "quantile", "alpha": 0.2}),
    (HISTOGRAM, "binary", {"early_stopping": True, "scoring": "accuracy", "max_bins": 9}),
    (HISTOGRAM, "classes", {"max_leaf_nodes": 31, "max_features": 0.5}),
    (HISTOGRAM, "classes", {"min_samples_leaf": 60}),
    ("HistGradientBoostingRegressor", "numbers", {"loss": "gamma"}),
    ("HistGradientBoostingRegressor", "numbers", {"loss": "quantile", "quantile": 0.8}),
    ("KNeighborsClassifier", "two outputs", {"algorithm": "ball_tree", "weights": "distance"}),
    ("KNeighborsRegressor", "two numbers", {"p": 3, "metric_params": {"w": [1, 2, 3, 4]}}),
    ("NearestNeighbors", "binary", {"metric": "cosine"}),
    ("NearestNeighbors", "binary", {"metric": "infinity"}),
    ("LocalOutlierFactor", "binary", {"metric": "manhattan", "contamination": 0.2}),
    ("LocalOutlierFactor", "binary", {"novelty": False}),
    ("KernelDensity", "binary", {"bandwidth": "scott", "kernel": "exponential", "metric": "l1"}),
    ("GaussianMixture", "binary", {"covariance_type": "tied"}),
    ("GaussianMixture", "binary", {"covariance_type": "spherical"}),
    ("PCA", "binary", {"whiten": True, "svd_solver": "randomized"}),
    ("FeatureAgglomeration", "binary", {"pooling_func": np.max}),
    ("EllipticEnvelope", "binary", {"store_precision": False}),
    ("SVC", "binary", {"kernel": "poly", "coef0": 1}),
    ("SVC", "classes", {"kernel": "linear", "decision_function_shape": "ovo"}),
    ("OneClassSVM", "binary", {"kernel": "sigmoid"}),
    ("LinearSVC", "binary", {"fit_intercept": False}),
    ("LogisticRegression", "binary", {"class_weight": "balanced"}),
    ("SGDClassifier", "binary", {"loss": "modified_huber", "average": True}),
    ("LinearDiscriminantAnalysis", "classes", {"solver": "eigen", "n_components": 1}),
    ("QuadraticDiscriminantAnalysis", "binary", {"solver": "eigen", "shrinkage": "auto"}),
    ("MLPClassifier", "flags", {}),
    ("MLPClassifier", "binary", {"solver": "lbfgs"}),
    ("MLPRegressor", "two numbers", {"early_stopping": True}),
]


def small(name, direction, **parameters):
    return build(name, direction, **PARAMETERS.get(name, {}) | parameters)


def target_for(model):
    return TARGETS["numbers" if is_regressor(model) else "classes"]


@pytest.mark.parametrize(("name", "target", "parameters"), VARIANTS)
@both_ways
def test_a_variant(name, target, parameters, direction):
    model = small(name, direction, **parameters).fit(X, TARGETS[target])
    if target == "two outputs":  # its outputs have different numbers of classes
        converted = convert(model, direction)
        assert_close(converted.predict(QUERIES), model.predict(QUERIES))
        assert_close(converted.predict_proba(QUERIES), model.predict_proba(QUERIES))
    else:
        check_conversion(model, direction, QUERIES)


@pytest.mark.parametrize(
    "name", [RANDOM_FOREST, "IsolationForest", "KernelDensity", "SVC", "GradientBoostingRegressor"]
)
@both_ways
def test_weights(name, direction):
    model = small(name, direction)
    model.fit(X, target_for(model), sample_weight=WEIGHTS)
    converted = check_conversion(model, direction, QUERIES)
    if hasattr(model, "estimators_samples_"):
        assert_close(converted.estimators_samples_, model.estimators_samples_)


@pytest.mark.parametrize(
    "name", ["DecisionTreeClassifier", "ExtraTreesRegressor", "IsolationForest", HISTOGRAM]
)
@pytest.mark.parametrize("in_training", [False, True])
@both_ways
def test_missing_values(name, in_training, direction):
    rows, queries, model = X.copy(), QUERIES.copy(), small(name, direction)
    queries[::2, 0] = queries[::3, 1] = np.nan
    if in_training:
        rows[LABELS == 1, 0] = rows[::5, 1] = np.nan
    check_conversion(model.fit(rows, target_for(model)), direction, queries)


@pytest.mark.parametrize(
    "name", ["KNeighborsClassifier", "LocalOutlierFactor", "SVC", "OneClassSVM"]
)
@both_ways
def test_precomputed(name, direction):
    def between(rows):
        return np.linalg.norm(rows[:, None] - X, axis=2) if is_search else rows @ X.T

    is_search = "SV" not in name
    model = small(name, direction, **{"metric" if is_search else "kernel": "precomputed"})
    check_conversion(model.fit(between(X), LABELS), direction, between(QUERIES))


@pytest.mark.parametrize("target", ["binary", "classes"])
@pytest.mark.parametrize("hold", [np.asarray, sparse.csr_array])
@both_ways
def test_the_probabilities_of_an_svm(target, hold, direction):
    model = small("SVC", direction, probability=True).fit(hold(X), TARGETS[target])
    found = convert(model, direction).predict_proba(hold(QUERIES))
    assert_close(found, model.predict_proba(hold(QUERIES)), 5e-3)  # LIBSVM's coupling stops early


def test_an_svm_on_64_bit_indices():
    rows = sparse.csr_array(X)
    rows.indices, rows.indptr = rows.indices.astype(np.int64), rows.indptr.astype(np.int64)
    model = small("SVC", "to_sklearn").fit(rows, LABELS)
    check_conversion(model, "to_sklearn", sparse.csr_array(QUERIES))


@pytest.mark.parametrize("hold", [np.asarray, sparse.csr_array])
def test_a_linear_svm_far_from_the_origin(hold):
    model = small("SVC", "to_sklearn", kernel="linear").fit(hold(X + 1e8), LABELS)
    converted = check_conversion(model, "to_sklearn", hold(QUERIES + 1e8), 1e-4)
    assert_close(converted.coef_, model.coef_)


def test_our_svm_with_a_class_of_weight_zero():
    model = small("SVC", "to_sklearn").fit(X, LABELS, sample_weight=LABELS != 1)
    check_conversion(model, "to_sklearn", QUERIES)


@both_ways
def test_sparse_labels_and_weights(direction):
    model = small("MLPClassifier", direction).fit(X, sparse.csr_array(TARGETS["flags"]))
    assert sparse.issparse(convert(model, direction).predict(QUERIES))
    model = small("SGDClassifier", direction, average=True).fit(X, LABELS).sparsify()
    check_conversion(model, direction, QUERIES)


@pytest.mark.parametrize("name", ["NearestNeighbors", "KernelDensity"])
@pytest.mark.parametrize("metric", ["seuclidean", "mahalanobis"])
def test_a_spread_that_we_took_from_the_rows(name, metric):
    model = small(name, "to_sklearn", metric=metric).fit(X)
    check_conversion(model, "to_sklearn", QUERIES)


def test_neighbours_get_scikit_learns_index():
    model = small("KNeighborsClassifier", "to_sklearn").fit(X, LABELS)
    assert isinstance(convert(model, "to_sklearn")._tree, KDTree)


def test_neighbours_that_were_fitted_on_a_tree():
    model = small("NearestNeighbors", "from_sklearn").fit(KDTree(X))
    assert_answers_alike(model, fastml.from_sklearn(model), QUERIES)


def test_a_bandwidth_rule_becomes_its_number():
    model = KernelDensity(bandwidth="nrd0")
    with pytest.raises(ValueError, match="KernelDensity has no bandwidth='nrd0'"):
        fastml.to_sklearn(model)
    converted = check_conversion(model.fit(X[:, :1]), "to_sklearn", QUERIES[:, :1])
    assert clone(converted).fit(X[:, :1]).bandwidth_ == model.bandwidth_
    with pytest.raises(ValueError, match="KernelDensity has no bandwidth='nrd0'"):
        fastml.to_sklearn(model.fit(X))


@pytest.mark.parametrize(
    ("name", "setting", "own", "plain"),
    [
        ("KernelDensity", "bandwidth", [1.0] * X.shape[1], 1.0),
        ("LocalOutlierFactor", "simplified", True, False),
    ],
)
def test_set_params_does_not_hide_how_a_model_was_fitted(name, setting, own, plain):
    model = small(name, "to_sklearn", **{setting: own}).fit(X).set_params(**{setting: plain})
    with pytest.raises(ValueError, match=f"{name} has no {setting}="):
        fastml.to_sklearn(model)
    assert fastml.to_sklearn(model.fit(X)).n_features_in_ == X.shape[1]


@pytest.mark.parametrize("depth", [2, None])
def test_isolation_trees_keep_their_depth(depth):
    model = small("IsolationForest", "to_sklearn", max_depth=depth).fit(X)
    check_conversion(model, "to_sklearn", QUERIES)


def test_what_needs_the_training_rows_says_so():
    forest = small("RandomForestRegressor", "to_sklearn", save_training_data=True).fit(X, LABELS)
    with pytest.raises(ValueError, match="training data"):
        fastml.from_sklearn(fastml.to_sklearn(forest)).predict_quantiles(X, 0.5)
    with pytest.raises(ValueError, match="lacks its training rows"):
        fastml.from_sklearn(small("ClassicalMDS", "from_sklearn").fit(X)).transform(X)


def test_a_map_of_given_distances_places_new_rows():
    distances = np.linalg.norm(X[:, None] - X, axis=2)
    model = small("ClassicalMDS", "from_sklearn", metric="precomputed").fit(distances)
    assert_close(fastml.from_sklearn(model).transform(distances[:5]), model.embedding_[:5])


def test_the_linkage_matrix_needs_the_heights():
    model = small("AgglomerativeClustering", "from_sklearn").fit(X)
    with pytest.raises(AttributeError, match="compute_distances=True"):
        _ = fastml.from_sklearn(model).linkage_matrix_
    found = fastml.from_sklearn(model.set_params(compute_distances=True).fit(X)).linkage_matrix_
    assert_close(found, small("AgglomerativeClustering", "to_sklearn").fit(X).linkage_matrix_)


@pytest.mark.parametrize("name", [RANDOM_FOREST, "AdaBoostRegressor", "GradientBoostingRegressor"])
@both_ways
def test_members_that_were_edited(name, direction):
    model = small(name, direction)
    model.estimators_ = model.fit(X, target_for(model)).estimators_[2::-1]
    converted = check_conversion(model, direction, QUERIES)
    assert len(converted.estimators_) == 3


@pytest.mark.parametrize("name", ["GradientBoostingRegressor", "HistGradientBoostingRegressor"])
@both_ways
def test_partial_dependence_by_recursion(name, direction):
    model = small(name, direction).fit(X, TARGETS["numbers"])
    found, expected = (
        partial_dependence(one, X, [1], method="recursion")["average"]
        for one in (convert(model, direction), model)
    )
    assert_close(found, expected)


@pytest.mark.parametrize(
    ("name", "parameters", "more"),
    [
        (RANDOM_FOREST, {}, {"n_estimators": 7}),
        ("ExtraTreesClassifier", {}, {"n_estimators": 7, "max_depth": 2}),
        ("IsolationForest", {"max_features": 3}, {"n_estimators": 13}),
        ("GradientBoostingClassifier", {"subsample": 0.8}, {"n_estimators": 7}),
        ("GradientBoostingRegressor", {}, {"n_estimators": 7}),
        (HISTOGRAM, {"min_samples_leaf": 20}, {"max_iter": 8}),
        (
            "HistGradientBoostingRegressor",
            {"min_samples_leaf": 20, "early_stopping": True, "scoring": None},
            {"max_iter": 8},
        ),
        ("GaussianMixture", {"max_iter": 2}, {}),
        ("SGDClassifier", {"max_iter": 2}, {}),
        ("MLPClassifier", {"max_iter": 3, "early_stopping": True}, {}),
        ("MLPRegressor", {"max_iter": 3}, {}),
    ],
)
@both_ways
def test_a_warm_start_goes_on_as_the_original_would(name, parameters, more, direction):
    model = small(name, direction, warm_start=True, **parameters)
    converted = convert(model.fit(X, y := target_for(model)), direction)
    model.set_params(**more).fit(X, y)
    assert_answers_alike(model, converted.set_params(**more).fit(X, y), X, 1e-6)
    check_conversion(model, direction, QUERIES)


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        *((name, {}) for name in ("GaussianNB", "BernoulliNB", "MultinomialNB", "CategoricalNB")),
        *(("SGDClassifier", {"average": start}) for start in (False, True, 120)),
        ("MLPClassifier", {}),
        ("MLPClassifier", {"solver": "sgd"}),
        ("MLPRegressor", {"solver": "sgd", "learning_rate": "invscaling"}),
    ],
)
@both_ways
def test_partial_fit_goes_on_as_the_original_would(name, parameters, direction):
    model, rows, y = small(name, direction, **parameters), abs(X), TARGETS["binary"] * 1
    model.partial_fit(rows, y, **({} if is_regressor(model) else {"classes": [0, 1]}))
    before, converted = copy.deepcopy(model), getattr(fastml, direction)(model)
    converted.partial_fit(rows[::-1], y[::-1])
    assert_answers_alike(model, before, rows, 0)
    assert_answers_alike(model.partial_fit(rows[::-1], y[::-1]), converted, rows, 1e-6)


def test_boosting_that_scikit_learn_binned_anew_at_each_warm_start():
    model = small(HISTOGRAM, "from_sklearn", warm_start=True).fit(X, LABELS)
    rows, labels = blobs(400, seed=3)
    check_conversion(model.set_params(max_iter=10).fit(rows, labels), "from_sklearn", X)


def manhattan(first, second):
    return abs(first - second).sum()


def products(first, second):
    return first @ second.T


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("KNeighborsClassifier", {"metric": manhattan}),
        ("LocalOutlierFactor", {"metric": UNCOVERED_METRIC}),
        ("KernelDensity", {"metric": UNCOVERED_METRIC}),
        ("SVC", {"kernel": products}),
        ("LinearSVC", {"multi_class": "crammer_singer"}),
        ("LinearDiscriminantAnalysis", {"solver": "eigen", "covariance_estimator": LedoitWolf()}),
    ],
)
@both_ways
def test_a_fit_that_falls_back(name, parameters, direction, monkeypatch):
    monkeypatch.delenv("FASTML_STRICT")
    with warnings.catch_warnings(action="ignore", category=fastml.FallbackWarning):
        model = small(name, direction, **parameters).fit(X, LABELS)
        converted = check_conversion(model, direction, QUERIES)
    ours, theirs = (model, converted) if direction == "to_sklearn" else (converted, model)
    query = "score_samples" if hasattr(model, "score_samples") else "predict"
    with pytest.warns(fastml.FallbackWarning):
        getattr(ours, query)(QUERIES)
    assert not {"_lazy", "_fallback_cause"} & vars(theirs).keys()


def test_scikit_learns_svm_with_a_class_of_weight_zero_never_reaches_the_kernels():
    model = small("SVC", "from_sklearn").fit(X, LABELS, sample_weight=LABELS != 1)
    with pytest.raises(fastml.FallbackWarning, match="a class of weight zero"):
        fastml.from_sklearn(model).predict(QUERIES)


def test_more_thresholds_than_bins_fall_back():
    model = build("HistGradientBoostingRegressor", "from_sklearn", warm_start=True)
    for seed in range(3):
        rows = blobs(1000, 1, seed)[0]
        model.set_params(max_iter=2 * seed + 2, max_leaf_nodes=200, min_samples_leaf=1)
        model.fit(rows, np.sin(1000 * rows[:, 0]))
    with pytest.raises(fastml.FallbackWarning, match="thresholds that do not fit 255 bins"):
        fastml.from_sklearn(model).predict(rows)


def test_an_isolation_tree_that_was_pruned_by_hand_falls_back():
    model = small("IsolationForest", "from_sklearn").fit(X)
    tree = model.estimators_[0].tree_
    tree.children_left[0] = tree.children_right[0] = -1
    with pytest.raises(fastml.FallbackWarning, match="isolation trees that were edited"):
        fastml.from_sklearn(model).predict(X)


@both_ways
def test_an_isolation_forest_whose_warm_start_took_other_features(direction):
    model = small("IsolationForest", direction, max_features=2, warm_start=True).fit(X)
    model.set_params(n_estimators=12, max_features=4 if direction == "to_sklearn" else 3).fit(X)
    check_conversion(model, direction, QUERIES)
