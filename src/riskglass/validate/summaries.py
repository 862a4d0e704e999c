"""One variable, summarised overall and by outcome in a form that may be shared."""

import math

import numpy as np

from riskglass.core.cohort import Sample
from riskglass.core.patients import count_patients, patients_in, reached_by, winsorised
from riskglass.core.records import Floats, Ints
from riskglass.core.schema import SMALLEST_GROUP, Variable
from riskglass.core.summary import Count, VariableSummary
from riskglass.validate.smallcells import grouped, masked_table, total

CENTILES = (5, 25, 50, 75, 95)


def decimals_for(sd: float) -> int:
    """Decimals that give a standard deviation two or three figures."""
    return max(math.ceil(1.5 - math.log10(sd)), 0) if sd > 0 else 2


def shareable_numbers(values: Floats, sample: Sample, *, smallest: int) -> Floats:
    """Winsorised at each level of the outcome: one dose among zeros would be its group's sum."""
    if smallest < SMALLEST_GROUP:
        return values
    shared = values.copy()
    for rows in (sample.outcome >= 0, *(sample.outcome == each for each in range(sample.classes))):
        own = winsorised(shared[rows], sample.patient[rows])
        # A group that is too small has no mean of its own.
        shared[rows] = np.where(np.isnan(own), shared[rows], own)
    return shared


def _numbers(
    name: str, values: Floats, patient: Ints, *, known: Count, missing: Count, smallest: int
) -> VariableSummary:
    there = ~np.isnan(values)
    values, patient = values[there], patient[there]
    patients = count_patients(patient)
    if patients < max(smallest, 2):
        return VariableSummary(name=name, known=known, missing=missing)
    sd = float(values.std(ddof=1))
    decimals = decimals_for(sd if np.ptp(values) else 0)
    # A centile with few patients beyond it is close to one patient's own value.
    low, high = reached_by(values, patient, smallest)
    centiles = dict(zip(CENTILES, np.percentile(values, CENTILES).tolist(), strict=True))
    shown = [
        each
        for each in CENTILES
        if patients * min(each, 100 - each) >= 100 * (smallest - 1)
        and all(low <= centiles[end] <= high for end in (each, 100 - each))
    ]
    return VariableSummary(
        name=name,
        known=known,
        missing=missing,
        mean=round(float(values.mean()), decimals + 1),
        sd=round(sd, decimals + 1),
        centiles={each: float(np.round(centiles[each], decimals)) for each in shown},
    )


def _known(counts: list[Count], rows: int) -> Count:
    return Count(low=max(rows - counts[-1].high, 0), high=max(rows - counts[-1].low, 0))


def _without_a_remainder(groups: list[VariableSummary], smallest: int) -> list[VariableSummary]:
    """The overall mean and all the others would give a tiny group's mean, so hide one more."""
    hidden = [each for each in groups if each.mean is None and each.known.high]
    shown = [each for each in groups if each.mean is not None]
    if smallest < 2 or not (hidden and shown):
        return groups
    least = min(shown, key=lambda each: each.known.low)
    blank = VariableSummary(name=least.name, known=least.known, missing=least.missing)
    return [blank if each is least else each for each in groups]


def summaries(
    variable: Variable, values: Floats, sample: Sample, *, smallest: int
) -> list[VariableSummary]:
    """The variable in all rows, then at each level of the outcome."""
    name, patient = variable.name, sample.patient
    categorical = variable.kind == "categorical"
    group, levels = np.isnan(values).astype(np.int64), ["known"]
    if categorical:
        group, levels = grouped(values, variable.levels, patient, smallest=smallest)
    else:
        values = shareable_numbers(values, sample, smallest=smallest)
    shape = (len(levels) + 1, sample.classes)
    table = masked_table(group, sample.outcome, patient, shape=shape, smallest=smallest)
    overall = [total(counts) for counts in zip(*table, strict=True)]
    # The limit on each cell of a rare group holds for their sum too.
    sizes = np.bincount(group, minlength=len(overall))
    rare = (sizes > 0) & (patients_in(group, patient, cells=len(overall)) < smallest)
    for at in np.flatnonzero(rare):
        overall[at] = Count(low=1, high=max(sizes[at], *(counts[at].high for counts in table)))
    members = [sample.outcome >= 0, *(sample.outcome == each for each in range(sample.classes))]
    found = []
    for counts, rows in zip([overall, *table], members, strict=True):
        known, missing = _known(counts, int(rows.sum())), counts[-1]
        if categorical:
            by_level = dict(zip(levels, counts[:-1], strict=True))
            summary = VariableSummary(name=name, known=known, missing=missing, levels=by_level)
        else:
            summary = _numbers(
                name, values[rows], patient[rows], known=known, missing=missing, smallest=smallest
            )
        found.append(summary)
    return found if categorical else [found[0], *_without_a_remainder(found[1:], smallest)]
