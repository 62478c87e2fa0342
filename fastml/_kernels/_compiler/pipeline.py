"""The steps from a Python function to a kernel, or to a helper for kernels to link in."""

import contextlib
import copy
import functools
import gc
from collections.abc import Iterator
from typing import Any

from numba import types
from numba.core import analysis, compiler, funcdesc, interpreter, rewrites, ssa, transforms, typing
from numba.core.compiler_lock import global_compiler_lock
from numba.core.errors import TypingError
from numba.core.ir_utils import build_definitions
from numba.core.registry import cpu_target
from numba.core.targetconfig import ConfigStack
from numba.core.typed_passes import PreLowerStripPhis

from fastml._kernels._compiler.calls import WholeArguments, call_of
from fastml._kernels._compiler.inference import TypingContext, infer_types
from fastml._kernels._compiler.linking import CompactLibrary, Fragment, KernelLibrary
from fastml._kernels._compiler.lowering import Lower, TargetContext


@functools.cache
def _context() -> TargetContext:
    """Return a twin of Numba's context, which shares all that is registered with that."""
    cpu_target.target_context.refresh()
    target, typer = copy.copy(cpu_target.target_context), copy.copy(cpu_target.typing_context)
    target.__class__, typer.__class__ = TargetContext, TypingContext
    target.typing_context, target.cached_internal_func = typer, {}
    return target


def _analyse(state: Any) -> None:
    """Turn the bytecode into typed code.

    Left out are Numba's passes for closures, `with`, generators and array expressions, and those
    that track the lives of variables: without a memory manager there is nothing to free.
    """
    code = state.func_ir = interpreter.Interpreter(state.func_id).interpret(state.bc)
    code.blocks, code.generator_info = transforms.canonicalize_cfg(code.blocks), None
    analysis.rewrite_semantic_constants(code, state.args)
    analysis.dead_branch_prune(code, state.args)
    rewrites.rewrite_registry.apply("before-inference", state)
    code = state.func_ir = ssa.reconstruct_ssa(code)
    code._definitions = build_definitions(code.blocks)
    infer_types(state)
    code = state.func_ir = PreLowerStripPhis()._strip_phi_nodes(code)
    code._definitions = build_definitions(code.blocks)


class _Compiler(compiler.CompilerBase):
    def __init__(self, typing_context: Any, target_context: Any, *details: Any) -> None:
        super().__init__(_context().typing_context, _context(), *details)

    def _compile_core(self) -> Any:
        state = self.state
        with ConfigStack().enter(state.flags.copy()):
            _analyse(state)
            description = funcdesc.PythonFunctionDescriptor.from_specialized_function(
                state.func_ir,
                state.typemap,
                state.return_type,
                state.calltypes,
                mangler=state.targetctx.mangler,
                inline=state.flags.forceinline,
                noalias=False,
                abi_tags=(),
            )
            lower, entry_point = self._emit(state.targetctx, description)
        return compiler.compile_result(
            typing_context=state.typingctx,
            target_context=state.targetctx,
            entry_point=entry_point,
            library=lower.library,
            signature=typing.signature(state.return_type, *state.args),
            objectmode=False,
            lifted=(),
            fndesc=description,
            environment=lower.env,
            reload_init=[],
        )

    def _emit(self, context: Any, description: Any) -> tuple[Lower, Any]:
        raise NotImplementedError

    def _lower(self, library: Any, description: Any) -> Lower:
        context = self.state.targetctx
        with context.push_code_library(library):
            lower = Lower(context, library, description, self.state.func_ir, self.state.metadata)
            lower.lower()
        return lower


class KernelCompiler(_Compiler):
    library_class = KernelLibrary

    def _emit(self, context: Any, description: Any) -> tuple[Lower, Any]:
        if isinstance(description.restype, types.Array):
            raise TypingError("A kernel cannot return an array: Python would not get its view.")
        library = self.library_class(context.codegen(), description.qualname)
        library.enable_object_caching()
        lower = self._lower(library, description)
        with context.push_code_library(library):
            lower.create_cpython_wrapper(release_gil=True)
        entry_point = context.get_executable(library, description, lower.env)
        context.insert_user_function(entry_point, description, [library])
        return lower, entry_point


class CompactCompiler(KernelCompiler):
    library_class = CompactLibrary


class HelperCompiler(_Compiler):
    def _emit(self, context: Any, description: Any) -> tuple[Lower, Any]:
        if description.inline:
            whole = description.argtypes = WholeArguments(description.argtypes)
            whole.argument_types = [context.get_value_type(kind) for kind in whole]
        lower = self._lower(Fragment(context.codegen(), description.qualname), description)
        call = call_of(description, lower.function, lower.library)
        # Numba files compiled functions under their entry points, so it needs a stand-in:
        # any built-in function that equals no other.
        entry_point: Any = [].append
        context.insert_func_defn([(call, entry_point, tuple(description.argtypes))])
        return lower, entry_point


@contextlib.contextmanager
def collector_paused() -> Iterator[None]:
    """Compiling makes so many objects that Python would search all of memory again and again."""
    with global_compiler_lock:
        was_enabled = gc.isenabled()
        gc.disable()
        try:
            yield
        finally:
            if was_enabled:
                gc.enable()
