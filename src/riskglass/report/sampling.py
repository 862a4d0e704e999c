"""What a report says of a survey's design, or of a case-control sample."""

from collections.abc import Iterator

from riskglass.core.sampling import SampleDesign, SurveyUnits
from riskglass.core.wording import counted, listed, percent
from riskglass.evaluation.results import Results
from riskglass.report.cells import share_with_interval
from riskglass.report.document import Block, Heading, Paragraph


def _units(design: SampleDesign, units: SurveyUnits) -> str:
    psus = f"{counted(units.psus, 'primary sampling unit')} ({design.psu})"
    strata = f"{units.strata:,} {'stratum' if units.strata == 1 else 'strata'} ({design.strata})"
    return f"{psus} in {strata}" if design.psu and design.strata else psus if design.psu else strata


def population_shares(results: Results) -> Iterator[str]:
    """How common the outcome is in the population."""
    design, event = results.design, results.outcome.event
    if design is None:
        return
    if design.prevalence is not None:
        yield f"The population’s prevalence was taken to be {100 * design.prevalence:g}%."
    elif design.shares:
        shown = {name: share_with_interval(each, 1) for name, each in design.shares.items()}
        each = shown[event] if event else listed([f"{n} {text}" for n, text in shown.items()])
        yield f"The weighted prevalence, with its 95% CI, was {each}."
    if design.weight:
        yield f"The effective sample size (Kish) was {design.effective_size:,.0f}."


def design_methods(results: Results) -> Iterator[str]:
    """Sentences for a paper's Methods."""
    if (design := results.design) is None:
        return
    used = "every estimate"
    if results.development:
        used = "fitting, tuning, calibration, the threshold and every estimate"
    if design.case_control:
        yield "This was a case-control sample."
    if design.ranking_only:
        yield "As no prevalence was given, we estimated no absolute risks."
    if design.weight:
        yield f"Sampling weights ({design.weight}), scaled to a mean of 1, were used in {used}."
    if design.prevalence is not None:
        yield (
            f"Cases and controls were weighted to a prevalence of {100 * design.prevalence:g}%, "
            f"which was treated as known, in {used}."
        )
    if design.weighted:
        yield "Counts are unweighted."
    if (units := design.units) is None:
        return
    yield (
        f"Variances were estimated by Taylor linearisation over {_units(design, units)}, with "
        f"{counted(units.degrees_of_freedom, 'degree')} of freedom and no finite population "
        "correction. Patients who were analysed, and subgroups, were treated as subpopulations of "
        "the whole table."
    )
    if units.lone:
        yield f"Strata with a single unit ({units.lone:,}) were centred at the overall mean."
    if (
        results.development
        and design.psu
        and results.development.plan.validation.scheme not in ("site", "time")
    ):
        yield (
            "Each sampling unit was kept whole in validation."
            if units.in_one_fold
            else "There were too few sampling units to keep each whole in validation, so patients "
            "of one unit were on both sides of a split."
        )


def design_blocks(results: Results) -> Iterator[Block]:
    if results.design is not None:
        yield Heading("How were the patients sampled?")
        yield Paragraph(" ".join([*design_methods(results), *population_shares(results)]))


def assumed_sampling(results: Results, design: SampleDesign) -> Iterator[str]:
    """For the verdict's assumptions."""
    if design.case_control:
        yield "The cases and the controls are each typical of their kind in the population."
    if design.prevalence is not None:
        yield (
            f"The population’s prevalence is {100 * design.prevalence:g}%. The table cannot check "
            "that, and every risk and predictive value depends on it."
        )
    if design.weight:
        event = design.shares.get(results.outcome.event or "")
        share = f", in which {percent(event.estimate, 1)} have the outcome" if event else ""
        yield f"Weighted by {design.weight}, the patients stand for the population{share}."
    elif not design.case_control:
        yield "Every patient had the same chance of being sampled."
    if design.units:
        yield f"The intervals follow {_units(design, design.units)}."
    elif design.weight:
        yield "The sample has no clusters; if it has, the intervals are too narrow."
