"""Every formula against a worked example or another program's output."""

import json
from itertools import product

import numpy as np
import pandas as pd
import pytest
from support.deriving import derived

from riskglass.clinical.answers import QUESTIONS
from riskglass.clinical.definitions import DEFINITIONS, definition_named
from riskglass.clinical.eq5d import VALUE_SETS
from riskglass.clinical.measurements import MEASUREMENTS
from riskglass.core.errors import InputError
from riskglass.study.derive import derive

WOMAN = {
    "sex": "female", "age": 55, "height": 1.65, "weight": 70, "waist": 89, "hip": 102,
    "tg": 1.7, "hdl": 1.2, "glucose": 5.6, "insulin": 12,
}  # fmt: skip
INDICES = {
    "bmi": 25.7117, "whr": 0.8725, "whtr": 0.5394, "bri": 4.1276, "absi": 0.079536,
    "conicity": 1.2536, "bai": 30.1254, "avi": 15.9603, "cun_bae": 38.4362, "lap": 52.70,
    "vai": 2.7778, "tyg": 8.9353, "homa_ir": 2.9867, "quicki": 0.3244,
}  # fmt: skip
EQ5D = {f"eq5d_{name.lower().replace(' ', '_')}": name.replace(" ", "") for name in VALUE_SETS}
DIMENSIONS = ["mobility", "self_care", "usual_activities", "pain", "anxiety"]


@pytest.fixture
def oracle(shared):
    return lambda name: pd.read_csv(shared / "reference/oracles" / f"{name}.csv")


def test_every_role_of_every_definition_exists():
    roles = {role for definition in DEFINITIONS.values() for role in definition.roles}
    assert roles <= {*MEASUREMENTS, *QUESTIONS}


def test_the_indices_of_the_worked_example_in_either_system_of_units():
    american = {
        "sex": "F", "age": 55, "height_in": 165 / 2.54, "weight_lb": 70 / 0.45359237,
        "waist_in": 89 / 2.54, "hip_in": 102 / 2.54, "tg": 1.7 / 0.01129, "hdl": 1.2 / 0.02586,
        "glucose": 5.6 / 0.05551, "insulin_pmol": 72,
    }  # fmt: skip
    for row, tolerance in ((WOMAN, 2e-4), (american, 1e-3)):
        result = derive(pd.DataFrame([row]), add=list(INDICES))
        assert result.loc[0, list(INDICES)].to_dict() == pytest.approx(INDICES, rel=tolerance)


def test_the_male_forms():
    man = WOMAN | {"sex": "male"}
    assert derived("lap", [man]) == [pytest.approx(24 * 1.7)]
    expected = 89 / (39.68 + 1.88 * 25.7117) * 1.7 / 1.03 * 1.31 / 1.2
    assert derived("vai", [man]) == [pytest.approx(expected, rel=1e-5)]


def test_matsuda_with_plain_and_trapezoidal_means():
    curves = {"glucose": (90, 150, 140, 120, 110), "insulin": (10, 60, 70, 50, 40)}
    row = {f"{name}_{30 * at}": v for name, curve in curves.items() for at, v in enumerate(curve)}
    assert derived("matsuda", [row]) == [pytest.approx(4.4496, abs=1e-4)]
    assert derived("matsuda_trapezoid", [row]) == [pytest.approx(4.1236, abs=1e-4)]


def test_hyperinsulinemia_needs_both_samples_high_or_a_high_sum():
    samples = [(16, 50, 76), (15, 50, 76), (16, 50, 75), (10, 250, 41), (10, 250, 40)]
    samples += [(10, None, 40), (10, 295, None)]
    rows = pd.DataFrame(samples, columns=["insulin_0", "insulin_60", "insulin_120"])
    assert derived("hyperinsulinemia", rows) == ["yes", "no", "no", "yes", "no", None, "yes"]
    assert derived("hyperinsulinemia_fasting", {"insulin_pmol": [90, 91]}) == ["no", "yes"]


def test_scaled_features_and_rmrs_equal_the_authors_script(oracle):
    people = oracle("shin_features_rmrs")
    names = ["wc", "bp", "bpwc_add", "bpwc_mul", "bpwc_dif", "rmrs"]
    result = derive(people.iloc[:, :7], add=names)
    wc, bp = people["WC"], people["BP"]
    expected = np.c_[wc, bp, bp + wc, bp * wc, bp - wc, people["RMRS"]]
    np.testing.assert_allclose(result[names], expected, rtol=0, atol=1e-9)


def test_score2_equals_r(oracle):
    for region, people in oracle("score2").groupby("region"):
        risks = derived(f"score2_{region.lower().replace(' ', '_')}", people)
        np.testing.assert_allclose(risks, people["risk_percent"], rtol=0, atol=0.05)


def test_framingham_equals_r(oracle):
    people = oracle("framingham_2008")
    result = derive(people, add="framingham,framingham_bmi")
    np.testing.assert_allclose(result["framingham"], people["risk_lipids_percent"], atol=0.005)
    uncapped = result.dropna()
    np.testing.assert_allclose(uncapped["framingham_bmi"], uncapped["risk_bmi_percent"], atol=0.005)


def test_a_risk_score_is_empty_outside_its_population():
    row = {"sex": "male", "smoker": "no", "sbp": 140, "tc": 5.5, "hdl": 1.3, "bp_treated": "no"}
    cases = [(age, "no", "no") for age in (29, 30, 39, 40, 74, 75)]
    cases += [(69, "yes", "no"), (70, "yes", "no"), (60, "no", "yes")]
    rows = [row | {"age": a, "diabetes": d, "prior_cvd": c} for a, d, c in cases]
    given = derive(pd.DataFrame(rows), add="score2_low,framingham").notna()
    assert given["score2_low"].tolist() == [0, 0, 0, 1, 1, 1, 0, 1, 0]
    assert given["framingham"].tolist() == [0, 1, 1, 1, 1, 0, 1, 1, 0]


def test_eq5d_equals_r_from_a_state(oracle):
    states = oracle("eq5d5l_index")
    result = derive(states[["state"]], add=list(EQ5D), map={"eq5d_state": "state"})
    np.testing.assert_allclose(result[list(EQ5D)], states[list(EQ5D.values())], atol=1e-6)


def test_eq5d_equals_r_over_all_states(shared):
    summary = json.loads((shared / "reference/oracles/eq5d5l_all_states_summary.json").read_text())
    states = pd.DataFrame(product(range(1, 6), repeat=5), columns=DIMENSIONS)
    result = derive(states, add=list(EQ5D))
    for name, country in EQ5D.items():
        expected, index = summary["summary"][country], result[name].round(6)
        assert index.sum() == pytest.approx(expected["sum"], abs=2e-3)
        assert index.min() == pytest.approx(expected["min"], abs=1e-6)
        assert (index < 0).sum() == expected["states_below_zero"]


def test_eq5d_is_empty_for_an_answer_that_is_not_a_level():
    states = {"eq5d_state": [11111, 11611, 10111, 11119, 1111, None, 21111.5, 55555]}
    assert derived("eq5d_usa", states) == [1, *[None] * 6, pytest.approx(-0.573)]


def test_eq5d_prefers_the_five_level_columns_and_doubts_three_level_ones(shared):
    people = pd.read_csv(shared / "data/cohorts/eq5d5l_six_countries.csv.gz").dropna()
    assert derived("eq5d_uk", people) == pytest.approx(derived("eq5d_uk", people[["profile5L"]]))
    with pytest.raises(InputError, match="may be the three-level EQ-5D-3L"):
        derived("eq5d_uk", people[["mobility", "selfcare", "activity", "pain", "anxiety"]])


def test_dii_equals_the_other_program(oracle):
    intakes = oracle("dii")
    np.testing.assert_allclose(derived("dii", intakes.iloc[:, :-1]), intakes["dii"], atol=1e-6)


def test_dii_takes_all_45_parameters_by_their_published_names(shared):
    constants = pd.read_csv(shared / "reference/dii_constants.csv").set_index("parameter")
    one_sd_up = (constants["global_mean"] + constants["global_sd"]).to_frame().T
    expected = 0.6826894921 * constants["effect_score"].sum()
    assert derived("dii", one_sd_up) == [pytest.approx(expected)]


def test_dii_takes_no_blood_value_for_an_intake_and_converts_caffeine():
    foods = {"fibre_g": [10.0, 30.0], "caffeine_mg": [8050.0, 8050.0]}
    blood = {"sex": ["f", "m"], "cholesterol": [190, 220], "iron": [15, 20], "magnesium": [2, 2.1]}
    assert derived("dii", foods | blood) == pytest.approx(derived("dii", {"fiber": [10, 30]}))
    with pytest.raises(InputError, match="could be an intake or a blood level"):
        derived("dii", foods | {"cholesterol": [190, 220]})
    with pytest.raises(InputError, match=r"'caffeine' .* do not look like daily intake"):
        derived("dii", {"fibre": [10, 30], "caffeine": [150, 220]})


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("homair", "Did you mean 'homa_ir'"),
        ("score2", "several forms. Choose from 'score2_low'"),
        ("bWC", "not published in full"),
    ],
)
def test_an_unknown_name_says_what_there_is(name, message):
    with pytest.raises(InputError, match=message):
        definition_named(name)
