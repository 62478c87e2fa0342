"""What makes a subclass of a scikit-learn estimator a fastml estimator.

    class KMeans(KernelEstimator, sklearn.cluster.KMeans):
        _known_parameters = "n_clusters init ..."

        @fits
        def fit(self, X, y=None): ...

        @computes
        def predict(self, X): ...

`KernelEstimator` stands directly before scikit-learn's class, which is where fallbacks go. In an
estimator that scikit-learn lacks, it stands before `BaseEstimator`.
"""

import contextlib
import copyreg
import functools
import inspect
import warnings
from collections.abc import Callable
from typing import Any, ClassVar, Generic, TypeVar, cast

import sklearn
from sklearn.exceptions import InconsistentVersionWarning

from fastml._support import journal
from fastml._support.catalog import MODULES
from fastml._support.config import config_context, thread_count
from fastml._support.device import readable_arguments
from fastml._support.fallback import falling_back
from fastml._support.sklearn_compat import fit_context

Method = TypeVar("Method", bound=Callable[..., Any])
Value = TypeVar("Value")

# The layout of a saved model's arrays. Raise it, and migrate in `__setstate__`, on any change.
MODEL_FORMAT = 1


class KernelEstimator:
    """Fallback, lazily built objects and pickling, for all estimators."""

    # The parameters that the kernels know of. Any other comes from a newer scikit-learn.
    _known_parameters: ClassVar[str] = ""
    # The keyword-only parameters that we add to scikit-learn's, with their defaults.
    _extra_parameters: ClassVar[dict[str, Any]] = {}
    # Why scikit-learn fitted this model, if it did.
    _fallback_cause: str | None = None

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if _is_public(cls):
            # Pickles then hold the public path, which leaves private files free to move.
            cls.__module__ = f"fastml.{MODULES[cls.__name__]}"
        if "_extra_parameters" in vars(cls):
            cls.__init__ = _extended(cls.__init__, cls._extra_parameters)  # type: ignore[method-assign]
            for name, default in cls._extra_parameters.items():
                setattr(cls, name, default)  # for a subclass whose constructor never calls ours

    def _find_fallback_cause(self, X: Any) -> str | None:
        """Say why scikit-learn must do a fit on X, if it must."""
        return self._unknown_parameter() or self._uncovered(X)

    def _uncovered(self, X: Any) -> str | None:
        """Name what the kernels lack for a fit on X, as in "a callable metric"."""
        return None

    @classmethod
    def _mirrored(cls) -> type:
        """Return the scikit-learn class that this one stands in for."""
        return cls.__mro__[cls.__mro__.index(KernelEstimator) + 1]

    def _unknown_parameter(self) -> str | None:
        for name, default in _newer_parameters(self._mirrored(), self._known_parameters).items():
            value = getattr(self, name, default)
            if value is not default and not (type(value) is type(default) and value == default):
                return f"the parameter {name}"
        return None

    def __dir__(self) -> list[str]:
        """List the attributes that exist, as scikit-learn does, but without building any.

        Private lazy ones are left out, as a notebook's display reads all that are listed.
        """
        state = vars(self)
        has_own_fit = "_lazy" in state and not self._fallback_cause

        def exists(name: str) -> bool:
            is_lazy = isinstance(getattr(type(self), name, None), lazy | functools.cached_property)
            if is_lazy and name not in state:
                return has_own_fit and not name.startswith("_")
            return hasattr(self, name)

        with warnings.catch_warnings(action="ignore", category=FutureWarning):
            return list(filter(exists, object.__dir__(self)))

    def __reduce__(self) -> tuple[Any, ...]:
        kind = type(self)
        ours: Any = next((base for base in kind.__mro__ if _is_public(base)), kind)
        if ours is kind:
            return vars(copyreg)["__newobj__"], (kind,), self.__getstate__()
        return ours._new_of_subclass, (vars(kind).get("_rebases", kind),), self.__getstate__()

    @classmethod
    def _new_of_subclass(cls: Any, subclass: Any) -> Any:
        """Begin to load a user's subclass. Pickles hold this method's name, so it must stay.

        If the patch made us its base, then without the patch that is scikit-learn's class.
        """
        return object.__new__(subclass if issubclass(subclass, cls) else _rebased(subclass, cls))

    def __getstate__(self) -> dict[str, Any]:
        state = {**vars(self), "_fastml_format": MODEL_FORMAT}
        if "_lazy" in state:
            state["_lazy"] = {}
        if self._fallback_cause:
            state["_sklearn_version"] = sklearn.__version__
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        if "_fastml_format" not in state and "_lazy" not in state:
            # scikit-learn saved this, and under `patch` the name of its class has led here.
            if type(self).__module__.startswith("fastml."):
                self.__class__ = self._mirrored()
                self.__setstate__(state)
                return
            if any(name.endswith("_") for name in state):
                state["_fallback_cause"] = "a subclass that scikit-learn fitted"
        if (saved_format := state.pop("_fastml_format", MODEL_FORMAT)) > MODEL_FORMAT:
            raise ValueError(
                f"This {type(self).__name__} was saved in model format {saved_format}, and this "
                f"fastml reads formats up to {MODEL_FORMAT}. Upgrade fastml to load it."
            )
        if (version := state.pop("_sklearn_version", sklearn.__version__)) != sklearn.__version__:
            warning = InconsistentVersionWarning(
                estimator_name=type(self).__name__,
                current_sklearn_version=sklearn.__version__,
                original_sklearn_version=version,
            )
            warnings.warn(warning, stacklevel=2)
        vars(self).update(_default_parameters(self._mirrored()) | self._extra_parameters | state)


def _is_public(kind: type) -> bool:
    return kind.__module__.startswith("fastml.") and kind.__name__ in MODULES


@functools.cache
def _rebased(subclass: type, ours: type) -> type:
    """Return a class in which `ours` stands between a user's subclass and scikit-learn's class."""
    names = {"__module__": subclass.__module__, "__doc__": subclass.__doc__, "_rebases": subclass}
    return type(subclass.__name__, (subclass, ours), names)


def _extended(initialise: Method, extras: dict[str, Any]) -> Method:
    """Add parameters to a constructor whose others depend on the installed scikit-learn."""

    def __init__(self: Any, *args: Any, **kwargs: Any) -> None:
        for name, default in extras.items():
            setattr(self, name, kwargs.pop(name, default))
        initialise(self, *args, **kwargs)

    signature, Parameter = inspect.signature(initialise), inspect.Parameter
    added = [Parameter(name, Parameter.KEYWORD_ONLY, default=extras[name]) for name in extras]
    parameters = [*signature.parameters.values(), *added]
    vars(__init__)["__signature__"] = signature.replace(parameters=parameters)
    return cast(Method, __init__)


@functools.cache
def _default_parameters(estimator: type) -> dict[str, Any]:
    return {name: p.default for name, p in inspect.signature(estimator).parameters.items()}


@functools.cache
def _newer_parameters(estimator: type, known: str) -> dict[str, Any]:
    defaults = _default_parameters(estimator)
    return {name: defaults[name] for name in defaults if name not in known.split()}


class lazy(Generic[Value]):
    """An attribute built from the fitted arrays on first use. Refits and pickles drop it."""

    def __init__(self, build: Callable[[Any], Value]) -> None:
        self._build, self._name, self.__doc__ = build, build.__name__, build.__doc__

    def __get__(self, estimator: Any, owner: type) -> Value:
        if estimator is None:
            return cast(Value, self)
        built = vars(estimator).get("_lazy")
        if built is None:
            raise AttributeError(f"{owner.__name__!r} object has no attribute {self._name!r}")
        if self._name not in built:
            built.setdefault(self._name, self._build(estimator))  # racing threads share one
        return built[self._name]


def fits(method: Method) -> Method:
    """Mark a method that fits: check parameters, fall back if need be, and undo it on failure.

    The method must replace fitted arrays, never write into them.
    """

    @fit_context
    @functools.wraps(method)
    def checked(self: KernelEstimator, *args: Any, **kwargs: Any) -> Any:
        args, kwargs = readable_arguments(args, kwargs)
        X = args[0] if args else kwargs.get("X")
        cause = self._find_fallback_cause(X)
        if bool(cause) != bool(self._fallback_cause):
            _forget_fit(self)  # neither implementation can use the other's state
        if cause:
            self._fallback_cause = cause
            return _delegate(self, method.__name__, args, kwargs)
        journal.note(type(self).__name__, method.__name__)
        vars(self)["_lazy"] = {}
        with _thread_limit(self):
            return method(self, *args, **kwargs)

    @functools.wraps(method)
    def all_or_nothing(self: KernelEstimator, *args: Any, **kwargs: Any) -> Any:
        before = dict(vars(self))
        try:
            return checked(self, *args, **kwargs)
        except BaseException:
            self.__dict__ = before
            raise

    return cast(Method, all_or_nothing)


def computes(method: Method) -> Method:
    """Mark a method of a fitted model: honour `n_jobs`, and follow the fit if that fell back."""

    @functools.wraps(method)
    def routed(self: KernelEstimator, *args: Any, **kwargs: Any) -> Any:
        args, kwargs = readable_arguments(args, kwargs)
        if self._fallback_cause:
            return _delegate(self, method.__name__, args, kwargs)
        journal.note(type(self).__name__, method.__name__)
        with _thread_limit(self):
            return method(self, *args, **kwargs)

    return cast(Method, routed)


def _delegate(estimator: Any, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    with falling_back(estimator, name, estimator._fallback_cause):
        return getattr(super(KernelEstimator, estimator), name)(*args, **kwargs)


def _forget_fit(estimator: KernelEstimator) -> None:
    state = vars(estimator)
    for name in list(state):
        if name.endswith("_") or name in ("_lazy", "_fallback_cause"):
            del state[name]


def _thread_limit(estimator: KernelEstimator) -> contextlib.AbstractContextManager[None]:
    n_jobs = getattr(estimator, "n_jobs", None)
    if n_jobs is None:
        return contextlib.nullcontext()
    return config_context(n_threads=thread_count(n_jobs))
