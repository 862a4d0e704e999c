"""Users' names and values in figures: the fonts that draw them, and what there is room for."""

import re
import warnings
from collections.abc import Callable, Iterable, Sequence
from functools import cache, partial

import numpy as np
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path
from matplotlib.ticker import MaxNLocator

from riskglass.core.cohort import Cohort
from riskglass.core.errors import quoted
from riskglass.core.findings import Finding
from riskglass.core.messages import setting
from riskglass.core.records import Floats
from riskglass.core.schema import Outcome, Variable
from riskglass.explain.explanation import Explanation
from riskglass.explain.words import main_output, risk_name
from riskglass.outcomes.kinds import kind_of
from riskglass.spec.plan import Plan

# Journals ask for Arial. Liberation Sans has its widths, and DejaVu Sans comes with matplotlib.
_LATIN = ("Arial", "Liberation Sans")
_EAST_ASIAN = (
    "Noto Sans CJK SC", "Noto Sans CJK JP", "Noto Sans CJK KR", "Source Han Sans SC",
    "Noto Sans SC", "Noto Sans KR", "Noto Sans JP", "Microsoft YaHei", "Malgun Gothic",
    "Yu Gothic", "PingFang SC", "Hiragino Sans GB", "Apple SD Gothic Neo", "Arial Unicode MS",
    "WenQuanYi Zen Hei", "NanumGothic",
)  # fmt: skip


@cache
def families() -> tuple[str, ...]:
    """Each letter is drawn with the first of these that has it."""
    installed = set(font_manager.get_font_names())
    latin = [name for name in _LATIN if name in installed][:1]
    east_asian = [name for name in _EAST_ASIAN if name in installed]
    # Each of Noto's CJK faces holds all three scripts.
    whole = [name for name in east_asian if name.startswith("Noto Sans CJK")][:1]
    return (*latin, "DejaVu Sans", *(whole or east_asian))


def font_findings(labels: Iterable[str]) -> tuple[Finding, ...]:
    """A finding if the figures would show empty boxes in any of these labels."""
    foreign = [label for label in dict.fromkeys(labels) if not label.isascii()]
    letters = {letter for label in foreign for letter in label if letter.isprintable()}
    for family in families() if letters else ():
        font = font_manager.get_font(font_manager.findfont(family))
        letters = {letter for letter in letters if not font.get_char_index(ord(letter))}
    affected = [label for label in foreign if letters.intersection(label)]
    if not affected:
        return ()
    finding = Finding(
        code="font-missing",
        severity="warning",
        domain="analysis",
        message=(
            f"No installed font has all the letters of {quoted(affected, most=4)}, so the figures "
            "show empty boxes there. Tables, text and numbers are not affected."
        ),
        remedy=(
            "For Chinese, Japanese or Korean, install Noto Sans CJK, delete the fontlist files "
            "in matplotlib's cache folder and fit again. Or give these columns a label with "
            + setting("columns.label")
            + "."
        ),
    )
    return (finding,)


MOST_ROWS = 15
MOST_PANELS = 4


def ranked(explanation: Explanation, most: int = MOST_ROWS) -> list[int]:
    """The predictors that move risk most. Those that never move it are left out."""
    size = explanation.importance.mean(axis=1)
    order = np.argsort(-size, kind="stable")[: max(min(most, np.count_nonzero(size)), 1)]
    return [int(place) for place in order]


def featured(explanation: Explanation) -> list[int]:
    """The outputs that get a panel: all of them, or the few whose risks move most."""
    order = np.argsort(-explanation.importance.sum(axis=0), kind="stable")
    return sorted(int(output) for output in order[:MOST_PANELS])


def main_level(explanation: Explanation) -> int:
    size = explanation.importance.sum(axis=0)
    return main_output(explanation.schema.outcome, size, explanation.baseline)


def unit_of(explanation: Explanation) -> tuple[float, str]:
    """What contributions are multiplied by, and what they are then in."""
    return (100, "percentage points") if explanation.scale == "risk" else (1, "log-odds")


def left_out(shown: int, predictors: int) -> str:
    return (
        f" The leading {shown} of {predictors} predictors are shown." if shown < predictors else ""
    )


# Inches, for a name beside a row and for one under a column.
ROW_NAME, COLUMN_NAME = 2.2, 1.0


def text_width(text: str, size: float = 8, *, bold: bool = False) -> float:
    """The inches that the longest line takes at `size` points."""
    lines = text.split("\n")
    return size / 72 * max(sum(_advance(letter, bold) for letter in line) for line in lines)


@cache
def _advance(letter: str, bold: bool) -> float:
    """A letter's width as a share of the font's size. The bars make its side bearings count."""
    font = FontProperties(family=list(families()), weight="bold" if bold else "normal", size=1)
    with warnings.catch_warnings():
        # A letter that no font has is reported once, as a finding.
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        full, empty = (
            text_to_path.get_text_width_height_descent(f"|{each}|", font, ismath=False)[0]
            for each in (letter, "")
        )
    return float(full - empty)


def fitted(
    text: str, inches: float = ROW_NAME, lines: int = 2, *, size: float = 8, bold: bool = False
) -> str:
    """Text on a few lines. What does not fit goes from the middle, where names differ least."""
    text, width = " ".join(text.split()), partial(text_width, size=size, bold=bold)
    most = int(1.5 * len(text) * lines * inches / (width(text) or 1))
    for kept in range(min(len(text), most), 0, -1):
        tail = kept // 3 + 1
        start, end = text[: max(kept - tail, 1)], text[-tail - 1 :]
        # Whole words, where that loses only a few letters.
        start, end = re.sub(r" \S{0,7}$", "", start), re.sub(r"^\S{0,7} ", "", end)
        cut = f"{start.rstrip('…')}…{end.lstrip('…')}"
        wrapped = _wrapped(text if kept == len(text) else cut, inches, width)
        if len(wrapped) <= lines:
            return "\n".join(wrapped)
    return "…" if text else ""


def _wrapped(text: str, inches: float, width: Callable[[str], float]) -> list[str]:
    lines = []
    while text:
        end = max(int(np.searchsorted(np.cumsum([*map(width, text)]), inches, "right")), 1)
        if end < len(text) and " " in text[: end + 1]:
            end = text.rindex(" ", 0, end + 1)
        lines.append(text[:end])
        text = text[end:].lstrip()
    return lines


def name_rows(axes: Axes, names: Sequence[str]) -> None:
    """One row for each name, the first on top."""
    axes.set_yticks(range(len(names)), names, fontsize=8, linespacing=1.1)
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)


def name_columns(axes: Axes, names: Sequence[str], size: float = 8) -> None:
    """One column for each name. The layout wraps or slants those that would touch."""
    shown = [fitted(name, COLUMN_NAME, size=size) for name in names]
    axes.set_xticks(range(len(names)), shown, fontsize=size)


def value_axis(axes: Axes, variable: Variable, grid: Floats) -> Floats:
    """Label the horizontal axis of a small panel, and say where each point of the grid lies."""
    axes.set_xlabel(variable.title_with_unit, fontsize=8)
    if variable.kind != "categorical":
        axes.xaxis.set_major_locator(
            MaxNLocator(5, steps=[1, 2, 5, 10], integer=variable.decimals == 0)
        )
        return grid
    name_columns(
        axes, [variable.levels[int(code)] for code in grid], 7.5 if len(grid) <= 8 else 6.5
    )
    axes.set_xlim(-0.6, len(grid) - 0.4)
    return np.arange(len(grid), dtype=float)


def name_level(figure: Figure, outcome: Outcome, output: int) -> None:
    """Head a figure that shows one level of several."""
    if not kind_of(outcome).has_event:
        figure.suptitle(risk_name(outcome, output), size=9.5, weight="bold")


def label_findings(cohort: Cohort, plan: Plan) -> tuple[Finding, ...]:
    """Whether the figures can draw every name and level that they may show."""
    schema = cohort.schema
    named = (cohort.table.variable(name) for name in (*plan.subgroups, plan.site) if name)
    variables = (*schema.predictors, *(each.variable for each in schema.derived), *named)
    labels = [label for each in variables for label in (each.title_with_unit, *each.levels)]
    return font_findings([schema.outcome.title, *schema.outcome.levels, *labels])
