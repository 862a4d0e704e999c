"""Derived columns in a study: as predictors that the model computes, and as the outcome.

Components stay and are disclosed. Only when together they determine the label are its blood
values left out, since the model would otherwise do no more than relearn the definition.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from riskglass.clinical.chart import chart_column
from riskglass.clinical.definition import ChartRule
from riskglass.clinical.definitions import DEFINITIONS, definition_named
from riskglass.clinical.derived import Derived, account_of, bind
from riskglass.clinical.measurements import MEASUREMENTS
from riskglass.clinical.mets import COMPONENTS, EGIR
from riskglass.clinical.naming import words_of
from riskglass.clinical.sources import STAND_INS, Sources
from riskglass.core.errors import InputError, quoted
from riskglass.core.findings import Finding, column_finding
from riskglass.core.messages import setting
from riskglass.core.schema import DerivedPredictor, Outcome, Schema
from riskglass.core.table import Table
from riskglass.core.transforms import Graph
from riskglass.read.levels import yes_or_no
from riskglass.spec.plan import Plan

_CHART = "chart"
_METS_NAMES = {"mets", "metsyn", "metabolicsyndrome", "metsyndrome"}
_COMMON_RULES = ("mets_atp3_2005", "mets_korean", "mets_idf", "mets_chinese", "mets_atp3_2001")
# Treatment that the table does not show makes some 5% of labels differ from their rule.
_AGREEMENT = 0.92
_FEWEST_OF_EACH = 10

_finding = partial(column_finding, domain="outcome")


@dataclass(frozen=True)
class Treated:
    components: frozenset[str]
    left_out: Mapping[str, str]
    finding: Finding


def _offered(table: Table, plan: Plan) -> list[str]:
    apart = {plan.outcome, plan.id, plan.site, plan.time, *plan.exclude}
    names = table.variables if plan.predictors is None else plan.predictors
    return [name for name in names if name in table.variables and name not in apart]


def _roles(table: Table, name: str, derived: Mapping[str, Derived]) -> set[str]:
    """What a column carries: its own role, or the roles that it was computed from."""
    if name in derived:
        return {*derived[name].sources, *([_CHART] if derived[name].chart else [])}
    if role := table.variable(name).role:
        return {role}
    if chart_column(name):
        return {_CHART}
    # An index that was already in the file, such as HOMA-IR.
    if definition := DEFINITIONS.get("_".join(words_of(name))) or DEFINITIONS.get(name.casefold()):
        return {*definition.needs, *([_CHART] if isinstance(definition.formula, ChartRule) else [])}
    return set()


def _is_diagnostic(role: str) -> bool:
    """Whether it takes a blood sample or a full chart, which is what a model could spare."""
    return role == _CHART or (role in MEASUREMENTS and MEASUREMENTS[role].blood)


def treat_components(
    table: Table, plan: Plan, outcome: Derived, derived: Mapping[str, Derived]
) -> Treated:
    """Apply the rule to a derived outcome."""
    used = {role for role, source in outcome.sources.items() if source.columns}
    used -= {"age"} - {*outcome.definition.needs}  # It only says whom the definition covers.
    used |= {_CHART} if outcome.chart else set()
    carried = {name: _roles(table, name, derived) & used for name in _offered(table, plan)}
    for role in used - {_CHART}:
        columns = outcome.sources[role].columns
        carried |= {name: carried[name] | {role} for name in columns if name in carried}
    components = [name for name, roles in carried.items() if roles]
    # Sex and treatment only shift the rule. Without them the measurements all but settle it.
    needs = [each for role in outcome.definition.needs for each in (role, *STAND_INS.get(role, ()))]
    essential = used & ({*needs} & MEASUREMENTS.keys() | {_CHART})
    determined = essential <= set().union(*carried.values())
    diagnostic = [name for name in components if any(map(_is_diagnostic, carried[name]))]
    left_out = diagnostic if determined and plan.predictors is None else []
    kept = [name for name in components if name not in left_out]
    finding = _disclosure(outcome.name, kept, left_out, determined=determined and not left_out)
    reason = "Defines the outcome, together with the other predictors"
    return Treated(frozenset(components), dict.fromkeys(left_out, reason), finding)


def _disclosure(
    outcome: str, kept: Collection[str], left_out: Collection[str], *, determined: bool
) -> Finding:
    if determined:
        message = (
            f"The predictors {quoted(kept, most=12)} together define '{outcome}', so the model "
            "relearns the definition. Its performance says little about prediction."
        )
        remedy = "Leave out the blood values or the chart, to ask what can be told without them."
        return _finding("outcome-determined", kept, message, remedy, severity="serious")
    stay = f"The predictors {quoted(kept, most=12)} are part of the definition of '{outcome}'."
    stay = stay if kept else f"No predictor in use is part of the definition of '{outcome}'."
    if left_out:
        message = (
            f"With {quoted(left_out)} the predictors would determine '{outcome}', and the model "
            f"would only relearn its definition, so they were left out. {stay}"
        )
        remedy = "To keep them, use " + setting("predictors") + "."
        return _finding("outcome-components-left-out", left_out, message, remedy)
    remedy = "That is fair for screening. Say so when you report the model." if kept else ""
    return _finding("outcome-components", kept, stay, remedy, severity="note")


def disclose_existing_label(
    table: Table, plan: Plan, derived: Mapping[str, Derived]
) -> list[Finding]:
    """Say so when an outcome that came with the file is metabolic syndrome. Nothing is left out."""
    if plan.outcome not in table.variables:
        return []
    carried = {name: _roles(table, name, derived) & {*COMPONENTS} for name in _offered(table, plan)}
    measured = set().union(*carried.values()) - {"sex"}
    if not measured or not (_is_named_mets(table, plan.outcome) or _follows_a_rule(table, plan)):
        return []
    kept = [name for name, roles in carried.items() if roles]
    return [_disclosure(plan.outcome, kept, (), determined=measured == {*COMPONENTS[1:]})]


def _is_named_mets(table: Table, outcome: str) -> bool:
    words = words_of(f"{outcome} {table.variable(outcome).label}")
    # Metabolic syndrome that comes later is not defined by today's measurements.
    if {"incident", "future", "new", "followup", "follow", "later"} & set(words):
        return False
    runs = {"".join(words[start : start + n]) for start in range(len(words)) for n in (1, 2)}
    # "mets" also means metastases, where no waist would have been measured.
    has_waist = any(variable.role == "waist" for variable in table.variables.values())
    return bool(runs & _METS_NAMES - {"mets"}) or ("mets" in runs and has_waist)


def _follows_a_rule(table: Table, plan: Plan) -> bool:
    """Whether a two-valued outcome agrees with a common definition, whatever it is called."""
    roles = {variable.role for variable in table.variables.values()}
    label = table.frame[plan.outcome]
    if not roles.issuperset(COMPONENTS) or label.nunique() != 2:
        return False
    first = (label == label.dropna().iloc[0]).to_numpy()
    sources = Sources.of(table, COMPONENTS, plan.derive.map, plan.columns, yes_or_no)
    for name in _COMMON_RULES:
        try:
            rule = bind(name, DEFINITIONS[name], sources, plan.derive).values(table)
        except InputError:
            continue  # Nobody asked for this rule, so an unclear column is no error.
        groups = [first[(rule == value) & label.notna().to_numpy()] for value in (0, 1)]
        if min(map(len, groups)) >= _FEWEST_OF_EACH:
            separation = abs(float(np.mean(groups[0]) - np.mean(groups[1])))
            if (1 + separation) / 2 >= _AGREEMENT:
                return True
    return False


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
