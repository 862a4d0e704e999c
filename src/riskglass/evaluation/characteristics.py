"""A table of patients' characteristics, in a form that may be shared and as a journal prints it."""

import math
from collections.abc import Iterator

import numpy as np

from riskglass.core.cohort import Dataset
from riskglass.core.observations import count_patients, patients_in, reached_by, winsorised
from riskglass.core.records import Flags, Floats, Ints, Record
from riskglass.core.schema import SMALLEST_GROUP, Variable
from riskglass.core.summary import Count, VariableSummary
from riskglass.core.wording import number, percent
from riskglass.evaluation.small_cells import grouped, masked_table, total, within_total
from riskglass.stats.summaries import mean_and_sd, quantile

CENTILES = (5, 25, 50, 75, 95)


def decimals_for(sd: float) -> int:
    """Decimals that give a standard deviation two or three figures."""
    return max(math.ceil(1.5 - math.log10(sd)), 0) if sd > 0 else 2


def shareable_numbers(values: Floats, dataset: Dataset, *, smallest: int) -> Floats:
    """Winsorised at each level of the outcome: one dose among zeros would be its group's sum."""
    if smallest < SMALLEST_GROUP:
        return values
    shared = values.copy()
    for rows in (
        dataset.response >= 0,
        *(dataset.response == each for each in range(dataset.classes)),
    ):
        own = winsorised(shared[rows], dataset.patient[rows])
        # A group that is too small has no mean of its own.
        shared[rows] = np.where(np.isnan(own), shared[rows], own)
    return shared


def _numbers(
    blank: VariableSummary, values: Floats, dataset: Dataset, rows: Flags, smallest: int
) -> VariableSummary:
    rows = rows & ~np.isnan(values)
    values, patient, weight = values[rows], dataset.patient[rows], dataset.weight_of(rows)
    patients = count_patients(patient)
    if patients < max(smallest, 2):
        return blank
    mean, sd = mean_and_sd(values, weight=weight)
    decimals = decimals_for(sd if np.ptp(values) else 0)
    # A centile with few patients beyond it is close to one patient's own value.
    low, high = reached_by(values, patient, smallest)
    found = quantile(values, np.array(CENTILES) / 100, weight=weight)
    centiles = dict(zip(CENTILES, found.tolist(), strict=True))
    shown = [
        each
        for each in CENTILES
        if patients * min(each, 100 - each) >= 100 * (smallest - 1)
        and all(low <= centiles[end] <= high for end in (each, 100 - each))
    ]
    numbers = {
        "mean": round(mean, decimals + 1),
        "sd": round(sd, decimals + 1),
        "centiles": {each: float(np.round(centiles[each], decimals)) for each in shown},
    }
    return blank.model_copy(update=numbers)


def _cell_weights(group: Ints, dataset: Dataset, table: list[list[Count]], smallest: int) -> Floats:
    """The weight in each group, overall and then by outcome: (1 + classes, groups).

    It is the count as shown times a mean weight, so it gives away no count that is hidden. A small
    cell takes the mean weight of its outcome.
    """
    shown = np.array([[count.middle for count in counts] for counts in table])
    cell = dataset.response * shown.shape[1] + group
    weight, rows = (
        np.bincount(cell, w, shown.size).reshape(shown.shape) for w in (dataset.weight, None)
    )
    usual = weight.sum(axis=1, keepdims=True) / rows.sum(axis=1, keepdims=True).clip(1)
    small = patients_in(cell, dataset.patient, cells=shown.size).reshape(shown.shape) < smallest
    cells = shown * np.where(small, usual, weight / rows.clip(1))
    return np.vstack([cells.sum(axis=0), cells])


def _weighted(summary: VariableSummary, weights: Floats) -> VariableSummary:
    """`weights` are those of each level, then of the missing values."""
    known = weights[:-1] / (weights[:-1].sum() or 1)
    levels = summary.levels and dict(zip(summary.levels, known.round(6).tolist(), strict=True))
    missing = round(float(weights[-1] / (weights.sum() or 1)), 6)
    return summary.model_copy(update={"weighted_levels": levels, "weighted_missing": missing})


def _known(counts: list[Count], rows: int) -> Count:
    return Count(low=max(rows - counts[-1].high, 0), high=max(rows - counts[-1].low, 0))


def _without_a_remainder(groups: list[VariableSummary], smallest: int) -> list[VariableSummary]:
    """The overall mean and all the others would give a tiny group's mean, so hide one more."""
    hidden = [each for each in groups if each.mean is None and each.known.high]
    shown = [each for each in groups if each.mean is not None]
    if smallest < 2 or not (hidden and shown):
        return groups
    least = min(shown, key=lambda each: each.known.low)
    blank = least.model_copy(update=dict.fromkeys(("mean", "sd", "centiles")))
    return [blank if each is least else each for each in groups]


def summaries(
    variable: Variable, values: Floats, dataset: Dataset, *, smallest: int
) -> list[VariableSummary]:
    """The variable in all rows, then at each level of the outcome."""
    name, patient = variable.name, dataset.patient
    categorical = variable.kind == "categorical"
    group, levels = np.isnan(values).astype(np.int64), ["known"]
    if categorical:
        group, levels = grouped(values, variable.levels, patient, smallest=smallest)
    else:
        values = shareable_numbers(values, dataset, smallest=smallest)
    shape = (len(levels) + 1, dataset.classes)
    table = masked_table(group, dataset.response, patient, shape=shape, smallest=smallest)
    overall = [total(counts) for counts in zip(*table, strict=True)]
    # The limit on each cell of a rare group holds for their sum too.
    sizes = np.bincount(group, minlength=len(overall))
    rare = (sizes > 0) & (patients_in(group, patient, cells=len(overall)) < smallest)
    for at in np.flatnonzero(rare):
        overall[at] = Count(low=1, high=max(sizes[at], *(counts[at].high for counts in table)))
    overall = within_total(overall, len(group))
    members = [
        dataset.response >= 0,
        *(dataset.response == each for each in range(dataset.classes)),
    ]
    found = []
    for counts, rows in zip([overall, *table], members, strict=True):
        by_level = dict(zip(levels, counts[:-1], strict=True)) if categorical else None
        summary = VariableSummary(
            name=name, known=_known(counts, int(rows.sum())), missing=counts[-1], levels=by_level
        )
        found.append(summary if categorical else _numbers(summary, values, dataset, rows, smallest))
    if dataset.weight is not None:
        found = list(map(_weighted, found, _cell_weights(group, dataset, table, smallest)))
    return found if categorical else [found[0], *_without_a_remainder(found[1:], smallest)]


NOT_SHOWN = "–"


class TableLine(Record):
    """One printed line. Levels and missing counts are `indented` under their variable."""

    label: str
    cells: tuple[str, ...]
    indented: bool = False


class Characteristic(Record):
    """One variable in each column of the table. `test` names the test, or says why there is none.

    A `skewed` variable is shown by its median and quartiles.
    """

    name: str
    title: str
    columns: tuple[VariableSummary, ...]
    skewed: bool = False
    standardised_difference: float = math.nan
    test: str
    p: float = math.nan


class Characteristics(Record):
    """Table 1, or two cohorts side by side. `sizes` are the columns' numbers of rows."""

    columns: tuple[str, ...]
    sizes: tuple[int, ...]
    variables: tuple[Characteristic, ...]
    notes: tuple[str, ...]

    @property
    def header(self) -> tuple[str, ...]:
        """The headings of a line's label and cells."""
        sized = (f"{name} (n = {n:,})" for name, n in zip(self.columns, self.sizes, strict=True))
        return ("Characteristic", *sized, "Standardised difference", "P value", "Test")

    @property
    def lines(self) -> tuple[TableLine, ...]:
        return tuple(line for variable in self.variables for line in _lines(variable))


def p_value(p: float) -> str:
    """A p-value as journals print it.

    >>> p_value(0.00004), p_value(0.0432), p_value(0.61), p_value(1.0)
    ('<0.001', '0.043', '0.61', '>0.99')
    """
    if math.isnan(p):
        return NOT_SHOWN
    return "<0.001" if p < 0.001 else ">0.99" if p > 0.99 else number(p, 3 if p < 0.1 else 2)


def with_share(count: Count, of: float) -> str:
    """`of` is 0 where no share is to be given."""
    if count.exact and of:
        return f"{count.text} ({percent(count.low / of)})"
    if count.narrow and of:
        return f"{count.text} (about {percent(min(count.middle / of, 0.999))})"
    return count.text


def _typical(summary: VariableSummary, *, skewed: bool, decimals: int) -> str:
    if summary.mean is None or summary.sd is None:
        return NOT_SHOWN
    if not skewed:
        return f"{number(summary.mean, decimals)} ({number(summary.sd, decimals)})"
    shown = {at: number(value, decimals) for at, value in (summary.centiles or {}).items()}
    return f"{shown[50]} ({shown[25]} to {shown[75]})" if 25 in shown else shown.get(50, NOT_SHOWN)


def _levels_shown(columns: tuple[VariableSummary, ...]) -> list[str]:
    """Of two levels, the commoner is all the rest, so it needs no line of ranges."""
    levels = list(dict.fromkeys(level for each in columns for level in each.levels or ()))
    first = columns[0].levels or {}
    if len(levels) == len(first) == 2:
        commoner = max(first, key=lambda level: first[level].middle)
        if first[commoner].narrow and not first[commoner].exact:
            levels.remove(commoner)
    return levels


def _lines(variable: Characteristic) -> Iterator[TableLine]:
    columns, blank = variable.columns, ("", "", "")
    difference = variable.standardised_difference
    size = number(difference) if math.isfinite(difference) else NOT_SHOWN
    tested = (size, p_value(variable.p), variable.test)
    if columns[0].levels is None:
        decimals = min((decimals_for(each.sd) for each in columns if each.sd), default=2)
        cells = (_typical(each, skewed=variable.skewed, decimals=decimals) for each in columns)
        form = "median (quartiles)" if variable.skewed else "mean (SD)"
        yield TableLine(label=f"{variable.title}, {form}", cells=(*cells, *tested))
    else:
        yield TableLine(label=f"{variable.title}, n (%)", cells=(*[""] * len(columns), *tested))
        for level in _levels_shown(columns):
            counts = [((each.levels or {}).get(level), each.denominator(level)) for each in columns]
            cells = (with_share(count, of) if count else NOT_SHOWN for count, of in counts)
            yield TableLine(label=level, cells=(*cells, *blank), indented=True)
    if any(each.missing.high for each in columns):
        cells = (with_share(each.missing, each.denominator()) for each in columns)
        yield TableLine(label="Missing", cells=(*cells, *blank), indented=True)
