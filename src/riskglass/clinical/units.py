"""What riskglass knows about a measurement: its units, and the values that people can have."""

import re
from dataclasses import dataclass
from typing import TypeVar

from riskglass.core.errors import InputError, quoted
from riskglass.core.records import Floats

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
