"""Arrays of CuPy, PyTorch and others that are already on the card, as arguments of estimators."""

from typing import Any

import numpy as np
from sklearn.utils.validation import check_array, validate_data

from fastml._support.config import uses_card


def is_on_card(X: Any) -> bool:
    """Without `device="cuda"`, such an array is left to scikit-learn's validation."""
    return uses_card() and hasattr(X, "__cuda_array_interface__")


def readable_arguments(args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, Any]:
    """Let a method read the card's arrays. Targets and weights are copied; X only on demand."""
    if not uses_card():
        return args, kwargs
    return (
        tuple(_readable(value, place == 0) for place, value in enumerate(args)),
        {name: _readable(value, name == "X") for name, value in kwargs.items()},
    )


def validate_on_card(estimator: Any, X: Any, reset: bool = False, least_rows: int = 1) -> Any:
    """Check an array on the card, and give it a float dtype. Kernels check values as they load."""
    X = _readable(X, stays=True)
    if X.ndim != 2 or X.shape[0] < least_rows or X.shape[1] < 1:
        raise ValueError(
            f"{type(estimator).__name__} expects a 2D array with at least {least_rows} sample(s) "
            f"and 1 feature, but X has the shape {X.shape}."
        )
    validate_data(estimator, X, reset=reset, skip_check_array=True)
    return X if X.dtype == np.float32 else X.astype(np.float64)


def on_host(X: Any) -> Any:
    """Copy and check what `validate_on_card` gave, for work that stays on the CPU after all."""
    return check_array(X, order="C", input_name="X") if is_on_card(X) else X


def _readable(value: Any, stays: bool) -> Any:
    if not hasattr(value, "__cuda_array_interface__"):
        return value
    from fastml._cuda.arrays import CardArray

    array = value if isinstance(value, CardArray) else CardArray(value)
    return array if stays else array.__array__()
