"""A decision tree, drawn from left to right with a line for each leaf."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

from riskglass.core.schema import Outcome
from riskglass.core.wording import percent
from riskglass.explain.tree import Branch
from riskglass.figures.display import GREY, LOW_TO_HIGH, WIDE, Display, level_colour
from riskglass.figures.labels import fitted, text_width
from riskglass.figures.panels import add_diagram

MOST_LEAVES = 40
_LEVEL = 0.8  # Inches.


def _leaf(axes: Axes, x: float, line: int, risk: Sequence[float], outcome: Outcome) -> None:
    if outcome.binary:
        colour, text = to_hex(LOW_TO_HIGH(risk[0])), percent(risk[0])
    else:
        top = int(np.argmax(risk))
        colour = level_colour(top)
        text = f"{percent(risk[top])} {fitted(outcome.levels[top], _LEVEL, 1)}"
    axes.plot(x, line, "s", color=colour, markersize=9, clip_on=False, zorder=3)
    axes.annotate(
        f"{text}  (leaf {line + 1})", (x, line), (9, 0), textcoords="offset points", va="center",
        fontsize=8,
    )  # fmt: skip


def tree_drawing(root: Branch, outcome: Outcome, titles: Mapping[str, str]) -> Display:
    """`titles` may give predictors shorter names."""
    lines = {leaf.node: line for line, leaf in enumerate(root.leaves)}
    depth = max(len(leaf.path) for leaf in root.leaves)
    right = 0.25 + text_width(f">99.9%   (leaf {len(lines)})") + (0 if outcome.binary else _LEVEL)
    room = (WIDE - right) / depth - 0.1

    def draw_branch(axes: Axes, branch: Branch) -> float:
        level = len(branch.path)
        if branch.risk is not None:
            line = lines[branch.node]
            axes.plot([level, depth], [line, line], color=GREY, linewidth=0.8)
            _leaf(axes, depth, line, branch.risk.tolist(), outcome)
            return line
        heights = [draw_branch(axes, child) for child in branch.children]
        across = [level + 1, level, level, level + 1]
        axes.plot(across, np.repeat(heights, 2), color=GREY, linewidth=0.8, clip_on=False)
        for child, height in zip(branch.children, heights, strict=True):
            condition = child.path[-1]
            text = fitted(condition.text(titles.get(condition.variable.name)), room, size=7)
            axes.annotate(text, (level, height), (3, 2), textcoords="offset points", fontsize=7)
        return float(np.mean(heights))

    def draw(figure: Figure) -> None:
        axes = add_diagram(figure, left=0.05, right=right)
        draw_branch(axes, root)
        axes.set(xlim=(0, depth), ylim=(len(lines) - 0.5, -1))

    ends = "the risk" if outcome.binary else "the most probable class and its risk"
    caption = f"Start on the left and follow the branch that fits. Each leaf gives {ends}."
    height = 0.4 + min(0.32, 8.4 / len(lines)) * len(lines)
    return Display("tree", "The decision tree", caption, draw, (WIDE, height))
