"""Impossible values, missing codes and unit mix-ups. Cells become missing; no row is removed."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from riskglass.clinical.answers import QUESTIONS
from riskglass.clinical.chart import chart_column
from riskglass.clinical.declarations import Source, declared_sources
from riskglass.clinical.intakes import food_runs
from riskglass.clinical.measurements import INTAKES, SCREENED
from riskglass.clinical.naming import is_called
from riskglass.clinical.recognition import (
    ADULT,
    MISSING_CODES,
    Recognition,
    explained,
    recognise,
    years_of_age,
)
from riskglass.clinical.units import mix_ups
from riskglass.cohort.missing_codes import Codes, CodesFound, likely_codes
from riskglass.core.errors import InputError
from riskglass.core.findings import Finding, column_finding
from riskglass.core.messages import setting
from riskglass.core.records import Flags, Floats
from riskglass.core.schema import SMALLEST_GROUP, Variable
from riskglass.core.table import LedgerEntry, Table
from riskglass.core.wording import counted
from riskglass.spec.data import ColumnSettings
from riskglass.spec.plan import Plan

_EXTREME = 10
_FEWEST_TO_JUDGE = 15


@dataclass
class _Column:
    """A numeric column while it is screened."""

    variable: Variable
    values: Floats
    settings: ColumnSettings
    known: Recognition | None
    blanked: dict[str, Flags] = field(default_factory=dict)
    codes: dict[float, int] = field(default_factory=dict)
    doubtful_codes: dict[float, int] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return self.variable.name

    def update(self, **fields: object) -> None:
        self.variable = self.variable.model_copy(update=fields)

    def blank(self, rows: Flags, reason: str) -> None:
        self.blanked[reason] = rows
        self.values = np.where(rows, np.nan, self.values)

    def blank_code(self, code: float) -> None:
        self.codes[code] = int((self.values == code).sum())
        self.blank(self.values == code, f"Missing code {code:.10g}")
        self.update(missing_codes=(*self.variable.missing_codes, code))


def screen_values(table: Table, plan: Plan, *, only: Collection[str] | None = None) -> Table:
    """Give known measurements their role, unit and plausible range, and blank what cannot be.

    `only` limits the changes and findings to some columns; the others still give context.
    """
    declared = declared_sources(table, plan.derive.map, plan.columns)
    found = _measurements(table, plan, declared)
    age = years_of_age(table, found)
    zero_is_blank = _writes_zero_for_missing(table, found)
    table = _with_answer_roles(table, plan, declared)
    coded = [column for source in declared if source.coding for column in source.columns]
    findings: list[Finding] = []
    columns = []
    for name, variable in table.variables.items():
        if variable.kind != "numeric" or name in (
            plan.id,
            plan.site,
            *plan.time_columns,
            *plan.follow_up,
            *plan.design_columns.values(),
            *coded,
        ):
            continue
        if only is not None and name not in only:
            continue
        settings = plan.columns.get(name, ColumnSettings())
        column = _Column(variable, table.coded(name), settings, found.get(name))
        findings += _describe(column)
        _blank_codes(column)
        _blank_zeros(column, zero_is_blank)
        findings += _blank_mix_ups(column, age)
        findings += _blank_impossible(column)
        findings += _extremes(column)
        columns.append(column)
    return _rebuilt(table, columns).noting(*findings, *_code_findings(columns), *_units(columns))


def _measurements(table: Table, plan: Plan, declared: Sequence[Source]) -> dict[str, Recognition]:
    found = recognise(table, SCREENED.values(), declared, plan.columns)
    if any(known.role == "cholesterol" and not known.stated for known in found.values()):
        # Among foods, it may be the cholesterol that was eaten.
        foods = food_runs(table, recognise(table, INTAKES.values(), declared, plan.columns))
        eaten = {known.column for run in foods for known in run if not known.declared}
        return {name: known for name, known in found.items() if name not in eaten}
    return found


def _with_answer_roles(table: Table, plan: Plan, declared: Sequence[Source]) -> Table:
    """Mark the column that gives sex, and those declared to answer a question."""
    roles = {column: source.role for source in declared for column in source.columns}
    variables = dict(table.variables)
    for name, variable in table.variables.items():
        undeclared = name not in roles and plan.columns.get(name, ColumnSettings()).role is None
        role = (
            "sex" if undeclared and is_called(variable, QUESTIONS["sex"].names) else roles.get(name)
        )
        if role in QUESTIONS:
            variables[name] = variable.model_copy(update={"role": role})
    return replace(table, variables=variables)


def _describe(column: _Column) -> Iterator[Finding]:
    """Set the role, unit and plausible range; or say why the column's name was not believed."""
    known, bounds = column.known, column.settings.plausible
    if bounds is not None and bounds[0] >= bounds[1]:
        raise InputError(
            f"The plausible range of '{column.name}' runs from {bounds[0]:g} to {bounds[1]:g}. "
            "Give the lower end first."
        )
    if known is not None and known.problem is not None:
        column.known = None
        if known.declared:
            remedy = "State the unit that it is in, or correct the column."
            raise InputError(f"{explained(known, column.values)} " + remedy)
        if len(np.unique(column.values)) > 5:
            yield _unbelieved(known, column.values)
    elif known is not None:
        unit = known.unit or ""
        # Ages that start near zero could as well be months, so their unit is not put in print.
        if known.role == "age" and not known.stated and (column.values < 10).mean() > 0.05:
            unit = ""
        column.update(role=known.role, unit=unit)
        bounds = bounds or column.variable.plausible or known.plausible
    if bounds is not None:
        column.update(plausible=bounds)


def _unbelieved(known: Recognition, values: Floats) -> Finding:
    message = f"{explained(known, values)} It was not checked against that measurement's range."
    if known.problem == "unit-contradicted":
        remedy = "Correct the header, or use " + setting("columns.unit", of=known.column) + "."
        return column_finding("unit-contradicted", [known.column], message, remedy)
    remedy = (
        f"If it is {known.measurement.title}, say so with "
        + setting("columns.role", of=known.column)
        + ", and give its unit."
    )
    return column_finding(
        "measurement-not-recognised", [known.column], message, remedy, severity="note"
    )


def _blank_codes(column: _Column) -> None:
    if column.settings.missing_codes is not None:
        return
    codes = likely_codes(column.values)
    if chart_column(column.name):  # A lone pocket of 9 mm is real.
        codes = Codes(clear=tuple(code for code in codes.clear if abs(code) > 10))
    low, high = column.variable.plausible or (-np.inf, np.inf)
    listed = np.unique(column.values[np.isin(column.values, MISSING_CODES)]).tolist()
    impossible = [c for c in listed if not low <= c <= high and (c < 0 or c > 900)]
    # The user has said that values inside their own range are real.
    vouched = [c for c in listed if column.settings.plausible and low <= c <= high]
    for code in sorted({*codes.clear, *impossible} - {*vouched}):
        column.blank_code(code)
    for code in codes.doubtful:
        if low <= code <= high and code not in vouched:
            column.doubtful_codes[code] = int((column.values == code).sum())


def _writes_zero_for_missing(table: Table, found: Mapping[str, Recognition]) -> bool:
    """Whether two or more measurements that cannot be zero are, again and again."""
    positive = [name for name, known in found.items() if known.units and known.plausible[0] > 0]
    return len([name for name in positive if (table.frame[name] == 0).sum() >= 3]) >= 2


def _blank_zeros(column: _Column, zero_is_blank: bool) -> None:
    """Zeros in a blood value that can be undetectable, or could be the dose of a drug."""
    known, zeros = column.known, int((column.values == 0).sum())
    if known is None or not known.measurement.blood or known.plausible[0] > 0 or not zeros:
        return
    if column.settings.plausible is None and column.settings.missing_codes is None:
        if zero_is_blank or known.stated or known.declared:
            column.blank_code(0.0)
        else:
            column.doubtful_codes[0.0] = zeros


def _blank_mix_ups(column: _Column, age: Floats) -> Iterator[Finding]:
    known = column.known
    if known is None or known.unit is None or column.settings.plausible is not None:
        return
    grows = known.measurement.smallest is not None
    values = np.where(grows & (age < ADULT), np.nan, column.values)
    for mix_up in mix_ups(values, known.measurement, known.unit):
        low, high = known.plausible
        rows, other = mix_up.rows, "inches" if mix_up.unit == "in" else mix_up.unit
        message = (
            f"'{column.name}' is in {known.unit}, but has {counted(int(rows.sum()), 'value')} "
            f"that would be ordinary in {other}."
        )
        remedy = f"Convert them to {known.unit} in the file. If they are real, "
        remedy += "use " + setting("columns.plausible", of=column.name) + "."
        if mix_up.clear:
            column.blank(rows, f"Probably in {other}, not {known.unit}")
            yield column_finding(
                "unit-mix-up", [column.name], f"{message} Now treated as missing.", remedy
            )
        elif not grows and ((values[rows] >= low) & (values[rows] <= high)).any():
            message += " Those that are possible were kept."
            yield column_finding("possible-unit-mix-up", [column.name], message, remedy)


def _blank_impossible(column: _Column) -> Iterator[Finding]:
    if column.variable.plausible is None:
        return
    low, high = column.variable.plausible
    rows = (column.values < low) | (column.values > high)
    if not rows.any():
        return
    zeros = " (all zero)" if (column.values[rows] == 0).all() else ""
    bounds = f"{low:,.10g} to {high:,.10g} {column.variable.unit}".strip()
    column.blank(rows, "Impossible value")
    yield column_finding(
        "impossible-values",
        [column.name],
        f"'{column.name}' has {counted(int(rows.sum()), 'value')}{zeros} outside the possible "
        f"range of {bounds}, now treated as missing.",
        "Correct the file. If the range is wrong, use "
        + setting("columns.plausible", of=column.name)
        + ".",
    )


def _extremes(column: _Column) -> Iterator[Finding]:
    """The odd value that lies far beyond all the others, in a column with no known range."""
    if column.variable.plausible is None:
        count = int((_far_above(column.values) | _far_above(-column.values)).sum())
        if count:
            yield column_finding(
                "extreme-values",
                [column.name],
                f"'{column.name}' has {counted(count, 'value')} beyond the others by over "
                f"{_EXTREME} times their whole range, as a typing error or another unit would be.",
                "Correct the file, or give its range with "
                + setting("columns.plausible", of=column.name)
                + ".",
            )


def _far_above(values: Floats) -> Flags:
    """Up to four values past a gap that even a skewed measurement, such as a viral load, lacks."""
    distinct = np.unique(values[~np.isnan(values)])
    for count in range(SMALLEST_GROUP - 1, 0, -1):
        rest = distinct[:-count]
        if len(rest) < _FEWEST_TO_JUDGE:
            continue
        rows, span = values > rest[-1], np.ptp(rest)
        # The further the rest already reach beyond their middle half, the wider the gap must be.
        reach = span / np.ptp(np.quantile(rest, [0.25, 0.75]))
        far = distinct[-count] - rest[-1] > max(_EXTREME, reach) * span
        if far and rows.sum() < SMALLEST_GROUP:
            return np.asarray(rows)
    return np.zeros(len(values), dtype=bool)


def _code_findings(columns: Sequence[_Column]) -> Iterator[Finding]:
    if clear := [(c.name, *each) for c in columns for each in c.codes.items()]:
        yield CodesFound.of("missing-code", clear)
    if doubtful := [(c.name, *each) for c in columns for each in c.doubtful_codes.items()]:
        yield CodesFound.of("possible-missing-code", doubtful)


def _units(columns: Sequence[_Column]) -> Iterator[Finding]:
    """Say which units were taken from the values, where there was a choice."""
    judged = {
        column.name: column.variable.unit
        for column in columns
        if column.known is not None
        and column.variable.unit
        and not column.known.stated
        and sum(not unit.rare for unit in column.known.measurement.units) > 1
    }
    if judged:
        listed = ", ".join(f"'{name}' in {unit}" for name, unit in judged.items())
        message = f"Units judged from the values: {listed}."
        remedy = (
            "If one is wrong, put the unit in the column's header or use "
            + setting("columns.unit")
            + "."
        )
        yield column_finding("units-judged", list(judged), message, remedy, severity="note")


def _rebuilt(table: Table, columns: Sequence[_Column]) -> Table:
    frame = table.frame
    if changed := {column.name: column.values for column in columns if column.blanked}:
        frame = pd.DataFrame(dict(frame.items()) | changed, index=frame.index)
    entries = []
    for column in columns:
        entries += [
            LedgerEntry("cells-changed", reason, column.name, tuple(frame.index[rows].tolist()))
            for reason, rows in column.blanked.items()
        ]
    variables = table.variables | {column.name: column.variable for column in columns}
    return replace(table, frame=frame, variables=variables).noting(*entries)
