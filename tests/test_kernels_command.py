"""`fastml kernels`."""

import inspect
import re

import numpy as np
import pytest

from fastml._commands.kernels import reach
from fastml._commands.main import main
from fastml._kernels._compiler.listings import compile_listings, vector_arithmetic, vector_bits
from fastml._kernels._jit import _Kernel, compact_kernel, kernel
from fastml._kernels.primitives import simd
from fastml._kernels.primitives.machine import REGISTER_BYTES
from fastml._support.catalog import MODULES
from tests.processes import ROOT, finish, run, start
from tests.samples import blobs, fit_and_answer, make, suited

OWNED = {owner: reach.kernels_of(item) for owner, item in reach.estimators().items()}
KERNELS = {name: found for kernels in OWNED.values() for name, found in kernels.items()}


@pytest.fixture
def output(capsys):
    def command(*arguments):
        main(["kernels", *arguments])
        return capsys.readouterr().out

    return command


def test_every_kernel_in_the_source_belongs_to_an_estimator():
    folder = ROOT / "fastml" / "_kernels"
    written = {
        ".".join([*path.relative_to(folder).with_suffix("").parts, function])
        for path in folder.rglob("*.py")
        if path.parent != folder / "cuda"
        for function in re.findall(
            r"^@(?:kernel|compact_kernel|on_demand)\ndef (\w+)", path.read_text("utf-8"), re.M
        )
    }
    assert KERNELS.keys() == written


@pytest.mark.parametrize("name", MODULES)
def test_an_estimator_lists_each_kernel_that_it_runs(name, monkeypatch):
    called, call = set(), _Kernel.__call__

    def spy(self, *arguments, **named):
        called.add(reach.name_of(self))
        return call(self, *arguments, **named)

    monkeypatch.setattr(_Kernel, "__call__", spy)
    fit_and_answer(make(name), *suited(name, *blobs()))
    assert called
    assert called <= OWNED[name].keys()


def test_an_estimator_lists_no_other_family():
    assert {name.partition(".")[0] for name in OWNED["IsolationForest"]} <= {
        "isolation",
        "primitives",
    }


def test_the_list_has_all_estimators_and_kernels(output):
    words = set(re.findall(r"\w+", output()))
    assert {*MODULES, "silhouette_score", *(k.__name__ for k in KERNELS.values())} <= words


def test_an_estimators_name_gives_its_kernels(output):
    assert re.findall(r"^\S+", output("isolationforest"), re.M) == list(OWNED["IsolationForest"])


@pytest.mark.parametrize("name", ["sweep_dense", "isolation.sweep_dense", "sweep.sweep_dense"])
def test_a_kernels_name_gives_its_source_and_its_helpers(name, output):
    printed, function = output(name), KERNELS["isolation.sweep.sweep_dense"].py_func
    assert inspect.getsource(function) in printed
    assert f"{inspect.getfile(function)}:" in printed
    assert "Used by IsolationForest." in printed
    assert "@helper\ndef _try_split(" in printed


def test_every_listed_name_leads_to_its_kernel(output, monkeypatch):
    monkeypatch.setattr(reach, "estimators", lambda: {"All": list(KERNELS.values())})
    for name, found in KERNELS.items():
        assert inspect.getsource(found.py_func) in output(name)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["grow"], r"kernels are called 'grow'. Name one of:(\n  .*)*\n  tree\.grower\.grow"),
        (["sweep_dens"], "no kernel or estimator is called 'sweep_dens'. Did you mean sweep_dense"),
        (["SVR"], "no kernel or estimator is called 'SVR'"),
        (["svm.sweep_dense"], "no kernel or estimator"),
        (["_try_split"], "is a helper, .*\n  isolation.sweep.sweep_dense"),
        (["KMeans", "--asm"], "--asm needs the name of a kernel"),
        (["--types"], "--types needs the name of a kernel"),
        (["sweep_dense", "--variant", "2"], "--variant goes with"),
        (["sweep_dense", "--asm", "--variant", "0"], "has no variant 0; it has 1"),
    ],
)
def test_a_wrong_request_is_told_why(arguments, cause, output):
    with pytest.raises(SystemExit, match=cause):
        output(*arguments)


def test_the_types_are_those_that_the_estimator_passes(output):
    printed = output("sweep_dense", "--types")
    assert "# X: array(float32, 2d, C)" in printed
    assert "# sweep.splits: array(record, 1d, C)" in printed
    assert re.search(r"has_missing = .*  # has_missing: bool", printed)


def test_each_variant_can_be_chosen(output):
    printed = [output("pool_means", "--types", "--variant", number) for number in "12"]
    dtypes = {re.search(r"# X: array\((\w+)", text)[1] for text in printed}
    assert dtypes == {"float32", "float64"}


def test_the_llvm_code_is_the_kernels_alone(output):
    printed = output("sweep_dense", "--llvm")
    assert re.findall(r"^define .*@(\w+)\(", printed, re.M) == ["sweep_dense"]
    assert f"<{REGISTER_BYTES} x float>" in printed


def test_a_part_that_compiles_on_demand_is_a_kernel_of_its_own(output):
    assert "tree.sorting.sort" in OWNED["DecisionTreeClassifier"]
    assert "# entries: array(" in output("tree.sorting.sort", "--types")


def _sum_of_squares(x):
    total = simd.zeros(x)
    for i in range(0, len(x), simd.lanes(x)):
        total = simd.fma(simd.load(x, i), simd.load(x, i), total)
    return total[0]


def _sum_in_order(x):
    total = 0.0
    for value in x:
        total += value
    return total


def listings_of(compiled):
    compiled(np.ones(64))
    return compile_listings(compiled, compiled.signatures[0])


def test_the_vector_width_is_read_from_the_code():
    vectors = listings_of(kernel(_sum_of_squares))
    assert vector_bits(vectors) == 8 * REGISTER_BYTES
    assert set(vector_arithmetic(vectors)) == {(REGISTER_BYTES // 8, "float64")}
    assert vector_bits(listings_of(compact_kernel(_sum_in_order))) == 0


@pytest.mark.process
def test_the_assembly_is_the_same_on_a_cold_and_a_warm_cache(tmp_path):
    code = "from fastml._commands.main import main; main(['kernels', 'sweep_dense', '--asm'])"
    narrow = {"NUMBA_CACHE_DIR": tmp_path, "NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": None}
    cold = run(code, **narrow)
    assert list(tmp_path.glob("fastml/*sweep_dense*"))
    assert run(code, **narrow) == cold
    assert "Vector width: 128 bits" in cold
    assert "sweep_dense:" in cold
    assert "cpython" not in cold


@pytest.mark.process
def test_the_list_needs_no_gpu_extra_and_survives_a_closed_pipe():
    code = """
        import sys
        from fastml._commands.main import main
        try:
            main(["kernels"])
        finally:
            assert not [name for name in sys.modules if name.startswith("fastml._kernels.cuda")]
    """
    assert "IsolationForest" in finish(start(code))
    process = start(code)
    process.stdout.close()
    assert process.stderr.read() == ""
    process.communicate()
