"""The section on performance in subgroups."""

from collections.abc import Iterator, Sequence

from riskglass.evaluation.results import Results
from riskglass.evaluation.subgroups import FEWEST_PER_OUTCOME, Subgroup
from riskglass.report.cells import MEASURES, measured_alike
from riskglass.report.document import Block, Cell, Paragraph, ReportTable, Row, Section, Value
from riskglass.report.figures.forest import MOST_LINES, ForestRow, auroc_forest

_STATUS = {"judged": "", "too-small": "Too small to judge", "suppressed": "Suppressed"}


def _subgroup_row(results: Results, group: Subgroup, cells: Sequence[Cell]) -> Row:
    event = results.outcome.event
    mark = {"judged": "", "too-small": "\xa0*", "suppressed": "\xa0†"}[group.status]
    label = Value(
        group.label + mark, f"{group.label} ({_STATUS[group.status]})" if mark else group.label
    )
    counts = [group.rows.text, *([] if event is None else [group.outcome[event].text])]
    return Row([label, *counts, *cells], "indented")


def _subgroup_rows(results: Results, names: Sequence[str]) -> Iterator[Row]:
    groups = [group for grouping in results.subgroups for group in grouping.groups]
    columns = (measured_alike(name, [g.measures.get(name) for g in groups]) for name in names)
    cells = zip(*columns, strict=True)
    for grouping in results.subgroups:
        yield Row([grouping.title], "heading")
        yield from (_subgroup_row(results, group, next(cells)) for group in grouping.groups)


def _subgroup_entries(results: Results) -> Iterator[ForestRow]:
    if not results.bootstrapped:
        yield ForestRow("All patients", results.performance.measures["auroc"], strong=True)
    for grouping in results.subgroups:
        yield ForestRow(grouping.title)
        for group in grouping.groups:
            small, auroc = group.status != "judged", group.measures.get("auroc")
            yield ForestRow(
                group.label, auroc, _STATUS[group.status], doubtful=small, indented=True
            )


def subgroups(results: Results) -> Section | None:
    if not results.subgroups:
        return None
    binary = results.kind.has_event
    names = ["auroc", "calibration_slope", "observed_over_expected" if binary else "brier"]
    names = (["auroc"] if results.ranking_only else names) + [*results.kind.call_measures[:1]]
    rows = list(_subgroup_rows(results, names))
    statuses = {group.status for grouping in results.subgroups for group in grouping.groups}
    few = f"Too small to judge: fewer than {FEWEST_PER_OUTCOME} patients with one of the outcomes."
    notes = [f"Counts are of the {results.tested_on}."] if results.held_out_counts else []
    if results.flow.weighted:
        notes.append("Counts are of people, and the measures are weighted.")
    if by_when := results.kind.phrases.by_when:
        notes.append(
            f"Events are those seen{by_when}, and the measures allow for censoring. Only patients "
            "followed that long count towards a subgroup’s being large enough without the event."
        )
    if "too-small" in statuses:
        notes.append(f"* {few}")
    if "suppressed" in statuses:
        notes.append("† Suppressed: too few patients to show.")
    if any(not group.rows.exact for each in results.subgroups for group in each.groups):
        notes.append("Ranges and dashes hide figures that would give away a count under five.")
    header = [
        "Subgroup",
        "n",
        *(["Events"] if binary else []),
        *(f"{MEASURES[n][0]} (95% CI)" for n in names),
    ]
    text = (
        "A model can do well overall and badly for some. Compare intervals, not estimates. Within "
        "a band of a strong predictor, such as age, the AUROC is lower as a matter of course."
    )
    if not results.informative:
        text = "As the model is no better than chance, a subgroup that stands out is probably luck."
    blocks: list[Block] = [Paragraph(text, "body" if results.informative else "caution")]
    entries = list(_subgroup_entries(results))
    if results.informative and len(entries) <= MOST_LINES:
        caption = (
            "Hollow marks are subgroups too small to judge." if "too-small" in statuses else ""
        )
        blocks.append(auroc_forest("subgroups", "Discrimination by subgroup", caption, entries))
    blocks.append(ReportTable("subgroups", "Performance by subgroup", header, rows, notes))
    return Section("subgroups", "Subgroups", blocks)
