"""riskglass validate."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from riskglass.cli import options
from riskglass.cli.fit import show_run
from riskglass.cli.options import reads_a_table
from riskglass.cli.terminal import console, progress_bars
from riskglass.core.files import refuse_to_replace

if TYPE_CHECKING:
    from riskglass.spec.data import Reading


class UpdateChoice(StrEnum):
    intercept = "intercept"
    slope = "slope"


@reads_a_table
def validate(
    model: options.ModelFile,
    data: Annotated[Path, typer.Argument(help="Other patients, with their outcomes.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder to write the report to.")],
    join: options.Join = None,
    mapped: options.Map = None,
    outcome: options.OutcomeColumn = None,
    event: options.EventLevel = None,
    id: options.Identifier = None,
    weight: options.Weight = None,
    strata: options.Strata = None,
    psu: options.Psu = None,
    prevalence: options.Prevalence = None,
    sampling: options.Sampling = None,
    update: Annotated[
        UpdateChoice | None,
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
    from riskglass.model.saved import MODEL_FILE
    from riskglass.study import validate as validation
    from riskglass.study.model import load

    refuse_to_replace([model], out)
    with progress_bars() as progress:
        found = validation.validate(
            load(model, trust=trust),
            options.with_joins(data, join),
            out=out,
            map=options.mapping_in(mapped),
            outcome=outcome,
            event=event,
            id=id,
            weight=weight,
            strata=strata,
            psu=psu,
            prevalence=prevalence,
            sampling=sampling,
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
