"""Are there enough patients? Riley's criteria, as a record for the report and as a finding."""

import math
from collections.abc import Sequence
from typing import Literal

import numpy as np

from riskglass.core.cohort import Dataset
from riskglass.core.findings import Finding, Severity
from riskglass.core.messages import setting
from riskglass.core.records import Record
from riskglass.core.sampling import SampleDesign
from riskglass.core.schema import FollowUp
from riskglass.core.transforms import compute_columns
from riskglass.core.wording import counted, number, percent
from riskglass.learners.catalogue import LEARNERS
from riskglass.model.formula import Formula
from riskglass.outcomes.kinds import kind_of
from riskglass.outcomes.time_to_event import TimeToEvent, ends
from riskglass.spec.plan import Plan
from riskglass.stats.samplesize import (
    UNKNOWN_R2,
    Scores,
    for_auroc,
    for_observed_over_expected,
    for_optimism,
    for_overall_risk,
    for_overfitting,
    for_overfitting_of_pairs,
    for_slope,
    for_time_to_event,
    largest_r2_of_rate,
    r2_from_auroc,
    r2_from_concordance,
    r2_from_nagelkerke,
    scores_from_auroc,
)
from riskglass.stats.survival import EVENT
from riskglass.training.design import FEWEST_MISSING
from riskglass.training.simpler.terms import FixedTerms

USUAL_AUROC = 0.75
OE_WIDTH, SLOPE_WIDTH, AUROC_WIDTH = 0.2, 0.2, 0.1
# Fewer patients per parameter than this, in the smallest class, is far outside any advice.
FAR_TOO_FEW = 2
# The older rule of thumb for a validation cohort, and a quarter of it.
USUAL_EVENTS, FEW_EVENTS = 100, 25

# From this many missing values, the default imputation gives a predictor an indicator.
_ONLY_A_MINIMUM = (
    "The parameters are those of a regression with straight-line terms. Splines, trees and "
    "networks use more, so for the models tried here this is only a lower limit."
)
_UNKNOWN = "Riley's advice when nothing is known"
_CENSORED = (
    " Only patients whose status at the horizon is known are counted, at their effective number "
    "once weighted for censoring."
)
_AIMS = (
    "keep overfitting small (effects at most 10% too large)",
    "keep the apparent fit honest (R² at most 0.05 too high)",
    "know the overall risk to within 5 percentage points",
)


class Requirement(Record):
    """The patients needed for one aim, which completes "Enough patients to ..."."""

    aim: str
    patients: int


class SampleSize(Record):
    """Riley's calculation. `assumptions` says in words what went into it.

    `shares` are those of the outcome's levels. `patients` is the number at hand, if there are any.
    With `flexible` learners, whose parameters cannot be counted, `needed` is only a lower limit.
    """

    purpose: Literal["development", "validation", "accuracy"]
    shares: tuple[float, ...]
    requirements: tuple[Requirement, ...]
    needed: int
    assumptions: str
    parameters: int | None = None
    cox_snell_r2: float | None = None
    patients: int | None = None
    flexible: bool = False

    @property
    def events(self) -> int:
        """How many of those needed would have the event, or else the rarest level."""
        share = self.shares[1] if len(self.shares) == 2 else min(self.shares)
        return math.ceil(self.needed * share - 1e-9)

    @property
    def reached(self) -> bool:
        return self.patients is not None and self.patients >= self.needed

    @property
    def enough(self) -> bool:
        return self.reached and not self.flexible

    @property
    def conclusion(self) -> str:
        if self.purpose == "accuracy":
            return (
                f"To judge the test, you need at least {counted(self.needed, 'patient')} "
                f"({self.events:,} with the event)."
            )
        verb = "develop" if self.purpose == "development" else "validate"
        model = "even a plain regression" if self.flexible else "the model"
        who = "with the event" if len(self.shares) == 2 else "in the rarest class"
        return (
            f"To {verb} {model}, Riley's criteria ask for at least "
            f"{counted(self.needed, 'patient')} ({self.events:,} {who})."
        )


def _outcome_in_words(shares: Sequence[float]) -> str:
    if len(shares) == 2:
        return f"an event in {percent(shares[1], 1)} of patients"
    return f"classes of {', '.join(percent(share, 1) for share in shares)}"


def _expected_r2(
    shares: Sequence[float], auroc: float | None, nagelkerke: float | None
) -> tuple[float, str]:
    if auroc is not None:
        return r2_from_auroc(auroc, shares[1]), f"an AUROC of {auroc:.3g}"
    return r2_from_nagelkerke(nagelkerke or UNKNOWN_R2, shares), _nagelkerke_in_words(nagelkerke)


def _nagelkerke_in_words(nagelkerke: float | None) -> str:
    words = f"a Nagelkerke R² of {nagelkerke or UNKNOWN_R2:g}"
    return words if nagelkerke else f"{words} ({_UNKNOWN})"


def _development(
    needs: Sequence[int], shares: Sequence[float], parameters: int, r2: float, assumed: str
) -> SampleSize:
    each = zip(_AIMS, needs, strict=True)
    return SampleSize(
        purpose="development",
        shares=tuple(shares),
        requirements=tuple(Requirement(aim=aim, patients=need) for aim, need in each),
        needed=max(needs),
        assumptions=f"This assumes {counted(parameters, 'candidate parameter')}, {assumed}.",
        parameters=parameters,
        cox_snell_r2=r2,
    )


def for_development(
    shares: Sequence[float],
    parameters: int,
    *,
    auroc: float | None = None,
    nagelkerke: float | None = None,
    cox_snell: float | None = None,
) -> SampleSize:
    """At most one of the three says how good the model is expected to be.

    A multiclass outcome takes only `nagelkerke`, which is assumed for each pair of classes too.
    """
    r2, expected = _expected_r2(shares, auroc, nagelkerke)
    if cox_snell is not None:
        r2, expected = cox_snell, f"a Cox-Snell R² of {cox_snell:g}"
    if len(shares) == 2:
        overfitting = for_overfitting(parameters, r2)
    else:
        each = nagelkerke or UNKNOWN_R2
        overfitting = for_overfitting_of_pairs(parameters, each, shares)
    needs = overfitting, for_optimism(parameters, r2, shares), for_overall_risk(shares)
    assumed = f"{_outcome_in_words(shares)} and {expected}"
    return _development(needs, shares, parameters, r2, assumed)


def for_follow_up(
    rate: float,
    mean_follow_up: float,
    follow_up: FollowUp,
    parameters: int,
    *,
    auroc: float | None = None,
    nagelkerke: float | None = None,
    cox_snell: float | None = None,
) -> SampleSize:
    """Development, for a time to an event. `rate` is per unit of time; `auroc` is Harrell's C."""
    events, horizon = rate * mean_follow_up, follow_up.horizons[0]
    r2 = (nagelkerke or UNKNOWN_R2) * largest_r2_of_rate(rate, mean_follow_up)
    expected = _nagelkerke_in_words(nagelkerke)
    if auroc is not None:
        r2, expected = r2_from_concordance(auroc, events), f"a Harrell's C of {auroc:.3g}"
    if cox_snell is not None:
        r2, expected = cox_snell, f"a Cox-Snell R² of {cox_snell:g}"
    needs = for_time_to_event(
        parameters, r2, rate=rate, mean_follow_up=mean_follow_up, horizon=horizon
    )
    followed = f"{float(f'{mean_follow_up:.3g}'):g} {follow_up.unit}".strip()
    assumed = (
        f"an event seen in {percent(events, 1)} of patients over a mean follow-up of {followed}, "
        f"a risk wanted by {follow_up.duration(horizon)} and {expected}"
    )
    return _development(needs, [1 - events, events], parameters, r2, assumed)


def for_validation(
    shares: Sequence[float],
    auroc: float,
    *,
    scores: tuple[Scores, str] | None = None,
    oe_width: float = OE_WIDTH,
    slope_width: float = SLOPE_WIDTH,
    auroc_width: float = AUROC_WIDTH,
) -> SampleSize:
    """`scores` is the expected spread of logit(risk), and words for it; by default the AUROC's.

    A multiclass outcome needs what its most demanding class needs against the rest.
    """
    rates = shares[1:] if len(shares) == 2 else shares
    spreads = [scores[0] if scores else scores_from_auroc(auroc, rate) for rate in rates]
    needs = {
        f"know observed/expected events to within ±{oe_width / 2:g}": max(
            for_observed_over_expected(rate, width=oe_width) for rate in rates
        ),
        f"know the calibration slope to within ±{slope_width / 2:g}": max(
            for_slope(spread, width=slope_width) for spread in spreads
        ),
        f"know the AUROC to within ±{auroc_width / 2:g}": max(
            for_auroc(auroc, rate, width=auroc_width) for rate in rates
        ),
    }
    spread = scores[1] if scores else "risks spread as that AUROC implies"
    return SampleSize(
        purpose="validation",
        shares=tuple(shares),
        requirements=tuple(Requirement(aim=aim, patients=need) for aim, need in needs.items()),
        needed=max(needs.values()),
        assumptions=(
            f"This assumes {_outcome_in_words(shares)}, an AUROC of {number(auroc)} and a "
            f"well-calibrated model with {spread}."
        ),
    )


def candidate_parameters(dataset: Dataset, *, indicators: bool) -> int:
    """Before any selection: each number that varies, level but the first, and missing indicator."""
    values = compute_columns(dataset.values, dataset.schema.steps)
    count = 0
    for column, variable in dataset.schema.modelled:
        known = values[~np.isnan(values[:, column]), column]
        if len(known) and np.ptp(known):
            count += len(np.unique(known)) - 1 if variable.kind == "categorical" else 1
        count += indicators and len(known) > 0 and len(values) - len(known) >= FEWEST_MISSING
    return count


def _is_flexible(plan: Plan | None) -> bool:
    """Whether the search tries more than straight-line regressions, as it does by default."""
    if plan is None or plan.search.learners is None:
        return not (plan and plan.terms)
    tried = (*plan.search.learners, *plan.search.grids)
    return any(name.startswith("spline") or not LEARNERS[name].regression for name in tried)


def _for_time_to_event(dataset: Dataset, kind: TimeToEvent, parameters: int) -> SampleSize:
    """From the cohort's rate of events up to the last horizon."""
    (time, status), last = ends(dataset), max(kind.follow_up.horizons)
    events = float(dataset.mean((status == EVENT) & (time <= last)))
    followed = float(dataset.mean(time.clip(max=last)))
    return for_follow_up(events / followed, followed, kind.follow_up, parameters)


def _surveyed(dataset: Dataset) -> SampleDesign | None:
    design = dataset.design
    return design if design and design.weight and not design.case_control else None


def _of_dataset(size: SampleSize, dataset: Dataset, patients: int) -> SampleSize:
    effective = " Patients are counted by Kish's effective sample size, for their weights."
    assumptions = size.assumptions + (effective if _surveyed(dataset) else "")
    return size.model_copy(update={"patients": patients, "assumptions": assumptions})


def _patients_and_shares(dataset: Dataset) -> tuple[int, list[float]]:
    """A patient counts once, however many rows they have. Absent levels are left out.

    A survey is worth its effective size. A case-control sample has the cases that it has.
    """
    _, patient, rows = np.unique(dataset.patient, return_inverse=True, return_counts=True)
    surveyed = _surveyed(dataset)
    by_level = np.bincount(dataset.response, dataset.counts if surveyed else 1 / rows[patient])
    if np.count_nonzero(by_level) < 2:
        raise ValueError("a sample size needs two or more classes of the outcome")
    patients = round(surveyed.effective_size) if surveyed else len(rows)
    return patients, (by_level[by_level > 0] / (by_level.sum() if surveyed else patients)).tolist()


def development_size(dataset: Dataset, plan: Plan | None = None) -> SampleSize:
    """The calculation for this dataset. It assumes nothing from the model that will be fitted."""
    patients, shares = _patients_and_shares(dataset)
    indicators = plan is None or plan.steps.imputation == "indicator"
    parameters = candidate_parameters(dataset, indicators=indicators)
    if plan and plan.terms:
        parameters = len(FixedTerms(Formula(plan.terms), dataset).texts)
    size, flexible = for_development(shares, max(parameters, 1)), _is_flexible(plan)
    if isinstance(kind := kind_of(dataset.schema.outcome), TimeToEvent):
        size = _for_time_to_event(dataset, kind, max(parameters, 1))
    if dataset.design and dataset.design.case_control:
        # No number of cases and controls says anything of the overall risk.
        needs = size.requirements[:2]
        size = size.model_copy(
            update={"requirements": needs, "needed": max(n.patients for n in needs)}
        )
    assumptions = f"{size.assumptions} {_ONLY_A_MINIMUM}" if flexible else size.assumptions
    size = size.model_copy(update={"flexible": flexible, "assumptions": assumptions})
    return _of_dataset(size, dataset, patients)


def validation_size(dataset: Dataset, *, auroc: float | None = None) -> SampleSize:
    """The calculation for a new cohort. `auroc` is the model's validated one, if known."""
    patients, shares = _patients_and_shares(dataset)
    kind, censored = kind_of(dataset.schema.outcome), ""
    if not (seen := kind.known(dataset)).all():
        risk = float(kind.prevalence(dataset)[0])
        patients, shares = round(kind.patients(dataset).effective(seen)), [1 - risk, risk]
        censored = _CENSORED
    known = USUAL_AUROC if auroc is None or math.isnan(auroc) else auroc
    # Toward 0.5 no cohort could determine a slope, and at 1 the formulas break down.
    size = for_validation(shares, min(max(known, 0.55), 0.99))
    size = size.model_copy(update={"assumptions": size.assumptions + censored})
    return _of_dataset(size, dataset, patients)


def _reached(size: SampleSize) -> Finding:
    return Finding(
        code="sample-size-met" if size.enough else "sample-size-unknown",
        severity="note",
        domain="analysis",
        message=f"{size.conclusion} There are {size.patients:,}. {size.assumptions}",
    )


def sample_size_findings(dataset: Dataset, plan: Plan | None = None) -> tuple[Finding, ...]:
    """Whether the dataset is large enough to develop a model with these predictors."""
    size = development_size(dataset, plan)
    if size.reached:
        return (_reached(size),)
    patients, parameters = size.patients or 0, size.parameters or 1
    bearable = parameters * patients // max(need.patients for need in size.requirements[:2])
    remedy = "Add patients."
    if 1 <= bearable < parameters:
        remedy = (
            "Add patients, or choose predictors on clinical grounds with "
            + setting("predictors")
            + f": this many patients can bear about {counted(bearable, 'parameter')} in a "
            "regression."
        )
    small = Finding(
        code="sample-size-small",
        severity="serious" if patients * min(size.shares) < FAR_TOO_FEW * parameters else "warning",
        domain="analysis",
        message=(
            f"{size.conclusion} There are {patients:,}, so another sample could give a noticeably "
            f"different model and different risks. {size.assumptions}"
        ),
        remedy=remedy + " A stronger model may need fewer: see `riskglass samplesize`.",
    )
    return (small,)


def validation_size_findings(
    dataset: Dataset, *, auroc: float | None = None
) -> tuple[Finding, ...]:
    """Whether a new cohort is large enough to judge a model."""
    if len(np.unique(dataset.response)) < 2:
        return ()
    size = validation_size(dataset, auroc=auroc)
    if size.reached:
        return (_reached(size),)
    patients = size.patients or 0
    rarest = round(patients * min(size.shares))
    mild: Severity = "warning" if rarest < USUAL_EVENTS else "note"
    unmet = "; ".join(need.aim for need in size.requirements if need.patients > patients)
    small = Finding(
        code="validation-size-small",
        severity="serious" if rarest < FEW_EVENTS else mild,
        domain="analysis",
        message=(
            f"{size.conclusion} There are {patients:,}, too few to: {unmet}. {size.assumptions}"
        ),
        remedy="Judge the model by the intervals, not the estimates, or add patients.",
    )
    return (small,)
