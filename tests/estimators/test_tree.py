"""Decision trees are scikit-learn's, node for node, and fit into its tools."""

import tracemalloc

import numpy as np
import pytest
import sklearn.ensemble
import sklearn.tree
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.callback import FitCallback
from sklearn.datasets import load_diabetes, load_digits, load_iris
from sklearn.inspection import partial_dependence

import fastml
from fastml.tree import DecisionTreeRegressor, export_text, plot_tree
from tests.processes import run
from tests.trees import CRITERIA, assert_same_tree, both, make_tree, mixed_data

CHOICES = {
    "splitter": ["best", "best", "random"],
    "max_features": [None, None, "sqrt", "log2", 1, 0.6],
    "max_depth": [None, None, 1, 4],
    "min_samples_leaf": [1, 1, 3, 0.05],
    "min_samples_split": [2, 2, 7, 0.1],
    "min_weight_fraction_leaf": [0, 0, 0.1],
    "max_leaf_nodes": [None, None, 5, 40],
    "min_impurity_decrease": [0, 0, 0.003],
    "ccp_alpha": [0, 0, 0.004],
}


def assert_same_answers(ours, theirs, X):
    assert_same_tree(ours, theirs)
    assert_array_equal(ours.apply(X), theirs.apply(X))
    assert_allclose(ours.predict(X), theirs.predict(X), rtol=1e-14)
    assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=1e-9)
    paths, expected = ours.decision_path(X), theirs.decision_path(X)
    assert type(paths) is type(expected)
    assert (paths != expected).nnz == 0
    assert (ours.get_depth(), ours.get_n_leaves()) == (theirs.get_depth(), theirs.get_n_leaves())
    assert ours.max_features_ == theirs.max_features_


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("form", ["dense", "missing", "sparse"])
def test_same_tree_for_random_parameters(criterion, form):
    for seed in range(25):
        rng = np.random.default_rng([seed, CRITERIA.index(criterion), len(form)])

        def pick(*options, rng=rng):
            return options[rng.integers(len(options))]

        n_rows, n_classes, n_outputs = pick(3, 30, 300), pick(2, 2, 7), pick(1, 1, 3)
        X, y = mixed_data(rng, n_rows, pick(1, 6, 20), n_classes, n_outputs)
        parameters = {name: pick(*options) for name, options in CHOICES.items()}
        if n_outputs == 1 and n_classes == 2:
            parameters["monotonic_cst"] = pick(None, rng.integers(-1, 2, X.shape[1]))
        weights = pick(None, *(np.append(1, rng.integers(0, top, n_rows - 1)) for top in (3, 999)))
        if form == "missing":
            X[2:][rng.random(X[2:].shape) < rng.random(X.shape[1])] = np.nan
        X = sparse.csr_array(X) if form == "sparse" else pick(X, np.asfortranarray(X, "f4"))
        assert_same_answers(*both(criterion, X, y, weights, random_state=seed, **parameters), X)


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("max_leaf_nodes", [None, 700])
def test_same_large_tree(criterion, max_leaf_nodes):
    X, y = mixed_data(np.random.default_rng(0), 2500, 7, n_classes=4)
    ours, theirs = both(criterion, X, y, max_leaf_nodes=max_leaf_nodes)
    assert ours.get_n_leaves() > 600
    if criterion == "poisson" and max_leaf_nodes:  # rounding orders the leaves that gain the same
        assert ours.score(X, y) == pytest.approx(theirs.score(X, y), abs=0.01)
    else:
        assert_same_answers(ours, theirs, X)


@pytest.mark.parametrize("criterion", ["gini", "entropy", "log_loss"])
def test_same_tree_on_digits(criterion):
    X, y = load_digits(return_X_y=True)
    ours, theirs = both(criterion, X, y, min_samples_leaf=2)
    assert_same_answers(ours, theirs, X[:, ::-1])
    assert_array_equal(ours.predict_proba(X), theirs.predict_proba(X))


@pytest.mark.parametrize("criterion", ["gini", "entropy"])
def test_same_tree_with_heavy_weights_on_few_values(criterion):
    rng = np.random.default_rng(0)
    X, y = mixed_data(rng, 1000, 6, n_outputs=2)
    assert_same_tree(*both(criterion, X.round(), y, rng.integers(1, 999, 1000)))


def test_more_classes_than_a_byte_holds():
    X, y = mixed_data(np.random.default_rng(0), 900, 4, n_classes=300)
    assert_same_answers(*both("gini", X, y), X)


def test_sparse_columns_are_searched_in_small_nodes():
    X, y = mixed_data(np.random.default_rng(0), 1000, 40)
    assert_same_answers(*both("gini", sparse.csc_array(X), y, max_features=2), X)


@pytest.mark.parametrize("class_weight", [[{"no": 3}, {"b": 2, "c": 5}], "balanced"])
def test_class_weights_and_outputs_with_names(class_weight):
    X = np.random.default_rng(0).normal(size=(96, 3))
    y = np.column_stack([np.tile(["no", "yes"], 48), np.repeat(["a", "b", "c"], [16, 16, 64])])
    ours, theirs = both("gini", X, y, class_weight=class_weight, min_samples_leaf=4)
    assert_same_tree(ours, theirs)
    assert_array_equal(ours.predict(X), theirs.predict(X))
    assert_array_equal(ours.n_classes_, [2, 3])
    with np.errstate(divide="ignore"):
        for found, expected in zip(*(m.predict_log_proba(X) for m in (ours, theirs)), strict=True):
            assert_array_equal(found, expected)


@pytest.mark.parametrize("criterion", ["gini", "entropy", "squared_error"])
def test_negative_weights(criterion):
    rng = np.random.default_rng(0)
    X, y = mixed_data(rng, 200, 5)
    assert_same_tree(*both(criterion, X, y, rng.choice([-1, 3, 7, 11], 200), min_samples_leaf=15))


@pytest.mark.parametrize("criterion", ["gini", "squared_error", "absolute_error"])
def test_same_pruning_path_and_pruned_trees(criterion):
    X, y = mixed_data(np.random.default_rng(1), 300, 5)
    ours, theirs = (model.cost_complexity_pruning_path(X, y) for model in both(criterion, X, y))
    assert_array_equal(ours.ccp_alphas, theirs.ccp_alphas)
    assert_array_equal(ours.impurities, theirs.impurities)
    for alpha in theirs.ccp_alphas[:0:-10].clip(min=0):
        assert_same_tree(*both(criterion, X, y, ccp_alpha=alpha))


def test_fractional_targets_score_the_same_over_seeds():
    X, y = load_diabetes(return_X_y=True)
    y = np.log(y)
    pairs = [both("squared_error", X[:300], y[:300], random_state=seed) for seed in range(20)]
    scores = np.mean([[model.score(X[300:], y[300:]) for model in pair] for pair in pairs], axis=0)
    assert scores[0] == pytest.approx(scores[1], abs=0.05)


def test_threads_and_batches_change_nothing():
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(40_000, 30)), rng.random(40_000)
    answers = []
    for n_threads in 1, 3:
        with fastml.config_context(n_threads=n_threads):
            model = make_tree("squared_error", max_leaf_nodes=40).fit(X, X[:, 0] ** 3, weights)
            answers.append(model.predict(X))
    assert_array_equal(*answers)
    assert_array_equal(model.predict(X[-5:]), answers[0][-5:])


@pytest.mark.parametrize("dtype", [np.uint8, np.int8, np.bool_])
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("parameters", [{}, {"max_features": 1}, {"splitter": "random"}])
def test_bytes_give_the_tree_of_their_values(dtype, order, parameters):
    rng = np.random.default_rng(0)
    X = np.asarray(rng.integers(-128, 128, (1500, 6)) // [1, 1, 9, 50, 128, 300], order=order)
    assert_same_tree(*both("gini", X.astype(dtype), rng.integers(0, 3, 1500), **parameters))


@pytest.mark.parametrize(("dtype", "is_presorted"), [(np.uint8, False), (np.float64, True)])
def test_a_sorted_copy_takes_at_most_twice_the_memory_of_x(dtype, is_presorted, monkeypatch):
    X = np.random.default_rng(0).integers(0, 256, (2000, 200)).astype(dtype)
    y = X[:, 0] > X[:, 1]
    expected = both("gini", X, y, max_depth=3)[1]
    monkeypatch.setattr("fastml.tree._growing.NEGLIGIBLE_BYTES", 0)
    tracemalloc.start()
    tree = make_tree("gini", max_depth=3).fit(X, y)
    beyond_float32 = tracemalloc.get_traced_memory()[1] - 4 * X.size
    tracemalloc.stop()
    assert beyond_float32 < 2 * X.nbytes
    assert (beyond_float32 > 7 * X.size) == is_presorted
    assert_same_tree(tree, expected)


@pytest.mark.parametrize("most_leaves", [None, 40])
def test_a_large_tree_leaves_its_buffers_in_parts(most_leaves, monkeypatch):
    X, y = mixed_data(np.random.default_rng(0), 300, 5)
    monkeypatch.setattr("fastml.tree._workspace.NODES_PER_MOVE", 7)
    assert_same_tree(*both("gini", X, y, max_leaf_nodes=most_leaves))


def test_a_node_too_long_for_one_task_runs_on_another_thread(monkeypatch):
    X, y = mixed_data(np.random.default_rng(0), 300, 5)
    monkeypatch.setattr("fastml.tree._growing.BUDGET", 100)
    monkeypatch.setattr("fastml.tree._pruning.MANY_STEPS", 100)
    assert_same_tree(*both("gini", X, y, ccp_alpha=0.002))


def test_a_callback_can_stop_the_growth(monkeypatch):
    class Stop(FitCallback):
        def on_fit_task_end(self, estimator, context):
            return True

        setup = teardown = on_fit_task_begin = on_fit_task_end

    X, y = mixed_data(np.random.default_rng(0), 300, 5)
    monkeypatch.setattr("fastml.tree._growing.BUDGET", 100)  # the root alone exceeds it
    stopped = make_tree("gini").set_callbacks(Stop()).fit(X, y)
    assert_same_tree(stopped, make_tree("gini", max_depth=1).fit(X, y))


@pytest.mark.process
def test_same_trees_as_plain_python():
    code = """
    import numpy as np
    from tests.trees import CRITERIA, assert_same_tree, both, mixed_data

    X, y = mixed_data(np.random.default_rng(0), 40, 6)
    X[::4, 0] = np.nan
    for criterion in CRITERIA:
        assert_same_tree(*both(criterion, X, y, max_leaf_nodes=6))
        assert_same_tree(*both(criterion, X, y, 1 + 9 * y, splitter="random"))
    """
    run(code, NUMBA_DISABLE_JIT=1)


def test_a_refit_on_an_array_forgets_feature_names():
    X, y = load_iris(return_X_y=True, as_frame=True)
    tree = make_tree("gini").fit(X, y)
    with pytest.warns(UserWarning, match="feature names"):
        tree.predict(X.to_numpy())
    assert not hasattr(tree.fit(X.to_numpy(), y.to_numpy()), "feature_names_in_")


def test_export_and_plot():
    ours, theirs = both("gini", *load_iris(return_X_y=True))
    assert export_text(ours, show_weights=True) == export_text(theirs, show_weights=True)
    axes = FigureCanvasAgg(Figure()).figure.subplots(1, 2)
    texts = [
        [box.get_text() for box in plot_tree(model, ax=ax)]
        for model, ax in zip((ours, theirs), axes, strict=True)
    ]
    assert texts[0] == texts[1]


def test_partial_dependence_by_recursion():
    X, y = load_diabetes(return_X_y=True)
    ours, theirs = (
        partial_dependence(model, X, [2], method="recursion").average
        for model in both("squared_error", X, y, max_depth=5)
    )
    assert_allclose(ours, theirs)


@pytest.mark.parametrize("ensemble", ["BaggingClassifier", "AdaBoostRegressor"])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_inside_scikit_learns_ensembles(ensemble, form):
    X, y = mixed_data(np.random.default_rng(0), 200, 5)
    trees = both("gini" if "Classifier" in ensemble else "squared_error", X, y, max_depth=5)
    ours, theirs = (
        getattr(sklearn.ensemble, ensemble)(tree, n_estimators=5, random_state=0).fit(form(X), y)
        for tree in trees
    )
    assert_array_equal(ours.predict(form(X)), theirs.predict(form(X)))


def test_as_stumps_of_adaboost():
    X, y = load_iris(return_X_y=True)
    ours, theirs = (
        sklearn.ensemble.AdaBoostClassifier(stump, n_estimators=20, random_state=0).fit(X, y)
        for stump in both("gini", X, y, max_depth=1)
    )
    assert_allclose(ours.estimator_errors_, theirs.estimator_errors_)


@pytest.mark.parametrize("form", [np.float32, np.asfortranarray, sparse.coo_array])
def test_unchecked_input_is_still_safe(form):
    X, y = mixed_data(np.random.default_rng(0), 100, 4)
    checked, unchecked = make_tree("gini").fit(X, y), make_tree("gini")
    unchecked.fit(form(X), y, check_input=False)
    assert_array_equal(
        unchecked.predict(form(X[::-1]), check_input=False), checked.predict(X)[::-1]
    )
    with pytest.raises(ValueError, match="3 features"):
        unchecked.predict(form(X[:, :3]), check_input=False)


def test_friedman_mse_is_an_old_name():
    with pytest.warns(FutureWarning, match="friedman_mse"):
        assert DecisionTreeRegressor(criterion="friedman_mse").criterion == "squared_error"


def test_a_criterion_object_falls_back(monkeypatch):
    monkeypatch.delenv("FASTML_STRICT")
    X, y = load_diabetes(return_X_y=True)
    criterion = sklearn.tree._criterion.MSE(1, len(y))
    theirs = sklearn.tree.DecisionTreeRegressor(random_state=0).fit(X, y)
    ours = DecisionTreeRegressor(criterion=criterion, random_state=0)
    with pytest.warns(fastml.FallbackWarning, match="Criterion object"):
        assert_same_answers(ours.fit(X, y), theirs, X)
    with pytest.warns(fastml.FallbackWarning):
        path = ours.cost_complexity_pruning_path(X, y)
    assert_array_equal(path.ccp_alphas, theirs.cost_complexity_pruning_path(X, y).ccp_alphas)
    assert ours.set_params(criterion="poisson", max_depth=1).fit(X, y).tree_.node_count == 3
