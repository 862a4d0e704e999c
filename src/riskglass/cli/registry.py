"""The riskglass registry commands."""

import getpass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from riskglass.cli import options
from riskglass.cli.help import Commands
from riskglass.cli.monitor import DRIFT_STATUS, FalseAlarm
from riskglass.cli.options import reads_a_table
from riskglass.cli.terminal import console, for_terminal, progress_bars
from riskglass.core.errors import InputError

if TYPE_CHECKING:
    from riskglass.spec.data import Reading
    from riskglass.study.upkeep.registry import Registry
    from riskglass.study.upkeep.retraining import Retraining

Folder = Annotated[Path, typer.Argument(metavar="REGISTRY", help="The registry's folder.")]
Patients = Annotated[
    Path, typer.Argument(help="All that a challenger should learn from, new patients included.")
]
Number = Annotated[int, typer.Argument(metavar="VERSION", help="The proposed version's number.")]
By = Annotated[
    str | None, typer.Option(metavar="NAME", help="Who decides. By default, your login name.")
]
Reason = Annotated[str, typer.Option(metavar="TEXT", help="Why, for the record.")]
MinEvents = Annotated[
    int, typer.Option(metavar="N", help="Fresh patients with each outcome to judge a challenger.")
]
Promote = Annotated[
    bool, typer.Option("--promote", help="Serve a better challenger without a person's say.")
]

registry = typer.Typer(
    cls=Commands,
    no_args_is_help=True,
    help="Keep a model's versions: retrain, confirm and roll back.",
)


def _opened(folder: Path) -> "Registry":
    from riskglass.study.upkeep.registry import Registry

    return Registry(folder)


def _person(by: str | None) -> str:
    try:
        return getpass.getuser() if by is None else by
    except (KeyError, OSError) as error:
        raise InputError("Your login name is not known. Give --by your name.") from error


@registry.command()
def start(
    folder: Folder,
    model: Annotated[Path, typer.Option(metavar="PATH", help="A model file, or its run folder.")],
    trained_on: Annotated[
        list[Path] | None,
        typer.Option(metavar="TABLE", help="The model's own table, if study.toml cannot find it."),
    ] = None,
    by: By = None,
    trust: options.Trust = False,
) -> None:
    """Make a registry that serves MODEL as version 1."""
    from riskglass.study.upkeep.starting import start_registry

    made = start_registry(folder, model, trained_on=trained_on or (), by=_person(by), trust=trust)
    console.print(f"{folder} serves version {made.current().number}.", soft_wrap=True)
    if not made.trained_on(1):
        console.print(
            "It cannot retrain yet, since it cannot recognise the model's own patients. Run this "
            "again with --trained-on TABLE. That table may need a patient ID."
        )


@registry.command("list")
def history(folder: Folder) -> None:
    """Show the versions, every decision, and the latest checks."""
    opened = _opened(folder)
    for version in opened.versions():
        console.print(
            f"Version {version.number}: {version.status}, {version.folder}", soft_wrap=True
        )
    console.print("\nDecisions", style="bold")
    for each in opened.decisions():
        said = f"version {each.version} {each.action} ({each.person}). {each.reason}"
        console.print(f"{each.at:%Y-%m-%d %H:%M} UTC: {said}")
    if checks := opened.checks()[-5:]:
        console.print("\nLatest checks", style="bold")
    for check in checks:
        console.print(f"{check.at:%Y-%m-%d %H:%M} UTC: version {check.version}. {check.summary}")


def _show(folder: Path, found: "Retraining") -> None:
    opened = _opened(folder)
    if found.status != "refused":
        console.print(for_terminal(found.message))
    if proposal := opened.proposal():
        report = opened.version(proposal.version).folder / "report.html"
        console.print(f"Version {proposal.version} is proposed. Read {report}", soft_wrap=True)
        console.print(
            f"Then: riskglass registry confirm {folder} {proposal.version}", soft_wrap=True
        )


@registry.command()
@reads_a_table
def retrain(
    folder: Folder,
    data: Patients,
    mapped: options.Map = None,
    min_events: MinEvents = 50,
    promote: Promote = False,
    jobs: options.Jobs = None,
    trust: options.Trust = False,
    *,
    reading: "Reading",
) -> None:
    """Refit with the stored settings, and propose the result if fresh patients show it better."""
    from riskglass.study.upkeep import retraining

    with progress_bars() as progress:
        found = retraining.retrain(
            folder, data, min_events=min_events, promote=promote, reading=reading, jobs=jobs,
            trust=trust, progress=progress, map=options.mapping_in(mapped),
        )  # fmt: skip
    _show(folder, found)


@registry.command()
@reads_a_table
def tend(
    folder: Folder,
    data: Patients,
    mapped: options.Map = None,
    false_alarm: FalseAlarm = 0.01,
    min_events: MinEvents = 50,
    promote: Promote = False,
    as_json: options.AsJson = False,
    jobs: options.Jobs = None,
    trust: options.Trust = False,
    *,
    reading: "Reading",
) -> None:
    """For a schedule: monitor, then retrain. Safe to repeat. Exits with 3 if there is drift."""
    from riskglass.study.upkeep.tending import keep_up

    found = keep_up(
        folder, data, false_alarm=false_alarm, min_events=min_events, promote=promote,
        reading=reading, jobs=jobs, trust=trust, map=options.mapping_in(mapped),
    )  # fmt: skip
    refused = found.retraining.status == "refused"
    if as_json:
        typer.echo(found.model_dump_json())
    else:
        said = "There are too few new patients to monitor."
        if found.check:
            said = f"{found.check.summary} See {found.check.folder / 'report.html'}"
        console.print(said, soft_wrap=True)
        _show(folder, found.retraining)
        if refused and found.drifted:
            console.print(f"Not retrained. {for_terminal(found.retraining.message)}")
    if refused and not found.drifted:
        raise InputError(found.retraining.message)
    raise typer.Exit(DRIFT_STATUS if found.drifted else 0)


@registry.command()
def confirm(folder: Folder, version: Number, by: By = None, reason: Reason = "") -> None:
    """Serve the proposed version."""
    _opened(folder).confirm(version, by=_person(by), reason=reason)
    console.print(f"Version {version} is now served.")


@registry.command()
def decline(folder: Folder, version: Number, by: By = None, reason: Reason = "") -> None:
    """Turn the proposed version down."""
    decision = _opened(folder).decline(version, by=_person(by), reason=reason)
    console.print(f"Version {version} was declined. Version {decision.previous} is still served.")


@registry.command()
def rollback(
    folder: Folder,
    to: Annotated[
        int | None, typer.Option(metavar="VERSION", help="By default, the one that was replaced.")
    ] = None,
    by: By = None,
    reason: Reason = "",
) -> None:
    """Serve an earlier version again."""
    decision = _opened(folder).rollback(to, by=_person(by), reason=reason)
    console.print(f"Version {decision.version} is served again, in place of {decision.previous}.")
