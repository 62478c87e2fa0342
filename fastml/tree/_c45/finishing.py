"""Steering the pruning, and laying the linked nodes out as the fitted tree."""

import numpy as np

from fastml._kernels.c45.estimates import confidence_at
from fastml._kernels.c45.finishing import list_breadth_first
from fastml._kernels.c45.pruning import VISIT, Pruning, prune
from fastml._kernels.c45.state import NONE, Nodes, Table
from fastml._kernels.c45.walk import Tree
from fastml._kernels.primitives.quicksort import STACK_SIZE
from fastml.tree._c45.buffers import new_tally, widened, with_more_room

CASES_PER_CALL = 2**22


def prune_tree(
    nodes: Nodes, table: Table, cases: np.ndarray, n_branches: int, level: float, raises: bool
) -> Nodes:
    """Prune at a confidence `level`, with or without subtree raising. Spoil `cases`."""
    if nodes.records[0]["column"] == NONE:
        return nodes
    n_classes, first = nodes.counts.shape[1], np.zeros(1, VISIT)
    first["size"] = len(cases)
    work = Pruning(
        codes=table.codes,
        cases=cases,
        spare=np.empty_like(cases),
        visits=first,
        n_visits=np.ones(1, np.int64),
        tried_errors=np.zeros(1),
        child_of=np.full(n_branches, NONE, np.int64),
        cursors=np.empty(n_branches, np.int64),
        counts=np.empty(n_classes),
        raises_subtrees=raises,
    )
    tally, confidence = new_tally(n_branches, n_classes), confidence_at(level)
    while work.n_visits[0]:
        if prune(nodes, work, tally, confidence, CASES_PER_CALL):
            nodes = with_more_room(nodes, n_branches)
            work = work._replace(visits=widened(work.visits, len(nodes.records)))
    return nodes


def lay_out(nodes: Nodes, table: Table) -> Tree:
    listed = np.empty((3, nodes.n_used[0]), np.int64)
    stack = np.empty(STACK_SIZE, np.int64)
    n_nodes = list_breadth_first(nodes.records, listed[0], listed[1], listed[2], stack)
    order, branches, n_children = listed[:, :n_nodes]
    feature, cuts = nodes.records["column"][order].astype(np.int64), nodes.records["cut"][order]
    is_numeric = (feature != NONE) & (cuts != NONE)
    threshold, category = np.full(n_nodes, np.nan), branches - 1
    threshold[is_numeric] = table.values[table.list_of[feature[is_numeric]], cuts[is_numeric]]
    category[1:][is_numeric.repeat(n_children)] = NONE
    first_child = 1 + n_children.cumsum() - n_children
    return Tree(feature, threshold, first_child, n_children.copy(), category, nodes.counts[order])
