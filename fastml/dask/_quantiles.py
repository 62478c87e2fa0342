"""Quantiles of values that lie in chunks, from a few weighted points of each."""

from typing import NamedTuple

import numpy as np

# Each time that a sketch is thinned, a rank may move by this share of the whole, inverted.
MOST_POINTS = 2048


class Sketch(NamedTuple):
    values: np.ndarray
    weights: np.ndarray


def sketch(values: np.ndarray, weights: np.ndarray) -> Sketch:
    """Keep few values as they are, and replace many by evenly spaced quantiles."""
    if len(values) <= MOST_POINTS:
        return Sketch(values, weights)
    order = values.argsort()
    running = weights[order].cumsum()
    share = running[-1] / MOST_POINTS
    places = running.searchsorted((np.arange(MOST_POINTS) + 0.5) * share)
    return Sketch(values[order[places]], np.full(MOST_POINTS, share))


def joined(*sketches: Sketch) -> Sketch:
    return Sketch(*map(np.concatenate, zip(*sketches, strict=True)))


def merge_each(first: list[Sketch], second: list[Sketch]) -> list[Sketch]:
    return [sketch(*joined(a, b)) for a, b in zip(first, second, strict=True)]
