"""The patients of a study, ready to model."""

from dataclasses import dataclass

from riskglass.core.observations import Observations
from riskglass.core.records import Floats
from riskglass.core.schema import Schema
from riskglass.core.table import Table


@dataclass(frozen=True, kw_only=True)
class Dataset(Observations):
    """What a procedure learns from: arrays and their schema, cheap to send to a worker.

    `values` is (rows, predictors), with level positions for categories and NaN for missing.
    """

    schema: Schema
    values: Floats

    @property
    def classes(self) -> int:
        return len(self.schema.outcome.levels)


@dataclass(frozen=True)
class Cohort:
    """A dataset and the table that it came from, row for row.

    The table keeps every column (for subgroups and private output), the ledger and the findings.
    `identifier` is the column that names patients, given or recognised. `unused` columns play no
    part in the study.
    """

    dataset: Dataset
    table: Table
    identifier: str | None = None
    unused: frozenset[str] = frozenset()

    @property
    def schema(self) -> Schema:
        return self.dataset.schema
