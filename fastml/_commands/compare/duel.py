"""Timing one model in both libraries: as a whole, and step by step if it has steps."""

import dataclasses
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from sklearn.base import clone, is_classifier, is_regressor
from sklearn.model_selection import PredefinedSplit, train_test_split
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from fastml._commands.compare.agreement import answer, measure_agreement
from fastml._convert import from_sklearn, to_sklearn
from fastml._convert.copying import copy_replacing
from fastml._support import journal

SECONDS_OF_REPEATS = 0.25
MOST_REPEATS = 5

Data = tuple[Any, Any, Any]  # the rows and targets to fit on, and the queries
Job = Callable[[Any, Any, Any, Any], Any]  # fits a model on such data, and asks it


@dataclasses.dataclass(frozen=True)
class Step:
    name: str
    estimator: str
    runs_on: str
    sklearn_seconds: float
    fastml_seconds: float
    speedup: float


@dataclasses.dataclass(frozen=True)
class Comparison:
    estimator: str
    data: str
    sklearn_seconds: float
    fastml_seconds: float
    speedup: float
    agreement: float
    measure: str
    runs_on: str
    steps: tuple[Step, ...]


class Timed(NamedTuple):
    seconds: float
    result: Any
    model: Any


def duel(estimator: Any, X: Any, y: Any, announce: Callable[[str], object]) -> Comparison:
    """Run the estimator's job in both libraries. `announce` hears of each stage."""
    _check(estimator)
    name, plain = type(estimator).__name__, _seeded(to_sklearn(clone(estimator)))
    data, truth = _hold_out(plain, X, y)

    announce(f"{name}: compiling or loading kernels")
    calls = _rehearse(answer, from_sklearn(plain), data)
    announce(f"{name}: fastml")
    ours = _best_time(answer, from_sklearn(plain), data)
    announce(f"{name}: scikit-learn")
    theirs = _best_time(answer, plain, data)
    announce(f"{name}: step by step")
    chosen = getattr(theirs.model, "best_estimator_", plain)
    steps = () if chosen is plain and not isinstance(plain, Pipeline) else _time_steps(chosen, data)

    names = {call.owner for call in calls}
    agreement, measure = measure_agreement(
        (ours.model, theirs.model), (ours.result, theirs.result), names, X, truth
    )
    shape = " x ".join(f"{size:,}" for size in getattr(X, "shape", None) or [len(X)])
    times = theirs.seconds, ours.seconds, theirs.seconds / ours.seconds
    return Comparison(name, shape, *times, agreement, measure, _route(calls), tuple(steps))


def _time_steps(model: Any, data: Data) -> Iterator[Step]:
    """Time each step alone. Both libraries get what scikit-learn's earlier steps hand on."""
    steps = list(_flattened("", model))
    for number, (name, step) in enumerate(steps, 1):
        job: Job = answer if number == len(steps) else _hand_on
        calls = _rehearse(job, from_sklearn(clone(step)), data)
        theirs = _best_time(job, step, data)
        # A step that fastml leaves alone is the same code twice, so a ratio would show only noise.
        ours = _best_time(job, from_sklearn(clone(step)), data) if calls else theirs
        times = theirs.seconds, ours.seconds, theirs.seconds / ours.seconds
        yield Step(name or "best_estimator_", type(step).__name__, _route(calls), *times)
        data = theirs.result


def _flattened(name: str, model: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(model, Pipeline):
        for inner_name, step in model.steps:
            yield from _flattened(f"{name}__{inner_name}" if name else inner_name, step)
    elif model not in (None, "passthrough"):
        yield name, model


def _hand_on(step: Any, X: Any, y: Any, queries: Any) -> Data:
    """Fit a step that is not the last, and return the data of the next."""
    has_shortcut = hasattr(step, "fit_transform")
    rows = step.fit_transform(X, y) if has_shortcut else step.fit(X, y).transform(X)
    return rows, y, rows if queries is X else step.transform(queries)


def _check(estimator: Any) -> None:
    if isinstance(estimator, type) or not hasattr(estimator, "get_params"):
        raise TypeError(f"fastml.compare takes an instance of an estimator; got {estimator!r}.")
    for name, value in estimator.get_params().items():
        if isinstance(value, Iterator):
            raise TypeError(f"fastml.compare fits more than once, so {name} must be a list.")
        if name.rpartition("__")[2] == "refit" and value is False:
            raise ValueError(f"fastml.compare needs a search's answers, but {name} is False.")


def _parts(model: Any) -> list[Any]:
    """Return the objects that the model holds at any depth, such as a grid's candidates."""
    found: list[Any] = []
    copy_replacing(model, found.append)
    return found


def _seeded(model: Any) -> Any:
    """Give every part that has no seed, shuffled folds included, the seed 0."""
    for part in _parts(model):
        if getattr(part, "__dict__", {}).get("random_state", 0) is None:
            part.random_state = 0
    return model


def _hold_out(model: Any, X: Any, y: Any) -> tuple[Data, Any]:
    """Return the data of the job, and the queries' own targets."""
    supervised = (is_classifier(model) or is_regressor(model)) and y is not None
    # Folds that are given as row numbers refer to all of X.
    folds = (getattr(part, "cv", None) for part in _parts(model))
    has_fixed_folds = any(isinstance(cv, Iterable | PredefinedSplit) for cv in folds)
    if not supervised or get_tags(model).input_tags.pairwise or has_fixed_folds:
        return (X, y, X), None
    rows, queries, targets, truth = train_test_split(X, y, test_size=0.2, random_state=0)
    return (rows, targets, queries), truth


def _rehearse(job: Job, model: Any, data: Data) -> list[journal.Call]:
    """Run the job untimed, which compiles its kernels, and return the calls that reached fastml."""
    with journal.recording() as calls:
        job(clone(model), *data)
    return list(calls)


def _route(calls: list[journal.Call]) -> str:
    if causes := dict.fromkeys(call.fallback_cause for call in calls if call.fallback_cause):
        return f"scikit-learn, for {' and '.join(causes)}"
    return "kernels" if calls else "scikit-learn"


def _best_time(job: Job, model: Any, data: Data) -> Timed:
    times: list[float] = []
    while len(times) < MOST_REPEATS and sum(times) < SECONDS_OF_REPEATS:
        fresh = clone(model)
        start = time.perf_counter()
        result = job(fresh, *data)
        times.append(time.perf_counter() - start)
    return Timed(min(times), result, fresh)
