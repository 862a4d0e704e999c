"""What only the report of a time to an event has: follow-up, horizons and hazard ratios."""

import math
from collections.abc import Iterator

from riskglass.core.errors import quoted
from riskglass.core.schema import FollowUp
from riskglass.core.wording import listed, with_interval
from riskglass.evaluation.follow_up import MEASURES_AT_A_HORIZON, FollowUpResults
from riskglass.evaluation.hazard_ratios import Hazard, HazardRatios
from riskglass.evaluation.results import ModelDevelopment, Results
from riskglass.learners.catalogue import LEARNERS
from riskglass.report.cells import (
    MEASURES,
    measured,
    p_stated,
    plain,
    probability,
    share,
    share_with_interval,
)
from riskglass.report.document import Block, Cell, Heading, Paragraph, ReportTable, Row, Value
from riskglass.report.figures.incidence import incidence

# A table's name, its title, and the regression behind it.
_TABLES: dict[Hazard, tuple[str, str, str]] = {
    "ordinary": ("hazard_ratios", "Adjusted hazard ratios", "Cox regression"),
    "cause-specific": ("hazard_ratios", "Adjusted cause-specific hazard ratios", "Cox regression"),
    "subdistribution": (
        "subdistribution_hazard_ratios",
        "Adjusted subdistribution hazard ratios",
        "Fine-Gray regression",
    ),
}
_COMPETING = {"fine-gray": "subdistribution (Fine-Gray)", "cause-specific": "cause-specific"}


def _timed(results: Results) -> Iterator[tuple[FollowUp, FollowUpResults]]:
    """Once for a time to an event, and never for another outcome."""
    if results.outcome.follow_up and results.follow_up:
        yield results.outcome.follow_up, results.follow_up


def _source_of_weights(found: FollowUpResults) -> str:
    if found.censoring_modelled:
        return "a Cox model of censoring, as censoring depended on the predictors or the design"
    return "reverse Kaplan-Meier, as censoring was not found to depend on the predictors"


def _median(follow_up: FollowUp, found: FollowUpResults) -> str:
    if math.isnan(found.median):
        return "The median follow-up by reverse Kaplan-Meier was not reached."
    return f"The median follow-up was {follow_up.duration(found.median)} (reverse Kaplan-Meier)."


def _by_horizon(follow_up: FollowUp, found: FollowUpResults, suffix: str = "") -> list[str]:
    return [f"By {follow_up.duration(each.horizon)}{suffix}" for each in found.horizons]


def assumed_censoring(results: Results) -> Iterator[str]:
    """For the verdict's assumptions."""
    for follow_up, found in _timed(results):
        like = "those with the same predictors" if found.censoring_modelled else "those"
        yield f"Patients who were censored had the same prospects as {like} still followed."
        if follow_up.competing:
            yield f"After {quoted(follow_up.competing)}, the event cannot happen."
        else:
            yield "No competing event, such as another death, was coded as censoring."


def follow_up_blocks(follow_up: FollowUp, found: FollowUpResults) -> Iterator[Block]:
    each = found.horizons
    text = (
        "Every risk is a cumulative incidence. Patients who were followed to the horizon, or "
        "to an event, are weighted to stand also for any who were censored before it. The "
        f"weights come from {_source_of_weights(found)}."
    )
    if follow_up.competing:
        text += f" After {quoted(follow_up.competing)}, the event cannot happen."
    rows = [
        Row(["Events seen", *(plain(one.events, 0) for one in each)]),
        Row(["Patients still at risk", *(plain(one.followed, 0) for one in each)]),
        Row(["Not censored (reverse Kaplan-Meier)", *(share(one.uncensored) for one in each)]),
    ]
    yield Heading("How long were they followed?")
    yield Paragraph(f"{_median(follow_up, found)} {text}")
    yield ReportTable("follow_up", "Follow-up", ["Measure", *_by_horizon(follow_up, found)], rows)


def horizon_blocks(results: Results) -> Iterator[Block]:
    """The incidence in groups of risk and, with several horizons, the performance at each."""
    for follow_up, found in _timed(results):
        if any(group.times for group in found.groups):
            yield incidence(follow_up, found)
        if len(each := found.horizons) > 1:
            rows = [
                Row([MEASURES[n][0], *(measured(n, one.measures[n], fine=True) for one in each)])
                for n in MEASURES_AT_A_HORIZON
            ]
            header = ["Measure", *_by_horizon(follow_up, found, " (95% CI)")]
            note = f"Elsewhere this report is about the risk{results.kind.phrases.by_when}."
            yield ReportTable("horizons", "Performance at each horizon", header, rows, [note])


def _proportionality(found: HazardRatios) -> str:
    overall = "" if math.isnan(found.proportional_p) else p_stated(found.proportional_p)
    which = "" if found.hazard == "ordinary" else f"{found.hazard} "
    if changing := found.not_proportional:
        return (
            f"The {which}hazards were not proportional for {listed(changing)}, so such a hazard "
            "ratio is an average over this cohort’s follow-up."
        )
    if found.proportional_p < 0.05:
        return (
            f"The {which}hazards were not proportional overall ({overall}), though no one "
            "predictor stood out, so hazard ratios are averages over this cohort’s follow-up."
        )
    return f"No departure from proportional {which}hazards was shown" + (
        f" (global test, {overall})." if overall else "."
    )


def _hazard_table(found: HazardRatios) -> ReportTable:
    rows, (name, title, regression) = [], _TABLES[found.hazard]
    for at, term in enumerate(found.terms):
        ratio = Value(term.reason or with_interval(term.hazard_ratio), term.hazard_ratio)
        again = at > 0 and found.terms[at - 1].name == term.name
        steady: Cell = "" if again else probability(term.proportional_p)
        rows.append(Row([term.title, term.contrast, ratio, probability(term.p), steady]))
    header = [
        "Predictor",
        "Contrast",
        "Hazard ratio (95% CI)",
        "P value",
        "Proportional hazards, P",
    ]
    notes = [
        f"From unpenalised {regression} on {found.rows.text} rows, over all of their follow-up.",
        *found.notes,
        "The last column is Grambsch and Therneau’s test for the whole predictor: a small P means "
        "that its hazard ratio changes with time.",
    ]
    return ReportTable(name, title, header, rows, notes, (0, 1))


def hazard_ratio_blocks(results: Results, models: tuple[HazardRatios, ...]) -> Iterator[Block]:
    if len(models) > 1:
        text = (
            "A cause-specific hazard ratio compares rates of the event among patients who are "
            "still at risk. A subdistribution hazard ratio says whether the cumulative incidence "
            "is higher, which also depends on the competing event."
        )
        if results.follow_up and results.follow_up.censoring_modelled:
            text += (
                " It assumes that censoring is unrelated to the predictors. That was not so here, "
                "and it may be biased."
            )
        yield Paragraph(text)
    for found in models:
        if found.reason:
            yield Paragraph(f"{_TABLES[found.hazard][1]} are not given. {found.reason}")
            continue
        fails = found.not_proportional or found.proportional_p < 0.05
        yield _hazard_table(found)
        yield Paragraph(_proportionality(found), "caution" if fails else "body")


def outcome_methods(results: Results) -> Iterator[str]:
    """Sentences for a paper's Methods, on what was predicted."""
    for follow_up, _ in _timed(results):
        outcome, (first, *others) = results.outcome, map(follow_up.duration, follow_up.horizons)
        timed = " to ".join(follow_up.columns)
        also = f", and also by {listed(others)}" if others else ""
        yield (
            f"The outcome was the time ({timed}) until {outcome.title} was “{outcome.event}”. We "
            f"predicted its cumulative incidence by {first}{also}."
        )
        if follow_up.competing:
            competing = listed([f"“{level}”" for level in follow_up.competing])
            yield f"We treated {competing} as competing with it."
        yield "Other patients were censored at their last contact, and none was excluded for that."


def learner_methods(results: Results, development: ModelDevelopment) -> Iterator[str]:
    """Sentences for a paper's Methods, on how the candidates learned from censored follow-up."""
    tried = [
        row.choice for row in development.leaderboard if row.choice and row.status == "candidate"
    ]
    hazards = [choice for choice in tried if LEARNERS[choice.learner].hazards]
    for follow_up, _ in _timed(results):
        if hazards:
            # Boosted Cox has no such setting: it is always Fine and Gray's.
            settings = {str(each.settings.get("competing", "fine-gray")) for each in hazards}
            ways = sorted(_COMPETING[setting] for setting in settings)
            how = f" They modelled {listed(ways)} hazards." if follow_up.competing else ""
            yield (
                "Cox models learned from the follow-up times, and each was turned into the linear "
                f"function of its score that came closest to the log-odds of its risks.{how}"
            )
        if len(hazards) < len(tried):
            yield (
                f"{'The other' if hazards else 'All'} models learned from the status at the "
                "horizon, and assume no proportional hazards."
            )
        yield (
            "Wherever the status at the horizon was fitted or scored, patients were weighted by "
            "the inverse probability of censoring, estimated within each training part."
        )


def censoring_methods(results: Results) -> Iterator[str]:
    """Sentences for a paper's Methods, on how performance was measured."""
    for follow_up, found in _timed(results):
        yield (
            "The measures refer to the status at the horizon, so the AUROC is time-dependent "
            "(cumulative/dynamic) and the calibration slope is on the log-odds. They were weighted "
            f"by the inverse probability of censoring, from {_source_of_weights(found)} (score "
            "test, at P < 0.001). The intervals allow for the estimated rate of censoring."
        )
        if follow_up.competing:
            yield "Patients with a competing event counted as not having had the event."
        yield (
            "We also computed the scaled Brier score and Harrell’s and Uno’s C up to the horizon, "
            "the cumulative incidence in groups of predicted risk, and the median follow-up by "
            "reverse Kaplan-Meier."
        )


def hazard_ratio_methods(models: tuple[HazardRatios, ...]) -> Iterator[str]:
    if fitted := [found.hazard for found in models if found.terms]:
        each = listed([f"{_TABLES[h][1].lower()} by {_TABLES[h][2]}" for h in fitted])
        yield (
            f"To describe the cohort, we estimated {each}, over all follow-up and with Efron’s "
            "method for ties. Proportional hazards were checked by Grambsch and Therneau’s test, "
            "with Holm’s correction for the number of predictors."
        )


def follow_up_text(results: Results) -> Iterator[str]:
    """Sentences for a paper's Results, on what became of the patients."""
    for follow_up, found in _timed(results):
        status = "; ".join(f"{name}, {rows:,}" for name, rows in results.flow.status.items())
        risk = share_with_interval(found.horizons[0].measures["observed_risk"], 1)
        yield _median(follow_up, found)
        yield f"The status{results.kind.phrases.by_when} was: {status}."
        among = " among those held out" if results.held_out_counts else ""
        yield f"The cumulative incidence{among} was {risk.replace('(', '(95% CI ')}."


def proportionality_text(models: tuple[HazardRatios, ...]) -> Iterator[str]:
    return (_proportionality(found) for found in models if found.terms)
