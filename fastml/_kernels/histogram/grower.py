"""Choosing the stages that grow a tree, always splitting the leaf that gains most.

    MEASURE, [SUM], SEARCH, and then for each split: PARTITION, [SUM], SEARCH

Layout. An *open* node is a leaf with a split to offer, and holds a slot of histograms. Where the
limit on leaves cannot bind, the smaller child goes first, so that log2(rows) slots are enough.
"""

import numpy as np

from fastml._kernels._jit import helper, subroutine
from fastml._kernels.histogram.features import Limits, choose_features
from fastml._kernels.histogram.histogram import PANEL, STRIP_COLUMNS
from fastml._kernels.histogram.integers import CELL, choose_units, rows_in
from fastml._kernels.histogram.prediction import goes_left
from fastml._kernels.histogram.splitting import is_better, newton_step
from fastml._kernels.histogram.state import (
    MEASURE,
    PARTITION,
    SEARCH,
    SUBSET_BYTES,
    SUM,
    Layout,
    Work,
)
from fastml._kernels.primitives.records import Record

ROOT_SIDE = 2
ROWS_PER_PART = 2048
COST_OF_SEARCHING_A_BIN = 4


@subroutine
def next_stage(layout: Layout, limits: Limits | None, work: Work) -> bool:
    """Take in what the last stage found, and prepare the next. Return False if there is none.

    A tree whose gradients are not finite gets no nodes.
    """
    progress, rules = work.progress[0], work.rules[0]
    if progress.stage == MEASURE:
        progress.n_nodes = 0
        if not choose_units(work.sizes, rules):
            return False
        _plant(layout, work)
    if progress.stage == SEARCH:
        for turn in range(2):
            _file(layout, work, 1 - turn)
    elif work.buds[max(progress.large, 0)].may_split:
        if progress.stage != SUM:
            _prepare_survey(layout, limits, work)
        _plan_survey(work)
        return True
    elif progress.large >= 0:
        _release(work, work.buds[progress.large].slot)
    if progress.n_open and progress.n_nodes < 2 * rules.max_leaves - 1:
        _split(layout, work, _pop_open(work))
        return True
    for node in work.nodes[: progress.n_nodes]:
        if node.left == 0:
            node.value *= rules.learning_rate
            _forget_split(node)
    return False


@helper
def _plant(layout: Layout, work: Work) -> None:
    progress, bud, n_rows = work.progress[0], work.buds[0], layout.n_rows
    progress.n_nodes, progress.n_open, progress.n_free = 1, 0, 0
    progress.parent, progress.small, progress.large = -1, 0, -1
    for done in range(len(work.sums)):
        _release(work, len(work.sums) - 1 - done)
    # As in scikit-learn, the root's value is 0, so its gain includes the step of the whole.
    _sprout(work.nodes[0], 0.0, n_rows, progress.parent)
    bud.lowest, bud.highest, bud.depth, bud.side = -np.inf, np.inf, 0, ROOT_SIDE
    bud.may_split = n_rows >= 2 * work.rules[0].min_rows and len(layout.members) > 0


@helper
def _prepare_survey(layout: Layout, limits: Limits | None, work: Work) -> None:
    progress = work.progress[0]
    progress.n_free -= 1
    work.buds[progress.small].slot = work.free_slots[progress.n_free]
    if limits is not None:
        choose_features(layout, limits, work)
    for thread in range(len(work.cuts)):
        work.has_summed[thread] = False
        for cut in work.cuts[thread]:
            cut.score, cut.feature = -np.inf, -1


@helper
def _plan_survey(work: Work) -> None:
    progress = work.progress[0]
    n_rows, n_strips = work.nodes[progress.small].n_rows, len(work.is_needed)
    cost = np.int64(n_rows) * n_strips * STRIP_COLUMNS
    progress.is_summed = progress.stage == SUM
    progress.stage, progress.n_parts = SUM, _count_parts(work, n_rows)
    if progress.is_summed or progress.n_parts == 1 or n_strips > PANEL:
        # Each part fetches the rows anew, unless they are summed already.
        n_wanted = n_strips if progress.is_summed else min(n_strips, len(work.cuts))
        progress.stage, progress.n_parts = SEARCH, max(n_wanted, (n_strips - 1) // PANEL + 1)
        cost += COST_OF_SEARCHING_A_BIN * work.sums.shape[1] // CELL
    progress.cost = cost // progress.n_parts


@helper
def _count_parts(work: Work, n_rows: int) -> int:
    """Return into how many parts of whole blocks to cut so many rows."""
    return min(max(n_rows // ROWS_PER_PART, 1), work.spans.shape[1])


@helper
def _file(layout: Layout, work: Work, child: int) -> None:
    """Note the best of the threads' cuts in a surveyed node, and open the node if that gains."""
    progress, rules = work.progress[0], work.rules[0]
    index = progress.large if child else progress.small
    if index < 0:
        return
    node, bud, winner = work.nodes[index], work.buds[index], 0
    for thread in range(len(work.cuts)):
        cut = work.cuts[thread, child]
        if is_better(cut.score, cut.feature, work.cuts[winner, child]):
            winner = thread
    cut = work.cuts[winner, child]
    gain = _gain(node, bud, cut, rules) if cut.feature >= 0 else 0.0
    if not gain > 0:
        _release(work, bud.slot)
        return

    feature = layout.features[cut.feature]
    node.gain, node.feature, node.bin = gain, cut.feature, cut.bin
    # Missing values that training never met will follow the majority.
    is_left_larger = node.n_rows > 2 * rows_in(cut.right_mass, rules)
    node.missing_left = cut.missing_left if feature.has_missing else is_left_larger
    if feature.is_categorical:
        node.subset = index
        for byte in range(SUBSET_BYTES):
            work.subsets[index, byte] = work.cut_subsets[winner, child, byte]
    bud.right_gradient, bud.right_mass = cut.right_gradient, cut.right_mass
    work.open_nodes[progress.n_open] = index
    progress.n_open += 1


@helper
def _gain(node: Record, bud: Record, cut: Record, rules: Record) -> float:
    left_gradient = bud.gradient - cut.right_gradient
    left = newton_step(left_gradient, bud.mass - cut.right_mass, bud, rules)
    right = newton_step(cut.right_gradient, cut.right_mass, bud, rules)
    gain = left_gradient * (node.value - left) + cut.right_gradient * (node.value - right)
    return gain * rules.gradient_unit


@helper
def _pop_open(work: Work) -> int:
    progress, nodes, open_nodes = work.progress[0], work.nodes, work.open_nodes
    progress.n_open -= 1
    chosen = open_nodes[progress.n_open]
    for place in range(progress.n_open if work.rules[0].best_first else 0):
        other = open_nodes[place]
        lead = nodes[other].gain - nodes[chosen].gain
        if lead > 0 or (lead == 0 and other < chosen):
            chosen, open_nodes[place] = other, chosen
    return chosen


@helper
def _split(layout: Layout, work: Work, parent: int) -> None:
    """Give a node its children, and plan its PARTITION. The larger child inherits its slot."""
    progress, rules = work.progress[0], work.rules[0]
    node, bud = work.nodes[parent], work.buds[parent]
    left = node.left = progress.n_nodes
    progress.n_nodes += 2
    has_room = progress.n_nodes < 2 * rules.max_leaves - 1 and bud.depth + 1 < rules.max_depth
    for index in range(left, left + 2):
        child = work.buds[index]
        child.gradient, child.mass = bud.right_gradient, bud.right_mass
        if index == left:
            child.gradient, child.mass = bud.gradient - child.gradient, bud.mass - child.mass
        value = newton_step(child.gradient, child.mass, bud, rules)
        _sprout(work.nodes[index], value, rows_in(child.mass, rules), parent)
        child.lowest, child.highest, child.slot = bud.lowest, bud.highest, bud.slot
        child.depth, child.side = bud.depth + 1, int(bud.side == 0)
        child.may_split = has_room and work.nodes[index].n_rows >= 2 * rules.min_rows
    direction = layout.features[node.feature].direction
    if direction != 0:
        lower, upper = left + int(direction < 0), left + int(direction > 0)
        middle = (work.nodes[lower].value + work.nodes[upper].value) / 2
        work.buds[lower].highest = work.buds[upper].lowest = middle
    for code in range(len(work.goes_left)):
        work.goes_left[code] = goes_left(node, code, work.subsets)
    is_right_smaller = int(work.nodes[left + 1].n_rows <= work.nodes[left].n_rows)
    progress.small, progress.large = left + is_right_smaller, left + 1 - is_right_smaller
    progress.stage, progress.parent = PARTITION, parent
    progress.n_parts = _count_parts(work, node.n_rows)
    progress.cost = node.n_rows // progress.n_parts


@helper
def _sprout(node: Record, value: float, n_rows: int, parent: int) -> None:
    node.value, node.gain, node.n_rows, node.parent, node.left = value, -1.0, n_rows, parent, 0
    _forget_split(node)


@helper
def _forget_split(node: Record) -> None:
    node.feature, node.subset, node.bin, node.missing_left = 0, -1, 0, False


@helper
def _release(work: Work, slot: int) -> None:
    work.free_slots[work.progress[0].n_free] = slot
    work.progress[0].n_free += 1
