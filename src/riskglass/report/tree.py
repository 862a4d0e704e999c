"""The sections on a model that is one tree: its rules, and its risk map."""

import math
from collections.abc import Iterator, Mapping, Sequence

from riskglass.core.records import Record
from riskglass.core.schema import Outcome
from riskglass.core.summary import Count
from riskglass.core.wording import number
from riskglass.explain.riskmap import RiskMap
from riskglass.explain.tree import Branch
from riskglass.figures import riskmap as plots
from riskglass.figures.tree import MOST_LEAVES, tree_drawing
from riskglass.report.cells import measured, plain, share
from riskglass.report.document import Block, Cell, Heading, Paragraph, Row, Section, Table, Value
from riskglass.validate.characteristics import NOT_SHOWN
from riskglass.validate.zones import EARLY_RMRS, FalsePositives, ZoneRate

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
    risks = ["Risk"] if outcome.binary else [f"Risk: {level}" for level in outcome.levels]
    notes = ["Risks are the model’s. Limits are rounded, and the model file has them in full."]
    if any(condition.unknown is None for leaf in root.leaves for condition in leaf.path):
        notes.append("A number that is missing is first imputed from the others.")
    header = ["Leaf", "Rule", "Rows", *risks]
    blocks.append(Table("tree_rules", "The tree as rules", header, rows, notes, (0, 1)))
    return Section("tree", "The tree", blocks)


def _rates(rates: Sequence[ZoneRate]) -> Table:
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
    return Table("risk_map_ppv", "The zones among held-out patients", header, rows, notes, (0, 1))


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
    yield Table("risk_map_rmrs", "RMRS of the false positives", header, rows)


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
        Table("risk_map_regions", "Regions of the map", header, rows, (), (0, 1, 4, 5)),
        _rates(rates),
        *_false_positives(false_positives, why_no_rmrs),
    ]
    return Section("risk_map", "The risk map", blocks)
