"""Performance within groups of patients: by sex, age band, site or any named column."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Literal

import numpy as np
import pandas as pd
from pydantic import Field

from riskglass.clinical.recognition import columns_of
from riskglass.core.cohort import Cohort
from riskglass.core.errors import InputError
from riskglass.core.observations import HeldOut, distinct, patients_in
from riskglass.core.records import Estimate, Floats, Record
from riskglass.core.schema import SMALLEST_GROUP, Variable
from riskglass.core.summary import Count
from riskglass.evaluation.performance import measure
from riskglass.evaluation.small_cells import grouped, masked_table, total
from riskglass.outcomes.kinds import kind_of
from riskglass.outcomes.time_to_event import TimeToEvent, ends
from riskglass.outcomes.views import patients_of
from riskglass.stats.uncertainty import mapped, t_widening

# With fewer patients than this in a class, an AUROC's interval is about 0.25 wide or more.
FEWEST_PER_OUTCOME = 20
MOST_GROUPS = 200
MISSING = "Missing"

_MEASURES = (
    "auroc", "brier", "calibration_intercept", "calibration_slope", "observed_over_expected",
    "c_index",
)  # fmt: skip
# These are ratios of counts, so they would give away a count that is shown as a range.
_OF_COUNTS = ("sensitivity", "specificity", "ppv", "npv", "accuracy", "observed_risk")


class Subgroup(Record):
    """One group. `outcome` counts its rows at each level.

    It is `too-small` to judge with fewer than 20 patients in a class, and `suppressed`, with no
    measures, unless two classes have five. Its variances were multiplied by `widening`, for the
    instability of a fit and for a survey's degrees of freedom.
    """

    label: str
    rows: Count
    outcome: dict[str, Count]
    status: Literal["judged", "too-small", "suppressed"]
    measures: dict[str, Estimate]
    widening: float = Field(default=1.0, exclude=True)


class SubgroupAnalysis(Record):
    """The subgroups of one column."""

    column: str
    title: str
    groups: tuple[Subgroup, ...]


def _sex_and_age(cohort: Cohort) -> list[str]:
    taken = (cohort.schema.outcome.name, cohort.identifier)
    usable = [variable for name, variable in cohort.table.variables.items() if name not in taken]
    found = (next(columns_of("sex", usable), None), next(columns_of("age", usable), None))
    return [name for name in found if name]


def _cuts(known: Floats) -> Floats:
    """The roundest figures that part the values roughly into thirds."""
    values, below = np.unique(np.sort(known), return_index=True)
    thirds = values[[np.abs(below / len(known) - third).argmin() for third in (1 / 3, 2 / 3)]]
    power = 10.0 ** np.floor(np.log10(np.ptp(known)))
    for step in power * np.array([1, 0.5, 0.1, 0.05, 0.01, 0.001]):
        cuts = np.array([float(f"{cut:.12g}") for cut in np.round(thirds / step) * step])
        if np.bincount(np.digitize(known, cuts), minlength=3).min() >= len(known) / 5:
            return cuts
    # Many values are tied, such as zeros: part them from the rest.
    cuts = np.unique(cuts[(cuts > known.min()) & (cuts <= known.max())])
    return cuts if len(cuts) else np.array([known[known > known.min()].min()])


def _banded(values: Floats) -> tuple[Floats, list[str]]:
    known = values[~np.isnan(values)]
    cuts = np.unique(np.ceil(_cuts(known))) if (known % 1 == 0).all() else _cuts(known)
    shown = [f"{cut:z,.10g}" for cut in cuts]
    between = [f"{low} to under {high}" for low, high in pairwise(shown)]
    coded = np.where(np.isnan(values), np.nan, np.digitize(values, cuts))
    return coded, [f"Under {shown[0]}", *between, f"{shown[-1]} and over"]


def _levels(cohort: Cohort, variable: Variable, *, site: bool) -> tuple[Floats, list[str]]:
    if variable.name in (cohort.identifier, cohort.schema.outcome.name):
        what = "names single patients" if variable.name == cohort.identifier else "is the outcome"
        raise InputError(
            f"'{variable.name}' {what}, so it cannot define subgroups. Name another column."
        )
    if variable.kind == "categorical":
        return cohort.table.coded(variable.name), list(variable.levels)
    column = cohort.table.frame[variable.name]
    if variable.kind == "numeric" and not site and column.nunique() > 5:
        return _banded(cohort.table.coded(variable.name))
    codes, values = pd.factorize(column.dt.year if variable.kind == "date" else column, sort=True)
    labels = [value if isinstance(value, str) else f"{value:z.15g}" for value in values]
    return np.where(codes < 0, np.nan, codes), labels


def _measures(held_out: HeldOut, *, exact: bool, also: tuple[str, ...]) -> dict[str, Estimate]:
    """Where counts are not `exact`, `also` names ratios of those that are."""
    found = measure(held_out).measures
    wanted = [name for name in _MEASURES + (_OF_COUNTS if exact else also) if name in found]
    if exact:
        return {name: found[name] for name in wanted}
    return {name: mapped(found[name], lambda value: round(value, 3)) for name in wanted}


def _subgroups(
    held_out: HeldOut, cohort: Cohort, coded: Floats, labels: Sequence[str]
) -> Iterator[Subgroup]:
    outcome, classes = cohort.schema.outcome, cohort.dataset.classes
    rows = distinct(held_out.row)
    true, patient = cohort.dataset.response[rows], cohort.dataset.patient[rows]
    group, names = grouped(coded[rows], labels, patient, smallest=SMALLEST_GROUP)
    names.append(MISSING)
    # The same cells are hidden as in Table 1, which may part the first class by status.
    parted = kind_of(outcome).by_status(cohort.dataset)
    shape = (len(names), parted.classes)
    table = masked_table(
        group, parted.response[rows], patient, shape=shape, smallest=SMALLEST_GROUP
    )
    known = np.ones(len(rows), dtype=bool)
    if isinstance(kind := kind_of(outcome), TimeToEvent):
        # Without patients followed to the horizon, nobody stands for those who were censored.
        known &= (true == 1) | (ends(cohort.dataset)[0][rows] >= kind.horizon)
    cell = (group * classes + true)[known]
    patients = patients_in(cell, patient[known], cells=len(names) * classes)
    entry_group = group[np.searchsorted(rows, held_out.row)]
    for place in np.unique(group):
        counts = [column[place] for column in table]
        sizes = np.sort(patients.reshape(-1, classes)[place])
        status: Literal["judged", "too-small", "suppressed"] = "suppressed"
        measures, widening = {}, 1.0
        if sizes[-2] >= SMALLEST_GROUP:
            status = "judged" if sizes[0] >= FEWEST_PER_OUTCOME else "too-small"
            exact = all(count.exact for count in counts)
            own = ("sensitivity",) if outcome.follow_up and counts[1].exact else ()
            entries = held_out.take(entry_group == place)
            measures = _measures(entries, exact=exact, also=own)
            widening = entries.inflation * t_widening(patients_of(entries).design_df)
        counts = [total([counts[0], *counts[classes:]]), *counts[1:classes]]
        yield Subgroup(
            label=names[place],
            rows=total(counts),
            outcome=dict(zip(outcome.levels, counts, strict=True)),
            status=status,
            measures=measures,
            widening=widening,
        )


def check_subgroups(cohort: Cohort, columns: Sequence[str]) -> None:
    """Refuse a column that cannot define subgroups. Call it before fitting, to fail early."""
    for name in columns:
        coded, labels = _levels(cohort, cohort.table.variable(name), site=False)
        names = grouped(coded, labels, cohort.dataset.patient, smallest=SMALLEST_GROUP)[1]
        if len(names) > MOST_GROUPS:
            raise InputError(
                f"'{name}' has {len(names):,} different values, and subgroups are limited to "
                f"{MOST_GROUPS}. Put its values into fewer groups, or name another column."
            )


def subgroups(
    held_out: HeldOut,
    cohort: Cohort,
    *,
    columns: Sequence[str] = (),
    site: str | None = None,
) -> tuple[SubgroupAnalysis, ...]:
    """Performance by sex and age where they are recognised, by `site`, and by `columns`.

    Numeric columns are banded, and dates go by year. Missing values form their own group.
    """
    check_subgroups(cohort, columns)
    asked = [*([site] if site else []), *columns]
    usual = _sex_and_age(cohort)
    found = []
    for name in dict.fromkeys([*usual, *asked]):
        variable = cohort.table.variable(name)
        groups = tuple(_subgroups(held_out, cohort, *_levels(cohort, variable, site=name == site)))
        if len(groups) > 1 or name in asked:
            found.append(
                SubgroupAnalysis(column=name, title=variable.title_with_unit, groups=groups)
            )
    if site is None and cohort.dataset.site is not None:
        labels = [f"Site {number + 1}" for number in range(cohort.dataset.site.max() + 1)]
        groups = tuple(_subgroups(held_out, cohort, cohort.dataset.site.astype(float), labels))
        found.append(SubgroupAnalysis(column="", title="Site", groups=groups))
    return tuple(found)
