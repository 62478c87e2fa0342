"""The decorators that turn Python into machine code: `kernel`, `helper` and `subroutine`.

All compile on first use and without Numba's memory manager. So compiled code cannot allocate:
its caller passes every buffer. In return, slicing an array or passing it to a helper costs no
atomic reference count, and compiling is quicker. Floating point is strict IEEE: nothing is
reordered or fused unless the source says so, through the `simd` module.

With NUMBA_DISABLE_JIT=1 they leave plain Python, for a debugger to step through.
"""

import functools
import sys
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba import types
from numba.core.registry import CPUDispatcher
from numba.extending import register_jitable

from fastml._kernels._cache import KernelCache
from fastml._kernels._compiler.pipeline import (
    CompactCompiler,
    HelperCompiler,
    KernelCompiler,
    collector_paused,
)

Function = TypeVar("Function", bound=Callable[..., Any])

# NumPy's error model drops the test for a zero divisor, which would block vectorisation.
_OPTIONS = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
HELPER_OPTIONS = {**_OPTIONS, "pipeline_class": HelperCompiler, "forceinline": True}


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It releases the GIL and is cached on disk."""
    return _compile(function, KernelCompiler)


def compact_kernel(function: Function) -> Function:
    """Like `kernel`, but loops stay as written: for large code whose hot loops use `simd`."""
    return _compile(function, CompactCompiler)


def _compile(function: Function, compiler: type[KernelCompiler]) -> Function:
    if numba.config.DISABLE_JIT:
        return np.errstate(all="ignore")(function)  # compiled arithmetic is silent too
    options = {"nopython": True, "nogil": True, **_OPTIONS}
    dispatcher = _Kernel(function, targetoptions=options, pipeline_class=compiler)
    dispatcher._cache = KernelCache(function, before_compiling=explain_wait)
    return cast(Function, dispatcher)


def helper(function: Function) -> Function:
    """Compile a function into the kernels that call it. Called from Python, it stays Python."""
    return register_jitable(**HELPER_OPTIONS)(function)


def subroutine(function: Function) -> Function:
    """Like `helper`, but compiled once and then called: for large or rarely reached code."""
    return register_jitable(**HELPER_OPTIONS | {"forceinline": False})(function)


class _Kernel(CPUDispatcher):
    """A dispatcher that serves read-only arrays with the code compiled for writable ones.

    Numba would compile every mix of the two anew, so a memory-mapped model would miss the cache.
    """

    def compile(self, signature: tuple[Any, ...]) -> Any:
        writable = tuple(map(_as_writable, signature))
        with collector_paused():
            entry_point = super().compile(writable)
        if writable != signature:
            self._insert([argument._code for argument in signature], entry_point, False)
        return entry_point

    # Python maps and unmaps a piece of its stack each time that a call crosses the end of one. The
    # compiler's recursion can do so 100,000 times. One large frame brings room for all of it.
    compile.__code__ = compile.__code__.replace(co_stacksize=2**16)


def _as_writable(argument: Any) -> Any:
    if isinstance(argument, types.Array):
        return argument.copy(readonly=False)
    if isinstance(argument, types.BaseTuple):
        members = [_as_writable(member) for member in argument]
        return types.BaseTuple.from_types(members, getattr(argument, "instance_class", None))
    return argument


@functools.cache
def explain_wait() -> None:
    """Tell a person at a terminal, once, why nothing seems to happen."""
    if sys.stderr is not None and sys.stderr.isatty():
        print(
            "fastml: compiling kernels for this CPU. That takes some seconds and happens once; "
            "`fastml warmup` does it all ahead.",
            file=sys.stderr,
        )
