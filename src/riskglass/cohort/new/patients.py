"""New patients, read as a model's schema says: all at once, or a batch at a time.

The file is read twice. A survey finds all that depends on the whole of it, and every fault that
stops the reading. After that, each row can be coded by itself.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import repeat
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from riskglass.cohort.new.carried import beside, identifiers_in, kept_columns
from riskglass.cohort.new.coding import JUST_OUTSIDE, MOST_CODES, Coded, code_column
from riskglass.cohort.new.columns import find_columns, find_identifier, unformatted, with_parts
from riskglass.cohort.new.mapping import Translation, split_map, translation
from riskglass.core.findings import Finding, column_finding
from riskglass.core.progress import Progress, silent
from riskglass.core.records import Flags, Floats, Ints
from riskglass.core.schema import Schema, Variable
from riskglass.core.table import Table
from riskglass.core.wording import counted
from riskglass.model.riskmodel import RiskModel
from riskglass.read.batches import Batches, has_values, layout_findings
from riskglass.read.conventions import ColumnFormat, Conventions
from riskglass.read.sources import Source, no_patients, read_raw
from riskglass.read.tables import as_written, assemble, type_or_keep_as_text
from riskglass.read.units import split_unit
from riskglass.spec.data import ColumnSettings, Reading

# With fewer rows the survey is over before anyone waits for it.
_WORTH_TELLING = 100_000
_STAGE = "Checking the file"


@dataclass(frozen=True)
class FirstPass:
    """`gaps` counts the lines between two patients that hold none. Mappings are by column."""

    rows: int
    gaps: int
    habits: Mapping[str, ColumnFormat]
    units: Mapping[str, str]
    findings: tuple[Finding, ...]


def survey(table: Batches, reading: Reading, progress: Progress) -> FirstPass:
    """Read every row once, keeping only totals. A file that cannot be read is refused here."""
    habits: defaultdict[str, ColumnFormat] = defaultdict(ColumnFormat)
    skipped, unnamed = Counter[str](), set()
    rows = gaps = since_last_row = 0
    # Stored numbers mean the same whatever else the file holds.
    for raw in table.read(set(table.names) - set(table.numeric)):
        file = Conventions(raw, reading)
        for column in raw.columns:
            habits[column.name] += file.habits(column)
        unnamed |= {each.name for each in raw.columns if not each.named and has_values(each)}
        skipped.update({reason: len(lines) for reason, lines in raw.skipped.items()})
        # How many of the table's rows come before each skipped line.
        before = rows + np.searchsorted(raw.lines, np.concatenate([[], *raw.skipped.values()]))
        rows += len(raw.lines)
        if len(raw.lines):
            gaps += since_last_row + int(((before > 0) & (before < rows)).sum())
            since_last_row = 0
        since_last_row += int(((before > 0) & (before == rows)).sum())
        if rows > _WORTH_TELLING:
            progress(_STAGE, 0, 1)
    if rows > _WORTH_TELLING:
        progress(_STAGE, 1, 1)
    if not rows or not table.names:
        raise no_patients(table.source)
    findings = (
        *(note for note in table.notes if isinstance(note, Finding)),
        *layout_findings(skipped, unnamed=[name for name in table.names if name in unnamed]),
    )
    units = {column.name: column.unit for column in raw.columns}
    return FirstPass(rows, gaps, dict(habits), units, tuple(dict.fromkeys(findings)))


_AS_FOUND = Reading()
_PROBLEMS = {
    "predictor-imputed": "no value, so {}",
    "unseen-level": "a level that the model has not seen, so {}",
    "unreadable-predictor": "a value that could not be read, so {}",
    "impossible-predictor": "an impossible value, so {}",
    "outside-training-range": "a value outside the training range, which was used as it is",
}
NO_RISK = "Too few predictors are known, so there is no risk."
NO_TERM = "A term of the equation has no value, so there is no risk."
NOT_COVERED = "The model does not cover this patient, or a value is missing, so there is no risk."
# A column's unit is judged from a random sample of its values, so that memory does not grow.
_SAMPLED = 2000
# Patients like those of the training cohort are just outside its range less often than this.
_JUST_OUTSIDE_BY_CHANCE = 0.05


def scorable(values: Floats) -> Flags:
    """The rows that have a known predictor. The others get no risk."""
    return np.asarray(~np.isnan(values).all(axis=1))


@dataclass(frozen=True)
class Batch:
    """Rows ready for a model, in the order of their file. The first is row `start`, from 0.

    `values` is (rows, predictors), with level positions for categories and NaN for missing.
    A row's flag says what was wrong with it and what was done, or is "". Flags quote cells, so
    they are private; findings only count them. `carried` has the columns that are copied into
    results, as written. `unusable` marks the values that were given and had to be set aside.
    """

    start: int
    lines: Ints
    values: Floats
    flags: NDArray[Any]
    carried: pd.DataFrame
    unusable: Flags

    def in_parts(self, rows: int) -> Iterator["Batch"]:
        for first in range(0, len(self.lines), rows):
            some = slice(first, first + rows)
            arrays = self.lines[some], self.values[some], self.flags[some]
            yield Batch(self.start + first, *arrays, self.carried.iloc[some], self.unusable[some])


@dataclass
class Tally:
    """What one column has held so far, whatever the size of the batches.

    `numbers` is a random sample, in the model's unit. `faults` counts rows by finding's code.
    """

    how: Translation
    rows: int = 0
    usable: int = 0
    unusable: int = 0
    faults: Counter[str] = field(default_factory=Counter)
    codes: Counter[str] = field(default_factory=Counter)
    numbers: Floats = field(default_factory=lambda: np.empty(0))
    _lots: Floats = field(default_factory=lambda: np.empty(0))

    def add(self, coded: Coded, lots: Floats) -> None:
        """The rows with the lowest `lots` are the sample."""
        self.rows += len(lots)
        self.usable += int((~np.isnan(coded.values)).sum())
        self.unusable += int(coded.unusable.sum())
        self.faults += coded.counts
        if len(self.codes) <= MOST_CODES:
            self.codes += coded.codes
        drawn = ~np.isnan(coded.numbers)
        drawn &= lots < (self._lots[-1] if len(self._lots) == _SAMPLED else 1)
        lots = np.append(self._lots, lots[drawn])
        kept = np.argsort(lots)[:_SAMPLED]
        self.numbers = np.append(self.numbers, self.how.apply(coded.numbers[drawn]))[kept]
        self._lots = lots[kept]


class NewPatients:
    """A table's rows in batches, in memory that does not grow with the table.

    `map` is --map, by the model's names. `identifier` is the model's ID column. Given a list to
    `keep`, even an empty one, other identifiers are looked for too; all these are carried.
    `dropped` predictors are not looked for, and are missing. `equation` is the model, if it
    imputes nothing: a row that it cannot score is then left without any value.
    `imputed_how` is the model's, for the flags.
    """

    def __init__(
        self,
        table: Batches,
        schema: Schema,
        reading: Reading,
        *,
        map: Mapping[str, str] = {},
        identifier: str | None = None,
        keep: Sequence[str] | None = None,
        dropped: Collection[str] = (),
        equation: RiskModel | None = None,
        imputed_how: Mapping[str, str] = {},
        progress: Progress = silent,
    ) -> None:
        asked = schema.only(set(schema.names) - set(dropped))
        kept = kept_columns(keep or (), table)
        table = with_parts(table, asked.predictors, map, kept)
        self.source, self._table, self._schema, self._reading = table.source, table, schema, reading
        were_split = {each.part.column for each in asked.predictors if each.part}
        others = {name: text for name, text in map.items() if name not in were_split}
        self.mapped = split_map(asked, others, table.names, table.source)
        found = find_columns(asked, table, {name: said[0] for name, said in self.mapped.items()})
        self.headings = dict(zip(asked.names, found, strict=True))
        spare = [name for name in table.names if name == identifier or name not in found]
        given = find_identifier(identifier, spare)
        self.survey = survey(table, reading, progress)
        others_named = [] if keep is None else [n for n in spare if n != schema.outcome.name]
        self.identifiers = identifiers_in(table, others_named, reading, given=given)
        self.carried = list(dict.fromkeys([*self.identifiers, *kept]))
        self.tallies = {each.name: Tally(self._translation(each)) for each in asked.predictors}
        self._equation, self._imputed_how, self._unknown = equation, imputed_how, 0

    def _translation(self, variable: Variable) -> Translation:
        heading = self.headings[variable.name]
        in_heading = "" if heading == variable.name else split_unit(heading)[1]
        _, detail = self.mapped.get(variable.name, ("", ""))
        return translation(variable, heading, detail, self.survey.units.get(heading) or in_heading)

    def __len__(self) -> int:
        return self.survey.rows

    def __iter__(self) -> Iterator[Batch]:
        self.tallies = {name: Tally(each.how) for name, each in self.tallies.items()}
        self._unknown, start, random = 0, 0, np.random.default_rng(0)
        for raw in self._table.read({*self.headings.values(), *self.carried}):
            if len(raw.lines):
                file = Conventions(raw, self._reading, self.survey.habits)
                yield self._coded(file, start, random.random(len(raw.lines)))
            start += len(raw.lines)

    def _coded(self, file: Conventions, start: int, lots: Floats) -> Batch:
        columns, lines = {column.name: column for column in file.raw.columns}, file.raw.lines
        values = np.full((len(lines), len(self._schema.names)), np.nan, order="F")
        unusable = np.zeros_like(values, dtype=bool)
        flags, flagged = np.full(len(lines), "", dtype=object), np.zeros(len(lines), dtype=bool)
        for place, name in enumerate(self._schema.names):
            if tally := self.tallies.get(name):
                variable = tally.how.as_written
                column = unformatted(columns[tally.how.column], variable, file.raw)
                coded = code_column(variable, column, file)
                tally.add(coded, lots)
                values[:, place], unusable[:, place] = tally.how.apply(coded.values), coded.unusable
                rows = coded.flagged
                flags[rows[flagged[rows]]] += "; "
                flags[rows] += self._reworded(name, coded.flags)
                flagged[rows] = True
        self._withhold_risks(values, unusable, flags)
        cells = {name: as_written(columns[name], file) for name in self.carried}
        carried = pd.DataFrame(cells, index=range(len(lines)), dtype=str)
        return Batch(start, lines, values, flags, carried, unusable)

    def named(self, batch: Batch) -> pd.DataFrame:
        """What links each result to the table: the carried columns and, after a gap, the line."""
        lines = pd.DataFrame({"line": batch.lines} if self.survey.gaps else {})
        return beside(batch.carried, lines)

    def _reworded(self, name: str, flags: NDArray[Any]) -> NDArray[Any]:
        """A published equation assumes a value or goes without, where other models impute."""
        if self._equation is not None:
            value = (self._equation.assumed or {}).get(name)
            done = "" if value is None else f", assumed to be {value}"
        elif name in self._imputed_how:
            done = f", imputed {self._imputed_how[name]}"
        else:
            return flags
        return np.array([flag.replace(", imputed", done) for flag in flags], dtype=object)

    def _withhold_risks(self, values: Floats, unusable: Flags, flags: NDArray[Any]) -> None:
        unknown = ~scorable(values)
        if self._equation is not None:
            unknown |= ~self._equation.gives_risk(values)
            self._unknown += int(unknown.sum())
            why = NO_TERM if self._equation.eligible is None else NOT_COVERED
            flags[unknown] = [f"{why} {each}".strip() for each in flags[unknown]]
            values[unknown] = np.nan
            return
        self._unknown += int(unknown.sum())
        for name, lost in zip(self._schema.names, unusable[unknown].T, strict=True):
            if name in self.tallies:
                self.tallies[name].faults["predictor-imputed"] -= int((~lost).sum())
        for row in np.flatnonzero(unknown):
            # Nothing was imputed after all, but a cell that was set aside still needs a look.
            faults = flags[row] if unusable[row].any() else ""
            for how in sorted(self._imputed_how.values(), key=len, reverse=True):
                faults = faults.replace(f", imputed {how}", "")
            faults = faults.replace(", imputed", "")
            flags[row] = f"{NO_RISK} {faults}".strip()

    def values(self) -> Floats:
        """Every row's values."""
        return np.ascontiguousarray(np.concatenate([batch.values for batch in self]))

    @property
    def findings(self) -> tuple[Finding, ...]:
        """What was found in the file, and in the rows of the last pass through it."""
        findings = list(self.survey.findings)
        for name, tally in self.tallies.items():
            findings += _fault_findings(
                name, tally, self._equation, self._imputed_how.get(name, "")
            )
            if name in self.mapped or tally.how.stated:
                findings += tally.how.findings
            elif tally.how.column != name:
                findings.append(_matched(name, tally.how.column))
        if self._unknown:
            findings.append(_without_risk(self._unknown, self._equation))
        findings += [_gaps(self.survey.gaps)] if self.survey.gaps else []
        return tuple(findings)

    def whole(self) -> "Patients":
        """For a table that is held in memory."""
        (raw,) = self._table.read(self._table.names)
        (batch,) = self
        outcome = self._schema.outcome
        codes = {t.how.column: t.how.as_written.missing_codes for t in self.tallies.values()}
        codes[outcome.name] = outcome.missing_codes
        # A cell that would stop a fit must not stop a batch of predictions.
        settings = (ColumnSettings(missing_codes=codes.get(each.name)) for each in raw.columns)
        file = Conventions(raw, self._reading, self.survey.habits)
        table = assemble(file, map(type_or_keep_as_text, raw.columns, repeat(file), settings))
        values = np.ascontiguousarray(batch.values)
        return Patients(values, tuple(batch.flags), table, self.findings)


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
    map: Mapping[str, str] = {},
    imputed_how: Mapping[str, str] = {},
) -> Patients:
    """Code a table by a schema alone, with no training cohort to compare its columns with."""
    raw = read_raw(source, _AS_FOUND)
    return NewPatients(Batches.of(raw), schema, _AS_FOUND, map=map, imputed_how=imputed_how).whole()


def _fault_findings(name: str, tally: Tally, equation: RiskModel | None, how: str) -> list[Finding]:
    done = f"it was imputed {how}".rstrip()
    if equation is not None:
        value = (equation.assumed or {}).get(name)
        done = "there is no risk" if value is None else f"{value} was assumed"
    rows, just_outside = tally.faults.copy(), tally.faults[JUST_OUTSIDE]
    expected = {"predictor-imputed"}
    if not rows["outside-training-range"] and just_outside <= _JUST_OUTSIDE_BY_CHANCE * tally.rows:
        expected.add("outside-training-range")
    rows["outside-training-range"] += just_outside
    return [
        column_finding(
            code,
            [name],
            f"In {counted(rows[code], 'row')}, '{name}' had {problem.format(done)}.",
            "" if code in expected else "Check the flagged rows and their units.",
            severity="note" if code in expected else "warning",
        )
        for code, problem in _PROBLEMS.items()
        if rows[code]
    ]


def _matched(name: str, heading: str) -> Finding:
    return column_finding(
        "column-matched",
        [name],
        f"The column '{heading}' was taken as the model's '{name}'.",
        severity="note",
    )


def _nothing_known(rows: int) -> Finding:
    return Finding(
        code="no-predictor-known",
        severity="warning",
        domain="participants",
        message=f"In {counted(rows, 'row')}, no predictor was known, so no risk was given.",
        remedy="If these are empty rows and not patients, delete them.",
    )


def _without_risk(rows: int, equation: RiskModel | None) -> Finding:
    if equation is None:
        return _nothing_known(rows)
    finding = partial(
        Finding, code="equation-incomplete", severity="warning", domain="participants"
    )
    if equation.eligible is not None:
        why = "the model does not cover the patient, or a value is missing"
        return finding(message=f"In {counted(rows, 'row')}, {why}, so no risk was given.")
    return finding(
        message=f"In {counted(rows, 'row')}, a term of the equation had no value, so no risk was "
        "given. A value was missing, or was one that the term cannot take, as in the log of 0.",
        remedy="If the paper says what to take for a missing value, add assume = VALUE to that "
        "column in the equation's file, and import it again.",
    )


def _gaps(lines: int) -> Finding:
    return Finding(
        code="lines-without-patient",
        severity="warning",
        domain="participants",
        message=f"{counted(lines, 'line')} among the patients held none, and got no result.",
        remedy="Match results to the table by line or ID, not by position.",
    )
