"""A dental chart, found among a table's columns: one column for each measure, tooth and site."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np

from riskglass.clinical.answers import YesOrNo
from riskglass.clinical.naming import words_of
from riskglass.clinical.recognition import numbers_in
from riskglass.core.errors import InputError, quoted
from riskglass.core.messages import setting
from riskglass.core.records import Flags, Floats
from riskglass.core.table import Table

Numbering = Literal["fdi", "universal"]

# Teeth are held in Universal order: along the upper jaw from the right, back along the lower.
FDI = (*range(18, 10, -1), *range(21, 29), *range(38, 30, -1), *range(41, 49))
SITES = ("mb", "b", "db", "ml", "l", "dl", "tooth")

_SITE_WORDS = {site: place for place, site in enumerate(SITES[:-1])}
for _also, _site in (("v", "b"), ("f", "b"), ("p", "l")):
    _SITE_WORDS |= {side + _also: _SITE_WORDS[side + _site] for side in ("m", "", "d")}
_SITE_WORDS |= {"m": 0, "mesial": 0, "buccal": 1, "d": 2, "distal": 2, "lingual": 4, "palatal": 4}
_MEASURE_WORDS = {
    **dict.fromkeys(("pd", "ppd", "pocket"), "pocket"),
    **dict.fromkeys(("cal", "al", "loa"), "attachment"),
    **dict.fromkeys(("rec", "recession"), "recession"),
    **dict.fromkeys(("bop", "bleeding"), "bleeding"),
    **dict.fromkeys(("crown", "status"), "crown"),
    **dict.fromkeys(("furcation", "furc"), "furcation"),
    "calculus": "calculus",
    "mobility": "mobility",
}
_NHANES = re.compile(r"OH[XD](\d\d)(?:(PC|LA|BP)([SMDALP])|(TC|CTC|CSC))")
_NHANES_SITES = "SMDALP"  # M is mid-facial, not mesial.
_NHANES_MEASURES = {
    "PC": "pocket", "LA": "attachment", "BP": "bleeding",
    "TC": "presence", "CTC": "crown", "CSC": "surfaces",
}  # fmt: skip
# NHANES's letters as WHO crown codes. Z is decayed or filled, which count the same. J and T are
# root tips, which are decayed. D and K are primary teeth, which DMFT does not count.
_NHANES_CROWNS = {
    letter: code
    for letters, code in {"S": 0, "JT": 1, "Z": 3, "EPR": 4, "MQX": 5, "UDK": 8}.items()
    for letter in letters
}
# Anything else, such as 99 or a crown code of 9, means that it was not assessed.
_RANGES = {
    "pocket": (0, 30), "attachment": (-6, 40), "recession": (-15, 30), "bleeding": (0, 1),
    "calculus": (0, 3), "crown": (0, 8), "furcation": (0, 4), "mobility": (0, 3),
    "presence": (1, 5),
}  # fmt: skip
EXAMPLES = {
    "pocket": "probing depths, in columns such as pd_16_mb or OHX03PCS",
    "attachment": "attachment loss, in columns such as cal_16_mb or OHX03LAS",
    "bleeding": "bleeding on probing, in columns such as bop_16_mb",
    "crown": "WHO crown codes, in columns such as crown_16 or OHX03CTC",
}


@dataclass(frozen=True)
class ChartColumn:
    name: str
    measure: str
    tooth: int
    site: int
    nhanes: bool


def chart_column(name: str) -> ChartColumn | None:
    """What a column's name says about its place in a chart, with the tooth as it is numbered.

    >>> chart_column("PD_16_mb").tooth, chart_column("OHX03LAD").measure, chart_column("pd_mean")
    (16, 'attachment', None)
    """
    if match := _NHANES.fullmatch(name.upper()):
        site = _NHANES_SITES.index(match[3]) if match[3] else len(SITES) - 1
        return ChartColumn(name, _NHANES_MEASURES[match[2] or match[4]], int(match[1]), site, True)
    words = [word for word in words_of(name) if word not in ("t", "tooth", "mm")]
    measures = [_MEASURE_WORDS[word] for word in words if word in _MEASURE_WORDS]
    teeth = [int(word) for word in words if word.isdecimal()]
    sites = [_SITE_WORDS[word] for word in words if word in _SITE_WORDS]
    if not (len(measures) == len(teeth) == 1 and len(words) == 2 + len(sites) <= 3):
        return None
    if teeth[0] not in (*range(1, 33), *FDI):
        return None
    return ChartColumn(name, measures[0], teeth[0], (*sites, len(SITES) - 1)[0], False)


@dataclass(frozen=True)
class Chart:
    """Each measure's values, as (rows, 32 teeth, 7 sites); the last site is the whole tooth.

    `charted` tells which teeth and sites have a column at all.
    """

    values: Mapping[str, Floats]
    charted: Mapping[str, Flags]
    columns: tuple[str, ...]
    numbering: str
    unassessed: int


def read_chart(
    table: Table, measures: Collection[str], numbering: Numbering | None, yes_or_no: YesOrNo
) -> Chart:
    """The chart's values for some measures. Those with no columns are left out."""
    named = [column for name in table.variables if (column := chart_column(name))]
    wanted = set(measures)
    if "attachment" in wanted and not any(column.measure == "attachment" for column in named):
        wanted |= {"recession", "pocket"}
    # A lone `mobility_1` or `status_2` is a visit's, not a tooth's.
    teeth = {m: {column.tooth for column in named if column.measure == m} for m in wanted}
    columns = [column for column in named if len(teeth.get(column.measure, ())) >= 3]
    system = _numbering(columns, numbering, table.source)
    values: dict[str, Floats] = {}
    charted: dict[str, Flags] = {}
    unassessed = 0
    for column in columns:
        tooth = (
            FDI.index(column.tooth) if system == "fdi" and not column.nhanes else column.tooth - 1
        )
        if column.measure not in values:
            values[column.measure] = np.full((len(table.frame), len(FDI), len(SITES)), np.nan)
            charted[column.measure] = np.zeros((len(FDI), len(SITES)), dtype=bool)
        if charted[column.measure][tooth, column.site]:
            raise InputError(f"'{column.name}' charts the same site as another column. Keep one.")
        cells = _cells(table, column, yes_or_no)
        low, high = _RANGES[column.measure]
        outside = (cells < low) | (cells > high)
        unassessed += int(outside.sum())
        charted[column.measure][tooth, column.site] = True
        values[column.measure][:, tooth, column.site] = np.where(outside, np.nan, cells)
    _complete(values, charted)
    return Chart(values, charted, tuple(column.name for column in columns), system, unassessed)


def _complete(values: dict[str, Floats], charted: dict[str, Flags]) -> None:
    if "recession" in values and "pocket" in values:
        values["attachment"] = values["pocket"] + values["recession"]
        charted["attachment"] = charted["pocket"] & charted["recession"]
    if (
        "bleeding" in values
        and len(values["bleeding"]) > 10
        and not (values["bleeding"] == 0).any()
    ):
        raise InputError(
            "The bleeding columns never say 'no', so a site that did not bleed cannot be told from "
            "one that was not probed. Write 0 where a site did not bleed."
        )


def _numbering(
    columns: Collection[ChartColumn], stated: Numbering | None, source: str
) -> Numbering:
    teeth = {column.tooth for column in columns if not column.nhanes}
    systems: dict[Numbering, set[int]] = {"fdi": set(FDI), "universal": set(range(1, 33))}
    fitting = [name for name, numbers in systems.items() if teeth <= numbers]
    if not teeth:
        return "universal"
    if stated in fitting or (stated is None and len(fitting) == 1):
        return stated or fitting[0]
    listed = f"{source} has teeth {', '.join(map(str, sorted(teeth)))}, which"
    if len(fitting) == 2:
        raise InputError(
            f"{listed} could be in FDI or Universal numbering. Say which, with "
            + setting("derive.tooth_numbering")
            + "."
        )
    raise InputError(
        f"{listed} are not all in {stated or 'one'} numbering. Check the column names."
    )


def _cells(table: Table, column: ChartColumn, yes_or_no: YesOrNo) -> Floats:
    cells = table.frame[column.name]
    if column.measure == "crown" and column.nhanes:
        return np.asarray(cells.astype(object).map(_NHANES_CROWNS), dtype=float)
    numbers = numbers_in(table, column.name)
    if numbers is None and column.measure in ("bleeding", "calculus"):
        said = {level: yes_or_no(str(level)) for level in cells.dropna().unique()}
        if None not in said.values():
            return np.asarray(cells.astype(object).map(said), dtype=float)
    if numbers is None:
        words = [cell for cell in cells.dropna().unique() if not str(cell).isdecimal()]
        raise InputError(
            f"The chart column '{column.name}' of {table.source} holds {quoted(words, most=3)}. "
            "It needs numbers, with an empty cell where nothing was measured."
        )
    if column.measure == "bleeding" and column.nhanes:
        return np.where(numbers == 2, 0, numbers)
    if column.measure == "bleeding" and (numbers == 2).any():
        raise InputError(f"'{column.name}' holds 2. Write bleeding as 0 and 1, or as no and yes.")
    return numbers
