"""`fastml.compare`. It is imported with the package, so what is slow to import waits for a call."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fastml._commands.duel import Comparison


def compare(estimator: Any, X: Any, y: Any = None) -> "Comparison":
    """Time a model beside scikit-learn's on your data, and print how closely the answers agree.

    A time covers the fit and the model's main query, and excludes compiling. Classifiers and
    regressors are asked about a fifth of the rows, which they were not fitted on.

    Parameters
    ----------
    estimator : a fastml estimator, or its scikit-learn counterpart
        Only its parameters are used; it is not changed. Both sides get `random_state=0` if it
        has none.
    X, y : what the estimator's `fit` takes

    Returns
    -------
    An object with the fields `estimator`, `data`, `sklearn_seconds`, `fastml_seconds`,
    `speedup`, `agreement` (1 is perfect) and `measure` (what `agreement` measures).
    """
    from fastml._commands import duel, report

    with report.progress_bar() as bar:
        task = bar.add_task("", total=None)
        result = duel.duel(estimator, X, y, lambda stage: bar.update(task, description=stage))
    report.print_table([result])
    return result
