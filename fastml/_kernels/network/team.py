"""Several threads running an epoch together.

A stage of `batch` takes well under a millisecond, too little to wake threads for. So they are a
team: see `primitives/board.py`.
"""

from typing import NamedTuple

import numpy as np

from fastml._kernels._jit import compact_kernel, helper
from fastml._kernels.network.batch import (
    BIASES,
    ROWS_PER_PART,
    Examples,
    Net,
    Signals,
    move_biases,
    move_weights,
    propagate,
)
from fastml._kernels.network.updates import Rule, Step
from fastml._kernels.primitives import atomics
from fastml._kernels.primitives.board import (
    IS_OVER,
    PATIENCE,
    SPARE,
    finish_part,
    open_stage,
    wait_for_part,
)

STAGE = SPARE  # each batch has two
LOSS, WEIGHT, SQUARES = range(3)
PARTS_BETWEEN_SIGNALS = 256


class Epoch(NamedTuple):
    alpha: float
    rates: np.ndarray  # (batches,)
    weight_parts: np.ndarray  # (parts, 2): the layer and the first input of each
    part_sums: np.ndarray  # (parts, 3), scratch
    sums: np.ndarray  # (batches, 3), zero at first: of losses, row weights and squared weights


@helper
def count_parts(n_rows: int) -> int:
    return (n_rows + ROWS_PER_PART - 1) // ROWS_PER_PART


@compact_kernel
def train(
    examples: Examples, net: Net, signals: Signals, rule: Rule, epoch: Epoch, board: np.ndarray
) -> None:
    """Work on the epoch for a while."""
    batch_size = len(signals.starts)
    for _ in range(PARTS_BETWEEN_SIGNALS):
        part = wait_for_part(board, PATIENCE)
        if part < 0:
            return
        stage = atomics.read(board, STAGE)
        batch, is_update = stage // 2, stage % 2 == 1
        first, sums, own = batch * batch_size, epoch.sums[batch], epoch.part_sums[part]
        size = min(batch_size, len(examples.order) - first)
        step = Step(net.layers[0, BIASES], epoch.alpha, 1 / sums[WEIGHT], epoch.rates[batch])
        if is_update:
            inputs = epoch.weight_parts[part]
            own[SQUARES] = move_weights(examples, first, size, inputs, net, signals, step, rule)
        else:  # parts are claimed downwards, and the short one should come last
            rows = count_parts(size) - 1 - part
            own[LOSS], own[WEIGHT] = propagate(examples, first, size, rows, net, signals)
        if not finish_part(board):
            continue

        if is_update:
            move_biases(count_parts(size), net, signals, step, rule)
            for other in range(len(epoch.weight_parts)):
                sums[SQUARES] += epoch.part_sums[other, SQUARES]
            n_parts = count_parts(min(batch_size, len(examples.order) - first - size))
        else:
            for other in range(count_parts(size)):
                sums[LOSS] += epoch.part_sums[other, LOSS]
                sums[WEIGHT] += epoch.part_sums[other, WEIGHT]
            n_parts = len(epoch.weight_parts)
        atomics.write(board, STAGE, stage + 1)
        open_stage(board, n_parts)
        if n_parts == 0:
            atomics.write(board, IS_OVER, 1)
