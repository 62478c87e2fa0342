"""A module's classes load on first use."""

import subprocess
import sys

from fastml import ensemble


def test_an_estimator_loads_no_other_familys_kernels():
    program = "import sys; from fastml.ensemble import IsolationForest; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert "fastml._kernels.isolation" in loaded
    assert "fastml._kernels.histogram" not in loaded


def test_each_listed_class_is_ours():
    assert {getattr(ensemble, name).__module__ for name in ensemble.__all__} == {"fastml.ensemble"}
    assert set(ensemble.__all__) <= set(dir(ensemble))
