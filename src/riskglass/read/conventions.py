"""How a file writes its numbers and dates. One column can settle what another leaves open."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property

from riskglass.core.records import Floats
from riskglass.core.settings.reading import Reading
from riskglass.read.cells import RawColumn, RawTable
from riskglass.read.dates import Dates, Moments, scan_dates
from riskglass.read.numbers import Numbers, scan_numbers


@dataclass(frozen=True)
class Conventions:
    """A file's columns as numbers and dates, each scanned once."""

    raw: RawTable
    reading: Reading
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

    @cached_property
    def marks(self) -> Counter[str]:
        """The decimal marks in use, counted over the columns that are mostly numbers."""
        scans = (self.numbers(column) for column in self.raw.columns if not column.stored_numbers)
        return sum((scan.marks() for scan in scans if scan.found.mean() > 0.5), Counter())

    def values(self, column: RawColumn) -> Floats:
        """The value of each of a column's distinct texts; NaN if it has none or could have two."""
        numbers = self.numbers(column)
        if column.stored_numbers:
            # Only what was typed as text can be ambiguous, and the setting is about that.
            values = numbers.values(declared=None, elsewhere=Counter())
            if self.reading.decimal:
                settled = numbers.values(declared=self.reading.decimal, elsewhere=Counter())
                values[numbers.ambiguous] = settled[numbers.ambiguous]
            return values
        marks = self.marks if numbers.ambiguous.any() else Counter()
        separator = self.raw.form.get("separator")
        # With nothing else to go by, 1.234 is a fraction, except where semicolons suggest
        # a country that writes thousands so. One stray comma is too little to say otherwise.
        if not marks["."] and marks[","] < 3 and separator != ";":
            marks = Counter({".": 2, ",": 1})
        return numbers.values(declared=self.reading.decimal, elsewhere=marks)

    def moments(self, column: RawColumn, *, compact: bool) -> Moments | None:
        """The date of each distinct text, or None if the order of day and month is unknown."""
        dates = scan_dates(column.cells, compact=True) if compact else self.dates(column)
        return dates.values(declared=self.reading.day_first, elsewhere=self._date_orders)

    @cached_property
    def _date_orders(self) -> set[bool]:
        typed = (column for column in self.raw.columns if not column.stored_numbers)
        return {order for column in typed for order in self.dates(column).orders()}
