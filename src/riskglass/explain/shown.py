"""Which of a file's patients get figures."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from riskglass.cohort.new.patients import NO_RISK, NewPatients, scorable
from riskglass.core.errors import InputError, quoted
from riskglass.core.messages import setting
from riskglass.core.records import Ints
from riskglass.explain.words import telling_rows
from riskglass.model.saved import SavedModel

MOST_CHOSEN = 50
_SEED = 0


@dataclass(frozen=True)
class ShownPatients:
    """Rows from 0: those with figures of their own, and those in the figures of the group."""

    chosen: list[int]
    sample: Ints


def choose(
    model: SavedModel,
    patients: NewPatients,
    rows: Sequence[int],
    ids: Sequence[str],
    output: int | None,
    most: int,
) -> ShownPatients:
    """Those asked for by `rows` or `ids`, and a sample of at `most` so many.

    Rows with no risk are never shown. The first pass is also the one that checks the columns.
    """
    unknown = np.concatenate(
        [batch.start + np.flatnonzero(~scorable(batch.values)) for batch in patients]
    )
    if not (count := len(patients) - len(unknown)):
        raise InputError(f"No row of {patients.source} has a known predictor, so none has a risk.")
    drawn = np.random.default_rng(_SEED).choice(count, min(count, most), replace=False)
    # From a place among the rows with a risk to a row of the file.
    sample = np.sort(drawn + np.searchsorted(unknown - np.arange(len(unknown)), drawn, "right"))
    asked = _asked_for(patients, rows, ids)
    if empty := np.intersect1d(asked, unknown).tolist():
        raise InputError(
            f"{patients.source}, row {int(empty[0]) + 1}: {NO_RISK} Choose other rows."
        )
    return ShownPatients(asked or _telling(model, patients, sample, output), sample)


def _asked_for(patients: NewPatients, numbers: Sequence[int], ids: Sequence[str]) -> list[int]:
    if strays := [row for row in numbers if not 1 <= row <= len(patients)]:
        raise InputError(
            f"{patients.source} has no row {strays[0]}. Its patients are rows 1 to {len(patients)}."
        )
    # A kept column may be the identifier that was not recognised.
    searched = patients.identifiers or patients.carried
    if ids and not searched:
        raise InputError(
            setting("ids")
            + f" needs an ID column, and none was recognised in {patients.source}. Name it with "
            + setting("keep")
            + ", or use "
            + setting("rows")
            + "."
        )
    found: dict[str, list[int]] = {wanted: [] for wanted in ids}
    for batch in patients if found else ():
        for wanted, rows in found.items():
            matches = (batch.carried[searched] == wanted).any(axis=1)
            rows += (batch.start + np.flatnonzero(matches)).tolist()
            del rows[MOST_CHOSEN + 1 :]
    chosen = [row - 1 for row in numbers]
    for wanted, rows in found.items():
        if not rows:
            raise InputError(
                f"{patients.source}, column {quoted(searched)}: no row has '{wanted}'."
            )
        chosen += rows
    chosen = list(dict.fromkeys(chosen))
    if len(chosen) > MOST_CHOSEN:
        raise InputError(
            f"More than {MOST_CHOSEN} rows were chosen for figures, which is the limit. Every row "
            "gets its values and sentences without being chosen."
        )
    return chosen


def _telling(
    model: SavedModel, patients: NewPatients, sample: Ints, output: int | None
) -> list[int]:
    """The rows of the file's lowest and highest risk, and of the middle one in the sample."""
    rows, risks = np.empty(0, dtype=np.int64), np.empty((0, model.risk_model.outputs))
    for batch in patients:
        if not len(known := np.flatnonzero(scorable(batch.values))):
            continue
        rows = np.append(rows, batch.start + known)
        risks = np.concatenate([risks, model.risk_model.risk(batch.values[known])])
        kept = np.isin(rows, sample)
        kept[risks.argmin(axis=0)] = kept[::-1][risks[::-1].argmax(axis=0)] = True
        rows, risks = rows[kept], risks[kept]
    return [int(rows[at]) for at in telling_rows(model.schema, risks, output)]
