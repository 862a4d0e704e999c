"""One outcome for each patient from their several rows, with its follow-up time."""

from dataclasses import replace

import numpy as np
import pandas as pd

from riskglass.cohort.shape.questions import about_outcome
from riskglass.cohort.shape.summaries import S, Summary
from riskglass.cohort.shape.values import (
    Links,
    Shaping,
    counts_visits,
    dates_of,
    known_rows,
    numbers_of,
)
from riskglass.core.errors import InputError
from riskglass.core.records import Ints
from riskglass.read.cells import RawColumn
from riskglass.read.conventions import Conventions
from riskglass.read.levels import level_key
from riskglass.spec.data import ColumnSettings
from riskglass.spec.shape import OutcomeFrom, Reshape


def endpoint_columns(
    file: Conventions, links: Links, how: OutcomeFrom | None, shaping: Shaping
) -> list[RawColumn] | None:
    """The outcome and its follow-up, or None if the outcome differs and `how` is not set."""
    column, *times = (
        file.raw.column(name, "outcome") for name in shaping.endpoint if name in file.raw.names
    )
    codes = shaping.plan.columns.get(column.name, ColumnSettings()).missing_codes or ()
    coded = replace(column, missing_codes=(*column.missing_codes, *codes))
    known = links[known_rows(coded, file)[links.row]]
    if how is None and shaping.purpose != "predict" and len(differing(column, known)):
        return None
    rows = known.pick(last=how != "first")
    if how == "highest" and shaping.purpose != "predict":
        rows = _first_at_highest(column, file, known, rows)
    columns = [column.take(rows)]
    for each in times:
        filled = known_rows(each, file)
        last = links[filled[links.row]].pick(last=True)
        columns.append(each.take(np.where((rows >= 0) & filled[rows], rows, last)))
    return columns


def _first_at_highest(column: RawColumn, file: Conventions, links: Links, last: Ints) -> Ints:
    """The row on which each patient reached their highest value or, with no event, their last."""
    numbers = numbers_of(column, file)[column.cells.rows[links.row]]
    if np.isnan(numbers).any():
        raise InputError(
            f"The outcome '{column.name}' has no highest value: it is neither numbers nor yes and "
            'no. Set outcome_from to "first" or "last".'
        )
    highest = pd.Series(numbers).groupby(links.patient).transform("max").to_numpy()
    first = links[(numbers == highest) & (numbers > numbers.min(initial=np.inf))].pick()
    return np.where(first >= 0, first, last)


def outcome_among(summary: Summary[S]) -> list[RawColumn]:
    """The outcome, if these rows hold it. It is read from all of them, whatever the window."""
    shaping, settings = summary.shaping, summary.settings
    if shaping.plan.outcome not in summary.raw.names:
        return []
    links = in_time_order(summary.links, settings, summary.file)
    found = endpoint_columns(summary.file, links, settings.outcome_from, shaping)
    if found is None:
        raise shaping.stop(about_outcome(shaping.plan.outcome, summary.section, settings))
    return found


def differing(column: RawColumn, links: Links) -> Ints:
    """The patients who have more than one value."""
    at = column.cells.rows[links.row]
    first = column.cells.rows[links.pick()][links.patient]
    pairs = pd.DataFrame({"a": at, "b": first})[at != first]
    if len(column.cells.distinct) <= 100:
        keys = pd.factorize(np.array([level_key(text) for text in column.cells.texts]))[0]
        pairs = pairs[keys[pairs["a"]] != keys[pairs["b"]]]
    return np.unique(links.patient[pairs.index])


def in_time_order(links: Links, settings: Reshape, file: Conventions) -> Links:
    """The rows with their dates or visit numbers, if they have any. Undated rows come first."""
    if settings.date is None:
        return links
    column = file.raw.column(settings.date, "date")
    if counts_visits(column, file):
        order = np.nan_to_num(file.values(column), nan=-np.inf)[column.cells.rows]
        return replace(links, when=order)
    return replace(links, when=dates_of(column, file).view(np.int64))
