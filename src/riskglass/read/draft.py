"""A column on its way to being typed, and the account of what was done to it."""

from dataclasses import dataclass, field
from functools import cached_property

from riskglass.core.errors import InputError
from riskglass.core.findings import Severity, column_finding
from riskglass.core.messages import setting
from riskglass.core.records import Flags
from riskglass.core.table import LedgerEntry
from riskglass.core.wording import counted
from riskglass.read.cells import Note, RawColumn
from riskglass.read.conventions import Conventions
from riskglass.read.levels import level_key
from riskglass.read.missing import any_of, code_text, coded_missing, spelt_missing
from riskglass.spec.data import ColumnSettings

UNREADABLE = "Unreadable value read as missing"
FEW_VALUES = 10


@dataclass
class Draft:
    """A column being typed. Arrays have one entry for each distinct text.

    `spelt` texts say n/a, `coded` ones are missing codes, and the rest are `present`.
    """

    column: RawColumn
    file: Conventions
    settings: ColumnSettings
    notes: list[Note] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.cells = self.column.cells
        self.numbers = self.file.numbers(self.column)
        self.values = self.file.values(self.column)
        self.codes = (*self.column.missing_codes, *(self.settings.missing_codes or ()))
        declared = (*(self.settings.levels or ()), *self.column.value_labels)
        answers = self.file.habits(self.column).answers
        self.spelt = spelt_missing(self.cells, levels=(*declared, *answers))
        self.coded = coded_missing(self.cells, self.values, self.codes)
        for position, label in self.labels.items():
            for code in self.settings.missing_codes or ():
                self.coded[code][position] |= level_key(label) == level_key(code_text(code))
        self.present = ~any_of([self.spelt, *self.coded.values()], len(self.spelt))

    @cached_property
    def labels(self) -> dict[int, str]:
        """The value label of each text that has one."""
        known = self.column.value_labels
        texts = self.cells.texts if known else []
        return {at: known[text] for at, text in enumerate(texts) if text in known}

    def rows(self, chosen: Flags) -> int:
        return int(self.cells.counts[chosen].sum())

    def changed(self, chosen: Flags, reason: str) -> int:
        lines = self.file.raw.lines_of(self.column, chosen)
        if lines:
            self.notes.append(LedgerEntry("cells-changed", reason, self.column.name, lines))
        return len(lines)

    def tell(self, code: str, severity: Severity, message: str, remedy: str = "") -> None:
        name = self.column.name
        self.notes.append(
            column_finding(code, [name], f"'{name}' {message}", remedy, severity=severity)
        )

    def refuse(self, chosen: Flags, problem: str) -> InputError:
        return InputError(f"{self.file.raw.locate(self.column, chosen)} " + problem)

    def unreadable(self, strays: Flags, wanted: str) -> None:
        if self.rows(strays) > self.rows(self.present) / 2:
            raise self.refuse(
                strays,
                f"is not {wanted}, nor is most of the column. Correct the column's kind or "
                + setting("reading")
                + ", or list such values with "
                + setting("columns.missing_codes", of=self.column.name)
                + ".",
            )
        if count := self.changed(strays, UNREADABLE):
            self.tell(
                "unreadable-values",
                "warning",
                f"has {counted(count, 'value')} that could not be read as {wanted} and became "
                "missing.",
                "Correct them in the file (the ledger has the lines), or list them with "
                + setting("columns.missing_codes", of=self.column.name)
                + ".",
            )
