"""`riskglass samplesize`: how many patients a study needs."""

from typing import TYPE_CHECKING, Annotated

import typer

from riskglass.cli import options
from riskglass.cli.options import in_panel
from riskglass.cli.terminal import console
from riskglass.core.errors import InputError

if TYPE_CHECKING:
    from riskglass.evaluation.sample_size import SampleSize

_CAUTIONS = {
    "development": "These are minima for regression: forests and boosting need more. ",
    "validation": "",
    "accuracy": "",
}
_DEVELOPING, _VALIDATING = "Developing a model", "Validating an existing model"
_TEST = "Judging a test by its sensitivity and specificity"
_TIMED = "Developing a model of time to an event, in place of --prevalence"


def _shares(typed: str) -> list[float]:
    parts = [part.strip() for part in typed.split(",")]
    try:
        return [float(part[:-1]) / 100 if part.endswith("%") else float(part) for part in parts]
    except ValueError:
        raise InputError(
            f"--prevalence is '{typed}', which is not a share. Write 0.17 or 17%."
        ) from None


def _show(size: "SampleSize") -> None:
    console.print(size.conclusion, style="bold")
    console.print("\nEnough patients to:")
    width = len(f"{size.needed:,}")
    for requirement in size.requirements:
        console.print(f"  {requirement.patients:>{width},}  {requirement.aim}")
    console.print(f"\n{size.assumptions}")
    console.print(f"{_CAUTIONS[size.purpose]}Recruit more to allow for missing outcomes.")


def samplesize(
    prevalence: Annotated[
        str | None,
        typer.Option(
            metavar="SHARE",
            help="The share of patients with the event: 0.17 or 17%. For three or more classes, "
            "the share of each: 0.6,0.3,0.1.",
        ),
    ] = None,
    auroc: Annotated[
        float | None,
        typer.Option(
            metavar="X", help="The AUROC (C statistic) that you expect, from earlier studies."
        ),
    ] = None,
    parameters: Annotated[
        int | None,
        in_panel(
            _DEVELOPING,
            "N",
            "One for each measurement that you will consider, and one for each level but the "
            "first of each category.",
        ),
    ] = None,
    nagelkerke: Annotated[
        float | None,
        in_panel(_DEVELOPING, "R2", "Nagelkerke's R², in place of --auroc. If unknown: 0.15."),
    ] = None,
    cox_snell: Annotated[
        float | None, in_panel(_DEVELOPING, "R2", "Cox-Snell R², in place of --auroc.")
    ] = None,
    rate: Annotated[
        float | None,
        in_panel(_TIMED, "X", "Events per patient and unit of time: 6.5 per 100 years is 0.065."),
    ] = None,
    mean_follow_up: Annotated[
        float | None, in_panel(_TIMED, "T", "The mean time to the event or to the last contact.")
    ] = None,
    horizon: Annotated[
        float | None, in_panel(_TIMED, "T", "The time by which the risk is wanted.")
    ] = None,
    validation: Annotated[
        bool,
        typer.Option(
            "--validation",
            help="Plan a validation. Needs --auroc.",
            rich_help_panel=_VALIDATING,
        ),
    ] = False,
    oe_width: Annotated[
        float | None,
        in_panel(_VALIDATING, "W", "Width of the interval for observed/expected events (0.2)."),
    ] = None,
    slope_width: Annotated[
        float | None,
        in_panel(_VALIDATING, "W", "Width of the interval for the calibration slope (0.2)."),
    ] = None,
    auroc_width: Annotated[
        float | None, in_panel(_VALIDATING, "W", "Width of the interval for the AUROC (0.1).")
    ] = None,
    logit_normal: Annotated[
        tuple[float, float] | None,
        in_panel(_VALIDATING, "MEAN SD", "The spread of the model's logit of risk, if published."),
    ] = None,
    risk_beta: Annotated[
        tuple[float, float] | None,
        in_panel(_VALIDATING, "A B", "Or the spread of its risks, as a beta distribution."),
    ] = None,
    sensitivity: Annotated[
        float | None, in_panel(_TEST, "X", "The sensitivity that you expect, such as 0.7.")
    ] = None,
    specificity: Annotated[
        float | None, in_panel(_TEST, "X", "The specificity that you expect.")
    ] = None,
    min_sensitivity: Annotated[
        float | None, in_panel(_TEST, "X", "The sensitivity that the test must be shown to beat.")
    ] = None,
    min_specificity: Annotated[
        float | None, in_panel(_TEST, "X", "The specificity that it must be shown to beat.")
    ] = None,
    power: Annotated[
        float | None, in_panel(_TEST, "X", "The chance of showing that (0.8).")
    ] = None,
    share_width: Annotated[
        float | None, in_panel(_TEST, "W", "With no minimum: the width of each interval (0.1).")
    ] = None,
    as_json: options.AsJson = False,
) -> None:
    """Plan a study: how many patients it takes to develop or validate a model.

    Uses Riley's criteria, or a sensitivity and a specificity.

    Example: riskglass samplesize --prevalence 17% --parameters 12
    """
    from riskglass.study.samplesize import sample_size

    size = sample_size(
        prevalence=None if prevalence is None else _shares(prevalence),
        parameters=parameters,
        auroc=auroc,
        nagelkerke=nagelkerke,
        cox_snell=cox_snell,
        validation=validation,
        oe_width=oe_width,
        slope_width=slope_width,
        auroc_width=auroc_width,
        logit_normal=logit_normal,
        risk_beta=risk_beta,
        rate=rate,
        mean_follow_up=mean_follow_up,
        horizon=horizon,
        sensitivity=sensitivity,
        specificity=specificity,
        min_sensitivity=min_sensitivity,
        min_specificity=min_specificity,
        power=power,
        share_width=share_width,
    )
    if as_json:
        typer.echo(size.model_dump_json(indent=2))
    else:
        _show(size)
