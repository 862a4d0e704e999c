"""Columns that play no part in a study, and what is said of them."""

from collections.abc import Collection, Iterator
from dataclasses import replace

from riskglass.checks import objections
from riskglass.checks.missing_codes import CodesFound
from riskglass.checks.predictors import Guarded
from riskglass.clinical.demographics import columns_of
from riskglass.core.findings import Finding
from riskglass.core.plan import Plan
from riskglass.core.table import Table
from riskglass.study.derivation import Derivation


def unused_columns(derivation: Derivation, guarded: Guarded, plan: Plan) -> frozenset[str]:
    """Those that are no predictor, source, identifier or subgroup, and that no setting names."""
    variables = guarded.table.variables
    used = {
        *guarded.predictors,
        *derivation.sources,
        *_texts(plan.model_dump(exclude={"exclude", "columns", "reading"})),
        guarded.identifier,
        next(columns_of("sex", variables.values()), None),
        next(columns_of("age", variables.values()), None),
    }
    return frozenset(variables.keys() - used)


def quietened(table: Table, about_values: Collection[Finding], unused: frozenset[str]) -> Table:
    """The table with notes in place of warnings about values that reach no result."""
    # A fault in these may be the very reason that a wanted predictor was lost.
    lost = (objections.TEXT.reason, objections.EMPTY.reason)
    idle = unused - {entry.column for entry in table.ledger if entry.reason in lost}

    def told(found: Finding) -> Finding:
        if not (found.columns and idle.issuperset(found.columns)):
            return found
        which = "this column" if len(found.columns) == 1 else "these columns"
        message = f"{found.message} The study does not use {which}."
        return found.model_copy(update={"severity": "note", "message": message})

    findings: list[Finding] = []
    for found in table.findings:
        parts = found.parted(idle) if isinstance(found, CodesFound) else [found]
        findings += map(told, parts) if found in about_values else parts
    return replace(table, findings=tuple(findings))


def _texts(setting: object) -> Iterator[str]:
    if isinstance(setting, str):
        yield setting
    elif isinstance(setting, dict | list | tuple):
        for part in setting.values() if isinstance(setting, dict) else setting:
            yield from _texts(part)
