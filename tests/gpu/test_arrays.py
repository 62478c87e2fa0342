"""Arrays that are on the card already, and the limits of its memory."""

import numpy as np
import pytest
from numba import config
from numpy.testing import assert_array_equal

from fastml.cluster import KMeans
from fastml.mixture import GaussianMixture
from fastml.naive_bayes import GaussianNB
from fastml.neighbors import KernelDensity, NearestNeighbors
from tests.gpu.helpers import Foreign, blobs, on_cpu


@pytest.fixture
def model():
    with on_cpu():
        return KMeans(2, random_state=0).fit(blobs(20, 3))


@pytest.mark.parametrize("dtype", ["f2", "f4", "i8", "u1", "?"])
def test_any_real_dtype_and_strides(card, model, dtype):
    wide, part = abs(blobs(12, 7)).astype(dtype), np.s_[::-2, 1::2]
    assert_array_equal(
        model.transform(Foreign(wide, part)), model.transform(wide[part]), strict=True
    )


@pytest.mark.parametrize("library", ["cupy", "torch"])
def test_the_real_libraries(card, model, library):
    if config.ENABLE_CUDASIM:
        pytest.skip("their arrays need a card")
    X = blobs(1000, 3, np.float32)
    on_card = pytest.importorskip(library).asarray(X)
    on_card = on_card.cuda() if library == "torch" else on_card
    assert_array_equal(model.transform(on_card[::2]), model.transform(X[::2]), strict=True)
    assert "flatten" not in card


def test_an_estimator_without_cuda_kernels_gets_copies(card):
    table = np.c_[blobs(12, 2), np.arange(12) % 2, np.arange(1, 13)]
    X, y, weights = np.s_[:, :2], np.s_[:, 2], np.s_[:, 3]
    expected = GaussianNB().fit(table[X], table[y], table[weights]).predict_proba(table[X])
    model = GaussianNB().fit(
        Foreign(table, X), Foreign(table, y), sample_weight=Foreign(table, weights)
    )
    assert_array_equal(model.predict_proba(Foreign(table, X)), expected)


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (np.array([[0, 0, 0], [0, 0, np.nan]]), "X contains NaN"),
        (np.array([[0, -np.inf, 0]], np.float32), "X contains infinity"),
        (np.zeros((2, 4)), "X has 4 features"),
        (np.zeros(3), "expects a 2D array"),
        (np.zeros((2, 3), complex), "real numbers, not complex128"),
    ],
)
def test_bad_arrays_are_refused(card, model, X, message):
    with pytest.raises(ValueError, match=message):
        model.predict(Foreign(X))


@pytest.mark.parametrize(
    "job",
    [
        KMeans(2).fit,
        GaussianMixture(init_params="random").fit,
        lambda X: NearestNeighbors().fit(X).kneighbors(),
        lambda X: KernelDensity().fit(X).score(X),
    ],
)
def test_training_rows_that_outgrow_the_card_are_refused(card, monkeypatch, job):
    from numba import cuda

    context = cuda.current_context()
    info = context.get_memory_info()._replace(total=1000)
    monkeypatch.setattr(type(context), "get_memory_info", lambda _: info)
    with pytest.raises(MemoryError, match=r"100 rows needs .* GB on the card"):
        job(blobs(100, 2))
    assert not card
