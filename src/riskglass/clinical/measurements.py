"""The catalogue of known measurements and their units.

Laboratory factors are those of the NHANES laboratory documentation. Plausible ranges reach past
the extremes seen in living people, from premature infants to the very old.
"""

import re
from dataclasses import replace

from riskglass.clinical.constants import rows_of
from riskglass.clinical.units import Measurement, Range, Unit

OGTT_MINUTES = (30, 60, 90, 120)
EQ5D_DIMENSIONS = {
    "MO": "eq5d_mobility",
    "SC": "eq5d_self_care",
    "UA": "eq5d_activities",
    "PD": "eq5d_pain",
    "AD": "eq5d_anxiety",
}

_NO_UNIT = (Unit(""),)
_LENGTH = (Unit("cm"), Unit("m", 100), Unit("in", 2.54), Unit("mm", 0.1, rare=True))
_PRESSURE = (Unit("mmHg"), Unit("kPa", 7.50062, rare=True))
_ENZYME = (Unit("U/L"),)


def _mass_or_molar(mmol_per_mg: float) -> tuple[Unit, ...]:
    return Unit("mg/dL"), Unit("mmol/L", 1 / mmol_per_mg), Unit("g/L", 100, rare=True)


# Each entry gives: role, title, names, units, then the typical, usual and plausible ranges.
# fmt: off
_BODY = (
    Measurement(
        "age", "age", "age ridageyr ageatbaseline ageatvisit ageatexam ageatentry ageatenrolment "
        "ageatenrollment ageatadmission ageatdiagnosis ageatscreening edad idade umur varsta",
        (Unit("years"), Unit("months", 1 / 12, rare=True), Unit("weeks", 7 / 365.25, rare=True),
         Unit("days", 1 / 365.25, rare=True)),
        (1, 105), (0, 108), (0, 123)),
    Measurement(
        "height", "height", "height ht bodyheight standingheight stature bmxht",
        (*_LENGTH, Unit("ft", 30.48, rare=True)), (140, 195), (120, 220), (18, 252), smallest=30),
    Measurement(
        "weight", "weight", "weight wt bodyweight bmxwt",
        (Unit("kg"), Unit("lb", 0.45359237), Unit("g", 0.001, rare=True)),
        (48, 160), (25, 250), (0.2, 650), smallest=0.5, follows="height"),
    Measurement(
        "bmi", "body mass index", "bmi bodymassindex imc bmxbmi", (Unit("kg/m²"),),
        (12, 60), (10, 85), (4, 260)),
    Measurement(
        "body_mass", "weight or body mass index", "mass bodymass", _NO_UNIT,
        (18, 200), (12, 450), (0.2, 1400)),
    Measurement(
        "waist", "waist circumference", "waist wc waistcircumference waistcirc waistline "
        "waistgirth abdominalcircumference bmxwaist", _LENGTH,
        (62, 140), (45, 200), (12, 305), smallest=25, follows="height"),
    Measurement(
        "hip", "hip circumference", "hip hips hipcircumference hipcirc hipgirth bmxhip", _LENGTH,
        (78, 150), (60, 210), (12, 305), smallest=25, follows="height"),
    Measurement(
        "skinfold", "skinfold thickness", "triceps tricepsskinfold skinfold skinthickness "
        "skinfoldthickness tricepsskinfoldthickness subscapularskinfold bmxtri", (Unit("mm"),),
        (5, 45), (2, 70), (0.5, 120)),
    Measurement(
        "sbp", "systolic blood pressure", "sbp systolic systolicbp systolicpressure sysbp bpsys "
        "systolicbloodpressure bloodpressuresystolic bpsystolic sys bpxsy bpxosy", _PRESSURE,
        (85, 200), (60, 270), (15, 380), smallest=35),
    Measurement(
        "dbp", "diastolic blood pressure", "dbp diastolic diastolicbp diastolicpressure diabp "
        "bpdia diastolicbloodpressure bloodpressurediastolic bpdiastolic diasbp dia relaxation "
        "bpxdi bpxodi", _PRESSURE, (45, 115), (10, 160), (1, 360), smallest=10),
    Measurement(
        "blood_pressure", "blood pressure", "pressure bloodpressure bp meanarterialpressure",
        _PRESSURE, (55, 180), (20, 270), (1, 380)),
    Measurement(
        "pulse", "pulse", "pulse pulserate heartrate hr bpxpls", (Unit("bpm"),),
        (45, 180), (25, 230), (5, 600)),
    Measurement(
        "temperature", "body temperature", "temperature temp bodytemperature",
        (Unit("°C"), Unit("°F", 5 / 9, -160 / 9)), (35, 40), (30, 43), (11, 47)),
)

_GLUCOSE = Measurement(
    "glucose", "fasting glucose", "glucose glu gluc fbs fbg fpg bloodsugar glycaemia glycemia "
    "fastingglucose bloodglucose glucose0 glu0 g0 lbxglu lbdglusi", _mass_or_molar(0.05551),
    (55, 400), (30, 900), (9, 2700))
# Zero is plausible: the column may be a dose, or the level may be undetectable.
_INSULIN = Measurement(
    "insulin", "fasting insulin", "insulin fastinginsulin insulin0 ins0 i0 lbxin lbdinsi",
    (Unit("µU/mL"), Unit("pmol/L", 1 / 6)), (3.5, 250), (0.3, 1000), (0, 20_000))
_CHOLESTEROL = _mass_or_molar(0.02586)
_BLOOD = (
    _GLUCOSE,
    _INSULIN,
    Measurement(
        "triglycerides", "triglycerides", "triglycerides triglyceride tg trig trigs trigly "
        "triacylglycerol lbxtr lbdtrsi", _mass_or_molar(0.01129),
        (40, 700), (12, 4500), (3, 30_000)),
    Measurement(
        "cholesterol", "total cholesterol", "cholesterol chol tc totalcholesterol totalchol "
        "cholesteroltotal totchol tchol lbxtc lbdtcsi", _CHOLESTEROL,
        (90, 380), (50, 700), (10, 4000)),
    Measurement(
        "hdl", "HDL cholesterol", "hdl hdlc hdlchol hdlcholesterol cholesterolhdl "
        "highdensitylipoprotein lbdhdd lbxhdd lbdhddsi", _CHOLESTEROL,
        (22, 100), (7, 180), (0.5, 400)),
    Measurement(
        "ldl", "LDL cholesterol", "ldl ldlc ldlchol ldlcholesterol cholesterolldl "
        "lowdensitylipoprotein lbdldl lbdldlsi", _CHOLESTEROL, (40, 300), (9, 600), (0.5, 3000)),
    Measurement(
        "hba1c", "HbA1c", "hba1c a1c glycohemoglobin glycatedhaemoglobin glycatedhemoglobin lbxgh",
        (Unit("%"), Unit("mmol/mol", 0.09148, 2.152)), (4.2, 13), (3.5, 19), (2.2, 30)),
    Measurement(
        "creatinine", "creatinine", "creatinine creat scr lbxscr",
        (Unit("mg/dL"), Unit("µmol/L", 1 / 88.4)), (0.25, 13), (0.1, 25), (0.02, 80)),
    Measurement(
        "uric_acid", "uric acid", "uricacid urate lbxsua",
        (Unit("mg/dL"), Unit("µmol/L", 1 / 59.48), Unit("mmol/L", 1000 / 59.48)),
        (2.5, 12), (0.1, 20), (0, 90)),
    Measurement(
        "haemoglobin", "haemoglobin", "haemoglobin hemoglobin hb hgb lbxhgb",
        (Unit("g/dL"), Unit("g/L", 0.1), Unit("mmol/L", 1.611)), (6, 19), (3, 23), (0.5, 30)),
    Measurement("alt", "ALT", "alt alat sgpt", _ENZYME, (8, 300), (2, 5000), (0, 50_000)),
    Measurement("ast", "AST", "ast asat sgot", _ENZYME, (8, 300), (2, 5000), (0, 50_000)),
    Measurement("ggt", "GGT", "ggt gtp gammagt", _ENZYME, (8, 300), (2, 5000), (0, 50_000)),
)

_URINE = (
    Measurement(
        "acr", "urine albumin to creatinine ratio", "acr uacr albumincreatinineratio urdact",
        (Unit("mg/g"), Unit("mg/mmol", 8.84)), (2, 3000), (0, 20_000), (0, 100_000)),
    Measurement(
        "albumin_excretion", "urine albumin excretion", "aer uaer albuminexcretion",
        (Unit("µg/min"), Unit("mg/24h", 1 / 1.44)), (1, 2000), (0, 20_000), (0, 100_000)),
)
# fmt: on


def _after_load(fasting: Measurement, minutes: int) -> Measurement:
    stems = (fasting.role, fasting.role[:3], fasting.role[0])
    times = [f"{minutes}", f"{minutes}min"]
    if minutes % 60 == 0:
        times += [f"{minutes // 60}{hour}" for hour in ("h", "hr", "hour")]
    names = [name for stem in stems for time in times for name in (stem + time, time + stem)]
    if fasting is _GLUCOSE and minutes == 120:
        names += ["lbxglt", "lbdgltsi", "2hpg"]
    return replace(
        fasting,
        role=f"{fasting.role}_{minutes}",
        title=f"{fasting.role} at {minutes} minutes",
        names=" ".join(names),
        follows=fasting.role,
    )


def _bounded(role: str, title: str, names: str, bounds: Range, unit: str = "") -> Measurement:
    return Measurement(role, title, names, (Unit(unit),), bounds, bounds, bounds)


def _dimension(role: str, names: str) -> Measurement:
    forms = ("{}", "{}5l", "eq5d{}", "eq5d5l{}", "eq{}")
    spelt = " ".join(form.format(name) for name in names.split() for form in forms)
    return _bounded(role, f"EQ-5D-5L {role[5:].replace('_', '-')}", spelt, (1, 5))


def diet_role(parameter: str) -> str:
    """The role of one food parameter of the dietary inflammatory index."""
    return "diet_" + re.sub(r"\W+", "_", parameter.casefold())


_OTHER_FOOD_NAMES = {
    "diet_energy": "calories totalenergy",
    "diet_fiber": "fibre",
    "diet_total_fat": "fat",
    "diet_carbohydrate": "carbohydrates carbs",
    "diet_saturated_fat": "sfa satfat",
    "diet_folic_acid": "folate",
    "diet_thiamin": "thiamine",
    "diet_n_3_fatty_acid": "omega3",
    "diet_n_6_fatty_acid": "omega6",
}


def _intake(row: dict[str, str]) -> Measurement:
    role, mean = diet_role(row["parameter"]), float(row["global_mean"])
    grams = {"g": 1.0, "mg": 1e-3, "µg": 1e-6}
    own = {"ug": "µg", "RE": "µg"}.get(row["unit_per_day"], row["unit_per_day"])
    others = (
        [Unit("kJ", 1 / 4.184)]
        if own == "kcal"
        else [Unit(name, grams[name] / grams[own], rare=True) for name in grams if name != own]
    )
    stems = [role[5:].replace("_", ""), *_OTHER_FOOD_NAMES.get(role, "").split()]
    forms = ("{}", "diet{}", "dietary{}", "{}intake")
    names = " ".join(form.format(stem) for stem in stems for form in forms)
    sd = float(row["global_sd"])
    # What everybody eats has a floor, which tells magnesium eaten from magnesium in serum.
    staple = role in ("diet_energy", "diet_magnesium", "diet_protein", "diet_carbohydrate")
    typical = (mean / 2.2, mean * 1.9) if own == "kcal" else (staple * mean / 5, 3 * (mean + sd))
    usual = (typical[0] / 4, 6 * (mean + sd))
    title = f"daily intake of {row['parameter']}"
    units = (Unit(own), *others)
    return Measurement(role, title, names, units, typical, usual, (0, 1e7))


def _by_role(*measurements: Measurement) -> dict[str, Measurement]:
    return {measurement.role: measurement for measurement in measurements}


_WAIST = _by_role(*_BODY)["waist"]
_LOADED = [_after_load(each, minutes) for each in (_GLUCOSE, _INSULIN) for minutes in OGTT_MINUTES]

# Looked for in every table.
SCREENED = _by_role(*_BODY, *(replace(each, blood=True) for each in (*_BLOOD, *_LOADED)))
INTAKES = _by_role(*map(_intake, rows_of("dii_constants")))
# The rest have names that often mean something else, so they are sought only for a formula.
MEASUREMENTS = SCREENED | INTAKES | _by_role(
    *_URINE,
    replace(_WAIST, role="waist_cutoff", title="waist cut-off", names="waistcutoff"),
    replace(_WAIST, role="waist_p90", title="90th percentile of waist", names="waistp90"),
    _bounded("bmi_z", "BMI z-score", "bmiz bmizscore zbmi bmisds", (-12, 15)),
    _bounded("bone_loss", "worst radiographic bone loss", "boneloss rbl", (0, 100), "%"),
    _bounded("progression", "attachment or bone lost in five years", "", (0, 30), "mm"),
    _bounded("cigarettes", "cigarettes a day", "cigarettes cigarettesperday cigsperday", (0, 200)),
    _bounded("teeth_lost", "teeth lost to periodontitis", "teethlosttoperiodontitis", (0, 32)),
    _bounded("eq5d_state", "EQ-5D-5L state", "eq5dstate eq5dprofile eq5d5l eq5d5lstate profile5l",
             (11111, 55555)),
    _dimension("eq5d_mobility", "mobility mo"),
    _dimension("eq5d_self_care", "selfcare sc"),
    _dimension("eq5d_activities", "activities activity usualactivities ua"),
    _dimension("eq5d_pain", "pain paindiscomfort pd"),
    _dimension("eq5d_anxiety", "anxiety anxietydepression ad"),
)  # fmt: skip


def units_of(role: str) -> tuple[str, ...]:
    """The units of a role. Empty where it has none, or is not a measurement.

    >>> units_of("glucose"), units_of("sex")
    (('mg/dL', 'mmol/L', 'g/L'), ())
    """
    return tuple(filter(None, MEASUREMENTS[role].unit_names)) if role in MEASUREMENTS else ()
