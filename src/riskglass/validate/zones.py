"""What a risk map's colours come to among held-out patients."""

from collections.abc import Mapping, Sequence

import numpy as np

from riskglass.core.estimate import Estimate
from riskglass.core.heldout import HeldOut
from riskglass.core.records import Flags, FloatArray, Floats, Ints, Record
from riskglass.core.schema import SMALLEST_GROUP
from riskglass.stats.proportions import UNDETERMINED
from riskglass.stats.uncertainty import Patients, share
from riskglass.validate.performance import patients_of

# Shin, Shim and Oh advise early management from this RMRS.
EARLY_RMRS = 0.45
RMRS_EDGES = np.linspace(0, 1, 21)


class ZoneRate(Record):
    """Of a `group`'s rows, the share in a colour, and the share of those with the outcome.

    `rate` is not given where it would describe fewer than five patients.
    """

    colour: str
    group: str
    share: float
    rate: Estimate


class FalsePositives(Record):
    """The RMRS of the patients in one colour who do not have the outcome.

    `shares` lie between `RMRS_EDGES`; a bar of under five patients is left at 0.
    """

    colour: str
    rows: int
    median: float
    early: Estimate
    shares: FloatArray


def _rate(hit: Flags, among: Flags, patients: Patients) -> Estimate:
    sides = (patients.count(among & hit), patients.count(among & ~hit))
    hidden = sum(sides) < SMALLEST_GROUP or any(0 < side < SMALLEST_GROUP for side in sides)
    return UNDETERMINED if hidden else share(hit, among, patients)


def zone_rates(
    held_out: HeldOut, colour: Ints, colours: Sequence[str], groups: Mapping[str, Flags]
) -> tuple[ZoneRate, ...]:
    """`colour` has an entry for each prediction, and each of `groups` one for each row."""
    patients, event = patients_of(held_out), held_out.outcome == 1
    return tuple(
        ZoneRate(
            colour=name,
            group=title,
            share=share(colour == place, rows[held_out.row], patients).estimate,
            rate=_rate(event, (colour == place) & rows[held_out.row], patients),
        )
        for place, name in enumerate(colours)
        for title, rows in groups.items()
    )


def false_positives(
    held_out: HeldOut, inside: Flags, name: str, rmrs: Floats
) -> FalsePositives | None:
    """`inside` marks the predictions of one colour, and `rmrs` has a value for each row."""
    patients, score = patients_of(held_out), rmrs[held_out.row]
    among = inside & (held_out.outcome == 0) & ~np.isnan(score)
    if patients.count(among) < 2 * SMALLEST_GROUP:
        return None
    weight = patients.weight[among]
    bars = np.digitize(score, RMRS_EDGES[1:-1])
    shown = [patients.count(among & (bars == bar)) >= SMALLEST_GROUP for bar in range(20)]
    median = np.quantile(score[among], 0.5, weights=weight, method="inverted_cdf")
    return FalsePositives(
        colour=name,
        rows=round((1 / patients.repeats[among]).sum()),
        median=round(float(median), 2),
        early=_rate(score >= EARLY_RMRS, among, patients),
        shares=np.bincount(bars[among], weight, minlength=20) * shown / weight.sum(),
    )
