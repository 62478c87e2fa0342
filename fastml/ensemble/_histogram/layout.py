"""Arranging the binned training rows for the kernels."""

from dataclasses import dataclass

import numpy as np

from fastml._kernels.histogram.binning import MISSING
from fastml._kernels.histogram.bundling import extend_bundle
from fastml._kernels.histogram.histogram import BAND, COLUMN_CELLS, STRIP_COLUMNS
from fastml._kernels.histogram.integers import CELL
from fastml._kernels.histogram.state import FEATURE, STRIP, Layout
from fastml._kernels.primitives.machine import CACHE_LINE_BYTES, aligned_zeros
from fastml._support.threads import run_blocks

ENTRIES_PER_LINE = CACHE_LINE_BYTES // (8 * CELL)
# Each node pays for each code of a bundle, so a code must stand for enough rows.
ROWS_PER_CODE = 32
MOST_BUNDLED_BINS = 32
BYTES_PER_TASK = 2**18


@dataclass
class _Column:
    """A byte for each row: the bin of one feature, or a code for those of several."""

    features: list[int]
    codes: np.ndarray
    meaning: np.ndarray | None = None  # (codes, features) bins, if it is a bundle


def lay_out(
    bins: np.ndarray,
    n_rows: int,
    n_bins: np.ndarray,
    is_categorical: np.ndarray,
    directions: np.ndarray,
) -> Layout:
    """Return the layout of `bins`, which is (features, padded rows)."""
    features = np.zeros(len(bins), FEATURE)
    features["n_bins"], features["direction"] = n_bins, directions
    features["is_categorical"] = is_categorical
    features["has_missing"] = bins[:, :n_rows].max(axis=1) == MISSING
    columns = _form_columns(bins[:, :n_rows], n_bins + features["has_missing"])
    members = np.array([j for column in columns for j in column.features], np.uint32)
    # A feature has an entry for each bin and for missing values, and begins on a cache line.
    n_entries = (n_bins[members] // ENTRIES_PER_LINE + 1) * ENTRIES_PER_LINE
    first_sums = _starts(n_entries)
    features["first_sum"][members] = first_sums[:-1]
    links = [_link(column, c % STRIP_COLUMNS, features) for c, column in enumerate(columns)]

    firsts = [*range(0, len(columns), STRIP_COLUMNS), len(columns)]
    strips = np.zeros(len(firsts), STRIP)
    strips["first_member"] = _starts([len(column.features) for column in columns])[firsts]
    strips["first_link"] = _starts([len(some) for some in links])[firsts]
    strips["first_sum"] = first_sums[strips["first_member"]]
    all_links = np.concatenate([np.empty((0, 2), np.int64), *links])
    return Layout(n_rows, bins, _pack(columns, n_rows), features, strips, members, all_links)


def _starts(sizes: list[int] | np.ndarray) -> np.ndarray:
    return np.concatenate([[0], np.cumsum(sizes, dtype=np.int64)])


def _form_columns(bins: np.ndarray, n_values: np.ndarray) -> list[_Column]:
    """Bundle neighbouring features of few values. Leave out the constant ones."""
    most_codes = min(MISSING + 1, bins.shape[1] // ROWS_PER_CODE)
    is_small = n_values <= min(MOST_BUNDLED_BINS, most_codes // 2)
    columns = [_Column([j], bins[j]) for j in np.flatnonzero((n_values > 1) & ~is_small).tolist()]
    table, pairs = np.full(2**16, -1, np.int16), np.empty((most_codes, 2), np.uint8)
    bundle = None
    for j in np.flatnonzero((n_values > 1) & is_small).tolist():
        joint = np.empty(bins.shape[1], np.uint8)
        if bundle and (n_codes := extend_bundle(bundle.codes, bins[j], table, joint, pairs)):
            earlier, own = pairs[:n_codes].T
            so_far = earlier[:, None] if bundle.meaning is None else bundle.meaning[earlier]
            bundle.codes, bundle.meaning = joint, np.column_stack([so_far, own])
            bundle.features.append(j)
        else:
            columns.append(bundle := _Column([j], bins[j]))
    return columns


def _link(column: _Column, place: int, features: np.ndarray) -> np.ndarray:
    """Note in `features` where a column stands in its strip, and return a bundle's links."""
    if column.meaning is None:
        features["column"][column.features[0]] = place
        return np.empty((0, 2), np.int64)
    features["column"][column.features] = -1
    codes, which = np.nonzero(column.meaning)
    members = features[column.features][which]
    entries = members["first_sum"] + np.minimum(column.meaning[codes, which], members["n_bins"])
    return np.column_stack([place * COLUMN_CELLS + codes, entries])


def _pack(columns: list[_Column], n_rows: int) -> np.ndarray:
    """Return the columns row by row, in whole strips, and with a band to spare."""
    width = -(-len(columns) // STRIP_COLUMNS)
    packed = aligned_zeros((n_rows * width + BAND,), np.uint32)
    table = packed[: n_rows * width].view(np.uint8).reshape(n_rows, STRIP_COLUMNS * width)

    def transpose(start: int, stop: int) -> None:
        tile = np.array([column.codes[start:stop] for column in columns])
        table[start:stop, : len(columns)] = tile.T

    if columns:
        run_blocks(transpose, n_rows, max(BYTES_PER_TASK // len(columns), 1024))
    return packed
