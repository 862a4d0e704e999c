"""An outcome that is defined by measurements which are also offered as predictors.

Components stay and are disclosed. Only when together they determine the label are its blood
values left out, since the model would otherwise do no more than relearn the definition.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np

from riskglass.clinical.chart import chart_column
from riskglass.clinical.definition import ChartRule
from riskglass.clinical.definitions import DEFINITIONS
from riskglass.clinical.derived import Derived, bind
from riskglass.clinical.measurements import MEASUREMENTS
from riskglass.clinical.mets import COMPONENTS
from riskglass.clinical.naming import words_of
from riskglass.clinical.sources import STAND_INS, Sources
from riskglass.core.errors import InputError, quoted
from riskglass.core.findings import Finding, column_finding
from riskglass.core.messages import setting
from riskglass.core.table import Table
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
