"""The patients of a study, ready to model."""

from dataclasses import dataclass, replace
from typing import Self

from riskglass.core.records import Floats, Ints
from riskglass.core.schema import Schema
from riskglass.core.table import Table


@dataclass(frozen=True)
class Sample:
    """What a procedure learns from: arrays and their schema, cheap to send to a worker.

    `values` is (rows, predictors), with level positions for categories and NaN for missing.
    `outcome` is each row's position in the outcome's levels, so 1 is a binary outcome's event.
    Rows with the same `patient` number (one person, or duplicate records) are never parted.
    `site` numbers the sites from 0, and `time` orders the rows.
    """

    schema: Schema
    values: Floats
    outcome: Ints
    patient: Ints
    site: Ints | None = None
    time: Floats | None = None

    def __len__(self) -> int:
        return len(self.outcome)

    @property
    def classes(self) -> int:
        return len(self.schema.outcome.levels)

    def take(self, rows: Ints) -> Self:
        return replace(
            self,
            values=self.values[rows],
            outcome=self.outcome[rows],
            patient=self.patient[rows],
            site=None if self.site is None else self.site[rows],
            time=None if self.time is None else self.time[rows],
        )


@dataclass(frozen=True)
class Cohort:
    """A sample and the table that it came from, row for row.

    The table keeps every column (for subgroups and private output), the ledger and the findings.
    `identifier` is the column that names patients, given or recognised. `unused` columns play no
    part in the study.
    """

    sample: Sample
    table: Table
    identifier: str | None = None
    unused: frozenset[str] = frozenset()

    @property
    def schema(self) -> Schema:
        return self.sample.schema
