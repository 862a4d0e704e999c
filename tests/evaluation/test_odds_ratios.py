import math

import numpy as np
import pandas as pd
import pytest
from support.oracles import PREDICTORS, bounds, cohort_of, from_r, reference_patients
from support.samples import built

from riskglass.core.errors import InputError
from riskglass.core.schema import Variable
from riskglass.evaluation.odds_ratios import odds_ratios
from riskglass.model.equation import equation_of
from riskglass.read.tables import read_table
from riskglass.spec.data import ColumnSettings

WARD = Variable(name="ward", kind="categorical", levels=("a", "b", "c"), reference="a")


@pytest.fixture
def data():
    generator = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"age": generator.normal(50, 12, 600), "ward": generator.choice(["a", "b", "c"], 600)}
    )
    return frame, ((frame.age - 50) / 10 + generator.logistic(size=600) > 0).to_numpy() * 1


def test_odds_ratios_match_r():
    data, expected = reference_patients(), from_r("logistic")["full"]
    # A fraction of a visit keeps the count from being read as a few codes.
    found = odds_ratios(cohort_of(data[PREDICTORS].assign(visits=data.visits + 0.5), data.y))
    assert found.terms[0].contrast == "per 10 units"
    for term, wanted, p in zip(
        found.terms, expected["odds_ratios"][1:], expected["p"][1:], strict=True
    ):
        per_unit = np.array([term.odds_ratio.estimate, *bounds(term.odds_ratio)]) ** (
            1 / float(term.contrast.split()[1])
        )
        assert [*per_unit, term.p] == pytest.approx([*wanted, p], abs=1e-6)


def test_a_level_without_events_gets_a_reason_and_spoils_no_other(data):
    frame, outcome = data
    outcome[frame.ward == "c"] = 0
    age, second, third = odds_ratios(cohort_of(frame, outcome, variables=[WARD])).terms
    assert age.odds_ratio.low < math.e < age.odds_ratio.high
    assert (second.contrast, second.reason, third.contrast) == ("b vs a", "", "c vs a")
    assert "never occurs" in third.reason
    assert math.isnan(third.odds_ratio.estimate)


def test_collinear_predictors_get_a_reason(data):
    frame, outcome = data
    twice = odds_ratios(cohort_of(frame.assign(months=12 * frame.age), outcome)).terms
    assert "determined by other predictors" in twice[-1].reason
    nearly = odds_ratios(cohort_of(frame.assign(rounded=frame.age.round(1)), outcome)).terms
    assert "Cannot be told apart" in nearly[-1].reason


def test_separation_and_too_many_terms_get_a_reason(data):
    frame, outcome = data
    assert "separate the outcomes" in odds_ratios(cohort_of(frame, frame.age > 50)).reason
    wide = pd.DataFrame(np.random.default_rng(1).normal(size=(100, 30))).add_prefix("x")
    found = odds_ratios(cohort_of(wide, outcome[:100]))
    assert (found.terms, found.reason[:25]) == ((), "30 terms are too many for")


@pytest.mark.parametrize(
    ("imputation", "missing", "rows", "words"),
    [("complete", 30, 570, "complete-case"), ("indicator", 200, 600, "extra term")],
)
def test_the_handling_of_missing_values_is_stated(data, imputation, missing, rows, words):
    frame, outcome = data
    frame = frame[["age"]].where(frame.index.to_series() >= missing)
    found = odds_ratios(cohort_of(frame, outcome), imputation)
    assert found.rows.low == rows
    assert words in found.notes[1]
    complete = odds_ratios(cohort_of(frame[missing:], outcome[missing:]))
    assert bounds(found.terms[0].odds_ratio) == pytest.approx(bounds(complete.terms[0].odds_ratio))


@pytest.mark.parametrize("imputation", ["indicator", "median", "chained", "complete"])
@pytest.mark.parametrize("missing", [6, 150])
def test_gaps_are_treated_as_the_model_treats_them(data, imputation, missing):
    frame, outcome = data
    frame["marker"] = frame.age + np.random.default_rng(3).normal(0, 8, 600)
    frame.loc[: missing - 1, "age"] = np.nan
    cohort = cohort_of(frame[["age", "marker"]], outcome)
    steps = {"imputation": imputation, "calibration": "none"}
    equation = equation_of(built(cohort.dataset, ["logistic"], steps=steps).model)
    found = [math.log(t.odds_ratio.estimate) / 10 for t in odds_ratios(cohort, imputation).terms]
    slopes = [t.coefficients.item() for t in equation.terms if t.text in ("age", "marker")]
    assert found == pytest.approx(slopes, abs=1e-5)


@pytest.mark.parametrize(
    ("levels", "shares", "reference"),
    [
        (["Asian", "Black", "White"], [0.3, 0.2, 0.5], "White"),
        (["current", "former", "never"], [0.4, 0.4, 0.2], "never"),
        (["no", "yes"], [0.1, 0.9], "no"),
        (["stage I", "stage II", "stage III"], [0.2, 0.5, 0.3], "stage I"),
        (["stage I", "stage II", "stage III"], [0.05, 0.65, 0.3], "stage II"),
    ],
)
def test_the_reference_is_the_natural_or_commonest_level(data, levels, shares, reference):
    frame = pd.DataFrame({"group": np.random.default_rng(4).choice(levels, 600, p=shares)})
    terms = odds_ratios(cohort_of(frame, data[1])).terms
    assert {term.contrast.split(" vs ")[1] for term in terms} == {reference}


def test_the_reference_can_be_set(data):
    frame, outcome = data
    ward = read_table(frame, columns={"ward": ColumnSettings(reference="C")}).variable("ward")
    cohort = cohort_of(frame, outcome, variables=[ward])
    assert [term.contrast for term in odds_ratios(cohort).terms[1:]] == ["a vs c", "b vs c"]
    terms = equation_of(built(cohort.dataset, ["logistic"]).model).terms[1:]
    assert [term.text for term in terms] == ["ward == 'a'", "ward == 'b'"]
    with pytest.raises(InputError, match="'ward' has no level 'd' to be its reference"):
        read_table(frame, columns={"ward": ColumnSettings(reference="d")})


def test_repeated_rows_do_not_narrow_the_intervals(data):
    frame, outcome = data
    rows = np.arange(600).repeat(4)
    found = odds_ratios(cohort_of(frame.iloc[rows], outcome[rows], patient=rows))
    once = odds_ratios(cohort_of(frame, outcome))
    assert bounds(found.terms[0].odds_ratio) == pytest.approx(
        bounds(once.terms[0].odds_ratio), rel=0.03
    )
    assert "cluster-robust" in found.notes[-1]


def test_each_class_is_compared_with_the_first(data):
    frame, outcome = data
    outcome[::3] *= 2
    found = odds_ratios(cohort_of(frame[["age"]], outcome, levels=("none", "mild", "severe")))
    assert [found.reference, *(term.outcome_level for term in found.terms)] == [
        "none",
        "mild",
        "severe",
    ]
    assert all(term.odds_ratio.low < math.e < term.odds_ratio.high for term in found.terms)


def test_values_that_go_missing_together_but_for_two_patients_do_not_spoil_the_table(data):
    frame, outcome = data
    frame[["sbp", "dbp"]] = np.random.default_rng(2).normal(size=(600, 2))
    frame.loc[:99, "sbp"], frame.loc[:101, "dbp"], outcome[100:102] = np.nan, np.nan, 1
    found = odds_ratios(cohort_of(frame, outcome))
    without = odds_ratios(cohort_of(frame.drop([100, 101]), np.delete(outcome, [100, 101])))
    assert "A few rows were left out" in found.notes[2]
    assert [term.p for term in found.terms] == pytest.approx([term.p for term in without.terms])


def test_a_predictor_that_decides_what_is_missing_gets_no_arbitrary_odds_ratio(data):
    frame, outcome = data
    frame["births"] = np.where(frame.ward == "c", np.nan, np.arange(600) % 4)
    cohort = cohort_of(frame, outcome, variables=[WARD])
    reasons = [term.reason for term in odds_ratios(cohort).terms]
    assert ["their being missing" in reason for reason in reasons] == [False, False, True, False]


@pytest.mark.parametrize("name", ["teen_insulin", "perio_screen"])
def test_real_cohorts_with_many_missing_values_get_their_odds_ratios(shared, name):
    frame = pd.read_csv(shared / "data" / "bench" / f"{name}_train.csv")
    found = odds_ratios(cohort_of(frame.iloc[:, :-1], pd.factorize(frame.iloc[:, -1])[0]))
    assert found.reason == ""
    assert all(0 < term.odds_ratio.low < term.odds_ratio.high < 50 for term in found.terms)
