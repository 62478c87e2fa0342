"""The steps of an epoch: all in one kernel for narrow layers on dense rows, or else with BLAS.

Both ways are called with the epoch's rows. They return a line for each batch: the sums of its
losses, of its rows' weights, and of the network's squared weights before the step.
"""

import numpy as np
from scipy import sparse

from fastml._kernels.network import team
from fastml._kernels.network.batch import INPUTS_PER_PART, Examples, Net, Signals
from fastml._kernels.primitives.board import new_board, open_stage
from fastml._kernels.primitives.machine import aligned_zeros
from fastml._kernels.primitives.narrow_product import padded_width
from fastml._support.config import thread_count
from fastml._support.team import run_team
from fastml.neural_network._backpropagation import Backpropagation, Data
from fastml.neural_network._network import Network, Parameters
from fastml.neural_network._optimiser import Optimiser

# Beyond these the operands leave the cache, and BLAS's panels repay their copying.
WIDEST_LAYER, LONGEST_BATCH, MOST_WEIGHTS = 128, 256, 2**18
PRODUCTS_PER_THREAD = 2**17  # of a batch's way forward: about 10 µs


class BlasSteps:
    def __init__(self, network: Network, data: Data, optimiser: Optimiser, batch_size: int) -> None:
        self._optimiser, self._batch_size = optimiser, batch_size
        self._backpropagate = Backpropagation(network, data, optimiser.parameters.sizes, batch_size)

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        sums, starts = [], range(0, len(rows), self._batch_size)
        for start, rate in zip(starts, self._optimiser.next_rates(len(starts)), strict=True):
            loss, weight = self._backpropagate(rows[start : start + self._batch_size])
            squares = self._optimiser.step(self._backpropagate.gradient.flat, weight, float(rate))
            sums.append((loss, weight, squares))
        return np.array(sums)


class KernelSteps:
    """Between its calls, nothing else may change the weights."""

    def __init__(self, network: Network, data: Data, optimiser: Optimiser, batch_size: int) -> None:
        self._data, self._optimiser, self._batch_size = data, optimiser, batch_size
        parameters, n_layers = optimiser.parameters, len(network.kinds)
        flat, sizes, starts = parameters.flat, parameters.sizes, parameters.starts
        columns = sizes[:-1], sizes[1:], network.kinds, starts[:n_layers], starts[n_layers:-1]
        transposed = Parameters(sizes, flat.dtype)
        for coef, copy in zip(parameters.coefs[1:], transposed.coefs[1:], strict=True):
            copy.reshape(coef.T.shape)[:] = coef.T
        gradient = aligned_zeros(flat.shape, flat.dtype)
        layers = np.array(columns, np.int64).T.copy()
        self._net = Net(layers, flat, gradient, optimiser.moments, transposed.flat)

        width = padded_width(max(sizes[1:]), flat.itemsize)
        outputs, errors = aligned_zeros((2, n_layers, batch_size, width), flat.dtype)
        self._signals = Signals(
            outputs,
            errors,
            outputs.reshape(n_layers, -1),
            errors.reshape(n_layers, -1),
            np.arange(batch_size, dtype=np.uint64) * np.uint64(width),
            np.arange(max(sizes), dtype=np.uint64),
            np.zeros((team.count_parts(batch_size), len(flat) - parameters.n_weights), flat.dtype),
        )
        parts = [(k, i) for k in range(n_layers) for i in range(0, sizes[k], INPUTS_PER_PART)]
        self._weight_parts = np.array(parts[::-1], np.int64)

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        (X, targets, weights), optimiser, size = self._data, self._optimiser, self._batch_size
        examples = Examples(
            X.ravel(), targets, weights, rows, (rows * X.shape[1]).astype(np.uint64)
        )
        rates, n_row_parts = optimiser.next_rates(-(-len(rows) // size)), team.count_parts(size)
        scratch = np.empty((len(self._weight_parts) + n_row_parts, 3))
        sums = np.zeros((len(rates), 3))
        epoch = team.Epoch(float(optimiser.model.alpha), rates, self._weight_parts, scratch, sums)
        board = new_board()
        open_stage(board, n_row_parts)
        shared = examples, self._net, self._signals, optimiser.rule, epoch, board
        n_worthwhile = size * optimiser.parameters.n_weights // PRODUCTS_PER_THREAD
        n_threads = max(min(thread_count(), n_row_parts, n_worthwhile), 1)
        run_team(lambda _: team.train(*shared), board, n_threads)
        return sums


def prepare_steps(
    network: Network, data: Data, optimiser: Optimiser, batch_size: int
) -> BlasSteps | KernelSteps:
    parameters = optimiser.parameters
    is_narrow = max(parameters.sizes[1:]) <= WIDEST_LAYER and parameters.n_weights <= MOST_WEIGHTS
    is_for_kernel = is_narrow and batch_size <= LONGEST_BATCH and not sparse.issparse(data.X)
    return (KernelSteps if is_for_kernel else BlasSteps)(network, data, optimiser, batch_size)
