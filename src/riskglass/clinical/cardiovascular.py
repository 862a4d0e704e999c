"""Ten-year cardiovascular risk in percent: SCORE2, SCORE2-OP and Framingham 2008.

Coefficients are given for men, then women.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from riskglass.clinical.definition import Definition
from riskglass.clinical.formula import Column, exp, log, total
from riskglass.clinical.patient import Patient

# Age, smoking, pressure, cholesterol, HDL, then age times each of the last four; baseline survival.
_SCORE2 = (
    ((0.3742, 0.6012, 0.2777, 0.1458, -0.2698, -0.0755, -0.0255, -0.0281, 0.0426), 0.9605),
    ((0.4648, 0.7744, 0.3131, 0.1002, -0.2606, -0.1088, -0.0277, -0.0226, 0.0613), 0.9776),
)
# fmt: off
# The same with diabetes after age; baseline survival; the mean of the linear predictor.
_SCORE2_OP = (
    ((0.0634, 0.4245, 0.3524, 0.0094, 0.0850, -0.3564, -0.0174, -0.0247, -0.0005, 0.0073, 0.0091),
     0.7576, 0.0929),
    ((0.0789, 0.6010, 0.4921, 0.0102, 0.0605, -0.3040, -0.0107, -0.0255, -0.0004, -0.0009, 0.0154),
     0.8082, 0.229),
)
# fmt: on
# Intercept and slope of the recalibration: men, women, older men, older women.
_REGIONS = {
    "low": ((-0.5699, 0.7476), (-0.7380, 0.7019), (-0.34, 1.19), (-0.52, 1.01)),
    "moderate": ((-0.1565, 0.8009), (-0.3143, 0.7701), (0.01, 1.25), (-0.1, 1.1)),
    "high": ((0.3207, 0.9360), (0.5710, 0.9369), (0.08, 1.15), (0.38, 1.09)),
    "very_high": ((0.5836, 0.8294), (0.9412, 0.8329), (0.05, 0.7), (0.38, 0.69)),
}
# ln age, ln cholesterol and ln HDL (or ln BMI), ln SBP untreated and treated, smoking, diabetes.
_FRAMINGHAM_LIPIDS = (
    ((3.06117, 1.12370, -0.93263, 1.93303, 1.99881, 0.65451, 0.57367), 0.88936, 23.9802),
    ((2.32888, 1.20904, -0.70833, 2.76157, 2.82263, 0.52873, 0.69154), 0.95012, 26.1931),
)
_FRAMINGHAM_BMI = (
    ((3.11296, 0.79277, 1.85508, 1.92672, 0.70953, 0.53160), 0.88431, 23.9388),
    ((2.72107, 0.51125, 2.81291, 2.88267, 0.61868, 0.77763), 0.94833, 26.0145),
)


def _log_hazard(
    terms: Sequence[Column], weights: Sequence[float], survival: float, mean: float = 0
) -> Column:
    """ln(−ln(1 − risk)), where risk = 1 − survival ^ exp(linear predictor − mean)."""
    linear = total(weight * term for weight, term in zip(weights, terms, strict=True))
    return linear - mean + math.log(-math.log(survival))


def _with_age(age: Column, *factors: Column) -> list[Column]:
    return [age, *factors, *(age * factor for factor in factors)]


def _score2(region: str, p: Patient) -> Column:
    age, sbp = p.measure("age", "years"), p.measure("sbp", "mmHg")
    cholesterol, hdl = p.measure("cholesterol", "mmol/L") - 6, p.measure("hdl", "mmol/L")
    smoker, diabetes = p.answer("smoker").number, p.answer("diabetes")
    younger = _with_age((age - 60) / 5, smoker, (sbp - 120) / 20, cholesterol, (hdl - 1.3) / 0.5)
    older = _with_age(age - 73, diabetes.number, smoker, sbp - 150, cholesterol, hdl - 1.4)
    hazards = [_log_hazard(younger, *model) for model in _SCORE2]
    hazards += [_log_hazard(older, *model) for model in _SCORE2_OP]
    men, women, older_men, older_women = (
        intercept + slope * hazard
        for (intercept, slope), hazard in zip(_REGIONS[region], hazards, strict=True)
    )
    under_70 = p.by_sex(men=men, women=women)
    return (age < 70).pick(under_70, p.by_sex(men=older_men, women=older_women))


def _framingham(p: Patient, *, lipids: bool) -> Column:
    size = [p.measure("cholesterol", "mg/dL"), p.measure("hdl", "mg/dL")] if lipids else [p.bmi]
    pressure, treated = log(p.measure("sbp", "mmHg")), p.answer("bp_treated").number
    terms = [
        log(p.measure("age", "years")),
        *map(log, size),
        pressure * (1 - treated),
        pressure * treated,
        p.answer("smoker").number,
        p.answer("diabetes").number,
    ]
    models = _FRAMINGHAM_LIPIDS if lipids else _FRAMINGHAM_BMI
    men, women = (_log_hazard(terms, *model) for model in models)
    return p.by_sex(men=men, women=women)


@dataclass(frozen=True)
class RiskEquation:
    """One formula, for both a derived column and a model. `scope` says whom it covers.

    With `competing`, its risks allow for death from other causes.
    """

    title: str
    source: str
    log_hazard: Callable[[Patient], Column]
    needs: tuple[str, ...]
    lipid_unit: str
    ages: tuple[float, float]
    scope: str
    diabetes_from: float = 0
    competing: bool = False
    caveat: str = ""

    def eligible(self, p: Patient) -> Column:
        """1 where the formula applies, else 0."""
        age, (youngest, limit) = p.measure("age", "years"), self.ages
        inside = age >= youngest if math.isinf(limit) else (age >= youngest) & (age < limit)
        allowed = ~p.answer("diabetes") | (age >= self.diabetes_from)
        return (inside & allowed).certain * (~p.answer("cvd")).possible

    def percent(self, p: Patient) -> Column:
        return (100 * (1 - exp(-exp(self.log_hazard(p))))).only_if(self.eligible(p))


_COMMON = ("sex", "age", "smoker", "diabetes", "sbp")
_of_framingham = partial(
    RiskEquation,
    source="General cardiovascular risk profile for use in primary care, Circulation 2008",
    lipid_unit="mg/dL",
    ages=(30, 75),
    scope="at ages 30 to 74",
)

EQUATIONS = {
    f"score2_{region}": RiskEquation(
        f"SCORE2 10-year risk ({region.replace('_', '-')}-risk region)",
        "SCORE2 and SCORE2-OP risk prediction algorithms, European Heart Journal 2021",
        partial(_score2, region),
        needs=(*_COMMON, "cholesterol", "hdl"),
        lipid_unit="mmol/L",
        ages=(40, math.inf),
        scope="from age 40 and, to people with diabetes, from age 70",
        diabetes_from=70,
        competing=True,
        caveat="From age 70 it is SCORE2-OP. Under 70 it is empty for people with diabetes.",
    )
    for region in _REGIONS
} | {
    "framingham": _of_framingham(
        title="Framingham 10-year cardiovascular risk",
        log_hazard=partial(_framingham, lipids=True),
        needs=(*_COMMON, "bp_treated", "cholesterol", "hdl"),
    ),
    "framingham_bmi": _of_framingham(
        title="Framingham 10-year cardiovascular risk, by BMI",
        log_hazard=partial(_framingham, lipids=False),
        needs=(*_COMMON, "bp_treated", "bmi"),
    ),
}
DEFINITIONS = tuple(
    Definition(
        name, each.title, each.percent, needs=each.needs, optional=("cvd",), unit="%", decimals=1,
        ages=each.ages, caveat=each.caveat,
    )
    for name, each in EQUATIONS.items()
)  # fmt: skip
