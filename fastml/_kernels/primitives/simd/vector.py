"""The vector type and its operators.

A vector is a fixed number of *lanes* of one dtype, held in registers. It may be wider than a
register: LLVM then spreads it over several, which is how kernels unroll. The operators
`+ - * / & | ^ ~ << >>`, `abs` and comparisons work lane by lane, and `v[i]` reads one lane. A
scalar operand is cast to the vector's dtype, so `v * 0.5` stays float32. A comparison gives a
*mask*, a vector of booleans.

Each operation exists twice: as NumPy code, which runs under NUMBA_DISABLE_JIT=1 and says what
it means, and as a *rule* that maps argument types to a result type and a function that emits
the LLVM instructions.
"""

import functools
import operator
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

Vector: TypeAlias = Any
# (result type, emit(context, builder, *values)), or None if the rule does not fit the types.
Lowering: TypeAlias = tuple[Any, Callable[..., Any]] | None


class Lanes(np.ndarray):
    """A vector in plain Python: an array whose `+=` makes a new value, as a register's does."""

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        options.pop("out", None)
        operands = [np.asarray(value).astype(self.dtype, copy=False) for value in inputs]
        result = getattr(ufunc, method)(*operands, **options)
        return result.view(Lanes) if np.ndim(result) else result


class VectorType(types.Type):
    """A vector in compiled code."""

    def __init__(self, dtype: Any, width: int) -> None:
        self.dtype, self.width = dtype, width
        super().__init__(f"Vector({dtype} x {width})")

    @property
    def kind(self) -> str:
        """NumPy's letter for the dtype: f, i, u or b."""
        return np.dtype(self.dtype.name).kind


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: VectorType) -> None:
        lane = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(lane, vector.width))


def rule_for(function: Callable[..., Any], *patterns: tuple[Any, ...]) -> Callable[..., Any]:
    """Register a rule as the compiled form of `function`, for arguments of the given classes."""

    def register(rule: Callable[..., Lowering]) -> Callable[..., Lowering]:
        @functools.wraps(rule)
        def result_type(*arguments: Any, **named: Any) -> Any:
            lowering = rule(*arguments, **named)
            return lowering and lowering[0]

        def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            lowering = rule(*signature.args)
            assert lowering is not None
            result = lowering[1](context, builder, *values)
            return context.get_dummy_value() if lowering[0] is types.none else result

        type_callable(function)(lambda context: result_type)
        for pattern in patterns or [(types.VarArg(types.Any),)]:
            lower_builtin(function, *pattern)(lower)
        return rule

    return register


def common_type(*operands: Any) -> VectorType | None:
    """Return the one vector type among operands that are otherwise scalars, if there is one."""
    others = {kind for kind in operands if not isinstance(kind, types.Number | types.Boolean)}
    vector = others.pop() if len(others) == 1 else None
    return vector if isinstance(vector, VectorType) else None


def broadcast(context: Any, builder: Any, value: Any, source: Any, vector: VectorType) -> Any:
    """Emit `value` as a vector, repeating it in every lane if it is a scalar."""
    if isinstance(source, VectorType):
        return value
    blank = ir.Constant(context.get_value_type(vector), ir.Undefined)
    lane = context.cast(builder, value, source, vector.dtype)
    first = builder.insert_element(blank, lane, ir.IntType(32)(0))
    return shuffle(builder, first, [0] * vector.width)


def shuffle(builder: Any, value: Any, lanes: list[int]) -> Any:
    """Emit the vector made of the given lanes of `value`."""
    order = ir.Constant(ir.VectorType(ir.IntType(32), len(lanes)), lanes)
    return builder.shuffle_vector(value, value, order)


def call_llvm(builder: Any, name: str, result: Any, *values: Any) -> Any:
    """Emit a call to the LLVM intrinsic `name`, in its variant for the type `result`."""
    lane = getattr(result, "element", result)
    suffix = lane.intrinsic_name if lane is result else f"v{result.count}{lane.intrinsic_name}"
    declared = ir.FunctionType(result, [value.type for value in values])
    function = cgutils.get_or_insert_function(builder.module, declared, f"llvm.{name}.{suffix}")
    return builder.call(function, values)


def compare(builder: Any, kind: str, symbol: str, left: Any, right: Any) -> Any:
    """Emit a comparison. As in NumPy, NaN makes all of them false except `!=`."""
    if kind == "f":
        emit = builder.fcmp_unordered if symbol == "!=" else builder.fcmp_ordered
    else:
        emit = builder.icmp_signed if kind == "i" else builder.icmp_unsigned
    return emit(symbol, left, right)


def lanewise(
    operands: tuple[Any, ...], emit: Callable[..., Any], kinds: str = "fiub", mask: bool = False
) -> Lowering:
    """Make a rule that broadcasts scalars, then calls `emit(builder, kind, *vectors)`."""
    vector = common_type(*operands)
    if vector is None or vector.kind not in kinds:
        return None

    def broadcast_and_emit(context: Any, builder: Any, *values: Any) -> Any:
        pairs = zip(values, operands, strict=True)
        return emit(builder, vector.kind, *(broadcast(context, builder, *p, vector) for p in pairs))

    return VectorType(types.boolean, vector.width) if mask else vector, broadcast_and_emit


_BINARY = [
    (VectorType, VectorType),
    *((VectorType, scalar) for scalar in (types.Number, types.Boolean)),
    *((scalar, VectorType) for scalar in (types.Number, types.Boolean)),
]


def _arithmetic(name: str, **instructions: str) -> None:
    def emit(builder: Any, kind: str, left: Any, right: Any) -> Any:
        return getattr(builder, instructions[kind])(left, right)

    for function in getattr(operator, f"__{name}__"), getattr(operator, f"__i{name}__"):
        rule_for(function, *_BINARY)(lambda a, b: lanewise((a, b), emit, "".join(instructions)))


def _comparison(name: str, symbol: str) -> None:
    def emit(builder: Any, kind: str, left: Any, right: Any) -> Any:
        return compare(builder, kind, symbol, left, right)

    rule_for(getattr(operator, name), *_BINARY)(lambda a, b: lanewise((a, b), emit, mask=True))


_arithmetic("add", f="fadd", i="add", u="add")
_arithmetic("sub", f="fsub", i="sub", u="sub")
_arithmetic("mul", f="fmul", i="mul", u="mul")
_arithmetic("truediv", f="fdiv")
_arithmetic("and", i="and_", u="and_", b="and_")
_arithmetic("or", i="or_", u="or_", b="or_")
_arithmetic("xor", i="xor", u="xor", b="xor")
_arithmetic("lshift", i="shl", u="shl")
_arithmetic("rshift", i="ashr", u="lshr")
for _name, _symbol in {
    "lt": "<",
    "le": "<=",
    "gt": ">",
    "ge": ">=",
    "eq": "==",
    "ne": "!=",
}.items():
    _comparison(_name, _symbol)


@rule_for(operator.neg, (VectorType,))
def _negate(vector: Any) -> Lowering:
    return lanewise((vector,), lambda b, kind, v: b.fneg(v) if kind == "f" else b.neg(v), "fi")


@rule_for(operator.invert, (VectorType,))
def _invert(vector: Any) -> Lowering:
    return lanewise((vector,), lambda builder, kind, v: builder.not_(v), "iub")


@rule_for(abs, (VectorType,))
def _absolute(vector: Any) -> Lowering:
    return lanewise((vector,), lambda builder, kind, v: call_llvm(builder, "fabs", v.type, v), "f")


@rule_for(operator.getitem, (VectorType, types.Integer))
def _lane(vector: Any, index: Any) -> Lowering:
    if not (isinstance(vector, VectorType) and isinstance(index, types.Integer)):
        return None
    return vector.dtype, lambda context, builder, v, i: builder.extract_element(v, i)
