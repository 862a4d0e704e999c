"""Options that several commands share."""

import csv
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
