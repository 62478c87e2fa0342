"""The course of a fit: read and code the columns, grow the tree, and prune it."""

import math
from typing import Any

import numpy as np
from sklearn.utils import check_consistent_length

from fastml._kernels.c45.selection import CHI2, ENTROPY, GAIN_RATIO, Rules
from fastml._kernels.c45.walk import Tree
from fastml._support.categories import Categories
from fastml._support.classes.labels import Labels
from fastml._support.memory import require_memory
from fastml.tree._c45.cases import read_cases
from fastml.tree._c45.coding import code_columns, drop_absent_categories
from fastml.tree._c45.finishing import lay_out, prune_tree
from fastml.tree._c45.growing import grow_tree
from fastml.tree._c45.reading import read_training

CRITERIA = {"gain_ratio": GAIN_RATIO, "entropy": ENTROPY, "chi2": CHI2}


def learn_tree(model: Any, X: Any, labels: Labels, sample_weight: Any) -> tuple[Tree, Categories]:
    """Return the tree that the model's parameters ask for, and the categories that it knows."""
    columns, categories = read_training(model, X)
    check_consistent_length(columns.T, labels.numbers)
    cases, is_kept = read_cases(labels.numbers, sample_weight, model.min_cases)
    if not is_kept.all():
        columns = columns.compress(is_kept, axis=1)
        categories = drop_absent_categories(columns, categories)
    counts = np.bincount(cases["label"], cases["weight"], len(labels.classes))

    n_branches = 1 + max([2, *map(len, categories.values())])
    job = f"Counting {len(counts):,} classes in each of {n_branches - 1:,} branches"
    require_memory(8 * n_branches * len(counts), job, "Use fewer classes or categories.")
    table, lists = code_columns(columns, categories, counts.sum())
    del columns
    nodes = grow_tree(table, _rules(model, counts), cases, lists, counts, n_branches)
    if model.confidence is not None:
        raises = bool(model.subtree_raising)
        nodes = prune_tree(nodes, table, cases, n_branches, model.confidence, raises)

    return lay_out(nodes, table), categories


def _rules(model: Any, counts: np.ndarray) -> Rules:
    return Rules(
        criterion=CRITERIA[model.criterion],
        min_cases=float(model.min_cases),
        max_depth=int(min(model.max_depth or math.inf, 2**62)),
        log_significance=math.log(model.significance),
        n_classes=int(np.count_nonzero(counts)),
    )
