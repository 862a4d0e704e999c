"""riskglass demo."""

from pathlib import Path
from typing import Annotated

import typer

from riskglass.cli import options
from riskglass.cli.fit import show_run
from riskglass.cli.terminal import console, progress_bars


def demo(
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="The folder to write the results to.")
    ] = Path("riskglass-demo"),
    tables: Annotated[
        bool,
        typer.Option("--tables", help="Fit nothing: write the tutorials' tables to practise on."),
    ] = False,
    overwrite: options.Overwrite = False,
) -> None:
    """Do the whole job on a small real table: screening for raised HbA1c without a blood test."""
    from riskglass.study.demo import DEMO_STUDY, PRACTICE_TABLES, write_practice_tables

    if tables:
        write_practice_tables(out, overwrite=overwrite)
        console.print(f"Wrote {', '.join(PRACTICE_TABLES)} to {out}.", soft_wrap=True)
        console.print("Next, in that folder: riskglass inspect patients.csv --outcome raised_hba1c")
        return
    from riskglass.study import fit as fitting

    with progress_bars() as progress:
        run = fitting.fit(DEMO_STUDY, out=out, overwrite=overwrite, progress=progress)
    show_run(run, out)
    console.print("\nTo do it step by step: riskglass demo --tables --out practice")
    console.print("On your own table: riskglass fit DATA --outcome COLUMN --out results")
