"""A measurement's units and possible values, and the values that were recorded in another unit."""

import re
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from riskglass.core.errors import InputError, quoted
from riskglass.core.records import Flags, Floats

Range = tuple[float, float]
Amount = TypeVar("Amount", float, Floats)

_SPELLINGS = {
    "years": "year yr yrs y",
    "months": "month mo mos mths",
    "weeks": "week wk wks",
    "days": "day",
    "cm": "cms centimetres centimeters",
    "m": "metres meters",
    "mm": "",
    "in": "inch inches",
    "ft": "feet",
    "kg": "kgs kilograms",
    "lb": "lbs pounds",
    "g": "gm grams gday gd",
    "mg": "mgday mgd",
    "µg": "mcg ugday ugd mcgday re rae",
    "kcal": "kcalday kcald",
    "kJ": "kjday",
    "kg/m²": "",
    "mmHg": "",
    "kPa": "",
    "bpm": "beatsmin",
    "°C": "celsius degc",
    "°F": "fahrenheit degf",
    "%": "pct",
    "mg/dL": "mgpercent mg100ml",
    "mmol/L": "mmol",
    "µmol/L": "umol",
    "g/L": "",
    "g/dL": "",
    "mmol/mol": "",
    "µU/mL": "uiuml mul miul mcuml mciuml",
    "pmol/L": "pmol",
    "U/L": "iul",
    "mg/g": "ugmg",
    "mg/mmol": "",
    "µg/min": "",
    "mg/24h": "",
}


def plain(text: str) -> str:
    """Text with the signs that occur in units spelt in ASCII."""
    return text.translate({0xB5: "u", 0x3BC: "u", 0xB2: "2", ord("%"): " percent "})


def _key(text: str) -> str:
    return re.sub(r"[\W_]", "", plain(text).casefold())


_UNITS = {key: unit for unit, keys in _SPELLINGS.items() for key in (_key(unit), *keys.split())}


def unit_called(text: str) -> str | None:
    """The standard spelling of a unit, or None for one that is not known.

    >>> unit_called("MMOL/l"), unit_called("mIU/L"), unit_called("furlongs")
    ('mmol/L', 'µU/mL', None)
    """
    return _UNITS.get(_key(text))


@dataclass(frozen=True)
class Unit:
    """value in the measurement's first unit = offset + factor * value in this one.

    A `rare` unit is taken only when it is stated, never from the values.
    """

    name: str
    factor: float = 1.0
    offset: float = 0.0
    rare: bool = False


@dataclass(frozen=True)
class Measurement:
    """A quantity with a part in checks or formulas. Ranges are in the first unit.

    `names` are the column names that mean it, in lower case with only letters and digits.
    The median of a cohort of adults lies in `typical`, all but the rarest adults in `usual`, and
    every living person in `plausible`. For children, `smallest` is the lower end of the first two.
    `follows` is the role whose unit settles a tie between this one's units.
    """

    role: str
    title: str
    names: str
    units: tuple[Unit, ...]
    typical: Range
    usual: Range
    plausible: Range
    smallest: float | None = None
    blood: bool = False
    follows: str = ""

    @property
    def is_scale(self) -> bool:
        """Whether its values are the numbered answers of a questionnaire."""
        return self.role.startswith("eq5d_")

    @property
    def unit_names(self) -> tuple[str, ...]:
        return tuple(unit.name for unit in self.units)

    def unit(self, text: str) -> Unit:
        """One of its units, however it is spelt."""
        name = unit_called(text) or text
        for unit in self.units:
            if unit.name == name:
                return unit
        choices = f"Use one of {quoted(self.unit_names)}." if self.units[0].name else "It has none."
        raise InputError(f"'{text}' is not a unit of {self.title}. {choices}")

    def conversion(self, source: str, target: str) -> tuple[float, float]:
        """(offset, factor) such that value in target = offset + factor * value in source."""
        old, new = self.unit(source), self.unit(target)
        return (old.offset - new.offset) / new.factor, old.factor / new.factor

    def convert(self, values: Amount, source: str, target: str) -> Amount:
        offset, factor = self.conversion(source, target)
        return offset + factor * values

    def expressed(self, bounds: Range, unit: str) -> Range:
        """One of its ranges in another unit, to three significant figures."""
        low, high = (self.convert(float(end), self.units[0].name, unit) for end in bounds)
        return float(f"{low:.3g}"), float(f"{high:.3g}")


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
