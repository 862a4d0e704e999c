"""One variable, summarised overall and by outcome in a form that may be shared."""

import math

import numpy as np

from riskglass.core.cohort import Sample
from riskglass.core.patients import count_patients
from riskglass.core.records import Floats, Ints
from riskglass.core.schema import Variable
from riskglass.core.summary import Count, VariableSummary
from riskglass.validate.smallcells import grouped, masked_table, total

CENTILES = (5, 25, 50, 75, 95)


def decimals_for(sd: float) -> int:
    """Decimals that give a standard deviation two or three figures."""
    return max(math.ceil(1.5 - math.log10(sd)), 0) if sd > 0 else 2


def _numbers(
    name: str, values: Floats, patient: Ints, *, known: Count, missing: Count, smallest: int
) -> VariableSummary:
    there = ~np.isnan(values)
    values, patients = values[there], count_patients(patient[there])
    if patients < max(smallest, 2):
        return VariableSummary(name=name, known=known, missing=missing)
    sd = float(values.std(ddof=1))
    decimals = decimals_for(sd if np.ptp(values) else 0)
    # A centile with few patients beyond it is close to one patient's own value.
    shown = [each for each in CENTILES if patients * min(each, 100 - each) >= 100 * (smallest - 1)]
    return VariableSummary(
        name=name,
        known=known,
        missing=missing,
        mean=round(float(values.mean()), decimals + 1),
        sd=round(sd, decimals + 1),
        centiles=dict(zip(shown, np.percentile(values, shown).round(decimals), strict=True)),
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
    shape = (len(levels) + 1, sample.classes)
    table = masked_table(group, sample.outcome, patient, shape=shape, smallest=smallest)
    overall = [total(counts) for counts in zip(*table, strict=True)]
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
