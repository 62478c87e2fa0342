"""Parts of a kernel that are compiled only when a run first reaches them.

Idea. A large kernel holds much that one fit never uses, and all of it would add to the first wait.
So such a part becomes a kernel of its own, cached like any other, and is called through a slot
that starts empty. Whoever finds it empty takes the GIL, and has Python load or compile the part
and tell its address. A dynamic linker binds a library's functions in the same lazy way.

Cost. Later calls are indirect and copy their arguments, at seven words for each array.
"""

import functools
import typing
from collections.abc import Callable
from typing import Any

import numba
from numba import types
from numba.core import cgutils
from numba.extending import as_numba_type

from fastml._kernels._jit import Function, compact_kernel
from fastml._kernels.primitives.python_calls import emit_python_call
from fastml._kernels.primitives.simd.vector import Lowering, rule_for

PARTS: dict[Callable[..., Any], Any] = {}


def on_demand(function: Function) -> Function:
    """Like `subroutine`, but compiled when it is first reached. A warm-up job must reach it.

    Callers are compiled before it, so its result must have exactly the annotated type: None,
    bool, int, float or a tuple of those.
    """
    if numba.config.DISABLE_JIT:
        return function
    PARTS[function] = compact_kernel(function)

    @rule_for(function)
    @functools.wraps(function)  # Numba reads the parameters from the rule
    def call(*arguments: Any) -> Lowering:
        return _result_type(function), functools.partial(_emit_call, function, arguments)

    return function


def _result_type(function: Callable[..., Any]) -> Any:
    return as_numba_type(typing.get_type_hints(function)["return"])


def _emit_call(function: Any, given: Any, context: Any, builder: Any, *values: Any) -> Any:
    kinds, result = tuple(map(types.unliteral, given)), _result_type(function)
    slot = cgutils.add_global_variable(builder.module, cgutils.voidptr_t, f"{function.__name__}.at")
    slot.linkage, slot.initializer = "internal", cgutils.voidptr_t(None)
    with cgutils.if_unlikely(builder, cgutils.is_null(builder, builder.load(slot))):
        address = emit_python_call(context, builder, functools.partial(_address, function, kinds))
        builder.store(builder.inttoptr(address, cgutils.voidptr_t), slot)
    convention = context.call_conv
    pointer = convention.get_function_type(result, kinds).as_pointer()
    arguments = list(map(functools.partial(context.cast, builder), values, given, kinds))
    callee = builder.bitcast(builder.load(slot), pointer)
    status, value = convention.call_function(builder, callee, result, kinds, arguments)
    with cgutils.if_unlikely(builder, status.is_error):
        convention.return_status_propagate(builder, status)
    return value


def _address(function: Callable[..., Any], kinds: tuple[Any, ...]) -> int:
    PARTS[function].compile(kinds)
    compiled = PARTS[function].overloads[kinds]
    if types.unliteral(found := compiled.signature.return_type) != _result_type(function):
        raise TypeError(f"{function.__name__} returns {found}, against its annotation.")
    # Of code that came from the cache, the library itself knows only the entry for Python.
    return compiled.library.codegen._engine.get_function_address(compiled.fndesc.llvm_func_name)
