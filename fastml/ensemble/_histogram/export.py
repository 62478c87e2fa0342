"""The model in scikit-learn's own objects, which SHAP and treelite read. All are copies."""

import itertools
from typing import Any

import numpy as np

from fastml._support.estimator import lazy
from fastml._support.sklearn_compat import histogram as compat
from fastml.ensemble._histogram.trees import Trees


class Exports:
    @lazy
    def _baseline_prediction(self: Any) -> np.ndarray:
        return self._baseline[None].copy()

    @lazy
    def _predictors(self: Any) -> list[list[Any]]:
        trees, width = Trees(*self._trees), self.n_trees_per_iteration_
        nodes, is_split = trees.nodes, trees.nodes["left"] > 0
        is_categorical = nodes["subset"] >= 0
        thresholds = self._binning.upper_edges(nodes["feature"], nodes["bin"])
        places = np.argsort(compat.column_order(self.n_features_in_, self._categories))
        table = compat.build_nodes(
            value=nodes["value"],
            gain=nodes["gain"],
            n_rows=nodes["n_rows"],
            depth=trees.depths(),
            left=nodes["left"],
            feature=places[nodes["feature"]] * is_split,
            threshold=np.where(is_split & ~is_categorical, thresholds, 0),
            last_left_bin=nodes["bin"],
            missing_left=nodes["missing_left"],
            is_categorical=is_categorical,
        )
        predictors = []
        for start, stop in itertools.pairwise(trees.starts):
            lines = nodes["subset"][start:stop][is_categorical[start:stop]]
            predictors.append(compat.build_predictor(table[start:stop], trees.subsets[lines]))
        return [predictors[first : first + width] for first in range(0, len(predictors), width)]

    @lazy
    def _bin_mapper(self: Any) -> Any:
        edges = np.split(self._edges.copy(), np.cumsum(self._n_edges[:-1], dtype=np.intp))
        return compat.build_bin_mapper(edges, self._categories)

    @lazy
    def _preprocessor(self: Any) -> Any:
        return compat.build_preprocessor(self.is_categorical_, self._categories)
