"""What the stages of the grower hand to each other."""

from typing import NamedTuple, TypeAlias

import numpy as np

from fastml._kernels.primitives.records import record_type
from fastml._kernels.tree.bins import Tallies
from fastml._kernels.tree.classes import Classes
from fastml._kernels.tree.counts import Counts
from fastml._kernels.tree.means import Means
from fastml._kernels.tree.medians import Medians
from fastml._kernels.tree.sieve import Sieve

Criterion: TypeAlias = Classes | Counts | Means | Medians

# The estimator's parameters, as absolute numbers.
RULES = record_type(
    max_depth="i8",
    min_rows_split="i8",
    min_rows_leaf="i8",
    min_weight_leaf="f8",
    min_decrease="f8",  # of the impurity, weighted by the node's share of all weight
    max_features="i8",
    max_leaves="i8",  # if not zero, the tree grows best first
    few_rows="i8",  # a node with at most so many is searched by `few`
    is_gini="?",
    random_cuts="?",
    missing_side_first="?",  # a random cut draws where missing values go before its threshold
    has_negative_weights="?",  # they void the screens' error bounds, so all cuts are judged
)
# A node that waits for its visit. It owns `n_rows` rows and `n_spans` spans, from these places on.
TASK = record_type(
    first_row="i8",
    n_rows="i8",
    first_span="i8",
    n_spans="i8",
    spans_end="i8",  # spans from here on belong to nodes that are done before its visit
    depth="i8",
    parent="i8",
    is_right="?",
    n_constant="i8",  # features found constant above it
    lowest="f8",  # monotonic constraints keep its value within these two
    highest="f8",
)
# The best split of the current node so far. Its score is minus infinity if there is none.
SPLIT = record_type(
    score="f8",
    feature="i8",
    turn="i8",  # of the feature's draw
    threshold="f8",
    missing_left="?",
    n_left="i8",
    decrease="f8",  # of the node's impurity
    middle="f8",  # between the children's values
)


class Search(NamedTuple):
    """What the search of one column needs."""

    sieve: Sieve
    terms: np.ndarray  # for `few`
    tallies: Tallies
    best: np.ndarray  # of one SPLIT
