"""New patients, read as a model's schema says. What is wrong with a row flags that row only."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import repeat

import numpy as np

from riskglass.clinical.measurements import MEASUREMENTS
from riskglass.clinical.units import unit_called
from riskglass.core.errors import InputError, quoted, suggestion
from riskglass.core.findings import Finding
from riskglass.core.ledger import LedgerEntry
from riskglass.core.records import Flags, Floats
from riskglass.core.schema import Outcome, Schema, Variable
from riskglass.core.settings.reading import ColumnSettings, Reading
from riskglass.core.table import Table
from riskglass.core.wording import counted
from riskglass.read.cells import RawColumn, RawTable, brief
from riskglass.read.conventions import Conventions
from riskglass.read.draft import UNREADABLE
from riskglass.read.headers import split_unit, unit_key
from riskglass.read.levels import LevelMatcher, level_key, yes_or_no
from riskglass.read.missing import (
    NO_NUMBER,
    any_of,
    code_text,
    coded_missing,
    means_no_number,
    spelt_missing,
)
from riskglass.read.numbers import number_text
from riskglass.read.sources import Source, read_raw
from riskglass.read.tables import assemble, type_or_keep_as_text

# A value is far outside the training range when it is beyond it by this share of its width.
FAR_OUTSIDE = 0.25
LINES_WITHOUT_PATIENT = "lines-without-patient"

_AS_FOUND = Reading()
_PROBLEMS = {
    "predictor-imputed": "no value, so it was imputed",
    "unseen-level": "a level that the model has not seen, so it was imputed",
    "unreadable-predictor": "a value that could not be read, so it was imputed",
    "impossible-predictor": "an impossible value, so it was imputed",
    "outside-training-range": "a value far outside the training range, which was used as it is",
}

# For each distinct text with something wrong: the finding's code and the row's flag.
_Faults = dict[int, tuple[str, str]]


@dataclass(frozen=True)
class Patients:
    """Rows ready for a model, in the order of their file.

    `values` is (rows, predictors), with level positions for categories and NaN for missing.
    A row's flag says what was wrong with it and what was done, or is "". Flags quote cells, so
    they are private; findings only count them. `table` has every column of the file.
    """

    values: Floats
    flags: tuple[str, ...]
    table: Table
    findings: tuple[Finding, ...]


def match_patients(
    source: Source, schema: Schema, *, reading: Reading = _AS_FOUND, rename: Mapping[str, str] = {}
) -> Patients:
    """Find a model's predictors by name in a table, and code them as the model expects.

    `rename` maps a name in the model to the table's column.
    """
    raw = read_raw(source, reading)
    file = Conventions(raw, reading)
    columns = _find_columns(schema, raw.columns, rename, raw.source)
    values = np.empty((len(raw.lines), len(columns)))
    flags: defaultdict[int, list[str]] = defaultdict(list)
    findings = [note for note in raw.notes if isinstance(note, Finding)]
    for place, (variable, column) in enumerate(zip(schema.predictors, columns, strict=True)):
        read = _levels if variable.kind == "categorical" else _numbers
        coded, faults = read(variable, column, file)
        for at in np.flatnonzero(np.isnan(coded)).tolist():
            faults.setdefault(at, ("predictor-imputed", "missing, imputed"))
        rows = column.cells.rows
        values[:, place] = coded[rows]
        for row in np.flatnonzero(np.isin(rows, list(faults))).tolist():
            flags[row].append(f"{variable.name}: {faults[rows[row]][1]}")
        findings += _findings(variable, column, faults, renamed=variable.name in rename)
    codes = {
        column.name: variable.missing_codes
        for column, variable in zip(columns, schema.predictors, strict=True)
    }
    codes[rename.get(schema.outcome.name, schema.outcome.name)] = schema.outcome.missing_codes
    # A cell that would stop a fit must not stop a batch of predictions.
    settings = (ColumnSettings(missing_codes=codes.get(each.name)) for each in raw.columns)
    table = assemble(file, map(type_or_keep_as_text, raw.columns, repeat(file), settings))
    findings += _gaps(raw)
    row_flags = tuple("; ".join(flags.get(row, ())) for row in range(len(values)))
    return Patients(values, row_flags, table, tuple(findings))


def _gaps(raw: RawTable) -> list[Finding]:
    """An empty line may be a spacer, or a patient of whom nothing is known."""
    skipped = (line for note in raw.notes if isinstance(note, LedgerEntry) for line in note.lines)
    between = sum(raw.lines[0] < line < raw.lines[-1] for line in skipped)
    if not between:
        return []
    return [
        Finding(
            code=LINES_WITHOUT_PATIENT,
            severity="warning",
            domain="participants",
            message=f"{counted(between, 'line')} among the patients held none, and got no result.",
            remedy="Match results to the table by line or ID, not by position.",
        )
    ]


def _find_columns(
    schema: Schema, columns: Sequence[RawColumn], rename: Mapping[str, str], source: str
) -> list[RawColumn]:
    known = (*schema.names, schema.outcome.name)
    for name in rename:
        if name not in known:
            raise InputError(f"The model has no predictor '{name}'. {suggestion(name, known)}")
    by_name = {column.name: column for column in columns}
    wanted = [rename.get(name, name) for name in schema.names]
    spare = [name for name in by_name if name not in wanted]
    found = [
        name if name in by_name else same_name(name, variable.unit, spare)
        for name, variable in zip(wanted, schema.predictors, strict=True)
    ]
    absent = [
        name
        for name, match in zip(wanted, found, strict=True)
        if match is None or (match != name and found.count(match) > 1)
    ]
    if absent:
        hint = suggestion(absent[0], spare) if spare else ""
        raise InputError(
            f"{source} lacks {counted(len(absent), 'column')} that the model needs: "
            f"{quoted(absent, most=len(absent))}. Add or rename "
            f"{'it' if len(absent) == 1 else 'them'}; cells may be empty."
            + (f" For '{absent[0]}': {hint}" if hint.startswith("Did") else "")
        )
    return [by_name[name] for name in found if name is not None]


def same_name(name: str, unit: str, candidates: Sequence[str]) -> str | None:
    """The one heading that differs only in case, spacing, or a unit that does not conflict."""

    def stem(heading: str) -> str:
        return re.sub(r"[\s_]+", "", level_key(split_unit(heading)[0]))

    unit = split_unit(name)[1] or unit
    alike = [
        heading
        for heading in candidates
        if stem(heading) == stem(name) and not _conflict(unit, split_unit(heading)[1])
    ]
    return alike[0] if len(alike) == 1 else None


def _conflict(unit: str, other: str) -> bool:
    spelt = {unit_key(unit_called(each) or each) for each in (unit, other)}
    return bool(unit and other) and len(spelt) > 1


def _missing(variable: Variable, column: RawColumn, file: Conventions) -> Flags:
    codes = (*variable.missing_codes, *column.missing_codes)
    coded = coded_missing(column.cells, file.values(column), codes)
    spelt = spelt_missing(column.cells, levels=(*variable.levels, *variable.spellings))
    return any_of([spelt, *coded.values()], len(spelt))


def _levels(variable: Variable, column: RawColumn, file: Conventions) -> tuple[Floats, _Faults]:
    missing = _missing(variable, column, file)
    matcher = LevelMatcher(variable.levels, variable.spellings)
    coded = np.full(len(missing), np.nan)
    faults: _Faults = {}
    for at, text in column.cells.picked(~missing).items():
        label = column.value_labels.get(text)
        position = matcher.position(text) if label is None else matcher.labelled(text, label)
        if position is None:
            shown = brief(label or text)
            faults[at] = ("unseen-level", f"'{shown}' is a level unseen in training, imputed")
        else:
            coded[at] = position
    return coded, faults


def _numbers(variable: Variable, column: RawColumn, file: Conventions) -> tuple[Floats, _Faults]:
    cells, numbers = column.cells, file.numbers(column)
    if _conflict(variable.unit, column.unit):
        raise InputError(
            f"'{column.name}' in {file.raw.source} is in {column.unit}, and the model takes "
            f"{variable.unit}. Convert it."
        )
    missing = _missing(variable, column, file) | cells.matching(NO_NUMBER)
    if column.value_labels:
        refusals = [code for code, label in column.value_labels.items() if means_no_number(label)]
        missing |= np.isin(cells.texts, refusals)
    coded = np.where(missing, np.nan, file.values(column))
    faults: _Faults = {}

    def fault(chosen: Flags, code: str, problem: str) -> None:
        for at, text in cells.picked(chosen).items():
            faults.setdefault(at, (code, f"'{brief(text)}' {problem}"))

    if variable.observed == (0, 1) and not variable.decimals:
        for at, text in cells.picked(~missing & ~numbers.found).items():
            coded[at] = {True: 1.0, False: 0.0, None: np.nan}[yes_or_no(text)]
    if variable.observed and not file.reading.decimal:
        # A row by itself may not show whether 1,234 is about one or about a thousand.
        either = np.array([numbers.with_point, numbers.with_comma])
        near = ~_far_outside(either, variable)
        settled = ~missing & np.isnan(coded) & numbers.ambiguous & (near[0] != near[1])
        coded[settled] = np.where(near[0], either[0], either[1])[settled]
    other_unit = np.zeros_like(missing)
    other_unit[[at for at, unit in numbers.units.items() if _conflict(variable.unit, unit)]] = True
    fault(other_unit & ~missing, "unreadable-predictor", f"is not in {variable.unit}, imputed")
    coded[other_unit] = np.nan
    unread = ~missing & np.isnan(coded)
    fault(
        unread & numbers.ambiguous, "unreadable-predictor", "has an unclear decimal mark, imputed"
    )
    fault(unread, "unreadable-predictor", "is not a number, imputed")
    if variable.plausible:
        low, high = variable.plausible
        impossible = (coded < low) | (coded > high)
        fault(impossible, "impossible-predictor", f"is impossible ({_span(low, high)}), imputed")
        coded[impossible] = np.nan
    if variable.observed:
        problem = f"is far outside the training range ({_span(*variable.observed)}), used as it is"
        fault(_far_outside(coded, variable), "outside-training-range", problem)
    return coded, faults


def near_training_range(variable: Variable) -> tuple[float, float]:
    """The values that are not far outside the training range."""
    if variable.observed is None:
        return -np.inf, np.inf
    low, high = variable.observed
    margin = FAR_OUTSIDE * (high - low)
    lowest, known = low - margin, MEASUREMENTS.get(variable.role)
    # A wide range reaches below zero, and would let an HDL of 1.2 mmol/L pass as mg/dL.
    if known and len(known.units) > 1 and variable.unit in (unit.name for unit in known.units):
        usual = known.expressed(known.usual, variable.unit)[0]
        lowest = max(lowest, min(usual, low) if low > 0 else usual)
    return lowest, high + margin


def _far_outside(values: Floats, variable: Variable) -> Flags:
    low, high = near_training_range(variable)
    return (values < low) | (values > high)


def _span(low: float, high: float) -> str:
    return f"expected {number_text(low)} to {number_text(high)}"


def _findings(
    variable: Variable, column: RawColumn, faults: _Faults, *, renamed: bool
) -> list[Finding]:
    rows: defaultdict[str, int] = defaultdict(int)
    for at, (code, _) in faults.items():
        rows[code] += int(column.cells.counts[at])
    findings = [
        Finding(
            code=code,
            severity="note" if code == "predictor-imputed" else "warning",
            domain="predictors",
            columns=(variable.name,),
            message=f"In {counted(rows[code], 'row')}, '{variable.name}' had {problem}.",
            remedy="" if code == "predictor-imputed" else "Check the flagged rows and their units.",
        )
        for code, problem in _PROBLEMS.items()
        if rows[code]
    ]
    if column.name != variable.name and not renamed:
        findings.append(
            Finding(
                code="column-matched",
                severity="note",
                domain="predictors",
                columns=(variable.name,),
                message=f"The column '{column.name}' was taken as the model's '{variable.name}'.",
            )
        )
    return findings


def code_outcome(table: Table, outcome: Outcome, *, column: str | None = None) -> Floats:
    """Each row's position in a model's outcome levels; NaN if missing.

    `column` names the outcome in this table, if it is called something else.
    """
    name = column or outcome.name
    if name not in table.variables:
        name = same_name(name, "", list(table.variables)) or name
    variable = table.variable(name)
    known = f"is not a level of the model's outcome ({quoted(outcome.levels)})"
    for entry in table.ledger:
        if (entry.column, entry.reason) == (name, UNREADABLE):
            raise InputError(
                f"{table.source}, column '{name}', line {entry.lines[0]}: the value {known}. "
                "Correct it, or leave it empty."
            )
    matcher = LevelMatcher(outcome.levels, outcome.spellings)
    missing = {level_key(code_text(code)) for code in outcome.missing_codes}
    codes = {level: code for code, level in variable.spellings.items()}
    rows, distinct = table.frame[name].factorize()
    coded = np.full(len(distinct) + 1, np.nan)
    for at, value in enumerate(distinct):
        text = number_text(value) if variable.kind == "numeric" else str(value)
        code = codes.get(text, text)
        if {level_key(text), level_key(code)} & missing:
            continue
        position = matcher.labelled(code, text)
        if position is None:
            line = table.frame.index[np.argmax(rows == at)]
            raise InputError(
                f"{table.source}, column '{name}', line {line}: '{brief(text)}' {known}. "
                "Recode it, or leave it empty."
            )
        coded[at] = position
    positions: Floats = coded[rows]
    return positions
