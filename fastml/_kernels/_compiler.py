"""Numba's compiler, less the work that kernels have no use for, which shortens a first fit."""

import contextlib
import gc
from collections.abc import Callable, Iterator
from typing import Any

from numba.core import typed_passes, untyped_passes
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import CompilerBase, Flags
from numba.core.compiler_lock import global_compiler_lock
from numba.core.compiler_machinery import PassManager, register_pass
from numba.core.targetconfig import ConfigStack


@register_pass(mutates_CFG=True, analysis_only=False)
class _InferTypes(typed_passes.NopythonTypeInference):
    """Numba compiles a callee anew for each set of its callers' flags, so show it only one."""

    _name = "fastml_type_inference"

    def run_pass(self, state: Any) -> bool:
        flags = Flags()
        flags.nrt, flags.error_model, flags.forceinline = False, "numpy", True
        with ConfigStack().enter(flags):
            return super().run_pass(state)


# Left out are the passes for closures, `with`, generators and array expressions, and the one that
# frees each variable after its last use: without a memory manager there is nothing to free.
_PASSES = (
    untyped_passes.TranslateByteCode,
    untyped_passes.FixupArgs,
    untyped_passes.IRProcessing,
    untyped_passes.RewriteSemanticConstants,
    untyped_passes.DeadBranchPrune,
    untyped_passes.GenericRewrites,
    untyped_passes.ReconstructSSA,
    _InferTypes,
    typed_passes.PreLowerStripPhis,
    typed_passes.NativeLowering,
    typed_passes.NoPythonBackend,
)


class KernelCompiler(CompilerBase):
    def define_pipelines(self) -> list[PassManager]:
        pipeline = PassManager("fastml")
        for step in _PASSES:
            pipeline.add_pass(step)
        pipeline.finalize()
        return [pipeline]


class _Fragment(JITCodeLibrary):
    """Code that only ever runs as part of a kernel, which is optimised and emitted as a whole.

    Numba would do both for each helper too, which takes a fifth of the time to compile a tree.
    """

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout
        for function in module.functions:
            if not function.is_declaration:  # Numba sets up all of LLVM's passes for those too
                passes, builder = self._codegen._function_pass_manager()
                passes.run(function, builder)

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class HelperCompiler(KernelCompiler):
    def compile_extra(self, function: Callable[..., Any]) -> Any:
        context = self.state.targetctx
        self.state.library = _Fragment(context.codegen(), function.__qualname__)
        self.state.flags.no_compile = True
        # Numba files compiled functions under their entry points, so it needs a stand-in:
        # any built-in function that equals no other.
        compiled = super().compile_extra(function)._replace(entry_point=[].append)
        context.insert_user_function(compiled.entry_point, compiled.fndesc, [compiled.library])
        return compiled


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
