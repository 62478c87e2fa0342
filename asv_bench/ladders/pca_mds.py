"""The 10 leading principal axes of 60,000 patches of a photograph, each 12 x 12 pixels."""

import numpy as np
from numpy.testing import assert_allclose
from sklearn.datasets import load_sample_image
from sklearn.feature_extraction.image import extract_patches_2d

from fastml.decomposition import PCA
from ladders import Step
from tests.reference import decomposition as twin

COUNT = 10


def steps():
    photograph = load_sample_image("china.jpg").mean(axis=2)
    patches = extract_patches_2d(photograph, (12, 12), max_patches=60_000, random_state=0)
    X = patches.reshape(len(patches), -1)

    def by_scatter():
        centred = X - X.mean(axis=0)
        return np.linalg.eigh(centred.T @ centred)[0][::-1][:COUNT] / (len(X) - 1)

    def fit():
        return PCA(COUNT, svd_solver="full").fit(X).explained_variance_

    return [
        Step("The twin: an SVD of X", lambda: twin.pca(X)[0][:COUNT]),
        Step("Eigenvectors of the scatter", by_scatter),
        Step("Blocks, and only the wanted axes", fit),
        Step("Two threads", fit, threads=2),
    ]


def check(first, other):
    assert_allclose(other, first, rtol=1e-9)
