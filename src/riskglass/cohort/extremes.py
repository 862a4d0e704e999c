"""Keeping the most extreme patients' values out of a model, which is made to be shared."""

import math
from collections.abc import Sequence

import numpy as np

from riskglass.core.findings import Finding, column_finding
from riskglass.core.messages import setting
from riskglass.core.observations import count_patients, reached_by, winsorised
from riskglass.core.records import Floats, Ints
from riskglass.core.schema import SMALLEST_GROUP
from riskglass.core.table import LedgerEntry, Table
from riskglass.core.wording import counted

# The gap between the fifth patient and this one shows how long a tail is.
_TAIL = 20


def shareable_values(
    table: Table, names: Sequence[str], patient: Ints
) -> tuple[Table, Floats, dict[str, Floats]]:
    """The table with its findings, and a dataset's `values` and `outlying` for these columns."""
    columns = []
    outlying: dict[str, Floats] = {}
    for name in names:
        values = shared = table.coded(name)
        if table.variable(name).kind == "numeric":
            shared = winsorised(values, patient)
            changed = ~np.isnan(values) & (shared != values)
            if changed.any():
                lines = tuple(table.frame.index[changed].tolist())
                blanked = bool(np.isnan(shared).all())
                table = table.noting(*_notes(name, lines, blanked=blanked))
                outlying |= {} if blanked else {name: values}
        columns.append(shared)
    return table, np.column_stack(columns), outlying


def _notes(name: str, lines: tuple[int, ...], *, blanked: bool) -> tuple[Finding, LedgerEntry]:
    cells = counted(len(lines), "value")
    if blanked:
        code, reason = "few-patients-measured", "Known for under five patients, made missing"
        message = f"'{name}' is known for fewer than five patients, so its {cells} went unused."
        remedy: str = "Leave it out with " + setting("exclude") + "."
    else:
        code, reason = "winsorised", "Far outlier winsorised"
        message = (
            f"'{name}' has {cells} far beyond all others, which could be worked out from a shared "
            "model. So the model reads no value as further out than its fifth lowest or highest "
            "training patient (winsorising), in validation and for new patients alike."
        )
        remedy = "Correct any typing error in your table."
    finding = column_finding(code, [name], message, remedy, severity="note")  # fmt: skip
    return finding, LedgerEntry("cells-changed", reason, name, lines)


def rounded_range(values: Floats, patient: Ints) -> tuple[float, float] | None:
    """The range of a cohort, estimated without the values of the four patients at either end.

    An end starts at the fifth patient, goes on as far as the tail suggests, and is rounded
    outwards. An extreme that five patients share, such as an age limit, is kept.

    >>> rounded_range(np.r_[np.arange(61.0, 140), 9000], np.arange(80))
    (45.0, 155.0)
    """
    known = np.isfinite(values)
    values, patient = values[known], patient[known]
    patients = count_patients(patient)
    if patients < SMALLEST_GROUP:
        return None
    low, high = sorted(reached_by(values, patient, SMALLEST_GROUP))
    inner = reached_by(values, patient, int(np.clip(patients // 3, SMALLEST_GROUP, _TAIL)))
    whole = bool((values.clip(low, high) % 1 == 0).all())
    tenth = ((high - low) or abs(high) or 1.0) / 10
    power = math.floor(math.log10(tenth))
    step = max(unit * 10.0**power for unit in (1, 2, 5) if unit == 1 or unit * 10.0**power <= tenth)
    step = max(step, 1.0) if whole else step

    def beyond(signed: Floats, fifth: float, inner: float) -> float:
        shared = count_patients(patient[signed == fifth]) >= SMALLEST_GROUP
        if shared and fifth == signed.max():
            return fifth
        steps = math.floor((fifth + max(fifth - inner, 0)) / step + 1e-9)
        return round((steps + 1) * step, max(0, -power))

    lowest = -beyond(-values, -low, -inner[0])
    if lowest <= 0 < low and values.min() > 0 and not (whole and low <= 1):
        # Down to zero, a range in mg/dL would take in every value in mmol/L.
        lowest = 10.0 ** (math.ceil(math.log10(low)) - 1)
    return (max(lowest, 0.0) if low >= 0 else lowest) + 0.0, beyond(values, high, inner[1])
