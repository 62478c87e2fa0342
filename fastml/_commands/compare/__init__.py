"""`fastml.compare`. It is imported with the package, so what is slow to import waits for a call."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fastml._commands.compare.duel import Comparison


def compare(estimator: Any, X: Any, y: Any = None) -> "Comparison":
    """Time a model beside scikit-learn's on your data, and print how closely the answers agree.

    A time covers the fit and the model's main query, and excludes compiling. Classifiers and
    regressors are asked about a fifth of the rows, which they were not fitted on.

    Parameters
    ----------
    estimator : an estimator, pipeline or search, of scikit-learn's classes or fastml's
        Only its parameters are used; it is not changed. Each part that has no `random_state`
        gets 0 on both sides.
    X, y : what the estimator's `fit` takes

    Returns
    -------
    Comparison
        With the fields `estimator`, `data`, `sklearn_seconds`, `fastml_seconds`, `speedup`,
        `agreement` (1 is perfect), `measure` (what `agreement` measures), `runs_on` and `steps`
        (the times of each step of a pipeline, or of a search's best estimator).
    """
    from fastml._commands.compare.duel import duel
    from fastml._commands.compare.table import print_table
    from fastml._commands.progress import progress_bar

    with progress_bar() as bar:
        task = bar.add_task("", total=None)
        result = duel(estimator, X, y, lambda stage: bar.update(task, description=stage))
    print_table([result])
    return result
