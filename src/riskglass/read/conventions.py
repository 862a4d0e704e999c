"""How a file writes its numbers and dates. One column can settle what another leaves open."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from riskglass.core.records import Floats
from riskglass.read.cells import RawColumn, RawTable
from riskglass.read.dates import Dates, Moments, scan_dates
from riskglass.read.missing import NO_NUMBER, opposites, spelt_missing
from riskglass.read.numbers import Numbers, scan_numbers
from riskglass.spec.data import Reading


@dataclass(frozen=True)
class ColumnFormat:
    """All that one cell's value can depend on in the rest of a column. Batches' habits add up.

    `marks` counts the rows that prove each decimal mark. `lead` is the rows of numbers less the
    rows of words. `answers` look like n/a, and here are not. `ambiguous` rows are like 1.234.
    """

    marks: Counter[str] = field(default_factory=Counter)
    lead: int = 0
    answers: frozenset[str] = frozenset()
    ambiguous: int = 0

    def __add__(self, other: "ColumnFormat") -> "ColumnFormat":
        marks, lead = self.marks + other.marks, self.lead + other.lead
        return ColumnFormat(
            marks, lead, self.answers | other.answers, self.ambiguous + other.ambiguous
        )


@dataclass(frozen=True)
class Conventions:
    """A file's columns as numbers and dates, each scanned once.

    If `raw` is only a batch, `surveyed` has the habits of each column of the whole file.
    """

    raw: RawTable
    reading: Reading
    surveyed: Mapping[str, ColumnFormat] = field(default_factory=dict)
    _habits: dict[str, ColumnFormat] = field(default_factory=dict)
    _numbers: dict[str, Numbers] = field(default_factory=dict)
    _dates: dict[str, Dates] = field(default_factory=dict)

    def numbers(self, column: RawColumn) -> Numbers:
        if column.name not in self._numbers:
            self._numbers[column.name] = scan_numbers(column)
        return self._numbers[column.name]

    def dates(self, column: RawColumn) -> Dates:
        if column.name not in self._dates:
            self._dates[column.name] = scan_dates(column.cells)
        return self._dates[column.name]

    def habits(self, column: RawColumn) -> ColumnFormat:
        if column.name in self.surveyed:
            return self.surveyed[column.name]
        if column.name not in self._habits:
            self._habits[column.name] = (
                self._habits_of(column) if column.textual else ColumnFormat()
            )
        return self._habits[column.name]

    def _habits_of(self, column: RawColumn) -> ColumnFormat:
        cells, numbers = column.cells, self.numbers(column)
        words = ~(numbers.found | spelt_missing(cells) | cells.saying(NO_NUMBER))
        lead = int(cells.counts @ numbers.found - cells.counts @ words)
        # Numbers that were stored as such say nothing of how the file's author types.
        lead = 0 if column.stored_numbers else lead
        ambiguous = int(cells.counts @ numbers.ambiguous)
        return ColumnFormat(
            numbers.marks(cells.counts), lead, frozenset(opposites(cells)), ambiguous
        )

    @cached_property
    def marks(self) -> Counter[str]:
        """The decimal marks in use, counted over the columns that are mostly numbers."""
        habits = self.surveyed.values() or map(self.habits, self.raw.columns)
        return sum((each.marks for each in habits if each.lead > 0), Counter())

    def values(self, column: RawColumn) -> Floats:
        """The value of each of a column's distinct texts; NaN if it has none or could have two."""
        numbers, declared = self.numbers(column), self.reading.decimal
        own = self.habits(column).marks
        if column.stored_numbers:
            # Only what was typed as text can be ambiguous, and the setting is about that.
            values = numbers.values(declared=None, own=own, elsewhere=Counter())
            if declared:
                settled = numbers.values(declared=declared, own=own, elsewhere=Counter())
                values[numbers.ambiguous] = settled[numbers.ambiguous]
            return values
        marks = self.marks if numbers.ambiguous.any() else Counter()
        separator = self.raw.form.get("separator")
        # With nothing else to go by, 1.234 is a fraction, except where semicolons suggest
        # a country that writes thousands so. Stray commas are too little to say otherwise, and
        # a long column has more of them.
        stray = max(3, self.habits(column).ambiguous / 10) if own[","] else 3
        if not own["."] and marks["."] <= marks[","] < stray and separator != ";":
            marks = Counter({".": 2, ",": 1})
        return numbers.values(declared=declared, own=own, elsewhere=marks)

    def moments(self, column: RawColumn, *, compact: bool) -> Moments | None:
        """The date of each distinct text, or None if the order of day and month is unknown."""
        dates = scan_dates(column.cells, compact=True) if compact else self.dates(column)
        return dates.values(declared=self.reading.day_first, elsewhere=self._date_orders)

    @cached_property
    def _date_orders(self) -> set[bool]:
        typed = (column for column in self.raw.columns if not column.stored_numbers)
        return {order for column in typed for order in self.dates(column).orders()}
