"""Early stopping: scoring the model after each round, and deciding when it has stalled."""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.metrics import check_scoring
from sklearn.model_selection import train_test_split
from sklearn.utils import resample

from fastml._support.progress import Snapshot
from fastml._support.sklearn_compat import take
from fastml.ensemble._histogram.boosting import Rows
from fastml.ensemble._losses import Loss

MOST_SCORED_TRAINING_ROWS = 10_000  # scikit-learn's constant


def hold_out(model: Any, rows: Rows, seed: int) -> tuple[Rows, Rows]:
    """Return the training and the validation rows that scikit-learn would draw."""
    train, validation = train_test_split(
        np.arange(len(rows.y)),
        test_size=model.validation_fraction,
        stratify=rows.y if is_classifier(model) else None,
        random_state=seed,
    )
    return rows.take(train), rows.take(validation)


def has_stalled(scores: list[float], patience: int, tolerance: float) -> bool:
    """Tell whether none of the last `patience` scores beats the one before them."""
    if len(scores) <= patience:
        return False
    return not any(score > scores[-patience - 1] + tolerance for score in scores[-patience:])


def make_judge(
    model: Any, loss: Loss, rows: Rows, raw: np.ndarray, snapshot: Snapshot, seed: int | None = None
) -> Callable[[], float]:
    """Return a function that scores `rows` by `raw` as it is then. Higher is better.

    With a `seed`, a scorer sees only a sample of many rows.
    """
    if isinstance(model.scoring, str) and model.scoring == "loss":
        return lambda: -loss.mean(rows.y, raw, rows.weights)

    scorer, some = check_scoring(model, model.scoring), np.arange(len(rows.y))
    if seed is not None and len(some) > MOST_SCORED_TRAINING_ROWS:
        strata = rows.y if is_classifier(model) else None
        options = {"replace": False, "random_state": seed, "stratify": strata}
        some = resample(some, n_samples=MOST_SCORED_TRAINING_ROWS, **options)
        rows = rows.take(some)
    X = rows.given if rows.chosen is None else take(rows.given, rows.chosen)
    y = model.classes_[rows.y.astype(np.intp)] if is_classifier(model) else rows.y
    weighting = {} if rows.weights is None else {"sample_weight": rows.weights}

    def judge() -> float:
        so_far = copy.copy(model)
        vars(so_far).update(snapshot(), _answered=(X, raw.take(some, axis=1)))
        return scorer(so_far, X, y, **weighting)

    return judge
