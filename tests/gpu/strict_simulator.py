"""Makes numba-cuda's simulator fail where a card would go wrong.

As it comes, it runs blocks one after another on zeroed memory, and hides most races. Here
- new memory holds NaN or a huge integer, and no index may be negative;
- no two threads may touch one place, unless both only read it, both use atomics on it, or they
  are in one block and a barrier lies between them;
- all threads of a block must pass equally many barriers, and a block is whole warps.

Barriers also wait, where the simulator's poll, which makes it several times quicker.
"""

import threading

import numpy as np
from numba import cuda
from numba.cuda.simulator import kernel as simulator
from numba.cuda.simulator import kernelapi
from numba.cuda.simulator.cudadrv import devicearray

READ, WRITE, ATOMIC = "read", "write", "atomic"
PATIENCE = 60  # seconds
# By address, the accesses of the running launch that a later one could race with.
_seen = {}


def install(monkeypatch):
    monkeypatch.setattr(simulator.FakeCUDAKernel, "__call__", _call)
    monkeypatch.setattr(cuda, "device_array", lambda *a: devicearray.FakeCUDAArray(_dirty(*a)))
    monkeypatch.setattr(cuda, "as_cuda_array", lambda owner: owner.simulated, raising=False)


def _dirty(shape, dtype):
    kind = np.dtype(dtype).kind
    return np.full(shape, np.nan if kind == "f" else kind == "b" or np.iinfo(dtype).max, dtype)


class _Watched:
    """An array in global or shared memory."""

    def __init__(self, values, addresses=None):
        self._values, self.shape, self.dtype = values, values.shape, values.dtype
        if addresses is None:
            offsets = np.tensordot(values.strides, np.indices(values.shape), 1)
            addresses = values.ctypes.data + offsets
        self._addresses = addresses

    def __len__(self):
        return len(self._values)

    @property
    def flat(self):
        return _Watched(self._values.ravel(), self._addresses.ravel())

    def __getitem__(self, index):
        if np.ndim(address := self._addresses[_checked(index)]):
            return _Watched(self._values[index], address)
        _touch(address, READ)
        return self._values[index]

    def __setitem__(self, index, value):
        _touch(self._addresses[_checked(index)], WRITE)
        self._values[index] = value

    def raise_to(self, index, value):
        _touch(self._addresses[index], ATOMIC)
        self._values[index] = max(self._values[index], value)


def _checked(index):
    assert min(index) >= 0 if type(index) is tuple else index >= 0, (
        f"The index {index} is negative."
    )
    return index


def _touch(address, how):
    me = threading.current_thread()
    mine = me.block, me.n_barriers, me.number
    accesses = _seen.setdefault(address, {})
    for other, others in list(accesses.items()):
        if how == WRITE or other != how:
            for block, n_barriers, number in list(others.values()):
                is_ordered = block == me.block and (number == me.number or n_barriers < mine[1])
                assert is_ordered, f"A {how} by {mine} races with a {other} by thread {number}."
    accesses.setdefault(how, {})[me.block, me.number] = mine


class _Device:
    """What a kernel sees as `cuda`."""

    def __init__(self, block_size):
        self.blockDim = kernelapi.Dim3(block_size, 1, 1)
        self.local = type("local", (), {"array": staticmethod(_dirty)})
        self.atomic = type("atomic", (), {"max": staticmethod(_Watched.raise_to)})
        self.shared = self
        self.tiles = {}

    @property
    def threadIdx(self):
        return kernelapi.Dim3(threading.current_thread().number, 0, 0)

    def grid(self, _):
        me = threading.current_thread()
        return me.block * self.blockDim.x + me.number

    def array(self, shape, dtype, alignment):
        """No kernel has more than one shared array."""
        block = threading.current_thread().block
        if block not in self.tiles:
            self.tiles.setdefault(block, _Watched(_dirty(shape, dtype)))
        return self.tiles[block]

    def syncthreads(self):
        me = threading.current_thread()
        me.barrier.wait(PATIENCE)
        me.n_barriers += 1


def _watched(argument):
    if isinstance(argument, tuple):
        return type(argument)(*map(_watched, argument))
    return _Watched(argument._ary) if hasattr(argument, "_ary") else argument


def _call(kernel, *arguments):
    if kernel._device:
        with kernelapi.swapped_cuda_module(kernel.fn, threading.current_thread().device):
            return kernel.fn(*arguments)
    (n_blocks, *_), (block_size, *_) = kernel.grid_dim, kernel.block_dim
    assert block_size % 32 == 0
    device, arguments = _Device(block_size), [*map(_watched, arguments)]
    _seen.clear()
    with kernelapi.swapped_cuda_module(kernel.fn, device):
        for block in range(n_blocks):
            _run_block(kernel.fn, arguments, device, block)
    return None


def _run_block(function, arguments, device, block):
    barrier, errors = threading.Barrier(device.blockDim.x), []

    def run():
        try:
            with np.errstate(all="ignore"):
                function(*arguments)
        except Exception as error:
            errors.append(error)
            barrier.abort()

    threads = [threading.Thread(target=run) for _ in range(barrier.parties)]
    for number, thread in enumerate(threads):
        vars(thread).update(
            block=block, number=number, n_barriers=0, barrier=barrier, device=device
        )
        thread.start()
    for thread in threads:
        thread.join()
    if errors:
        raise errors[0]
