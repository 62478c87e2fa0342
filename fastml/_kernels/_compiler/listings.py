"""What the compiler makes of a kernel, for people to read."""

import collections
import re
from typing import Any, NamedTuple

import llvmlite.binding as llvm
from numba.core import ir

# An LLVM instruction that computes on vectors, as opposed to one that only moves them.
_VECTOR_ARITHMETIC = re.compile(
    r"= (?:f?(?:add|sub|mul|cmp)|fdiv|shl|[al]shr|(?:tail )?call(?!.*@llvm\.masked))\b"
    r"[^<\n]*<(?!1 )(\d+) x (i(?:8|16|32|64)|float|double)>"
)
_DTYPES = {"float": "float32", "double": "float64"}
# The assembler's directives other than numbers, and the labels of the wrapper's strings.
_NOISE = re.compile(r'^(\t\.(?!long|quad|short|byte|zero)|"?\.const\.).*\n', re.MULTILINE)
_MANGLED_NAME = re.compile(r"_ZN\d+fastml[\w$]+")


class Listings(NamedTuple):
    arguments: dict[str, Any]  # the type of each, and under "return" that of the result
    variables: dict[int, dict[str, Any]]  # for a line of the file, the types of what it assigns
    llvm: str
    assembly: str


def compile_listings(kernel: Any, signature: tuple[Any, ...]) -> Listings:
    """Compile the kernel afresh, since the disk cache keeps neither its types nor its assembly."""
    states = []

    class Watched(kernel._compiler.pipeline_class):
        def _compile_core(self) -> Any:
            states.append(self.state)
            return super()._compile_core()

    uncached = type(kernel)(kernel.py_func, {}, kernel.targetoptions, Watched)
    uncached.compile(signature)
    compiled = uncached.overloads[signature]
    module = llvm.parse_assembly(compiled.library.get_llvm_str())
    # The wrapper only unpacks Python's objects. With this linkage it gives no assembly.
    wrapper = module.get_function(compiled.fndesc.llvm_cpython_wrapper_name)
    wrapper.linkage = "available_externally"
    own = [str(f) for f in module.functions if not f.is_declaration and f.name != wrapper.name]
    assembly = _NOISE.sub("", compiled.codegen._tm.emit_assembly(module))
    texts = (_MANGLED_NAME.sub(_plain_name, text) for text in ("\n".join(own), assembly))
    arguments = dict(zip(states[-1].func_ir.arg_names, signature, strict=True))
    arguments["return"] = compiled.signature.return_type
    return Listings(arguments, _types_by_line(states[-1]), *texts)


def vector_arithmetic(listings: Listings) -> collections.Counter[tuple[int, str]]:
    """Count the LLVM instructions that compute on vectors, by their lanes and dtype."""
    return collections.Counter(
        (int(lanes), _DTYPES.get(lane, lane.replace("i", "int")))
        for lanes, lane in _VECTOR_ARITHMETIC.findall(listings.llvm)
    )


def vector_bits(listings: Listings) -> int:
    """Return the width of the widest registers that the kernel computes in, or 0 without any."""
    register = 512 if "%zmm" in listings.assembly else 256 if "%ymm" in listings.assembly else 128
    widths = [n * int(re.sub(r"\D", "", dtype)) for n, dtype in vector_arithmetic(listings)]
    return min(max(widths, default=0), register)


def _types_by_line(state: Any) -> dict[int, dict[str, Any]]:
    lines: dict[int, dict[str, Any]] = collections.defaultdict(dict)
    for block in state.func_ir.blocks.values():
        for statement in block.find_insts(ir.Assign):
            name, value = statement.target.unversioned_name, statement.value
            is_copy = isinstance(value, ir.Var) and value.unversioned_name == name
            # The compiler's own variables have a $ in their names.
            if name.isidentifier() and not (is_copy or isinstance(value, ir.Arg)):
                lines[statement.loc.line][name] = state.typemap[statement.target.name]
    return lines


def _plain_name(mangled: re.Match[str]) -> str:
    """A mangled name spells each part of a path after its length. Keep the last part."""
    rest, part = mangled[0].removeprefix("_ZN"), ""
    while length := re.match(r"\d+", rest):
        end = length.end() + int(length[0])
        part, rest = rest[length.end() : end], rest[end:]
    return part
