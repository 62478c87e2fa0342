"""From typed code to LLVM's, with fewer instructions and with each look-up made once."""

import collections
import hashlib
import operator
from collections.abc import Callable
from typing import Any

from numba import types
from numba.core import analysis, cpu, imputils, ir, lowering, typing

from fastml._kernels._compiler.arrays import ArrayFields, find_array_operation, get_field
from fastml._kernels._compiler.calls import Unboxer, WholeArguments
from fastml._kernels._compiler.shortcuts import find_shortcut

_implementations: dict[Any, Callable[..., Any]] = {}
_getters: dict[Any, Callable[..., Any]] = {}


class TargetContext(cpu.CPUContext):
    def refresh(self) -> None:
        """Take in what is new, without importing all of Numba's modules again."""
        self.install_registry(imputils.builtin_registry)
        self.typing_context.refresh()

    def mangler(self, name: str, kinds: Any, *, abi_tags: Any = (), uid: Any = None) -> str:
        """Name a function after a hash of its argument types: spelt out, they take kilobytes."""
        digest = hashlib.sha256(repr((kinds, abi_tags)).encode()).hexdigest()[:16]
        return super().mangler(name, (), abi_tags=[digest], uid=uid)

    def get_arg_packer(self, kinds: Any) -> Any:
        return kinds if isinstance(kinds, WholeArguments) else super().get_arg_packer(kinds)

    def get_python_api(self, builder: Any) -> Unboxer:
        return Unboxer(self, builder)

    def make_array(self, array: Any) -> Callable[..., Any]:
        on_stack = super().make_array(array)

        def make(context: Any, builder: Any, value: Any = None, ref: Any = None) -> Any:
            if value is None:
                return on_stack(context, builder, ref=ref)
            return ArrayFields(context, builder, array, value)

        return make

    def get_getattr(self, owner: Any, attribute: str) -> Any:
        if isinstance(owner, types.Module):
            return super().get_getattr(owner, attribute)
        if isinstance(owner, types.Array) and attribute in ("shape", "size"):
            return get_field
        if (key := (owner._code, attribute)) not in _getters:
            _getters[key] = super().get_getattr(owner, attribute)
        return _getters[key]

    def get_function(self, function: Any, signature: Any, _firstcall: bool = True) -> Any:
        signature = signature.as_function()
        key = (function, *(argument._code for argument in signature.args))
        if key not in _implementations:
            _implementations[key] = self._find(function, signature, _firstcall)
        implementation = _implementations[key]

        def emit(builder: Any, values: Any, loc: Any = None) -> Any:
            self.add_linking_libs(getattr(implementation, "libs", ()))
            return implementation(self, builder, signature, values, loc=loc)

        emit._imp = implementation  # type: ignore[attr-defined]  # as in Numba's wrapper
        return emit

    def _find(self, function: Any, signature: Any, is_first_try: bool) -> Callable[..., Any]:
        if shortcut := find_shortcut(self.typing_context, function, signature.args):
            return lambda context, builder, _, values, loc: shortcut[1](context, builder, *values)
        operation = find_array_operation(getattr(function, "typing_key", None), signature.args)
        if operation:
            return operation
        return super().get_function(function, signature, is_first_try)._imp


class Lower(lowering.Lower):
    def emit_environment_object(self) -> None:
        """Leave it to the code that needs Python objects, which is only a kernel's wrapper."""

    def _find_singly_assigned_variable(self) -> None:
        """Keep off the stack each variable whose one assignment comes before all its uses."""
        assigned = collections.defaultdict(list)
        for label, block in self.blocks.items():
            for assignment in block.find_insts(ir.Assign):
                assigned[assignment.target.name].append(label)
        homes = {name: labels[0] for name, labels in assigned.items() if len(labels) == 1}
        dominators = analysis.compute_cfg_from_blocks(self.func_ir.blocks).dominators()
        for label, names in analysis.compute_use_defs(self.func_ir.blocks).usemap.items():
            for name in names & homes.keys():
                if homes[name] >= label or homes[name] not in dominators.get(label, ()):
                    del homes[name]
        self._singly_assigned_vars = set(homes)
        self._blk_local_varmap: dict[str, Any] = {}

    def lower_inst(self, instruction: Any) -> None:
        if isinstance(instruction, ir.Assign) and not self.context.enable_debuginfo:
            name = instruction.target.name  # Numba would first print it, for a log that is off
            self.storevar(self.lower_assign(self.typeof(name), instruction), name)
        else:
            super().lower_inst(instruction)

    def lower_binop(self, result: Any, expression: Any, function: Any) -> Any:
        """Multiply a constant power out. Numba would compile a loop, and leave that to LLVM."""
        base, exponent = self.typeof(expression.lhs.name), self.typeof(expression.rhs.name)
        power = self.fndesc.calltypes[expression].return_type
        is_constant = isinstance(exponent, types.IntegerLiteral) and exponent.literal_value >= 0
        if function is operator.pow and is_constant and power in (types.int64, *types.real_domain):
            from numba.cpython.numbers import static_power_impl

            signature = typing.signature(power, base, types.Omitted(exponent.literal_value))
            values = [self.loadvar(expression.lhs.name)]
            value = static_power_impl(self.context, self.builder, signature, values)
            return self.context.cast(self.builder, value, power, result)
        return super().lower_binop(result, expression, function)
