"""The patients of a study, ready to model."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from riskglass.core.observations import Observations
from riskglass.core.records import Flags, Floats, Ints
from riskglass.core.sampling import SampleDesign
from riskglass.core.schema import Schema
from riskglass.core.table import Table


@dataclass(frozen=True, kw_only=True)
class Dataset(Observations):
    """What a procedure learns from: arrays and their schema, cheap to send to a worker.

    `values` is (rows, predictors), with level positions for categories and NaN for missing.
    Far outliers in it are winsorised, so that no summary gives one away. `outlying` has those
    predictors as they were recorded. A model clips them, at limits from its own training rows.
    `design` says how the whole cohort was sampled, unless its rows all count alike.
    """

    schema: Schema
    values: Floats
    outlying: dict[str, Floats] = field(default_factory=dict)
    design: SampleDesign | None = None

    @property
    def recorded(self) -> Floats:
        """`values` with nothing winsorised: what a model learns from and is tested on."""
        if not self.outlying:
            return self.values
        columns = zip(self.schema.names, self.values.T, strict=True)
        return np.column_stack([self.outlying.get(name, own) for name, own in columns])

    def take(self, rows: Ints | Flags) -> Self:
        outlying = {name: values[rows] for name, values in self.outlying.items()}
        return replace(super().take(rows), outlying=outlying)

    @property
    def classes(self) -> int:
        return len(self.schema.outcome.levels)


@dataclass(frozen=True)
class Cohort:
    """A dataset and the table that it came from, row for row.

    The table keeps every column (for subgroups and private output), the ledger and the findings.
    `identifier` is the column that names patients, given or recognised. `unused` columns play no
    part in the study. `identifiers` are all the columns whose values may point to a person.
    """

    dataset: Dataset
    table: Table
    identifier: str | None = None
    unused: frozenset[str] = frozenset()
    identifiers: frozenset[str] = frozenset()

    @property
    def schema(self) -> Schema:
        return self.dataset.schema
