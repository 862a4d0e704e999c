"""Table 1 for other groups, or for other columns than the predictors."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from riskglass.core.cohort import Cohort
from riskglass.core.patients import patients_in
from riskglass.core.records import Ints
from riskglass.core.schema import SMALLEST_GROUP, Outcome, Schema
from riskglass.validate.characteristics import Characteristics
from riskglass.validate.describe import table_one


def with_columns(cohort: Cohort, names: Sequence[str]) -> Cohort:
    """The cohort as if these columns of its table were the predictors."""
    variables = tuple(map(cohort.table.variable, names))
    schema = Schema(predictors=variables, outcome=cohort.schema.outcome)
    values = np.column_stack([cohort.table.coded(name) for name in names])
    return replace(cohort, sample=replace(cohort.sample, schema=schema, values=values))


def with_outcome(cohort: Cohort, outcome: Outcome, classes: Ints) -> Cohort:
    schema = cohort.schema.model_copy(update={"outcome": outcome})
    return replace(cohort, sample=replace(cohort.sample, schema=schema, outcome=classes))


def compared(cohort: Cohort, rows: Ints) -> Characteristics | None:
    """Table 1 of these rows, or None if one of its groups would be too small to show."""
    sample = cohort.sample.take(rows)
    if patients_in(sample.outcome, sample.patient, cells=sample.classes).min() < SMALLEST_GROUP:
        return None
    return table_one(replace(cohort, sample=sample))
