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


def load_on_first_use(module: str, homes: dict[str, str]) -> Callable[[str], Any]:
    """Like `forward_to_sklearn`, but first look for a class of ours in its submodule.

    A program then pays to import only the kernels of the estimators that it uses.
    """
    forward = forward_to_sklearn(module)

    def find(name: str) -> Any:
        if name not in homes:
            return forward(name)
        return getattr(importlib.import_module(f"{module}.{homes[name]}"), name)

    return find
