"""added: what some markers add to the other predictors."""

from riskglass.analyses.result import AnalysisResult, PrimaryAnalysis
from riskglass.analyses.variant_fits import WITHOUT_MARKERS, markers_in
from riskglass.evaluation.added_value import added_value
from riskglass.evaluation.markers import marker_test
from riskglass.execution.workers import Workers
from riskglass.report import added_value as report


def analyse(primary: PrimaryAnalysis, workers: Workers) -> AnalysisResult | None:
    plan, results = primary.plan, primary.evaluation
    if not plan.added:
        return None
    markers = markers_in(plan, primary.cohort)
    without = next(arm for arm in primary.variants if arm.name == WITHOUT_MARKERS).development
    test = marker_test(primary.cohort.dataset, markers)
    found = added_value(
        primary.development.held_out, without.held_out, markers, test, seed=plan.seed
    )
    return AnalysisResult(
        report.section(results, found),
        found,
        answers=[report.answer(results, found)],
        methods_text=" ".join(report.methods_text(results, found)),
        results_text=" ".join(report.results_text(results, found)),
    )
