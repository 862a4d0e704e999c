"""Add clinical definitions to a table, outside a study."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal

import pandas as pd

from riskglass.clinical.derived import Derived
from riskglass.clinical.sources import Sources
from riskglass.cohort.derivation import bind_all, sources_for, with_derived
from riskglass.cohort.plausibility import screen_values
from riskglass.core.errors import InputError, quoted
from riskglass.core.findings import Finding, column_finding
from riskglass.core.messages import renamed
from riskglass.read.sources import Source
from riskglass.read.tables import read_cells, read_table
from riskglass.spec.data import Derive, Reading
from riskglass.spec.plan import Plan
from riskglass.spec.section import validated

_AS_FOUND = Reading()


@dataclass(frozen=True)
class DerivedTable:
    """The input with its derived columns, and what there is to say about them."""

    frame: pd.DataFrame
    findings: tuple[Finding, ...]


def derive(
    data: Source,
    *,
    add: str | Sequence[str],
    map: Mapping[str, str] | None = None,
    tooth_numbering: Literal["fdi", "universal"] | None = None,
    insulin_cutoff: float | None = None,
    reading: Reading = _AS_FOUND,
    columns: Mapping[str, Mapping[str, object]] | None = None,
) -> pd.DataFrame:
    """Add clinical definitions to a table. Here the keys of `map` are roles.

    Parameters
    ----------
    add : str or list of str
        Names from `riskglass derive --list`.
    tooth_numbering : "fdi" or "universal"
        How teeth are numbered.
    insulin_cutoff : float
        As under `[derive]` in study.toml.

    Returns
    -------
    DataFrame
        With the new columns. `.attrs["findings"]` names the columns and units used.

    Examples
    --------
    >>> import pandas as pd
    >>> people = pd.DataFrame({"weight_kg": [81], "height_cm": [180]})
    >>> riskglass.derive(people, add="bmi")["bmi"].round(1).item()
    25.0
    """
    settings = derive_settings(
        add, map or {}, tooth_numbering=tooth_numbering, insulin_cutoff=insulin_cutoff
    )
    plan = validated(
        Plan, {"outcome": "", "derive": settings, "reading": reading, "columns": columns or {}}
    )
    extended = extend(data, plan, as_written=False)
    extended.frame.attrs["findings"] = [finding.model_dump() for finding in extended.findings]
    return extended.frame


def derive_settings(add: str | Iterable[str], mapped: Mapping[str, str], **more: object) -> Derive:
    """Checked settings. Each item of `add` may hold several names, parted by commas."""
    items = [add] if isinstance(add, str) else add
    names = [name.strip() for item in items for name in item.split(",") if name.strip()]
    if not names:
        raise InputError("Name something to derive. `riskglass derive --list` shows every name.")
    return validated(Derive, {"add": names, "map": dict(mapped), **more})


def extend(data: Source, plan: Plan, *, as_written: bool) -> DerivedTable:
    """Derive the columns. With `as_written`, a file's own cells are kept as text."""
    # Outside a study, the settings under [derive] are arguments of their own.
    keys = {f"derive.{name}": name for name in Derive.model_fields}
    try:
        frame, found = _extended(data, plan, as_written)
    except InputError as error:
        raise InputError(renamed(str(error), keys)) from error
    findings = (type(each)(**dict(each) | {"remedy": renamed(each.remedy, keys)}) for each in found)
    return DerivedTable(frame, tuple(findings))


def _extended(data: Source, plan: Plan, as_written: bool) -> tuple[pd.DataFrame, list[Finding]]:
    settings, reading = plan.derive, plan.reading
    read = partial(read_table, data, reading=reading, columns=plan.columns)
    table = read(unused=lambda name: True)
    # A first look says which columns to screen, so that nothing is said about the others.
    try:
        unscreened = bind_all(settings.add, sources_for(table, settings.add, plan), plan)
    except InputError:
        read()  # If a column that is needed could not be typed, this says why.
        raise
    inputs = {column for each in unscreened for column in each.columns}
    screened = screen_values(table, plan, only=inputs)
    sources = sources_for(screened, settings.add, plan)
    derived = bind_all(settings.add, sources, plan)
    result = with_derived(screened, derived, sources)
    added = result.frame[list(settings.add)]
    if isinstance(data, pd.DataFrame):
        lines = pd.RangeIndex(1, len(data) + 1)
        frame = pd.concat([data.set_axis(lines), added.reindex(lines)], axis="columns")
        frame = frame.set_axis(data.index)
    else:
        own = read_cells(data, reading=reading) if as_written else table.frame
        if as_written and table.form.get("decimal") == ",":
            added = added.apply(_with_decimal_commas)
        frame = pd.concat([own, added], axis="columns").reset_index(drop=True)
    relevant = (f for f in result.findings if not f.columns or {*f.columns} & {*inputs, *added})
    return frame, [*relevant, *_unused(sources, derived)]


def _with_decimal_commas(column: pd.Series) -> pd.Series:
    """One file with two decimal marks could not be read back."""
    if column.dtype.kind != "f":
        return column
    return column.map(lambda value: f"{value:.12g}".replace(".", ","), na_action="ignore")


def _unused(sources: Sources, derived: Sequence[Derived]) -> list[Finding]:
    used = {role for each in derived for role in each.sources}
    unused = [source for source in sources.declared if source.columns and source.role not in used]
    finding = column_finding(
        "role-not-used",
        (column for source in unused for column in source.columns),
        f"{quoted(source.role for source in unused)} was mapped, but is no part of "
        f"{quoted(each.name for each in derived)}.",
        severity="note",
    )
    return [finding] if unused else []
