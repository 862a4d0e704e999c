"""riskglass setup."""

from enum import StrEnum
from typing import Annotated

import typer

from riskglass.cli.terminal import console, progress_bars


class EngineChoice(StrEnum):
    autosklearn = "autosklearn"


def setup(
    engine: Annotated[EngineChoice, typer.Argument(help="The engine to install.")],
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Install it afresh even if it is there.")
    ] = False,
) -> None:
    """Install an outside engine that needs a Python of its own.

    This downloads packages with micromamba, mamba or conda. They go to .riskglass/engines in your
    home folder, or to the folder that the environment variable RISKGLASS_ENGINES names.
    """
    from riskglass.study.setup import set_up_autosklearn

    with progress_bars() as progress:
        folder = set_up_autosklearn(overwrite=overwrite, progress=progress)
    console.print(
        f"auto-sklearn is ready in {folder}. Use it with --learners {engine}.", soft_wrap=True
    )
