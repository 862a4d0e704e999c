"""Recognising how patients were sampled: with survey weights, or by their outcome."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd
from scipy.stats import f as f_distribution
from scipy.stats import mannwhitneyu, rankdata

from riskglass.clinical.naming import words
from riskglass.cohort.names import names_a_sample, names_a_weight, survey_part_named
from riskglass.core.records import Floats, Ints
from riskglass.core.schema import Outcome
from riskglass.core.table import Table

_FEWEST_ROWS = 30
_FEWEST_STRATA, _MOST_STRATA, _MOST_UNITS = 5, 400, 4
_MOST_CONTROLS = 5
_CONTROL = re.compile(r"[ck]ontr[oô]l|ctrl|t[ée]moin|контрол|对照|對照|対照|대조", re.IGNORECASE)
_NEGATED = re.compile(r"(un|not|non|poor|in|des|mal)\w*\W*[ck]ontr|controlled|controlad", re.I)


def survey_parts(table: Table, names: Collection[str], groups: Collection[str]) -> dict[str, str]:
    """The part of each column of a survey's design: "weight", "stratum" or "psu".

    Weights are sought among `names`, and strata and primary sampling units among `groups`.
    """
    positive = {name: table.coded(name) for name in names if _could_be_weight(table, name)}
    weights = [name for name, values in positive.items() if _is_weight(table, name, values)]
    codes = {name: found for name in groups if (found := _group_codes(table, name)) is not None}
    named = {name: part for name in codes if (part := survey_part_named(table.variable(name)))}
    large = [name for name, values in positive.items() if _counts_people(values)]
    design: dict[str, str] = {}
    for name in (weights or large)[:3]:
        if design := _clustering(positive[name], codes, alpha=1e-3 if weights else 1e-7):
            weights = weights or [name]
            break
    if not weights and len(set(named.values())) < 2:
        return {}
    # A survey has a weight for each of its subsamples.
    for name in large:
        if name not in weights and any(_alike(positive[name], positive[w]) for w in weights):
            weights.append(name)
    unnamed = {name: part for name, part in design.items() if part not in named.values()}
    return {**dict.fromkeys(weights, "weight"), **unnamed, **named}


def _could_be_weight(table: Table, name: str) -> bool:
    variable, column = table.variable(name), table.frame[name]
    return bool(
        variable.kind == "numeric"
        and not variable.unit
        and column.min() >= 0
        and (column > 0).sum() >= _FEWEST_ROWS
        and column.nunique() > 1
    )


def _counts_people(values: Floats) -> bool:
    """Large, uneven and not whole, as the number of people that each patient stands for is."""
    values = values[values > 0]
    uneven = values.std() > 0.35 * values.mean()
    return bool(np.median(values) > 100 and uneven and (values % 1 != 0).mean() > 0.5)


def _is_weight(table: Table, name: str, values: Floats) -> bool:
    variable, values = table.variable(name), values[values > 0]
    variation, distinct = values.std() / values.mean(), len(np.unique(values))
    # Nobody measures a patient to so many digits.
    digits = 10.0 ** (5 - np.floor(np.log10(values)))
    computed = (np.abs(values * digits - np.round(values * digits)) > 1e-3).mean() > 0.5
    if names_a_weight(variable):
        # The weight of a body, a baby or an organ varies less, or is a round figure.
        unlike_a_body = np.median(values) > 5000 or (variation > 0.5 and np.median(values) > 200)
        fine = (np.abs(values * 100 - np.round(values * 100)) > 1e-6).mean() > 0.5
        scaled = abs(values.mean() - 1) < 0.1
        if names_a_sample(variable) or scaled or (variation > 0.35 and (unlike_a_body or fine)):
            return True
    if variation > 0.2 and distinct > 2 and abs(values.mean() - 1) < 1e-4:
        return bool((np.abs(values * 100 - np.round(values * 100)) > 1e-6).any())
    if not (_counts_people(values) and np.median(values) > 1000 and computed):
        return False
    # People in one cell of the design share a weight to the last digit.
    records = table.frame.loc[table.frame[name] > 0].drop_duplicates()
    return bool(records[name].duplicated().mean() > 0.03)


def _alike(first: Floats, second: Floats) -> bool:
    both = (first > 0) & (second > 0)
    return bool(both.sum() >= _FEWEST_ROWS and np.corrcoef(first[both], second[both])[0, 1] > 0.6)


def _group_codes(table: Table, name: str) -> Ints | None:
    """Each row's group, for a column that puts everyone in one."""
    variable, column = table.variable(name), table.frame[name]
    fractions = variable.kind == "numeric" and (column % 1 != 0).any()
    if column.hasnans or variable.kind == "date" or variable.role or fractions:
        return None
    codes, found = pd.factorize(column)
    return codes.astype(np.int64) if 1 < len(found) <= min(_MOST_STRATA, len(codes) / 4) else None


def _clustering(weight: Floats, codes: dict[str, Ints], *, alpha: float) -> dict[str, str]:
    """The strata and the units within them, between which the weights differ most.

    Unit 1 of one stratum has nothing to do with unit 1 of the next. So units differ within strata
    in no steady direction, which tells them from, say, the sexes within each age.
    """
    rows = weight > 0
    ranks = rankdata(weight[rows])
    sizes = {name: int(each.max()) + 1 for name, each in codes.items()}
    best, parts = 2.5, {}
    for stratum in (name for name in codes if sizes[name] >= _FEWEST_STRATA):
        for unit in codes:
            crossed = sizes[unit] <= _MOST_UNITS
            nested = 1.5 * sizes[stratum] <= sizes[unit] <= 2 * _MOST_UNITS * sizes[stratum]
            if crossed or nested:
                ratio = _variance_ratio(ranks, codes[stratum][rows], codes[unit][rows], alpha)
                if ratio > best:
                    best, parts = ratio, {stratum: "stratum", unit: "psu"}
    return parts


def _variance_ratio(values: Floats, stratum: Ints, unit: Ints, alpha: float) -> float:
    """F for units within strata, or 0 unless it is beyond chance and the layout is a survey's."""
    cell = pd.factorize(stratum * (unit.max() + 1) + unit)[0]
    strata, units, cells = (len(np.unique(each)) for each in (stratum, unit, cell))
    crossed = units <= _MOST_UNITS
    filled = np.quantile(np.bincount(cell), 0.25) > 0.3 * len(cell) / cells
    if (
        not filled
        or cells < 1.8 * strata
        or len(cell) < 3 * cells
        or not (crossed or cells == units)
    ):
        return 0.0

    def within(groups: Ints, x: Floats) -> Floats:
        means = np.bincount(groups, x) / np.maximum(np.bincount(groups), 1)
        return np.asarray(x - means[groups])

    error = np.square(within(cell, values)).sum()
    rest = within(stratum, values)
    between = np.square(within(unit, rest) if crossed else rest).sum() - error
    steady = np.square(rest).sum() - error - between
    freedom = (cells - strata - (units - 1 if crossed else 0), len(cell) - cells)
    if not error or steady > 3 * between:
        return 0.0
    ratio = between / freedom[0] / (error / freedom[1])
    return float(ratio) if f_distribution.sf(ratio, *freedom) < alpha else 0.0


def case_control_sign(
    table: Table, outcome: Outcome, classes: Ints, names: Collection[str]
) -> str | None:
    """What suggests that patients were chosen by their outcome, as the end of a sentence."""
    for level in outcome.levels:
        if names_controls(level):
            return f"calls some patients '{level}'"
    heading = {*words(outcome.name), *words(outcome.label)}
    if {"case", "control"} <= heading or "casecontrol" in heading:
        return "is named for cases and controls"
    cases, controls = int((classes == 1).sum()), int((classes == 0).sum())
    ratio, remainder = divmod(controls, max(cases, 1))
    if not outcome.binary or cases < 20 or remainder or not 0 < ratio <= _MOST_CONTROLS:
        return None
    # One table in thirty has such a ratio by chance, so it takes a second sign.
    columns = [
        table.coded(n) for n in names if table.variable(n).kind in ("numeric", "categorical")
    ]
    planned = cases % 50 == 0 or np.count_nonzero(np.diff(classes)) == 1
    if (
        heading & {"case", "cases"}
        or any(_is_matched(values, classes, ratio) for values in columns)
        or (planned and any(_differs(values, classes) for values in columns))
    ):
        return f"has exactly {ratio} without the event for each patient with it"
    return None


def names_controls(level: str) -> bool:
    """A group of people, such as "healthy controls", and not a state such as "good control"."""
    if not _CONTROL.search(level) or _NEGATED.search(level):
        return False
    return len(level.split()) == 1 or bool(re.search(r"(?i)health|normal|group|match|\d|s$", level))


def _is_matched(values: Floats, classes: Ints, ratio: int) -> bool:
    """Whether each of many values, such as ages or sets' numbers, has just its share of cases."""
    counts = pd.crosstab(values, classes).reindex(columns=[0, 1], fill_value=0)
    return bool(len(counts) >= 10 and (counts[0] == ratio * counts[1]).all())


def _differs(values: Floats, classes: Ints) -> bool:
    groups = [values[(classes == each) & ~np.isnan(values)] for each in (0, 1)]
    return min(map(len, groups)) > 5 and bool(mannwhitneyu(*groups).pvalue < 1e-4)
