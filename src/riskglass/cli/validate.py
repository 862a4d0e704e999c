"""riskglass validate."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from riskglass.cli import options
from riskglass.cli.fit import show_run
from riskglass.cli.options import reads_a_table
from riskglass.cli.terminal import console, progress_bars
from riskglass.core.errors import InputError
from riskglass.core.files import refuse_to_replace

if TYPE_CHECKING:
    from riskglass.spec.data import Reading

_SCORE = "A score with no model (give the table alone)"


class UpdateChoice(StrEnum):
    intercept = "intercept"
    slope = "slope"


@reads_a_table
def validate(
    model: options.ModelFile,
    data: Annotated[
        Path | None, typer.Argument(help="Other patients, with their outcomes.", show_default=False)
    ] = None,
    *,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder to write the report to.")],
    score: Annotated[
        str | None,
        options.in_panel(
            _SCORE, "COL", "A column of risks or points. Say which: COL:%, :probability, :points."
        ),
    ] = None,
    threshold: Annotated[
        float | None,
        options.in_panel(_SCORE, "VALUE", "The score's cut-off, on its own scale. Else its mean."),
    ] = None,
    follow_up: options.FollowUp = None,
    horizon: options.Horizon = None,
    competing: options.Competing = None,
    censored: options.Censored = None,
    follow_up_unit: options.FollowUpUnit = None,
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
    reading: "Reading",
) -> None:
    """Test a saved model on another cohort, and recalibrate it if asked. Or test a score.

    Example: riskglass validate results other_hospital.csv --out validation --update intercept

    Example: riskglass validate patients.csv --score news2 --outcome died --out validation
    """
    from riskglass.model.saved import MODEL_FILE
    from riskglass.study import validate as validation
    from riskglass.study.model import load
    from riskglass.study.score import validate_score

    of_score: dict[str, Any] = {
        "threshold": threshold,
        "follow_up": options.names_in(follow_up),
        "horizon": options.names_in(horizon),
        "competing": options.names_in(competing),
        "censored": options.names_in(censored),
        "follow_up_unit": follow_up_unit,
    }
    shared: dict[str, Any] = {
        "out": out, "event": event, "id": id, "weight": weight, "strata": strata, "psu": psu,
        "prevalence": prevalence, "sampling": sampling, "compare": compare or (),
        "subgroups": options.names_in(subgroups) or (), "site": site, "population": population,
        "seed": seed, "reading": reading, "overwrite": overwrite,
    }  # fmt: skip
    refuse_to_replace([model], out)
    if score is not None:
        of_model = {"join": join, "map": mapped, "update": update, "trust": trust or None}
        _refuse(of_model, "is for a model. To make a model of a score, use `riskglass import`")
        if data is not None or outcome is None:
            raise InputError(
                "With --score, give one table and --outcome. To set a score against a model, use "
                "--compare."
            )
        with progress_bars() as progress:
            judged = validate_score(model, score, outcome, progress=progress, **of_score, **shared)
        show_run(judged, out)
        return
    if data is None:
        raise InputError("Give a model and a table of patients, or a table and --score COL.")
    _refuse(of_score, "is for --score. A model has its own, and --map says where its columns are")
    with progress_bars() as progress:
        found = validation.validate(
            load(model, trust=trust),
            options.with_joins(data, join),
            map=options.mapping_in(mapped),
            outcome=outcome,
            update=update.value if update else None,
            progress=progress,
            **shared,
        )
    show_run(found, out)
    if found.updated is not None:
        console.print(f"The recalibrated model is {out / MODEL_FILE}", soft_wrap=True)


def _refuse(given: dict[str, Any], why: str) -> None:
    for name in (name for name, value in given.items() if value is not None):
        raise InputError(f"--{name.replace('_', '-')} {why}.")
