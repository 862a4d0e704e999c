"""Metabolic syndrome: the published definitions, and the severity score of Gurka and DeBoer.

A label is given as soon as the known components decide it. Pairs of cut-offs are (men, women).
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from riskglass.clinical.constants import rows_of
from riskglass.clinical.definition import YES_NO, Definition
from riskglass.clinical.formula import Column, Truth, at_least, log
from riskglass.clinical.indices import waist_to_hip
from riskglass.clinical.patient import CutOff, Patient

Pair = tuple[CutOff, CutOff]
# The rule for one sex: 0 for men and 1 for women, which is the place in a pair.
Rule = Callable[[Patient, int], Truth]

COMPONENTS = ("sex", "waist", "sbp", "dbp", "glucose", "triglycerides", "hdl")
TREATMENTS = ("bp_treated", "glucose_treated", "lipid_treated")

_TRIGLYCERIDES = {"mg/dL": 150, "mmol/L": 1.7}
_GLUCOSE_100 = {"mg/dL": 100, "mmol/L": 5.6}
_GLUCOSE_110 = {"mg/dL": 110, "mmol/L": 6.1}
_GLUCOSE_140 = {"mg/dL": 140, "mmol/L": 7.8}
# The equivalents on which sources agree. Other waists are converted exactly.
_INCHES: dict[float, CutOff] = {102: {"in": 40}, 94: {"in": 37}, 88: {"in": 35}}
_KILOPASCALS = {130: 17.3, 85: 11.3, 140: 18.7, 90: 12.0}
# A computed value that is on a cut-off can miss it by rounding error.
_ROUNDING = 1e-9


def _waists(men: float, women: float) -> Pair:
    return {"cm": men, **_INCHES.get(men, {})}, {"cm": women, **_INCHES.get(women, {})}


def _hdl(men: float, women: float) -> Pair:
    """40 and 50 mg/dL, which definitions round differently in mmol/L."""
    return {"mg/dL": 40, "mmol/L": men}, {"mg/dL": 50, "mmol/L": women}


_ATP_WAIST = _waists(102, 88)
_HDL, _HARMONIZED_HDL = _hdl(1.03, 1.29), _hdl(1.0, 1.3)


def _pressure(p: Patient, systolic: int = 130, diastolic: int = 85) -> Truth:
    sbp, dbp = ({"mmHg": limit, "kPa": _KILOPASCALS[limit]} for limit in (systolic, diastolic))
    return (p.recorded("sbp") >= sbp) | (p.recorded("dbp") >= dbp)


def _waist_reaches(p: Patient, role: str) -> Truth:
    return p.measure("waist", "cm") >= p.measure(role, "cm") - _ROUNDING


def _large_waist(p: Patient, cut_off: CutOff) -> Truth:
    if p.has("waist_cutoff"):
        return _waist_reaches(p, "waist_cutoff")
    return p.recorded("waist") >= cut_off


def _metabolic(p: Patient, hdl: CutOff) -> tuple[Truth, ...]:
    """The four criteria besides the waist, each met by its treatment too."""
    diabetes = p.answer("glucose_treated") | p.answer("diabetes")
    return (
        (p.recorded("triglycerides") >= _TRIGLYCERIDES) | p.answer("lipid_treated"),
        (p.recorded("hdl") < hdl) | p.answer("lipid_treated"),
        _pressure(p) | p.answer("bp_treated"),
        (p.recorded("glucose") >= _GLUCOSE_100) | diabetes,
    )


def _atp3_2001(p: Patient, sex: int) -> Truth:
    return at_least(
        3,
        p.recorded("waist") > _ATP_WAIST[sex],
        p.recorded("triglycerides") >= _TRIGLYCERIDES,
        p.recorded("hdl") < _HDL[sex],
        _pressure(p),
        p.recorded("glucose") >= _GLUCOSE_110,
    )


def _three_of_five(waist: Pair, hdl: Pair, p: Patient, sex: int) -> Truth:
    return at_least(3, _large_waist(p, waist[sex]), *_metabolic(p, hdl[sex]))


def _idf(waist: Pair, p: Patient, sex: int) -> Truth:
    obese = _large_waist(p, waist[sex]) | p.meets("bmi", lambda bmi: bmi > {"kg/m²": 30})
    return obese & at_least(2, *_metabolic(p, _HDL[sex]))


def _idf_children(p: Patient, sex: int) -> Truth:
    adult = _waists(94, 80)
    child = (_waist_reaches(p, "waist_p90") | _large_waist(p, adult[sex])) & at_least(
        2,
        p.recorded("triglycerides") >= _TRIGLYCERIDES,
        p.recorded("hdl") < _HDL[0],
        _pressure(p),
        (p.recorded("glucose") >= _GLUCOSE_100)
        | p.answer("glucose_treated")
        | p.answer("diabetes"),
    )
    return (p.measure("age", "years") < 16).choose(child, _idf(adult, p, sex))


def _impaired_tolerance(p: Patient) -> Truth:
    return p.meets("glucose_120", lambda glucose: glucose >= _GLUCOSE_140)


def _chinese(p: Patient, sex: int) -> Truth:
    raised = (p.recorded("glucose") >= _GLUCOSE_110) | _impaired_tolerance(p)
    return at_least(
        3,
        p.recorded("waist") >= _waists(90, 85)[sex],
        p.recorded("triglycerides") >= _TRIGLYCERIDES,
        p.recorded("hdl") < {"mg/dL": 40, "mmol/L": 1.04},
        _pressure(p) | p.answer("bp_treated"),
        raised | p.answer("glucose_treated"),
    )


def _who(p: Patient, sex: int) -> Truth:
    resistant = (p.recorded("glucose") >= _GLUCOSE_110) | _impaired_tolerance(p)
    for role in ("diabetes", "glucose_treated", "insulin_resistant"):
        resistant |= p.answer(role)
    obese = p.bmi > 30 + _ROUNDING
    if p.has("waist") and p.has("hip"):
        obese |= waist_to_hip(p) > (0.90, 0.85)[sex] + _ROUNDING
    low_hdl = p.recorded("hdl") < ({"mg/dL": 35, "mmol/L": 0.9}, {"mg/dL": 39, "mmol/L": 1.0})[sex]
    return resistant & at_least(
        2,
        obese,
        (p.recorded("triglycerides") >= _TRIGLYCERIDES) | low_hdl,
        _pressure(p, 140, 90),
        p.meets("acr", lambda ratio: ratio >= {"mg/g": 30})
        | p.meets("albumin_excretion", lambda rate: rate >= {"µg/min": 20}),
    )


def has_diabetes(p: Patient) -> Truth:
    """Known or treated diabetes, or fasting glucose in the diabetic range."""
    high = p.recorded("glucose") >= {"mg/dL": 126, "mmol/L": 7.0}
    return high | p.answer("diabetes") | p.answer("glucose_treated")


def _egir(p: Patient, sex: int) -> Truth:
    assert p.insulin_cutoff is not None
    low_hdl = p.recorded("hdl") < {"mg/dL": 39, "mmol/L": 1.0}
    lipids = (p.recorded("triglycerides") > {"mmol/L": 2.0}) | low_hdl
    return (p.recorded("insulin").values > p.insulin_cutoff) & at_least(
        2,
        p.recorded("waist") >= _waists(94, 80)[sex],
        lipids | p.answer("lipid_treated"),
        _pressure(p, 140, 90) | p.answer("bp_treated"),
        p.recorded("glucose") >= _GLUCOSE_110,
    )


def _label(rule: Rule, p: Patient) -> Column:
    return p.male.choose(rule(p, 0), rule(p, 1)).number


def _egir_label(p: Patient) -> Column:
    return _label(_egir, p).only_if((~has_diabetes(p)).possible)


def _syndrome(name: str, source: str, rule: Rule, *on_request: str) -> Definition:
    return Definition(
        f"mets_{name}",
        f"Metabolic syndrome ({source})",
        partial(_label, rule),
        needs=COMPONENTS,
        optional=TREATMENTS,
        on_request=on_request,
        levels=YES_NO,
        for_adults=True,
    )


def _by_population() -> Iterator[Definition]:
    idf = {"": (94, 80), "_asian": (90, 80), "_japanese": (85, 90)}
    for suffix, (men, women) in idf.items():
        rule = partial(_idf, _waists(men, women))
        source = f"IDF 2005, waist {men}/{women} cm"
        adult = _syndrome(f"idf{suffix}", source, rule, "diabetes", "bmi", "waist_cutoff")
        yield replace(adult, optional=(*TREATMENTS, "age"), ages=(16, math.inf), for_adults=False)
    for suffix, (men, women) in (idf | {"_us": (102, 88), "_chinese": (85, 80)}).items():
        rule = partial(_three_of_five, _waists(men, women), _HARMONIZED_HDL)
        source = f"Harmonized 2009, waist {men}/{women} cm"
        yield _syndrome(f"harmonized{suffix}", source, rule, "waist_cutoff")


def _severity(equation: str, ethnicity: str, p: Patient) -> Column:
    sizes = {"adult_waist": lambda: p.measure("waist", "cm"), "adult_bmi": lambda: p.bmi}
    size = sizes[equation]() if equation in sizes else p.measure("bmi_z")
    scores = {
        row["sex"]: float(row["intercept"])
        + float(row["size"]) * size
        + float(row["hdl"]) * p.measure("hdl", "mg/dL")
        + float(row["sbp"]) * p.measure("sbp", "mmHg")
        + float(row["ln_tg"]) * log(p.measure("triglycerides", "mg/dL"))
        + float(row["glucose"]) * p.measure("glucose", "mg/dL")
        for row in rows_of("mets_severity_z")
        if (row["equation"], row["ethnicity"]) == (equation, ethnicity)
    }
    return p.by_sex(men=scores["male"], women=scores["female"])


def _severity_scores() -> Iterator[Definition]:
    equations = (
        ("", "adult_waist", "waist", "adults, by waist", (20, math.inf)),
        ("_bmi", "adult_bmi", "bmi", "adults, by BMI", (20, math.inf)),
        ("_adolescent", "adolescent_bmi_z", "bmi_z", "adolescents", (12, 20)),
    )
    for suffix, equation, size, who, ages in equations:
        for ethnicity in ("white", "black", "hispanic"):
            yield Definition(
                f"mets_z{suffix}_{ethnicity}",
                f"MetS severity z-score (US {ethnicity.title()} {who})",
                partial(_severity, equation, ethnicity),
                needs=("sex", size, "sbp", "glucose", "triglycerides", "hdl"),
                optional=("age",),
                ages=ages,
            )


EGIR = replace(
    _syndrome("egir", "EGIR 1999", _egir),
    formula=_egir_label,
    needs=(*COMPONENTS, "insulin"),
    optional=(*TREATMENTS, "diabetes"),
    caveat="It is empty for people with diabetes.",
)

DEFINITIONS = (
    replace(_syndrome("atp3_2001", "ATP III 2001", _atp3_2001), optional=()),
    _syndrome("atp3_2005", "revised ATP III 2005", partial(_three_of_five, _ATP_WAIST, _HDL)),
    *_by_population(),
    replace(
        _syndrome(
            "idf_children", "IDF 2007, from age 10", _idf_children, "diabetes", "waist_cutoff"
        ),
        needs=(*COMPONENTS, "age", "waist_p90"),
        ages=(10, math.inf),
        for_adults=False,
    ),
    _syndrome("korean", "Korean", partial(_three_of_five, _waists(90, 85), _HDL)),
    replace(_syndrome("chinese", "Chinese 2016", _chinese, "glucose_120"), optional=TREATMENTS[:2]),
    replace(
        _syndrome("who", "WHO 1999", _who),
        needs=("sex", "bmi", *COMPONENTS[2:]),
        optional=(
            *("waist", "hip", "glucose_120", "diabetes", "glucose_treated"),
            *("insulin_resistant", "acr", "albumin_excretion"),
        ),
    ),
    EGIR,
    *_severity_scores(),
)
