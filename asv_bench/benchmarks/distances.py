"""The neighbour search under each distance."""

from benchmarks.lookup import find
from benchmarks.samples import classes

DISTANCES = ["euclidean", "manhattan", "chebyshev", "cosine", "correlation", "hamming"]


class Distances:
    params, param_names = [DISTANCES, ["fastml", "sklearn"]], ["distance", "library"]
    number, warmup_time = 1, 0

    def setup(self, distance, library):
        self.model = find(f"{library}.neighbors.NearestNeighbors")(metric=distance, n_jobs=-1)
        uncovered = find("fastml.neighbors._metrics.uncovered_metric")(distance, None)
        if library == "fastml" and uncovered:
            raise NotImplementedError(f"This commit lacks {uncovered}.")
        self.data = classes(10_000, 16)
        self.time_search(distance, library)  # compiles or loads the kernels

    def time_search(self, distance, library):
        self.model.fit(self.data.X).kneighbors(self.data.queries)
