"""Each predictor in the training rows: its usual value, its round numbers and its levels."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from riskglass.core.cohort import Dataset
from riskglass.core.observations import Observations, count_patients, patients_in, reached_by
from riskglass.core.records import Flags, Floats, Ints
from riskglass.core.schema import SMALLEST_GROUP, Variable
from riskglass.core.transforms import compute_columns
from riskglass.model.terms import name_in_term
from riskglass.stats.rounding import roundest

# A round number may stand this far, in shares of the patients, from the centile that it is for.
_LEEWAY = 0.03
_TAIL, _NARROW = 0.01, 0.03
# A first level that is rarer than this makes a poor reference.
_LEAST_REFERENCE = 0.1


@dataclass(frozen=True)
class Predictor:
    """`values` are coded, with NaN for missing."""

    variable: Variable
    values: Floats
    rows: Observations

    @property
    def written(self) -> str:
        return name_in_term(self.variable.name)

    @cached_property
    def missing(self) -> Flags:
        return np.isnan(self.values)

    def parts(self, flags: Flags) -> bool:
        """Whether five patients are on each side. A coefficient would give fewer away."""
        count = np.count_nonzero(flags)
        if min(count, len(flags) - count) >= self._surely_five:
            return True
        return has_five(self.rows.patient[flags]) and has_five(self.rows.patient[~flags])

    @cached_property
    def _surely_five(self) -> int:
        return (SMALLEST_GROUP - 1) * int(np.bincount(self.rows.patient).max()) + 1

    @cached_property
    def assume(self) -> float:
        """A round number near the median, or the commonest level."""
        if self.variable.levels:
            return float(self.level_weights.argmax())
        return float(self.near([0.5])[0]) if self.reach else 0.0

    @cached_property
    def filled(self) -> Floats:
        return np.where(self.missing, self.assume, self.values)

    # Categories

    @cached_property
    def level_weights(self) -> Floats:
        """The weight of each level's rows, or 0 for a level of under five patients."""
        known, count = ~self.missing, len(self.variable.levels)
        level = self.values[known].astype(np.int64)
        common = patients_in(level, self.rows.patient[known], cells=count) >= SMALLEST_GROUP
        return np.asarray(np.bincount(level, self.rows.counts[known], count) * common, dtype=float)

    def other_levels(self, *, first: bool = False) -> tuple[int, list[int]]:
        """The reference level and the other common ones. With `first`, it need not be frequent."""
        weights, chosen = self.level_weights, self.variable.reference
        common = np.flatnonzero(weights).tolist() or [0]
        frequent = first or weights[common[0]] >= _LEAST_REFERENCE * weights.sum()
        reference = common[0] if frequent else int(weights.argmax())
        named = (each for each in common if self.variable.levels[each] == chosen)
        reference = next(named, reference)
        return reference, [level for level in common if level != reference]

    def is_level(self, level: int) -> str:
        return f"{self.written} == {self.variable.levels[level]!r}"

    # Numbers

    @cached_property
    def reach(self) -> tuple[float, float] | None:
        """The fifth patient's value from each end, if there are five patients."""
        known = ~self.missing
        low, high = sorted(reached_by(self.values[known], self.rows.patient[known], SMALLEST_GROUP))
        return (low, high) if np.isfinite(high - low) else None

    @cached_property
    def _ranked(self) -> tuple[Floats, Floats]:
        order = np.argsort(self.values)[: np.count_nonzero(~self.missing)]
        reached = self.rows.counts[order].cumsum()
        return self.values[order].clip(*self.reach or (0, 0)), reached / reached[-1]

    def round_between(self, lower: Floats, upper: Floats) -> Floats:
        """The roundest number between each pair of centiles, given as shares."""
        values, shares = self._ranked
        low, high = (
            values[np.searchsorted(shares, each).clip(max=len(values) - 1)]
            for each in (lower, upper)
        )
        return self._roundest(low, high)

    def _roundest(self, low: Floats, high: Floats) -> Floats:
        """A narrow range is widened first, since it may be one patient's measurement."""
        least = _NARROW * np.minimum(np.ptp(self.reach or (0, 0)), np.abs(low + high) / 2)
        wider = np.maximum(least - (high - low), 0) / 2
        return roundest(low - wider, high + wider)

    def near(self, shares: Sequence[float] | Floats) -> Floats:
        """Round numbers near these centiles."""
        at = np.asarray(shares)
        leeway = np.minimum(_LEEWAY, np.minimum(at, 1 - at) / 2)
        return self.round_between(at - leeway, at + leeway)

    @cached_property
    def limits(self) -> tuple[float, float] | None:
        """Round numbers that leave about 1% of the patients, and at least five, at each end."""
        if self.reach is None:
            return None
        tail = max(_TAIL, 2 * SMALLEST_GROUP / np.count_nonzero(~self.missing))
        low, high = self.round_between(np.array([0, 1 - tail]), np.array([tail, 1])).tolist()
        if low >= high:
            low, high = self._roundest(np.array(self.reach), np.array(self.reach)).tolist()
        return (low, high) if low < high else None


def has_five(patient: Ints) -> bool:
    """The first rows usually settle it, which spares sorting them all."""
    return any(count_patients(rows) >= SMALLEST_GROUP for rows in (patient[:100], patient))


def predictors_in(dataset: Dataset) -> list[Predictor]:
    """The raw and derived predictors, as recorded."""
    columns = compute_columns(dataset.recorded, dataset.schema.steps)
    return [Predictor(each, columns[:, at], dataset) for at, each in dataset.schema.modelled]
