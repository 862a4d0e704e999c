"""Settings that cannot be honoured for this sample are refused before anything is fitted."""

from riskglass.core.cohort import Dataset
from riskglass.core.errors import InputError, quoted, suggestion
from riskglass.core.messages import setting
from riskglass.core.schema import Schema
from riskglass.core.transforms import column_sources
from riskglass.learners.catalogue import LEARNERS, learner_named
from riskglass.model.formula import Formula
from riskglass.outcomes.kinds import kind_of
from riskglass.spec.plan import Plan
from riskglass.spec.procedure import Steps, ThresholdRule
from riskglass.training import portfolio, schemes


def refuse_unworkable(plan: Plan, schema: Schema) -> None:
    if schema.outcome.follow_up:
        _time_to_event(plan)
    if plan.weight or plan.prevalence:
        _weighted(plan)
    no_risks = plan.case_control and not (plan.weight or plan.prevalence)
    if no_risks and plan.threshold.rule in ("fixed", "cost_ratio"):
        raise InputError(
            "This threshold is a risk, and a case-control sample gives none without "
            + setting("prevalence") + ". Give that, or remove the threshold."
        )  # fmt: skip
    if plan.terms:
        _terms(plan, schema)
    _learners(plan, schema)
    _grids(plan)
    _predictors_named(plan, schema)
    _components(plan, schema)
    if not kind_of(schema.outcome).has_event:
        asked = {
            "a threshold": plan.threshold != ThresholdRule(),
            "isotonic calibration": plan.steps.calibration == "isotonic",
            "a monotone constraint": bool(plan.steps.monotone),
        }
        for option in (option for option, given in asked.items() if given):
            raise InputError(
                f"'{schema.outcome.name}' has {len(schema.outcome.levels)} levels, and {option} "
                "needs two. Remove the setting, or name one level with " + setting("event") + "."
            )
    if plan.search.time_budget and plan.validation.instability:
        raise InputError(
            "Instability plots rebuild the model many times, which a time budget cannot stop. "
            "Set instability = 0, or remove the time budget."
        )
    if plan.validation.tuning == "race":
        _race(plan)
    apart = plan.steps.selector == "own" or plan.search.ensemble == "simplest"
    if plan.steps.imputes_from_others and apart:
        raise InputError(
            f"{plan.steps.imputation.capitalize()} imputation ties the predictors together, so "
            'selector = "own" and ensemble = "simplest" cannot drop any. Use another imputation, '
            "or one selector for all learners."
        )
    blended = plan.search.ensemble in ("stack", "greedy")
    if plan.steps.max_predictors and plan.steps.selector == "own" and blended:
        raise InputError(
            'With selector = "own", an ensemble would exceed max_predictors. Name one selector, '
            'or set ensemble = "best" or "simplest".'
        )


def require_named_terms(plan: Plan, schema: Schema) -> None:
    """A variant may leave out a predictor with its terms. The study itself may not."""
    modelled = [variable.name for _, variable in schema.modelled]
    for name in Formula(plan.terms).names if plan.terms else ():
        if name not in modelled:
            raise InputError(
                f"'{name}' is in " + setting("terms") + ", but is not a predictor. "
                + suggestion(name, modelled)
            )  # fmt: skip


def _terms(plan: Plan, schema: Schema) -> None:
    if not kind_of(schema.outcome).has_event:
        raise InputError(
            f"'{schema.outcome.name}' has {len(schema.outcome.levels)} levels, and "
            + setting("terms") + " needs two. Name one level with " + setting("event") + "."
        )  # fmt: skip
    search, steps = plan.search, plan.steps.model_dump(exclude_defaults=True)
    honoured = {"imputation": ("median", "complete"), "calibration": ("none",)}
    asked = {f"steps.{key}": value not in honoured.get(key, ()) for key, value in steps.items()}
    asked |= {"learners": bool(search.learners), "search.grids": bool(search.grids)}
    asked["search.metric"] = search.metric != "log_loss"
    asked["search.ensemble"] = search.ensemble != "stack"
    for key in (key for key, given in asked.items() if given):
        raise InputError(
            "With " + setting("terms") + " the model is fixed in advance, so this "
            + setting(key) + " cannot be used. Remove one of the two."
        )  # fmt: skip
    for section in ("compare", "as_published", "screening"):
        if getattr(plan, section):
            raise InputError(
                f"[{section}] needs a search, so it cannot go with " + setting("terms") + "."
            )


def _time_to_event(plan: Plan) -> None:
    steps = plan.steps
    asked = {
        "Undersampling": steps.undersample,
        "The variance filter": steps.variance_filter,
        "The k-means filter": steps.kmeans_filter,
        "Bootstrap validation": plan.validation.scheme == "bootstrap",
        "Case-control sampling": plan.case_control and not plan.weight,
    }
    for name in (*(plan.search.learners or ()), *plan.search.grids, steps.selector):
        asked[f"Learner '{name}'"] = name in LEARNERS and not LEARNERS[name].weighted
    for option in (option for option, given in asked.items() if given):
        raise InputError(
            f"{option} cannot allow for censoring, so it is not for a time to an event. Remove it."
        )


def _weighted(plan: Plan) -> None:
    for name in (*(plan.search.learners or ()), *plan.search.grids, plan.steps.selector):
        if name in LEARNERS and not LEARNERS[name].weighted:
            raise InputError(
                f"Learner '{name}' takes no weights, so it cannot be used with "
                + setting("weight" if plan.weight else "prevalence")
                + ". Choose another."
            )


def _race(plan: Plan) -> None:
    against, remedy = (
        plan.search.against_a_race,
        "Use " + setting("validation.tuning", "split") + ".",
    )
    if against & {"time_budget", "finished"}:
        raise InputError("A race that a time budget stops leaves no model. " + remedy)
    if plan.compare or "ensemble" in against:
        asked = "[compare]" if plan.compare else 'ensemble = "simplest"'
        raise InputError(f"A race drops candidates that {asked} needs. " + remedy)


def _learners(plan: Plan, schema: Schema) -> None:
    named = [*(plan.search.learners or ()), *plan.search.grids]
    selectors = [] if plan.steps.selector == "own" else [plan.steps.selector]
    for name in (*named, *selectors):
        learner = learner_named(name)
        if learner.hazards and not schema.outcome.follow_up:
            raise InputError(
                f"Learner '{name}' needs a time to an event. Give " + setting("follow_up") + ", or "
                "choose another."
            )  # fmt: skip
        if learner.ordinal and not schema.outcome.ordered:
            raise InputError(
                f"Learner '{name}' needs an ordered outcome of three or more levels. List them "
                "with " + setting("order") + ", or choose another."
            )
        if not (learner.multiclass or kind_of(schema.outcome).has_event):
            raise InputError(f"Learner '{name}' needs an outcome of two levels. Choose another.")
        if plan.steps.monotone and not learner.monotone:
            raise InputError(f"Learner '{name}' cannot keep monotone constraints. Choose another.")
        learner.require()
    ranking = selectors or named
    for name in (name for name in ranking if LEARNERS[name].engine):
        raise InputError(
            f"Selecting predictors takes hundreds of fits, and each fit of '{name}' is a whole "
            'search. Name another selector, such as selector = "lightgbm".'
        )
    flexible = [name for name in named if not LEARNERS[name].regression]
    if plan.validation.scheme == "bootstrap" and flexible:
        regressions = [name for name, learner in LEARNERS.items() if learner.regression]
        raise InputError(
            f"Bootstrap validation flatters {quoted(flexible)}, which can memorise their training "
            f"rows. Use nested validation, or only these learners: {quoted(regressions)}."
        )


def _grids(plan: Plan) -> None:
    search = plan.search
    for name, grid in search.grids.items():
        if search.learners is not None and name not in search.learners:
            raise InputError(f"There is a grid for '{name}', which is not among the learners.")
        known = LEARNERS[name].defaults
        for key in (key for key in grid if key not in known):
            hint = suggestion(key, known) if known else "It has none."
            raise InputError(f"Learner '{name}' has no setting '{key}'. {hint}")
        if any(grid.get("seconds", ())) and "models" in grid:
            raise InputError(f"The search of '{name}' ends by seconds or by models. Remove one.")
        if any(type(x) is not int or not (x == 0 or x >= 30) for x in grid.get("seconds", ())):
            raise InputError(f"Give '{name}' a whole number of seconds, 30 or more.")


def _components(plan: Plan, schema: Schema) -> None:
    numbers = {each.name: each.unit for _, each in schema.modelled if each.kind == "numeric"}
    free = dict(numbers)
    for curve, times in plan.steps.curves.items():
        for name in times:
            if name not in numbers:
                hint = suggestion(name, numbers)
                raise InputError(f"'{name}' in curves is not a numeric predictor. {hint}")
            if free.pop(name, None) is None:
                raise InputError(f"'{name}' is a point of two curves. Remove it from one.")
        if len(units := {numbers[name] for name in times} - {""}) > 1:
            raise InputError(
                f"The points of the curve '{curve}' are in {quoted(sorted(units))}. Use one unit."
            )
    most = sum(max(len(each.levels) - 1, 1) for _, each in schema.modelled)
    if (plan.steps.components or 0) > most:
        raise InputError(f"These predictors have at most {most} components. Lower components.")


def _predictors_named(plan: Plan, schema: Schema) -> None:
    modelled = {variable.name: (column, variable) for column, variable in schema.modelled}
    blocked = [name for block in plan.steps.blocks.values() for name in block]
    for key, names in (("monotone", plan.steps.monotone), ("blocks", blocked)):
        for name in (name for name in names if name not in modelled):
            raise InputError(f"'{name}' in {key} is not a predictor. {suggestion(name, modelled)}")
    for name in (plan.figures and plan.figures.dependence) or ():
        if name not in schema.names:
            hint = suggestion(name, schema.names)
            raise InputError(f"'{name}' in dependence is not a measured predictor. {hint}")
    sources = column_sources(len(schema.predictors), schema.steps)
    for name in plan.steps.monotone:
        column, variable = modelled[name]
        if variable.kind != "numeric":
            raise InputError(
                f"'{name}' in monotone is a category; only numbers can be constrained."
            )
        fed = [
            d.variable.name
            for d in schema.derived
            if d.column != column and column in sources[d.column]
        ]
        if fed:
            raise InputError(
                f"Risk cannot be kept monotone in '{name}', as it also acts through {quoted(fed)}. "
                "Constrain the derived predictor instead."
            )


def resolve(plan: Plan, dataset: Dataset) -> Plan:
    """The plan with every setting that depends on the dataset filled in, or a refusal."""
    plan = plan.model_copy(
        update={
            "search": portfolio.resolved(plan.search),
            "validation": schemes.resolved(plan, dataset),
        }
    )
    refuse_unworkable(plan, dataset.schema)
    if plan.terms:
        imputation = "median" if plan.steps.imputation == "indicator" else plan.steps.imputation
        plan = plan.model_copy(update={"steps": Steps(imputation=imputation, calibration="none")})
    return plan
