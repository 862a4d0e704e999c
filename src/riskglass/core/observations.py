"""What is known of each row besides its predictors."""

from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np

from riskglass.core.records import Flags, Floats, Ints


@dataclass(frozen=True, kw_only=True)
class Observations:
    """One entry for each row. A record that extends it adds arrays of the same length.

    `outcome` is the position in the outcome's levels, so 1 is a binary outcome's event.
    Rows with the same `patient` number (one person, or duplicate records) are never parted.
    A `weight` of 3 counts as three such rows; without weights, each row counts once.
    `follow_up` is the time to the event or to censoring. `stratum` is that of a survey's design.
    `site` numbers the sites from 0, and `time` orders the rows.
    """

    outcome: Ints
    patient: Ints
    weight: Floats | None = None
    follow_up: Floats | None = None
    stratum: Ints | None = None
    site: Ints | None = None
    time: Floats | None = None

    def __len__(self) -> int:
        return len(self.outcome)

    @property
    def counts(self) -> Floats:
        """How many rows each row counts as."""
        return np.ones(len(self)) if self.weight is None else self.weight

    @property
    def total_weight(self) -> float:
        return float(len(self) if self.weight is None else self.weight.sum())

    def mean(self, values: Floats) -> Floats:
        """The weighted mean over rows."""
        return np.asarray(np.average(values, axis=0, weights=self.weight))

    def take(self, rows: Ints | Flags) -> Self:
        """Some of the rows, in every array."""
        held = ((field.name, getattr(self, field.name)) for field in fields(self))
        taken: dict[str, Any] = {
            name: value[rows] for name, value in held if isinstance(value, np.ndarray)
        }
        return replace(self, **taken)

    def observed(self, rows: Ints | Flags | slice = slice(None)) -> dict[str, Any]:
        """These rows' observations, as the arguments of another record that extends them."""
        held = ((field.name, getattr(self, field.name)) for field in fields(Observations))
        return {name: None if value is None else value[rows] for name, value in held}
