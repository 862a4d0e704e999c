"""What a verdict rests on: the design that was assumed, what is missing, and what is unchecked."""

from collections.abc import Iterator

from riskglass.core.wording import counted, listed, percent
from riskglass.evaluation.results import Results
from riskglass.report.document import VerdictPoint
from riskglass.report.follow_up import assumed_censoring
from riskglass.report.missing import incomplete_share, with_gaps
from riskglass.report.sampling import assumed_sampling

_MOST_NAMED = 3


def _missing(results: Results) -> Iterator[str]:
    flow, share = results.flow, incomplete_share(results)
    if share:
        most = [
            f"{results.title_of[each.name]} ({percent(each.columns[0].missing_share)})"
            for each in with_gaps(results)[:_MOST_NAMED]
        ]
        yield (
            f"About {percent(share)} of rows lack at least one predictor, most often "
            f"{listed(most)}. Those rows were scored too, so the figures hold only "
            "where values go missing as they did here."
        )
    else:
        yield "No predictor value is missing from the rows used."
    if flow.exclusions:
        left_out = flow.rows_read - flow.rows_used
        reasons = "; ".join(f"{each.reason}: {each.rows:,}" for each in flow.exclusions)
        yield f"Left out: {left_out:,} of {counted(flow.rows_read, 'row')} ({reasons})."


def _who(results: Results) -> str:
    found = {each.code: each.columns for each in results.findings}
    by = [*found.get("repeated-patients", ()), *found.get("matched-sets", ())]
    ways = [f"the same {listed(by)}"] if by else []
    if found.keys() & {"duplicate-rows", "near-copies"}:
        ways.append("the same or nearly the same values")
    if not ways and results.flow.patients == results.flow.rows_used:
        clustered = results.design and results.design.psu
        return f"Each row is a different patient{'' if clustered else ', unrelated to the others'}."
    how = " or ".join(ways) or "the same patient"
    return f"Rows with {how} belong together, and are unrelated to the others."


def _assumed(results: Results) -> Iterator[str]:
    flow, event = results.flow, results.outcome.event
    yield _who(results)
    share = "each class’s share"
    if event is not None:
        share = f"the share with the outcome ({percent(flow.outcome[event] / flow.rows_used)})"
    if results.follow_up:
        risk = results.performance.measures["observed_risk"].estimate
        share = f"the risk{results.kind.phrases.by_when} ({percent(risk)})"
    found = {each.code for each in results.findings}
    if results.design:
        yield from assumed_sampling(results, results.design)
    elif "survey-design" in found:
        yield f"The risks are for patients sampled as these were: {share} is not the population’s."
    else:
        yield (
            f"The patients are a cohort in which {share} is the population’s, not a case-control "
            "or weighted sample."
        )
    when = "known for all at one fixed time"
    if "follow-up-time" in found:
        when = "whatever was recorded during each patient’s own follow-up"
    if results.follow_up:
        when = "the time to an event"
    yield f"The outcome is {when}, and every predictor is known before it."
    yield from assumed_censoring(results)
    if results.making is None:
        yield "None of these patients helped to build the model."


def _unchecked(results: Results) -> Iterator[str]:
    yield (
        "A table cannot confirm those assumptions; if one is false, the figures may be far off. "
        "Nor does it show how patients were chosen, whether the outcome was judged blind to the "
        "predictors, or whether treatment changed it."
    )
    if (size := results.sample_size) and size.reached and not size.enough:
        yield (
            "There are enough patients for a plain regression, but no formula says how many the "
            "more flexible models need."
        )


def assumptions(results: Results) -> Iterator[VerdictPoint]:
    yield VerdictPoint(question="How much is missing?", text=" ".join(_missing(results)))
    yield VerdictPoint(question="What was assumed?", text=" ".join(_assumed(results)))
    yield VerdictPoint(question="What could not be checked?", text=" ".join(_unchecked(results)))
