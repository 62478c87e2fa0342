"""What a fit prints, in scikit-learn's format."""

import contextlib
import time
from collections.abc import Iterator
from typing import Any

import numpy as np

from fastml.ensemble._histogram.trees import Trees


class Commentary:
    def __init__(self, model: Any) -> None:
        self._model, self._started = model, time.perf_counter()
        self._round_started = self._started

    @contextlib.contextmanager
    def binning(self, n_rows: int, purpose: str) -> Iterator[None]:
        gigabytes, started = 8e-9 * n_rows * self._model.n_features_in_, time.perf_counter()
        self._say(1, f"Binning {gigabytes:.3f} GB of {purpose} data: ", end="")
        yield
        self._say(1, f"{time.perf_counter() - started:.3f} s")

    def begin_rounds(self) -> None:
        self._say(1, "Fitting gradient boosted rounds:")

    def begin_round(self, index: int) -> None:
        self._round_started = time.perf_counter()
        self._say(2, f"[{index + 1}/{self._model.max_iter}] ", end="")

    def end_round(self, trees: Trees, scores: dict[str, float]) -> None:
        if self._model.verbose < 2:
            return
        count, n_leaves = trees.n_trees, _count_leaves(trees)
        size = f"{count} trees, {n_leaves} leaves ({n_leaves // count} on avg)"
        parts = [size if count > 1 else f"1 tree, {n_leaves} leaves"]
        parts.append(f"max depth = {trees.depths().max()}")
        name, sign = ("loss", -1) if self._model.scoring == "loss" else ("score", 1)
        parts += [f"{rows} {name}: {sign * score:.5f}" for rows, score in scores.items()]
        self._say(2, f"{', '.join(parts)}, in {time.perf_counter() - self._round_started:.3f}s")

    def end_rounds(self, trees: Trees) -> None:
        seconds, n_leaves = time.perf_counter() - self._started, _count_leaves(trees)
        self._say(1, f"Fit {trees.n_trees} trees in {seconds:.3f} s, ({n_leaves} total leaves)")

    def _say(self, level: int, text: str, end: str = "\n") -> None:
        if self._model.verbose >= level:
            print(text, end=end, flush=True)


def _count_leaves(trees: Trees) -> int:
    return int(np.count_nonzero(trees.nodes["left"] == 0))
