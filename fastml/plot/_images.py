"""Components or centres, as a grid of images."""

import math
from numbers import Integral
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from sklearn.base import BaseEstimator
from sklearn.utils import check_array, check_scalar

from fastml.plot._canvas import FAINT, axes_or_new
from fastml.plot._subject import find

_PICTURED = "components_ cluster_centers_ means_"


def component_images(
    model: Any, shape: Any = None, *, max_images: int = 24, ax: Axes | None = None
) -> Axes:
    """Draw components as a grid of images, each scaled to its own largest value.

    Values of both signs run from blue through white to red, and others from white to black.

    Parameters
    ----------
    model : fitted model or array-like of shape (n_components, n_pixels)
        With `components_`, `cluster_centers_` or `means_`, such as `PCA`, `NMF` or `KMeans`.
    shape : pair of int, default=None
        The height and width of an image. None takes it as square.
    max_images : int, default=24
        Only so many of the first are drawn.
    ax : Axes, default=None

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from fastml import plot
    >>> from fastml.decomposition import PCA
    >>> ax = plot.component_images(PCA(6).fit(load_digits().data))
    >>> len(ax.images), ax.texts[0].get_text()
    (6, '1 (14.9%)')
    """
    check_scalar(max_images, "max_images", Integral, min_val=1)
    rows, first = model, 0
    if isinstance(model, BaseEstimator):
        model = find(model, _PICTURED, "a fitted PCA, NMF, KMeans or mixture").model
        attribute = next(name for name in _PICTURED.split() if hasattr(model, name))
        # Components count from 1, as on the scree plot. Clusters keep their labels.
        rows, first = getattr(model, attribute), int(attribute == "components_")
    rows = check_array(rows, dtype=np.float64)
    height, width = _image_shape(shape, rows.shape[1])
    images = rows[:max_images].reshape(-1, height, width)
    shares = getattr(model, "explained_variance_ratio_", None) if first else None
    # A centre's mean of zeros may round to just below zero.
    is_signed = images.min() < -1e-6 * abs(images).max()

    step_x, step_y = 1.1 * width, height + 0.1 * width + 0.2 * max(height, width)
    n_rows = max(1, round(math.sqrt(len(images) * step_x / step_y / 1.7)))
    n_columns = math.ceil(len(images) / n_rows)
    n_rows = math.ceil(len(images) / n_columns)
    inches = min(6.4 / (n_columns * step_x), 6.4 / (n_rows * step_y))
    ax = axes_or_new(ax, (inches * n_columns * step_x, inches * n_rows * step_y))
    for k, image in enumerate(images):
        left, top = k % n_columns * step_x, k // n_columns * step_y
        extent, largest = (left, left + width, top + height, top), abs(image).max() or 1.0
        cmap, least = ("RdBu_r", -largest) if is_signed else ("gray_r", 0)
        ax.imshow(image, cmap, vmin=least, vmax=largest, extent=extent, interpolation="nearest")
        corners = np.array(extent)[[[0, 1, 1, 0], [2, 2, 3, 3]]]
        ax.fill(*corners, fill=False, edgecolor=FAINT, linewidth=0.5, clip_on=False)
        caption = f"{k + first}" + ("" if shares is None else f" ({shares[k]:.1%})")
        ax.text(left + width / 2, top - 0.02 * height, caption, ha="center", va="bottom", size=8)
    ax.set_xlim(0, n_columns * step_x - 0.1 * width)
    ax.set_ylim((n_rows - 1) * step_y + height, height - step_y)
    ax.set_axis_off()
    return ax


def _image_shape(shape: Any, n_pixels: int) -> tuple[int, int]:
    sides = np.array([math.isqrt(n_pixels)] * 2 if shape is None else shape)
    is_pair = sides.shape == (2,) and sides.dtype.kind in "iu" and sides.min() > 0
    if not (is_pair and sides.prod() == n_pixels):
        found = "do not make a square" if shape is None else f"do not fit {shape!r}"
        raise ValueError(f"The {n_pixels} features {found}. Give shape=(height, width).")
    return int(sides[0]), int(sides[1])
