"""The losses of gradient boosting, exact or on histograms.

Targets, weights and raw scores are C-contiguous float64. Raw scores are (outputs, rows), and
weights may be None. Targets of a classifier are its class numbers.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from fastml._kernels.boosting import losses, quantiles
from fastml._support.threads import run_blocks

KINDS = {
    "squared_error": losses.SQUARED,
    "absolute_error": losses.ABSOLUTE,
    "quantile": losses.QUANTILE,
    "huber": losses.HUBER,
    "binomial": losses.BINOMIAL,
    "multinomial": losses.MULTINOMIAL,
    "exponential": losses.EXPONENTIAL,
    "poisson": losses.POISSON,
    "gamma": losses.GAMMA,
}
SCORES_PER_TASK = 2**16
EPSILON = np.finfo(np.float64).eps
UNWEIGHTED = np.empty(0)


class Loss(NamedTuple):
    """Saved models hold these fields."""

    name: str  # one of KINDS
    n_outputs: int = 1  # raw scores for each row: the classes, for the multinomial loss
    parameter: float = 0.0  # the quantile, or the residual at which Huber's loss turns linear

    @classmethod
    def log_loss(cls, n_classes: int) -> "Loss":
        return cls("multinomial", n_classes) if n_classes > 2 else cls("binomial")

    @property
    def has_kink(self) -> bool:
        """Whether leaves need `best_constants`, as Newton's step is of no use."""
        return self.name in ("absolute_error", "quantile", "huber")

    def baseline(self, y: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
        """Return the best raw scores that are the same for all rows: (outputs,)."""
        if self.has_kink:
            rows, spans = np.arange(len(y), dtype=np.uint32), np.array([[0, len(y)]])
            return self.best_constants(y, np.zeros(len(y)), weights, rows, spans)
        if self.name == "multinomial":
            shares = np.bincount(y.astype(np.intp), weights, self.n_outputs)
            return self.link(shares[None] / shares.sum())[:, 0]
        return self.link(np.average(y, weights=weights, keepdims=True))[:, 0]

    def link(self, predictions: np.ndarray) -> np.ndarray:
        """Turn means or probabilities, (rows,) or else (rows, classes), into raw scores."""
        if self.name == "multinomial":
            logs = np.log(np.clip(predictions.T, EPSILON, 1 - EPSILON, order="C"))
            return logs - logs.mean(axis=0)
        if self.name in ("binomial", "exponential"):
            predictions = special.logit(np.clip(predictions, EPSILON, 1 - EPSILON))
        elif self.name in ("poisson", "gamma"):
            predictions = np.log(predictions)
        return predictions[None] * (0.5 if self.name == "exponential" else 1.0)

    def means(self, raw: np.ndarray) -> np.ndarray:
        """Return a regressor's predictions for raw scores of any shape."""
        return np.exp(raw) if self.name in ("poisson", "gamma") else raw

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        """Return (rows, classes) for raw scores that are (rows, outputs), as users get them."""
        if self.name == "multinomial":
            odds = np.exp(scores - scores.max(axis=1, keepdims=True))
            odds /= odds.sum(axis=1, keepdims=True)  # SciPy's softmax takes 50 µs for one row
            return odds
        slope = 2.0 if self.name == "exponential" else 1.0
        return special.expit(scores * np.array([-slope, slope]))

    def mean(self, y: np.ndarray, raw: np.ndarray, weights: np.ndarray | None) -> float:
        """Return the weighted mean of the rows' losses; NaN, if they have no weight."""
        arguments = *self._formula, y, raw, UNWEIGHTED if weights is None else weights
        parts = run_blocks(lambda *span: losses.total_loss(*arguments, *span), len(y), self._block)
        loss, weight = map(sum, zip(*parts, strict=True))
        return float(loss / weight) if weight else np.nan

    def negative_gradients(self, y: np.ndarray, raw: np.ndarray, out: np.ndarray) -> None:
        """Overwrite `out`, which is like `raw`. Weights play no part."""
        self._differentiate(y, raw, UNWEIGHTED, False, out)

    def gradient_pairs(
        self, y: np.ndarray, raw: np.ndarray, weights: np.ndarray | None, out: np.ndarray
    ) -> None:
        """Overwrite `out`, float32 (outputs, rows, 2), with weighted gradients and hessians."""
        words = out.view(np.float64).reshape(raw.shape)
        self._differentiate(y, raw, UNWEIGHTED if weights is None else weights, True, words)

    def best_constants(
        self,
        y: np.ndarray,
        raw: np.ndarray,
        weights: np.ndarray | None,
        rows: np.ndarray,
        spans: np.ndarray,
    ) -> np.ndarray:
        """For a loss with a kink, return the best step for each group of rows.

        `raw` is (rows,). Group i is `rows[spans[i, 0] : spans[i, 1]]`, of uint32 and int64.
        Without weights, quantiles are interpolated; with weights, even all ones, they are not.
        """
        arguments = *self._formula, y, raw, UNWEIGHTED if weights is None else weights, rows
        steps, sizes = np.empty(len(spans)), spans[:, 1] - spans[:, 0]

        def search(first: int, stop: int) -> None:
            scratch = np.empty((2, sizes[first:stop].max()))
            quantiles.best_constants(*arguments, spans[first:stop], scratch, steps[first:stop])

        run_blocks(search, len(spans), len(spans) * SCORES_PER_TASK // max(len(rows), 1) + 1)
        return steps

    @property
    def _formula(self) -> tuple[int, float]:
        return KINDS[self.name], float(self.parameter)

    @property
    def _block(self) -> int:
        return max(SCORES_PER_TASK // self.n_outputs // 64, 1) * 64

    def _differentiate(
        self, y: np.ndarray, raw: np.ndarray, weights: np.ndarray, as_pairs: bool, out: np.ndarray
    ) -> None:
        arguments = *self._formula, y, raw, weights
        run_blocks(
            lambda *span: losses.differentiate(*arguments, *span, as_pairs, out),  # type: ignore[call-arg]
            len(y),
            self._block,
        )
