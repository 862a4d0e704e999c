"""Case definitions from a periodontal chart: CDC/AAP 2012 and the 2017 World Workshop.

The 2017 scheme follows its adaptation to survey data (ACES, Holtfreter et al. 2024), with the
workshop's other complexity factors where they are charted. Third molars are left out.
"""

from collections.abc import Mapping

import numpy as np

from riskglass.clinical.chart import FDI, SITES, Chart
from riskglass.clinical.definition import YES_NO, ChartRule, Definition
from riskglass.clinical.formula import Column
from riskglass.clinical.patient import Patient
from riskglass.core.errors import InputError
from riskglass.core.records import Flags, Floats

Others = Mapping[str, Floats]

_TEETH = [place for place, tooth in enumerate(FDI) if tooth % 10 != 8]
_JAW = len(_TEETH) // 2
_SECOND_MOLARS = [place for place, tooth in enumerate(_TEETH) if FDI[tooth] % 10 == 7]
_INTERDENTAL = [SITES.index(site) for site in ("mb", "db", "ml", "dl")]
_DISTAL = [SITES.index(site) for site in ("db", "dl")]
_FACES = [SITES.index(site) for site in ("b", "l")]
_STAGES = ("I", "II", "III", "IV")


def worst(values: Floats, axis: int | tuple[int, ...] = -1) -> Floats:
    """The largest value present; missing where there is none."""
    return np.asarray(np.fmax.reduce(values, axis=axis))


def _sites(chart: Chart, measure: str) -> Floats:
    return chart.values[measure][:, _TEETH]


def _interdental(chart: Chart, measure: str) -> Floats:
    """Each tooth's worst interdental value: (rows, 28)."""
    if not chart.charted[measure][:, _INTERDENTAL].any():
        raise InputError(
            "This case definition needs the mesial and distal sites of each tooth, in columns "
            "such as pd_16_mb and cal_16_dl."
        )
    return worst(_sites(chart, measure)[:, :, _INTERDENTAL])


def _two(teeth: Flags) -> Flags:
    return np.asarray(teeth.sum(axis=1) >= 2)


def _two_apart(teeth: Flags) -> Flags:
    """Two teeth that are not neighbours. Of any three, two are not."""
    jaws = teeth.reshape(len(teeth), 2, _JAW)
    neighbours = (jaws[:, :, 1:] & jaws[:, :, :-1]).any(axis=(1, 2))
    return np.asarray(teeth.sum(axis=1) >= 2 + neighbours)


def _cdc_aap(chart: Chart, _: Others) -> Floats:
    loss, depth = _interdental(chart, "attachment"), _interdental(chart, "pocket")
    deep = (depth >= 5).any(axis=1)
    severe = _two(loss >= 6) & deep
    moderate = _two(loss >= 4) | _two(depth >= 5)
    mild = _two(loss >= 3) & (_two(depth >= 4) | deep)
    probed = ~np.isnan(worst(np.c_[loss, depth]))
    return np.select([~probed, severe, moderate, mild], [np.nan, 3, 2, 1], 0.0)


def _case(chart: Chart, _: Others) -> Floats:
    """1 or 0; missing where too few teeth were measured to rule periodontitis out."""
    loss = _interdental(chart, "attachment")
    face_loss = _sites(chart, "attachment")[:, :, _FACES]
    face_depth = _sites(chart, "pocket")[:, :, _FACES]
    pocketed = (face_loss >= 3) & (face_depth > 3)
    case = _two_apart(loss >= 1) | _two(np.asarray(pocketed.any(axis=2)))
    judged = _two_apart(~np.isnan(loss))
    if chart.charted["attachment"][:, _FACES].any():
        judged &= _two(~np.isnan(worst(face_loss + face_depth)))
    return np.select([case, judged], [1.0, 0.0], np.nan)


def teeth_present(chart: Chart) -> Flags:
    """(rows, 32): a tooth is there if it was probed, or its status says so."""
    present = ~np.isnan(worst(chart.values.get("pocket", next(iter(chart.values.values())))))
    if "presence" in chart.values:
        present |= worst(chart.values["presence"]) == 2
    elif "crown" in chart.values:
        present |= np.isin(worst(chart.values["crown"]), (0, 1, 2, 3, 6))
    return np.asarray(present)


def _opposing_pairs(chart: Chart) -> Floats:
    present = teeth_present(chart)[:, _TEETH]
    half_mouth = len(present) >= 30 and present.sum(axis=1).max() <= _JAW
    whole = any(charted[_TEETH].any(axis=1).all() for charted in chart.charted.values())
    if half_mouth or not whole:
        raise InputError(
            "Stages III and IV differ in the teeth that are left, and this chart covers only part "
            "of the mouth. Add every tooth's status, in columns such as crown_16 or OHX03TC."
        )
    return np.asarray((present[:, :_JAW] & present[:, : _JAW - 1 : -1]).sum(axis=1), dtype=float)


def _band(loss: Floats) -> Floats:
    """The stage, from 1 to 3, that attachment loss alone gives; 0 for none."""
    return np.asarray((loss >= 1) * 1.0 + (loss >= 3) + (loss >= 5))


def _stage(chart: Chart, others: Others) -> Floats:
    """0 for no periodontitis; missing for a case with no interdental loss."""
    case, band = _case(chart, others), _band(worst(_interdental(chart, "attachment")))
    absent = np.full(len(case), np.nan)
    bone, lost = others.get("bone_loss", absent), others.get("teeth_lost", absent)
    furcation, mobility = (
        worst(_sites(chart, measure), (1, 2)) if measure in chart.values else absent
        for measure in ("furcation", "mobility")
    )
    depth = _sites(chart, "pocket")
    depth[:, np.array(_SECOND_MOLARS)[:, None], _DISTAL] = np.nan
    stage = np.maximum(band, 2.0 * (bone >= 15))
    complicated = (stage == 2) & (_two_apart(worst(depth) >= 6) | (furcation >= 2))
    advanced = (band == 3) | (bone > 33) | (lost >= 1)
    collapsing = (_opposing_pairs(chart) < 10) | (mobility >= 2) | (lost >= 5)
    collapsing |= others.get("complex_rehabilitation", absent) == 1
    stage = np.select([advanced & collapsing, advanced | complicated], [4.0, 3.0], stage)
    return np.select([case == 0, (case == 1) & (stage > 0)], [0.0, stage], np.nan)


def _extent(chart: Chart, others: Others) -> Floats:
    loss = _interdental(chart, "attachment")
    band = _band(worst(loss))
    involved = (_band(loss) == band[:, None]).sum(axis=1)
    generalised = 10 * involved >= 3 * (~np.isnan(loss)).sum(axis=1)
    case = _case(chart, others)
    return np.select([case == 0, (case == 1) & (band > 0)], [0.0, 1.0 + generalised], np.nan)


def _mean(chart: Chart, measure: str, scale: float = 1) -> Floats:
    values = _sites(chart, measure)
    sites = (~np.isnan(values)).sum(axis=(1, 2))
    return np.asarray(scale * np.nansum(values, axis=(1, 2)) / np.where(sites, sites, np.nan))


def _status(chart: Chart, others: Others) -> Floats:
    stage, bleeding = _stage(chart, others), _mean(chart, "bleeding", 100)
    gums = np.select([bleeding < 10, bleeding <= 30, bleeding > 30], [0.0, 1.0, 2.0], np.nan)
    return np.where(stage == 0, gums, stage + 2)


def _grade(p: Patient) -> Column:
    rate = p.measure("bone_loss", "%") / p.measure("age", "years")
    moderate, rapid = rate >= 0.25, rate > 1
    if p.has("progression"):
        lost = p.measure("progression", "mm")
        unmeasured = lost.step("missing") > 0
        moderate, rapid = unmeasured.choose(moderate, lost > 0), unmeasured.choose(rapid, lost >= 2)
    rapid |= p.meets("cigarettes", lambda daily: daily.values >= 10)
    rapid |= p.answer("diabetes") & (p.recorded("hba1c") >= {"%": 7, "mmol/mol": 53})
    moderate |= p.meets("cigarettes", lambda daily: daily.values > 0) | p.answer("diabetes")
    return (rapid | moderate).number + rapid.number


_PROBING = ("attachment", "pocket")
_COMPLEXITY = ("presence", "crown", "furcation", "mobility")
_SEVERITY = ("teeth_lost", "complex_rehabilitation")

DEFINITIONS = (
    Definition(
        "cdc_aap",
        "Periodontitis (CDC/AAP 2012)",
        ChartRule(_cdc_aap, _PROBING),
        levels=("none", "mild", "moderate", "severe"),
    ),
    Definition(
        "periodontitis_2017", "Periodontitis (2017)", ChartRule(_case, _PROBING), levels=YES_NO
    ),
    Definition(
        "periodontitis_stage",
        "Stage of periodontitis (2017)",
        ChartRule(_stage, _PROBING, _COMPLEXITY),
        optional=_SEVERITY,
        on_request=("bone_loss",),
        levels=("none", *_STAGES),
    ),
    Definition(
        "periodontal_status",
        "Periodontal health, gingivitis or stage (2017)",
        ChartRule(_status, (*_PROBING, "bleeding"), _COMPLEXITY),
        optional=_SEVERITY,
        on_request=("bone_loss",),
        levels=(
            *("health", "localised gingivitis", "generalised gingivitis"),
            *(f"stage {stage}" for stage in _STAGES),
        ),
    ),
    Definition(
        "periodontitis_extent",
        "Extent of periodontitis (2017)",
        ChartRule(_extent, _PROBING),
        levels=("none", "localised", "generalised"),
    ),
    Definition(
        "periodontitis_grade",
        "Grade of periodontitis (2017)",
        _grade,
        needs=("bone_loss", "age"),
        optional=("cigarettes", "diabetes", "hba1c", "progression"),
        levels=("A", "B", "C"),
        caveat="A grade means something only for a patient with periodontitis.",
    ),
    Definition(
        "bleeding_percent",
        "Sites that bleed on probing",
        ChartRule(lambda chart, _: _mean(chart, "bleeding", 100), ("bleeding",)),
        unit="%",
        decimals=0,
    ),
    Definition(
        "mean_pocket",
        "Mean probing depth",
        ChartRule(lambda chart, _: _mean(chart, "pocket"), ("pocket",)),
        unit="mm",
    ),
    Definition(
        "mean_attachment_loss",
        "Mean attachment loss",
        ChartRule(lambda chart, _: _mean(chart, "attachment"), ("attachment",)),
        unit="mm",
    ),
)
