"""What the page says of the model: who it was built on, how well it did, and what is wrong."""

import math
from dataclasses import dataclass

from riskglass.core.schema import SMALLEST_GROUP, Outcome
from riskglass.core.wording import counted, listed, percent, with_interval
from riskglass.explain.words import risk_name
from riskglass.model.card import ModelCard
from riskglass.model.riskmodel import RiskModel
from riskglass.model.saved import beats_chance

_SCHEMES = {
    "nested": "by nested cross-validation",
    "holdout": "on patients held out at random",
    "bootstrap": "by the bootstrap, corrected for optimism",
    "site": "on each site, held out in turn",
    "time": "on the latest patients, held out",
}
_MEASURES = {
    "auroc": (
        "Telling patients apart (AUROC)",
        "0.5 is a coin toss, and 1 is perfect.",
    ),
    "calibration_slope": (
        "Calibration slope",
        "1 is ideal. Under 1, risks are too extreme; over 1, too cautious.",
    ),
    "observed_over_expected": (
        "Observed over expected cases",
        "1 is ideal. Under 1, risks are too high overall; over 1, too low.",
    ),
}


@dataclass(frozen=True)
class About:
    """`measures` are (name, estimate with interval, how to read it).

    `cohort` is empty for a published model, and `origin` for one that was developed here.
    """

    title: str
    origin: str
    cox: bool
    equation: tuple[tuple[str, float], ...]
    population: str
    cohort: str
    validation: str
    measures: tuple[tuple[str, str, str], ...]
    threshold: tuple[str, ...]
    trusted: bool
    serious: tuple[str, ...]
    warnings: tuple[str, ...]


def about_model(model: RiskModel, card: ModelCard) -> About:
    outcome, validated = model.variables.outcome, card.validated
    scheme = _SCHEMES.get(card.settings.get("validation", {}).get("scheme"), "out of sample")
    validation = f"Estimated {scheme}, within the study's own data, with 95% intervals."
    if card.provenance == "published":
        validation = "Not known here. See its paper, and validate it on your own patients."
    elif card.provenance == "recalibrated":
        validation = (
            "Estimated by cross-validating a recalibration on these patients, with 95% intervals. "
            "What was recalibrated is close to ideal by construction, and has not been confirmed."
        )
    unnamed = f"Risk of {risk_name(outcome)}" if outcome.event else f"Predicting {outcome.title}"
    return About(
        title=card.title or unnamed,
        origin=_origin(card),
        cox=bool(card.published and card.published.baseline_survival),
        equation=_equation(card),
        population=(card.population or "").strip().removesuffix("."),
        cohort=_cohort(outcome, card) + _sampling(card),
        validation=validation,
        measures=tuple(
            (title, with_interval(validated[name]), reading)
            for name, (title, reading) in _MEASURES.items()
            if name in validated
            and math.isfinite(validated[name].estimate)
            and (name == "auroc" or not card.ranking_only)
        ),
        threshold=_threshold(model, card),
        trusted=card.provenance == "published" or beats_chance(validated),
        serious=tuple(each.message for each in card.findings if each.severity == "serious"),
        warnings=tuple(each.message for each in card.findings if each.severity == "warning"),
    )


def _origin(card: ModelCard) -> str:
    if card.published and card.provenance == "published":
        return f"Typed in from {card.published.cited}. It has not been validated here."
    if card.published:
        return f"Typed in from {card.published.cited}, and then recalibrated."
    if card.provenance == "recalibrated":
        patients = counted(card.origins[0].cohort.patients, "patient")
        return f"Developed on {patients}, and then recalibrated on others."
    return ""


def _equation(card: ModelCard) -> tuple[tuple[str, float], ...]:
    """Shown only while it still gives the page's risks."""
    if card.published is None or card.provenance != "published" or not card.published.terms:
        return ()
    survival = card.published.baseline_survival
    first = ("Baseline survival", survival) if survival else ("Intercept", card.published.intercept)
    centred = survival and card.published.intercept
    constant = [("Constant in the sum", card.published.intercept)] if centred else []
    return (first, *constant, *card.published.terms.items())


def _cohort(outcome: Outcome, card: ModelCard) -> str:
    if (cohort := card.cohort) is None:
        return ""
    size = counted(cohort.patients, "patient")
    if cohort.rows != cohort.patients:
        size = f"{counted(cohort.rows, 'record')} of {size}"
    if min(cohort.outcome.values()) < SMALLEST_GROUP:
        return f"{size}."
    if outcome.event:
        return f"{size}, {cohort.outcome[outcome.levels[1]]:,} with {risk_name(outcome)}."
    counts = [f"{level} in {cohort.outcome[level]:,}" for level in outcome.levels]
    return f"{size}; {outcome.title} was {listed(counts)}."


def _sampling(card: ModelCard) -> str:
    if (design := card.design) and design.prevalence is not None:
        return (
            " They were chosen as cases and controls, and the risks are for a population in which "
            f"{100 * design.prevalence:g}% are cases."
        )
    return " They were weighted to stand for their population." if design and design.weight else ""


def _threshold(model: RiskModel, card: ModelCard) -> tuple[str, ...]:
    if model.threshold is None:
        return ()
    shares = {
        name: percent(value.estimate)
        for name, value in card.validated.items()
        if math.isfinite(value.estimate)
    }
    sentences = [
        "The threshold is the risk from which the study flags a patient. A flag is not a diagnosis."
    ]
    if {"sensitivity", "specificity"} <= shares.keys():
        sentences.append(
            f"In validation it flagged {shares['sensitivity']} of those with the outcome, and "
            f"rightly left {shares['specificity']} of the others unflagged."
        )
    if {"ppv", "npv"} <= shares.keys():
        missed = percent(1 - card.validated["npv"].estimate)
        sentences.append(
            f"Of those flagged, {shares['ppv']} had the outcome. Of the rest, {missed} had it."
        )
    return (*sentences, f"How it was chosen: {model.threshold.rule}.")
