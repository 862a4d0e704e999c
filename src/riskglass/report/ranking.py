"""The sections of a case-control study with no prevalence, which show no absolute risk."""

from riskglass.core.sampling import RANKING_ONLY
from riskglass.evaluation.results import Results
from riskglass.explain.interpretation import Interpretation
from riskglass.report.cells import MEASURES, measured
from riskglass.report.document import Block, Paragraph, ReportTable, Row, Section
from riskglass.report.figures import performance as plots
from riskglass.report.figures.rankings import permutation_plot


def performance(results: Results, *, caution: str = RANKING_ONLY) -> Section:
    measures = results.performance.measures
    rows = [
        Row([MEASURES[name][0], measured(name, measures[name], fine=True), MEASURES[name][1]])
        for name in ("auroc", "c_index", "uno_c", *results.kind.call_measures)
        if name in measures
    ]
    notes = [f"The threshold is {results.threshold.rule}."] if results.threshold else []
    header = ["Measure", "Validated (95% CI)", "How to read it"]
    blocks: tuple[Block, ...] = (
        Paragraph(caution, "caution"),
        Paragraph(f"The figures come from {results.performance.patients:,} {results.tested_on}."),
        plots.roc(results.curves, comparator=results.comparator.name if results.comparator else ""),
        ReportTable("performance", "Discrimination", header, rows, notes, (0, 2)),
    )
    return Section("performance", "Performance", blocks)


def explanation(results: Results, interpretation: Interpretation) -> Section | None:
    if not results.informative:
        return None
    text = "This describes the model, not the disease: an associated predictor need not be a cause."
    blocks = Paragraph(text), permutation_plot(interpretation.permutation)
    return Section("explanation", "What drives the ranking", blocks)
