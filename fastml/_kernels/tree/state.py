"""What the stages of the grower hand to each other."""

from typing import NamedTuple

import numpy as np

from fastml._kernels.tree.columns import Columns
from fastml._kernels.tree.criteria import Sums, Targets
from fastml._kernels.tree.presorted import Presorted
from fastml._kernels.tree.records import record_type

# A node that waits for its visit. It owns `rows[start:stop]` and `n_spans` spans from `first_span`.
TASK = record_type(
    start="i8",
    stop="i8",
    depth="i8",
    parent="i8",
    is_right="i8",
    n_constant="i8",  # features found constant above it
    lowest="f8",  # monotonic constraints keep its value within these two
    highest="f8",
    first_span="i8",
    n_spans="i8",
    spans_end="i8",  # spans from here on belong to nodes that are done before its visit
)


class Rules(NamedTuple):
    """The estimator's parameters, as absolute numbers."""

    max_depth: int
    min_rows_split: int
    min_rows_leaf: int
    min_weight_leaf: float
    min_decrease: float  # of the impurity, weighted by the node's share of all weight
    max_features: int
    max_leaves: int  # if not zero, the tree grows best first
    random_cuts: bool
    missing_side_first: bool  # a random cut draws where missing values go before its threshold
    directions: np.ndarray  # int8 for each feature: 1 if the value must rise with it, -1, or 0


class Workspace(NamedTuple):
    """Working memory. Unless noted, an array has an int64 for each row and some to spare."""

    rows: np.ndarray  # those with weight, grouped by node and ascending in each
    owners: np.ndarray  # int32: the last node visited that has the row, if X is sparse
    leaves: np.ndarray  # uint8: whether the row goes to the smaller child
    column: np.ndarray
    run: np.ndarray
    spare: np.ndarray
    estimates: np.ndarray  # float64
    digit_counts: np.ndarray  # for sorting
    features: np.ndarray  # a permutation, which draws keep shuffling
    constants: np.ndarray  # the features found constant on the way to the current node
    random_state: np.ndarray


class Job(NamedTuple):
    """All that the search for a split reads and writes."""

    columns: Columns
    targets: Targets
    rules: Rules
    presorted: Presorted
    sums: Sums
    work: Workspace


class Split(NamedTuple):
    """The best split found so far. Its score is minus infinity if there is none."""

    score: float
    feature: int
    threshold: float
    missing_left: bool
    n_left: int
    decrease: float  # of the node's impurity
    middle: float  # between the children's values
