"""Minimal cost-complexity pruning (Breiman, Friedman, Olshen and Stone, 1984, chapter 3).

A branch's *alpha* is the risk that it saves for each leaf that it adds. Pruning turns the branch
with the lowest alpha into a leaf, again and again; of equal ones, that with the lowest number.
A tournament over the alphas finds it, so a step costs O(depth log nodes), not O(nodes).
"""

from typing import NamedTuple

import numpy as np

from fastml._kernels._jit import helper, kernel


class Pruning(NamedTuple):
    """All but `winners` have an item for each node."""

    children: np.ndarray
    parents: np.ndarray
    risk: np.ndarray  # of the node as a leaf: its impurity times its share of the weight
    branch_risk: np.ndarray  # of the leaves below it; zeros at first
    n_leaves: np.ndarray  # likewise
    alphas: np.ndarray  # infinite at first, and for nodes that are not or no longer split
    winners: np.ndarray  # item i is the better of items 2i and 2i + 1; the upper half are nodes


@helper
def _play(pruning: Pruning, match: int) -> None:
    first, second = pruning.winners[2 * match], pruning.winners[2 * match + 1]
    pruning.winners[match] = second if pruning.alphas[second] < pruning.alphas[first] else first


@helper
def _set_alpha(pruning: Pruning, node: int, alpha: float) -> None:
    pruning.alphas[node] = alpha
    match = (len(pruning.winners) // 2 + node) // 2
    while match > 0:
        before = pruning.winners[match]
        _play(pruning, match)
        if pruning.winners[match] == before != node:
            break
        match //= 2


@helper
def _alpha(pruning: Pruning, node: int) -> float:
    return (pruning.risk[node] - pruning.branch_risk[node]) / (pruning.n_leaves[node] - 1)


@kernel
def weigh_branches(pruning: Pruning) -> None:
    """Fill in `branch_risk`, `n_leaves`, `alphas` and `winners`."""
    n_nodes, n_seats = len(pruning.risk), len(pruning.winners) // 2
    for leaf in range(n_nodes):
        node = leaf if pruning.children[leaf, 0] < 0 else -1
        while node >= 0:  # leaf by leaf, so that alphas round as scikit-learn's do
            pruning.branch_risk[node] += pruning.risk[leaf]
            pruning.n_leaves[node] += 1
            node = pruning.parents[node]
    for node in range(n_nodes):
        if pruning.n_leaves[node] > 1:
            pruning.alphas[node] = _alpha(pruning, node)
    for seat in range(n_seats):
        pruning.winners[n_seats + seat] = min(seat, n_nodes - 1)
    for match in range(n_seats - 1, 0, -1):
        _play(pruning, match)


@kernel
def prune(pruning: Pruning, limit: float, stack: np.ndarray, path: np.ndarray) -> int:
    """Prune while alpha is at most `limit`, and count the steps. Pruned nodes get one leaf.

    Each step fills a row of `path` with its alpha and the tree's risk after it.
    """
    for step in range(len(path)):
        weakest = pruning.winners[1]
        alpha = pruning.alphas[weakest]
        if pruning.n_leaves[weakest] == 1 or not alpha <= limit:
            return step
        added_risk = pruning.risk[weakest] - pruning.branch_risk[weakest]
        n_lost = pruning.n_leaves[weakest] - 1
        pruning.branch_risk[weakest] = pruning.risk[weakest]
        stack[0], height = weakest, 1
        while height > 0:
            height -= 1
            node = stack[height]
            if pruning.n_leaves[node] > 1:
                pruning.n_leaves[node] = 1
                _set_alpha(pruning, node, np.inf)
                stack[height], stack[height + 1] = pruning.children[node]
                height += 2
        node = pruning.parents[weakest]
        while node >= 0:
            pruning.n_leaves[node] -= n_lost
            pruning.branch_risk[node] += added_risk
            _set_alpha(pruning, node, _alpha(pruning, node))
            node = pruning.parents[node]
        path[step, 0], path[step, 1] = alpha, pruning.branch_risk[0]
    return len(path)


@kernel
def list_survivors(pruning: Pruning, stack: np.ndarray, out: np.ndarray) -> None:
    """Overwrite `out` with the nodes of the pruned tree, depth first."""
    stack[0], height = 0, 1
    for i in range(len(out)):
        height -= 1
        out[i] = node = stack[height]
        if pruning.n_leaves[node] > 1:
            stack[height + 1], stack[height] = pruning.children[node]
            height += 2
