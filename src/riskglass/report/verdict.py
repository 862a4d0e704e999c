"""The plain answer that opens a report, and what it rests on. Each judgement is by an interval."""

import math
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from typing import Literal

from riskglass.core.records import Estimate
from riskglass.core.sampling import RANKING_ONLY
from riskglass.core.wording import counted, interval_digits, listed, number, percent, with_interval
from riskglass.evaluation.findings import calibration_faults, calibration_is_shown
from riskglass.evaluation.results import Comparator, Results
from riskglass.report.cells import share_with_interval
from riskglass.report.centres import centre_answers
from riskglass.report.document import KeyFigure, Verdict, VerdictPoint
from riskglass.report.follow_up import assumed_censoring
from riskglass.report.missing import incomplete_share, with_gaps
from riskglass.report.sampling import assumed_sampling
from riskglass.report.simpler import simpler_answers
from riskglass.stats.uncertainty import mapped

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
    if results.development is None:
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


_GRADE_STARTS = (0.6, 0.7, 0.8, 0.9)
_GRADES = ("poor", "weak", "moderate", "good", "excellent")
# A calibration curve this far from the diagonal, on average, is not called close.
_LARGE_GAP = 0.05
_SLIGHT_GAIN = 0.02
_FEW_FOUND, _FAR_OFF = 0.25, 1.1
_MOST_WORRIES = 4
_MANY_INCOMPLETE = 0.25


def grade(auroc: Estimate) -> str:
    """Words for all that the interval allows.

    >>> grade(Estimate(estimate=0.78, low=0.74, high=0.82))
    'moderate to good'
    """
    low, high = (_GRADES[bisect_right(_GRADE_STARTS, end)] for end in (auroc.low, auroc.high))
    return low if low == high else f"{low} to {high}"


def _calibration(results: Results) -> Literal["off", "good", "unsure", "unknown"]:
    if results.ranking_only:
        return "unknown"
    if calibration_faults(results.performance):
        return "off"
    bent = any(each.calibration.ici.estimate > _LARGE_GAP for each in results.curves.classes)
    return "good" if calibration_is_shown(results.performance) and not bent else "unsure"


def _headline(results: Results) -> str:
    if not results.informative:
        return "On this evidence, the model is no better than chance."
    if any(found.code == "suspiciously-perfect" for found in results.findings):
        return "The model is almost perfect, which usually means that a predictor gives the answer."
    risks = {
        "good": ", and its predicted risks match observed rates.",
        "off": ", but its risks cannot be taken at face value.",
        "unsure": "; the accuracy of its risks is not yet certain.",
        "unknown": "; without a prevalence, only this ranking can be judged.",
    }[_calibration(results)]
    quality = grade(results.performance.measures["auroc"])
    return f"The model’s ability to tell patients apart is {quality}{risks}"


def _auroc_digits(auroc: Estimate) -> int:
    """Decimals of a percentage that keep the limits apart, and clear of 50% and 100%."""
    above_chance = mapped(auroc, lambda area: area - 0.5)
    return interval_digits(above_chance, int(auroc.high > 0.99), scale=100)


def _how_good(results: Results) -> str:
    auroc = results.performance.measures["auroc"]
    if math.isnan(auroc.estimate):
        return "It cannot be said: the patients it was tested on do not include both outcomes."
    phrases = results.kind.phrases
    often = percent(auroc.estimate, _auroc_digits(auroc))
    return (
        f"Given {phrases.pair}, it gives the first the higher risk {often} of the time"
        f"{phrases.averaged}. "
        "A coin would manage 50%."
    )


def _how_sure(results: Results) -> str:
    auroc, patients = results.performance.measures["auroc"], results.performance.patients
    if math.isnan(auroc.low):
        return "There is no interval, so the model has not been shown to beat chance."
    basis = f"judged on {patients:,} {results.tested_on}"
    if results.development and results.tested_once:
        basis += f", a single hold-out from the {results.flow.patients:,}"
    if results.bootstrapped:
        basis = f"on {results.flow.patients:,} patients, corrected for optimism by the bootstrap"
    chance = "That range includes 50%, so chance cannot be ruled out."
    if results.informative:
        chance = "All of that range is better than chance."
    elif auroc.high < 0.5:
        chance = "That is worse than guessing: it may be noise, or a coding may be reversed."
    digits = _auroc_digits(auroc)
    span = f"{percent(auroc.low, digits)} and {percent(auroc.high, digits)}"
    return (
        f"For patients like these, the true figure is probably between {span} (95% interval, "
        f"{basis}). {chance}"
    )


def _risks(results: Results) -> str:
    state = _calibration(results)
    if state == "unknown":
        return f"It gives none. {RANKING_ONLY}"
    if state == "off":
        return f"No. {' '.join(calibration_faults(results.performance))}"
    gaps = [each.calibration.ici for each in results.curves.classes]
    gap = ""
    if all(math.isfinite(each.estimate) for each in gaps):
        worst = mapped(max(gaps, key=lambda each: each.estimate), lambda share: 100 * share)
        gap = (
            f" Predicted and observed risks differ by {with_interval(worst, 1)} percentage "
            f"points on average{results.kind.phrases.worst}."
        )
    if state == "good":
        return f"Yes, roughly, for groups of patients like these.{gap}"
    return f"No fault in their level or spread was shown, but one cannot be ruled out.{gap}"


def auroc_difference(gap: Estimate) -> str:
    if gap.low == gap.high == 0:
        return "The two put these patients in the same order, so their AUROCs are equal."
    return f"The difference in AUROC is {with_interval(gap, 3)}."


def against(comparator: Comparator, *, ranking_only: bool = False) -> str:
    """Whether the model beats another, by the paired intervals of AUROC and log loss."""
    auroc, loss = (comparator.comparison.differences[name] for name in ("auroc", "log_loss"))
    if ranking_only:
        return ranks_better(auroc)
    ranking = (auroc.low > 0) - (auroc.high < 0)
    accuracy = (loss.high < 0) - (loss.low > 0)
    words = {
        (1, 1): "Yes: it ranks patients better and its risks are more accurate.",
        (1, 0): "In part: it ranks patients better, but its risks are not clearly more accurate.",
        (0, 1): "In part: its risks are more accurate, but it does not clearly rank better.",
        (0, 0): "Not clearly: the difference is within what chance could give.",
        (1, -1): "In part: it ranks patients better, but its risks are less accurate.",
        (-1, 1): "In part: its risks are more accurate, but it ranks patients worse.",
        (0, -1): "No: its risks are less accurate, and it does not clearly rank better.",
        (-1, 0): "No: it ranks patients worse, and its risks are not clearly more accurate.",
        (-1, -1): "No: it ranks patients worse and its risks are less accurate.",
    }[ranking, accuracy]
    if words.startswith("Yes") and auroc.estimate < _SLIGHT_GAIN:
        words = words.replace("Yes", "Yes, but only slightly")
    return f"{words} {auroc_difference(auroc)}"


def ranks_better(gap: Estimate) -> str:
    """Whether the model beats another, where there are no risks to compare."""
    words = "Not clearly: the difference is within what chance could give."
    if gap.low > 0 or gap.high < 0:
        words = "Yes, it ranks patients better." if gap.low > 0 else "No, it ranks patients worse."
    return f"{words} {auroc_difference(gap)}"


def _answers(results: Results) -> Iterator[VerdictPoint]:
    yield VerdictPoint(question="How good is it?", text=_how_good(results))
    yield VerdictPoint(question="How sure is that?", text=_how_sure(results))
    if results.informative:
        yield VerdictPoint(question="Are its risks right?", text=_risks(results))
        yield from centre_answers(results)
    if comparator := results.comparator:
        text = against(comparator, ranking_only=results.ranking_only)
        if not results.informative:
            text = "There is nothing to compare until it beats chance."
        yield VerdictPoint(question=f"Does it beat {comparator.name}?", text=text)
    yield from simpler_answers(results)


def _blind_spots(results: Results) -> Iterator[str]:
    """Whom the model fails, although it does well overall."""
    overall = results.performance.measures.get("sensitivity")
    for level, measures in results.performance.by_class.items():
        if measures["sensitivity"].high < _FEW_FOUND:
            found = percent(measures["sensitivity"].estimate)
            yield (
                f"Naming the most probable class finds only {found} of patients with “{level}”. "
                "Use that class’s risk, with a threshold of its own."
            )
    for grouping in results.subgroups:
        for group in (each for each in grouping.groups if each.status == "judged"):
            who, own = f"In the subgroup {grouping.title}: {group.label},", group.measures
            if overall and "sensitivity" in own and own["sensitivity"].high < overall.low / 2:
                found = share_with_interval(own["sensitivity"])
                yield f"{who} the threshold finds only {found} of cases."
            ratio = own.get("observed_over_expected")
            if ratio and (ratio.low > _FAR_OFF or ratio.high < 1 / _FAR_OFF):
                how = "low" if ratio.low > 1 else "high"
                yield f"{who} risks are too {how}: observed/expected is {with_interval(ratio)}."


def _worries(results: Results) -> tuple[VerdictPoint, tuple[str, ...]]:
    said = (
        "no-better-than-chance",
        "case-control",
        *(["miscalibrated"] if results.informative else []),
    )
    grave = [f.message for f in results.findings if f.severity != "note" and f.code not in said]
    if results.sample_size:
        grave = [each.removesuffix(results.sample_size.assumptions).strip() for each in grave]
    if (incomplete := incomplete_share(results)) > _MANY_INCOMPLETE:
        grave.append(
            f"With about {percent(incomplete)} of rows incomplete, risks may rest on which values "
            "were recorded, and that differs from place to place."
        )
    grave += _blind_spots(results) if results.informative else ()
    text = "It has not been tested on a separate cohort, where models usually do worse."
    if results.development is None:
        text = "These figures describe this cohort; others may differ."
    if not results.informative:
        text = "Do not use this model, or read meaning into its predictors."
    if len(grave) > _MOST_WORRIES + 1:
        more = counted(len(grave) - _MOST_WORRIES, "more warning")
        grave = [*grave[:_MOST_WORRIES], f"There are {more} under Findings and Subgroups."]
    return VerdictPoint(question="What to worry about?", text=text), tuple(grave)


def _figures(results: Results) -> Iterator[KeyFigure]:
    measures, threshold = results.performance.measures, results.performance.threshold

    shares = results.kind.call_measures
    share_digits = max(interval_digits(measures[name], 0, scale=100) for name in shares)

    def figure(label: str, name: str, *, remark: str = "") -> KeyFigure:
        value = measures[name]
        show, digits = (
            (percent, share_digits) if name in shares else (number, interval_digits(value))
        )
        estimate, low, high = (show(x, digits) for x in (value.estimate, value.low, value.high))
        span = f"95% CI {low} to {high}"
        span = span if math.isfinite(value.estimate) else "could not be determined"
        return KeyFigure(label=label, value=estimate, interval=span, remark=remark)

    yield figure(results.kind.phrases.auroc, "auroc")
    if not results.informative:
        return
    if results.ranking_only:
        if threshold is not None:
            yield from (figure(n.capitalize(), n, remark="at the threshold") for n in shares)
        return
    yield figure("Calibration slope", "calibration_slope", remark="1 is ideal")
    if not results.kind.has_event:
        commonest = percent(results.performance.confusion.sum(1).max() / results.performance.rows)
        remark = f"always naming the commonest class gives {commonest}"
        yield figure("Accuracy", "accuracy", remark=remark)
    elif threshold is not None and math.isfinite(threshold):
        averaged = results.thresholds_varied and not results.tested_once
        remark = f"at a {'mean ' if averaged else ''}threshold of {percent(threshold, 1)}"
        yield figure("Sensitivity", "sensitivity", remark=remark)
        yield figure("Specificity", "specificity", remark=remark)


def verdict(results: Results, more: Sequence[VerdictPoint] = ()) -> Verdict:
    """`more` answers follow those on performance."""
    auroc = results.performance.measures["auroc"]
    worry, worries = _worries(results)
    severities = {found.severity for found in results.findings}
    tone: Literal["good", "caution", "bad"] = "good"
    if not results.informative or "serious" in severities:
        tone = "bad"
    elif worries or _calibration(results) != "good" or auroc.low < _GRADE_STARTS[0]:
        tone = "caution"
    return Verdict(
        tone=tone,
        headline=_headline(results),
        answers=(*_answers(results), *more, *assumptions(results), worry),
        worries=worries,
        figures=tuple(_figures(results)),
        auroc=auroc if math.isfinite(auroc.low + auroc.high) else None,
    )
