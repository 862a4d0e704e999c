from itertools import product

import numpy as np
import pandas as pd
import pytest
from support.deriving import HEALTHY, adults, derived

from riskglass.core.errors import InputError
from riskglass.study.derive import derive

RAISED = {"tg_mgdl": 200.0, "sbp": 150.0}
SI = {"sex": "male", "waist_cm": 80, "sbp": 150, "dbp": 70}


def plain_rule(name, row):
    """The definitions as the guidelines word them, for a complete row in mg/dL."""
    man = row.sex == "male"
    tg = row.triglycerides >= 150 or row.lipid_treated
    hdl = row.hdl < (40 if man else 50) or row.lipid_treated
    high = row.sbp >= 130 or row.dbp >= 85
    bp, glucose = high or row.bp_treated, row.glucose >= 100 or row.glucose_treated
    others = sum(map(bool, (tg, hdl, bp, glucose)))
    match name:
        case "mets_atp3_2001":
            met = (row.waist > (102 if man else 88), row.triglycerides >= 150, high)
            return sum((*met, row.hdl < (40 if man else 50), row.glucose >= 110)) >= 3
        case "mets_chinese":
            sugar = row.glucose >= 110 or row.glucose_treated
            fats = (row.triglycerides >= 150, row.hdl < 40)
            return sum(map(bool, (row.waist >= (90 if man else 85), *fats, bp, sugar))) >= 3
        case "mets_who":
            fats = row.triglycerides >= 150 or row.hdl < (35 if man else 39)
            met = (row.weight / (row.height / 100) ** 2 > 30, fats, row.sbp >= 140 or row.dbp >= 90)
            return (row.glucose >= 110 or row.glucose_treated) and sum(met) >= 2
    large = row.waist >= WAISTS[name][not man]
    return (large and others >= 2) if "idf" in name else large + others >= 3


WAISTS = {
    "mets_atp3_2005": (102, 88),
    "mets_korean": (90, 85),
    "mets_idf": (94, 80),
    "mets_idf_asian": (90, 80),
    "mets_idf_japanese": (85, 90),
    "mets_harmonized": (94, 80),
    "mets_harmonized_asian": (90, 80),
    "mets_harmonized_japanese": (85, 90),
    "mets_harmonized_us": (102, 88),
    "mets_harmonized_chinese": (85, 80),
}


def test_each_definition_equals_its_wording_on_whole_numbers_that_hit_the_cut_offs():
    rng = np.random.default_rng(1)
    frame = adults(1500).round()
    for role in ("bp_treated", "glucose_treated", "lipid_treated"):
        frame[role] = (rng.random(len(frame)) < 0.1).astype(int)
    names = [*WAISTS, "mets_atp3_2001", "mets_chinese", "mets_who"]
    result, rows = derive(frame, add=names), list(frame.itertuples())
    for name in names:
        expected = ["yes" if plain_rule(name, row) else "no" for row in rows]
        assert result[name].tolist() == expected, name
        assert 20 < expected.count("yes") < 1200


@pytest.mark.parametrize("name", ["mets_atp3_2005", "mets_idf"])
def test_a_label_is_given_exactly_when_the_missing_values_cannot_change_it(name):
    choices = {
        "sex": ("male", "female"),
        "waist": (75, 91, 110),
        "sbp": (120, 140),
        "glucose": (90, 120),
        "triglycerides": (100, 200),
        "hdl": (35, 45, 60),
        "lipid_treated": (0, 1),
    }
    rows = pd.DataFrame(product(*((*v, None) for v in choices.values())), columns=list(choices))
    rows = rows.sample(500, random_state=0).assign(dbp=70, bp_treated=0, glucose_treated=0)
    expected = []
    for row in rows.to_dict("records"):
        cells = [choices[key] if pd.isna(cell) else (cell,) for key, cell in row.items()]
        completions = (type("Row", (), dict(zip(row, c, strict=True))) for c in product(*cells))
        labels = {"yes" if plain_rule(name, completion) else "no" for completion in completions}
        expected.append(labels.pop() if len(labels) == 1 else None)
    assert derived(name, rows) == expected
    assert {*expected} == {"yes", "no", None}


def test_a_cut_off_is_compared_in_the_recorded_unit():
    in_mass = [HEALTHY | RAISED | {"glucose_mgdl": value} for value in (100, 99.9)]
    assert derived("mets_atp3_2005", in_mass) == ["yes", "no"]
    molar = [
        SI | {"glucose_mmol": glucose, "tg_mmol": tg, "hdl_mmol": hdl}
        for glucose, tg, hdl in [
            *((5.6, 1.7, 1.5), (5.58, 1.7, 1.5), (5.6, 1.695, 1.5)),
            *((5.6, 1.0, 1.03), (5.6, 1.0, 1.02)),
        ]
    ]
    assert derived("mets_atp3_2005", molar) == ["yes", "no", "no", "no", "yes"]


@pytest.mark.parametrize(
    ("name", "role", "unit", "met", "not_met"),
    [
        ("mets_chinese", "triglycerides", "mg/dL", 150, 149),
        ("mets_chinese", "triglycerides", "mmol/L", 1.7, 1.69),
        ("mets_chinese", "hdl", "mg/dL", 39, 40),
        ("mets_chinese", "hdl", "mmol/L", 1.03, 1.04),
        ("mets_chinese", "glucose_120", "mg/dL", 140, 139),
        ("mets_chinese", "glucose_120", "g/L", 1.4, 1.39),
        ("mets_harmonized_us", "waist", "in", 40, 39.9),
        ("mets_harmonized", "waist", "in", 37, 36.9),
        ("mets_harmonized", "waist", "m", 0.94, 0.93),
        ("mets_atp3_2005", "sbp", "kPa", 17.3, 17.2),
        ("mets_atp3_2005", "dbp", "kPa", 11.3, 11.2),
    ],
)
def test_a_value_on_a_cut_off_falls_on_the_same_side_in_every_unit(name, role, unit, met, not_met):
    two_others = {"waist_cm": 110} if role in ("sbp", "dbp") else {"sbp": 150}
    two_others |= {"tg_mgdl": 200} if "glucose" in role else {"glucose_mgdl": 120}
    rows = [HEALTHY | two_others | {"value": value} for value in (met, not_met)]
    assert derived(name, rows, map={role: f"value:{unit}"}) == ["yes", "no"]


def test_a_computed_value_on_a_cut_off_is_not_moved_by_rounding_error():
    row = {key: value for key, value in HEALTHY.items() if key != "waist_cm"}
    large = row | RAISED | {"waist_m": 1.13, "limit": 113}
    assert derived("mets_idf", [large], map={"waist_cutoff": "limit:cm"}) == ["yes"]
    row |= {"bmi": 25, "glucose_mgdl": 120, "sbp": 150, "hip_m": 1.2}
    assert derived("mets_who", [row | {"waist_m": w} for w in (1.08, 1.09)]) == ["no", "yes"]


def test_waists_in_metres_and_inches():
    row = {key: value for key, value in (HEALTHY | RAISED).items() if key != "waist_cm"}
    assert derived("mets_atp3_2005", [row | {"waist_m": w} for w in (1.02, 1.01)]) == ["yes", "no"]
    assert derived("mets_atp3_2005", [row | {"waist_in": w} for w in (40, 39.5)]) == ["yes", "no"]


def test_idf_takes_bmi_diabetes_and_each_patients_waist_cut_off_only_when_mapped():
    row = HEALTHY | RAISED | {"waist_cm": 91, "bmi": 31, "limit": 90}
    assert derived("mets_idf", [row]) == ["no"]
    assert derived("mets_idf", [row], map={"bmi": "bmi"}) == ["yes"]
    assert derived("mets_idf", [row], map={"waist_cutoff": "limit"}) == ["yes"]
    row = HEALTHY | {"waist_cm": 100, "sbp": 150, "diabetes": "yes"}
    assert derived("mets_idf", [row], map={"diabetes": "diabetes"}) == ["yes"]


def test_idf_for_children():
    girl = HEALTHY | {"sex": "female", "sbp": 135, "waist_cm": 76, "waist_p90": 75, "hdl_mgdl": 38}
    rows = [
        girl | {"age": 9},
        girl | {"age": 12},
        girl | {"age": 12, "hdl_mgdl": 45},
        girl | {"age": 15, "waist_cm": 81, "waist_p90": 84},
        girl | {"age": 16},
        girl | {"age": 16, "waist_cm": 81, "hdl_mgdl": 45},
    ]
    assert derived("mets_idf_children", rows) == [None, "yes", "no", "yes", "no", "yes"]
    assert derived("mets_idf", rows) == [None, None, None, None, "no", "yes"]


def test_who_counts_the_waist_to_hip_ratio_tolerance_and_albuminuria():
    row = HEALTHY | {"bmi": 25, "hip_cm": 100, "glucose_120": 150, "acr_mg_g": 40}
    rows = [row | {"waist_cm": 91}, row | {"waist_cm": 90}]
    rows += [rows[0] | {"glucose_120": 139}, rows[0] | {"acr_mg_g": 29}]
    assert derived("mets_who", rows) == ["yes", "no", "no", "no"]


def test_egir_takes_its_quartile_from_those_without_diabetes():
    row = HEALTHY | {"waist_cm": 100, "sbp": 150}
    rows = [row | {"insulin_uuml": level} for level in range(1, 22)]
    rows += [row | {"insulin_uuml": 60, "glucose_mgdl": 126}] * 3
    assert derived("mets_egir", rows) == ["no"] * 16 + ["yes"] * 5 + [None] * 3
    assert derived("mets_egir", rows[:3], insulin_cutoff=2) == ["no", "no", "yes"]
    with pytest.raises(InputError, match=r"too few of them\. Give it with .*insulin_cutoff"):
        derived("mets_egir", rows[:3])


def test_the_severity_score_of_the_worked_example():
    woman = {"sex": "F", "waist": 89, "hdl": 45, "sbp": 140, "tg": 170, "glucose": 105}
    scores = derived("mets_z_white", [woman | {"age": 50}, woman | {"age": 19}])
    assert scores == [pytest.approx(0.6218, abs=1e-4), None]


def test_the_korean_count_in_a_real_check_up_file(shared):
    result = derive(shared / "data/cohorts/korea_nhis.csv.gz", add="mets_korean")
    assert result["mets_korean"].value_counts().to_dict() == {"no": 9158, "yes": 1981}
