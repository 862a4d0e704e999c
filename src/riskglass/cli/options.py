"""Options that several commands share."""

import csv
from pathlib import Path
from typing import Annotated

import typer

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


def names_in(given: list[str] | None) -> list[str] | None:
    """Names from a repeatable A,B option. One with a comma in it goes in double quotes."""
    if not given:
        return None
    parts = csv.reader(given, skipinitialspace=True)
    return [name.strip() for names in parts for name in names if name.strip()]
