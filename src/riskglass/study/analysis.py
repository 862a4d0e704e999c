"""From a finished fit to the numbers that its report shows."""

from typing import TYPE_CHECKING

from riskglass.core.cohort import Cohort
from riskglass.core.findings import Finding
from riskglass.evaluation.curves import curves
from riskglass.evaluation.describe import table_one
from riskglass.evaluation.flow import participant_flow
from riskglass.evaluation.odds_ratios import odds_ratios
from riskglass.evaluation.results import Comparator, ModelDevelopment, Results, changes_in
from riskglass.evaluation.sample_size import development_size
from riskglass.evaluation.subgroups import subgroups
from riskglass.model.equation import equation_of
from riskglass.report.figures.labels import font_findings
from riskglass.spec.plan import Plan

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
    making = ModelDevelopment(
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
        sample_size=development_size(cohort.dataset, plan),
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
