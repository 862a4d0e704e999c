"""Tables that are put under the patients' own, or beside it by the patient's ID."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from riskglass.cohort.shape.endpoints import outcome_among
from riskglass.cohort.shape.questions import answer
from riskglass.cohort.shape.summaries import Summary
from riskglass.cohort.shape.values import Links, Shaping, date_columns, id_texts, self_contained
from riskglass.core.errors import InputError, quoted
from riskglass.core.findings import Finding
from riskglass.core.messages import setting
from riskglass.core.questions import Question
from riskglass.core.records import Ints
from riskglass.core.wording import counted
from riskglass.read.cells import Cells, RawColumn, RawTable
from riskglass.read.conventions import ColumnFormat, Conventions
from riskglass.spec.data import Reading
from riskglass.spec.shape import Join, Reshape


def appended(tables: Sequence[RawTable], reading: Reading) -> RawTable:
    """Tables one under another, with lines that count on. A column that one lacks is empty."""
    if len(tables) == 1:
        return tables[0]
    files = [Conventions(raw, reading) for raw in tables]
    own = [{each.name: self_contained(each, file) for each in file.raw.columns} for file in files]
    columns = []
    for name in dict.fromkeys(name for each in own for name in each):
        found = [each[name] for each in own if name in each]
        labels = [pair for column in found for pair in column.value_labels.items()]
        if len(set(labels)) > len(dict(labels)) or len({c.unit for c in found} - {""}) > 1:
            raise InputError(
                f"'{name}' has other codes or another unit in one of "
                f"{quoted(raw.source for raw in tables)}. Make them alike before appending them."
            )
        parts = [
            each[name].cells if name in each else found[0].cells.take(np.full(len(raw.lines), -1))
            for each, raw in zip(own, tables, strict=True)
        ]
        columns.append(
            replace(
                found[0],
                content=Cells.joined(parts),
                value_labels=dict(labels),
                missing_codes=tuple(dict.fromkeys(c for each in found for c in each.missing_codes)),
                stored_numbers=any(column.stored_numbers for column in found),
                day_counts=None,
            )
        )
    starts = np.cumsum([0, *(raw.lines[-1] for raw in tables[:-1])])
    lines = np.concatenate([raw.lines + start for raw, start in zip(tables, starts, strict=True)])
    notes = tuple(note for raw in tables for note in raw.notes)
    return replace(tables[0], columns=tuple(columns), lines=lines, notes=notes)


def joined(patients: RawTable, name: str, table: Conventions, shaping: Shaping) -> RawTable:
    """The patients with the columns of another table. No patient gains a row."""
    settings, raw = shaping.plan.join[name], table.raw
    shaping.notes += [note for note in raw.notes if isinstance(note, Finding)]
    own = patients.column(_identifier(patients, raw, shaping), "id")
    theirs = raw.column(settings.id or own.name, "id")
    links = _matched(own, theirs, name, patients, raw, shaping)
    offered = [each for each in raw.names if each != theirs.name]
    if settings.take is None and settings.names_from is None:
        links = _without_copies(links, raw, name, shaping)
    summary = Summary(
        table, links, Conventions(patients, shaping.plan.reading), settings, ("join", name),
        shaping, theirs,
    )  # fmt: skip
    if _is_one_to_one(summary):
        rows, wanted = links.pick(), settings.columns or offered
        columns = [
            replace(raw.column(each, "a column").take(rows), name=settings.prefix + each)
            for each in wanted
            if shaping.fitting or each in offered
        ]
    else:
        offered = [each for each in offered if each != settings.date]
        has_outcome = shaping.plan.outcome in patients.names
        columns = [*summary.columns(offered), *([] if has_outcome else outcome_among(summary))]
    columns = [_as_read_in(table, column) for column in columns]
    columns, settings = _named_apart(columns, patients, name, summary.settings, shaping)
    shaping.settle(join={**shaping.plan.join, name: settings})
    shaping.unmatched[name] = links.counts == 0
    return replace(patients, columns=(*patients.columns, *columns))


def _as_read_in(table: Conventions, column: RawColumn) -> RawColumn:
    """A new column, with its numbers read by the conventions of the file that it came from."""
    file = Conventions(table.raw, table.reading)
    if file.numbers(column).ambiguous.any():
        file = replace(file, surveyed={"": ColumnFormat(table.marks, lead=1)})
    return self_contained(column, file)


def _identifier(patients: RawTable, raw: RawTable, shaping: Shaping) -> str:
    """The ID column: if none is named, the one that the tables share and no two patients do."""
    if shaping.plan.id is None:
        shared = [
            column.name
            for column in patients.columns
            if column.name in raw.names and len(column.cells.distinct) == len(patients.lines)
        ]
        if len(shared) != 1:
            raise InputError(
                f"To join {raw.source} to {patients.source}, name the patient's ID with "
                + setting("id", shared[0] if shared else "COLUMN") + "."
            )  # fmt: skip
        shaping.settle(id=shared[0])
    return shaping.plan.id or ""


def _places(own: RawColumn, theirs: RawColumn, *, loose: bool) -> tuple[Ints, Ints]:
    """A number for each distinct ID of the two tables, the same where they match, or -1."""
    mine = id_texts(own, loose=loose)
    known = pc.unique(mine).drop_null()
    ids = (mine, id_texts(theirs, loose=loose))
    first, second = (pc.index_in(each, known).fill_null(-1).to_numpy() for each in ids)
    return first, second


def _matched(
    own: RawColumn, theirs: RawColumn, name: str, patients: RawTable, raw: RawTable,
    shaping: Shaping,
) -> Links:  # fmt: skip
    settings = shaping.plan.join[name]
    mine, other = _places(own, theirs, loose=False)
    loosely = _places(own, theirs, loose=True)
    if settings.id_match is None and (near := (other < 0) & (loosely[1] >= 0)).any():
        raise shaping.stop(_about_ids(theirs.cells.picked(near).values(), raw, name, settings))
    if settings.id_match == "loose":
        merged = pd.Series(mine).groupby(loosely[0]).transform("nunique").to_numpy() > 1
        if merged.any():
            raise InputError(
                f"{patients.source} has IDs that a loose match would confuse: "
                f"{quoted(own.cells.picked(merged).values())}. Write each patient's ID one way."
            )
        mine, other = loosely
    owner, wanted = other[theirs.cells.rows], mine[own.cells.rows]
    rows, named = np.flatnonzero(owner >= 0), np.flatnonzero(wanted >= 0)
    if not len(rows) and shaping.purpose != "predict":
        raise InputError(
            f"No ID in '{theirs.name}' of {raw.source}, such as {quoted(theirs.cells.texts[:2])}, "
            f"is in '{own.name}' of {patients.source}, which has {quoted(own.cells.texts[:2])}. "
            "Check the two columns."
        )
    shaping.count("rows-joined", f"Rows of '{name}' that match no patient", raw.lines[owner < 0])
    doubled = named[pd.Index(wanted[named]).duplicated(keep=False)]
    shaping.count("rows-joined", f"Rows with a doubled ID, each joined to '{name}'",
                  patients.lines[doubled])  # fmt: skip
    pairs = pd.DataFrame({"id": owner[rows], "row": rows}).merge(
        pd.DataFrame({"id": wanted[named], "patient": named}), on="id"
    )
    return Links(pairs["patient"].to_numpy(), pairs["row"].to_numpy(), len(patients.lines))


def _about_ids(ids: Iterable[str], raw: RawTable, name: str, settings: Join) -> Question:
    section = ("join", name)
    return Question(
        code="ids-written-differently",
        columns=(),
        text=f"Are IDs such as 007 and 7 the same patient? Some in {raw.source} match a patient's "
        "only if leading zeros, capitals and spaces are ignored.",
        examples=f"They are {quoted(ids, most=5)}.",
        answers=(
            answer("Yes: ignore those differences.", section, settings, {}, id_match="loose"),
            answer("No: they are other patients.", section, settings, {}, id_match="exact"),
        ),
    )


def _without_copies(links: Links, raw: RawTable, name: str, shaping: Shaping) -> Links:
    """A row that is there twice, cell for cell, adds nothing."""
    counts = links.counts
    if counts.max() < 2 or np.median(counts[counts > 0]) > 2:
        return links
    cells = {at: column.cells.rows[links.row] for at, column in enumerate(raw.columns)}
    copies = pd.DataFrame({**cells, -1: links.patient}).duplicated().to_numpy()
    lines = raw.lines[np.unique(links.row[copies])]
    shaping.count("rows-joined", f"Rows of '{name}' that repeat another exactly", lines)
    return links[~copies]


def _is_one_to_one(summary: Summary[Join]) -> bool:
    """Whether the table is only more columns. Beside an index date, dated rows are more."""
    settings, shaping = summary.settings, summary.shaping
    summarising = Reshape.model_fields.keys() - {"columns", "prefix", "any_time"}
    if any(getattr(settings, key) is not None for key in summarising):
        return False
    if summary.links.counts.max() > 1:
        if not shaping.fitting:
            raise shaping.stop(summary.asked().about_rows())
        return False
    plan = shaping.plan
    holds_ends = not {plan.outcome, plan.index_date}.isdisjoint(summary.raw.names)
    timed = shaping.fitting and plan.index_date and not (settings.any_time or holds_ends)
    return not (timed and date_columns(summary.raw))


def _named_apart(
    columns: Sequence[RawColumn], patients: RawTable, name: str, settings: Join, shaping: Shaping
) -> tuple[list[RawColumn], Join]:
    """A column whose name is taken gets the table's name before it, unless it says the same."""
    taken, rename, kept = {each.name: each for each in patients.columns}, dict(settings.rename), []
    for column in columns:
        own = rename.get(column.name, column.name)
        if own in taken and (not shaping.fitting or _says_the_same(column, taken[own])):
            continue
        if own in taken and own == column.name != shaping.plan.outcome:
            own = rename[own] = f"{name}_{own}"
            shaping.tell(
                "column-renamed",
                f"Two tables have a column '{column.name}' with different values. That of "
                f"'{name}' is called '{own}'.",
                columns=[own],
            )
        if own in taken:
            raise InputError(
                f"Joining '{name}' would give two different columns called '{own}'. Choose from "
                "its columns with " + setting(f"join.{name}.columns") + "."
            )
        taken[own] = replace(column, name=own)
        kept.append(taken[own])
    return kept, settings.model_copy(update={"rename": rename})


def _says_the_same(column: RawColumn, other: RawColumn) -> bool:
    written = column.cells.written()
    return bool(((written == other.cells.written()) | (written == "")).all())


def without_unmatched(patients: RawTable, shaping: Shaping) -> RawTable:
    """Exclude the patients whom a required table lacks, and count those whom the others lack."""
    kept = np.ones(len(patients.lines), dtype=bool)
    for name, absent in shaping.unmatched.items():
        if shaping.plan.join[name].required and shaping.purpose != "predict":
            shaping.count("row-excluded", f"Not in '{name}'", patients.lines[absent & kept])
            kept &= ~absent
    if not kept.any():
        raise InputError(f"No patient of {patients.source} is in every required table.")
    for name, absent in shaping.unmatched.items():
        if not len(lines := patients.lines[absent & kept]):
            continue
        shaping.count("rows-joined", f"Patients not in '{name}', kept", lines)
        remedy = "Check that both tables write IDs alike."
        if shaping.fitting:
            remedy += " To exclude them, use " + setting(f"join.{name}.required", True) + "."
        shaping.tell(
            "patients-unmatched",
            f"'{name}' has no row for {len(lines):,} of {counted(int(kept.sum()), 'patient')}. Its "
            "columns are empty for them.",
            remedy,
            severity="warning" if len(lines) > 0.2 * kept.sum() else "note",
            domain="participants",
        )
    return patients if kept.all() else patients.take(np.flatnonzero(kept))
