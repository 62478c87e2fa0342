"""What we add to scikit-learn's classes cannot fall back to them, so it is refused instead."""

import functools
from typing import Any, cast

from fastml._support.estimator import Method, computes
from fastml._support.sklearn_compat.fitted import values_only_we_take


def own_settings(model: Any) -> str:
    """List the model's settings that scikit-learn's class cannot take, as in "max_depth=3"."""
    found = values_only_we_take(model, model._mirrored())
    for name, default in model._extra_parameters.items():
        if (value := getattr(model, name)) != default:
            found[name] = value
    return ", ".join(f"{name}={value!r}" for name, value in found.items())


class NeedsKernelsForExtras:
    """A first base, for a class with parameters or values that scikit-learn's lacks."""

    def _find_fallback_cause(self, X: Any) -> str | None:
        cause = super()._find_fallback_cause(X)  # type: ignore[misc]
        if cause and (settings := own_settings(self)):
            raise ValueError(
                f"{settings} cannot be combined with {cause}. That needs scikit-learn's "
                f"{type(self).__name__}, which has no such setting."
            )
        return cause


def computes_extra(method: Method) -> Method:
    """Like `computes`, for a method that scikit-learn's class lacks."""
    routed = computes(method)

    @functools.wraps(method)
    def checked(self: Any, *args: Any, **kwargs: Any) -> Any:
        if self._fallback_cause:
            raise ValueError(
                f"{method.__name__} needs a model that fastml fitted. scikit-learn fitted this "
                f"one, because of {self._fallback_cause}."
            )
        return routed(self, *args, **kwargs)

    return cast(Method, checked)
