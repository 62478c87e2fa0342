"""Finding an estimator's counterpart in the other library, and the state to give it."""

import importlib
from typing import Any

from sklearn.compose import ColumnTransformer
from sklearn.pipeline import FeatureUnion, Pipeline

from fastml._convert.copying import Finished, Recipe, copy_replacing
from fastml._convert.translation import Translation, Uncovered
from fastml._support.catalog import CATALOG
from fastml._support.estimator import KernelEstimator, lazy
from fastml._support.extras import own_settings
from fastml._support.sklearn_compat import fitted as compat

# The module that translates each family, with its estimators. All others need no translation.
FAMILIES = {
    "trees": "DecisionTreeClassifier DecisionTreeRegressor ExtraTreeClassifier ExtraTreeRegressor",
    "forests": "RandomForestClassifier RandomForestRegressor ExtraTreesClassifier "
    "ExtraTreesRegressor",
    "isolation": "IsolationForest",
    "boosting": "AdaBoostClassifier AdaBoostRegressor GradientBoostingClassifier "
    "GradientBoostingRegressor",
    "histogram": "HistGradientBoostingClassifier HistGradientBoostingRegressor",
    "neighbors": "NearestNeighbors KNeighborsClassifier KNeighborsRegressor LocalOutlierFactor "
    "KernelDensity",
    "svm": "SVC OneClassSVM",
    "stochastic": "SGDClassifier MLPClassifier MLPRegressor",
    "projections": "KMeans NMF LinearDiscriminantAnalysis",
}
FAMILY_OF = {name: family for family, names in FAMILIES.items() for name in names.split()}


def recipe_for_sklearn(model: Any) -> Recipe | None:
    if not isinstance(model, KernelEstimator):
        for step in _steps_that_must_transform(model):
            _require_plain_transform(step)
        return None
    kind, ours = _mirrored_class(type(model)), _scratch_copy(model)
    vars(ours).update(_translation(kind).restate(ours))
    theirs = kind(**(parameters := _parameters_for_sklearn(ours)))
    given = {*vars(theirs), *model._extra_parameters}
    if model._fallback_cause:
        del ours._fallback_cause, ours._lazy
        vars(theirs).update(vars(ours))
    else:
        vars(theirs).update(_common_state(ours))
        if _is_fitted(ours):
            _translation(kind).export(ours, theirs)
    compat.drop_unsupported_callbacks(theirs)
    return Recipe(kind, parameters, _state_beyond(theirs, given))


def recipe_for_fastml(model: Any) -> Recipe | None:
    entry = CATALOG.get(type(model).__name__)
    if entry is None or entry.load("sklearn") is not type(model):
        return None
    kind, parameters = entry.load(), model.get_params(deep=False)
    ours = kind(**parameters)
    given, theirs = set(vars(ours)), _scratch_copy(model)
    for name, value in _common_state(theirs).items():
        if not isinstance(getattr(kind, name, None), lazy | property):
            vars(ours)[name] = value
    if not _is_fitted(theirs):
        return Recipe(kind, parameters, _state_beyond(ours, given))
    try:
        if cause := ours._find_fallback_cause(None):
            raise Uncovered(cause)
        ours._lazy = {}
        _translation(kind).adopt(theirs, ours)
    except Uncovered as uncovered:
        # scikit-learn's code goes on running this model, so its members stay its own too.
        plain = copy_replacing(_state_beyond(theirs, {*given, "_lazy"}), lambda part: None)
        state = {name: Finished(value) for name, value in plain.items()}
        return Recipe(kind, parameters, state | {"_fallback_cause": str(uncovered)})
    return Recipe(kind, parameters, _state_beyond(ours, given) | {"_lazy": {}})


def sklearn_code(code: Any) -> Any:
    """Return what stands for a class or function in a model that must load without fastml."""
    if isinstance(code, type) and issubclass(code, KernelEstimator):
        return _mirrored_class(code)
    module = getattr(code, "__module__", None) or ""
    if module.split(".")[0] != "fastml":
        return code
    if (original := compat.METRICS.get(code.__name__)) is None:
        raise TypeError(f"The model refers to fastml's {code.__name__}, which scikit-learn lacks.")
    return original


def _steps_that_must_transform(model: Any) -> list[Any]:
    if isinstance(model, Pipeline):
        return [step for _, step in model.steps[:-1]]
    if isinstance(model, FeatureUnion):
        return [step for _, step in model.transformer_list]
    if isinstance(model, ColumnTransformer):
        return [step for _, step, _ in model.transformers]
    return []


def _require_plain_transform(step: Any) -> None:
    if isinstance(step, Pipeline):
        _require_plain_transform(step[-1])
    elif isinstance(step, KernelEstimator) and hasattr(step, "transform"):
        kind = _mirrored_class(type(step))
        if not hasattr(kind, "transform"):
            raise TypeError(
                f"The model needs {kind.__name__}.transform, which scikit-learn lacks, "
                "so it cannot be converted."
            )


def _mirrored_class(kind: type[KernelEstimator]) -> type:
    mirrored, name = kind._mirrored(), kind.__name__
    if not kind.__module__.startswith("fastml."):
        raise TypeError(
            f"{name} is a subclass of a fastml estimator, so it cannot load without fastml."
        )
    if mirrored.__name__ != name:
        raise TypeError(f"scikit-learn has no {name}, so it cannot be converted.")
    return mirrored


def _parameters_for_sklearn(model: Any) -> dict[str, Any]:
    parameters, kind = model.get_params(deep=False), type(model)
    if settings := own_settings(model):
        raise ValueError(
            f"scikit-learn's {kind.__name__} has no {settings}, so this one cannot be converted."
        )
    return {name: parameters[name] for name in parameters if name not in kind._extra_parameters}


def _scratch_copy(model: Any) -> Any:
    """Return a shallow copy, on which attributes can be built without a trace in the model."""
    copy = object.__new__(type(model))
    vars(copy).update(vars(model), _lazy={})
    return copy


def _common_state(model: Any) -> dict[str, Any]:
    """Return the attributes that mean the same in both libraries."""
    state = vars(model)
    return {name: state[name] for name in state if name[0] != "_" or name in compat.COMMON_NAMES}


def _state_beyond(model: Any, given: set[str]) -> dict[str, Any]:
    return {name: value for name, value in vars(model).items() if name not in given}


def _is_fitted(model: Any) -> bool:
    return any(name.endswith("_") and not name.startswith("__") for name in vars(model))


def _translation(kind: type) -> Translation:
    if (family := FAMILY_OF.get(kind.__name__)) is None:
        return Translation()
    return importlib.import_module(f"fastml._convert.{family}").translation_of(kind)
