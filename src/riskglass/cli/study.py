"""riskglass study."""

from pathlib import Path
from typing import Annotated

import typer

from riskglass.cli import options
from riskglass.cli.fit import Effort, show_run
from riskglass.cli.terminal import console, progress_bars
from riskglass.core.errors import InputError


def study(
    name: Annotated[
        str | None, typer.Argument(help="The study. Leave it out to list them.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The folder to write the results to.")
    ] = None,
    data: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            help="A folder of NHANES tables (XPT or CSV, gzipped or not). Without it they are "
            "downloaded from CDC, once.",
        ),
    ] = None,
    more: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", help="A folder with the further tables that some variants need."
        ),
    ] = None,
    template: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="Only write the study's settings, to point at your own table."
        ),
    ] = None,
    engines: Annotated[
        bool,
        typer.Option(
            "--engines", help="Also try H2O, auto-sklearn and TabNet, where installed. Slower."
        ),
    ] = False,
    engine_seconds: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            min=30,
            help="The time for each of the three searches by H2O and by auto-sklearn.",
        ),
    ] = None,
    effort: Annotated[Effort | None, typer.Option(help="How many candidates to try.")] = None,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Run a published method on public NHANES data, with an honest validation.

    Example: riskglass study mets-riskmap --out results
    """
    from riskglass.papers import catalogue

    for_a_run = out or data or more or engines or engine_seconds or effort or jobs or scheduler
    if name is None:
        if for_a_run or template:
            raise InputError(f"Name a study: {', '.join(catalogue.studies())}.")
        return _list(catalogue.studies())
    catalogue.study_file(name)
    if template is not None:
        if for_a_run:
            raise InputError("--template fits nothing, so it takes no option but --overwrite.")
        catalogue.write_template(name, template, overwrite=overwrite)
        console.print(f"Edit {template}, then: riskglass fit {template} --out results")
        return None
    if out is None:
        raise InputError("Give --out a folder for the results, or --template a file to write.")
    if engines:
        console.print(f"Adding {', '.join(catalogue.installed_engines())}.")
    with progress_bars() as progress:
        run = catalogue.run_study(
            name,
            out=out,
            data=data,
            more=more,
            effort=effort.value if effort else None,
            engines=engines,
            engine_seconds=engine_seconds,
            jobs=jobs,
            scheduler=scheduler,
            overwrite=overwrite,
            progress=progress,
            warn=console.print,
        )
    if absent := catalogue.left_out(name, run.plan):
        console.print(absent)
    return show_run(run, out)


def _list(studies: dict[str, str]) -> None:
    width = max(map(len, studies))
    for name, title in studies.items():
        console.print(f"{name:<{width}}  {title}", soft_wrap=True)
    console.print("\nRun one with: riskglass study NAME --out results")
