"""Indexing that keeps an array's fields in registers.

Numba copies them all to the stack for each use, which LLVM must parse and then undo.
"""

import operator
from collections.abc import Callable
from typing import Any

from numba import types
from numba.core import cgutils
from numba.np import arrayobj

_FIELDS = ("meminfo", "parent", "nitems", "itemsize", "data", "shape", "strides")


class ArrayFields:
    """Stands in for Numba's array structure. A field is extracted when it is first read."""

    def __init__(self, context: Any, builder: Any, array: Any, value: Any) -> None:
        self._context, self._builder, self._fe_type, self._value = context, builder, array, value
        self._datamodel = context.data_model_manager[array]

    def __getattr__(self, field: str) -> Any:
        return self._builder.extract_value(self._value, _FIELDS.index(field))

    def __setattr__(self, field: str, value: Any) -> None:
        object.__setattr__(self, field, value)

    def retyped(self, array: Any) -> "ArrayFields":
        """Return the same fields as an array of another type, whose differences are to be set."""
        return ArrayFields(self._context, self._builder, array, self._value)

    def _getvalue(self) -> Any:
        value = self._datamodel.get_value_type()(None)
        for position, field in enumerate(_FIELDS):
            value = self._builder.insert_value(value, getattr(self, field), position)
        return value


def find_array_operation(function: Any, arguments: tuple[Any, ...]) -> Callable[..., Any] | None:
    """Return the implementation of `len` or of basic indexing, if the call is one of them."""
    if not (arguments and type(array := arguments[0]) is types.Array and array.ndim):
        return None
    if function is len:
        return _length
    if function not in (operator.getitem, operator.setitem):
        return None
    kinds = _members(arguments[1])
    n_integers = sum(isinstance(kind, types.Integer) for kind in kinds)
    if function is operator.setitem:
        return _set_item if n_integers == len(kinds) == array.ndim else None
    is_basic = all(isinstance(kind, types.Integer | types.SliceType) for kind in kinds)
    return _get_item if is_basic else None


def get_field(context: Any, builder: Any, array: Any, value: Any, attribute: str) -> Any:
    """Emit `array.shape` or `array.size`."""
    fields = ArrayFields(context, builder, array, value)
    return fields.shape if attribute == "shape" else fields.nitems


def _members(index: Any) -> tuple[Any, ...]:
    return tuple(index) if isinstance(index, types.BaseTuple) else (index,)


def _length(context: Any, builder: Any, signature: Any, values: Any, loc: Any) -> Any:
    return builder.extract_value(values[0], [_FIELDS.index("shape"), 0])


def _locate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    array, index = signature.args[:2]
    is_tuple = isinstance(index, types.BaseTuple)
    indices = cgutils.unpack_tuple(builder, values[1], len(index)) if is_tuple else [values[1]]
    fields = ArrayFields(context, builder, array, values[0])
    return arrayobj.basic_indexing(
        context, builder, array, fields, _members(index), indices, context.enable_boundscheck
    )


def _get_item(context: Any, builder: Any, signature: Any, values: Any, loc: Any) -> Any:
    data, shape, strides = _locate(context, builder, signature, values)
    if not shape:
        return arrayobj.load_item(context, builder, signature.args[0], data)
    view = ArrayFields(context, builder, signature.return_type, values[0])
    return arrayobj.populate_array(
        view, data, shape, strides, view.itemsize, view.meminfo, view.parent
    )._getvalue()


def _set_item(context: Any, builder: Any, signature: Any, values: Any, loc: Any) -> None:
    array, _, item = signature.args
    data = _locate(context, builder, signature, values)[0]
    value = context.cast(builder, values[2], item, array.dtype)
    arrayobj.store_item(context, builder, array, value, data)
