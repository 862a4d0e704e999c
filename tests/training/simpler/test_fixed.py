"""A regression fixed in advance, against R's glm, coxph and finegray."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from support.oracles import REFERENCE, cohort_of, from_r, reference_patients
from support.samples import developed, planted

from riskglass.core.errors import InputError
from riskglass.core.schema import FollowUp
from riskglass.core.transforms import compute_columns
from riskglass.model.formula import Formula
from riskglass.training.simpler.fixed import fit_terms

FORMULA = "spline(age, 35, 50, 60, 75) + log(glucose) + ward*bmi"
WARDS = ["ward == 'b'", "ward == 'c'"]
COMPARED = ["log(glucose)", *WARDS, "bmi", *(f"({ward}) * bmi" for ward in WARDS)]


def patients(names=("age", "glucose", "ward", "bmi"), **changed):
    frame = reference_patients().assign(**changed)
    return cohort_of(frame[list(names)], frame.y).dataset


def followed(*, competing):
    dataset, ends = patients(), pd.read_csv(REFERENCE / "followup.csv")
    status = ends.status.to_numpy() if competing else (ends.status.to_numpy() > 0).astype(int)
    follow_up = FollowUp(columns=("years",), horizons=(5,))
    outcome = dataset.schema.outcome.model_copy(update={"follow_up": follow_up})
    schema = dataset.schema.model_copy(update={"outcome": outcome})
    return replace(dataset, schema=schema, follow_up=ends.years.to_numpy(), status=status)


def summary(model, dataset):
    """As R's values are stored."""
    curves, covariance = model.members[0].curves, model.regression.covariance
    places = np.array([model.regression.terms.index(term) for term in COMPARED])
    columns = compute_columns(dataset.values[:6], model.steps)[:, [c.column for c in curves]]
    design = np.c_[np.ones(6), columns]
    return {
        "coefficients": [curves[at].coefficients[0, 1, 0] for at in places],
        "errors": np.sqrt(np.diag(covariance))[places + 1],
        "sum": model.score(dataset.values[:6])[:, 0],
        "sum_errors": np.sqrt(((design @ covariance) * design).sum(axis=1)),
    }


@pytest.mark.parametrize("name", ["logistic", "cox", "fine_gray"])
def test_coefficients_risks_and_their_errors_are_those_of_r(name):
    dataset = patients() if name == "logistic" else followed(competing=name == "fine_gray")
    found = summary(fit_terms(dataset, FORMULA), dataset)
    for key, expected in from_r("terms")[name].items():
        np.testing.assert_allclose(found[key], expected, rtol=1e-6, err_msg=key)


def test_an_interaction_without_its_main_effect_has_a_slope_for_each_level():
    dataset = patients(("age", "ward", "bmi"))
    score = fit_terms(dataset, "bmi + age:ward").score(dataset.values[:6])[:, 0]
    np.testing.assert_allclose(score, from_r("terms")["no_main_effect"], rtol=1e-6)


@pytest.mark.parametrize("dataset", [patients(), followed(competing=False)], ids=["logit", "cox"])
def test_repeating_every_row_leaves_the_standard_errors_as_they_were(dataset):
    twice = dataset.take(np.arange(len(dataset)).repeat(2))
    once, again = (summary(fit_terms(each, FORMULA), dataset) for each in (dataset, twice))
    # The robust variance of a right model is near the usual one. Ignoring patients gives 0.71.
    assert np.mean(again["sum_errors"] / once["sum_errors"]) == pytest.approx(1, abs=0.07)


def test_default_knots_are_round_and_near_harrells_centiles():
    terms = fit_terms(patients(("age",)), "spline(age)").regression.terms
    assert np.quantile(reference_patients().age, [0.05, 0.35, 0.65, 0.95]).round().tolist() == [
        34,
        50,
        60,
        73,
    ]
    assert terms == ("age", "rcs(age, 35, 60, 75)", "rcs(age, 50, 60, 75)")


def test_a_new_patient_outside_the_domain_of_a_log_still_has_a_risk():
    dataset = patients(("glucose",))
    risk = fit_terms(dataset, "log(glucose)").risk(np.array([[0.0], [-5], [np.nan]]))
    assert ((risk > 0) & (risk < 1)).all()


@pytest.mark.parametrize(
    ("text", "products"),
    [
        ("a*b:c", ["a", "b:c", "a:b:c"]),
        ("(a + b):c + c:a", ["a:c", "b:c"]),
        ("`x: y`*I(b / 2)\n + (s == 'u:v')", ["`x: y`", "b / 2", "s == 'u:v'", "`x: y`:b / 2"]),
    ],
)
def test_a_formula_expands_as_in_r(text, products):
    assert [":".join(f.text for f in each) for each in Formula(text).products] == products


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("y ~ age", "takes no outcome"),
        ("age^2", r"'age\^2' is not understood"),
        ("age**2", "inside I"),
        ("age - 1", "not understood"),
        ("age +", "is not a formula"),
        ("spline(age, 2)", "knots from 3 to 7"),
        ("spline(age, 60, 50, 70)", "rising knots"),
        ("spline(ward)", "'ward' is a category"),
        ("spline(smoker)", "too many patients share"),
        ("open(age)", "there is no function 'open'"),
        ("age.real", "backticks"),
        ("log(age - 50)", "is not a number in"),
        ("log(glucose - bmi)", "might not be a number for a new patient"),
        ("age + I(2 * age)", "repeats the other terms"),
        ("age + (age > 84)", "under five patients"),
        ("age + leak", "coefficient of 'leak' would be infinite"),
        ("*".join("abcdefghij"), "more than 200 terms"),
    ],
)
def test_a_faulty_formula_is_refused_by_name(text, message):
    with pytest.raises(InputError, match=message):
        fit_terms(patients(Formula(text).names, leak=lambda frame: frame.y), text)


def test_the_procedure_deploys_the_plain_fit_and_validates_it_in_folds():
    dataset, terms = planted(300, missing=0.05), "spline(waist, 3) + hdl + smoking"
    found = developed(dataset, None, terms=terms)
    direct = fit_terms(dataset, terms)
    np.testing.assert_array_equal(found.model.risk(dataset.values), direct.risk(dataset.values))
    model, rows = found.folds[0]
    without = fit_terms(dataset.take(np.setdiff1d(np.arange(300), rows)), terms)
    np.testing.assert_array_equal(model.risk(dataset.values), without.risk(dataset.values))
    assert [each.name for each in found.members] == ["Regression fixed in advance"]


@pytest.mark.parametrize(
    "settings", [{"learners": ("ridge",)}, {"learners": None, "steps": {"undersample": True}}]
)
def test_settings_of_a_search_are_refused(settings):
    with pytest.raises(InputError, match="fixed in advance"):
        developed(planted(100), terms="waist", **settings)
