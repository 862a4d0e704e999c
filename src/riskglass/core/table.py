"""A file as it was understood, and the ledger of all that was changed or left out."""

from dataclasses import dataclass, field, replace
from typing import Literal, Self

import numpy as np
import pandas as pd

from riskglass.core.errors import InputError, suggestion
from riskglass.core.findings import Finding
from riskglass.core.records import Flags, Floats, Ints
from riskglass.core.schema import Variable

Action = Literal["line-skipped", "row-excluded", "column-excluded", "cells-changed", "rows-joined"]

# The reasons under which a cell such as "<5" is entered, by its sign.
BEYOND_A_LIMIT = {"<": "Value below a limit read as it", ">": "Value above a limit read as it"}


@dataclass(frozen=True)
class LedgerEntry:
    """One reason, and the lines of the user's file that it applied to.

    A skipped line held no patient (a title, an empty row); an excluded row did. `reason` is a
    short phrase fit for the participant flow, such as "Outcome missing". `lines` are private:
    what is shared shows only their number. Joining tables counts the unmatched and doubled IDs
    of each, by that table's own lines.
    """

    action: Action
    reason: str
    column: str = ""
    lines: tuple[int, ...] = ()


@dataclass(frozen=True)
class Table:
    """Typed columns and their history.

    `frame` is indexed by each row's line in the user's file (from 1; its position in a
    DataFrame). A numeric column is float64, a categorical one a pandas category with the
    variable's levels, a date datetime64 and text str. `source` is the file's name without its
    folder. `form` says how the file was read, such as {"encoding": "cp1252"}. `identifiers` are
    the columns that a data dictionary marks as personal, and `person` numbers the patient on each
    line, who may share a fold with others. `design` has a survey's weight, stratum and PSU by line.
    """

    frame: pd.DataFrame
    variables: dict[str, Variable]
    source: str
    form: dict[str, str] = field(default_factory=dict)
    ledger: tuple[LedgerEntry, ...] = ()
    findings: tuple[Finding, ...] = ()
    identifiers: frozenset[str] = frozenset()
    person: pd.Series | None = None
    design: pd.DataFrame | None = None

    def count_patients(self, groups: Ints) -> int:
        """The number to report. `groups` are the rows that validation keeps together."""
        return len(np.unique(groups if self.person is None else self.person[self.frame.index]))

    @property
    def rows_read(self) -> int:
        excluded = (entry for entry in self.ledger if entry.action == "row-excluded")
        return len(self.frame) + sum(len(entry.lines) for entry in excluded)

    def variable(self, name: str) -> Variable:
        """The variable of that name, or an error that suggests what was meant."""
        if name not in self.variables:
            raise InputError(
                f"{self.source} has no column '{name}'. {suggestion(name, self.variables)}"
            )
        return self.variables[name]

    def coded(self, name: str) -> Floats:
        """A numeric column's values or a categorical one's level positions; NaN if missing."""
        categorical = self.variable(name).kind == "categorical"
        column = self.frame[name]
        if categorical:
            column = column.cat.codes.where(column.notna())
        coded: Floats = column.to_numpy(dtype=float)
        return coded

    def for_cutoffs(self, name: str) -> Floats:
        """As `coded`, but a cell written ">60" is just above 60, for comparing with a cut-off."""
        values = self.coded(name).copy()
        towards = {BEYOND_A_LIMIT["<"]: -np.inf, BEYOND_A_LIMIT[">"]: np.inf}
        for entry in self.ledger:
            if entry.column == name and entry.reason in towards:
                rows = self.frame.index.isin(entry.lines)
                values[rows] = np.nextafter(values[rows], towards[entry.reason])
        return values

    def noting(self, *notes: Finding | LedgerEntry) -> Self:
        """The same table with more findings and ledger entries."""
        return replace(
            self,
            ledger=(*self.ledger, *(note for note in notes if isinstance(note, LedgerEntry))),
            findings=(*self.findings, *(note for note in notes if isinstance(note, Finding))),
        )

    def with_column(self, variable: Variable, values: object) -> Self:
        """The same table with one column added or replaced."""
        frame = self.frame.copy(deep=False)
        frame[variable.name] = values
        return replace(self, frame=frame, variables={**self.variables, variable.name: variable})

    def with_coded(self, variable: Variable, coded: Floats) -> Self:
        """As `with_column`, from values as `coded` gives them."""
        if variable.kind != "categorical":
            return self.with_column(variable, coded)
        positions = np.nan_to_num(coded, nan=-1).astype(int)
        return self.with_column(variable, pd.Categorical.from_codes(positions, [*variable.levels]))

    def without_rows(self, excluded: Flags, *, reason: str) -> Self:
        """The same table less some rows, which enter the ledger."""
        if not excluded.any():
            return self
        lines = tuple(self.frame.index[excluded].tolist())
        entry = LedgerEntry("row-excluded", reason, lines=lines)
        return replace(self, frame=self.frame.loc[~excluded]).noting(entry)
