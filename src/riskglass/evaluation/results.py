"""All that a report shows, as numbers, and results.json. It holds no patient's record."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import Any, TypeVar

from pydantic import Field
from pydantic_core import to_json

from riskglass.core.cohort import Cohort
from riskglass.core.findings import Finding
from riskglass.core.observations import HeldOut
from riskglass.core.records import Record
from riskglass.core.sampling import SampleDesign, of_ranking, ranks_only
from riskglass.core.schema import Outcome, Schema
from riskglass.core.table import LedgerEntry
from riskglass.core.wording import counted, number, percent
from riskglass.evaluation.centres import Centres, pooled_over_centres
from riskglass.evaluation.characteristics import Characteristics
from riskglass.evaluation.curves import Curves, curves
from riskglass.evaluation.describe import table_one
from riskglass.evaluation.development import Development, LeaderboardRow
from riskglass.evaluation.flow import Flow, participant_flow
from riskglass.evaluation.follow_up import FollowUpResults, follow_up_results
from riskglass.evaluation.hazard_ratios import HazardRatios, hazard_ratios
from riskglass.evaluation.odds_ratios import OddsRatios, odds_ratios
from riskglass.evaluation.performance import Comparison, Performance
from riskglass.evaluation.sample_size import SampleSize, development_size
from riskglass.evaluation.simpler import SimplerModel, SimplerResult
from riskglass.evaluation.stability import Stability
from riskglass.evaluation.subgroups import Subgroup, SubgroupAnalysis, subgroups
from riskglass.model.equation import Equation, equation_of
from riskglass.model.riskmodel import RiskModel, Threshold
from riskglass.model.saved import SavedModel, beats_chance
from riskglass.outcomes.base import OutcomeKind
from riskglass.outcomes.kinds import kind_of
from riskglass.spec.plan import Plan
from riskglass.spec.shape import without_paths
from riskglass.training.ensemble import TunedCandidate
from riskglass.training.simpler.validation import Name

_Measured = TypeVar("_Measured", Performance, Subgroup)
_TESTED_ON = {
    "bootstrap": "out-of-bag patients",
    "site": "patients of held-out sites",
    "time": "held-out later patients",
}


class Change(Record):
    """A column left out (no `cells`), or so many of its cells changed.

    `used` says whether the column plays any part in the study.
    """

    column: str
    reason: str
    cells: int | None = None
    used: bool = True


class Comparator(Record):
    """What the model is set against. `comparison` is the model minus it."""

    name: str
    comparison: Comparison


class ModelDevelopment(Record):
    """How the model was made. `tested_models` counts those behind the held-out risks.

    `apparent` is the final model on its own training rows.
    """

    plan: Plan
    tested_models: int
    leaderboard: tuple[LeaderboardRow, ...]
    apparent: dict[str, float]
    predictors_used: tuple[str, ...]
    portable: bool = True
    odds_ratios: OddsRatios
    hazard_ratios: tuple[HazardRatios, ...] = Field(default=(), exclude_if=lambda each: not each)
    equation: Equation | None = None
    stability: Stability | None = None
    simpler: dict[str, SimplerResult] = {}

    @property
    def members(self) -> tuple[TunedCandidate, ...]:
        """The candidates in the final model, heaviest first."""
        chosen = [row.choice for row in self.leaderboard if row.choice and row.choice.weight]
        return tuple(sorted(chosen, key=lambda choice: -choice.weight))


class Results(Record):
    """One model judged on one cohort. A saved model on a new cohort has no `development`.

    `tested_on` completes "judged on ...", such as "held-out patients". With `ranking_only`, the
    model or the cohort is a case-control sample with no prevalence, and no risk is to be shown.
    """

    title: str | None = None
    population: str | None = None
    variables: Schema
    tested_on: str
    design: SampleDesign | None = Field(default=None, exclude_if=lambda design: design is None)
    ranking_only: bool = Field(default=False, exclude_if=lambda only: not only)
    flow: Flow
    characteristics: Characteristics
    changes: tuple[Change, ...] = ()
    sample_size: SampleSize | None = None
    performance: Performance
    threshold: Threshold | None = None
    curves: Curves
    follow_up: FollowUpResults | None = Field(default=None, exclude_if=lambda found: found is None)
    comparator: Comparator | None = None
    subgroups: tuple[SubgroupAnalysis, ...] = ()
    centres: Centres | None = Field(default=None, exclude_if=lambda centres: centres is None)
    development: ModelDevelopment | None = None
    findings: tuple[Finding, ...] = ()
    versions: dict[str, str]
    fingerprint: str

    @property
    def outcome(self) -> Outcome:
        return self.variables.outcome

    @property
    def kind(self) -> OutcomeKind:
        return kind_of(self.outcome)

    @property
    def informative(self) -> bool:
        return beats_chance(self.performance.measures)

    @property
    def thresholds_varied(self) -> bool:
        """Whether validation used another threshold than the final model does."""
        own, tested = self.threshold, self.performance.threshold
        return bool(own and tested and percent(own.risk, 1) != percent(tested, 1))

    @property
    def bootstrapped(self) -> bool:
        return (
            self.development is not None and self.development.plan.validation.scheme == "bootstrap"
        )

    @property
    def tested_once(self) -> bool:
        """Whether one model, and not one for each fold, is behind all the validated figures."""
        return self.development is None or self.development.tested_models == 1

    @property
    def held_out_counts(self) -> str:
        """The rows that validation used, by outcome; empty if it used them all."""
        tested = self.performance
        if tested.rows == self.flow.rows_used or self.bootstrapped:
            return ""
        if self.outcome.follow_up:
            return f"Validation used {counted(tested.rows, 'row')}."
        held = zip(self.outcome.levels, tested.people.sum(axis=1), strict=True)
        counts = ", ".join(f"{level}: {number(rows, 0)}" for level, rows in held)
        return f"Validation used {counted(tested.rows, 'row')} ({counts})."

    @property
    def patients_uncertain(self) -> bool:
        return any(found.code == "identifier-conflict" for found in self.findings)

    @property
    def left_out(self) -> dict[str, list[str]]:
        """The columns that are no predictors, by reason."""
        columns = defaultdict(list)
        for change in self.changes:
            if change.cells is None:
                columns[change.reason].append(change.column)
        return dict(columns)

    @property
    def cells_changed(self) -> dict[str, dict[str, int]]:
        """By reason, how many cells were changed in each column that the study used."""
        cells: defaultdict[str, dict[str, int]] = defaultdict(dict)
        for change in self.changes:
            if change.cells is not None and change.used:
                cells[change.reason][change.column] = change.cells
        return dict(cells)

    @property
    def title_of(self) -> dict[str, str]:
        """Raw or derived predictors as a reader knows them."""
        known = (*self.variables.predictors, *(each.variable for each in self.variables.derived))
        return {variable.name: variable.title for variable in known}

    def titles(self, names: Sequence[str]) -> list[str]:
        titles = self.title_of
        return [titles.get(name, name) for name in names]


def evaluate(
    model: RiskModel,
    cohort: Cohort,
    held_out: HeldOut,
    plan: Plan,
    *,
    performance: Performance,
    baseline: HeldOut | None = None,
    ranking_only: bool = False,
    **particular: Any,
) -> Results:
    """What is said of any model on any cohort. `particular` gives the other fields of `Results`."""
    results = Results(
        design=cohort.dataset.design,
        population=plan.population,
        variables=cohort.schema,
        flow=participant_flow(cohort),
        characteristics=table_one(cohort),
        performance=performance,
        threshold=model.threshold,
        curves=curves(held_out, baseline=baseline, seed=plan.seed),
        subgroups=subgroups(held_out, cohort, columns=plan.subgroups, site=plan.site),
        **particular,
    )
    ranking_only = ranking_only or ranks_only(results.design)
    # Other schemes train on every centre, and so say nothing of a new one.
    if plan.site and (results.development is None or plan.validation.scheme == "site"):
        sites = next(each for each in results.subgroups if each.column == plan.site)
        centres = pooled_over_centres(sites, ranking_only=ranking_only)
        results = results.model_copy(update={"centres": centres})
    return _ranking_only(results) if ranking_only else results


def _ranking_only(results: Results) -> Results:
    """Without the measures and findings that depend on the prevalence."""

    def pruned(record: _Measured) -> _Measured:
        return record.model_copy(update={"measures": of_ranking(record.measures)})

    by_class = {level: of_ranking(each) for level, each in results.performance.by_class.items()}
    changes = {
        "ranking_only": True,
        "performance": pruned(results.performance).model_copy(update={"by_class": by_class}),
        "subgroups": tuple(
            each.model_copy(update={"groups": tuple(map(pruned, each.groups))})
            for each in results.subgroups
        ),
        "findings": tuple(each for each in results.findings if each.code != "miscalibrated"),
    }
    return results.model_copy(update=changes)


def development_results(
    saved: SavedModel,
    cohort: Cohort,
    plan: Plan,
    development: Development,
    stability: Stability | None,
    simpler: Mapping[Name, SimplerModel],
) -> Results:
    model, card = saved.risk_model, saved.card
    timed = follow_up_results(cohort.dataset, development.held_out, development.folds)
    record = ModelDevelopment(
        plan=plan,
        tested_models=len(development.folds),
        leaderboard=development.leaderboard,
        apparent=development.apparent,
        predictors_used=model.used_predictors,
        portable=model.portable,
        odds_ratios=odds_ratios(cohort, plan.steps.imputation, seed=plan.seed),
        hazard_ratios=hazard_ratios(cohort.dataset, plan.steps.imputation, seed=plan.seed),
        equation=None if card.ranking_only else equation_of(model),
        stability=None if card.ranking_only else stability,
        simpler={name: each.result for name, each in simpler.items()},
    )
    name = "plain Cox regression" if timed else "plain logistic regression"
    rival = Comparator(name=name, comparison=development.against_baseline)
    return evaluate(
        model,
        cohort,
        development.held_out,
        plan,
        performance=development.performance,
        baseline=development.baseline,
        title=plan.title,
        tested_on=_TESTED_ON.get(plan.validation.scheme, "held-out patients"),
        changes=changes_in(cohort.table.ledger, unused=cohort.unused),
        sample_size=development_size(cohort.dataset, plan),
        follow_up=timed,
        comparator=rival,
        development=record,
        findings=card.findings,
        versions=card.versions,
        fingerprint=card.fingerprint,
    )


def changes_in(
    ledger: Sequence[LedgerEntry], *, unused: Collection[str] = ()
) -> tuple[Change, ...]:
    """The ledger's columns and cells, with counts in place of lines."""
    cells: Counter[tuple[str, str]] = Counter()
    for entry in ledger:
        if entry.action == "cells-changed":
            cells[entry.column, entry.reason] += len(entry.lines)
    return (
        *(
            Change(column=e.column, reason=e.reason, used=e.column not in unused)
            for e in ledger
            if e.action == "column-excluded"
        ),
        *(
            Change(column=column, reason=why, cells=n, used=column not in unused)
            for (column, why), n in cells.items()
        ),
    )


def _development(development: ModelDevelopment) -> dict[str, Any]:
    caution = "The final model on its own training rows. It flatters the model: quote validated."
    paths: Any = {"data": True, "variants": {"__all__": {"data"}}}
    return {
        "apparent": {"note": caution, **development.apparent},
        **development.model_dump(mode="json", exclude={"apparent", "plan"}),
        "settings": without_paths(
            development.plan.model_dump(mode="json", exclude=paths, exclude_none=True)
        ),
    }


def results_json(
    results: Results, verdict: Record, *, extra: Mapping[str, Any] | None = None
) -> bytes:
    """Strict JSON, with null for what could not be determined. `extra` adds top-level keys."""
    outcome, flow = results.outcome, results.flow
    rest = results.model_dump(
        mode="json", exclude={"flow": True, "development": True, "performance": {"measures"}}
    )
    if results.ranking_only:
        curves = rest["curves"]["classes"]
        rest["curves"]["classes"] = [{key: c[key] for key in ("level", "roc")} for c in curves]
        rest["threshold"] = rest["performance"]["threshold"] = None
    content = {
        "outcome": {"name": outcome.name, "event": outcome.event, "levels": outcome.levels},
        "cohort": {
            **flow.model_dump(),
            "events": None if outcome.event is None else flow.outcome[outcome.event],
        },
        "predictors": results.variables.names,
        "validated": results.performance.measures,
        "findings": rest.pop("findings"),
        "verdict": {"better_than_chance": results.informative, **verdict.model_dump()},
        **(_development(results.development) if results.development else {}),
        **rest,
        **(extra or {}),
    }
    return to_json(content, indent=1, inf_nan_mode="null") + b"\n"
