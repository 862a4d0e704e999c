"""Options that several commands share, with those for reading a file."""

import csv
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from riskglass.core.errors import InputError

Outcome = Annotated[str | None, typer.Option(metavar="COL", help="The column to predict.")]
Event = Annotated[
    str | None,
    typer.Option(
        metavar="LEVEL",
        help="The outcome's value whose risk is wanted. Not needed for yes/no, 1/0 or true/false.",
    ),
]
Identifier = Annotated[
    str | None, typer.Option(metavar="COL", help="The patient ID. A patient's rows stay together.")
]
Predictors = Annotated[
    list[str] | None,
    typer.Option(metavar="A,B", help="Use exactly these columns. By default, all that are safe."),
]
Exclude = Annotated[list[str] | None, typer.Option(metavar="A,B", help="Leave these columns out.")]
Ordinary = Annotated[
    list[str] | None,
    typer.Option(metavar="A,B", help="Predictors that only look like follow-up or a weight."),
]
Sampling = Annotated[
    str | None,
    typer.Option(metavar="cohort|case-control", help="How the patients were chosen."),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON and nothing else.")]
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
Scheduler = Annotated[
    str | None,
    typer.Option(
        metavar="ADDRESS", help="Run on this Dask cluster. Patients' values travel to its workers."
    ),
]

# For a table whose names, units or codes are not the model's.
Map = Annotated[
    list[str] | None,
    typer.Option(
        "--map",
        metavar="NAME=COLUMN[:HOW]",
        help="This table's column for one of the model's. With a unit: waist=WC:in. With a "
        "factor: crp=CRP:*10. With codes: sex=S:1=male,2=female,9=missing. May be repeated.",
    ),
]
OutcomeColumn = Annotated[
    str | None, typer.Option(metavar="COL", help="The outcome, if it has another name here.")
]
EventLevel = Annotated[
    str | None,
    typer.Option(metavar="LEVEL", help="This table's value for the model's event, if it differs."),
]


def in_panel(panel: str, metavar: str | None, help: str, **limits: Any) -> Any:
    """An option that --help shows under a heading."""
    return typer.Option(metavar=metavar, help=help, rich_help_panel=panel, **limits)


def names_in(given: list[str] | None) -> list[str] | None:
    """Names from a repeatable A,B option. One with a comma in it goes in double quotes."""
    if not given:
        return None
    parts = csv.reader(given, skipinitialspace=True)
    return [name.strip() for names in parts for name in names if name.strip()]


def mapping_in(given: list[str] | None, *, key: Callable[[str], str] = str) -> dict[str, str]:
    """The pairs of a repeatable --map option. Names with the same `key` are one name."""
    mapped: dict[str, str] = {}
    for item in given or ():
        name, _, column = (part.strip() for part in item.partition("="))
        if not name or not column:
            raise InputError(
                f"Could not read --map {item}. Write it as NAME=COLUMN or NAME=COLUMN:UNIT, such "
                "as waist=WC:in."
            )
        if key(name) in mapped:
            raise InputError(f"--map gives {name} twice. Give each name once.")
        mapped[key(name)] = column
    return mapped


# Setting -> its type, how its value is shown, and its help.
_OPTIONS: dict[str, tuple[type, str, str]] = {
    "sheet": (str, "NAME", "The sheet of a workbook."),
    "encoding": (str, "NAME", "The text encoding, such as utf-8, cp1252 or cp949."),
    "separator": (str, "MARK", "What parts the columns: comma, semicolon, tab, pipe or space."),
    "decimal": (str, "MARK", "The decimal mark: point (1.5) or comma (1,5)."),
    "header_line": (int, "N", "The line with the column names."),
    "day_first": (bool, "", "Whether 03/04/2020 is in April or in March."),
}
# Marks that a shell would swallow can be given by name.
_MARKS = {
    "comma": ",", "semicolon": ";", "tab": "\t", "\\t": "\t", "pipe": "|", "space": " ",
    "point": ".", "dot": ".", "period": ".",
}  # fmt: skip


def reads_a_table(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command these options in place of its `reading` parameter.

    Only the options that were given count as set, so the rest of a study.toml stands.
    """

    def with_options(**given: Any) -> None:
        from riskglass.spec.data import Reading
        from riskglass.spec.section import validated

        chosen = {name: value for name in _OPTIONS if (value := given.pop(name)) is not None}
        for name in chosen.keys() & {"separator", "decimal"}:
            chosen[name] = _MARKS.get(chosen[name].casefold(), chosen[name])
        command(**given, reading=validated(Reading, chosen))

    own = [
        each for each in inspect.signature(command).parameters.values() if each.name != "reading"
    ]
    parameters = [*own, *map(_parameter, _OPTIONS)]
    with_options.__name__, with_options.__doc__ = command.__name__, command.__doc__
    with_options.__annotations__ = {each.name: each.annotation for each in parameters}
    with_options.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    return with_options


def _parameter(name: str) -> inspect.Parameter:
    kind, metavar, help = _OPTIONS[name]
    option = typer.Option(
        "--day-first/--month-first" if kind is bool else f"--{name.replace('_', '-')}",
        metavar=metavar or None,
        help=help,
        show_default=False,
        rich_help_panel="Reading the file (worked out unless given)",
    )
    return inspect.Parameter(
        name,
        inspect.Parameter.KEYWORD_ONLY,
        default=None,
        annotation=Annotated[kind | None, option],
    )
