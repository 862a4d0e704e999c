"""Derived columns in a study: as predictors that the model computes, and as the outcome."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from riskglass.clinical.definitions import DEFINITIONS, definition_named
from riskglass.clinical.derived import Derived, account_of, bind
from riskglass.clinical.mets import EGIR
from riskglass.clinical.sources import Sources
from riskglass.cohort.components import disclose_existing_label, treat_components
from riskglass.core.errors import InputError, quoted
from riskglass.core.findings import Finding, column_finding
from riskglass.core.messages import setting
from riskglass.core.schema import DerivedPredictor, Outcome, Schema
from riskglass.core.table import Table
from riskglass.core.transforms import Graph
from riskglass.read.levels import yes_or_no
from riskglass.spec.plan import Plan


@dataclass(frozen=True)
class Derivation:
    """A table with its derived columns.

    `components` are the columns that a derived outcome was made from, with the indices computed
    from them: they are disclosed, not treated as leaks. `left_out` gives a reason for each column
    that the model must not see. `formulas` are the derived columns that a model can compute.
    `sources` are the columns that any derived column was made from.
    """

    table: Table
    left_out: Mapping[str, str] = field(default_factory=dict)
    components: frozenset[str] = frozenset()
    formulas: Mapping[str, Derived] = field(default_factory=dict)
    sources: frozenset[str] = frozenset()

    def schema(self, predictors: Sequence[str], outcome: Outcome) -> Schema:
        """The schema that asks for raw measurements and computes the chosen derived predictors."""
        formulas = [self.formulas[name] for name in predictors if name in self.formulas]
        modelled = [name for name in predictors if name not in self.formulas]
        names = dict.fromkeys([*modelled, *(c for formula in formulas for c in formula.columns)])
        variables = tuple(map(self.table.variable, names))
        graph = Graph(len(variables))
        derived = []
        for formula in formulas:
            # The steps give positions among all of the definition's levels, seen here or not.
            own = formula.variable.model_dump(include={"kind", "levels"})
            variable = self.table.variable(formula.name).model_copy(update=own)
            column = formula.record(graph, variables)
            derived.append(DerivedPredictor(variable=variable, column=column))
        return Schema(
            predictors=variables,
            outcome=outcome,
            steps=graph.steps,
            derived=tuple(derived),
            components_only=tuple(name for name in names if name not in modelled),
        )


def add_derived(table: Table, plan: Plan) -> Derivation:
    """Add the columns of `plan.derive.add`, and the outcome if it names a definition."""
    names = list(plan.derive.add)
    columns = {name.casefold() for name in (*table.variables, *names)}
    if plan.outcome.casefold() in DEFINITIONS.keys() - columns:
        names.append(plan.outcome)
    if not names:
        return Derivation(table.noting(*disclose_existing_label(table, plan, {})))
    sources = sources_for(table, names, plan)
    derived = {each.name: each for each in bind_all(names, sources, plan)}
    table = with_derived(table, list(derived.values()), sources)
    read = frozenset(column for each in derived.values() for column in each.columns)
    outcome = derived.pop(plan.outcome, None)
    for predictor in derived.values():
        _require_usable(predictor, plan)
    formulas = {name: each for name, each in derived.items() if each.chart is None}
    table = table.noting(*_about_charts([name for name in derived if name not in formulas]))
    if outcome is None:
        table = table.noting(*disclose_existing_label(table, plan, derived))
        return Derivation(table, formulas=formulas, sources=read)
    treated = treat_components(table, plan, outcome, derived)
    table = table.noting(treated.finding)
    return Derivation(table, treated.left_out, treated.components, formulas, read)


def sources_for(table: Table, names: Sequence[str], plan: Plan) -> Sources:
    """The table's columns by role. The outcome is never recognised as an input."""
    roles = {role for name in names for role in definition_named(name).roles}
    sources = Sources.of(table, roles, plan.derive.map, plan.columns, yes_or_no)
    return replace(sources, barred={plan.outcome, plan.id or ""})


def bind_all(names: Sequence[str], sources: Sources, plan: Plan) -> list[Derived]:
    table = sources.table
    if taken := [name for name in names if name in table.variables]:
        raise InputError(
            f"{table.source} already has a column {quoted(taken)}. Rename it in the file, or do "
            "not derive it."
        )
    if twice := [name for place, name in enumerate(names) if name in names[:place]]:
        raise InputError(f"{quoted(twice)} is to be derived twice. Name it once.")
    derived = [bind(name, definition_named(name), sources, plan.derive) for name in names]
    if plan.derive.insulin_cutoff and not any(each.definition is EGIR for each in derived):
        raise InputError(
            "An insulin cut-off is used only by mets_egir, which is not being derived."
        )
    return derived


def with_derived(table: Table, derived: Sequence[Derived], sources: Sources) -> Table:
    """The table with one more column for each, and findings that say how they were made."""
    for each in derived:
        values = each.values(sources.table)
        table = table.with_coded(each.variable, values).noting(*account_of(each, values, sources))
    return table


def _require_usable(predictor: Derived, plan: Plan) -> None:
    if plan.outcome in predictor.columns:
        raise InputError(
            f"'{predictor.name}' would be computed from the outcome, '{plan.outcome}', and give it "
            "away. Do not derive it, or take that column out of the map."
        )
    offered = predictor.name in (plan.predictors or {predictor.name} - {*plan.exclude})
    if offered and predictor.definition is EGIR and plan.derive.insulin_cutoff is None:
        raise InputError(
            f"As a predictor, '{predictor.name}' cannot take its insulin quartile from rows that "
            "will be held out. Give it with " + setting("derive.insulin_cutoff") + "."
        )


def _about_charts(names: Sequence[str]) -> list[Finding]:
    finding = column_finding(
        "derived-outside-model",
        names,
        f"The model does not compute {quoted(names)} from the dental chart. As a "
        "predictor it is an ordinary column, which new patients must be given.",
        f"Run `riskglass derive --add {','.join(names)}` on new data before `predict`.",
        severity="note",
    )
    return [finding] if names else []
