"""Indices of body shape, lipids, insulin and diet."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from riskglass.clinical.constants import rows_of
from riskglass.clinical.definition import YES_NO, Definition
from riskglass.clinical.formula import Column, Truth, log, total
from riskglass.clinical.measurements import INTAKES, OGTT_MINUTES, diet_role
from riskglass.clinical.patient import Patient

_GLUCOSE_CURVE = ("glucose", *(f"glucose_{minutes}" for minutes in OGTT_MINUTES))
_INSULIN_CURVE = ("insulin", *(f"insulin_{minutes}" for minutes in OGTT_MINUTES))


def waist_to_hip(p: Patient) -> Column:
    return p.measure("waist", "cm") / p.measure("hip", "cm")


def _waist_to_height(p: Patient) -> Column:
    return p.measure("waist", "cm") / p.measure("height", "cm")


def _body_roundness(p: Patient) -> Column:
    return 364.2 - 365.5 * (1 - (_waist_to_height(p) / math.pi) ** 2) ** 0.5


def _body_shape(p: Patient) -> Column:
    return p.measure("waist", "m") / (p.bmi ** (2 / 3) * p.measure("height", "m") ** 0.5)


def _conicity(p: Patient) -> Column:
    cylinder = 0.109 * (p.measure("weight", "kg") / p.measure("height", "m")) ** 0.5
    return p.measure("waist", "m") / cylinder


def _body_adiposity(p: Patient) -> Column:
    return p.measure("hip", "cm") / p.measure("height", "m") ** 1.5 - 18


def _abdominal_volume(p: Patient) -> Column:
    waist, hip = p.measure("waist", "cm"), p.measure("hip", "cm")
    return (2 * waist**2 + 0.7 * (waist - hip) ** 2) / 1000


def _cun_bae(p: Patient) -> Column:
    age, bmi, woman = p.measure("age", "years"), p.bmi, (~p.male).number
    return (
        -44.988
        + 0.503 * age
        + 10.689 * woman
        + bmi * (3.172 + 0.181 * woman - 0.02 * age)
        + bmi**2 * (-0.026 - 0.005 * woman + 0.00021 * age)
    )


def _lipid_accumulation(p: Patient) -> Column:
    excess = p.measure("waist", "cm") - p.by_sex(men=65, women=58)
    return excess * p.measure("triglycerides", "mmol/L")


def _visceral_adiposity(p: Patient) -> Column:
    waist = p.measure("waist", "cm")
    lipids = p.measure("triglycerides", "mmol/L") / p.measure("hdl", "mmol/L")
    return lipids * p.by_sex(
        men=waist / (39.68 + 1.88 * p.bmi) * (1.31 / 1.03),
        women=waist / (36.58 + 1.89 * p.bmi) * (1.52 / 0.81),
    )


def _triglyceride_glucose(p: Patient) -> Column:
    return log(p.measure("triglycerides", "mg/dL") * p.measure("glucose", "mg/dL") / 2)


def _homa_ir(p: Patient) -> Column:
    # Each unit has its own published divisor, and they differ by 0.1% from a conversion.
    unit, divisor = ("mmol/L", 22.5) if p.recorded("glucose").unit == "mmol/L" else ("mg/dL", 405)
    return p.measure("glucose", unit) * p.measure("insulin", "µU/mL") / divisor


def _quicki(p: Patient) -> Column:
    return math.log(10) / log(p.measure("insulin", "µU/mL") * p.measure("glucose", "mg/dL"))


def _matsuda(weights: Sequence[float], p: Patient) -> Column:
    def fasting_times_mean(roles: Sequence[str], unit: str) -> Column:
        curve = [p.measure(role, unit) for role in roles]
        return curve[0] * total(w * c for w, c in zip(weights, curve, strict=True)) / sum(weights)

    glucose = fasting_times_mean(_GLUCOSE_CURVE, "mg/dL")
    return 10_000 / (glucose * fasting_times_mean(_INSULIN_CURVE, "µU/mL")) ** 0.5


def _high_fasting_insulin(p: Patient) -> Truth:
    return p.recorded("insulin") > {"µU/mL": 15}


def _hyperinsulinemia(p: Patient) -> Column:
    samples = [p.measure(role, "µU/mL") for role in _INSULIN_CURVE if p.has(role)]
    # The samples that are there may already pass the limit.
    cumulative = (total(samples) > 300) | (total(sample.otherwise(0) for sample in samples) > 300)
    both = _high_fasting_insulin(p) & (p.recorded("insulin_120") > {"µU/mL": 75})
    return (both | cumulative).number


def _index(
    name: str, title: str, formula: Callable[[Patient], Column], needs: str, decimals: int = 2
) -> Definition:
    unit = {"bmi": "kg/m²", "cun_bae": "%", "bai": "%"}.get(name, "")
    return Definition(name, title, formula, tuple(needs.split()), unit=unit, decimals=decimals)


_CURVES = " ".join((*_GLUCOSE_CURVE, *_INSULIN_CURVE))

DEFINITIONS = (
    _index("bmi", "Body mass index", lambda p: p.bmi, "weight height", 1),
    _index("whr", "Waist-to-hip ratio", waist_to_hip, "waist hip"),
    _index("whtr", "Waist-to-height ratio", _waist_to_height, "waist height"),
    _index("bri", "Body roundness index", _body_roundness, "waist height"),
    _index("absi", "A body shape index", _body_shape, "waist height bmi", 4),
    _index("conicity", "Conicity index", _conicity, "waist height weight"),
    _index("bai", "Body adiposity index", _body_adiposity, "hip height", 1),
    _index("avi", "Abdominal volume index", _abdominal_volume, "waist hip", 1),
    _index("cun_bae", "Body fat by CUN-BAE", _cun_bae, "sex age bmi", 1),
    _index("lap", "Lipid accumulation product", _lipid_accumulation, "sex waist triglycerides", 1),
    _index(
        "vai", "Visceral adiposity index", _visceral_adiposity, "sex waist bmi triglycerides hdl"
    ),
    _index("tyg", "Triglyceride-glucose index", _triglyceride_glucose, "triglycerides glucose"),
    _index("homa_ir", "HOMA-IR", _homa_ir, "glucose insulin"),
    _index("quicki", "QUICKI", _quicki, "glucose insulin", 3),
    _index("matsuda", "Matsuda index, plain means", partial(_matsuda, (1, 1, 1, 1, 1)), _CURVES),
    _index(
        "matsuda_trapezoid",
        "Matsuda index, trapezoidal means",
        partial(_matsuda, (1, 2, 2, 2, 1)),
        _CURVES,
    ),
    Definition(
        "hyperinsulinemia",
        "Hyperinsulinemia on an oral glucose tolerance test",
        _hyperinsulinemia,
        needs=("insulin", "insulin_120"),
        optional=_INSULIN_CURVE[1:-1],
        levels=YES_NO,
        caveat="Cumulative insulin is the sum of the samples named here.",
    ),
    Definition(
        "hyperinsulinemia_fasting",
        "Fasting insulin above 15 µU/mL",
        lambda p: _high_fasting_insulin(p).number,
        needs=("insulin",),
        levels=YES_NO,
    ),
)


def _effects(p: Patient) -> Iterator[Column]:
    for row in rows_of("dii_constants"):
        role = diet_role(row["parameter"])
        if p.has(role):
            intake = p.measure(role, INTAKES[role].units[0].name)
            z = (intake - float(row["global_mean"])) / float(row["global_sd"])
            yield (2 * z.step("normal_cdf") - 1) * float(row["effect_score"])


DII = Definition(
    "dii",
    "Dietary inflammatory index",
    lambda p: total(_effects(p)),
    optional=tuple(INTAKES),
    caveat="Scores made from different food parameters cannot be compared.",
)
