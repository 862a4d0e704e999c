"""A file of patients in, a file of risks out, a batch of rows at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from riskglass.core.errors import InputError
from riskglass.core.files import refuse_to_replace, staged
from riskglass.core.findings import Finding
from riskglass.core.messages import setting
from riskglass.core.progress import Progress, silent
from riskglass.read.parquet import parquet_writer
from riskglass.read.sources import Source
from riskglass.read.spreadsheet import csv_writer
from riskglass.spec.data import Map, Reading
from riskglass.study.model import Model

FIRST_ROWS = 100
_WRITERS = {".csv": csv_writer, ".txt": csv_writer, "": csv_writer, ".parquet": parquet_writer}


@dataclass(frozen=True)
class PredictionCounts:
    """How many rows were scored, flagged, and at or above the threshold; and the first of them.

    `identifiers` are the columns that were found to name the patients.
    """

    rows: int
    flagged: int
    positive: int
    first_rows: pd.DataFrame
    findings: tuple[Finding, ...]
    identifiers: tuple[str, ...]


def write_predictions(
    model: Model,
    data: Source,
    out: Path,
    *,
    overwrite: bool,
    reading: Reading,
    keep: Sequence[str] = (),
    map: Map = None,
    progress: Progress = silent,
) -> PredictionCounts:
    """Write `Model.predict`'s table as CSV or Parquet, by the name of `out`."""
    refuse_to_replace([data], out)
    if (writer := _WRITERS.get(out.suffix.casefold())) is None:
        raise InputError(
            "Predictions are written as CSV or Parquet. Give "
            + setting("out")
            + f" a name like {out.stem}.csv or {out.stem}.parquet."
        )
    rows = flagged = positive = 0
    first: list[pd.DataFrame] = []
    with staged(out, overwrite=overwrite) as draft, writer(draft) as write:
        patients = model.stream(data, keep=keep, map=map, reading=reading, progress=progress)
        for table in model.predictions(patients):
            write(table)
            if rows < FIRST_ROWS:
                first.append(table.head(FIRST_ROWS - rows).copy())
            rows += len(table)
            flagged += int((table["flags"] != "").sum())
            if model.risk_model.threshold:
                positive += int((table["at_or_above_threshold"] == "yes").sum())
            if len(table) < len(patients):
                progress("Scoring the patients", rows, len(patients))
    findings = (*model.cautions, *patients.findings)
    shown = pd.concat(first, ignore_index=True)
    return PredictionCounts(rows, flagged, positive, shown, findings, tuple(patients.identifiers))
