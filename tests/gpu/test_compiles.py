"""Every kernel compiles for an H100 and fits its limits. This needs the extra, but no card."""

import functools
import importlib
import re
import subprocess
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest
from numba import config

from tests.gpu.signatures import SIGNATURES
from tests.processes import ROOT

pytest.importorskip("numba_cuda", reason="the extra cuda is not installed")
if config.ENABLE_CUDASIM:
    pytest.skip("the simulator has no compiler", allow_module_level=True)

from cuda.pathfinder import find_nvidia_binary_utility
from numba import cuda
from numba.cuda.np.numpy_support import from_dtype

from fastml._cuda.card import BLOCK

H100 = SimpleNamespace(compute_capability=(9, 0))
VARIANTS = [(name, line) for name, lines in SIGNATURES.items() for line in lines]
# What the tiled pass keeps in local memory on purpose, and what CUDA's sine needs.
LOCAL_BYTES = {"find_nearest": 256, "label_rows": 256, "measure_centres": 256, "sum_bumps": 304}


def types_of(line, module):
    found = []
    for name, fields, code, axes, layout in re.findall(
        r"(\w+)\((.*?)\)|(\w\d)(?:\[(\d)(\w?)\])?", line
    ):
        if name:
            found.append(
                cuda.types.BaseTuple.from_types(types_of(fields, module), getattr(module, name))
            )
        else:
            scalar = from_dtype(np.dtype(code))
            found.append(cuda.types.Array(scalar, int(axes), layout or "C") if axes else scalar)
    return tuple(found)


@functools.cache
def ptx_of(name, line):
    file, function = name.split(".")
    module = importlib.import_module(f"fastml._kernels.cuda.{file}")
    kernel = getattr(module, function).py_func
    # For a device function, numba-cuda asks the card instead of heeding `cc`.
    with mock.patch("numba.cuda.dispatcher.get_current_device", return_value=H100):
        return cuda.compile_ptx(kernel, types_of(line, module), cc=H100.compute_capability)[0]


def test_the_table_has_every_kernel():
    written = {
        f"{path.stem}.{function}"
        for path in ROOT.glob("fastml/_kernels/cuda/*.py")
        for function in re.findall(r"^@cuda.jit\ndef (\w+)", path.read_text("utf-8"), re.M)
    }
    assert written == SIGNATURES.keys()


@pytest.mark.parametrize(("name", "line"), VARIANTS)
def test_a_kernel_fits_the_card(name, line, tmp_path):
    (source := tmp_path / "kernel.ptx").write_text(ptx := ptx_of(name, line))
    command = [find_nvidia_binary_utility("ptxas"), "-v", "-arch=sm_90", source]
    report = subprocess.run(
        command, cwd=tmp_path, capture_output=True, text=True, check=True
    ).stderr

    def most(what):
        return max(map(int, re.findall(rf"(\d+) {what}", report)), default=0)

    assert 0 < most("registers") * BLOCK * 3 <= 2**16  # three blocks to a multiprocessor
    assert most("bytes smem") <= 16 * 1024
    assert most("bytes spill") == 0
    assert most("bytes stack frame") <= LOCAL_BYTES.get(name.split(".")[1], 0)
    assert not re.search(r"\b(atom|red)\.\S*\.f(32|64)", ptx)  # their order would vary


@pytest.mark.parametrize(("name", "line"), [v for v in VARIANTS if v[0].startswith("tsne")])
def test_tsne_never_slips_into_float64(name, line):
    assert ".f64" not in ptx_of(name, line)


def test_neighbors_are_screened_in_float32_and_measured_without_fusing():
    name = "neighbors.find_nearest"
    ptx = ptx_of(name, SIGNATURES[name][0])
    assert ptx.count("fma.rn.f32") >= 32
    assert "mul.rn.f64" in ptx
    assert ptx.count("fma.rn.f64") <= 1  # in the screen's limit
    assert "sqrt.rn.f64" in ptx
    assert ".ftz" not in ptx
