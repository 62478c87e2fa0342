"""A C4.5 tree, drawn from left to right so that each of many branches has a line for its name."""

import math
import warnings
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

from fastml.plot._canvas import FAINT, INK, axes_or_new, colours, plain
from fastml.plot._subject import find
from fastml.tree._c45.text import Branch, branches, outcome, verdict

FONT_SIZE, LEAST_LEGIBLE = 10.0, 3.0
# The layout is in ems: the height of a row, the margin in a box, and that around a branch's name.
ROW, PAD, GAP = 2.3, 0.3, 0.6
# Hinting makes small type wider than its outlines.
SLACK = 1.06
# At 100 dots an inch, the pixels of such a figure take 400 MB.
MOST_INCHES, MOST_SQUARE_INCHES = 300, 10_000


def c45_tree(model: Any, *, max_depth: int | None = None, ax: Axes | None = None) -> Axes:
    """Draw the tests, their branches, and the leaves in the colours of their classes.

    A leaf reads "class (n/e)": n training cases reach it, of which e are of other classes. The
    more of those, the paler it is. Thresholds are rounded; `export_text` gives all their digits.

    Parameters
    ----------
    model : fitted C45Classifier
    max_depth : int, default=None
        The levels to show. A subtree that is cut off is drawn as a dashed leaf, with "...".
    ax : Axes, default=None
        The type shrinks to fit it. A new figure is as large as the tree needs.

    Examples
    --------
    >>> from fastml import plot
    >>> from fastml.tree import C45Classifier
    >>> model = C45Classifier().fit([["rain"]] * 2 + [["sun"]] * 3, ["stay"] * 2 + ["play"] * 3)
    >>> [text.get_text() for text in plot.c45_tree(model).texts]
    ['x0', 'stay (2)', 'play (3)', '= rain', '= sun']
    """
    subject = find(model, "export_text", "a fitted C45Classifier")
    model, names = subject.model, subject.feature_names()
    tree, shown = model.tree_, list(branches(model.tree_, max_depth))
    tips = [branch.node for branch in shown if branch.is_tip] or [0]
    _check_size(0, ROW * len(tips), max_depth)  # before any text is measured
    titles = {branch.parent: names[tree.feature[branch.parent]] for branch in shown}
    titles |= {tip: verdict(model, tip) for tip in tips}
    outcomes = {branch.node: _outcome(model, branch) for branch in shown}
    widths = {node: _width(title) + 2 * PAD for node, title in titles.items()}
    xs, ys = _lefts(shown, widths, outcomes), _heights(shown, tips)
    width, height = max(xs[tip] + widths[tip] for tip in tips) + 2 * GAP, ROW * len(tips) + GAP
    _check_size(width, height, max_depth)

    ax = axes_or_new(ax, (_inches(width) + 0.1, _inches(height) + 0.1))
    size = _fit_axes(ax, width, height)
    style: dict[str, Any] = {"size": size, "color": INK, "in_layout": False}
    palette, is_tip = colours(len(model.classes_)), set(tips)
    for node, title in titles.items():
        box = {"boxstyle": f"round,pad={PAD}", "fc": "white", "ec": INK, "linewidth": 0.8}
        if node in is_tip:
            counts = tree.value[node]
            colour, purity = palette[counts.argmax(), :3], counts.max() / counts.sum()
            strength = 0.5 * purity**3
            box |= {"fc": 1 + strength * (colour - 1), "ec": colour}
            box["linestyle"] = "--" if tree.n_children[node] else "-"
        ax.text(xs[node] + PAD, ys[node], plain(title), va="center", bbox=box, **style)
    lines = []
    for parent, node, _, _ in shown:
        fork = xs[parent] + widths[parent] + GAP
        corners = [xs[parent] + PAD, fork, fork, xs[node] + PAD], [ys[parent]] * 2 + [ys[node]] * 2
        lines.append(np.transpose(corners))
        ax.text(fork + GAP, ys[node] - 0.35, plain(outcomes[node]), va="baseline", **style)
    ax.add_collection(LineCollection(lines, colors=FAINT, linewidths=0.8), autolim=False)
    return ax


def _outcome(model: Any, branch: Branch) -> str:
    text = outcome(model, branch, _rounded)
    return f"\N{LESS-THAN OR EQUAL TO}{text[2:]}" if text.startswith("<=") else text


def _rounded(threshold: float) -> str:
    """Keep four digits more than the whole part has."""
    whole_digits = len(str(abs(math.trunc(threshold)))) if 1 <= abs(threshold) < 1e11 else 0
    return f"{threshold:.{whole_digits + 4}g}"


def _width(text: str) -> float:
    font = FontProperties(size=FONT_SIZE)
    sizes = [text_to_path.get_text_width_height_descent(s, font, False) for s in text.split("\n")]
    return SLACK * max(sizes)[0] / FONT_SIZE


def _lefts(
    shown: list[Branch], widths: dict[int, float], outcomes: dict[int, str]
) -> dict[int, float]:
    """Siblings start together, after the longest of their branches' names."""
    reach = dict.fromkeys(widths, 0.0)
    for branch in shown:
        reach[branch.parent] = max(reach[branch.parent], _width(outcomes[branch.node]))
    xs = {0: GAP}
    for parent, node, _, _ in shown:
        xs[node] = xs[parent] + widths[parent] + reach[parent] + 3 * GAP
    return xs


def _heights(shown: list[Branch], tips: list[int]) -> dict[int, float]:
    """Each tip has a row, and a test stands midway between its first child and its last."""
    ys, last = {tip: GAP + ROW * (row + 0.5) for row, tip in enumerate(tips)}, dict[int, float]()
    for parent, node, _, _ in reversed(shown):
        ys[parent] = (last.setdefault(parent, ys[node]) + ys[node]) / 2
    return ys


def _inches(ems: float) -> float:
    return ems * FONT_SIZE / 72


def _check_size(width: float, height: float, max_depth: int | None) -> None:
    across, down = _inches(width), _inches(height)
    if max(across, down) > MOST_INCHES or across * down > MOST_SQUARE_INCHES:
        raise ValueError(
            f"With max_depth={max_depth}, this tree's picture is too large: its longer side needs "
            f"{max(across, down):,.0f} inches. Lower max_depth, or read model.export_text()."
        )


def _fit_axes(ax: Axes, width: float, height: float) -> float:
    """Make an em of the returned font size one unit of the data, with the tree in the middle."""
    ax.set_axis_off()
    figure: Any = ax.figure.figure
    figure.draw_without_rendering()  # settles the layout
    across, down = ax.bbox.size * 72 / figure.dpi
    size = min(FONT_SIZE, across / width, down / height)
    if size < LEAST_LEGIBLE:
        warnings.warn(
            f"To fit these Axes the tree's type is {size:.1f} points, too small to read. Set "
            "max_depth, or leave out ax to get a figure of the right size.",
            stacklevel=3,
        )
    spare_x, spare_y = (across / size - width) / 2, (down / size - height) / 2
    ax.set(xlim=(-spare_x, width + spare_x), ylim=(height + spare_y, -spare_y))
    return size
