import numpy as np
import pandas as pd
import pytest
from support.clinic import GENUINE, clinic, cohort_of, findings, flagged, left_out

FRAME = clinic(400)
ILL = (FRAME.ill == "yes").to_numpy()
RNG = np.random.default_rng(1)
NOISE, DRAW = RNG.normal(size=400), RNG.integers(0, 15, 400)

LEAKS = {
    "copy": FRAME.ill,
    "reversed": np.where(ILL, 1, 2),
    "recoded": np.where(ILL, "ward B", "home"),
    "few_errors": ILL ^ (np.arange(400) % 25 == 0),
    "partly_recorded": FRAME.ill.mask(DRAW < 7),
    "jittered": ILL + NOISE / 20,
    "dose_for_cases": np.where(ILL, 50 + 10 * NOISE, np.nan),
    "dose_for_some_cases": np.where(ILL & (DRAW < 5), 50 + 10 * NOISE, np.nan),
    "zero_for_others": np.where(ILL, 1 + DRAW, 0),
    "ticked": np.where(ILL, "x", None),
    "diagnosed_on": pd.Series(pd.date_range("2020-01-01", periods=400)).where(ILL),
    "discharged_to": np.where(ILL, None, np.where(DRAW < 8, "home", "hostel")),
    "diagnosis": [f"{'E' if ill else 'Z'}{code}" for ill, code in zip(ILL, DRAW, strict=True)],
    "billing": 100 + 2 * DRAW + ILL,
}


@pytest.fixture(scope="module")
def leaky():
    return cohort_of(FRAME.assign(**LEAKS))


@pytest.mark.parametrize("name", LEAKS)
def test_a_column_that_restates_the_outcome_is_left_out(leaky, name):
    assert name in flagged(leaky, "outcome-leak")
    assert left_out(leaky)[name] == "Restates the outcome"


def test_the_genuine_predictors_beside_leaks_stay(leaky):
    assert leaky.schema.names == GENUINE


def test_naming_a_leak_keeps_it_with_a_serious_finding():
    cohort = cohort_of(FRAME.assign(copy=FRAME.ill), predictors=["age", "copy"])
    assert cohort.schema.names == ("age", "copy")
    assert [found.severity for found in findings(cohort, "outcome-leak")] == ["serious"]


@pytest.mark.parametrize(
    ("name", "values", "cut"),
    [
        ("hba1c", (5.9 + 0.6 * NOISE).round(1), 6.5),
        ("x7", (5.9 + 0.6 * NOISE).round(1), 6.5),
        ("skewed", np.exp(2 * NOISE), 3),
        ("score", DRAW, 10),
        ("grade", DRAW % 5, 3),
    ],
)
def test_a_measurement_stays_even_when_the_outcome_is_a_cut_off_on_it(name, values, cut):
    cohort = cohort_of(FRAME.assign(**{name: values, "ill": values >= cut}))
    assert name in cohort.schema.names
    assert flagged(cohort, "strong-predictor") == {name}
    assert not findings(cohort, "outcome-leak")


def test_a_measurement_that_is_abnormal_at_both_ends_stays():
    cohort = cohort_of(FRAME.assign(level=130 + DRAW, ill=(DRAW < 3) | (DRAW > 11)))
    assert "level" in cohort.schema.names


def test_a_good_test_is_not_a_leak():
    result = np.where(ILL, DRAW < 12, DRAW < 2)
    assert "dipstick" in cohort_of(FRAME.assign(dipstick=result)).schema.names


def test_a_value_seen_only_in_some_cases_is_reported():
    cohort = cohort_of(FRAME.assign(sign=ILL & (DRAW < 7)))
    assert flagged(cohort, "strong-predictor") == {"sign"}


@pytest.mark.parametrize("event", [None, "d"])
def test_a_coarser_copy_of_a_multiclass_outcome_is_a_leak(event):
    frame = FRAME.assign(ill=np.array(list("abcd"))[DRAW % 4], advanced=DRAW % 4 >= 2)
    assert flagged(cohort_of(frame, event=event), "outcome-leak") == {"advanced"}


def test_a_patients_own_repeats_do_not_make_a_leak():
    frame = clinic(120).assign(patient_id=range(120), steps=DRAW[:120] * 500 + np.arange(120) % 90)
    assert "steps" in cohort_of(pd.concat([frame] * 5)).schema.names


def test_a_rare_outcome_is_not_restated_by_a_rare_exposure():
    frame = FRAME.assign(ill=np.arange(400) < 12, exposed=np.arange(400) % 50 == 0)
    assert "exposed" in cohort_of(frame).schema.names


def test_a_very_good_test_stays_and_is_reported():
    cohort = cohort_of(FRAME.assign(swab=ILL ^ (np.arange(400) % 9 == 0)))
    assert "swab" in cohort.schema.names
    assert flagged(cohort, "strong-predictor") == {"swab"}


def test_a_biomarker_that_is_far_higher_in_a_rare_disease_stays():
    ill = np.arange(400) < 12
    values = np.where(ill, 50 + 15 * NOISE, np.abs(NOISE) / 10)
    assert flagged(cohort_of(FRAME.assign(ill=ill, x7=values)), "strong-predictor") == {"x7"}
