"""The hottest kernels alone, on one thread.

A kernel's arguments are private and change between commits. So its estimator's job supplies them,
and asv reads a clock that runs only inside the kernel.
"""

import time

from benchmarks.jobs import JOBS
from benchmarks.lookup import find

KERNELS = {
    "tree.grower.grow": "DecisionTreeClassifier",
    "histogram.team.grow": "HistGradientBoostingRegressor",
    "isolation.sweep.sweep_dense": "IsolationForest",
    "neighbors.shortlist.shortlist": "KNeighborsClassifier",
    "neighbors.tree_search.search_tree": "KNeighborsRegressor",
    "density.summation.log_sums": "KernelDensity",
    "cluster.nearest._assign": "KMeans",
    "mixture.scatter.add_scatter": "GaussianMixture",
    "manifold.team.take_steps": "TSNE",
    "scaling.guttman.guttman_step": "MDS",
    "primitives.narrow_product._multiply_tiles": "PCA",
    "decomposition.hals.sweep": "NMF",
    "linkage.ward.merge_centroids": "AgglomerativeClustering",
    "spatial.pairwise.measure_rows": "FeatureAgglomeration",
    "covariance.concentration.concentrate": "EllipticEnvelope",
    "svm.passes.kernel_pass": "SVC",
    "linear.objective.add_loss_and_gradient": "LogisticRegression",
    "sgd.steps.take_steps": "SGDClassifier",
    "moments.classes.update_moments": "GaussianNB",
    "bayes.categories.count_codes": "CategoricalNB",
    "discriminant.quadratic.quadratic_scores": "QuadraticDiscriminantAnalysis",
    "network.team.train": "MLPRegressor",
}


class _Kernel:
    path = job = kernel = None
    number, warmup_time = 1, 0
    repeat = 5, 20, 1.0
    seconds = 0.0

    def timer(self):
        return self.seconds

    def setup(self):
        if self.kernel is not None:  # asv calls this before every sample
            return
        self.kernel, self.data = find(f"fastml._kernels.{self.path}"), self.job.data()
        self.config_context = find("fastml.config_context")
        dispatcher = type(self.kernel)

        def clocked(kernel, *arguments):
            start = time.perf_counter()
            result = dispatcher.__call__(kernel, *arguments)
            self.seconds += time.perf_counter() - start
            return result

        self.kernel.__class__ = type("Clocked", (dispatcher,), {"__call__": clocked})
        self.time_inside()  # compiles or loads the kernels
        if not self.seconds:
            raise NotImplementedError(f"In this commit the job does not call {self.path}.")

    def time_inside(self):
        with self.config_context(n_threads=1):
            self.job.run("fastml", self.data)


for path, estimator in KERNELS.items():
    name, job = path.replace(".", "_"), JOBS[estimator]
    globals()[name] = type(name, (_Kernel,), {"path": path, "job": job, "version": str(job)})
