"""The stages of exact gradient boosting: gradients, a tree for each output, and a line search."""

from typing import Any, NamedTuple

import numpy as np

from fastml._kernels.boosting import leaves as kernels
from fastml._kernels.boosting.sampling import choose_subset
from fastml._kernels.primitives.xorshift import LARGEST_DRAW
from fastml._support.sklearn_compat.boosting import ZEROES_INNER_NODES
from fastml._support.threads import run_tasks
from fastml.ensemble._losses import KINDS, Loss
from fastml.ensemble._weak_trees import WeakTrees, leaves_of
from fastml.tree._nodes import Nodes
from fastml.tree._targets import value_targets

# Below this mean hessian, Newton's step is noise, and a leaf takes none.
FLAT = 1e-150
# On a smaller X a tree is mostly Python, and threads would only wait for each other.
VALUES_WORTH_THREADS = 50_000


def follow_stage(stage: list[Nodes], rate: float, X: Any, raw: np.ndarray) -> None:
    """Add what a tree for each output says about X to the raw scores, (outputs, rows)."""
    for tree, scores in zip(stage, raw, strict=True):
        kernels.take_steps(rate * tree.value[:, 0, 0], leaves_of(tree, X), scores)


class Scores(NamedTuple):
    """Some rows, and the raw scores that the stages so far give them."""

    X: Any  # float32, dense or sparse
    y: np.ndarray
    weights: np.ndarray
    raw: np.ndarray  # (outputs, rows)

    def mean_loss(self, loss: Loss, mask: np.ndarray | None = None) -> float:
        """Return the loss as scikit-learn reports it: for two of them, twice the usual half."""
        weights = self.weights if mask is None else self.weights * mask
        factor = 2 if loss.name in ("squared_error", "binomial") else 1
        return factor * loss.mean(self.y, self.raw, weights if weights.strides[0] else None)


class Descent:
    """Grows stages for the training rows, whose scores it keeps up to date."""

    def __init__(self, rows: Scores, loss: Loss, template: Any, n_stages: int, room: float) -> None:
        self.rows, self.loss = rows, loss
        n_trees, in_threads = n_stages * loss.n_outputs, loss.n_outputs > 1
        self._trees = WeakTrees(template, rows.X, n_trees, room, in_threads)
        self._descents = np.empty_like(rows.raw)

    def draw_bag(self, share: float, random_state: np.random.RandomState) -> np.ndarray:
        """Return a mask of the rows that the next stage learns from."""
        n_rows = len(self.rows.y)
        in_bag = np.empty(n_rows, bool)
        choose_subset(random_state.random_sample(n_rows), max(1, int(share * n_rows)), in_bag)
        return in_bag

    def add_stage(
        self,
        in_bag: np.ndarray | None,
        inlier_share: float,
        rate: float,
        random_state: np.random.RandomState,
    ) -> list[Nodes]:
        """Return a tree for each output. Its leaves hold their steps before the learning rate.

        Huber's loss first moves its limit to cover the residuals of `inlier_share` of the weight.
        """
        _, y, weights, raw = self.rows
        if self.loss.name == "huber":
            limit = Loss("quantile", 1, inlier_share).baseline(np.abs(y - raw[0]), weights)
            self.loss = self.loss._replace(parameter=float(limit[0]))
        self.loss.negative_gradients(y, raw, self._descents)
        if not np.isfinite(self._descents).all():
            raise ValueError("The gradients are not finite. Lower learning_rate, or check init.")
        if in_bag is not None and not (weights := weights * in_bag).any():
            raise ValueError(
                "A stage drew only rows of weight zero. Drop those, or raise subsample."
            )
        seeds = [random_state.randint(LARGEST_DRAW) for _ in self._descents]

        def add_tree(output: int) -> Nodes:
            return self._add_tree(output, weights, rate, seeds[output])

        if self.rows.X.size < VALUES_WORTH_THREADS:
            return [add_tree(output) for output in range(len(seeds))]
        return run_tasks(add_tree, range(len(seeds)))

    def _add_tree(self, output: int, weights: np.ndarray, rate: float, seed: int) -> Nodes:
        descent = self._descents[output : output + 1]
        # A classifier's gradients have no unit. If they are tiny, the node is as good as pure.
        has_units = self.loss.name not in ("binomial", "multinomial", "exponential")
        targets = value_targets("squared_error", descent, weights, has_units)
        tree, leaves = self._trees.grow(targets, seed)
        steps, is_leaf = tree.value.reshape(-1), tree.children[:, 0] < 0
        if self.loss.has_kink:
            steps[is_leaf] = self._best_constants(leaves, weights, is_leaf)
        elif self.loss.name != "squared_error":  # for which the tree's own means are best
            newton = self._newton_steps(output, leaves, weights, tree)
            np.copyto(steps, newton, where=is_leaf | ZEROES_INNER_NODES)
        kernels.take_steps(rate * steps, leaves, self.rows.raw[output])
        return tree

    def _best_constants(
        self, leaves: np.ndarray, weights: np.ndarray, is_leaf: np.ndarray
    ) -> np.ndarray:
        order, spans = np.empty(len(leaves), np.uint32), np.empty((len(is_leaf), 2), np.int64)
        kernels.group_rows(leaves, spans, order)
        rows = self.rows
        return self.loss.best_constants(rows.y, rows.raw[0], weights, order, spans[is_leaf])

    def _newton_steps(
        self, output: int, leaves: np.ndarray, weights: np.ndarray, tree: Nodes
    ) -> np.ndarray:
        sums, descent = np.zeros((len(tree.weight), 2)), self._descents[output]
        kind, n_outputs = KINDS[self.loss.name], self.loss.n_outputs
        kernels.sum_derivatives(kind, output, self.rows.y, descent, weights, leaves, sums)
        slopes, curvatures = sums.T
        if n_outputs > 1:
            slopes *= (n_outputs - 1) / n_outputs  # all classes step at once, and would overshoot
        is_curved = np.abs(curvatures) > FLAT * np.abs(tree.weight)
        return np.divide(slopes, curvatures, out=np.zeros(len(sums)), where=is_curved)
