"""Time `fastml.dask` on a local cluster with a worker for each core: `python on_dask.py JOB`.

fits    k-means and PCA on data that fits, beside the fit in memory and, if installed, dask-ml.
large   the same on files that are four times the workers' total memory limit.
others  the other families, likewise.
tasks   what a pass costs the scheduler and the client, for each chunk.
"""

import argparse
import contextlib
import importlib.util
import resource
import tempfile
import time
import timeit
import warnings
from pathlib import Path

import dask
import dask.array as da
import joblib
import numpy as np
from distributed import Client, LocalCluster, wait
from sklearn.base import clone

import fastml.dask
from fastml.cluster import KMeans
from fastml.decomposition import PCA
from fastml.discriminant_analysis import LinearDiscriminantAnalysis
from fastml.ensemble import HistGradientBoostingClassifier, IsolationForest, RandomForestClassifier
from fastml.linear_model import LogisticRegression
from fastml.mixture import GaussianMixture
from fastml.naive_bayes import GaussianNB

N_FEATURES, N_CLUSTERS, N_STEPS = 100, 64, 20
CHUNK_BYTES, WORKER_BYTES = 10**8, 10**9
CHUNK_ROWS = CHUNK_BYTES // (8 * N_FEATURES)
N_WORKERS = joblib.cpu_count()


def make_chunk(number):
    """Return rows of overlapping groups, whose columns' spreads fall off."""
    centres = np.random.default_rng(0).normal(size=(N_CLUSTERS, N_FEATURES))
    random = np.random.default_rng([1, number])
    rows = random.normal(size=(CHUNK_ROWS, N_FEATURES))
    rows += centres[random.integers(N_CLUSTERS, size=CHUNK_ROWS)]
    rows /= np.sqrt(np.arange(1, N_FEATURES + 1))
    return rows


def stacked(read, sources):
    shape = CHUNK_ROWS, N_FEATURES
    return da.concatenate([da.from_delayed(dask.delayed(read)(s), shape, float) for s in sources])


@contextlib.contextmanager
def cluster(**options):
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with (
        LocalCluster(n_workers=N_WORKERS, **local, **options) as workers,
        Client(workers) as client,
    ):
        yield client


def seconds(fit, *arguments, repeats=3):
    return min(timeit.repeat(lambda: fit(*arguments), number=1, repeat=repeats))


def fit_fully(rival, X, y):
    fitted = vars(rival.fit(X, y))
    fitted.pop("labels_", None)  # which fastml does not compute
    dask.compute(fitted)  # dask-ml leaves some attributes lazy


def compare(models, n_chunks, rivals=(), repeats=3):
    """Time each model in memory, and then on chunks that the workers hold already."""
    X = np.concatenate([make_chunk(number) for number in range(n_chunks)])
    y = X[:, 0] * X[:, 1] + X[:, 2] > 0
    print(f"{len(X):,} x {N_FEATURES}, {X.nbytes / 1e9:g} GB, {N_WORKERS} workers")
    in_memory = {name: seconds(model.fit, X, y, repeats=repeats) for name, model in models.items()}
    del X
    with cluster():
        X = stacked(make_chunk, range(n_chunks)).persist()
        y = (X[:, 0] * X[:, 1] + X[:, 2] > 0).persist()
        wait([X, y])
        for name, model in models.items():
            ours = seconds(fastml.dask.fit, model, X, y, repeats=repeats)
            print(f"{name}: {in_memory[name]:.2f} s in memory, {ours:.2f} s on Dask,", end=" ")
            print(f"{ours / in_memory[name]:.2f} times as long", flush=True)
        for name, rival in dict(rivals).items():
            print(
                f"{name}: {seconds(fit_fully, rival, X, y, repeats=1):.2f} s in dask-ml", flush=True
            )


def fits():
    steps = {"n_clusters": N_CLUSTERS, "max_iter": N_STEPS, "tol": 0, "random_state": 0}
    start, rivals = make_chunk(0)[:N_CLUSTERS], {}
    models = {
        "k-means from given centres": KMeans(init=start, **steps),
        "k-means": KMeans(**steps),
        "PCA": PCA(10),
    }
    if importlib.util.find_spec("dask_ml"):
        from dask_ml import cluster, decomposition

        rivals["PCA"] = decomposition.PCA(10, random_state=0)
        rivals["k-means from given centres"] = cluster.KMeans(init=start, **steps)
    compare(models, 10 * N_WORKERS, rivals)


def others():
    models = [
        GaussianNB(),
        LinearDiscriminantAnalysis(),
        LogisticRegression(),
        GaussianMixture(8, covariance_type="diag", max_iter=N_STEPS, tol=0, random_state=0),
        HistGradientBoostingClassifier(max_iter=10, early_stopping=False),
        IsolationForest(),
        RandomForestClassifier(10, max_depth=10),
    ]
    rivals = {}
    if importlib.util.find_spec("dask_ml"):
        from dask_ml import linear_model, naive_bayes

        rivals["GaussianNB"] = naive_bayes.GaussianNB(classes=[False, True])
        rivals["LogisticRegression"] = linear_model.LogisticRegression(solver="lbfgs")
    compare({type(model).__name__: model for model in models}, 4 * N_WORKERS, rivals, repeats=2)


def large():
    n_chunks = 4 * N_WORKERS * WORKER_BYTES // CHUNK_BYTES
    with tempfile.TemporaryDirectory() as folder, cluster(memory_limit=WORKER_BYTES) as client:
        paths = [Path(folder, f"{number}.npy") for number in range(n_chunks)]
        dask.compute([dask.delayed(save_chunk)(*pair) for pair in enumerate(paths)])
        X, workers = stacked(np.load, paths), client.run(peak_bytes).keys()
        print(f"{len(X):,} x {N_FEATURES}, {X.nbytes / 1e9:g} GB, {N_WORKERS} workers of 1 GB")
        for model in PCA(10), KMeans(N_CLUSTERS, max_iter=5, tol=0, random_state=0):
            took = seconds(fastml.dask.fit, clone(model), X, repeats=1)
            peaks = client.run(peak_bytes)
            assert peaks.keys() == workers, "A worker ran out of memory."
            print(f"{model}: {took:.1f} s, at most {max(peaks.values()) / 1e6:.0f} MB a worker")


def tasks(n_chunks=100):
    model = KMeans(N_CLUSTERS, init=make_chunk(0)[:N_CLUSTERS], max_iter=N_STEPS, tol=0)
    with cluster():
        X = da.random.default_rng(0).normal(size=(n_chunks * 100, N_FEATURES), chunks=(100, -1))
        X, started = X.persist(), time.process_time()  # this process holds the scheduler too
        n_passes = fastml.dask.fit(model, X).n_iter_ + 2
        spent = time.process_time() - started
    print(f"{1e3 * spent / n_passes / n_chunks:.2f} ms for each chunk and pass")


def save_chunk(number, path):
    np.save(path, make_chunk(number))


def peak_bytes():
    return 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss  # as Linux counts


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (fits, large, others, tasks)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("job", choices=jobs)
    warnings.filterwarnings("ignore", "Best performing initialization did not converge")
    jobs[parser.parse_args().job]()
