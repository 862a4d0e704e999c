"""riskglass fit."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich.padding import Padding
from rich.text import Text

from riskglass.cli import options
from riskglass.cli.options import reads_a_table, shapes_tables
from riskglass.cli.terminal import console, progress_bars, show_findings

if TYPE_CHECKING:
    from riskglass.spec.data import Reading
    from riskglass.study.folder import Reported

_SEARCH = "The search"


class Effort(StrEnum):
    quick = "quick"
    standard = "standard"
    thorough = "thorough"


@reads_a_table
@shapes_tables
def fit(
    data: Annotated[
        Path, typer.Argument(help="A patient table (CSV, Excel, SPSS ...), or a study.toml.")
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder to write the results to.")],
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
    terms: Annotated[
        str | None,
        typer.Option(
            metavar="FORMULA",
            help='Fit this regression, with no search: "spline(age) + log(bili) + age:sex".',
        ),
    ] = None,
    added: Annotated[
        list[str] | None,
        typer.Option(metavar="A,B", help="Measure what these markers add to the other predictors."),
    ] = None,
    ordinary: options.Ordinary = None,
    sampling: options.Sampling = None,
    weight: options.Weight = None,
    strata: options.Strata = None,
    psu: options.Psu = None,
    prevalence: options.Prevalence = None,
    subgroups: Annotated[
        list[str] | None,
        typer.Option(
            metavar="A,B", help="Report performance by these columns too, beside sex and age."
        ),
    ] = None,
    overwrite: options.Overwrite = False,
    effort: Annotated[
        Effort | None,
        typer.Option(
            help="How many candidates to try. Standard unless given.", rich_help_panel=_SEARCH
        ),
    ] = None,
    learners: Annotated[
        list[str] | None,
        options.in_panel(
            _SEARCH,
            "A,B",
            "Try only these: logistic, ridge, lasso, spline, backward, cart, additive, forest, "
            "extra_trees, gradient_boosting, xgboost, lightgbm, mlp. For a time to an event, "
            "also cox, ridge_cox, spline_cox, boosted_cox. For grades, also ordinal, "
            "ridge_ordinal, spline_ordinal. With their extras: "
            "catboost, tabnet, h2o, autosklearn.",
        ),
    ] = None,
    time_budget: Annotated[
        float | None,
        typer.Option(
            metavar="SECONDS",
            help="Stop the search in time for the whole run to take this long.",
            rich_help_panel=_SEARCH,
        ),
    ] = None,
    seed: Annotated[
        int | None,
        typer.Option(
            metavar="N", help="The same seed gives the same model.", rich_help_panel=_SEARCH
        ),
    ] = None,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    *,
    reading: "Reading",
    shape: dict[str, Any],
) -> None:
    """Build a risk model, validate it, explain it and write the report.

    Example: riskglass fit patients.csv --outcome diabetes --out results
    """
    from riskglass.study import fit as fitting

    with progress_bars() as progress:
        run = fitting.fit(
            data,
            outcome,
            out=out,
            event=event,
            follow_up=options.names_in(follow_up),
            horizon=options.names_in(horizon),
            competing=options.names_in(competing),
            censored=options.names_in(censored),
            follow_up_unit=follow_up_unit,
            id=id,
            predictors=options.names_in(predictors),
            exclude=options.names_in(exclude),
            terms=terms,
            added=options.names_in(added),
            ordinary=options.names_in(ordinary),
            sampling=sampling,
            weight=weight,
            strata=strata,
            psu=psu,
            prevalence=prevalence,
            subgroups=options.names_in(subgroups),
            effort=effort.value if effort else None,
            learners=options.names_in(learners),
            time_budget=time_budget,
            seed=seed,
            jobs=jobs,
            scheduler=scheduler,
            overwrite=overwrite,
            progress=progress,
            reading=reading,
            **shape,
        )
    show_run(run, out)


def show_run(run: "Reported", out: Path) -> None:
    verdict = run.verdict
    show_findings(run.findings)
    colour = {"good": "green", "caution": "yellow", "bad": "red"}[verdict.tone]
    console.print(f"\n{verdict.headline}", style=f"bold {colour}")
    for figure in verdict.figures:
        console.print(f"  {figure.label}: {figure.value} ({figure.detail})")
    console.print()
    for answer in verdict.answers:
        console.print(Text.assemble((answer.question, "bold"), " ", answer.text))
    warned = [found.message for found in run.findings if found.severity != "note"]
    worries = [w for w in verdict.worries if not any(message.startswith(w) for message in warned)]
    if len(worries) < len(verdict.worries):
        worries.insert(0, "The warnings above.")
    for worry in worries:
        console.print(Padding(f"- {worry}", (0, 0, 0, 2), expand=False))
    console.print(f"\nOpen {out / 'report.html'}", style="bold", soft_wrap=True)
