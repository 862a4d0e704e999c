"""What a report adds for correlated predictors: values by group, and conditional values."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from riskglass.core.cohort import Dataset
from riskglass.core.errors import InputError
from riskglass.core.messages import setting
from riskglass.core.observations import count_patients
from riskglass.core.records import Flags
from riskglass.core.wording import number
from riskglass.explain.conditional import MOST_PREDICTORS
from riskglass.explain.copula import patients_needed
from riskglass.explain.explanation import Explanation
from riskglass.explain.grid import some_rows
from riskglass.explain.groups import Group, groups_for, named_groups
from riskglass.explain.shapley import Explainer
from riskglass.model.saved import SavedModel
from riskglass.spec.explain import ExplainSettings
from riskglass.spec.plan import Plan

# A mean over many patients needs fewer orderings than one patient's own values.
_ORDERINGS = 128
_MOST_SENTENCES = 3


@dataclass(frozen=True)
class CorrelatedValues:
    """Each is None where it was not needed or not asked for. Both cover real patients."""

    by_group: Explanation | None = None
    conditional: Explanation | None = None

    @property
    def groups(self) -> tuple[Group, ...]:
        return self.by_group.groups if self.by_group else ()

    def sentences(self, confirmed: Flags) -> list[str]:
        """One for each leading group with a predictor that held-out patients `confirmed`."""
        if (found := self.by_group) is None:
            return []
        sizes = dict(zip(found.schema.names, 100 * found.importance.mean(axis=1), strict=True))
        groups = [each for each in self.groups if confirmed[list(each.places)].any()]
        caution = " They are so alike that the share of each alone is uncertain."
        return [
            f"Together, {group.listed} move a patient’s risk by {number(sizes[group.name], 1)} "
            "percentage points on average." + ("" if group.correlation is None else caution)
            for group in sorted(groups, key=lambda each: -sizes[each.name])[:_MOST_SENTENCES]
        ]

    def summary(self) -> dict[str, Any]:
        """Aggregated numbers, fit for results.json."""
        summary: dict[str, Any] = {}
        for key, found in (("grouped", self.by_group), ("conditional", self.conditional)):
            if found is None:
                continue
            levels = found.schema.outcome.risk_levels
            sizes = zip(found.schema.names, found.importance.tolist(), strict=True)
            summary[f"{key}_shapley"] = {
                "patients": len(found.patients),
                "groups": {each.name: each.names for each in found.groups},
                "mean_absolute": {name: dict(zip(levels, s, strict=True)) for name, s in sizes},
            }
        return summary


def check_explain(plan: Plan, dataset: Dataset) -> None:
    """Refuse, before the search, what [explain] asks and cannot be done."""
    settings, count = plan.explain or ExplainSettings(), len(dataset.schema.names)
    if isinstance(settings.groups, Mapping):
        named_groups(dataset.schema, settings.groups)
    patients = count_patients(dataset.patient)
    if settings.conditional and (count > MOST_PREDICTORS or patients < patients_needed(count)):
        raise InputError(
            f"Conditional values need {MOST_PREDICTORS} predictors or fewer, and twice as many "
            f"patients as predictors. There are {count:,} and {patients:,}. Leave out "
            + setting("explain.conditional")
            + "."
        )


def correlated_values(
    model: SavedModel, plan: Plan, ordinary: Explanation, *, seconds: float, jobs: int
) -> CorrelatedValues:
    """For the patients of the `ordinary` explanation, or a sample that takes about `seconds`."""
    settings, copula = plan.explain or ExplainSettings(), model.card.copula
    unknown = settings.groups == "auto" and copula is None
    groups = () if unknown else groups_for(model, settings.groups)
    fewest = 100 if model.risk_model.portable and plan.search.time_budget is None else 20

    def explained(**how: Any) -> Explanation:
        explainer = Explainer(model.risk_model, seed=plan.seed, orderings=_ORDERINGS, **how)
        count = max(explainer.affordable_patients(seconds), fewest)
        rows = some_rows(len(ordinary.patients), count, plan.seed)
        found = explainer.explain(ordinary.patients[rows], jobs=jobs)
        weight = None if ordinary.weight is None else ordinary.weight[rows]
        return replace(found, patient=ordinary.owners[rows], weight=weight)

    return CorrelatedValues(
        explained(groups=groups) if groups else None,
        explained(copula=copula) if settings.conditional and copula else None,
    )
