import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.clinic import clinic, cohort_of, findings, patients

from riskglass.cohort.identity.duplicates import duplicate_groups, joined

FRAME = clinic(200)


def repeats(values):
    return len(values) - len(set(duplicate_groups(values, np.arange(len(values)))))


@pytest.mark.parametrize(
    "differing",
    [
        {},
        {"id": range(260)},
        {"n": range(260)},
        {"ill": np.resize(["yes", "no", "no"], 260)},
        {"note": [f"seen by nurse {n}" for n in range(260)]},
    ],
)
def test_copies_share_a_patient_number(differing):
    cohort = cohort_of(pd.concat([FRAME, FRAME.head(60)]).assign(**differing))
    assert (cohort.dataset.patient[200:] == cohort.dataset.patient[:60]).all()
    assert patients(cohort) == 200
    assert findings(cohort, "duplicate-rows")[0].message.startswith("60 rows of 260")


def test_copies_are_found_on_the_whole_record_when_few_predictors_are_named():
    assert patients(cohort_of(pd.concat([FRAME] * 2), predictors=["sex", "smoking"])) == 200


def test_copies_that_differ_in_a_column_that_the_model_never_sees():
    frame = pd.concat([FRAME] * 2).assign(batch=np.repeat(["first", "second"], 200))
    assert patients(cohort_of(frame, exclude=["batch"])) == 200


def test_copies_that_differ_only_in_a_column_that_says_where_they_came_from():
    frame = pd.concat([FRAME] * 2).assign(batch=np.repeat(["first", "second"], 200))
    assert patients(cohort_of(frame)) == 200


def test_oversampled_cases_are_copies():
    assert patients(cohort_of(pd.concat([FRAME, *[FRAME[FRAME.ill == "yes"]] * 8]))) == 200


def test_identifiers_and_copies_are_joined():
    frame = pd.concat([FRAME, FRAME.head(40)]).assign(patient_id=np.arange(240) // 2)
    assert patients(cohort_of(frame)) == 100


def test_one_copy_among_many_measurements_is_found():
    values = np.random.default_rng(0).normal(size=(300, 8)).round(1)
    values[::7, 2] = np.nan
    assert repeats(np.vstack([values, values[:1]])) == 1


@pytest.mark.parametrize("rows", [30, 300, 5000])
def test_five_yes_no_answers_are_not_duplicates(rows):
    assert repeats(np.random.default_rng(rows).integers(0, 2, (rows, 5)).astype(float)) == 0


def test_a_computed_column_does_not_make_coincidences_unlikely():
    rng = np.random.default_rng(0)
    height, weight = rng.normal(170, 8, 2000).round(), rng.normal(75, 12, 2000).round()
    assert repeats(np.c_[height, weight, weight / height**2, height / 2.54]) == 0


@given(st.lists(st.tuples(st.integers(0, 9), st.integers(0, 9)), min_size=1, max_size=14))
def test_joined_groups_are_the_transitive_closure(pairs):
    first, second = np.array(pairs).T
    linked = (first[:, None] == first) | (second[:, None] == second)
    closure = np.linalg.matrix_power(linked, len(pairs))
    groups = joined(first, second)
    assert ((groups[:, None] == groups) == closure).all()


@pytest.mark.parametrize(("items", "cuts"), [(40, [0]), (20, [1.3]), (20, [-1, 0, 0.7, 1.4])])
def test_patients_who_give_every_item_the_same_answer_are_not_duplicates(items, cuts):
    rng = np.random.default_rng(0)
    traits = 0.8 * rng.normal(size=(4000, 1)) + 0.6 * rng.normal(size=(4000, items))
    assert repeats(np.digitize(traits, cuts).astype(float)) == 0


def test_copies_whose_equal_values_differ_in_their_bits():
    values = np.c_[np.random.default_rng(0).normal(size=(200, 3)), np.full((200, 2), [0.0, np.nan])]
    copies = np.c_[values[:, :3], np.full((200, 2), [-0.0, -np.nan])]
    assert (repeats(values), repeats(np.r_[values, copies])) == (0, 200)
