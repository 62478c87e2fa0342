"""Built-in functions that Numba compiles from Python for each signature, emitted in place.

A shortcut maps argument types to the result type and a function that emits the instructions, or
to None where Numba must do the job. Results and their types are exactly Numba's.
"""

import functools
import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from numba import types
from numba.core import cgutils

from fastml._kernels._compiler.arrays import ArrayFields

# (result type, emit(context, builder, *values))
Shortcut: TypeAlias = tuple[Any, Callable[..., Any]] | None
_Real = types.Integer | types.Float


def find_shortcut(typing: Any, function: Any, arguments: tuple[Any, ...]) -> Shortcut:
    """Look up a call. The arguments of a method start with its object."""
    rule = _RULES.get(getattr(function, "typing_key", None))
    return rule(typing, *map(types.unliteral, arguments)) if rule else None


def _extreme(beats: Any, typing: Any, *operands: Any) -> Shortcut:
    if len(operands) < 2 or not all(isinstance(operand, _Real) for operand in operands):
        return None

    def emit(context: Any, builder: Any, *values: Any) -> Any:
        from numba.cpython.builtins import do_minmax  # a warm start has no need of this module

        return do_minmax(context, builder, operands, values, beats)

    return typing.unify_types(*operands), emit


def _int(typing: Any, *operands: Any) -> Shortcut:
    if len(operands) != 1 or not isinstance(source := operands[0], _Real | types.Boolean):
        return None
    result = source if isinstance(source, types.Integer) else types.intp
    return result, lambda context, builder, value: context.cast(builder, value, source, result)


def _view_scalar(typing: Any, scalar: Any, kind: Any) -> Shortcut:
    result = getattr(kind, "dtype", None)
    if not isinstance(result, _Real) or result.bitwidth != scalar.bitwidth:
        return None
    return result, lambda context, b, value, _: b.bitcast(value, context.get_value_type(result))


def _view_array(typing: Any, array: Any, kind: Any) -> Shortcut:
    old, new = array.dtype, getattr(kind, "dtype", None)
    if not (isinstance(old, _Real) and isinstance(new, _Real) and array.ndim):
        return None
    parts = old.bitwidth // new.bitwidth
    if parts != 1 and not (parts and array.layout == "C"):
        return None
    result = array.copy(dtype=new)

    def emit(context: Any, builder: Any, value: Any, _: Any) -> Any:
        source, last = ArrayFields(context, builder, array, value), array.ndim - 1
        view = source.retyped(result)
        view.data = builder.bitcast(source.data, context.get_data_type(new).as_pointer())
        if parts > 1:
            length = builder.mul(builder.extract_value(source.shape, last), cgutils.intp_t(parts))
            view.shape = builder.insert_value(source.shape, length, last)
            view.nitems = builder.mul(source.nitems, cgutils.intp_t(parts))
            view.itemsize = cgutils.intp_t(new.bitwidth // 8)
            view.strides = builder.insert_value(source.strides, view.itemsize, last)
        return view._getvalue()

    return result, emit


_RULES: dict[Any, Callable[..., Shortcut]] = {
    min: functools.partial(_extreme, operator.lt),
    max: functools.partial(_extreme, operator.gt),
    int: _int,
    (types.Float, "view"): _view_scalar,
    (types.Integer, "view"): _view_scalar,
    "array.view": _view_array,
}
