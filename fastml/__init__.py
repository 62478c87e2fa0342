"""scikit-learn's classical estimators on Numba kernels: the same model, much sooner."""

import importlib
from types import ModuleType

from fastml._commands.compare import compare
from fastml._convert import from_sklearn, to_sklearn
from fastml._patching import patch, unpatch
from fastml._support.catalog import CATALOG as _CATALOG
from fastml._support.config import config_context, get_config, set_config
from fastml._support.fallback import FallbackWarning

__version__ = "0.1.0"
__all__ = [
    "FallbackWarning",
    "compare",
    "config_context",
    "from_sklearn",
    "get_config",
    "patch",
    "set_config",
    "to_sklearn",
    "unpatch",
]


def __getattr__(name: str) -> ModuleType:
    """Import `fastml.tree` and its siblings on first use, as scikit-learn does."""
    if name not in {"dask", "metrics", "plot", *(entry.module for entry in _CATALOG.values())}:
        raise AttributeError(f"module 'fastml' has no attribute {name!r}")
    return importlib.import_module(f"fastml.{name}")
