"""riskglass import."""

from pathlib import Path
from typing import Annotated

import typer

from riskglass.cli import options
from riskglass.cli.terminal import console, show_findings


def import_equation(
    equation: Annotated[
        Path, typer.Argument(help="The equation, as a .toml file, or a name such as framingham.")
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder to write the model to.")],
    overwrite: options.Overwrite = False,
) -> None:
    """Turn a published equation into a model file and a calculator.

    The folder then works with predict, explain, validate and serve.
    """
    from riskglass.study import importing

    model = importing.import_equation(equation, out=out, overwrite=overwrite)
    show_findings(model.card.findings)
    console.print(
        f"Wrote a model of {model.risk_model.kind.risk_name()} and its calculator to {out}. "
        f"It reads the columns {', '.join(model.predictors)}.",
        soft_wrap=True,
    )
    console.print(f"Next: riskglass validate {out} PATIENTS --out validation", soft_wrap=True)
