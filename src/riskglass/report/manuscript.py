"""The text for a paper, and its Results paragraphs. They are written from what really ran."""

import math
from collections.abc import Iterator, Sequence

from riskglass.core.records import Estimate
from riskglass.core.wording import counted, interval_digits, listed, number, percent, with_interval
from riskglass.evaluation.results import Results
from riskglass.report.cells import p_stated, share_with_interval
from riskglass.report.centres import centre_methods, centre_text
from riskglass.report.document import Block, Heading, Paragraph, Section
from riskglass.report.follow_up import follow_up_text, proportionality_text
from riskglass.report.missing import amounts
from riskglass.report.sampling import population_shares
from riskglass.report.simpler import simpler_text


def in_sentence(name: str) -> str:
    """A model's title without its opening capital, unless that belongs to a name."""
    first = name.split()[0]
    return name[0].lower() + name[1:] if first[1:].islower() else name


def paragraph(*sentences: str) -> Paragraph:
    return Paragraph(" ".join(filter(None, sentences)), "manuscript")


def _who(results: Results) -> Iterator[str]:
    flow, event = results.flow, results.outcome.event
    used = counted(flow.patients, "patient")
    if flow.patients != flow.rows_used:
        used = f"{flow.rows_used:,} rows from {used}"
    if flow.exclusions:
        reasons = "; ".join(f"{each.reason}: {each.rows:,}" for each in flow.exclusions)
        excluded = flow.rows_read - flow.rows_used
        yield f"Of {flow.rows_read:,} rows, we excluded {excluded:,} ({reasons}), leaving {used}."
    else:
        yield f"We analysed {used}; no row of the table was excluded."
    shares = {name: f"{n:,} ({percent(n / flow.rows_used, 1)})" for name, n in flow.outcome.items()}
    if flow.weighted or results.ranking_only:
        shares = {name: f"{n:,}" for name, n in flow.outcome.items()}
    if results.outcome.follow_up:
        yield from follow_up_text(results)
    elif event is not None:
        yield f"The outcome occurred in {shares[event]}."
    else:
        yield f"The outcome was {listed([f'{name} in {n}' for name, n in shares.items()])}."
    yield from population_shares(results)
    yield from amounts(results)
    yield results.held_out_counts
    if results.development:
        parts = [
            f"{in_sentence(m.name)} ({percent(m.weight)})" for m in results.development.members
        ]
        alone = f"was {in_sentence(results.development.members[0].name)}"
        yield f"The final model {alone if len(parts) == 1 else f'combined {listed(parts)}'}."
        yield from proportionality_text(results.development.hazard_ratios)


def _stated(value: Estimate, digits: int = 2) -> str:
    if math.isnan(value.estimate):
        return "not estimable"
    return with_interval(value, digits).replace("(", "(95% CI ")


def _at_the_threshold(results: Results) -> str:
    found, risk = results.performance.measures, percent(results.performance.threshold or 0, 1)
    calls = [found[name] for name in ("sensitivity", "specificity", "ppv", "npv")]
    digits = max(interval_digits(each, 0, scale=100) for each in calls)
    shares = [share_with_interval(each, digits) for each in calls]
    at = f"a threshold of {risk}"
    if results.thresholds_varied and results.tested_once:
        at = f"the threshold chosen in the training part ({risk})"
    elif results.thresholds_varied:
        at = f"each training part’s own threshold (mean {risk})"
    return (
        f"At {at}, sensitivity was {shares[0]}, specificity {shares[1]}, positive predictive value "
        f"{shares[2]} and negative predictive value {shares[3]}."
    )


def _over_time(results: Results) -> Iterator[str]:
    names = ("c_index", "uno_c", "scaled_brier", "observed_over_expected")
    harrell, uno, scaled, ratio = (_stated(results.performance.measures[name]) for name in names)
    yield (
        f"Harrell’s C was {harrell}, Uno’s C {uno}, the scaled Brier score {scaled} and the ratio "
        f"of observed to expected events {ratio}."
    )
    timed, found = results.outcome.follow_up, results.follow_up
    for each in found.horizons[1:] if found else ():
        auroc, slope = (_stated(each.measures[name]) for name in ("auroc", "calibration_slope"))
        when = timed and timed.duration(each.horizon)
        yield f"By {when}, the AUROC was {auroc} and the calibration slope {slope}."


def _how_well(results: Results) -> Iterator[str]:
    found = results.performance.measures
    kind = "internally validated" if results.development else "validated"
    kind = "optimism-corrected" if results.bootstrapped else kind
    mean = results.kind.phrases.by_when if results.kind.has_event else ", averaged over the levels,"
    yield f"The {kind} AUROC{mean} was {_stated(found['auroc'])}."
    if results.development:
        apparent = number(results.development.apparent["auroc"], interval_digits(found["auroc"]))
        yield f"The apparent AUROC was {apparent}."
    if not results.informative:
        yield (
            "The model was not shown to be better than chance, so we draw no conclusion about its "
            "predictors."
        )
        return
    if results.ranking_only:
        if results.threshold:
            rightly = [share_with_interval(found[name]) for name in results.kind.call_measures]
            yield f"At the threshold, sensitivity was {rightly[0]} and specificity {rightly[1]}."
        return
    brier, slope = _stated(found["brier"], 3), _stated(found["calibration_slope"])
    yield f"The Brier score was {brier} and the calibration slope {slope}."
    if by_cut := results.performance.by_cut:
        yield f"The ranked probability score was {_stated(found['ranked_probability_score'], 3)}."
        areas = [f"{_stated(each['auroc'])} for {name}" for name, each in by_cut.items()]
        yield f"The AUROC was {listed(areas)}."
    if results.kind.has_event:
        yield f"The calibration intercept was {_stated(found['calibration_intercept'])}."
    if results.threshold:
        yield _at_the_threshold(results)
    elif not results.kind.has_event:
        yield f"The most probable level was right in {share_with_interval(found['accuracy'])}."
    if rival := results.comparator:
        gaps, p = rival.comparison.differences, p_stated(rival.comparison.delong_p)
        auroc, loss = _stated(gaps["auroc"], 3), _stated(gaps["log_loss"], 3)
        yield (
            f"Against {rival.name}, the difference in AUROC was {auroc}, DeLong {p}, and in log "
            f"loss {loss}."
        )
    if results.follow_up:
        yield from _over_time(results)
    yield from simpler_text(results)


def results_text(results: Results) -> list[Paragraph]:
    """The Results paragraphs, for any cohort."""
    return [paragraph(*_who(results)), paragraph(*_how_well(results), *centre_text(results))]


def manuscript(results: Results, methods: Sequence[Paragraph], *further: Paragraph) -> Section:
    """`further` paragraphs end the Results."""
    text = "Written from what ran, for you to adapt. The checklist below lists what you must add."
    found: list[Block] = [Heading("Results"), *results_text(results), *further]
    if pooling := [*centre_methods(results)]:
        methods = [*methods, paragraph(*pooling)]
    blocks: tuple[Block, ...] = (Paragraph(text), Heading("Methods"), *methods, *found)
    return Section("manuscript", "Text for a paper", blocks)
