"""riskglass validate."""

from collections.abc import Iterable
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from riskglass.cli import options
from riskglass.cli.fit import show_run
from riskglass.cli.reading import reads_a_table
from riskglass.cli.terminal import console, progress_bars
from riskglass.core.errors import InputError

if TYPE_CHECKING:
    from riskglass.core.settings.reading import Reading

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
Identifier = Annotated[
    str | None,
    typer.Option(metavar="COL", help="The patient ID. A patient's rows count as one cluster."),
]
Out = Annotated[Path, typer.Option(metavar="DIR", help="The folder to write the report to.")]


class Update(StrEnum):
    intercept = "intercept"
    slope = "slope"


def mapping_in(given: Iterable[str] | None) -> dict[str, str]:
    pairs = [text.partition("=") for text in given or ()]
    for name, _, column in pairs:
        if not column or sum(name.strip() == other.strip() for other, _, _ in pairs) > 1:
            raise InputError(
                f"Could not use --map for '{name}'. Give each of the model's variables once, as "
                "NAME=COLUMN, such as waist=WC or waist=WC:in."
            )
    return {name.strip(): column.strip() for name, _, column in pairs}


@reads_a_table
def validate(
    model: options.ModelFile,
    data: Annotated[Path, typer.Argument(help="Other patients, with their outcomes.")],
    out: Out,
    mapped: Map = None,
    outcome: OutcomeColumn = None,
    event: EventLevel = None,
    id: Identifier = None,
    update: Annotated[
        Update | None,
        typer.Option(help="Also save a model recalibrated to this cohort: slope refits both."),
    ] = None,
    compare: Annotated[
        list[str] | None,
        typer.Option(
            metavar="COL",
            help="A column with an existing score. From 0 to 1 it is a risk, otherwise points; "
            "say COL:% or COL:points where that is wrong. May be repeated.",
        ),
    ] = None,
    subgroups: Annotated[
        list[str] | None,
        typer.Option(metavar="A,B", help="Report by these columns, as well as sex and age."),
    ] = None,
    site: Annotated[str | None, typer.Option(metavar="COL", help="Report by centre.")] = None,
    population: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Who these patients are, in a few words.")
    ] = None,
    seed: Annotated[int, typer.Option(min=0, metavar="N", help="For folds and bands.")] = 0,
    overwrite: options.Overwrite = False,
    trust: options.Trust = False,
    *,
    reading: "Reading",
) -> None:
    """Test a saved model on another cohort, and recalibrate it if asked.

    Example: riskglass validate results other_hospital.csv --out validation --update intercept
    """
    from riskglass.study.external import validation
    from riskglass.study.model import MODEL_FILE, load

    if model.resolve().is_relative_to(out.resolve()):
        raise InputError(f"{out} holds the model that is being validated. Name another --out.")
    with progress_bars() as progress:
        found = validation.validate(
            load(model, trust=trust),
            data,
            out=out,
            map=mapping_in(mapped),
            outcome=outcome,
            event=event,
            id=id,
            update=update.value if update else None,
            compare=compare or (),
            subgroups=options.names_in(subgroups) or (),
            site=site,
            population=population,
            seed=seed,
            reading=reading,
            overwrite=overwrite,
            progress=progress,
        )
    show_run(found, out)
    if found.updated is not None:
        console.print(f"The recalibrated model is {out / MODEL_FILE}", soft_wrap=True)
