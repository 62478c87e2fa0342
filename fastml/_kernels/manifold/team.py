"""Several threads taking steps of Barnes-Hut t-SNE together.

Idea. A step takes about a millisecond, too little to wake threads for. So they are a team: see
`primitives/board.py`. A step has two stages. The pull needs no tree, so refitting that is one more
part of the first. The second finds the push.

Cost. Only moving the points is left to one thread: O(n), a fortieth of a step.
"""

import math
from typing import NamedTuple

import numpy as np

from fastml._kernels._jit import compact_kernel, helper
from fastml._kernels.manifold.attraction import attract
from fastml._kernels.manifold.graph import Graph
from fastml._kernels.manifold.map_tree import MapTree, refit
from fastml._kernels.manifold.repulsion import EYE_HEIGHT, Walk, repel
from fastml._kernels.manifold.step import LEAST_NORMALISER, Motion, Pace, move
from fastml._kernels.manifold.student import Axes
from fastml._kernels.primitives import atomics
from fastml._kernels.primitives.board import (
    IS_OVER,
    PATIENCE,
    finish_part,
    open_stage,
    wait_for_part,
)
from fastml._kernels.primitives.records import Record, record_type

POINTS_PER_PART = 256
# The tree is sorted anew once its groups have grown by this factor.
STALE = 1.1

PARTS_BETWEEN_SIGNALS = 256

STATE = record_type(
    steps_left=np.int64,
    is_pushing=np.bool_,
    is_stale=np.bool_,
    tightest=np.float64,  # the least mean size of a group since the tree was sorted
    normaliser=np.float64,  # of the last step
    gradient_norm=np.float64,
)


class Work(NamedTuple):
    angle: float
    axes: Axes  # the rows of the positions
    pairs: np.ndarray  # float64 (points,): x and y, side by side
    pair_halves: np.ndarray  # the same memory as float32
    push: np.ndarray  # (axes, points), in the tree's order
    normalisers: np.ndarray  # (parts,): their shares of Z
    state: np.ndarray  # one row of STATE


@compact_kernel
def take_steps(
    graph: Graph,
    tree: MapTree,
    motion: Motion,
    work: Work,
    pace: Pace,
    board: np.ndarray,
    walk: Walk,
) -> None:
    """Work for a while. The job is over once the steps are taken or the tree is stale."""
    state, n_parts = work.state[0], len(work.normalisers)
    for _ in range(PARTS_BETWEEN_SIGNALS):
        left = wait_for_part(board, 2 * PATIENCE)  # it must outlast the move of the points
        if left < 0:
            return
        part = n_parts - 1 - left
        start, stop = part * POINTS_PER_PART, min((part + 1) * POINTS_PER_PART, len(tree.order))
        if state.is_pushing:
            work.normalisers[part] = repel(tree, work.angle, start, stop, walk, work.push)
        elif part >= 0:
            attract(graph, work.axes, work.pairs, start, stop, motion.pull)
        else:
            _refit_and_judge(tree, work, state)
        if not finish_part(board):
            continue
        state.is_pushing = not state.is_pushing
        if state.is_pushing:
            open_stage(board, n_parts)
            continue
        _finish_step(tree.order, motion, work, pace, state)
        if state.steps_left and not state.is_stale:
            open_stage(board, n_parts + 1)
        else:
            atomics.write(board, IS_OVER, 1)


@helper
def _refit_and_judge(tree: MapTree, work: Work, state: Record) -> None:
    group_size = refit(tree, work.axes)
    state.tightest = min(state.tightest, group_size)
    never_opened = EYE_HEIGHT * work.angle  # growth below this size costs nothing
    state.is_stale = group_size + never_opened > STALE * (state.tightest + never_opened)


@helper
def _finish_step(order: np.ndarray, motion: Motion, work: Work, pace: Pace, state: Record) -> None:
    """Move the points, and their copies in `pairs`. An overflow ends the steps."""
    for axis in range(len(work.axes)):
        push, in_tree_order = motion.push[axis], work.push[axis]
        for k in range(len(order)):
            push[order[k]] = in_tree_order[k]
    normaliser = 0.0
    for share in work.normalisers:
        normaliser += share
    state.normaliser = LEAST_NORMALISER if normaliser < LEAST_NORMALISER else normaliser
    state.gradient_norm = move(motion, pace, state.normaliser)
    x, y = work.axes[0], work.axes[1]
    for i in range(len(x)):
        work.pair_halves[2 * i], work.pair_halves[2 * i + 1] = x[i], y[i]
    is_finite = math.isfinite(state.gradient_norm * state.normaliser)
    state.steps_left = state.steps_left - 1 if is_finite else 0
