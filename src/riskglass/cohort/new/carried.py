"""The columns of new patients that are copied into their results: identifiers, and those kept."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from riskglass.cohort.identity.identifiers import MOST_CATEGORIES, naming_results
from riskglass.cohort.new.columns import same_name
from riskglass.core.errors import InputError, suggestion
from riskglass.core.messages import setting
from riskglass.read.batches import Batches
from riskglass.read.cells import RawTable
from riskglass.read.conventions import Conventions
from riskglass.read.tables import assemble, type_or_keep_as_text
from riskglass.spec.data import ColumnSettings, Reading

# Identifiers are recognised once, from so many rows, so that every batch has the same columns.
ROWS_EXAMINED = 2000


def kept_columns(keep: Sequence[str], table: Batches) -> list[str]:
    """The headings that `keep` names, which are found as a predictor's is."""
    found = []
    for name in [keep] if isinstance(keep, str) else keep:
        heading = name if name in table.names else same_name(name, "", table.names)
        if heading is None:
            raise InputError(
                f"{table.source} has no column '{name}', which "
                + setting("keep")
                + f" names. {suggestion(name, table.names)}"
            )
        found.append(heading)
    return found


def identifiers_in(
    table: Batches, spare: Collection[str], reading: Reading, *, given: str | None
) -> list[str]:
    """The `spare` columns that say whose each row is. `given` is the model's own ID column."""
    if not (others := [name for name in spare if name != given]):
        return [given] if given else []
    raw = _first_rows(table)
    if len(raw.lines) < MOST_CATEGORIES:
        # Other columns only show whether a value's rows are one person's, which takes more rows.
        raw = replace(raw, columns=tuple(each for each in raw.columns if each.name in spare))
    file = Conventions(raw, reading)
    typed = assemble(file, (type_or_keep_as_text(c, file, ColumnSettings()) for c in raw.columns))
    written = {each.name: each.cells.written() for each in raw.columns if each.name in others}
    return naming_results(typed, written, given=given)


def _first_rows(table: Batches) -> RawTable:
    def read(names: Collection[str]) -> Iterator[RawTable]:
        wanted = ROWS_EXAMINED
        for raw in table.read(names):
            yield raw.take(np.arange(min(wanted, len(raw.lines))))
            if (wanted := wanted - len(raw.lines)) <= 0:
                return

    return replace(table, read=read).whole()


def beside(carried: pd.DataFrame, results: pd.DataFrame) -> pd.DataFrame:
    """The carried columns, then the results. A result keeps its name where both have the same.

    >>> list(beside(pd.DataFrame({"MRN": [7], "risk": ["low"]}), pd.DataFrame({"risk": [0.1]})))
    ['MRN', 'risk (input)', 'risk']
    """
    names = list(carried.columns)
    for place, name in enumerate(names):
        while name in results.columns or name in names[:place]:
            name += " (input)"
        names[place] = name
    parts = carried.set_axis(names, axis="columns"), results
    return pd.concat([part.reset_index(drop=True) for part in parts], axis=1)
