"""The estimators whose model from chunks is the one from memory."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score

import fastml.dask
from fastml.cluster import KMeans
from fastml.covariance import EmpiricalCovariance
from fastml.decomposition import PCA
from fastml.discriminant_analysis import LinearDiscriminantAnalysis as LDA
from fastml.discriminant_analysis import QuadraticDiscriminantAnalysis as QDA
from fastml.mixture import GaussianMixture
from fastml.naive_bayes import BernoulliNB, CategoricalNB, GaussianNB, MultinomialNB
from tests.dask.clusters import assert_same_attributes, chunked, fit_both_ways, groups, some_weights

pytestmark = pytest.mark.usefixtures("in_this_process")
X, Y = groups()
COUNTS = np.floor(np.abs(X) + Y[:, None])
WEIGHTS = pytest.mark.parametrize("weights", [None, some_weights()], ids=["even", "weighted"])
FROM_MOMENTS = [
    PCA(),
    PCA(0.9, whiten=True),
    PCA("mle"),
    PCA(2, svd_solver="full"),
    EmpiricalCovariance(),
    GaussianNB(),
    LDA(),
    LDA(priors=[0.2, 0.3, 0.5], store_covariance=True),
    LDA(solver="lsqr", shrinkage=0.3),
    LDA(solver="lsqr", shrinkage="auto"),
    QDA(store_covariance=True),
    QDA(reg_param=0.1),
]


def mixture_from(X, kind):
    precisions = {"full": np.tile(np.eye(5), (3, 1, 1)), "tied": np.eye(5), "diag": np.ones((3, 5))}
    start = {"weights_init": np.ones(3) / 3, "precisions_init": precisions.get(kind, np.ones(3))}
    return GaussianMixture(3, covariance_type=kind, means_init=X[::300], **start)


@pytest.mark.parametrize("model", FROM_MOMENTS, ids=str)
@pytest.mark.parametrize(
    ("data", "tolerance"),
    [(X, 1e-10), (X.astype(np.float32), 1e-5), (X + 1e8, 1e-6), ((10 * X).astype(int), 1e-10)],
    ids=["float64", "float32", "offset", "integers"],
)
def test_merged_moments_give_the_model_from_memory(model, data, tolerance):
    assert_same_attributes(*fit_both_ways(model, data, Y), tolerance)


@pytest.mark.parametrize("model", [LDA(solver="eigen"), QDA(solver="eigen")], ids=str)
@pytest.mark.parametrize("shrinkage", [None, "auto"])
def test_eigenvectors_give_the_same_probabilities(model, shrinkage):
    ours, expected = fit_both_ways(model.set_params(shrinkage=shrinkage), X, Y)
    assert_allclose(ours.predict_proba(X), expected.predict_proba(X), atol=1e-10)


def test_an_offset_costs_the_covariance_no_digits():
    shifted = X + 1e12
    model = fastml.dask.fit(EmpiricalCovariance(), chunked(shifted))
    assert_allclose(model.covariance_, np.cov((shifted - 1e12).T, bias=True), rtol=1e-12)


def test_a_covariance_may_be_taken_around_zero():
    assert_same_attributes(*fit_both_ways(EmpiricalCovariance(assume_centered=True), X))


def test_pca_resolves_tiny_axes():
    rotation = np.linalg.qr(np.random.default_rng(0).normal(size=(5, 5)))[0]
    thin = X * [1, 1e-2, 1e-5, 1e-8, 1e-10] @ rotation
    expected = np.linalg.svd(thin - thin.mean(axis=0), compute_uv=False)
    assert_allclose(fastml.dask.fit(PCA(), chunked(thin)).singular_values_, expected, rtol=1e-5)


def test_pca_takes_more_features_than_rows():
    wide = np.random.default_rng(0).normal(size=(20, 50))
    assert_same_attributes(fastml.dask.fit(PCA(5), chunked(wide, 7)), PCA(5).fit(wide))


@pytest.mark.parametrize("density", [0.02, 0.5])
def test_pca_takes_sparse_chunks(density):
    rows = sparse.random_array((900, 30), density=density, rng=0, format="csr")
    assert_same_attributes(*fit_both_ways(PCA(4, svd_solver="covariance_eigh"), rows))


def test_lda_takes_collinear_and_constant_columns():
    awkward = np.column_stack([X, X[:, 0] - X[:, 1], np.full(len(X), 0.1)])
    ours, expected = fit_both_ways(LDA(), awkward, Y)
    assert_allclose(ours.predict_proba(awkward), expected.predict_proba(awkward), atol=1e-9)


@WEIGHTS
@pytest.mark.parametrize(
    ("model", "data"),
    [
        (GaussianNB(priors=[0.2, 0.3, 0.5]), X),
        (MultinomialNB(alpha=0.5), COUNTS),
        (MultinomialNB(fit_prior=False), sparse.csr_array(COUNTS)),
        (BernoulliNB(binarize=1.0), X),
        (CategoricalNB(), COUNTS),
        (CategoricalNB(min_categories=20), COUNTS),
    ],
    ids=lambda value: type(value).__name__,
)
def test_naive_bayes_is_the_model_from_memory(model, data, weights):
    assert_same_attributes(*fit_both_ways(model, data, np.array([*"bca"])[Y], weights))


@WEIGHTS
@pytest.mark.parametrize("tol", [1e-4, 0])
@pytest.mark.parametrize(
    ("data", "tolerance"),
    [(X, 1e-12), (X.astype(np.float32), 1e-6), (X + 1e8, 1e-7), (sparse.csr_array(X), 1e-12)],
    ids=["float64", "float32", "offset", "sparse"],
)
def test_kmeans_from_the_same_start_is_the_model_from_memory(data, tolerance, tol, weights):
    start = data[:7].toarray() if sparse.issparse(data) else data[:7]
    ours, expected = fit_both_ways(KMeans(7, init=start, tol=tol), data, None, weights)
    assert_same_attributes(ours, expected, tolerance, but=["labels_"])
    assert_array_equal(ours.predict(data), expected.labels_)


def test_kmeans_gives_an_empty_cluster_the_farthest_row():
    ours, expected = fit_both_ways(KMeans(3, init=[X[0], X[-1], X[0] + 1e3]), X)
    assert_same_attributes(ours, expected, but=["labels_"])


def test_kmeans_drops_the_labels_of_an_earlier_fit():
    assert not hasattr(fastml.dask.fit(KMeans(3).fit(X[:10]), chunked(X)), "labels_")


@pytest.mark.parametrize("wrap", [np.asarray, sparse.csr_array])
def test_the_scalable_start_finds_small_far_groups(wrap):
    random = np.random.default_rng(0)
    truth = np.repeat(np.arange(20), [805] + [5] * 19)
    rows = 100 * random.normal(size=(20, 5))[truth] + random.normal(size=(900, 5))
    model = fastml.dask.fit(KMeans(20, random_state=0), chunked(wrap(rows)))
    assert adjusted_rand_score(truth, model.predict(rows)) == 1


@WEIGHTS
@pytest.mark.parametrize("init", ["k-means++", "random"])
def test_kmeans_from_its_own_start_is_as_good(init, weights):
    model = KMeans(6, init=init, n_init=4, random_state=0)
    ours, expected = fit_both_ways(model, X, None, weights)
    assert ours.inertia_ < 1.02 * expected.inertia_
    assert ours.inertia_ == pytest.approx(-ours.score(X, sample_weight=weights))


def test_kmeans_warns_of_too_few_distinct_rows():
    with pytest.warns(ConvergenceWarning, match=r"distinct clusters \(3\)"):
        model = fastml.dask.fit(KMeans(5, random_state=0), chunked(X[300 * Y]))
    assert model.inertia_ == 0


@WEIGHTS
@pytest.mark.parametrize("kind", ["full", "tied", "diag", "spherical"])
@pytest.mark.parametrize(
    ("data", "tolerance"),
    [(X, 1e-9), (X.astype(np.float32), 1e-5), (X + 1e6, 1e-6)],
    ids=["float64", "float32", "offset"],
)
def test_a_mixture_from_the_same_start_is_the_model_from_memory(data, tolerance, kind, weights):
    assert_same_attributes(*fit_both_ways(mixture_from(data, kind), data, None, weights), tolerance)


@WEIGHTS
@pytest.mark.parametrize("kind", ["tied", "diag"])
@pytest.mark.parametrize("method", ["kmeans", "k-means++", "random", "random_from_data"])
def test_a_mixture_from_its_own_start_is_as_good(method, kind, weights):
    model = GaussianMixture(2, covariance_type=kind, init_params=method, n_init=2, random_state=0)
    ours, expected = fit_both_ways(model, X + 9 * (Y > 0)[:, None], None, weights)
    assert ours.lower_bound_ > expected.lower_bound_ - 0.01


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_a_mixture_goes_on_from_a_warm_start():
    model = mixture_from(X, "full").set_params(max_iter=2, warm_start=True).fit(X)
    expected = mixture_from(X, "full").set_params(max_iter=4).fit(X)
    assert_allclose(fastml.dask.fit(model, chunked(X)).means_, expected.means_)
