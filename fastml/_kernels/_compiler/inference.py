"""Type inference that works each question out once.

Numba tries every template of an operator each time it meets it: in each round of inference, and
again when it lowers. Here the answers are kept under the types' codes, which are quick to hash.
"""

import contextlib
import functools
import types as python_types
from collections.abc import Iterator
from typing import Any

from numba import types
from numba.core import typeinfer, typing
from numba.core.compiler import Flags
from numba.core.errors import NumbaWarning, WarningsFixer  # type: ignore[attr-defined]
from numba.core.registry import cpu_target
from numba.core.targetconfig import ConfigStack

from fastml._kernels._compiler.shortcuts import find_shortcut

_signatures: dict[Any, Any] = {}
_attributes: dict[Any, Any] = {}


class _Function(types.Function):
    """Lowering asks a function's type for signatures directly, so that must remember too."""

    def get_call_type(self, context: Any, args: Any, kws: Any) -> Any:
        return _resolve(context, self, args, kws, functools.partial(super().get_call_type, context))


@functools.cache
def _remembering(function: Any) -> _Function:
    return _Function(function.templates)


def _resolve(context: Any, function: Any, args: Any, kws: Any, ask_numba: Any) -> Any:
    if kws or not all(isinstance(argument, types.Type) for argument in args):
        return ask_numba(args, kws)
    key = (getattr(function, "_code", function), *(argument._code for argument in args))
    if (signature := _signatures.get(key)) is None:
        owner = (function.this,) if isinstance(function, types.BoundFunction) else ()
        if shortcut := find_shortcut(context, function, (*owner, *args)):
            plain = map(types.unliteral, args)
            signature = typing.signature(shortcut[0], *plain, recvr=owner[0] if owner else None)
        else:
            signature = ask_numba(args, kws)
        _signatures[key] = signature
    return signature


class TypingContext(typing.Context):
    def refresh(self) -> None:
        """Take in what is new, without importing all of Numba's modules again."""
        cpu_target.typing_context.install_registry(typing.templates.builtin_registry)

    def _lookup_global(self, value: Any) -> Any:
        found = super()._lookup_global(value)
        return _remembering(found) if type(found) is types.Function else found

    def resolve_value_type(self, value: Any) -> Any:
        if isinstance(value, python_types.FunctionType | python_types.BuiltinFunctionType):
            return self._lookup_global(value) or super().resolve_value_type(value)
        return super().resolve_value_type(value)

    def resolve_function_type(self, function: Any, args: Any, kws: Any) -> Any:
        ask_numba = functools.partial(super().resolve_function_type, function)
        return _resolve(self, function, args, kws, ask_numba)

    def resolve_getattr(self, owner: Any, attribute: str) -> Any:
        if isinstance(owner, types.Module) or not isinstance(owner, types.Type):
            return super().resolve_getattr(owner, attribute)
        if (key := (owner._code, attribute)) not in _attributes:
            _attributes[key] = super().resolve_getattr(owner, attribute)
        return _attributes[key]


class _Warnings(WarningsFixer):
    """Numba saves and restores the warning filters around each step, only to add line numbers."""

    @contextlib.contextmanager
    def catch_warnings(self, filename: Any = None, lineno: Any = None) -> Iterator[None]:
        yield


def infer_types(state: Any) -> None:
    """Give the compiler's state the type of each variable, of each call and of the result."""
    # Numba compiles a callee anew for each set of its callers' flags, so show it only one.
    flags = Flags()
    flags.nrt, flags.error_model, flags.forceinline = False, "numpy", True
    code, context = state.func_ir, state.typingctx
    inferer = typeinfer.TypeInferer(context, code, _Warnings(NumbaWarning))
    frame = context.callstack.register(state.targetctx.target, inferer, code.func_id, state.args)
    with ConfigStack().enter(flags), frame:
        for index, (name, argument) in enumerate(zip(code.arg_names, state.args, strict=True)):
            inferer.seed_argument(name, index, argument)
        inferer.build_constraint()
        inferer.propagate()
        state.typemap, state.return_type, state.calltypes = inferer.unify()
