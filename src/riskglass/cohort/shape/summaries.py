"""One value for each patient from their several rows: the first, last, mean and so on."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Generic, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa

from riskglass.cohort.missing_codes import likely_codes
from riskglass.cohort.shape.questions import RowsAsked
from riskglass.cohort.shape.values import (
    Links,
    Shaping,
    counts_visits,
    date_columns,
    dates_of,
    day_numbers,
    has_times,
    has_zones,
    known_texts,
    numbers_of,
)
from riskglass.core.errors import InputError, quoted, suggestion
from riskglass.core.messages import setting
from riskglass.core.records import Flags, Floats, Ints
from riskglass.core.schema import SMALLEST_GROUP
from riskglass.core.wording import counted
from riskglass.read.cells import RawColumn, RawTable
from riskglass.read.conventions import Conventions
from riskglass.read.dates import Moments
from riskglass.read.levels import level_key
from riskglass.read.limits import check_shape
from riskglass.read.missing import NO_NUMBER, any_of, code_text, coded_missing
from riskglass.read.units import split_unit, unit_key
from riskglass.spec.data import ColumnSettings
from riskglass.spec.shape import Reshape, Take, Takes

S = TypeVar("S", bound=Reshape)
_ARITHMETIC = ("mean", "lowest", "highest")
_UNIT_HEADINGS = ("unit", "units", "uom", "valueuom", "einheit", "unidad", "unité")


@dataclass(frozen=True)
class Measurements:
    """A column of values, read once however many tests share it. Arrays are by distinct text."""

    column: RawColumn
    file: Conventions

    @cached_property
    def known(self) -> Flags:
        return known_texts(self.column, self.file) & ~self.column.cells.saying(NO_NUMBER)

    @cached_property
    def numbers(self) -> Floats:
        return numbers_of(self.column, self.file)

    def at(self, links: Links) -> Ints:
        return self.column.cells.rows[links.row].astype(np.int64)


@dataclass
class Summary(Generic[S]):
    """The rows of `file` that `links` gives to the `patients`, to be made one for each.

    `section` is where `settings` stand in study.toml. A fit leaves in `settings` what it took of
    each column, so that new patients get the same columns whatever their own rows hold.
    """

    file: Conventions
    links: Links
    patients: Conventions
    settings: S
    section: tuple[str, ...]
    shaping: Shaping
    identifier: RawColumn

    @property
    def raw(self) -> RawTable:
        return self.file.raw

    @property
    def bounded(self) -> bool:
        settings = self.settings
        return bool(settings.date and self.shaping.plan.index_date and not settings.any_time)

    def columns(self, offered: Sequence[str]) -> list[RawColumn]:
        """The summaries of the tests of a long table, or else of the `offered` columns."""
        if self.shaping.fitting:
            self._ask_what_is_open(offered)
        links = self._in_window()
        measured = self._tests(links) if self.settings.names_from else self._fields(links, offered)
        columns, taken = list[RawColumn](), dict[str, Takes]()
        for name, values, own in measured:
            takes = self._takes(name, values, own)
            taken[name] = takes[0] if len(takes) == 1 else takes
            columns += self._summaries(name, values, own, takes)
            check_shape(self.raw.source, rows=links.size, columns=len(columns))
        repeated = links.counts.max() > 1 or self.section[0] == "redcap"
        self._say_what_was_taken(columns, taken, repeated=repeated)
        self.settings = self.settings.model_copy(update={"take": taken, "columns": None})
        return columns

    def asked(self, offered: Sequence[str] = ()) -> RowsAsked:
        return RowsAsked(
            self.raw, self.links, self.identifier, offered, self.patients.raw, self.settings,
            self.section, self.shaping.plan,
        )  # fmt: skip

    def _ask_what_is_open(self, offered: Sequence[str]) -> None:
        settings, plan, asked = self.settings, self.shaping.plan, self.asked(offered)
        if settings.names_from is None and asked.long is not None:
            raise self.shaping.stop(asked.about_rows())
        if settings.any_time or self.bounded:
            return
        bounds = (settings.days_before, settings.days_after) != (None, None)
        if bounds and plan.index_date is None and not asked.index_dates:
            raise InputError("A window of days needs " + setting("index_date", "COLUMN") + ".")
        dated = settings.date or date_columns(self.raw)
        # A first visit is before any other, so no later value can reach it.
        safe = settings.take == "first" and not (bounds or settings.names_from or plan.index_date)
        if dated and asked.index_dates and not safe:
            raise self.shaping.stop(asked.about_rows())

    def _in_window(self) -> Links:
        """The rows to use, with their times. Without dates, the table's order stands for time."""
        settings, links = self.settings, self.links
        if settings.date is None:
            return links
        column = self.raw.column(settings.date, "date")
        if not self.bounded and counts_visits(column, self.file):
            order = self.file.values(column)[column.cells.rows]
            undated = np.isnan(order[links.row])
            self._not_used({"without a date": undated})
            return replace(links[~undated], when=order)
        dates = self._times[0] if self.bounded else dates_of(column, self.file)
        when = dates[links.row]
        unused = {"without a date": np.isnat(when)}
        if self.bounded:
            index = self._times[1]
            unit = "datetime64[us]" if has_times(index) and has_times(when) else "datetime64[D]"
            days = (when.astype(unit) - index.astype(unit)[links.patient]) / np.timedelta64(1, "D")
            unused["of patients with no index date"] = np.isnan(days) & ~np.isnat(when)
            unused["too late"] = days > (settings.days_after or 0)
            if settings.days_before is not None:
                unused["too early"] = days < -settings.days_before
        self._not_used(unused)
        used = ~any_of(unused.values(), len(when))
        return replace(links[used], when=dates.view(np.int64))

    @cached_property
    def _times(self) -> tuple[Moments, Moments]:
        """Each row's date, and each patient's index date, on one clock."""
        own = self.raw.column(self.settings.date or "", "date")
        index = self.patients.raw.column(self.shaping.plan.index_date or "", "index_date")
        days = day_numbers(own, self.file), day_numbers(index, self.patients)
        if days[0] is not None and days[1] is not None:
            return days[0], days[1]
        utc = has_zones(own) and has_zones(index)
        return dates_of(own, self.file, utc=utc), dates_of(index, self.patients, utc=utc)

    def _not_used(self, unused: dict[str, Flags]) -> None:
        counts = {why: int(rows.sum()) for why, rows in unused.items() if rows.any()}
        if counts:
            said = ", ".join(f"{count:,} {why}" for why, count in counts.items())
            undated = counts.keys() - {"too late", "too early"}
            self.shaping.tell(
                "rows-outside-window",
                f"Of {counted(len(self.links.row), 'row')} in {self._title}, some were not used: "
                f"{said}.",
                "Fill in the dates." if undated else "",
                severity="warning"
                if undated or sum(counts.values()) == len(self.links.row)
                else "note",
            )

    @property
    def _title(self) -> str:
        return "the table" if len(self.section) == 1 else f"'{self.section[-1]}'"

    @property
    def _named(self) -> Collection[str] | None:
        take = self.settings.take
        return take if isinstance(take, dict) else self.settings.columns

    def _fields(
        self, links: Links, offered: Sequence[str]
    ) -> Iterator[tuple[str, Measurements, Links]]:
        for name in offered if self._named is None else self._named:
            if name not in self.shaping.endpoint and (self.shaping.fitting or name in offered):
                yield name, Measurements(self.raw.column(name, "a column"), self.file), links

    def _tests(self, links: Links) -> Iterator[tuple[str, Measurements, Links]]:
        settings = self.settings
        names = self.raw.column(settings.names_from or "", "names_from")
        values = Measurements(
            self.raw.column(settings.values_from or names.name, "values_from"), self.file
        )
        rows = pd.Series(links.row).groupby(names.cells.rows[links.row]).indices
        spellings = defaultdict(list)
        known = names.cells.picked(~names.cells.empty)
        for at in sorted(known, key=lambda at: (-names.cells.counts[at], known[at])):
            text = names.value_labels.get(known[at], known[at])
            spellings[level_key(text)].append((text, rows.get(at, np.empty(0, dtype=int))))
        found = [spellings[key][0][0] for key in sorted(spellings)]
        rare = 0
        for name in found if self._named is None else self._named:
            if self.shaping.fitting and level_key(name) not in spellings:
                raise InputError(
                    f"'{names.name}' in {self.raw.source} has no test '{name}'. "
                    f"{suggestion(name, found)}"
                )
            parts = [part for _, part in spellings.get(level_key(name), ())]
            own = links[np.sort(np.concatenate([np.empty(0, dtype=int), *parts]))]
            if self._named is None and (own.counts > 0).sum() < SMALLEST_GROUP:
                rare += 1
            else:
                yield name, values, own
        if rare:
            self.shaping.tell(
                "rare-tests",
                f"{counted(rare, 'test')} in {self._title} had a usable row for fewer than five "
                "patients, and got no column.",
            )

    def _takes(self, name: str, values: Measurements, links: Links) -> tuple[Take, ...]:
        take = self.settings.take
        if take is None and self.settings.names_from and not self.settings.values_from:
            take = "count"
        elif take is None and links.counts.max() > 1:
            raise self.shaping.stop(replace(self.asked(), links=links).about_rows())
        take = take or "last"
        chosen = take[name] if isinstance(take, dict) else take
        takes = (chosen,) if isinstance(chosen, str) else tuple(dict.fromkeys(chosen))
        if not self.shaping.fitting or set(takes).isdisjoint(_ARITHMETIC):
            return takes
        at = values.at(links)[values.known[values.at(links)]]
        if np.isnan(values.numbers[at]).sum() <= len(at) / 2:
            return takes
        if isinstance(take, dict):
            raise InputError(
                f"'{name}' in {self.raw.source} holds no numbers, so it has no mean, lowest or "
                "highest value. Take its first or last value, or its count."
            )
        return tuple(each for each in takes if each not in _ARITHMETIC) or ("last",)

    def _summaries(
        self, name: str, values: Measurements, links: Links, takes: tuple[Take, ...]
    ) -> Iterator[RawColumn]:
        long, bare = self.settings.names_from is not None, takes in (("first",), ("last",))
        stem, in_heading = split_unit(name)
        names = [self.settings.prefix + (name if bare else f"{stem}_{take}") for take in takes]
        known = self._known(values, links, names)
        unit = self._unit(name, values, known) or in_heading or values.column.unit
        source = replace(values.column, unit=unit, label="" if long else values.column.label)
        for take, own in zip(takes, names, strict=True):
            # Without a window, a gap at the first visit must not be filled from a later one.
            rows = links if take == "first" and not (long or self.bounded) else known
            made = self._taken(take, replace(source, name=own), values, rows)
            yield made if bare else replace(made, label=f"{source.label or stem}, {take}")

    def _known(self, values: Measurements, links: Links, names: Sequence[str]) -> Links:
        """The rows with a value. A code such as -99 must go now, before a mean hides it."""
        links, declared = links[values.known[values.at(links)]], self.shaping.plan.columns
        own = [declared.get(name, ColumnSettings()) for name in names]
        codes = [code for each in own for code in each.missing_codes or ()]
        numbers = self.file.values(values.column)
        if self.shaping.fitting and not any(each.missing_codes is not None for each in own):
            codes += likely_codes(numbers[values.at(links)]).clear
            for name, each in zip(names, own, strict=True) if codes else ():
                coded = each.model_copy(update={"missing_codes": tuple(codes)})
                self.shaping.settle(columns={**self.shaping.plan.columns, name: coded})
            if codes:
                self.shaping.tell(
                    "codes-before-summary",
                    f"{quoted(map(code_text, codes))} lay far from the other values behind "
                    f"{quoted(names)}, and counted as missing.",
                    "If they are real, use "
                    + setting("columns.missing_codes", [], of=names[0])
                    + ".",
                    columns=names,
                    severity="warning",
                )
        coded_texts = coded_missing(values.column.cells, numbers, codes).values()
        unusable = any_of(coded_texts, len(numbers))
        for low, high in filter(None, (values.column.plausible, *(e.plausible for e in own))):
            outside = (numbers < low) | (numbers > high)
            if count := int((outside & ~unusable)[values.at(links)].sum()):
                self.shaping.tell(
                    "impossible-values",
                    f"{counted(count, 'value')} behind {quoted(names)} lay outside the possible "
                    f"range of {low:g} to {high:g}, and counted as missing.",
                    columns=names,
                    severity="warning",
                )
            unusable |= outside
        return links[~unusable[values.at(links)]] if unusable.any() else links

    @cached_property
    def _units(self) -> RawColumn | None:
        if self.settings.units_from:
            return self.raw.column(self.settings.units_from, "units_from")
        long = self.raw.columns if self.settings.names_from else ()
        ends = ((each, level_key(each.name).replace("_", " ").split()[-1]) for each in long)
        return next((each for each, word in ends if word in _UNIT_HEADINGS), None)

    def _unit(self, name: str, values: Measurements, links: Links) -> str:
        """The one unit of a test, from the column of units or from its cells."""
        in_cells = self.file.numbers(values.column).units_beside("")
        used = pd.unique(values.at(links)) if in_cells else ()
        written = [in_cells[at] for at in used if at in in_cells]
        if self._units is not None:
            cells = self._units.cells
            known = known_texts(self._units, self.file)
            written += [cells.texts[at] for at in pd.unique(cells.rows[links.row]) if known[at]]
        units = {unit_key(unit): unit for unit in sorted(written)}
        if len(units) > 1:
            raise InputError(
                f"'{name}' in {self.raw.source} is in more than one unit ({quoted(units.values())})"
                ". Convert them to one, or give each its own name."
            )
        return next(iter(units.values()), "")

    def _taken(
        self, take: Take, column: RawColumn, values: Measurements, links: Links
    ) -> RawColumn:
        if take in ("first", "last"):
            return column.take(links.pick(last=take == "last"))
        if take == "count":
            unknown = np.isnat(self._times[1]) if self.bounded else None
            return RawColumn(column.name, pa.array(links.counts, mask=unknown))
        numbers = pd.Series(values.numbers[values.at(links)], index=links.row)
        if unreadable := int(numbers.isna().sum()):
            self.shaping.tell(
                "unreadable-values",
                f"'{column.name}' leaves out {counted(unreadable, 'value')} that could not be "
                "read as a number.",
                columns=[column.name],
                severity="warning",
            )
        grouped = numbers.dropna().groupby(links.patient[numbers.notna()])
        if take == "mean":
            means = pa.array(grouped.mean().reindex(range(links.size)).round(10), from_pandas=True)
            return RawColumn(column.name, means, unit=column.unit, stored_numbers=True)
        rows = grouped.idxmin() if take == "lowest" else grouped.idxmax()
        return column.take(rows.reindex(range(links.size), fill_value=-1).to_numpy(dtype=int))

    def _say_what_was_taken(
        self, columns: Sequence[RawColumn], taken: dict[str, Takes], *, repeated: bool
    ) -> None:
        settings, index = self.settings, self.shaping.plan.index_date
        if not columns:
            return
        by_take = defaultdict(list)
        for name, takes in taken.items():
            by_take[takes if isinstance(takes, str) else " and ".join(takes)].append(name)
        what = "; ".join(f"the {takes} of {quoted(names)}" for takes, names in by_take.items())
        later = (settings.days_after or 0) > 0 or (repeated and not self.bounded)
        later &= self.shaping.purpose != "predict"
        if self.bounded:
            start = settings.days_before
            since = "at any time up" if start is None else f"from {start:g} days before"
            end = settings.days_after or 0
            until = f"{abs(end):g} days {'after' if end > 0 else 'before'} " if end else ""
            when = f"{since} to {until}'{index}'"
        else:
            when = (
                f"in the order of '{settings.date}'" if settings.date else "in the order of entry"
            )
            when += ", with no index date" if repeated else ""
        self.shaping.tell(
            "rows-summarised",
            f"From {self._title}, each patient has {what}, {when}.",
            "Values from after the moment of prediction flatter a model. Check that there are "
            "none, or bound them with " + setting("index_date") + "." if later else "",
            columns=[column.name for column in columns],
            severity="warning" if later else "note",
        )  # fmt: skip
