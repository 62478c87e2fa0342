"""Which features a node may split on: interaction constraints, then a random share."""

import math
from typing import NamedTuple

import numpy as np

from fastml._kernels._jit import helper, subroutine
from fastml._kernels.histogram.state import Layout, Work
from fastml._kernels.primitives.windows import window
from fastml._kernels.primitives.xorshift import draw_uniform


class Limits(NamedTuple):
    """A path from the root uses at most so many features, all of one *clique* if there are any."""

    is_binding: bool  # whether anything here, or a share of features, limits them at all
    most_on_path: int  # 0 if there is no such limit
    cliques: np.ndarray  # their features, one clique after another
    clique_starts: np.ndarray  # and the end
    on_path: np.ndarray  # a False for each feature
    random_state: np.ndarray


@subroutine
def choose_features(layout: Layout, limits: Limits, work: Work) -> None:
    """Overwrite `work.allowed` and `is_needed` for the two new nodes, if anything limits them."""
    progress, allowed, feature_share = work.progress[0], work.allowed, work.rules[0].feature_share
    if not limits.is_binding:
        return
    _allow_interactions(limits, work.nodes, progress.parent, allowed)
    for strip in range(len(work.is_needed)):
        work.is_needed[strip] = False
        for at in range(layout.strips[strip].first_member, layout.strips[strip + 1].first_member):
            work.is_needed[strip] |= allowed[0, layout.members[at]]
    for child in range(2):
        _keep_share(allowed[child], feature_share, limits.random_state)


@helper
def _allow_interactions(
    limits: Limits, nodes: np.ndarray, parent: int, allowed: np.ndarray
) -> None:
    on_path, n_on_path, starts = limits.on_path, 0, limits.clique_starts
    while parent >= 0:
        n_on_path += int(not on_path[nodes[parent].feature])
        on_path[nodes[parent].feature] = True
        parent = nodes[parent].parent
    is_free = len(limits.cliques) == 0 and not 0 < limits.most_on_path <= n_on_path
    for j in range(len(on_path)):
        allowed[0, j] = is_free | on_path[j]
    for c in range(len(starts) - 1):
        clique, n_shared = window(limits.cliques, starts[c], starts[c + 1] - starts[c]), 0
        for j in clique:
            n_shared += int(on_path[j])
        if n_shared == n_on_path:
            for j in clique:
                allowed[0, j] = True
    for j in range(len(on_path)):
        allowed[1, j], on_path[j] = allowed[0, j], False


@helper
def _keep_share(allowed: np.ndarray, share: float, random_state: np.ndarray) -> None:
    """Leave a random `share` of the allowed features, rounded up (Knuth's algorithm S)."""
    n_left = 0
    for j in range(len(allowed)):
        n_left += int(allowed[j])
    n_wanted = math.ceil(share * n_left)
    for j in range(len(allowed)):
        if allowed[j]:
            allowed[j] = n_wanted == n_left or draw_uniform(random_state, 0.0, n_left) < n_wanted
            n_left, n_wanted = n_left - 1, n_wanted - int(allowed[j])
