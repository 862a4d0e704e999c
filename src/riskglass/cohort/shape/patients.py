"""The steps from a study's files to its table of patients, for a fit and for a saved model."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from riskglass.cohort.shape.endpoints import differing, in_time_order, outcome_among
from riskglass.cohort.shape.joins import appended, joined, without_unmatched
from riskglass.cohort.shape.redcap import from_redcap
from riskglass.cohort.shape.summaries import Summary
from riskglass.cohort.shape.values import Purpose, Shaping, by_patient, dates_of, known_rows
from riskglass.core.errors import InputError, quoted, suggestion
from riskglass.core.messages import setting
from riskglass.core.records import Floats
from riskglass.core.wording import counted
from riskglass.read.batches import Batches, ReadMode
from riskglass.read.cells import RawColumn, RawTable
from riskglass.read.conventions import Conventions
from riskglass.read.dates import Moments
from riskglass.read.long_tables import read_long_table
from riskglass.read.redcap import ends_in_a_status, has_layout, is_export
from riskglass.read.sources import OneTable, Source, is_workbook, no_patients, open_table, read_raw
from riskglass.spec.plan import Plan
from riskglass.spec.shape import Duration, Join, Reshape

_HOURS = {"hours": 1, "days": 24, "weeks": 168}


def shaped(sources: Source, plan: Plan) -> tuple[RawTable, Plan]:
    """A study's patients, and its plan with all that the tables settled. Cells stay untyped."""
    if isinstance(sources, RawTable):
        return sources, plan
    source, others = parted(sources)
    shaping = Shaping(plan, "fit")
    paths = {name: str(each) for name, each in others.items() if isinstance(each, str | Path)}
    joins = {name: Join() for name in others if name not in plan.join}
    shaping.settle(
        join={
            name: join.model_copy(update={"data": paths.get(name)} if name in others else {})
            for name, join in (plan.join | joins).items()
        }
    )
    tables = [read_raw(each, plan.reading) for each in (source, *plan.append)]
    for name, join in shaping.plan.join.items():
        if name not in others and join.data is None and join.sheet is None:
            raise InputError(
                f"The table '{name}' has no file. Name it with "
                + setting(f"join.{name}.data")
                + "."
            )
        others.setdefault(name, join.data or source)
    return _shaped(appended(tables, plan.reading), others, shaping), shaping.plan


def shaped_as_trained(
    source: OneTable,
    others: dict[str, OneTable],
    plan: Plan,
    needed: Collection[str],
    purpose: Purpose,
) -> tuple[OneTable, Sequence[str], list[str]]:
    """New patients by a model's stored `plan`, their columns, and the joins that were not given.

    A table that has one row for each patient and every `needed` column is passed on unread.
    """
    table = open_table(source, plan.reading, ReadMode(True, empty_rows=purpose == "predict"))
    if len(others) == len(plan.join) == 1:
        others = dict(zip(plan.join, others.values(), strict=True))
    for name in others.keys() - plan.join.keys():
        known = suggestion(name, plan.join) if plan.join else "Give it one table."
        raise InputError(f"The model was made with no table called '{name}'. {known}")
    lacking = set(needed) - set(table.names)
    if lacking and is_workbook(source):
        others = {name: source for name, join in plan.join.items() if join.sheet} | others
    absent = [name for name in plan.join if name not in others]
    redcap = plan.redcap if is_export(table.names) else None
    rows = plan.reshape if plan.reshape and _has_rows(plan.reshape, plan, table, lacking) else None
    if not (others or redcap or rows or lacking & plan.durations.keys()):
        return source, table.names, absent
    shaping = Shaping(plan.model_copy(update={"redcap": redcap, "reshape": rows}), purpose)
    if not len((raw := table.whole()).lines):
        raise no_patients(raw.source)
    made = _shaped(raw, others, shaping)
    if rows or (redcap and has_layout(raw) and not redcap.keep_rows):
        ids = made.columns[0]
        made = replace(made, index=pd.Index(ids.cells.written(), name=ids.name), skipped={})
    elif isinstance(source, pd.DataFrame):
        made = replace(made, index=source.index[made.lines - 1])
    return made, made.names, absent


def _has_rows(reshape: Reshape, plan: Plan, table: Batches, lacking: Collection[str]) -> bool:
    """Whether a table is in the shape that the model's was, or has been made wide already."""
    keys = {plan.id, reshape.names_from, reshape.date} - {None}
    if not keys <= set(table.names):
        return False
    if lacking or reshape.names_from or reshape.date:
        return True
    ids = np.concatenate([raw.columns[0].cells.written() for raw in table.read([plan.id or ""])])
    return bool(pd.Index(ids[ids != ""]).has_duplicates)


def parted(sources: Source) -> tuple[OneTable, dict[str, OneTable]]:
    """The patients' own table, and the others by name."""
    if not isinstance(sources, Mapping):
        return sources, {}
    if not sources or not all(isinstance(each, OneTable) for each in sources.values()):
        raise InputError("Give a file's path or a pandas DataFrame, or a dict of these by name.")
    first, *others = sources
    return sources[first], {name: sources[name] for name in others}


def _shaped(raw: RawTable, others: Mapping[str, OneTable], shaping: Shaping) -> RawTable:
    if shaping.plan.redcap or (shaping.fitting and (is_export(raw.names) or ends_in_a_status(raw))):
        raw = from_redcap(raw, shaping)
    if shaping.plan.reshape:
        raw = _reshaped(raw, shaping.plan.reshape, shaping)
    for name in [name for name in shaping.plan.join if name in others]:
        raw = joined(raw, name, _table(others[name], name, shaping), shaping)
    raw = without_unmatched(raw, shaping)
    if shaping.fitting and shaping.plan.index_date:
        raw.column(shaping.plan.index_date, "index_date")
    for name, duration in shaping.plan.durations.items():
        if shaping.fitting or {duration.start, duration.end} <= set(raw.names):
            raw = _with_duration(raw, name, duration, shaping)
    return replace(raw, notes=(*raw.notes, *shaping.notes))


def _table(source: OneTable, name: str, shaping: Shaping) -> Conventions:
    """A table to join. It may have many rows for a patient, so it may be longer than theirs."""
    own, join = shaping.plan.reading, shaping.plan.join[name]
    # New patients' files need not be saved as the model's own were.
    stated = join.reading.model_dump(exclude_none=True) if shaping.fitting else {}
    reading = own.model_validate(own.model_dump(include={"day_first"}) | stated)
    tables = []
    for each in (source, *join.append):
        sheet = (
            {"sheet": join.sheet} if join.sheet and (shaping.fitting or is_workbook(each)) else {}
        )
        tables.append(read_long_table(each, reading.model_copy(update=sheet), date=join.date))
    raw = appended(tables, reading)
    if not len(raw.lines) and shaping.fitting:
        raise InputError(f"The table '{name}' has no rows.")
    raw = replace(raw, source=f"The table '{name}'") if isinstance(source, pd.DataFrame) else raw
    return Conventions(raw, reading)


def _reshaped(raw: RawTable, settings: Reshape, shaping: Shaping) -> RawTable:
    """The patients' own table, with their several rows made one."""
    plan = shaping.plan
    if plan.id is None:
        raise InputError("[reshape] needs the patient's ID: use " + setting("id", "COLUMN") + ".")
    file, identifier = Conventions(raw, plan.reading), raw.column(plan.id, "id")
    links, first = by_patient(raw, identifier, shaping)
    links = in_time_order(links, settings, file)
    keys = {plan.id, plan.outcome, settings.names_from, settings.values_from, settings.units_from}
    keys |= {settings.date, *(shaping.endpoint if plan.outcome in raw.names else ())}
    keys -= {plan.index_date}
    named = settings.take if isinstance(settings.take, dict) else settings.columns or ()
    own, changing, earliest = [identifier.take(first)], [], links.pick()
    for column in (each for each in raw.columns if each.name not in keys):
        known = links[known_rows(column, file)[links.row]]
        rows, differs = known.pick(), differing(column, known)
        if column.name == plan.index_date and len(differs):
            ids = identifier.cells.take(first[differs]).written()
            raise InputError(
                f"The index date '{column.name}' differs between the rows of {quoted(ids)} in "
                f"{raw.source}. Give each patient one."
            )
        # What is filled in only at later visits is not the patient's own from the start.
        timed = settings.date or not settings.names_from
        late = timed and ((rows >= 0) & (rows != earliest)).sum() > 0.05 * (rows >= 0).sum()
        measured = shaping.fitting and (len(differs) or late) and column.name != plan.index_date
        if measured or (column.name in named and not settings.names_from):
            changing.append(column.name)
        else:
            own.append(column.take(rows))
    patients = replace(raw, columns=tuple(own), lines=raw.lines[first])
    summary = Summary(
        file,
        links,
        Conventions(patients, plan.reading),
        settings,
        ("reshape",),
        shaping,
        identifier,
    )
    if (settings.names_from or named) and (lost := [n for n in changing if n not in named]):
        shaping.tell(
            "rows-summarised",
            f"Left out, since they change between a patient's rows: {quoted(lost)}.",
        )
    made = [*summary.columns(changing), *outcome_among(summary)]
    if twice := {each.name for each in made} & set(patients.names):
        raise InputError(
            f"{raw.source} has both a column and a test called {quoted(sorted(twice))}. Use "
            + setting("reshape.prefix", "test_") + "."
        )  # fmt: skip
    shaping.settle(reshape=summary.settings)
    return replace(patients, columns=(*own, *made))


def _with_duration(raw: RawTable, name: str, duration: Duration, shaping: Shaping) -> RawTable:
    if name in raw.names:
        if not shaping.fitting:
            return raw
        raise InputError(f"{raw.source} has a column '{name}'. Give the duration another name.")
    file, index = Conventions(raw, shaping.plan.reading), shaping.plan.index_date
    start = dates_of(raw.column(duration.start, f"the start of '{name}'"), file)
    ends = raw.column(duration.end, f"the end of '{name}'")
    end = dates_of(ends, file)
    if duration.unit != "hours":
        start, end = start.astype("datetime64[D]"), end.astype("datetime64[D]")
    values = time_between(start, end, duration.unit)
    if backwards := int((values < 0).sum()):
        shaping.tell(
            "duration-negative",
            f"In {counted(backwards, 'row')}, '{duration.end}' is before '{duration.start}', so "
            f"'{name}' is missing.",
            "Correct the dates. A year of two digits may have been read in the wrong century.",
            columns=[name],
            severity="warning",
        )
    late = bool(ends.left_out)
    if shaping.fitting and index:
        day = dates_of(raw.column(index, "index_date"), file).astype("datetime64[D]")
        late |= bool((end.astype("datetime64[D]") > day).any())
    if late and shaping.fitting:
        shaping.tell(
            "duration-after-index",
            f"'{name}' ends after the moment of prediction for some patients, so it is no "
            "predictor unless it is named as one.",
            columns=[name],
            severity="warning",
        )
    made = RawColumn(
        name,
        pa.array(values, mask=~(values >= 0)),
        unit=duration.unit,
        stored_numbers=True,
        left_out="Ends after the index date" if late else "",
    )
    return replace(raw, columns=(*raw.columns, made))


def time_between(start: Moments, end: Moments, unit: str) -> Floats:
    """Rounded down to hundredths. Months and years are the calendar's: 18.0 is the 18th birthday.

    >>> time_between(np.array(["2001-03-01"], "M8[D]"), np.array(["2019-03-01"], "M8[D]"), "years")
    array([18.])
    """
    if unit in _HOURS:
        spans = (end - start) / np.timedelta64(_HOURS[unit], "h")
    else:
        months = [each.astype("datetime64[M]") for each in (start, end)]
        days = ((end - months[1]) - (start - months[0])) / np.timedelta64(1, "D")
        spans = (months[1] - months[0]) / np.timedelta64(1, "M") + days / 31
        spans /= 12 if unit == "years" else 1
    return np.asarray(np.floor(np.round(spans * 100, 6)) / 100)
