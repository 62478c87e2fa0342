"""How arguments reach compiled code: from Python into a kernel, and from there into helpers."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils, imputils, pythonapi


class WholeArguments(tuple[Any, ...]):
    """The argument types of a helper, which takes each array and tuple as one LLVM value.

    Numba would take them apart at each call and rebuild them in the callee: hundreds of
    instructions, which inlining only removes again. This is also the packer that Numba asks for.
    """

    argument_types: list[Any]

    def as_arguments(self, builder: Any, values: Any) -> Any:
        return values

    from_arguments = as_arguments

    def assign_names(self, values: Any, names: Any) -> None:
        pass


def call_of(description: Any, function: ir.Function, library: Any) -> Callable[..., Any]:
    """Return what emits a call of a helper. It tests for an exception only if there can be one."""
    exits = [block.terminator for block in function.blocks if isinstance(block.terminator, ir.Ret)]
    if any(getattr(exit_.return_value, "constant", None) != 0 for exit_ in exits):
        return imputils.user_function(description, [library])

    def call(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        callee = context.declare_function(builder.module, description)
        with builder.goto_entry_block():
            result = builder.alloca(callee.args[0].type.pointee)
        packed = context.get_arg_packer(description.argtypes).as_arguments(builder, values)
        builder.call(callee, [result, callee.args[1].type(ir.Undefined), *packed])
        return context.get_returned_value(builder, description.restype, builder.load(result))

    call.libs = (library,)  # type: ignore[attr-defined]
    return call


class Unboxer(pythonapi.PythonAPI):
    """Reads arrays and tuples without testing their types, which the dispatcher has just done."""

    def to_native_value(self, kind: Any, source: Any) -> Any:
        if isinstance(kind, types.Array):
            with self.builder.goto_entry_block():
                fields = self.builder.alloca(self.context.get_value_type(kind))
            self.numba_array_adaptor(source, self.builder.bitcast(fields, self.voidptr))
            return pythonapi.NativeValue(self.builder.load(fields))
        if not (isinstance(kind, types.BaseTuple) and _is_borrowed(kind)):
            return super().to_native_value(kind, source)
        values, failed = [], cgutils.false_bit
        for position, member in enumerate(kind):
            native = self.to_native_value(member, self.tuple_getitem(source, position))
            values.append(native.value)
            failed = self.builder.or_(failed, native.is_error)
        return pythonapi.NativeValue(self.context.make_tuple(self.builder, kind, values), failed)


def _is_borrowed(kind: Any) -> bool:
    """Tell whether reading a value of this type leaves nothing to release after the call."""
    if isinstance(kind, types.BaseTuple):
        return all(map(_is_borrowed, kind))
    return isinstance(kind, types.Array | types.Number | types.Boolean | types.NoneType)
