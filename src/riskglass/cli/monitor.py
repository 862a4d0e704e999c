"""riskglass monitor."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from riskglass.cli import options
from riskglass.cli.options import reads_a_table
from riskglass.cli.terminal import console, show_findings
from riskglass.core.files import refuse_to_replace

if TYPE_CHECKING:
    from riskglass.spec.data import Reading

DRIFT_STATUS = 3

FalseAlarm = Annotated[
    float, typer.Option(metavar="CHANCE", help="The chance of any alarm if nothing has changed.")
]


@reads_a_table
def monitor(
    model: Annotated[Path, typer.Argument(help="A model file, its run folder, or a registry.")],
    data: Annotated[Path, typer.Argument(help="Recent patients, with or without outcomes.")],
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="A folder to write a short report to.")
    ] = None,
    join: options.Join = None,
    mapped: options.Map = None,
    outcome: options.OutcomeColumn = None,
    event: options.EventLevel = None,
    id: options.Identifier = None,
    weight: options.Weight = None,
    strata: options.Strata = None,
    psu: options.Psu = None,
    false_alarm: FalseAlarm = 0.01,
    overwrite: options.Overwrite = False,
    trust: options.Trust = False,
    *,
    reading: "Reading",
) -> None:
    """Test new patients for drift. Exits with 0 if all is quiet, and 3 if there is drift.

    Example: riskglass monitor results march.csv --out checks/march
    """
    from riskglass.study import monitor as monitoring
    from riskglass.study.model import load
    from riskglass.study.upkeep.registry import Registry, is_registry

    if out is not None:
        refuse_to_replace([model], out)
    loaded = Registry(model).load(trust=trust) if is_registry(model) else load(model, trust=trust)
    found = monitoring.monitor(
        loaded, options.with_joins(data, join), out=out, map=options.mapping_in(mapped),
        outcome=outcome, event=event, id=id, weight=weight, strata=strata, psu=psu,
        false_alarm=false_alarm, reading=reading, overwrite=overwrite,
    )  # fmt: skip
    show_findings(found.findings)
    console.print(f"\n{found.results.headline}", style="bold")
    if out is not None:
        console.print(f"Open {out / 'report.html'}", soft_wrap=True)
    raise typer.Exit(DRIFT_STATUS if found.drifted else 0)
