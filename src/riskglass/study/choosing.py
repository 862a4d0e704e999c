"""Which of a file's patients the page of `riskglass explain` shows."""

from dataclasses import dataclass

import numpy as np

from riskglass.cohort.new.patients import NO_RISK, NewPatients, scorable
from riskglass.core.errors import InputError
from riskglass.core.records import Ints
from riskglass.report.figures.catalogue import telling_rows
from riskglass.study.explained import Request
from riskglass.study.model import Model

MOST_CHOSEN = 50
MOST_IN_A_GROUP = 5000
_SEED = 0


@dataclass(frozen=True)
class ShownPatients:
    """Rows from 0: those with figures of their own, and those in the figures of the group."""

    chosen: list[int]
    sample: Ints


def choose(
    model: Model, request: Request, patients: NewPatients, output: int | None
) -> ShownPatients:
    """Rows with no risk are never shown. The first pass is also the one that checks the columns."""
    unknown = np.concatenate(
        [batch.start + np.flatnonzero(~scorable(batch.values)) for batch in patients]
    )
    if not (count := len(patients) - len(unknown)):
        raise InputError(f"No row of {request.data} has a known predictor, so none has a risk.")
    drawn = np.random.default_rng(_SEED).choice(count, min(count, MOST_IN_A_GROUP), replace=False)
    # From a place among the rows with a risk to a row of the file.
    sample = np.sort(drawn + np.searchsorted(unknown - np.arange(len(unknown)), drawn, "right"))
    asked = _asked_for(request, patients)
    if empty := np.intersect1d(asked, unknown).tolist():
        raise InputError(f"{request.data}, row {int(empty[0]) + 1}: {NO_RISK} Choose other rows.")
    return ShownPatients(asked or _telling(model, patients, sample, output), sample)


def _asked_for(request: Request, patients: NewPatients) -> list[int]:
    if strays := [row for row in request.rows if not 1 <= row <= len(patients)]:
        raise InputError(
            f"{request.data} has no row {strays[0]}. Its patients are rows 1 to {len(patients)}."
        )
    if request.ids and not patients.identifier:
        raise InputError(
            f"--ids needs the model's ID column, and {request.data} has none. Use --rows."
        )
    found: dict[str, list[int]] = {wanted: [] for wanted in request.ids}
    for batch in patients if found else ():
        for wanted, rows in found.items():
            rows += (batch.start + np.flatnonzero(batch.identifiers == wanted)).tolist()
            del rows[MOST_CHOSEN + 1 :]
    chosen = [row - 1 for row in request.rows]
    for wanted, rows in found.items():
        if not rows:
            raise InputError(
                f"{request.data}, column '{patients.identifier}': no row has '{wanted}'."
            )
        chosen += rows
    chosen = list(dict.fromkeys(chosen))
    if len(chosen) > MOST_CHOSEN:
        raise InputError(
            f"More than {MOST_CHOSEN} rows were chosen for figures, which is the limit. Every row "
            "gets its values and sentences without being chosen."
        )
    return chosen


def _telling(model: Model, patients: NewPatients, sample: Ints, output: int | None) -> list[int]:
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
