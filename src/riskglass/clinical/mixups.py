"""Values that were recorded in another unit than the rest of their column."""

from dataclasses import dataclass

import numpy as np

from riskglass.clinical.units import Measurement
from riskglass.core.records import Flags, Floats

# Units closer than this, such as kg and lb, overlap too much to be told apart.
_SMALLEST_RATIO = 2.5
_FEWEST_VALUES = 4


@dataclass(frozen=True)
class MixUp:
    """`rows` look like values in `unit`. They are `clear` when they stand apart from the rest."""

    unit: str
    rows: Flags
    clear: bool


def mix_ups(values: Floats, measurement: Measurement, unit: str) -> list[MixUp]:
    """Values that are extraordinary in `unit`, and ordinary for this column in another."""
    positive = np.where(values > 0, values, np.nan)
    if np.count_nonzero(values > 0) < _FEWEST_VALUES:
        return []
    low, high = measurement.expressed(measurement.usual, unit)
    ordinary = positive[(positive >= low) & (positive <= high)]
    if not len(ordinary):
        return []
    others = [other.name for other in measurement.units if other.name != unit and not other.rare]
    found = (_in_unit(positive, ordinary, measurement, unit, other) for other in others)
    return [mix_up for mix_up in found if mix_up is not None]


def _in_unit(
    values: Floats, ordinary: Floats, measurement: Measurement, unit: str, other: str
) -> MixUp | None:
    centre = float(np.quantile(ordinary, 0.5, method="lower"))
    ratio = measurement.convert(centre, unit, other) / centre
    if ratio <= 0 or abs(np.log(ratio)) < np.log(_SMALLEST_RATIO):
        return None
    # 0 at the column's centre, and 1 where that centre would be in the other unit.
    position = np.log(values / centre) / np.log(ratio)
    converted = measurement.convert(values, other, unit)
    low, high = measurement.expressed(measurement.usual, unit)
    spread = 1.48 * np.median(np.abs(np.log(ordinary / centre)))
    reach = max(1.5, float(np.exp(3 * spread)))
    beyond = (position > 0.5) & (converted >= low) & (converted <= high)
    extraordinary = (values < low) | (values > high)
    core = beyond & extraordinary & (converted > centre / reach) & (converted < centre * reach)
    if not core.any():
        return None
    # A true tail thins out steadily, so it has about as many values around these as among them.
    edge = position[core].min()
    lowest, highest = measurement.expressed(measurement.plausible, unit)
    strays = (position > 0) & extraordinary & ~core & (values >= lowest) & (values <= highest)
    tail = strays | ((position < edge) & (position > edge - 0.15))
    clear = bool(tail.sum() < core.sum() / 2)
    far = abs(np.log(ratio)) > np.log(10)
    group = beyond & (far | extraordinary)
    return MixUp(other, group if clear and core.sum() >= 3 else core, clear)
