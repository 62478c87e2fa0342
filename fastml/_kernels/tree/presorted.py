"""Columns that are sorted once and stay sorted.

A stable partition of a sorted list leaves two sorted lists, so no node below the root sorts
(Shafer, Agrawal and Mehta, SPRINT, 1996). That costs O(entries) for each level of the tree, for
every feature: it pays when a node searches a good share of them.

All entries lie in one array. A node has a list of *spans*, one for each feature that still varies
in it, which say where. The larger child takes over its parent's list and the smaller one gets a
new list, so that deep trees and wide sparse data need little room.
"""

from typing import NamedTuple

import numpy as np

from fastml._kernels._jit import helper, kernel
from fastml._kernels.tree.columns import BAND, Columns, gather
from fastml._kernels.tree.entries import copy, separate, sort
from fastml._kernels.tree.records import record_type

SPAN = record_type(start="i8", length="i4", feature="u4")


class Presorted(NamedTuple):
    """All three arrays are empty if nodes sort for themselves instead."""

    entries: np.ndarray
    spans: np.ndarray  # the lists of all nodes that wait to be split
    span_of: np.ndarray  # int64 for each feature: its place in the current node's list, if any


@kernel
def presort(
    columns: Columns,
    rows: np.ndarray,
    owners: np.ndarray,
    entries: np.ndarray,
    spans: np.ndarray,
    scratch: tuple[np.ndarray, np.ndarray],
) -> None:
    """Fill some of the root's spans, which come with length 0, with their sorted entries."""
    band = len(rows) if len(columns.indptr) else BAND
    for first in range(0, len(rows), band):
        for span in spans:
            out = entries[span.start + span.length :]
            span.length += gather(columns, int(span.feature), rows[first:][:band], owners, out)
    for span in spans:
        sort(entries[span.start : span.start + span.length], *scratch)


@helper
def divide(
    entries: np.ndarray,
    spans: np.ndarray,
    new_spans: np.ndarray,
    leaves: np.ndarray,
    spare: np.ndarray,
) -> tuple[int, int]:
    """Divide a node's entries between its children, and return the lengths of their lists.

    The child whose rows stay gets the start of `spans`, and the other that of `new_spans`.
    """
    n_kept = n_new = 0
    for span in spans:
        start, length, feature = span.start, span.length, span.feature
        n_staying = separate(entries[start : start + length], leaves, spare)
        copy(spare[: length - n_staying], entries[start + n_staying :])
        kept, new = spans[n_kept], new_spans[n_new]
        kept.start, kept.length, kept.feature = start, n_staying, feature
        new.start, new.length, new.feature = start + n_staying, length - n_staying, feature
        n_kept += n_staying > 0
        n_new += n_staying < length
    return n_kept, n_new
