"""The course of a fit, from checked data to the fitted attributes."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fastml._support.memory import require_memory
from fastml._support.progress import Task
from fastml.ensemble._histogram.bins import Bins
from fastml.ensemble._histogram.boosting import Booster, Rows
from fastml.ensemble._histogram.constraints import read_directions, read_limits, read_rules
from fastml.ensemble._histogram.layout import lay_out
from fastml.ensemble._histogram.stopping import has_stalled, make_judge
from fastml.ensemble._histogram.trees import Trees, join
from fastml.ensemble._histogram.units import choose_units
from fastml.ensemble._histogram.verbose import Commentary
from fastml.ensemble._losses import Loss


class Fit:
    """Adds rounds to a model that has its bins and its baseline, and perhaps some trees."""

    def __init__(
        self, model: Any, train: Rows, validation: Rows | None, commentary: Commentary
    ) -> None:
        self._model, self._commentary = model, commentary
        self._binning, loss = Bins(model._edges, model._n_edges), Loss(*model._objective)
        self._rounds = [Trees(*model._trees)]
        self._scores = {"train": list(model.train_score_), "val": list(model.validation_score_)}
        is_categorical = np.isin(np.arange(model.n_features_in_), list(model._categories))
        directions, limits = read_directions(model, is_categorical), read_limits(model)
        n_rows, n_features = len(train.y), model.n_features_in_
        size = n_rows * (2 * n_features + 16 * loss.n_outputs)
        require_memory(size, "Boosting", "Use fewer rows or classes.")

        bins, raw = self._start(train, "training")
        layout = lay_out(bins, n_rows, self._binning.n_bins, is_categorical, directions)
        units = choose_units(loss, train.y, train.weights)
        rules = read_rules(model, n_rows, directions, units)
        self._booster = Booster(loss, train, raw, layout, rules, limits, units)
        self._judges: dict[str, Callable[[], float]] = {}
        self._validation, self._is_validated = None, validation is not None
        if model.do_early_stopping_:
            seed = model._random_seed
            self._judges["train"] = make_judge(model, loss, train, raw, self.snapshot, seed)
            if validation is not None:
                _, raw = self._validation = self._start(validation, "validation")
                self._judges["val"] = make_judge(model, loss, validation, raw, self.snapshot)

    def run(self, task: Task) -> None:
        """Add rounds until there are `max_iter` or the score stalls, and update the model."""
        model, patience = self._model, int(self._model.n_iter_no_change)
        self._commentary.begin_rounds()
        if model.n_iter_ == 0:
            self._judge()
        for index in range(model.n_iter_, model.max_iter):
            with task.subtask("iteration", snapshot=self.snapshot) as iteration:
                self._add_round(index)
            watched = self._scores["val" if self._is_validated else "train"]
            is_stalled = model.do_early_stopping_ and has_stalled(watched, patience, model.tol)
            if is_stalled or iteration.stop_requested:
                break
        vars(model).update(self.snapshot())
        self._commentary.end_rounds(self._rounds[0])

    def snapshot(self) -> dict[str, Any]:
        """Return the attributes of the model so far that differ from those at the start."""
        self._rounds = [join(self._rounds)]
        return {
            "_trees": tuple(self._rounds[0]),
            "_lazy": {},
            "train_score_": np.array(self._scores["train"]),
            "validation_score_": np.array(self._scores["val"]),
        }

    def _start(self, rows: Rows, purpose: str) -> tuple[np.ndarray, np.ndarray]:
        """Return the bins of some rows, and their raw scores before this fit."""
        with self._commentary.binning(len(rows.y), purpose):
            bins = self._binning.assign(rows.values, rows.chosen)
        raw = self._model._baseline[:, None].repeat(len(rows.y), axis=1)
        if self._rounds[0].n_trees:
            self._rounds[0].add_binned(bins, raw)
        return bins, raw

    def _add_round(self, index: int) -> None:
        self._commentary.begin_round(index)
        trees = self._grow_round((self._model._feature_seed, index))
        self._rounds.append(trees)
        self._commentary.end_round(trees, self._judge())

    def _grow_round(self, seed: tuple[int, int]) -> Trees:
        trees = self._booster.add_round(seed)
        if self._validation:
            trees.add_binned(*self._validation)
        return trees

    def _score(self) -> dict[str, float]:
        return {rows: judge() for rows, judge in self._judges.items()}

    def _judge(self) -> dict[str, float]:
        found = self._score()
        for rows, score in found.items():
            self._scores[rows].append(score)
        return found
