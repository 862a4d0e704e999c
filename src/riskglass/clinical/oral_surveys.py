"""The indices of WHO's Oral Health Surveys: CPI, loss of attachment and DMFT."""

from collections.abc import Sequence

import numpy as np

from riskglass.clinical.chart import FDI, Chart
from riskglass.clinical.definition import ChartRule, Definition
from riskglass.clinical.periodontal import Others, teeth_present, worst
from riskglass.core.errors import InputError
from riskglass.core.messages import setting
from riskglass.core.records import Floats

# In FDI numbers: each sextant's teeth, its index teeth from age 20, and the one before that.
_SEXTANTS = (
    ((17, 16, 15, 14), (17, 16), (16,)),
    ((13, 12, 11, 21, 22, 23), (11,), (11,)),
    ((24, 25, 26, 27), (26, 27), (26,)),
    ((37, 36, 35, 34), (37, 36), (36,)),
    ((33, 32, 31, 41, 42, 43), (31,), (31,)),
    ((44, 45, 46, 47), (46, 47), (46,)),
)


def _places(teeth: Sequence[int]) -> list[int]:
    return [FDI.index(tooth) for tooth in teeth]


def _age(chart: Chart, others: Others) -> Floats:
    return others.get("age", np.full(len(next(iter(chart.values.values()))), np.nan))


def _worst_sextant(codes: Floats, chart: Chart, measure: str, age: Floats) -> Floats:
    # A survey that charts only the index teeth does not say that the others are missing.
    present = teeth_present(chart) | ~chart.charted[measure].any(axis=1)
    scores = []
    for teeth, adult, young in _SEXTANTS:
        index = np.where(age < 20, worst(codes[:, _places(young)]), worst(codes[:, _places(adult)]))
        score = np.where(np.isnan(index), worst(codes[:, _places(teeth)]), index)
        scores.append(np.where(present[:, _places(teeth)].sum(axis=1) >= 2, score, np.nan))
    return worst(np.column_stack(scores))


def _coded(values: Floats, limits: Sequence[float]) -> Floats:
    return np.where(np.isnan(values), np.nan, np.digitize(values, limits))


def _cpi(chart: Chart, others: Others) -> Floats:
    age = _age(chart, others)
    depth = np.where((age < 15)[:, None], np.nan, worst(chart.values["pocket"]))
    bleeding = worst(chart.values["bleeding"])
    calculus = worst(chart.values["calculus"]) if "calculus" in chart.values else 0 * bleeding
    codes = np.select([depth >= 6, depth >= 4, calculus > 0], [4.0, 3.0, 2.0], bleeding)
    return _worst_sextant(codes, chart, "pocket", age)


def _pocket_score(chart: Chart, _: Others) -> Floats:
    return _coded(worst(chart.values["pocket"], (1, 2)), (4, 6))


def _attachment_code(chart: Chart, others: Others) -> Floats:
    codes = _coded(worst(chart.values["attachment"]), (4, 6, 9, 12))
    return _worst_sextant(codes, chart, "attachment", _age(chart, others))


def _dmft(chart: Chart, others: Others) -> Floats:
    crowns, age = worst(chart.values["crown"]), _age(chart, others)
    lost_otherwise = (crowns == 5).sum(axis=1)
    if lost_otherwise.any() and "age" not in others:
        raise InputError(
            "DMFT counts teeth missing for any reason (code 5) from age 30, and no age was "
            "found. Give it with " + setting("derive.map", "COLUMN", of="age") + "."
        )
    counted = np.select(
        [(lost_otherwise == 0) | (age < 30), age >= 30], [0, lost_otherwise], np.nan
    )
    score = np.isin(crowns, (1, 2, 3, 4)).sum(axis=1) + counted
    return np.where(np.isnan(worst(crowns)), np.nan, score)


DEFINITIONS = (
    Definition(
        "cpi",
        "Community periodontal index, worst sextant",
        ChartRule(_cpi, ("pocket", "bleeding"), ("calculus", "presence")),
        optional=("age",),
        levels=("0", "1", "2", "3", "4"),
        caveat="Code 2 needs calculus columns, such as calculus_16.",
    ),
    Definition(
        "cpi_pocket",
        "CPI pocket score (2013), worst tooth",
        ChartRule(_pocket_score, ("pocket",)),
        optional=("age",),
        levels=("0", "1", "2"),
        ages=(15, np.inf),
    ),
    Definition(
        "attachment_loss_code",
        "WHO loss of attachment code, worst sextant",
        ChartRule(_attachment_code, ("attachment",), ("pocket", "presence")),
        optional=("age",),
        levels=("0", "1", "2", "3", "4"),
        ages=(15, np.inf),
    ),
    Definition(
        "dmft",
        "Decayed, missing and filled teeth",
        ChartRule(_dmft, ("crown",)),
        optional=("age",),
        decimals=0,
    ),
)
