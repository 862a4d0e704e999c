"""riskglass predict."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from riskglass.cli import options
from riskglass.cli.options import reads_a_table
from riskglass.cli.terminal import console, progress_bars, show_findings

if TYPE_CHECKING:
    from riskglass.spec.data import Reading

Keep = Annotated[
    list[str] | None,
    typer.Option(
        metavar="A,B",
        help="More columns to copy into the results. Patient identifiers are always copied.",
    ),
]
UNNAMED = (
    "No column was recognised as a patient identifier, so results are matched to the table by row "
    "order. To copy a column into them, use --keep."
)


@reads_a_table
def predict(
    model: options.ModelFile,
    data: Annotated[Path, typer.Argument(help="The patients. Columns are matched by name.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The .csv or .parquet to write.")],
    keep: Keep = None,
    join: options.Join = None,
    mapped: options.Map = None,
    overwrite: options.Overwrite = False,
    trust: options.Trust = False,
    *,
    reading: "Reading",
) -> None:
    """Give each patient a risk, one row per input row.

    A row with an unseen level or a value outside the training range is scored and flagged.
    A column in another unit or coding stops the run, until --map says how to read it.
    CSV and Parquet files are read a batch at a time, so they may be larger than the memory.
    """
    from riskglass.core.wording import counted, percent
    from riskglass.study.model import load
    from riskglass.study.predict import write_predictions

    loaded = load(model, trust=trust)
    with progress_bars() as progress:
        written = write_predictions(
            loaded, options.with_joins(data, join), out, overwrite=overwrite,
            keep=options.names_in(keep) or (), map=options.mapping_in(mapped), reading=reading,
            progress=progress,
        )  # fmt: skip
    show_findings(written.findings)
    outcome, threshold = loaded.schema.outcome, loaded.risk_model.threshold
    target = (
        f"{outcome.name} = {outcome.event}" if outcome.event else f"each level of {outcome.name}"
    )
    target += loaded.risk_model.kind.phrases.by_when
    noun = "score" if loaded.card.ranking_only else "risk"
    rows, flagged = written.rows, written.flagged
    console.print(
        f"Wrote the {noun} of {target} for {counted(rows, 'row')} to {out}.", soft_wrap=True
    )
    if not (written.identifiers or keep):
        console.print(UNNAMED)
    if threshold is not None:
        at = percent(threshold.risk, 1) if noun == "risk" else f"{loaded.shown_threshold:.2f}"
        console.print(f"The threshold is {at}: {threshold.rule}.")
    if flagged:
        console.print(f"The flags column has a note on {counted(flagged, 'row')}.")
