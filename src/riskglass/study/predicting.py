"""A file of patients in, a file of risks out."""

from pathlib import Path

from riskglass.core.errors import InputError
from riskglass.core.files import refuse_to_replace, staged
from riskglass.core.settings.reading import Reading
from riskglass.read.spreadsheet import write_csv
from riskglass.study.model import Model, Predictions


def write_predictions(
    model: Model, data: Path, out: Path, *, overwrite: bool, reading: Reading
) -> Predictions:
    refuse_to_replace([data], out)
    if out.suffix.casefold() not in (".csv", ".txt", ""):
        raise InputError(f"Predictions are written as CSV. Give --out a name like {out.stem}.csv.")
    with staged(out, overwrite=overwrite) as draft:
        predictions = model.predict(data, reading=reading)
        write_csv(predictions.table, draft)
    return predictions
