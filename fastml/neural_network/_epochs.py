"""Training on mini-batches: the epochs, their record and the stopping rule."""

import warnings
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import train_test_split

from fastml._support.progress import Task
from fastml._support.validation import is_finite
from fastml.neural_network._backpropagation import Data, reported_share
from fastml.neural_network._network import Network, Parameters
from fastml.neural_network._optimiser import Optimiser
from fastml.neural_network._steps import prepare_steps

DEFAULT_BATCH_SIZE = 200


class Epochs:
    """Trains `parameters` on some rows, and keeps the model's record of losses and scores."""

    def __init__(
        self,
        model: Any,
        parameters: Parameters,
        data: Data,
        rows: np.ndarray,
        generator: np.random.RandomState,
    ) -> None:
        self.model, self.parameters, self.generator = model, parameters, generator
        self.network = Network.of(model, parameters.coefs, parameters.intercepts)
        self.optimiser = Optimiser(model, parameters, model._optimiser_state)
        self.rows, self.held_out = self._hold_out(data, rows)
        self.batch_size = self._choose_batch_size()
        self.take_steps = prepare_steps(self.network, data, self.optimiser, self.batch_size)

    def run(self, is_partial: bool, task: Task) -> None:
        """Run one epoch for `partial_fit`. For `fit`, run until the stopping rule holds."""
        model, flat = self.model, self.parameters.flat
        self._open_record()
        best = flat.copy() if self.held_out else flat
        for epoch in range(1, 2 if is_partial else model.max_iter + 1):
            with task.subtask("epoch", snapshot=self.parameters.snapshot) as step:
                model.n_iter_, model.loss_ = epoch, self._run_epoch()
                model.t_ += len(self.rows)
                model.loss_curve_.append(model.loss_)
                self._say(f"Iteration {epoch}, loss = {model.loss_:.8f}")
                if not self.held_out:
                    self._judge_loss()
                elif self._judge_score(self.held_out):
                    best[:] = flat
                self.optimiser.end_epoch()
            is_hopeless = not (self.held_out or np.isfinite(model.loss_) or is_finite(flat))
            if self._should_stop() or step.stop_requested or is_hopeless:
                break
        else:
            if not is_partial:
                warnings.warn(
                    f"Stochastic Optimizer: Maximum iterations ({model.max_iter}) reached and the "
                    "optimization hasn't converged yet.",
                    ConvergenceWarning,
                    stacklevel=7,
                )
        if self.held_out and model.best_validation_score_ > -np.inf:
            flat[:] = best
        model._optimiser_state = self.optimiser.state

    def _run_epoch(self) -> float:
        """Take a step for each batch, and return their mean objective."""
        if self.model.shuffle:
            self.generator.shuffle(self.rows)
        losses, weights, squares = self.take_steps(self.rows).T
        sizes = np.minimum(np.arange(len(self.rows), 0, -self.batch_size), self.batch_size)
        with np.errstate(all="ignore"):
            objectives = losses * reported_share(self.model) + 0.5 * self.model.alpha * squares
            return float((objectives / weights * sizes).sum() / len(self.rows))

    def _hold_out(self, data: Data, rows: np.ndarray) -> tuple[np.ndarray, Data | None]:
        model = self.model
        if not model.early_stopping:
            return rows, None
        is_binary = is_classifier(model) and model.n_outputs_ == 1
        strata = np.where(data.targets[rows, 0], "True", "False") if is_binary else None
        rows, held = train_test_split(
            rows, test_size=model.validation_fraction, random_state=self.generator, stratify=strata
        )
        if len(held) < 2:
            raise ValueError(
                "The validation set is too small: early stopping needs two held-out rows. Raise "
                "validation_fraction."
            )
        return rows, Data(*(part[held] for part in data))

    def _choose_batch_size(self) -> int:
        if self.model.batch_size == "auto":
            return min(DEFAULT_BATCH_SIZE, len(self.rows))
        if self.model.batch_size > len(self.rows):
            warnings.warn(
                "Got `batch_size` less than 1 or larger than sample size, so each batch holds all "
                f"{len(self.rows)} rows.",
                stacklevel=8,
            )
        return min(int(self.model.batch_size), len(self.rows))

    def _open_record(self) -> None:
        """Go on with the record of earlier fits, in new lists: a failed fit must not alter it."""
        record = vars(self.model)
        record["loss_curve_"] = list(record.get("loss_curve_", ()))
        for name in ("best_loss_", "validation_scores_", "best_validation_score_"):
            record.setdefault(name, None)
        record.setdefault("_no_improvement_count", 0)
        best, worst = (
            ("best_validation_score_", -np.inf) if self.held_out else ("best_loss_", np.inf)
        )
        if record[best] is None:
            record[best] = worst
        if self.held_out:
            record["validation_scores_"] = list(record["validation_scores_"] or ())

    def _judge_loss(self) -> None:
        model = self.model
        self._count(is_stalled=model.loss_ > model.best_loss_ - model.tol)
        model.best_loss_ = min(model.best_loss_, model.loss_)

    def _judge_score(self, held_out: Data) -> bool:
        """Score the held-out rows, and tell whether that is the best score so far."""
        model, outputs = self.model, self.network.outputs(held_out.X)
        score = model._score_outputs(outputs, *held_out[1:]) if is_finite(outputs) else np.nan
        model.validation_scores_.append(score)
        self._say(f"Validation score: {score:f}")
        self._count(is_stalled=score < model.best_validation_score_ + model.tol)
        if is_best := score > model.best_validation_score_:
            model.best_validation_score_ = score
        return is_best

    def _count(self, is_stalled: bool) -> None:
        self.model._no_improvement_count = self.model._no_improvement_count + 1 if is_stalled else 0

    def _should_stop(self) -> bool:
        model = self.model
        if model._no_improvement_count <= model.n_iter_no_change:
            return False
        should_stop, reaction = self.optimiser.react_to_stall()
        self._say(
            f"{'Validation score' if self.held_out else 'Training loss'} did not improve more than "
            f"tol={model.tol:f} for {model.n_iter_no_change} consecutive epochs. {reaction}"
        )
        if not should_stop:
            model._no_improvement_count = 0
        return should_stop

    def _say(self, line: str) -> None:
        if self.model.verbose:
            print(line)
