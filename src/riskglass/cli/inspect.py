"""riskglass inspect: what was understood of a file."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from riskglass.cli import options
from riskglass.cli.options import reads_a_table, shapes_tables
from riskglass.cli.terminal import console, errors, for_terminal, show_findings

if TYPE_CHECKING:
    from rich.table import Table

    from riskglass.spec.data import Reading
    from riskglass.study.inspect import Inspection

_USE_STYLES = {"outcome": "bold", "predictor": "", "left out": "yellow"}


@reads_a_table
@shapes_tables
def inspect(
    data: Annotated[Path, typer.Argument(help="A patient table, or a study.toml.")],
    outcome: options.Outcome = None,
    event: options.Event = None,
    follow_up: options.FollowUp = None,
    horizon: options.Horizon = None,
    competing: options.Competing = None,
    censored: options.Censored = None,
    follow_up_unit: options.FollowUpUnit = None,
    id: options.Identifier = None,
    predictors: options.Predictors = None,
    exclude: options.Exclude = None,
    ordinary: options.Ordinary = None,
    sampling: options.Sampling = None,
    weight: options.Weight = None,
    strata: options.Strata = None,
    psu: options.Psu = None,
    prevalence: options.Prevalence = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="STUDY.toml", help="Write a commented study file to edit and fit."),
    ] = None,
    overwrite: options.Overwrite = False,
    as_json: options.AsJson = False,
    *,
    reading: "Reading",
    shape: dict[str, Any],
) -> None:
    """Show how a table is read, and what a fit would use, change or leave out.

    Nothing is fitted. Name the outcome to have each column checked for giving it away.
    """
    from riskglass.spec.file import is_study_file
    from riskglass.study import inspect as inspection

    found = inspection.inspect(
        data,
        outcome=outcome,
        event=event,
        follow_up=options.names_in(follow_up),
        horizon=options.names_in(horizon),
        competing=options.names_in(competing),
        censored=options.names_in(censored),
        follow_up_unit=follow_up_unit,
        id=id,
        predictors=options.names_in(predictors),
        exclude=options.names_in(exclude),
        ordinary=options.names_in(ordinary),
        sampling=sampling,
        weight=weight,
        strata=strata,
        psu=psu,
        prevalence=prevalence,
        out=out,
        overwrite=overwrite,
        reading=reading,
        **shape,
    )
    if as_json:
        typer.echo(found.model_dump_json(indent=2).encode())
    else:
        _show(found)
    if out is not None:
        advice = f"Wrote {out}. Edit it, then run: riskglass fit {out} --out results"
        (errors if as_json else console).print(advice, soft_wrap=True)
    elif not as_json and not is_study_file(data):
        console.print("No file was written. Add --out study.toml for settings that you can edit.")


def _show(found: "Inspection") -> None:
    for sentence in found.summary:
        console.print(_printable(sentence))
    console.print(_columns(found))
    for change in found.changes:
        console.print(_printable(change))
    if found.changes:
        console.print()
    show_findings(found.findings)
    if found.findings:
        console.print()
    for line in "\n".join(map(for_terminal, found.asked)).splitlines():
        console.print(_printable(line), soft_wrap=True)


def _columns(found: "Inspection") -> "Table":
    from rich import box
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for heading in ("Column", "Kind", "Values", "Missing", "Use"):
        table.add_column(
            heading, overflow="fold", justify="right" if heading == "Missing" else "left"
        )
    for column in found.columns:
        cells = (
            f"{column.name}: {column.label}" if column.label else column.name,
            f"{column.kind} ({column.role})" if column.role else column.kind,
            column.values,
            f"{column.missing:,}",
            f"{column.use}: {column.reason}" if column.reason else column.use,
        )
        table.add_row(*(Text(_printable(cell)) for cell in cells), style=_USE_STYLES[column.use])
    return table


def _printable(text: str) -> str:
    """A file's own text, without the control characters that a terminal would obey."""
    return "".join(letter if letter.isprintable() else " " for letter in text)
