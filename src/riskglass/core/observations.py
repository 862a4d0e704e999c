"""What is known of each row besides its predictors, and the counting of patients."""

from dataclasses import dataclass, fields, replace
from typing import Any, Self, TypeVar

import numpy as np

from riskglass.core.records import Flags, Floats, Ints
from riskglass.core.schema import SMALLEST_GROUP, Outcome

# Tukey's "far out" is three spans beyond the quartiles. The span here is wider, so fewer are.
_FAR = 3


def distinct(numbers: Ints) -> Ints:
    """As np.unique, which hashes integers and is far slower when most of them differ."""
    ordered = np.sort(numbers)
    found: Ints = ordered[np.diff(ordered, prepend=ordered[:1] - 1) != 0]
    return found


def count_patients(patient: Ints) -> int:
    """How many different patients these rows belong to.

    >>> count_patients(np.array([7, 2, 7])), count_patients(np.arange(0))
    (2, 0)
    """
    return len(distinct(patient))


def patients_in(cell: Ints, patient: Ints, *, cells: int) -> Ints:
    """How many different patients each cell holds."""
    return np.bincount(distinct(patient * cells + cell) % cells, minlength=cells)


def reached_by(values: Floats, patient: Ints, count: int) -> tuple[float, float]:
    """The lowest and the highest value that `count` patients reach or pass.

    >>> reached_by(np.array([1.0, 2, 3, 4, 9, 9]), np.array([0, 0, 1, 2, 3, 3]), 2)
    (3.0, 4.0)
    """
    return _reached(values, patient, count), -_reached(-values, patient, count)


def _reached(values: Floats, patient: Ints, count: int) -> float:
    """Sorts only as many of the lowest rows as it takes. Infinite if there are too few patients."""
    rows = count
    while rows < 8 * len(values):
        lowest = np.argpartition(values, min(rows, len(values)) - 1)[:rows]
        lowest = lowest[np.argsort(values[lowest])]
        firsts = np.sort(np.unique(patient[lowest], return_index=True)[1])
        if len(firsts) >= count:
            return float(values[lowest[firsts[count - 1]]])
        rows *= 8
    return np.inf


def winsorised(values: Floats, patient: Ints) -> Floats:
    """Far outliers take the fifth patient's value, so that no mean can give them away.

    Among fewer than 17 patients, the quartile serves. Among fewer than five, nothing is kept.

    >>> winsorised(np.r_[np.arange(19.0), 900], np.arange(20))[-3:]
    array([17., 18., 15.])
    """
    known = ~np.isnan(values)
    patients = count_patients(patient[known])
    if patients < SMALLEST_GROUP:
        return np.full(len(values), np.nan)
    rank = min(SMALLEST_GROUP, (patients + 3) // 4)
    low, high = sorted(reached_by(values[known], patient[known], rank))
    reach = _FAR * (high - low)
    far = (values < low - reach) | (values > high + reach)
    return np.where(far, values.clip(low, high), values)


@dataclass(frozen=True, kw_only=True)
class Observations:
    """One entry for each row. A record that extends it adds arrays of the same length.

    `response` is the position in the outcome's levels, so 1 is a binary outcome's event.
    Rows with the same `patient` number (one person, or duplicate records) are never parted.
    A `weight` of 3 counts as three such rows; without weights, each row counts once.
    `follow_up` is the time to the event or to censoring, and `status` says which (see
    `stats.survival`). `censoring` is the score in a Cox model of censoring, if one is needed.
    A survey's design gives each row's `stratum`, its `psu` (numbered across strata), and the
    `stratum_size`: how many PSUs that stratum has in the whole survey. Where there are enough
    PSUs, `fold_group` joins the rows of each, and of each patient.
    `site` numbers the sites from 0, and `time` orders the rows.
    """

    response: Ints
    patient: Ints
    weight: Floats | None = None
    follow_up: Floats | None = None
    status: Ints | None = None
    censoring: Floats | None = None
    stratum: Ints | None = None
    psu: Ints | None = None
    stratum_size: Ints | None = None
    fold_group: Ints | None = None
    site: Ints | None = None
    time: Floats | None = None

    def __len__(self) -> int:
        return len(self.response)

    @property
    def counts(self) -> Floats:
        """How many rows each row counts as."""
        return np.ones(len(self)) if self.weight is None else self.weight

    @property
    def groups(self) -> Ints:
        """Rows with the same number are never parted by a fold or a resample."""
        return self.patient if self.fold_group is None else self.fold_group

    @property
    def total_weight(self) -> float:
        return float(len(self) if self.weight is None else self.weight.sum())

    def mean(self, values: Floats | Flags) -> Floats:
        """The weighted mean over rows."""
        return np.asarray(np.average(values, axis=0, weights=self.weight))

    def take(self, rows: Ints | Flags) -> Self:
        """Some of the rows, in every array."""
        held = ((field.name, getattr(self, field.name)) for field in fields(self))
        taken: dict[str, Any] = {
            name: value[rows] for name, value in held if isinstance(value, np.ndarray)
        }
        return replace(self, **taken)

    def weight_of(self, rows: Ints | Flags) -> Floats | None:
        return None if self.weight is None else self.weight[rows]

    def observed(self, rows: Ints | Flags | slice = slice(None)) -> dict[str, Any]:
        """These rows' observations, as the arguments of another record that extends them."""
        held = ((field.name, getattr(self, field.name)) for field in fields(Observations))
        return {name: None if value is None else value[rows] for name, value in held}


Rows = TypeVar("Rows", bound=Observations)


@dataclass(frozen=True, kw_only=True)
class HeldOut(Observations):
    """Out-of-sample risks, one entry per prediction: a row appears once in each repeat.

    `row` is the position in the sample, and the observations are that row's.
    `risk` is (entries, outputs), and the kind of the `outcome` says what an output is.
    `fold` numbers the model that predicted, across repeats; risks of different models are
    never ranked against one another. `threshold` is the one that this model chose (NaN for a
    multiclass outcome, where the most probable class is called).

    `instability`, from 0 to 1, is the share of the spread in predictions that comes from the
    training sample. It is 0 for one fixed model.
    """

    outcome: Outcome
    row: Ints
    risk: Floats
    fold: Ints
    threshold: Floats
    instability: float = 0.0

    @property
    def inflation(self) -> float:
        """What every variance is multiplied by.

        Folds that train on one another are correlated to the degree of the instability. The final
        model is also luckier or unluckier than theirs, unless it is all signal or all noise.
        """
        return 1 + self.instability + self.instability * (1 - self.instability)
