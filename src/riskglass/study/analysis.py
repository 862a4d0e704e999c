"""From a finished fit to the numbers that its report shows."""

from typing import TYPE_CHECKING

from riskglass.checks.samplesize import development_size
from riskglass.core.cohort import Cohort
from riskglass.core.findings import Finding
from riskglass.core.plan import Plan
from riskglass.figures.fonts import font_findings
from riskglass.model.equation import equation_of
from riskglass.report.results import Comparator, Making, Results, changes_in
from riskglass.validate.curves import curves
from riskglass.validate.describe import table_one
from riskglass.validate.flow import participant_flow
from riskglass.validate.oddsratios import odds_ratios
from riskglass.validate.subgroups import subgroups

if TYPE_CHECKING:
    from riskglass.study.run import Run

_TESTED_ON = {
    "bootstrap": "out-of-bag patients",
    "site": "patients of held-out sites",
    "time": "held-out later patients",
}


def analyse(run: "Run") -> Results:
    cohort, plan, development, model = run.cohort, run.plan, run.development, run.risk_model
    held_out = development.held_out
    making = Making(
        plan=plan,
        tested_models=len(development.folds),
        leaderboard=development.leaderboard,
        apparent=development.apparent,
        predictors_used=model.used_predictors,
        portable=model.portable,
        odds_ratios=odds_ratios(cohort),
        equation=equation_of(model),
        stability=run.stability,
    )
    rival = Comparator(name="plain logistic regression", comparison=development.against_baseline)
    return Results(
        title=plan.title,
        population=plan.population,
        variables=cohort.schema,
        tested_on=_TESTED_ON.get(plan.validation.scheme, "held-out patients"),
        flow=participant_flow(cohort),
        characteristics=table_one(cohort),
        changes=changes_in(cohort.table.ledger, unused=cohort.unused),
        sample_size=development_size(cohort.sample, plan),
        performance=development.performance,
        threshold=model.threshold,
        curves=curves(
            held_out, cohort.schema.outcome, baseline=development.baseline, seed=plan.seed
        ),
        comparator=rival,
        subgroups=subgroups(held_out, cohort, columns=plan.subgroups, site=plan.site),
        making=making,
        findings=run.findings,
        versions=run.card.versions,
        fingerprint=run.card.fingerprint,
    )


def label_findings(cohort: Cohort, plan: Plan) -> tuple[Finding, ...]:
    """Whether the figures can draw every name and level that they may show."""
    schema = cohort.schema
    named = (cohort.table.variable(name) for name in (*plan.subgroups, plan.site) if name)
    variables = (*schema.predictors, *(each.variable for each in schema.derived), *named)
    labels = [label for each in variables for label in (each.title_with_unit, *each.levels)]
    return font_findings([schema.outcome.title, *schema.outcome.levels, *labels])
