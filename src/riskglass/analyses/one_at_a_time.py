"""[one_at_a_time]: what the procedure loses without each predictor, and gains with another."""

from riskglass.analyses.result import AnalysisResult, PrimaryAnalysis
from riskglass.analyses.variant_fits import VariantResult
from riskglass.analyses.variants import p_cell, p_notes, result_of
from riskglass.core.cohort import Cohort
from riskglass.core.errors import InputError, quoted
from riskglass.execution.workers import Workers
from riskglass.report.cells import interval, measured
from riskglass.report.document import Paragraph, ReportTable, Row, Section
from riskglass.spec.analyses import ADDED_IN, LEFT_OUT
from riskglass.spec.plan import Plan


def check(plan: Plan, cohort: Cohort) -> None:
    if taken := {each.group for each in plan.variants} & {LEFT_OUT, ADDED_IN}:
        raise InputError(f"The group {quoted(taken)} belongs to [one_at_a_time]. Rename yours.")


def _row(each: VariantResult) -> Row:
    auroc, gap = measured("auroc", each.performance.measures["auroc"], fine=True), each.against_main
    if gap is None:
        return Row([each.name, auroc, "", "", ""], "indented")
    changes = gap.differences["auroc"], gap.differences["log_loss"]
    gaps = (interval(change, 3) for change in changes)
    return Row([each.name, auroc, *gaps, p_cell(each)], "indented")


def analyse(primary: PrimaryAnalysis, workers: Workers) -> AnalysisResult | None:
    if primary.plan.one_at_a_time is None:
        return None
    auroc = measured("auroc", primary.evaluation.performance.measures["auroc"], fine=True)
    rows = [Row(["Main model", auroc, "", "", ""], "strong")]
    found: list[VariantResult] = []
    for group in (LEFT_OUT, ADDED_IN):
        own = [result_of(primary, arm) for arm in primary.variants if arm.variant.group == group]
        own.sort(key=lambda each: each.performance.measures["auroc"].estimate)
        rows += [Row([group], "heading"), *map(_row, own)] if own else []
        found += own
    header = [
        "Model",
        "AUROC (95% CI)",
        "Change in AUROC (95% CI)",
        "Change in log loss (95% CI)",
        "P value",
    ]
    text = (
        "The whole procedure was run again for each line, on the main model’s folds. A predictor "
        "that is not missed may only overlap with another. None of this changes the main model, "
        "and dropping predictors on the strength of it would need a fresh validation."
    )
    notes = ["A higher AUROC and a lower log loss are better. P values ignore the number of lines."]
    notes += p_notes(found)
    notes += [f"{e.name}: {f.message}" for e in found if e.group == ADDED_IN for f in e.findings]
    table = ReportTable("one_at_a_time", "Leave one out, add one in", header, rows, notes)
    section = Section("one_at_a_time", "One predictor at a time", [Paragraph(text), table])
    return AnalysisResult(section, found)
