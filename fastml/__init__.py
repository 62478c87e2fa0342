"""scikit-learn's classical estimators on Numba kernels: the same model, much sooner."""

from fastml._support.config import config_context, set_config
from fastml._support.fallback import FallbackWarning

__version__ = "0.1.0"
__all__ = ["FallbackWarning", "config_context", "set_config"]
