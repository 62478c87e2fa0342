"""Letting a whole import line change: names that we lack resolve to scikit-learn's own."""

import importlib
from collections.abc import Callable
from typing import Any


def forward_to_sklearn(module: str) -> Callable[[str], Any]:
    """Return the `__getattr__` of the module `fastml.x`, which looks in `sklearn.x`."""
    mirrored = importlib.import_module(module.replace("fastml", "sklearn", 1))

    def find(name: str) -> Any:
        if name not in mirrored.__all__:
            raise AttributeError(f"module {module!r} has no attribute {name!r}")
        return getattr(mirrored, name)

    return find
