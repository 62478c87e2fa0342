"""Time four jobs on a card and on the same machine's cores: `python gpu.py [JOB ...]`.

A time runs from NumPy arrays to NumPy arrays, so it includes validation and transfers. A first run
on a small part of the data compiles the kernels. Each answer is checked against the CPU's.
"""

import argparse
import importlib.util
import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

import fastml
from fastml.cluster import KMeans
from fastml.manifold import TSNE
from fastml.neighbors import KernelDensity, NearestNeighbors

K, N_CLUSTERS, N_ITERATIONS = 10, 256, 20
WARM_UP_ROWS = 2000
TORCH_DISTANCES = 2**30  # at a time


class Job(NamedTuple):
    run: Callable
    n_rows: tuple[int, ...]  # of the data, and of the queries
    n_features: int
    dtype: type
    target: float  # seconds on an H100
    rtol: float  # between the answers of the card and the CPU


def neighbours(X, queries):
    return NearestNeighbors(n_neighbors=K).fit(X).kneighbors(queries)[1]


def density(X, queries):
    return KernelDensity(bandwidth=1.0).fit(X).score_samples(queries)


def kmeans(X):
    """The time includes k-means++."""
    model = KMeans(N_CLUSTERS, max_iter=N_ITERATIONS, tol=0, random_state=0)
    return model.fit(X).inertia_


def tsne(X):
    return TSNE(random_state=0).fit(X).kl_divergence_


def torch_neighbours(X, queries):
    """Its distances come from float32 products, so its neighbours need not be exact."""
    import torch

    points, rows = torch.from_numpy(X).cuda(), []
    for chunk in torch.from_numpy(queries).cuda().split(max(1, TORCH_DISTANCES // len(X))):
        rows.append(torch.cdist(chunk, points).topk(K, largest=False).indices)
    return torch.cat(rows).cpu().numpy()


JOBS = {
    "knn": Job(neighbours, (1_000_000, 100_000), 64, np.float32, target=1.5, rtol=0),
    "kde": Job(density, (1_000_000, 100_000), 8, np.float64, target=1.0, rtol=1e-10),
    "kmeans": Job(kmeans, (10_000_000,), 32, np.float32, target=1.5, rtol=1e-6),
    "tsne": Job(tsne, (70_000,), 50, np.float32, target=3.0, rtol=0.05),
}


def draw(job, scale):
    """Return the job's arrays: a hundred Gaussian clumps that overlap."""
    rng = np.random.default_rng(0)
    centres = rng.standard_normal((100, job.n_features), job.dtype)
    arrays = [rng.standard_normal((int(n * scale), job.n_features), job.dtype) for n in job.n_rows]
    for rows in arrays:
        rows += centres[rng.integers(len(centres), size=len(rows))]
    return arrays


def best_of(repeats, run, arrays):
    """Return the least time, and the answer."""
    run(*(rows[:WARM_UP_ROWS] for rows in arrays))
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        answer = run(*arrays)
        times.append(time.perf_counter() - began)
    return min(times), answer


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", metavar="JOB", help=f"of {', '.join(JOBS)}")
    parser.add_argument("--scale", type=float, default=1.0, help="a share of the rows")
    parser.add_argument("--repeats", type=int, default=3, help="on the card; the CPU runs once")
    arguments = parser.parse_args()
    if unknown := set(arguments.jobs) - JOBS.keys():
        parser.error(f"there is no job {unknown.pop()}")
    fastml.set_config(device="cuda")
    from numba import cuda

    cuda.detect()
    print(f"\n| Job | Target on an H100 | Card | CPU, {fastml.get_config()['n_threads']} threads |")
    print("|---|---|---|---|")
    for name in arguments.jobs or JOBS:
        job = JOBS[name]
        arrays = draw(job, arguments.scale)
        on_card, answer = best_of(arguments.repeats, job.run, arrays)
        with fastml.config_context(device="cpu"):
            on_cpu, expected = best_of(1, job.run, arrays)
        target = f"{job.target} s" if arguments.scale == 1 else "none at this scale"
        print(f"| {name} | {target} | {on_card:.2f} s | {on_cpu:.2f} s |", flush=True)
        np.testing.assert_allclose(answer, expected, job.rtol)
        if name == "knn" and importlib.util.find_spec("torch"):
            seconds, rows = best_of(arguments.repeats, torch_neighbours, arrays)
            label = f"torch.cdist and topk, {(rows == expected).mean():.3%} of the same neighbours"
            print(f"| {label} | slower than knn | {seconds:.2f} s | |", flush=True)
        elif name == "knn":
            print("| torch.cdist and topk | slower than knn | PyTorch is not installed | |")


if __name__ == "__main__":
    main()
