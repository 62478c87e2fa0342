"""What the stages of histogram boosting hand to each other.

Sums of gradients and hessians are integers. `integers` explains them, and what a *mass* is.
"""

from typing import NamedTuple

import numpy as np

from fastml._kernels._jit import helper
from fastml._kernels.primitives.records import record_type

# A node of a finished tree; saved models hold these. Split s of a tree makes its nodes 2s + 1
# and 2s + 2, and indices count from the tree's root.
NODE = record_type(
    value="f8",  # a leaf's includes the learning rate
    gain="f8",  # of its best split, or -1 if none was found
    n_rows="i4",
    parent="i4",
    left="i4",  # 0 for a leaf
    feature="i4",
    subset="i4",  # for a split of categories, the line of `subsets` with those that go left, or -1
    bin="u1",  # for any other, the last bin that goes left
    missing_left="?",
)
SUBSET_BYTES = 32  # a bit for each bin

# What a node needs while its tree grows.
BUD = record_type(
    gradient="i8",
    mass="i8",
    right_gradient="i8",  # these two describe the right side of its best split
    right_mass="i8",
    lowest="f8",  # monotonic constraints keep its children's values within these two
    highest="f8",
    depth="i4",
    slot="i4",  # the line of `Work.sums` that holds its histograms
    side="i4",  # the line of `Work.order` that holds its rows
    may_split="?",
)
# The best cut of a node that one thread has found.
CUT = record_type(
    score="f8",  # the gain, plus a term that is the same for all of a node's cuts
    right_gradient="i8",
    right_mass="i8",
    feature="i8",  # -1 if there is no cut
    bin="i8",
    missing_left="?",
)
FEATURE = record_type(
    n_bins="i8",  # without that of missing values
    column="i8",  # its byte within its strip, or -1 if it is part of a bundle
    first_sum="i8",  # its first entry in a line of `sums`
    direction="i8",  # 1 if the value must rise with the feature, -1, or 0
    has_missing="?",
    is_categorical="?",
)
# Where a strip's share of `members`, of `links` and of a line of `sums` begins.
STRIP = record_type(first_member="i8", first_link="i8", first_sum="i8")
RULES = record_type(
    max_leaves="i8",
    max_depth="i8",
    min_rows="i8",  # of a leaf
    damping="f8",  # added to each sum of hessians
    feature_share="f8",
    learning_rate="f8",
    row_bits="i8",  # of a mass
    gradient_unit="f8",  # these two are set anew for each tree
    hessian_unit="f8",
    best_first="?",  # otherwise `max_leaves` cannot bind, and the order is free
    is_monotonic="?",
)
MEASURE, PARTITION, SUM, SEARCH = range(4)
PROGRESS = record_type(
    stage="i8",
    n_parts="i8",  # of this stage
    cost="i8",  # of one part, in additions to a histogram
    n_nodes="i8",
    n_open="i8",
    n_free="i8",
    parent="i8",  # the node that is being split
    small="i8",  # its child with fewer rows; at first the root
    large="i8",  # the other child; at first -1
    is_summed="?",  # whether this search follows a SUM stage
)


class Layout(NamedTuple):
    """The training rows. All trees read this, and none writes to it."""

    n_rows: int
    bins: np.ndarray  # (features, padded rows) bytes, for partitions
    packed: np.ndarray  # (rows, strips) uint32, flat and padded; a byte is a feature or a bundle
    features: np.ndarray  # of FEATURE
    strips: np.ndarray  # of STRIP, and one more for the ends
    members: np.ndarray  # the features that are not constant, by strip
    links: np.ndarray  # (n, 2): the cell of a bundle's code, and an entry of `sums` that it adds to


class Work(NamedTuple):
    """The buffers that a team shares while it grows one tree."""

    rules: np.ndarray  # of one RULES
    progress: np.ndarray  # of one PROGRESS
    sizes: np.ndarray  # (blocks, 2) sums of absolute gradients and hessians
    nodes: np.ndarray  # of NODE
    buds: np.ndarray  # of BUD, one for each node
    subsets: np.ndarray  # (nodes, SUBSET_BYTES)
    open_nodes: np.ndarray  # leaves that have a split to offer
    free_slots: np.ndarray
    order: np.ndarray  # (3, padded rows) row numbers; the last line is the root's, and constant
    spans: np.ndarray  # (nodes, blocks, 2) where a node's rows of each block start and stop
    goes_left: np.ndarray  # for each bin, at the split that is being made
    sums: np.ndarray  # (slots, 2 * entries) the histograms of open nodes
    allowed: np.ndarray  # (2, features) whether the small and the large child may use each
    is_needed: np.ndarray  # for each strip, whether the children or their offspring may use it
    cells: np.ndarray  # (threads, PANEL, words of a strip) zeros, between surveys
    has_summed: np.ndarray  # (threads,) whether its cells hold rows from a SUM stage
    cuts: np.ndarray  # (threads, 2) of CUT, for the small and the large child
    cut_subsets: np.ndarray  # (threads, 2, SUBSET_BYTES)


class Scratch(NamedTuple):
    """The buffers of one thread."""

    rows: np.ndarray  # a tile of rows,
    pairs: np.ndarray  # their gradients and hessians,
    terms: np.ndarray  # the same as integers,
    codes: np.ndarray  # and for each band, (rows, BAND) strips
    scores: np.ndarray  # of one feature's cuts


@helper
def share(size: int, part: int, n_parts: int) -> tuple[int, int]:
    """Return the start and the stop of one of several equal parts of `range(size)`."""
    return size * part // n_parts, size * (part + 1) // n_parts
