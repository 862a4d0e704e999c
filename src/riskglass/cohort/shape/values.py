"""What shaping needs to know of untyped columns, and what it has done so far."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from riskglass.core.errors import InputError
from riskglass.core.findings import Domain, Severity, column_finding
from riskglass.core.messages import setting
from riskglass.core.questions import Question, QuestionError
from riskglass.core.records import Flags, Floats, Ints
from riskglass.core.table import Action, LedgerEntry
from riskglass.read.cells import Cells, Note, RawColumn, RawTable
from riskglass.read.conventions import Conventions
from riskglass.read.dates import Moments, scan_dates
from riskglass.read.levels import yes_or_no
from riskglass.read.missing import NO_NUMBER, any_of, coded_missing, opposites, spelt_missing
from riskglass.read.numbers import number_text
from riskglass.spec.plan import Plan

Purpose = Literal["fit", "validate", "predict"]
_FEW_TEXTS = 20
_ZONED = r"(\d{4}-\d\d-\d\d[T ][\d:.]+)(?:Z|[+-]\d\d:?\d\d)"


@dataclass
class Shaping:
    """One shaping in progress. A fit settles what `plan` leaves open; a model follows it."""

    plan: Plan
    purpose: Purpose
    notes: list[Note] = field(default_factory=list)
    unmatched: dict[str, Flags] = field(default_factory=dict)

    @property
    def endpoint(self) -> tuple[str, ...]:
        """The columns that are read at the end of follow-up: the outcome, and when that was."""
        return (self.plan.outcome, *self.plan.follow_up[-1:])

    @property
    def fitting(self) -> bool:
        return self.purpose == "fit"

    def settle(self, **settings: Any) -> None:
        self.plan = self.plan.model_copy(update=settings)

    def tell(
        self,
        code: str,
        message: str,
        remedy: str = "",
        *,
        columns: Iterable[str] = (),
        severity: Severity = "note",
        domain: Domain = "predictors",
    ) -> None:
        found = column_finding(code, columns, message, remedy, severity=severity, domain=domain)
        self.notes.append(found)

    def count(self, action: Action, reason: str, lines: Ints) -> None:
        if len(lines):
            self.notes.append(LedgerEntry(action, reason, lines=tuple(lines.tolist())))

    def stop(self, question: Question) -> InputError:
        """A saved model's settings cannot change, so its user is asked to change the file."""
        if self.fitting:
            return QuestionError(question)
        return InputError(
            f"{question.text} {question.examples} The model's own tables did not raise this "
            "question, so correct the file."
        )


@dataclass(frozen=True)
class Links:
    """Pairs of a `patient`, by position among `size` of them, and a `row` of some table.

    `when` has a time for each row of the table. Without it, and in a tie, the pairs are in order.
    """

    patient: Ints
    row: Ints
    size: int
    when: Ints | Floats | None = None

    def __getitem__(self, chosen: Flags | Ints) -> "Links":
        return Links(self.patient[chosen], self.row[chosen], self.size, self.when)

    @property
    def counts(self) -> Ints:
        return np.bincount(self.patient, minlength=self.size)

    def pick(self, *, last: bool = False) -> Ints:
        """Each patient's first or last row, or -1."""
        pairs = self
        if self.when is not None:
            times = pd.Series(self.when[self.row])
            ends = times.groupby(self.patient, sort=False).transform("max" if last else "min")
            pairs = self[(times == ends).to_numpy()]
        pairs = pairs[~pd.Index(pairs.patient).duplicated(keep="last" if last else "first")]
        rows = np.full(self.size, -1)
        rows[pairs.patient] = pairs.row
        return rows

    def ordered_by(self, key: Any) -> "Links":
        """`key` has a value for each pair. Ties keep their order."""
        return replace(self[np.argsort(key, kind="stable")], when=None)


def id_texts(column: RawColumn, *, loose: bool = False) -> pa.Array:
    """Each distinct ID as it is compared, or null. A table with gaps often writes 7 as 7.0."""
    cells = column.cells
    texts = pc.replace_substring_regex(cells.distinct, r"^(\d+)\.0$", r"\1")
    if loose:
        texts = pc.replace_substring_regex(pc.utf8_lower(texts), r"(^|\D)0+(\d)", r"\1\2")
        texts = pc.replace_substring_regex(texts, r"\s", "")
    return pc.if_else(spelt_missing(cells), None, texts)


def by_patient(raw: RawTable, column: RawColumn, shaping: Shaping) -> tuple[Links, Ints]:
    """A table's rows by their ID, and the first row of each patient."""
    owner = id_texts(column).dictionary_encode().indices.fill_null(-1).to_numpy()[column.cells.rows]
    rows = np.flatnonzero(owner >= 0)
    if not len(rows):
        raise InputError(f"The ID column '{column.name}' in {raw.source} is empty.")
    patient, distinct = pd.factorize(owner[rows])
    links = Links(patient, rows, len(distinct))
    first = links.pick()
    shaping.count("row-excluded", "No patient ID", raw.lines[owner < 0])
    further = raw.lines[np.setdiff1d(rows, first, assume_unique=True)]
    shaping.count("rows-joined", "Further rows of the same patients", further)
    return links, first


def known_texts(column: RawColumn, file: Conventions) -> Flags:
    """Which distinct texts are values, and not a way to say that there is none."""
    cells = column.cells
    codes = column.missing_codes
    coded = coded_missing(cells, file.values(column), codes).values() if codes else ()
    spelt = spelt_missing(cells, levels=(*opposites(cells), *column.value_labels))
    return ~any_of([spelt, *coded], len(spelt))


def known_rows(column: RawColumn, file: Conventions) -> Flags:
    return known_texts(column, file)[column.cells.rows]


def numbers_of(column: RawColumn, file: Conventions) -> Floats:
    """Each distinct text's number. No and yes are 0 and 1, so that the highest is "ever"."""
    cells, values = column.cells, file.values(column)
    if (unsettled := file.numbers(column).ambiguous & np.isnan(values)).any():
        raise InputError(
            f"{file.raw.locate(column, unsettled)} could have a decimal mark or a thousands "
            "separator. Say which with " + setting("reading.decimal") + "."
        )
    words = np.isnan(values) & ~cells.empty & ~cells.saying(NO_NUMBER)
    if len(values) <= _FEW_TEXTS:
        for at, text in cells.picked(words).items():
            answer = {"Checked": True, "Unchecked": False}.get(text, yes_or_no(text))
            values[at] = np.nan if answer is None else answer
    return values


def self_contained(column: RawColumn, file: Conventions) -> RawColumn:
    """A column whose numbers, such as 1,234, mean in any table what they meant in their own."""
    if not column.textual or column.stored_numbers or file.habits(column).lead <= 0:
        return column
    cells, values = column.cells, file.values(column)
    doubtful = cells.picked(file.numbers(column).ambiguous)
    if np.isnan(values[list(doubtful)]).any():
        return column
    if doubtful:
        texts = list(cells.texts)
        for at in np.flatnonzero(cells.matching(r"-?\d+[.,]\d{3}", among=~np.isnan(values))):
            texts[at] = number_text(values[at]) if at in doubtful else texts[at]
        cells = cells.rewritten(pa.array(texts, pa.string()))
    return replace(column, content=cells, stored_numbers=True)


def day_numbers(column: RawColumn, file: Conventions) -> Moments | None:
    """A column that counts days, as a spreadsheet or an anonymised extract does, as dates."""
    if not counts_visits(column, file):
        return None
    days = np.where(known_texts(column, file), file.values(column), np.nan)
    if (np.abs(days) > 100_000).any():  # Such as 20240131.
        return None
    moments: Moments = pd.to_datetime(days, unit="D").as_unit("us").to_numpy()
    return moments[column.cells.rows]


def has_zones(column: RawColumn) -> bool:
    return column.textual and bool(column.cells.matching(_ZONED).any())


def dates_of(column: RawColumn, file: Conventions, *, utc: bool = False) -> Moments:
    """Each row's date, or NaT where it has none. A cell that is no date is refused.

    Times are as the clock showed them, since in `utc` a morning can fall on the day before.
    """
    if _is_timestamps(column):
        return np.asarray(column.content, dtype="datetime64[us]")
    if not utc and has_zones(column):
        local = pc.replace_substring_regex(column.cells.distinct, f"^{_ZONED}$", r"\1")
        column = replace(column, content=column.cells.rewritten(local))
    dates = scan_dates(column.cells, compact=True)
    moments = dates.values(declared=file.reading.day_first, elsewhere=set())
    moments = file.moments(column, compact=True) if moments is None else moments
    if moments is None:
        raise InputError(
            f"{file.raw.source}: in '{column.name}', either the day or the month could be first. "
            "Say which with " + setting("reading.day_first") + "."
        )
    if (strays := np.isnat(moments) & ~column.cells.empty).any():
        strays &= known_texts(column, file) & ~column.cells.saying(NO_NUMBER)
    if strays.any():
        raise InputError(
            f"{file.raw.locate(column, strays)} is not a date. Write it as 2024-01-31, or leave "
            "it empty."
        )
    return moments[column.cells.rows]


def _is_timestamps(column: RawColumn) -> bool:
    return not isinstance(column.content, Cells) and pa.types.is_timestamp(column.content.type)


def counts_visits(column: RawColumn, file: Conventions) -> bool:
    """Whether a column that orders a patient's rows holds numbers, not dates."""
    return not _is_timestamps(column) and (not column.textual or file.habits(column).lead > 0)


def has_times(moments: Moments) -> bool:
    return any((some > some.astype("datetime64[D]")).any() for some in (moments[:100], moments))


def date_columns(raw: RawTable) -> list[str]:
    """The columns that hold dates, judged by some of their rows."""
    some = np.unique(np.linspace(0, len(raw.lines) - 1, 500).astype(int))
    found = []
    for column in raw.columns:
        if not column.left_out:
            cells = column.take(some).cells
            dated = cells.counts @ scan_dates(cells, compact=True).found
            found += [column.name] if dated > (cells.counts @ ~spelt_missing(cells)) / 2 else []
    return found
