"""New patients, read as a model's schema says: all at once, or a batch at a time.

The file is read twice. A survey finds all that depends on the whole of it, and every fault that
stops the reading. After that, each row can be coded by itself.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from itertools import repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from riskglass.core.errors import InputError
from riskglass.core.findings import Finding
from riskglass.core.progress import Progress, silent
from riskglass.core.records import Floats, Ints
from riskglass.core.schema import Schema
from riskglass.core.settings.reading import ColumnSettings, Reading
from riskglass.core.table import Table
from riskglass.core.wording import counted
from riskglass.read.batches import Batches
from riskglass.read.coding import code_column
from riskglass.read.conventions import Conventions
from riskglass.read.matching import find_columns, find_identifier
from riskglass.read.sources import Source, read_raw
from riskglass.read.survey import survey
from riskglass.read.tables import as_written, assemble, type_or_keep_as_text
from riskglass.read.units import units_conflict

_AS_FOUND = Reading()
_PROBLEMS = {
    "predictor-imputed": "no value, so it was imputed",
    "unseen-level": "a level that the model has not seen, so it was imputed",
    "unreadable-predictor": "a value that could not be read, so it was imputed",
    "impossible-predictor": "an impossible value, so it was imputed",
    "outside-training-range": "a value far outside the training range, which was used as it is",
}


@dataclass(frozen=True)
class Batch:
    """Rows ready for a model, in the order of their file. The first is row `start`, from 0.

    `values` is (rows, predictors), with level positions for categories and NaN for missing.
    A row's flag says what was wrong with it and what was done, or is "". Flags quote cells, so
    they are private; findings only count them. `identifiers` are the ID column as written.
    """

    start: int
    lines: Ints
    values: Floats
    flags: NDArray[Any]
    identifiers: NDArray[Any] | None

    def in_parts(self, rows: int) -> Iterator["Batch"]:
        for first in range(0, len(self.lines), rows):
            some = slice(first, first + rows)
            named = None if self.identifiers is None else self.identifiers[some]
            yield Batch(
                self.start + first, self.lines[some], self.values[some], self.flags[some], named
            )


class NewPatients:
    """A table's rows in batches, in memory that does not grow with the table.

    `rename` maps a name in the model to the table's column. `identifier` becomes the table's
    heading for it, or None. `dropped` predictors are not looked for, and are missing.
    """

    def __init__(
        self,
        table: Batches,
        schema: Schema,
        reading: Reading,
        *,
        rename: Mapping[str, str] = {},
        identifier: str | None = None,
        dropped: Collection[str] = (),
        progress: Progress = silent,
    ) -> None:
        self._table, self._schema, self._reading, self._rename = table, schema, reading, rename
        needed = tuple(each for each in schema.predictors if each.name not in dropped)
        asked = Schema(predictors=needed, outcome=schema.outcome)
        found = find_columns(asked, table, rename)
        self.headings = dict(zip(asked.names, found, strict=True))
        spare = [name for name in table.names if name == identifier or name not in found]
        self.identifier = find_identifier(identifier, spare)
        self.survey = survey(table, reading, progress)
        for variable in needed:
            heading = self.headings[variable.name]
            unit = self.survey.units.get(heading, "")
            if variable.kind != "categorical" and units_conflict(variable.unit, unit):
                raise InputError(
                    f"'{heading}' in {table.source} is in {unit}, and the model takes "
                    f"{variable.unit}. Convert it."
                )
        self._faults: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self._unknown = 0

    def __len__(self) -> int:
        return self.survey.rows

    def __iter__(self) -> Iterator[Batch]:
        self._faults, self._unknown, start = defaultdict(Counter), 0, 0
        for raw in self._table.read({*self.headings.values(), self.identifier or ""}):
            if len(raw.lines):
                yield self._coded(Conventions(raw, self._reading, self.survey.habits), start)
            start += len(raw.lines)

    def _coded(self, file: Conventions, start: int) -> Batch:
        columns, lines = {column.name: column for column in file.raw.columns}, file.raw.lines
        values = np.full((len(lines), len(self._schema.names)), np.nan, order="F")
        flags, flagged = np.full(len(lines), "", dtype=object), np.zeros(len(lines), dtype=bool)
        for place, variable in enumerate(self._schema.predictors):
            if variable.name in self.headings:
                coded = code_column(variable, columns[self.headings[variable.name]], file)
                values[:, place], rows = coded.values, coded.flagged
                flags[rows[flagged[rows]]] += "; "
                flags[rows] += coded.flags
                flagged[rows] = True
                self._faults[variable.name] += coded.counts
        if len(self.headings) > 1:
            self._unknown += int(np.isnan(values).all(axis=1).sum())
        identifiers = as_written(columns[self.identifier], file) if self.identifier else None
        return Batch(start, lines, values, flags, identifiers)

    def values(self) -> Floats:
        """Every row's values."""
        return np.ascontiguousarray(np.concatenate([batch.values for batch in self]))

    @property
    def findings(self) -> tuple[Finding, ...]:
        """What was found in the file, and in the rows of the last pass through it."""
        findings = list(self.survey.findings)
        for name, heading in self.headings.items():
            findings += _fault_findings(name, self._faults[name])
            if heading != name and name not in self._rename:
                findings.append(_matched(name, heading))
        findings += [_nothing_known(self._unknown)] if self._unknown else []
        findings += [_gaps(self.survey.gaps)] if self.survey.gaps else []
        return tuple(findings)


@dataclass(frozen=True)
class Patients:
    """A whole table's `values` and `flags` (see `Batch`), and every column of it, typed."""

    values: Floats
    flags: tuple[str, ...]
    table: Table
    findings: tuple[Finding, ...]


def match_patients(
    source: Source,
    schema: Schema,
    *,
    reading: Reading = _AS_FOUND,
    rename: Mapping[str, str] = {},
    dropped: Collection[str] = (),
) -> Patients:
    """Find a model's predictors by name in a cohort, and code them as the model expects."""
    raw = read_raw(source, reading)
    patients = NewPatients(Batches.of(raw), schema, reading, rename=rename, dropped=dropped)
    (batch,) = patients
    codes = {patients.headings.get(each.name): each.missing_codes for each in schema.predictors}
    codes[rename.get(schema.outcome.name, schema.outcome.name)] = schema.outcome.missing_codes
    # A cell that would stop a fit must not stop a batch of predictions.
    settings = (ColumnSettings(missing_codes=codes.get(each.name)) for each in raw.columns)
    file = Conventions(raw, reading, patients.survey.habits)
    table = assemble(file, map(type_or_keep_as_text, raw.columns, repeat(file), settings))
    values = np.ascontiguousarray(batch.values)
    return Patients(values, tuple(batch.flags), table, patients.findings)


def _fault_findings(name: str, rows: Counter[str]) -> list[Finding]:
    return [
        Finding(
            code=code,
            severity="note" if code == "predictor-imputed" else "warning",
            domain="predictors",
            columns=(name,),
            message=f"In {counted(rows[code], 'row')}, '{name}' had {problem}.",
            remedy="" if code == "predictor-imputed" else "Check the flagged rows and their units.",
        )
        for code, problem in _PROBLEMS.items()
        if rows[code]
    ]


def _matched(name: str, heading: str) -> Finding:
    return Finding(
        code="column-matched",
        severity="note",
        domain="predictors",
        columns=(name,),
        message=f"The column '{heading}' was taken as the model's '{name}'.",
    )


def _nothing_known(rows: int) -> Finding:
    return Finding(
        code="no-predictor-known",
        severity="warning",
        domain="participants",
        message=f"In {counted(rows, 'row')}, every predictor was imputed, so the result says "
        "nothing about the patient.",
        remedy="If these are empty rows and not patients, delete them or ignore their results.",
    )


def _gaps(lines: int) -> Finding:
    return Finding(
        code="lines-without-patient",
        severity="warning",
        domain="participants",
        message=f"{counted(lines, 'line')} among the patients held none, and got no result.",
        remedy="Match results to the table by line or ID, not by position.",
    )
