"""What a fit will do, in one paragraph, for the user to check before it starts."""

from collections.abc import Callable

from riskglass.core.schema import Outcome
from riskglass.core.wording import counted, listed
from riskglass.outcomes.kinds import kind_of
from riskglass.spec.data import Criterion
from riskglass.spec.plan import Plan
from riskglass.study.inspect import Inspection
from riskglass.training.schemes import LARGE_TABLE

_BOUNDS = {"at_least": "at least", "above": "above", "at_most": "at most", "below": "below"}
_IMPUTATION = {
    "indicator": "A missing value is filled in with the median, and the gap itself may inform.",
    "median": "A missing value is filled in with the median.",
    "chained": "A missing value is estimated from the other predictors.",
    "multiple": "Missing values are handled by multiple imputation.",
    "complete": "The model learns from complete rows only, and is tested on all.",
}
Namer = Callable[[str], str]


def statement(found: Inspection) -> list[str]:
    """The sentences, for a study that can be fitted. The page adds the count of predictors."""
    plan, outcome = found.plan, found.target
    if outcome is None:
        return []
    labels = {column.name: column.label for column in found.columns}

    def named(name: str) -> str:
        return f"“{labels.get(name) or name}”"

    gaps = any(each.missing for each in found.columns if each.use == "predictor")
    criteria = [_criterion(each, named) for each in plan.eligibility]
    whose = f", those whose {' and whose '.join(criteria)}" if criteria else ""
    markers = listed([named(name) for name in plan.added]) if plan.added else ""
    sentences = [
        _aim(outcome, plan, named),
        f"It will learn from {counted(found.patients, 'patient')}{whose}.",
        f"It is a regression with these terms, fixed in advance: {plan.terms}."
        if plan.terms
        else "",
        _sampling(plan, named),
        _IMPUTATION[plan.steps.imputation] if gaps else "",
        _validation(plan, found.patients, named),
        _threshold(plan) if kind_of(outcome).has_event and not _ranks_only(plan) else "",
        f"The report will say what the other predictors gain from {markers}." if markers else "",
    ]
    return [each for each in sentences if each]


def _ranks_only(plan: Plan) -> bool:
    return plan.case_control and not (plan.weight or plan.prevalence)


def _aim(outcome: Outcome, plan: Plan, named: Namer) -> str:
    if not kind_of(outcome).has_event:
        levels = listed([f"“{level}”" for level in outcome.levels])
        order = "as grades in that order" if outcome.ordered else "in no order"
        return f"The model will give the risks that {named(outcome.name)} is {levels}, {order}."
    aim = "rank patients by the chance" if _ranks_only(plan) else "give the risk"
    aim = f"The model will {aim} that {named(outcome.name)} is “{outcome.event}”"
    if follow_up := outcome.follow_up:
        aim += f" by {listed([follow_up.duration(time) for time in follow_up.horizons])}"
        aim += ", allowing for censoring"
        if follow_up.competing:
            aim += f" and for competing {listed([f'“{each}”' for each in follow_up.competing])}"
    return f"{aim}."


def _criterion(criterion: Criterion, named: Namer) -> str:
    limits = {words: getattr(criterion, key) for key, words in _BOUNDS.items()}
    said = [
        f"{words} {limit:.10g}" if isinstance(limit, float) else f"{words} {limit}"
        for words, limit in limits.items()
        if limit is not None
    ]
    if values := criterion.keep or criterion.exclude:
        said.append(("" if criterion.keep else "not ") + " or ".join(f"“{v}”" for v in values))
    unknown = " (or is not known)" if said and criterion.if_missing == "keep" else ""
    return f"{named(criterion.column)} is {' and '.join(said) or 'known'}{unknown}"


def _sampling(plan: Plan, named: Namer) -> str:
    parts = {"weight": "weights", "strata": "strata", "psu": "sampling units"}
    design = [f"the {parts[key]} in {named(name)}" for key, name in plan.design_columns.items()]
    said = [f"Every estimate allows for {listed(design)}."] if design else []
    if plan.prevalence:
        said.append(
            f"Risks are for a population in which {100 * plan.prevalence:g}% have the event."
        )
    return " ".join(said)


def _validation(plan: Plan, patients: int, named: Namer) -> str:
    validation = plan.validation
    if "scheme" not in validation.model_fields_set and patients >= LARGE_TABLE:
        return "It will be tested on patients that it has not seen."
    share = f"{100 * (validation.holdout or 0.3):g}%"
    how = {
        "nested": "by nested cross-validation, on patients that it has not seen",
        "holdout": f"on a random {share} of the patients, held out",
        "bootstrap": "by the bootstrap",
        "site": f"on each site in {named(plan.site or '')}, held out in turn",
        "time": f"on the latest {share} by {named(plan.time or '')}, held out",
    }
    return f"It will be tested {how[validation.scheme]}."


def _threshold(plan: Plan) -> str:
    value = plan.threshold.value or 0
    at = {
        "prevalence": "a risk equal to the share of patients with the event",
        "youden": "the risk where sensitivity plus specificity is highest",
        "sensitivity": f"the risk that gives a sensitivity of {100 * value:g}%",
        "cost_ratio": f"a risk of {100 / (1 + value):.3g}%, as one missed case is worth {value:g} "
        "false alarms",
        "fixed": f"a risk of {100 * value:g}%",
    }
    return f"A patient is called positive from {at[plan.threshold.rule]}."
