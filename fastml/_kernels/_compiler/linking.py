"""Putting a kernel's LLVM code together from its helpers'."""

from typing import Any

import llvmlite.binding as llvm
from numba.core import cgutils, config
from numba.core.codegen import JITCodeLibrary


class _Library(JITCodeLibrary):
    def add_ir_module(self, module: Any) -> None:
        """Parse and simplify a function. It is verified later, with the whole kernel."""
        parsed = llvm.parse_assembly(cgutils.normalize_ir_text(str(module)))
        for function in parsed.functions:
            if not function.is_declaration:  # Numba sets up all of LLVM's passes for those too
                passes, builder = self._codegen._function_pass_manager()
                passes.run(function, builder)
        self._final_module.link_in(parsed)


class Fragment(_Library):
    """A helper's own code. It only ever runs as part of a kernel.

    Numba would link into it all that it calls, then optimise and emit that, for each helper.
    """

    def finalize(self) -> None:
        self._finalized = True


class KernelLibrary(_Library):
    """A kernel, with each helper that it reaches linked in once."""

    _linking_libraries: list[Any]

    def finalize(self) -> None:
        reached = list(dict.fromkeys(self._linking_libraries))
        for library in reached:  # which grows meanwhile
            if isinstance(library, Fragment):
                reached += [
                    callee
                    for callee in dict.fromkeys(library._linking_libraries)
                    if callee not in reached
                ]
        own = {function.name for function in self.get_defined_functions()}
        for library in reached:
            if isinstance(library, Fragment):
                self._final_module.link_in(library._final_module, preserve=True)
        for function in self.get_defined_functions():
            if function.name not in own and function.linkage == llvm.Linkage.external:
                function.linkage = "linkonce_odr"  # so it is dropped once it is inlined
        self._linking_libraries = [other for other in reached if not isinstance(other, Fragment)]
        self._final_module.verify()
        super().finalize()


class CompactLibrary(KernelLibrary):
    """A kernel whose loops LLVM neither unrolls nor vectorises of its own accord."""

    def _optimize_final_module(self) -> None:
        inlining, builder = self._codegen._module_pass_manager(opt=0, cost="cheap")
        inlining.run(self._final_module, builder)
        tuning = llvm.create_pipeline_tuning_options(int(config.OPT))
        tuning.loop_unrolling = tuning.loop_interleaving = False
        tuning.loop_vectorization = tuning.slp_vectorization = False
        builder = llvm.create_pass_builder(self._codegen._tm, tuning)
        builder.getModulePassManager().run(self._final_module, builder)
