"""riskglass explain."""

import re
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from riskglass.cli import options
from riskglass.cli.options import reads_a_table
from riskglass.cli.predict import UNNAMED, Keep
from riskglass.cli.terminal import console, progress_bars, show_findings
from riskglass.core.errors import InputError

if TYPE_CHECKING:
    from riskglass.spec.data import Reading
    from riskglass.spec.explain import Grouping

_FIGURES, _WHAT_IF, _CORRELATED = "Figures", "What if", "Correlated predictors"


class Scale(StrEnum):
    risk = "risk"
    log_odds = "log-odds"


@reads_a_table
def explain(
    model: options.ModelFile,
    data: Annotated[Path, typer.Argument(help="The patients. Columns are matched by name.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder to write.")],
    background: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="Patients to compare with; every row is used. By default, the composites "
            "stored in the model.",
        ),
    ] = None,
    keep: Keep = None,
    join: options.Join = None,
    mapped: options.Map = None,
    background_map: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=COLUMN[:HOW]", help="As --map, for the background file."),
    ] = None,
    scale: Annotated[
        Scale,
        typer.Option(help="What the contributions add up to. Sentences always speak of risk."),
    ] = Scale.risk,
    level: Annotated[
        str | None,
        typer.Option("--level", metavar="LEVEL", help="Explain one level of a multiclass outcome."),
    ] = None,
    groups: Annotated[
        list[str] | None,
        options.in_panel(
            _CORRELATED,
            "auto|NAME=A,B",
            "Give one value to several predictors; repeat this for each group. auto takes the "
            "groups of study.toml, or else finds them from the correlations.",
        ),
    ] = None,
    conditional: Annotated[
        bool,
        typer.Option(
            "--conditional",
            help="Compare each patient only with likely combinations of values. This is slower.",
            rich_help_panel=_CORRELATED,
        ),
    ] = False,
    rows: Annotated[
        list[str] | None,
        options.in_panel(
            _FIGURES,
            "1,4-6",
            "The patients who get figures of their own, counted from 1. By default, those of the "
            "lowest, the middle and the highest risk.",
        ),
    ] = None,
    ids: Annotated[
        list[str] | None, options.in_panel(_FIGURES, "A,B", "The same, by their identifiers.")
    ] = None,
    figures: Annotated[
        bool, typer.Option(help="Draw the figures.", rich_help_panel=_FIGURES)
    ] = True,
    modifiable: Annotated[
        list[str] | None,
        options.in_panel(
            _WHAT_IF, "A,B", "The predictors that may change. By default, those of study.toml."
        ),
    ] = None,
    threshold: Annotated[
        float | None,
        options.in_panel(
            _WHAT_IF, "RISK", "The risk to get under, such as 0.2. By default, the model's."
        ),
    ] = None,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    overwrite: options.Overwrite = False,
    trust: options.Trust = False,
    *,
    reading: "Reading",
) -> None:
    """Show why each patient has their risk: in numbers, in sentences and in figures.

    The folder shows single patients, so keep it as you keep the patient table.
    """
    from riskglass.core.wording import counted
    from riskglass.explain.file import Request
    from riskglass.report.explanations import PRIVATE
    from riskglass.study.explain import PAGE, write_explanations
    from riskglass.study.model import load

    if background_map and not background:
        raise InputError("--background-map is only for use with --background. Leave it out.")
    request = Request(
        data=options.with_joins(data, join),
        background=background,
        scale="risk" if scale is Scale.risk else "log-odds",
        groups=_groups_in(groups or []),
        conditional=conditional,
        level=level,
        rows=_row_numbers(options.names_in(rows) or []),
        ids=options.names_in(ids) or (),
        keep=options.names_in(keep) or (),
        modifiable=options.names_in(modifiable),
        threshold=threshold,
        figures=figures,
        map=options.mapping_in(mapped),
        background_map=options.mapping_in(background_map),
        reading=reading,
        jobs=jobs,
        scheduler=scheduler,
    )
    loaded = load(model, trust=trust)
    with progress_bars() as progress:
        explained = write_explanations(loaded, request, out, overwrite=overwrite, progress=progress)
    show_findings(explained.findings)
    console.print(explained.statement)
    if not loaded.beats_chance:
        console.print("The model was not shown to do better than chance: these may explain noise.")
    count = counted(explained.totals.rows, "row")
    console.print(f"Explained {count} in {out}. Open {out / PAGE}", soft_wrap=True)
    if not (explained.identifiers or keep):
        console.print(UNNAMED)
    console.print(PRIVATE)


def _groups_in(given: list[str]) -> "Grouping":
    if given in ([], ["none"], ["auto"]):
        return "auto" if given == ["auto"] else "none"
    named: dict[str, list[str]] = {}
    for item in given:
        name, _, members = (part.strip() for part in item.partition("="))
        if not (name and members) or name in named:
            raise InputError(
                f"Could not read --groups {item}. Write auto, or give each group a name of its "
                "own, as in size=waist,bmi."
            )
        named[name] = options.names_in([members]) or []
    return named


def _row_numbers(parts: list[str]) -> list[int]:
    numbers: list[int] = []
    for part in parts:
        found = re.fullmatch(r"(\d{1,9})(?:\s*[-–]\s*(\d{1,9}))?", part)
        span = range(int(found[1]), int(found[2] or found[1]) + 1) if found else range(0)
        if not 0 < len(span) <= 10_000:
            raise InputError(f"--rows takes a few row numbers, such as 1,4-6, not '{part}'.")
        numbers += span
    return numbers
