"""[[variants]]: each against the main model."""

from collections.abc import Iterator, Sequence
from itertools import groupby

import numpy as np
import pandas as pd

from riskglass.analyses.figures import calibrations
from riskglass.analyses.result import AnalysisResult, PrimaryAnalysis
from riskglass.analyses.variant_fits import (
    FittedArm,
    VariantResult,
    calibration_of,
    joined,
    renumbered,
    set_against,
)
from riskglass.core.cohort import Cohort
from riskglass.core.observations import HeldOut
from riskglass.core.wording import listed
from riskglass.evaluation.characteristics import NOT_SHOWN
from riskglass.evaluation.development import Development
from riskglass.evaluation.findings import search_findings
from riskglass.evaluation.markers import MarkerTest, marker_test
from riskglass.evaluation.performance import measure
from riskglass.evaluation.results import Results
from riskglass.execution.workers import Workers
from riskglass.report.cells import interval, measured, plain, probability
from riskglass.report.document import (
    Block,
    Cell,
    Findings,
    Heading,
    Paragraph,
    ReportTable,
    Row,
    Section,
    Value,
)
from riskglass.report.figures.forest import MOST_LINES, ForestRow, auroc_forest
from riskglass.report.model import rounds_table
from riskglass.report.private import held_out_risks

_NESTED = (
    "Where one model only adds predictors to the other, P is from a likelihood-ratio test between "
    "plain regressions, with splines. DeLong’s test would miss many real gains there."
)


def p_cell(each: VariantResult) -> Cell:
    """The test that suits a paired variant. The likelihood ratio's is marked."""
    if each.nested is None:
        return probability(each.against_main.delong_p) if each.against_main else ""
    p = probability(each.nested.p)
    return Value(f"{p.text}\xa0*", p.exact)


def p_notes(group: Sequence[VariantResult]) -> Iterator[str]:
    if any(each.against_main and not each.nested for each in group):
        yield "An unmarked P value is from DeLong’s test of the AUROC."
    if any(each.nested for each in group):
        yield f"* {_NESTED}"
    yield from (f"{e.name}: {e.nested.reason}" for e in group if e.nested and e.nested.reason)


def _row(each: VariantResult, cells: Sequence[Cell], main: VariantResult) -> Row:
    if each.level is not None:
        return Row([each.level, *cells], "indented")
    return Row([each.name, *cells], "strong" if each is main else "plain")


def _scores(each: VariantResult, main: VariantResult, *, narrower: bool) -> Row:
    measures, gap = each.performance.measures, each.against_main
    blank = "" if each is main else NOT_SHOWN
    cells: list[Cell] = [
        plain(each.performance.rows, 0),
        measured("auroc", measures["auroc"], fine=True),
        plain(measures["brier"], 3),
    ]
    if narrower:
        cells.append(plain(each.main["auroc"].estimate, 3) if each.main else blank)
    cells += [interval(gap.differences["auroc"], 3), p_cell(each)] if gap else [blank] * 2
    return _row(each, cells, main)


def _table(
    name: str, group: Sequence[VariantResult], main: VariantResult, results: Results
) -> ReportTable:
    narrower = any(e.main and e.performance.rows < main.performance.rows for e in group)
    header = ["Model", "Rows", "AUROC (95% CI)", "Brier score"]
    header += (["Main model, same rows"] if narrower else []) + ["Difference (95% CI)", "P value"]
    notes = ["A difference is in AUROC: the variant minus the main model, on the same patients."]
    notes += p_notes(group)
    if any(each.against_main is None for each in group):
        notes.append("A variant with other patients, splits or outcome cannot be paired.")
    if results.bootstrapped:
        notes.append("All figures here are out-of-bag.")
    notes += [
        f"The variant “{e.name}” predicts {e.outcome}." for e in group if e.outcome != main.outcome
    ]
    rows = [_scores(each, main, narrower=narrower) for each in (main, *group)]
    return ReportTable(name, group[0].group, header, rows, notes)


def _calibration(name: str, group: Sequence[VariantResult], main: VariantResult) -> Iterator[Block]:
    rows, drawn = [], {}
    for each in (main, *group):
        if found := each.calibration:
            gap, measures = each.against_main, each.performance.measures
            cells: list[Cell] = [
                interval(measures["brier"], 4),
                interval(gap.differences["brier"], 4) if gap else "",
                measured("calibration_slope", measures["calibration_slope"]),
                plain(found.spiegelhalter_z),
                probability(found.spiegelhalter_p),
            ]
            rows.append(_row(each, cells, main))
            drawn[each.name if each.level is None else f"{each.name}: {each.level}"] = found
    header = ["Model", "Brier score (95% CI)", "Difference (95% CI)", "Slope (95% CI)"]
    note = "A large P value does not show good calibration: the test misses some gross errors."
    title = f"{group[0].group}: how well risks come true"
    yield ReportTable(f"{name}_calibration", title, [*header, "Spiegelhalter z", "P"], rows, [note])
    yield calibrations(f"{name}_calibration", title, drawn)


def _making(name: str, each: VariantResult, main: VariantResult) -> Iterator[Block]:
    """What sets a variant's model apart, where its name may not say."""
    selection = each.members[0].selection if each.members else None
    own_search = len(each.candidates) > 1 and each.candidates.keys() != main.candidates.keys()
    if own_search or (selection and each.predictors != main.predictors):
        models = listed([member.name for member in each.members])
        text = f"Fitted to all patients, it is {models}, and needs {listed(each.predictors)}."
        yield Paragraph(text, lead=f"{each.name}.")
    if own_search:
        rows = [
            Row([model, *(measured(key, found[key], fine=True) for key in ("auroc", "brier"))])
            for model, found in each.candidates.items()
        ]
        header = ["Model", "AUROC (95% CI)", "Brier score (95% CI)"]
        yield ReportTable(f"{name}_leaderboard", f"{each.name}: candidates", header, rows)
    if selection and selection.rounds:
        title = f"{each.name}: rounds of selection"
        yield rounds_table(f"{name}_selection", title, selection, each.titles)
    if each.findings:
        yield Paragraph("It has findings that the main model has not.", lead=f"{each.name}.")
        yield Findings(each.findings)


def _forest(main: VariantResult, groups: Sequence[Sequence[VariantResult]]) -> Iterator[Block]:
    entries = [ForestRow(main.name, main.performance.measures["auroc"], strong=True)]
    for group in groups:
        if len(groups) > 1:
            entries.append(ForestRow(group[0].group))
        entries += (
            ForestRow(each.name, each.performance.measures["auroc"], indented=len(groups) > 1)
            for each in group
            if each.level is None
        )
    if 2 < len(entries) <= MOST_LINES:
        caption = "The tables have the paired differences, which are sharper than these intervals."
        yield auroc_forest("variants", "Discrimination of each variant", caption, entries)


def variants_section(
    results: Results, main: VariantResult, variants: Sequence[VariantResult]
) -> Section:
    text = (
        "Each variant was built and validated as a procedure of its own. None changes the main "
        "model, and picking the best of them now would flatter it."
    )
    titles = dict.fromkeys(each.group for each in variants)
    groups = [[each for each in variants if each.group == title] for title in titles]
    blocks: list[Block] = [Paragraph(text), *_forest(main, groups)]
    for place, group in enumerate(groups, start=1):
        name = f"variants_{place}"
        if len(groups) > 1:
            blocks.append(Heading(group[0].group))
        blocks.append(_table(name, group, main, results))
        if any(each.calibration for each in group):
            blocks += _calibration(name, group, main)
        for at, each in enumerate(group, start=1):
            blocks += _making(f"{name}_{at}", each, main)
    return Section("variants", "Variants", blocks)


def analyse(primary: PrimaryAnalysis, workers: Workers) -> AnalysisResult | None:
    written = [arm for arm in primary.variants if arm.variant in primary.plan.variants]
    if not written:
        return None
    by_variant = groupby(written, key=lambda arm: arm.variant.name)
    found = [result for _, arms in by_variant for result in _results(primary, list(arms))]
    main = _described("Main model", "", primary.cohort, primary.development)
    if any(each.calibration for each in found):
        calibration = calibration_of(primary.development.held_out, seed=primary.plan.seed)
        main = main.model_copy(update={"calibration": calibration})
    return AnalysisResult(variants_section(primary.evaluation, main, found), found)


def _described(name: str, group: str, cohort: Cohort, development: Development) -> VariantResult:
    rows, outcome = development.leaderboard, cohort.schema.outcome
    members = [row.choice for row in rows if row.choice and row.choice.weight]
    used = development.model.used_predictors
    return VariantResult(
        name=name,
        group=group,
        outcome=f"{outcome.title} ({outcome.event or ', '.join(outcome.levels)})",
        # Not corrected for optimism, so that every row of a table is estimated alike.
        performance=measure(development.held_out),
        predictors=tuple(each.title for each in cohort.schema.predictors if each.name in used),
        members=tuple(sorted(members, key=lambda choice: -choice.weight)),
        candidates={row.name: row.measures for row in rows if row.status == "candidate"},
        titles={variable.name: variable.title for _, variable in cohort.schema.modelled},
    )


def _paired(primary: PrimaryAnalysis, arm: FittedArm) -> HeldOut | None:
    """The arm's risks by the study's row numbers, if the two answer one question on one fold."""
    own, study = arm.cohort.dataset, primary.cohort.dataset
    if arm.rows is None or own.schema.outcome.levels != study.schema.outcome.levels:
        return None
    same = np.array_equal(own.response, study.response[arm.rows])
    return renumbered(arm.development.held_out, arm.rows) if same else None


def _nested(primary: PrimaryAnalysis, arm: FittedArm) -> MarkerTest | None:
    """The test of the extra predictors, if they are all that parts a paired arm from the study."""
    if arm.variant.search or arm.variant.steps:
        return None
    small, large = sorted((arm.cohort, primary.cohort), key=lambda each: len(each.schema.modelled))
    fewer, more = ({variable.name for _, variable in e.schema.modelled} for e in (small, large))
    if fewer < more and len(small.dataset) == len(large.dataset):
        return marker_test(large.dataset, more - fewer)
    return None


def variant_risks(arms: Sequence[FittedArm]) -> dict[str, pd.DataFrame]:
    """The private table of every variant's held-out risks, if there are variants."""
    if not arms:
        return {}
    tables = {arm.name: held_out_risks(arm.cohort, arm.development.held_out) for arm in arms}
    stacked = pd.concat(tables, names=["variant"])
    return {"variant_risks": stacked.reset_index(level=0, allow_duplicates=True)}


def result_of(primary: PrimaryAnalysis, arm: FittedArm) -> VariantResult:
    known = {(finding.code, finding.columns) for finding in primary.evaluation.findings}
    # On the study's folds, rows are grouped into patients as the study grouped them.
    known |= {("duplicate-rows", ())} if arm.rows is not None else set()
    constant = {(arm.variant.by,)}
    findings = [
        finding
        for finding in arm.cohort.table.findings
        if finding.severity != "note"
        and (finding.code, finding.columns) not in known
        and finding.columns not in constant
    ]
    findings += search_findings(arm.development.leaderboard)
    more: dict[str, object] = {"level": arm.level, "findings": tuple(findings)}
    if {"calibration", "undersample"} & {*(arm.variant.steps or ())}:
        more["calibration"] = calibration_of(arm.development.held_out, seed=primary.plan.seed)
    result = _described(arm.variant.name, arm.variant.group, arm.cohort, arm.development)
    if paired := _paired(primary, arm):
        more["nested"] = _nested(primary, arm)
        result = set_against(result, paired, primary.development.held_out)
    return result.model_copy(update=more)


def _results(primary: PrimaryAnalysis, arms: Sequence[FittedArm]) -> Iterator[VariantResult]:
    """A variant's result; with `by`, that of its models together and then of each."""
    each = [result_of(primary, arm) for arm in arms]
    if arms[0].level is None:
        yield from each
        return
    parts = [paired for arm in arms if (paired := _paired(primary, arm))]
    if len(parts) < len(arms):
        yield from (
            result.model_copy(update={"name": arm.name, "level": None})
            for arm, result in zip(arms, each, strict=True)
        )
        return
    together = joined(parts)
    result = VariantResult(
        name=each[0].name,
        group=each[0].group,
        outcome=each[0].outcome,
        performance=measure(together),
    )
    yield set_against(result, together, primary.development.held_out)
    yield from each
