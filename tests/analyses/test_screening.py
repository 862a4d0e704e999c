"""[screening], [contrasts] and [one_at_a_time], on a clinic where age alone sets the grade."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import precision_score, recall_score
from support.clinic import clinic
from support.reports import quickly

from riskglass.core.errors import InputError
from riskglass.stats.logistic import fit_logistic

ORDER = ["none", "mild", "severe"]


def graded(rows=400):
    frame = clinic(rows)
    noisy = frame.age + np.random.default_rng(0).normal(0, 10, rows)
    return frame.assign(ill=pd.cut(noisy, [-99, 52, 70, 999], labels=ORDER).astype(str))


@pytest.fixture(scope="module")
def run():
    return quickly(
        graded(),
        order=ORDER,
        predictors=["age", "marker"],
        validation={"folds": 3},
        screening={"severity_weights": [3], "care": {"Clinic": ["severe"]}, "care_source": "us"},
        contrasts={"resamples": 5, "events": {"Any": ORDER[1:]}, "blocks": {"Lab": ["marker"]}},
        one_at_a_time={"add": ["sex"]},
    )


def test_weights_trade_missed_cases_for_false_alarms(run):
    plain, heavy = run.analyses["screening"].results["groupings"]["Main model"]["severity_weights"]
    held = run.development.held_out
    called = (held.risk * [1, 3, 9]).argmax(axis=1)
    assert heavy.missed.estimate == pytest.approx((called[held.response > 0] == 0).mean())
    assert heavy.missed.high < plain.missed.estimate
    assert heavy.false_alarms.low > plain.false_alarms.estimate


def test_each_runs_measures_are_scikit_learns(run):
    found, held = (
        run.analyses["screening"].results["groupings"]["Main model"],
        run.development.held_out,
    )
    true, called = held.response[held.fold == 1], held.risk[held.fold == 1].argmax(axis=1)
    expected = {
        "sensitivity": recall_score(true, called, average=None),
        "ppv": precision_score(true, called, average=None),
        "specificity": [recall_score(true != k, called != k) for k in range(3)],
        "npv": [precision_score(true != k, called != k) for k in range(3)],
        "accuracy": [np.mean((true == k) == (called == k)) for k in range(3)],
    }
    for name, values in expected.items():
        assert found["by_run"][name][1] == pytest.approx(values)
    assert found["care"] == {"none": None, "mild": None, "severe": "Clinic"}


def test_missed_cases_are_the_young_and_false_alarms_the_old(run):
    tables = run.analyses["screening"].results["misclassified"]
    confusion = run.development.performance.confusion
    assert tables["missed"].sizes[2] == confusion[1:, 0].sum()
    assert tables["false_alarms"].sizes[2] == confusion[0, 1:].sum()
    assert tables["missed"].variables[0].standardised_difference < -1
    assert tables["false_alarms"].variables[0].standardised_difference > 1


def test_a_contrast_keeps_what_matters_and_gives_its_odds_ratio(run):
    lab, everything = run.analyses["contrasts"].results
    assert (lab.kept, everything.kept) == ((), ("age",))
    assert lab.measures["auroc"].low < 0.5 < 0.8 < everything.measures["auroc"].estimate
    frame = graded()
    fit = fit_logistic(frame[["age"]].to_numpy(float), (frame.ill != "none").to_numpy(int))
    (term,) = everything.odds_ratios.terms
    assert term.odds_ratio.estimate == pytest.approx(np.exp(10 * fit.coefficients[1, 0]))


def test_a_contrast_that_the_bootstrap_would_flatter_is_scored_out_of_bag():
    rng = np.random.default_rng(5)  # Noise, of which the final model keeps some.
    frame = pd.DataFrame(rng.normal(size=(120, 20)).round(2)).add_prefix("x")
    frame["ill"] = np.where(np.arange(120) % 4, "no", "yes")
    run = quickly(frame, validation={"folds": 3}, contrasts={"resamples": 10})
    (found,) = run.analyses["contrasts"].results
    assert not found.corrected
    assert found.measures["auroc"].low < 0.5 < found.apparent_auroc
    assert run.tables["contrasts"].map(str).stack().str.contains("out-of-bag").any()


def test_a_variant_has_contrasts_and_comparisons_of_its_own():
    frame = graded().assign(heavy=lambda own: np.where(own.bmi + own.marker > 38, "yes", "no"))
    asked = {"contrasts": {"resamples": 5}, "describe": {"columns": ["marker"]}}
    variant = {"name": "Heavy", "outcome": "heavy", "predictors": ["age", "bmi"], **asked}
    run = quickly(frame, predictors=["age"], validation={"folds": 3}, variants=[variant])
    (found,), heavy = run.analyses["contrasts"].results, (frame.heavy == "yes").sum()
    assert (found.variant, found.kept, found.events) == ("Heavy", ("bmi",), heavy)
    (table,) = run.analyses["describe"].results.values()
    assert table.sizes[2] == heavy


def test_only_the_real_predictor_is_missed(run):
    found = {
        e.name: e.against_main.differences["auroc"] for e in run.analyses["one_at_a_time"].results
    }
    assert found.pop("Without age").high < -0.15
    assert list(found) == ["Without marker", "With sex"]
    assert all(abs(gap.estimate) < 0.02 for gap in found.values())
    assert "variants" not in run.analyses


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"screening": {}, "order": []}, "listed from least to most severe"),
        ({"screening": {"care": {"A": ["mild"]}}}, "say whose tiers they are"),
        ({"screening": {"care": {"A": ["mlid"]}, "care_source": "us"}}, "Did you mean 'mild'"),
        ({"contrasts": {"events": {"All": ORDER}}}, "holds every level"),
        ({"contrasts": {"blocks": {"A": ["agee"]}}}, "Did you mean 'age'"),
        ({"variants": [{"name": "V", "contrasts": {"events": {"A": ["x"]}}}]}, "variant 'V': 'x'"),
        ({"variants": [{"name": "V", "describe": {"columns": ["x"]}}]}, "'V': .*no column 'x'"),
        ({"one_at_a_time": {"leave_out": False, "add": ["age"]}}, "twice in predictors"),
    ],
)
def test_what_cannot_be_honoured_is_refused(settings, message):
    with pytest.raises(InputError, match=message):
        quickly(graded(150), **{"order": ORDER, **settings})
