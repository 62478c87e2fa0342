"""Answers of a fitted estimator, as lazy Dask arrays."""

import copy
from typing import Any

import dask.array as da
import dask.dataframe as dd
import numpy as np
from dask.dataframe.utils import make_meta, meta_nonempty
from dask.delayed import Delayed, delayed
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from fastml.dask._blocks import check_table, count_rows, cut
from fastml.dask._tasks import Parcel, call, compute, share


def apply(estimator: Any, X: Any, method: str = "predict") -> Any:
    """Return a fitted estimator's answers for the rows of X, as a lazy Dask array.

    The array holds a copy of the estimator, which travels to each worker once.

    Parameters
    ----------
    estimator : fitted estimator
        Any that follows scikit-learn's interface, such as a pipeline.
    X : Dask array, data frame or series
    method : str, default="predict"
        One that answers for each row on its own, such as "predict_proba" or "transform".

    Returns
    -------
    answers : Dask array
        Its chunks follow those of X. Where the method returns a tuple or a list of arrays, as
        `kneighbors` does, so does this.

    Examples
    --------
    >>> import dask.array as da
    >>> import fastml.dask
    >>> from fastml.neighbors import KNeighborsRegressor
    >>> model = KNeighborsRegressor(1).fit([[0], [10]], [1.5, 2.5])
    >>> fastml.dask.apply(model, da.arange(12, chunks=4)[:, None])[[0, 11]].compute()
    array([1.5, 2.5])
    """
    if not (isinstance(X, da.Array | dd.Series) and X.ndim == 1):
        check_table(X)
    check_is_fitted(estimator)
    if "fit" in method.split("_"):
        raise ValueError(f"{method} would fit each chunk apart. Use fastml.dask.fit first.")
    getattr(estimator, method)
    model, (blocks,) = _snapshot(estimator), cut(X)
    example = _example_answer(model, method, X, blocks.tasks)
    blanks = [part[:0] for part in _parts(example)]
    job = share(_answer, model, method, blanks)
    answers = [call(job, task) for task in blocks.tasks]
    arrays = [
        da.concatenate([
            da.from_delayed(_unpack(answer, place), (n_rows, *blank.shape[1:]), meta=blank)
            for answer, n_rows in zip(answers, blocks.lengths, strict=True)
        ])
        for place, blank in enumerate(blanks)
    ]  # fmt: skip
    return type(example)(arrays) if type(example) in (tuple, list) else arrays[0]


def _snapshot(estimator: Any) -> Any:
    """Return a copy that later fits do not reach, and that leaves the threads to the worker."""
    copies: dict[int, Any] = {}  # of all its parts, also those that `get_params` does not list
    model = copy.deepcopy(estimator, copies)
    for part in copies.values():
        if isinstance(part, BaseEstimator) and vars(part).get("n_jobs"):
            part.n_jobs = 1
    return model


def _example_answer(model: Any, method: str, X: Any, tasks: list[Delayed]) -> Any:
    """Dask needs the answers' dtype and width ahead, so put the question about a made-up row."""
    if isinstance(X, da.Array):
        made_up = np.ones((1, *X.shape[1:]), X.dtype)
        is_sparse = sparse.issparse(da.utils.meta_from_array(X))
        made_up = sparse.csr_array(made_up) if is_sparse else made_up
    else:
        made_up = meta_nonempty(make_meta(X)).iloc[:1]
    try:
        example = getattr(model, method)(made_up)
    except Exception:  # such as for an unknown category. A real row shows whether X is at fault.
        job = share(_first_row)
        rows = (compute(call(job, task))[0] for task in tasks)
        example = getattr(model, method)(next(filter(count_rows, rows), made_up))
    if any(part.shape[:1] != (1,) for part in _parts(example)):
        raise ValueError(f"{type(model).__name__}.{method} does not give an answer for each row.")
    return example


def _first_row(block: Any) -> Any:
    return getattr(block, "iloc", block)[:1]


def _parts(answer: Any) -> list[Any]:
    parts = answer if type(answer) in (tuple, list) else [answer]
    return [part.tocsr() if sparse.issparse(part) else np.asarray(part) for part in parts]


def _answer(block: Any, model: Any, method: str, blanks: list[Any]) -> list[Any]:
    return _parts(getattr(model, method)(block)) if count_rows(block) else blanks


@delayed
def _unpack(answer: Parcel, place: int) -> Any:
    return answer.open()[place]
