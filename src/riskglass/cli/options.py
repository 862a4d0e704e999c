"""Options that several commands share. A command takes the reading options together."""

import csv
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from riskglass.core.settings.reading import Reading

_READING = "Reading the file (worked out unless given)"

Sheet = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="The sheet of a workbook.", rich_help_panel=_READING),
]
Encoding = Annotated[
    str | None,
    typer.Option(
        metavar="NAME",
        help="The text encoding, such as utf-8, cp1252 or cp949.",
        rich_help_panel=_READING,
    ),
]
Separator = Annotated[
    str | None,
    typer.Option(
        metavar="MARK",
        help="What parts the columns: comma, semicolon, tab, pipe, space, or the mark itself.",
        rich_help_panel=_READING,
    ),
]
Decimal = Annotated[
    str | None,
    typer.Option(
        metavar="MARK",
        help="The decimal mark: point (1.5) or comma (1,5).",
        rich_help_panel=_READING,
    ),
]
HeaderLine = Annotated[
    int | None,
    typer.Option(
        min=1, metavar="N", help="The line with the column names.", rich_help_panel=_READING
    ),
]
DayFirst = Annotated[
    bool | None,
    typer.Option(
        "--day-first/--month-first",
        help="Whether 03/04/2020 is in April or in March.",
        show_default=False,
        rich_help_panel=_READING,
    ),
]
Outcome = Annotated[str | None, typer.Option(metavar="COL", help="The column to predict.")]
Event = Annotated[
    str | None,
    typer.Option(
        metavar="LEVEL",
        help="The outcome's value whose risk is wanted. Not needed for yes/no, 1/0 or true/false.",
    ),
]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace what is already at --out.")]
ModelFile = Annotated[Path, typer.Argument(help="A model.riskglass file, or its run folder.")]
Trust = Annotated[
    bool,
    typer.Option(
        "--trust", help="Open a model from H2O or auto-sklearn, which can run code as it opens."
    ),
]
Jobs = Annotated[
    int | None,
    typer.Option(min=1, metavar="N", help="Cores to use. The result does not depend on it."),
]

# Marks that a shell would swallow can be given by name.
_MARKS = {
    "comma": ",", "semicolon": ";", "tab": "\t", "\\t": "\t", "pipe": "|", "space": " ",
    "point": ".", "dot": ".", "period": ".",
}  # fmt: skip


def reading_from(
    *,
    sheet: str | None,
    encoding: str | None,
    separator: str | None,
    decimal: str | None,
    header_line: int | None = None,
    day_first: bool | None = None,
) -> "Reading":
    """The reading options as settings. Only those that were given count as set."""
    from riskglass.core.settings.reading import Reading
    from riskglass.core.settings.validation import validated

    given = {
        "sheet": sheet,
        "encoding": encoding,
        "separator": separator and _MARKS.get(separator.casefold(), separator),
        "decimal": decimal and _MARKS.get(decimal.casefold(), decimal),
        "header_line": header_line,
        "day_first": day_first,
    }
    return validated(Reading, {key: value for key, value in given.items() if value is not None})


def names_in(given: list[str] | None) -> list[str] | None:
    """Names from a repeatable A,B option. One with a comma in it goes in double quotes."""
    if not given:
        return None
    parts = csv.reader(given, skipinitialspace=True)
    return [name.strip() for names in parts for name in names if name.strip()]
