"""A final model that is one tree is shown as a drawing and as rules."""

import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

from riskglass.analyses import risk_map_figures as plots
from riskglass.analyses.result import AnalysisResult, PrimaryAnalysis
from riskglass.analyses.risk_map_figures import EARLY_RMRS, FalsePositives, ZoneRate
from riskglass.core.observations import patients_in
from riskglass.core.records import Record
from riskglass.core.schema import Outcome
from riskglass.core.summary import Count
from riskglass.core.wording import number, percent
from riskglass.evaluation.characteristics import NOT_SHOWN
from riskglass.evaluation.small_cells import masked
from riskglass.execution.workers import Workers
from riskglass.explain.riskmap import TITLES, RiskMap
from riskglass.explain.tree import Branch, Condition, leaves_reached, tree_of
from riskglass.outcomes.kinds import kind_of
from riskglass.report.cells import measured, plain, share
from riskglass.report.document import (
    Block,
    Cell,
    Heading,
    Paragraph,
    ReportTable,
    Row,
    Section,
    Value,
)
from riskglass.report.figures.display import GREY, LOW_TO_HIGH, WIDE, Display, level_colour
from riskglass.report.figures.labels import fitted, text_width
from riskglass.report.figures.panels import add_diagram

MOST_LEAVES = 40
_LEVEL = 0.8  # Inches.


def _leaf(axes: Axes, x: float, line: int, risk: Sequence[float], outcome: Outcome) -> None:
    kind = kind_of(outcome)
    if kind.has_event:
        colour, text = to_hex(LOW_TO_HIGH(risk[0])), percent(risk[0])
    else:
        top = kind.likeliest(np.array(risk))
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
    right = (
        0.25
        + text_width(f">99.9%   (leaf {len(lines)})")
        + (0 if kind_of(outcome).has_event else _LEVEL)
    )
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

    ends = "the risk" if kind_of(outcome).has_event else "the most probable class and its risk"
    caption = f"Start on the left and follow the branch that fits. Each leaf gives {ends}."
    height = 0.4 + min(0.32, 8.4 / len(lines)) * len(lines)
    return Display("tree", "The decision tree", caption, draw, (WIDE, height))


_NOISE = "No signal was shown, so this tree describes noise. Do not use it."


class Rule(Record):
    """One leaf: who reaches it, how many of the cohort's rows did, and its risk of each level."""

    leaf: int
    rule: str
    rows: Count
    risk: dict[str, float]


def tree_section(
    root: Branch,
    rules: Sequence[Rule],
    outcome: Outcome,
    titles: Mapping[str, str],
    *,
    informative: bool,
) -> Section:
    text = (
        "The final model is one decision tree. Trees fitted to other patients often split "
        "differently and predict about as well, so no single cut-off is a finding."
    )
    blocks: list[Block] = [Paragraph(text) if informative else Paragraph(_NOISE, "caution")]
    if len(rules) <= MOST_LEAVES:
        blocks.append(tree_drawing(root, outcome, titles))
    else:
        blocks.append(Paragraph(f"With {len(rules)} leaves, it is too large to draw on a page."))
    rows = [
        Row([str(r.leaf), r.rule, r.rows.text, *(share(x, 1) for x in r.risk.values())])
        for r in rules
    ]
    risks = (
        ["Risk"] if kind_of(outcome).has_event else [f"Risk: {level}" for level in outcome.levels]
    )
    notes = ["Risks are the model’s. Limits are rounded, and the model file has them in full."]
    if any(condition.unknown is None for leaf in root.leaves for condition in leaf.path):
        notes.append(
            "Where no rule says what a missing value does, use the model file: it imputes a number "
            "from the others, and averages the risks over a category’s levels."
        )
    header = ["Leaf", "Rule", "Rows", *risks]
    blocks.append(ReportTable("tree_rules", "The tree as rules", header, rows, notes, (0, 1)))
    return Section("tree", "The tree", blocks)


def _rates(rates: Sequence[ZoneRate]) -> ReportTable:
    rows = []
    for colour in dict.fromkeys(each.colour for each in rates):
        for at, each in enumerate(each for each in rates if each.colour == colour):
            rate = (
                NOT_SHOWN
                if math.isnan(each.rate.estimate)
                else measured("ppv", each.rate, fine=True)
            )
            cells: list[Cell] = [colour.capitalize(), each.group, share(each.share, 1), rate]
            rows.append(Row(cells, "plain" if at else "strong"))
    notes = [
        "Each patient is coloured by a model that had not seen them. In the yellow and red zones "
        "the last column is the positive predictive value; in the green, it is one minus the "
        "negative predictive value. It is not shown where it would describe under five patients."
    ]
    header = ["Zone", "Patients", "Share in the zone", "With the outcome (95% CI)"]
    return ReportTable(
        "risk_map_ppv", "The zones among held-out patients", header, rows, notes, (0, 1)
    )


def _false_positives(groups: Sequence[FalsePositives], why_not: str) -> Iterator[Block]:
    yield Heading("False positives")
    if not groups:
        yield Paragraph(f"Their RMRS is not given. {why_not}")
        return
    yield Paragraph(
        "RMRS scores all five components from 0 to 1. A false positive with a high score is close "
        "to the syndrome, and is still counted as a false positive."
    )
    yield plots.false_positive_scores(groups)
    rows = [
        Row([g.colour.capitalize(), plain(g.rows, 0), plain(g.median), measured("ppv", g.early)])
        for g in groups
    ]
    header = ["Zone", "False positives", "Median RMRS", f"At {EARLY_RMRS} or more (95% CI)"]
    yield ReportTable("risk_map_rmrs", "RMRS of the false positives", header, rows)


def map_section(
    found: RiskMap,
    rates: Sequence[ZoneRate],
    false_positives: Sequence[FalsePositives],
    *,
    why_no_rmrs: str,
    informative: bool,
) -> Section:
    text = (
        "The tree asks only about waist and blood pressure, so it can be drawn as a map. Find the "
        "waist along the top and the pressure on the right. The risk is that of having the "
        "outcome as it was recorded here; moving on the map need not change it."
    )
    rows = [
        Row([
            str(each.number), each.rule, share(each.risk, 1),
            Value(f"{number(each.multiple)}×", each.multiple), each.zone, each.colour,
        ])
        for each in found.regions
    ]  # fmt: skip
    header = ["Region", "Rule", "Risk", "Multiple", "Zone", "Colour"]
    blocks = [
        Paragraph(text) if informative else Paragraph(_NOISE, "caution"),
        plots.risk_map(found),
        plots.zones(found),
        ReportTable("risk_map_regions", "Regions of the map", header, rows, (), (0, 1, 4, 5)),
        _rates(rates),
        *_false_positives(false_positives, why_no_rmrs),
    ]
    return Section("risk_map", "The risk map", blocks)


_SHORT_TITLES = {name + suffix: text for name, text in TITLES.items() for suffix in ("", "_us")}


def analyse(primary: PrimaryAnalysis, workers: Workers) -> AnalysisResult | None:
    model, dataset = primary.model.risk_model, primary.cohort.dataset
    root = tree_of(model)
    if root is None:
        return None
    derived = (each.variable.name for each in primary.model.schema.derived)
    titles = {name: _SHORT_TITLES[name] for name in derived if name in _SHORT_TITLES}
    leaves, reached = root.leaves, leaves_reached(model, root, dataset.values)
    rows = np.bincount(reached, minlength=len(leaves))
    counts = masked(rows, patients_in(reached, dataset.patient, cells=len(leaves)))

    def stated(condition: Condition) -> str:
        name = condition.variable.name
        text = condition.text(titles.get(name))
        gaps = condition.unknown and primary.cohort.table.frame[name].isna().any()
        return f"{text}, or missing" if gaps and not text.endswith("is missing") else text

    rules = [
        Rule(
            leaf=place + 1,
            rule="; ".join(map(stated, leaf.rule)),
            rows=counts[place],
            risk=dict(
                zip(
                    primary.model.schema.outcome.risk_levels,
                    np.ravel(leaf.risk).tolist(),
                    strict=True,
                )
            ),
        )
        for place, leaf in enumerate(leaves)
        if leaf.risk is not None
    ]
    section = tree_section(
        root, rules, primary.model.schema.outcome, titles, informative=primary.model.beats_chance
    )
    return AnalysisResult(section, rules)
