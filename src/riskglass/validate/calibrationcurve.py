"""What a calibration plot shows: a smooth curve, groups, and the distribution of risks."""

import numpy as np

from riskglass.core.estimate import Estimate
from riskglass.core.records import Flags, FloatArray, Floats, Ints, Record
from riskglass.core.schema import SMALLEST_GROUP
from riskglass.stats import calibration, smoothing
from riskglass.stats.proportions import clopper_pearson
from riskglass.stats.uncertainty import Patients, ratio, share, two_sided_p

MOST_GROUPS, SMALLEST_RISK_GROUP = 10, 20
BINS = 20


class RiskGroup(Record):
    """Rows of similar risk: their mean risk, and the share with the event."""

    rows: int
    risk: float
    observed: Estimate


class CalibrationCurve(Record):
    """The observed rate at each `risk`, with a pointwise 95% band.

    The curve stops short of the few lowest and highest risks, and is empty if no range is left.
    `ici`, `e50`, `e90` and `emax` summarise its distance from the diagonal, in risk.
    """

    risk: FloatArray
    observed: FloatArray
    low: FloatArray
    high: FloatArray
    groups: tuple[RiskGroup, ...]
    ici: Estimate
    e50: float
    e90: float
    emax: float
    spiegelhalter_z: float
    spiegelhalter_p: float


class RiskDistribution(Record):
    """The share of the `events`, and of the `others`, between each two `edges`.

    Patients are placed in fives at their mean risk, so no bar is one person. A side with fewer
    than five patients is all zeros.
    """

    edges: FloatArray
    events: FloatArray
    others: FloatArray


def _patient_shares(number: Ints) -> Floats:
    """Weights that add up to 1 for each patient, so that a total of 5 takes five patients."""
    return np.asarray(1 / np.bincount(number)[number])


def _groups(event: Flags, risk: Floats, patients: Patients) -> tuple[RiskGroup, ...]:
    """Up to ten groups of as many patients, whatever they weigh. Equal risks stay together."""
    position, counted = np.unique(risk, return_inverse=True)[1], patients.counted
    reached = np.bincount(position[counted], _patient_shares(patients.number[counted])).cumsum()
    total = reached[-1]
    if total < SMALLEST_GROUP - 1e-6:
        return ()
    count = int(np.clip((total + 1e-6) // SMALLEST_RISK_GROUP, 1, MOST_GROUPS))
    ends, start = [], 0.0
    for end in np.searchsorted(reached, total * np.arange(1, count) / count - 1e-6):
        if min(reached[end] - start, total - reached[end]) >= SMALLEST_RISK_GROUP / 2:
            ends.append(end)
            start = reached[end]
    group = np.searchsorted(ends, position)
    return tuple(
        RiskGroup(
            rows=round((patients.counted / patients.repeats) @ among),
            risk=ratio(risk * among, among, patients).value,
            observed=share(event, among, patients, interval=clopper_pearson),
        )
        for among in (group == each for each in range(len(ends) + 1))
    )


def _composites(risk: Floats, among: Flags, patients: Patients) -> tuple[Floats, Floats]:
    """The mean risks and weights of runs of five or more patients, in order of risk."""
    order = np.flatnonzero(among & patients.counted)
    order = order[np.argsort(risk[order])]
    shares, weight = _patient_shares(patients.number[order]), patients.weight
    count = round(shares.sum()) // SMALLEST_GROUP
    if not count:
        return np.empty(0), np.empty(0)
    run = ((shares.cumsum() - shares / 2) * count / shares.sum()).astype(np.int64)
    totals = np.bincount(run, weight[order]).astype(float)
    return np.bincount(run, (weight * risk)[order]) / totals, totals


def _shown_risks(risk: Floats, patients: Patients) -> Floats:
    means = _composites(risk, patients.counted, patients)[0]
    ends = [float(f"{mean:.3g}") for mean in (*means[:1], *means[-1:])]
    if not ends or ends[0] == ends[1]:
        return np.empty(0)
    return np.linspace(ends[0], ends[1], 60)


def calibration_curve(
    event: Flags, risk: Floats, patients: Patients, *, seed: int
) -> CalibrationCurve:
    curve = smoothing.smooth(event, risk, patients)
    gaps = smoothing.gaps(curve, risk, patients, seed=seed)
    shown = _shown_risks(risk, patients)
    low, high = curve.band(shown)
    z = calibration.spiegelhalter(event, risk, patients)
    return CalibrationCurve(
        risk=shown,
        observed=curve.at(shown).clip(0, 1),
        low=low,
        high=high,
        groups=_groups(event, risk, patients),
        ici=gaps.ici,
        e50=gaps.e50,
        e90=gaps.e90,
        emax=gaps.emax,
        spiegelhalter_z=z,
        spiegelhalter_p=two_sided_p(z),
    )


def risk_distribution(event: Flags, risk: Floats, patients: Patients) -> RiskDistribution:
    """Twenty even bins from 0 to 1, or to a lower round figure if all risks are small."""
    sides = [_composites(risk, side, patients) for side in (event, ~event)]
    highest = max(means.max(initial=0) for means, _ in sides)
    top = next((top for top in (0.02, 0.05, 0.1, 0.2, 0.5) if 0 < highest <= top), 1.0)
    edges = np.linspace(0, top, BINS + 1)
    events, others = (
        np.histogram(means.clip(0, top), edges, weights=totals)[0] / max(totals.sum(), 1e-300)
        for means, totals in sides
    )
    return RiskDistribution(edges=edges, events=events, others=others)
