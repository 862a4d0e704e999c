"""The participant flow, from the file to the analysis."""

from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import FancyBboxPatch

from riskglass.core.wording import counted, percent
from riskglass.evaluation.flow import Flow
from riskglass.report.figures.display import BLUE, GREY, Display
from riskglass.report.figures.labels import fitted, text_width
from riskglass.report.figures.panels import add_diagram

# Inches.
_WIDTH, _LINE, _PAD, _GAP = 5.6, 0.16, 0.09, 0.2
_SIZE = 8.5  # Points.
_ARROW: dict[str, Any] = {
    "arrowstyle": "-|>", "color": GREY, "linewidth": 0.9, "shrinkA": 0, "shrinkB": 0,
}  # fmt: skip


def _height(text: str) -> float:
    return _LINE * (text.count("\n") + 2) + 2 * _PAD


def _box(axes: Axes, left: float, top: float, width: float, title: str, text: str) -> None:
    aside = left > 1
    fill, edge = ("white", GREY) if aside else ("#EAF3F9", BLUE)
    shape = FancyBboxPatch((left, top), width, _height(text), "round,pad=0,rounding_size=0.05")
    shape.set(facecolor=fill, edgecolor=edge, linewidth=0.8)
    axes.add_patch(shape)
    axes.text(left + 0.12, top + _PAD, title, weight="bold", va="top")
    axes.text(left + 0.12, top + _PAD + _LINE + 0.02, text, va="top", size=_SIZE, linespacing=1.3)


def participant_flow(flow: Flow, outcome: str) -> Display:
    """`outcome` is the outcome's title."""
    skipped = sum(flow.lines_skipped.values())
    read = f"after {counted(skipped, 'line')} with no patient" if skipped else "from the table"
    for what, rows in flow.joined.items():
        read += "\n" + fitted(f"{what}: {rows:,}", 2.55, 3, size=_SIZE)
    reasons = "\n".join(
        fitted(f"{e.reason}: {e.rows:,}", 3.2, 4, size=_SIZE) for e in flow.exclusions
    )
    classes = flow.status or flow.outcome
    shares = [
        f"{fitted(level, 1.8, 1, size=_SIZE)}: {rows:,}"
        + ("" if flow.weighted else f" ({percent(rows / flow.rows_used)})")
        for level, rows in classes.items()
    ]
    used = "\n".join([fitted(outcome, 2.55, size=_SIZE), *shares])
    analysed = counted(flow.rows_used, "patient") + " analysed"
    if flow.patients != flow.rows_used:
        analysed = f"{flow.rows_used:,} rows of {counted(flow.patients, 'patient')} analysed"
    aside = 0.05 + _height(read) + _GAP / 2
    reasons = reasons or "Every row was analysed"
    last = aside + _height(reasons) + _GAP / 2
    width = 0.24 + max(
        2.56, text_width(analysed, 9, bold=True), text_width(f"{read}\n{used}", _SIZE)
    )
    height = last + _height(used) + 0.05

    def draw(figure: Figure) -> None:
        axes = add_diagram(figure)
        axes.set(xlim=(0, _WIDTH), ylim=(height, 0))
        excluded = flow.rows_read - flow.rows_used
        _box(axes, 0.05, 0.05, width, f"{counted(flow.rows_read, 'row')} read", read)
        _box(axes, 2.1, aside, 3.45, f"{f'{excluded:,}' if excluded else 'None'} excluded", reasons)
        _box(axes, 0.05, last, width, analysed, used)
        fork = aside + _height(reasons) / 2
        axes.annotate("", (1.45, last), (1.45, aside - _GAP / 2), arrowprops=_ARROW)
        axes.annotate("", (2.1, fork), (1.45, fork), arrowprops=_ARROW)

    steps = [
        ("Read", flow.rows_read),
        *flow.joined.items(),
        *((f"Excluded: {each.reason}", each.rows) for each in flow.exclusions),
        ("Analysed", flow.rows_used),
        *((f"{outcome}: {level}", rows) for level, rows in classes.items()),
    ]
    notes = []
    if flow.exclusions:
        notes.append("A row that meets several reasons for exclusion is counted under the first.")
    if any("censored" in name for name in flow.status):
        notes.append("Some patients were censored, so the events seen understate the incidence.")
    table = pd.DataFrame(steps, columns=["step", "rows"])
    size = (_WIDTH, height)
    return Display("flow", "Participant flow", " ".join(notes), draw, size, table)
