"""Each family's hot kernel computes in the full width of the CPU that it is compiled for."""

import importlib
import platform
import re

import llvmlite.binding as llvm
import numba
import pytest

from fastml._kernels.primitives.machine import REGISTER_BYTES
from tests.samples import blobs, fit_and_answer, make

# The kernel, then an estimator and a shape of data that reach it.
HOT_KERNELS = {
    "tree.grower.grow": ("DecisionTreeClassifier", 90, 4),
    "neighbors.tree_search.search_tree": ("NearestNeighbors", 1200, 3),
    "neighbors.shortlist.shortlist": ("NearestNeighbors", 3000, 64),
    "density.summation.log_sums": ("KernelDensity", 90, 4),
    "isolation.sweep.sweep_dense": ("IsolationForest", 2000, 4),
    "cluster.nearest._assign": ("KMeans", 3000, 64),
    "mixture.distances.full_distances": ("GaussianMixture", 90, 4),
    "mixture.scatter.add_scatter": ("GaussianMixture", 90, 4),
    "covariance.concentration.concentrate": ("MinCovDet", 90, 4),
    "manifold.team.take_steps": ("TSNE", 90, 4),
}
X86_REGISTER = {64: "zmm", 32: "ymm", 16: "xmm"}[REGISTER_BYTES]
X86_ARITHMETIC = (
    rf"\bv?(fn?madd\d*p[sd]|(mul|sub|cmp\w*)p[sd]|pdp\w+|pmadd\w+|pcmp\w+)\s.*%{X86_REGISTER}"
)
NEON_ARITHMETIC = r"\b(fmla|fmul|fsub|fcm\w+|cm\w+|[su]?mlal?2?)\s+v\d+\.(4s|2d)"

pytestmark = pytest.mark.skipif(bool(numba.config.DISABLE_JIT), reason="nothing is compiled")


def assembly(path, triple, cpu, features):
    """Translate the optimised LLVM code of the kernel's variants, which the cache keeps too."""
    name, n_rows, n_features = HOT_KERNELS[path]
    fit_and_answer(make(name), *blobs(n_rows, n_features))
    module, _, function = path.rpartition(".")
    kernel = getattr(importlib.import_module(f"fastml._kernels.{module}"), function)
    compiled = next(iter(kernel.overloads.values()))
    text = str(compiled.library._get_module_for_linking())
    # A team's wait is emitted for x86 alone.
    code = llvm.parse_assembly(re.sub(r".*@llvm\.x86\.sse2\.pause.*", "", text))
    target = llvm.Target.from_triple(triple).create_target_machine(cpu, features)
    code.triple, code.data_layout = triple, str(target.target_data)
    return target.emit_assembly(code)


@pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="not x86")
@pytest.mark.parametrize("path", HOT_KERNELS)
def test_vectorised_on_x86(path):
    target = numba.core.registry.cpu_target.target_context.codegen().magic_tuple()
    assert re.search(X86_ARITHMETIC, assembly(path, *target))


@pytest.mark.skipif(REGISTER_BYTES != 16, reason="run with NUMBA_CPU_NAME=generic")
@pytest.mark.parametrize("path", HOT_KERNELS)
def test_the_generic_path_translates_to_neon(path):
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    assert re.search(NEON_ARITHMETIC, assembly(path, "aarch64-linux-gnu", "generic", "+neon"))
