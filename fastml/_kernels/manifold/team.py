"""Several threads taking steps of Barnes-Hut t-SNE together.

Idea. A step takes about a millisecond, too little to wake threads for. So they all stay in one
kernel, and claim the *parts* of each round from a counter. Whoever finishes the last part opens the
next round. Each thread may come late, leave or never turn up.

A step has two rounds. The pull needs no tree, so refitting that is one more part of the first. The
second finds the push.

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
from fastml._kernels.primitives.records import Record, record_type

POINTS_PER_PART = 256
# The tree is sorted anew once its groups have grown by this factor.
STALE = 1.1

# The counters on a team's board.
UNCLAIMED, UNFINISHED, IS_OVER = range(3)
PARTS_BETWEEN_SIGNALS = 256
PATIENCE = 16384  # looks at the board: some hundred microseconds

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
) -> bool:
    """Work until the steps are taken or the tree is stale, and tell whether that is so.

    It also returns now and then for Ctrl-C, and after a long wait, as the thread that it waits
    for may need this core.
    """
    state, n_parts, n_done, waited = work.state[0], len(work.normalisers), 0, 0
    while not atomics.read(board, IS_OVER):
        if n_done > PARTS_BETWEEN_SIGNALS or waited > PATIENCE:
            return False
        left = atomics.count_down(board, UNCLAIMED) if atomics.read(board, UNCLAIMED) > 0 else -1
        if left < 0:
            waited += 1
            atomics.pause()
            continue
        n_done, waited = n_done + 1, 0
        part = n_parts - 1 - left
        start, stop = part * POINTS_PER_PART, min((part + 1) * POINTS_PER_PART, len(tree.order))
        if state.is_pushing:
            work.normalisers[part] = repel(tree, work.angle, start, stop, walk, work.push)
        elif part >= 0:
            attract(graph, work.axes, work.pairs, start, stop, motion.pull)
        else:
            _refit_and_judge(tree, work, state)
        if atomics.count_down(board, UNFINISHED) > 0:
            continue
        state.is_pushing = not state.is_pushing
        if state.is_pushing:
            open_round(board, n_parts)
            continue
        _finish_step(tree.order, motion, work, pace, state)
        if state.steps_left and not state.is_stale:
            open_round(board, n_parts + 1)
        else:
            atomics.write(board, IS_OVER, 1)
    return True


@helper
def open_round(board: np.ndarray, n_parts: int) -> None:
    atomics.write(board, UNFINISHED, n_parts)
    atomics.write(board, UNCLAIMED, n_parts)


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
