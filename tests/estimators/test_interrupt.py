"""Ctrl-C is honoured within a second, and leaves no half-fitted model."""

import signal
import time

import numpy as np
import pytest
from numba.core.compiler_lock import global_compiler_lock

import fastml
from fastml._commands.compare.agreement import answer
from fastml._support.catalog import CATALOG
from tests.processes import finish, needs_signals, start
from tests.samples import make, suited

pytestmark = [pytest.mark.process, needs_signals]

# Jobs that would each take many seconds: rows, features and parameters.
LONG_JOBS = {
    "DecisionTreeClassifier": (600_000, 20, {}),
    "DecisionTreeRegressor": (600_000, 20, {}),
    "NearestNeighbors": (300_000, 40, {}),
    "KNeighborsClassifier": (300_000, 40, {"metric": "manhattan"}),
    "KNeighborsRegressor": (1_000_000, 10, {}),
    "LocalOutlierFactor": (300_000, 20, {}),
    "KernelDensity": (300_000, 20, {}),
    "RandomForestClassifier": (300_000, 20, {}),
    "RandomForestRegressor": (300_000, 20, {}),
    "ExtraTreesClassifier": (300_000, 20, {}),
    "ExtraTreesRegressor": (300_000, 20, {}),
    "IsolationForest": (400_000, 10, {"n_estimators": 3000, "max_samples": 0.5}),
    "AdaBoostClassifier": (600_000, 20, {"n_estimators": 10_000, "learning_rate": 0.001}),
    "AdaBoostRegressor": (600_000, 20, {"n_estimators": 10_000, "learning_rate": 0.001}),
    "GradientBoostingClassifier": (600_000, 20, {"n_estimators": 10_000}),
    "GradientBoostingRegressor": (600_000, 20, {"n_estimators": 10_000}),
    "HistGradientBoostingClassifier": (
        600_000,
        20,
        {"max_iter": 10_000, "n_iter_no_change": 10_000},
    ),
    "HistGradientBoostingRegressor": (
        600_000,
        20,
        {"max_leaf_nodes": None, "loss": "absolute_error"},
    ),
    "KMeans": (300_000, 40, {"n_clusters": 5000}),
    "GaussianMixture": (300_000, 40, {"n_components": 100, "init_params": "random_from_data"}),
    "TSNE": (40_000, 4, {"max_iter": 10_000}),
    "MDS": (8_000, 10, {"max_iter": 100_000, "eps": 1e-300}),
    "ClassicalMDS": (9_000, 1_500, {"metric": "minkowski", "metric_params": {"p": 3}}),
    "PCA": (40_000, 4_000, {"svd_solver": "covariance_eigh"}),
    "NMF": (50_000, 200, {"n_components": 30, "max_iter": 100_000, "tol": 0}),
    "AgglomerativeClustering": (300_000, 20, {}),
    "FeatureAgglomeration": (100, 100_000, {}),
    "EmpiricalCovariance": (40_000, 4_000, {}),
    "MinCovDet": (600_000, 80, {}),
    "EllipticEnvelope": (600_000, 80, {}),
    "SVC": (200_000, 20, {}),
    "OneClassSVM": (300_000, 20, {}),
    "LinearSVC": (300_000, 100, {"loss": "hinge", "C": 1e4, "tol": 1e-300, "max_iter": 10**6}),
    "LogisticRegression": (
        20_000,
        3_000,
        {"solver": "saga", "l1_ratio": 1, "tol": 0, "max_iter": 10**6},
    ),
    "SGDClassifier": (600_000, 20, {"max_iter": 10**6, "tol": None}),
    "GaussianNB": (600_000, 50, {}),
    "BernoulliNB": (600_000, 50, {}),
    "MultinomialNB": (600_000, 50, {}),
    "CategoricalNB": (600_000, 50, {}),
    "LinearDiscriminantAnalysis": (40_000, 1_500, {}),
    "QuadraticDiscriminantAnalysis": (40_000, 1_500, {}),
    "MLPClassifier": (600_000, 20, {"max_iter": 10**6, "n_iter_no_change": 10**6}),
    "MLPRegressor": (600_000, 20, {"hidden_layer_sizes": (1000, 1000)}),
}


@pytest.mark.parametrize("name", CATALOG)
def test_a_long_job_listens_for_signals(name):
    """Note when Python handles a stream of signals, by CPU time, which other load cannot skew."""
    n_rows, n_features, parameters = LONG_JOBS[name]
    rng = np.random.default_rng(0)
    X, y = suited(name, rng.normal(size=(n_rows, n_features)), rng.integers(0, 3, n_rows))
    heard, silences = [time.thread_time()], []
    end = time.process_time() + 2.5  # of all threads: a tree hands its long calls to another

    def listen(number, frame):
        nonlocal end
        heard.append(time.thread_time())
        if not global_compiler_lock.is_locked():  # a cold cache is not the kernels' fault
            silences.append(heard[-1] - heard[-2])
        else:
            end += heard[-1] - heard[-2]
        if silences and time.process_time() > end:
            signal.setitimer(signal.ITIMER_PROF, 0)
            raise KeyboardInterrupt

    earlier = signal.signal(signal.SIGPROF, listen)
    try:
        with fastml.config_context(n_threads=1), pytest.raises(KeyboardInterrupt):  # noqa: PT012
            signal.setitimer(signal.ITIMER_PROF, 0.02, 0.02)
            while True:  # some jobs are short on any X that fits in memory
                answer(make(name, **parameters), X, y, X)
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, earlier)
    assert max(silences) < 1


def test_ctrl_c_stops_a_tree_within_a_long_call():
    code = """
    import signal
    import numpy as np
    from fastml.tree import DecisionTreeRegressor

    signal.signal(signal.SIGINT, signal.default_int_handler)
    X = np.random.default_rng(0).random((1_000_000, 10))
    model = DecisionTreeRegressor(criterion="absolute_error").fit(X[:9], X[:9, 0])
    try:
        print("fitting", flush=True)
        model.fit(X, X.sum(axis=1))
    except KeyboardInterrupt:
        print(model.get_n_leaves(), flush=True)
    """
    process = start(code)
    assert process.stdout.readline() == "fitting\n"
    time.sleep(1.5)
    process.send_signal(signal.SIGINT)
    assert finish(process) == "9"


def test_ctrl_c_stops_a_fit_on_the_pool():
    code = """
    import signal
    from tests.samples import blobs, make

    signal.signal(signal.SIGINT, signal.default_int_handler)  # background jobs start without it
    X = blobs(5000)[0]
    model = make("TSNE", n_jobs=2).fit(X)
    before = model.embedding_
    try:
        print("fitting", flush=True)
        model.set_params(max_iter=10**9, n_iter_without_progress=10**9, min_grad_norm=0).fit(X)
    except KeyboardInterrupt:
        print(model.embedding_ is before, flush=True)
    """
    process = start(code)
    assert process.stdout.readline() == "fitting\n"
    time.sleep(0.5)
    process.send_signal(signal.SIGINT)
    assert finish(process) == "True"
