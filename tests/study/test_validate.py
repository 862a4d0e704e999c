import json
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest
from scipy.special import logit
from sklearn.metrics import log_loss, roc_auc_score
from support.arrivals import (
    QUICK,
    codes,
    fitted,
    fitted_to_grades,
    graded,
    training,
    true_risk,
    visits,
)
from support.oracles import logistic_line

import riskglass
from riskglass import InputError
from riskglass.cohort.new.matching import match_cohort
from riskglass.spec.data import AS_FOUND


def matched(frame, model=None, **options):
    return match_cohort(model or fitted(), frame, reading=AS_FOUND, **options)


def test_the_measures_are_those_of_the_risks_that_predict_gives():
    new = visits(intercept=1)
    found, risk, event = fitted().validate(new), fitted().risk(new), new.ill == "yes"
    slope = logistic_line(logit(risk), event)[1]
    assert found.validated["auroc"].estimate == pytest.approx(roc_auc_score(event, risk))
    assert found.validated["log_loss"].estimate == pytest.approx(log_loss(event, risk))
    assert found.validated["calibration_slope"].estimate == pytest.approx(slope)
    assert "miscalibrated" in codes(found)


def test_only_a_missing_outcome_drops_a_row():
    new = visits(200).astype({"waist": object})
    new.loc[:6, "ill"] = None
    new.loc[10:13, "waist"] = [None, "lost", 4000, 170]
    new.loc[14, "sex"] = "other"
    found = fitted().validate(new)
    flow = found.results.flow
    assert (flow.rows_read, flow.rows_used) == (200, 193)
    assert [(each.reason, each.rows) for each in flow.exclusions] == [("Outcome missing", 7)]
    assert {"outcome-missing", "unseen-level", "impossible-predictor"} <= codes(found)


def test_other_names_units_and_codes_give_the_same_patients():
    new = visits(100)
    foreign = pd.DataFrame(
        {
            "WC: standing": new.waist / 2.54,
            "S": new.sex.map({"male": 1, "female": 2}),
            "M": new.marker * 10,
            "status": new.ill.map({"yes": "sick", "no": "well"}),
        }
    )
    mapped = {"waist": "WC: standing:inches", "sex": "S:1=male,2=female", "marker": "M:*0.1"}
    plain, found = matched(new), matched(foreign, map=mapped, outcome="status", event="sick")
    np.testing.assert_allclose(found.values, plain.values)
    np.testing.assert_array_equal(found.outcome, plain.outcome)
    assert not found.misread
    assert "converted from inches to cm" in str(found.table.findings)


def test_a_unit_in_the_header_is_converted():
    new = visits(100)
    foreign = new.drop(columns="waist").assign(**{"girth (in)": new.waist / 2.54})
    found = matched(foreign, map={"waist": "girth (in)"})
    np.testing.assert_allclose(found.values, matched(new).values)


def test_a_coding_beats_the_usual_meaning_of_a_value():
    new = visits(100)
    foreign = new.assign(ill=new.ill.map({"yes": 0, "no": 1}))
    foreign.loc[:4, "ill"] = 9
    found = matched(foreign, map={"ill": "ill:0=yes,1=no,9=missing"})
    assert np.isnan(found.outcome[:5]).all()
    np.testing.assert_array_equal(found.outcome[5:], new.ill[5:] == "yes")
    np.testing.assert_array_equal(matched(foreign[5:], event=0).outcome, new.ill[5:] == "yes")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t.assign(waist=t.waist / 2.54), 'use map={"waist": "waist:in"'),
        (lambda t: t.assign(waist=t.waist / 100), 'use map={"waist": "waist:m"'),
        (lambda t: t.assign(waist=t.waist * 10), 'use map={"waist": "waist:mm"'),
        (lambda t: t.assign(waist=t.waist.where(t.index > 40, t.waist / 2.54)), "ordinary in in"),
        (lambda t: t.assign(marker=t.marker * 10), "looks as if it is in another unit"),
        (lambda t: t.assign(sex=(t.sex == "male") + 1), "could use only 0 of the 200 values"),
        (lambda t: t.drop(columns="waist"), 'lacks 1 column.*"waist": "COLUMN"'),
        (lambda t: t.drop(columns="ill"), "no column 'ill'.*Name the column with map="),
        (
            lambda t: t.assign(ill=t.ill.replace("yes", "dead")),
            "'dead' is not a level.*ill:VALUE=LEVEL",
        ),
        (lambda t: t.assign(ill="no"), "'yes' for 0 patients"),
    ],
)
def test_a_table_that_would_be_misread_is_refused(change, message):
    with pytest.raises(InputError, match=message):
        fitted().validate(change(visits(200)))


def test_a_code_for_missing_blanks_only_itself():
    new = visits(100)
    coded = new.assign(
        marker=new.marker.mask(new.index < 40, 999), sex=new.sex.mask(new.index < 40, "?x")
    )
    found = matched(coded, map={"marker": "marker:999=missing", "sex": "sex:?x=missing"})
    assert not found.misread
    assert np.isnan(found.values[:40, [0, 2]]).all()
    np.testing.assert_array_equal(found.values[40:], matched(new).values[40:])


@pytest.mark.slow
def test_one_and_two_are_not_taken_for_zero_and_one():
    def ticked(table, no):
        return table.assign(sex=(table.sex == "male") + no)

    model = riskglass.fit(ticked(training(), 0), "ill", **QUICK)
    assert "It knows the levels '0', '1'" in matched(ticked(visits(), 1), model).misread[0].message
    found = matched(ticked(visits(), 1), model, map={"sex": "sex:1=0,2=1"})
    np.testing.assert_array_equal(found.values, matched(ticked(visits(), 0), model).values)


def test_slimmer_patients_are_not_another_unit_and_a_stated_unit_is_believed():
    new = visits(200)
    assert not matched(new.assign(waist=new.waist - 20)).misread
    stated = matched(new.assign(waist=new.waist / 2.54), map={"waist": "waist:cm"})
    assert not stated.misread
    assert "unit-doubtful" in codes(stated.table)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"map": {"wiast": "waist"}}, "Did you mean 'waist'"),
        ({"map": {"waist": "girth"}}, "no column 'girth'"),
        ({"map": {"waist": "waist:kg"}}, "'kg' is not a unit of waist"),
        ({"map": {"waist": "marker"}}, "would stand for two"),
        ({"map": {"marker": "marker:mg/L"}}, "Give the factor yourself"),
        ({"map": {"marker": "marker:*-1"}}, "not a factor above zero"),
        ({"map": {"sex": "sex:cm"}}, "is a category"),
        ({"map": {"sex": "sex:1=boy"}}, "Could not read '1=boy'"),
        ({"event": "dead"}, "not a value of 'ill'"),
        ({"update": "all"}, "'intercept' or 'slope', not 'all'"),
        ({"compare": "sex"}, "needs numbers"),
        ({"compare": "waist:probability"}, "outside 0 to 1"),
    ],
)
def test_an_option_is_honoured_or_refused(options, message):
    with pytest.raises(InputError, match=message):
        fitted().validate(visits(60), **options)


@pytest.mark.parametrize(
    "copy",
    [
        lambda table: table,
        lambda table: table.sample(frac=1, random_state=0).rename(columns=str.upper),
        lambda table: pd.concat([table, visits(100)]),
    ],
)
def test_the_training_table_is_no_validation(copy):
    with pytest.raises(InputError, match="would not be a validation"):
        fitted().validate(copy(training()))


def test_repeating_each_patient_does_not_narrow_the_interval():
    new = visits(200)
    once, thrice = (fitted().validate(pd.concat([new] * times)) for times in (1, 3))
    assert thrice.results.flow.patients == 200
    assert thrice.validated["auroc"].low == pytest.approx(once.validated["auroc"].low, abs=0.003)


def test_visits_with_no_identifier_are_counted_as_their_patients():
    rng, who = np.random.default_rng(0), np.arange(150).repeat(4)
    usual = (
        visits(150)
        .drop(columns="patient_id")
        .assign(a=rng.normal(50, 9, 150), b=rng.normal(9, 2, 150))
    )
    new = usual.iloc[who].reset_index(drop=True)
    for name in ("waist", "marker", "a", "b"):
        new[name] = (new[name] + rng.normal(0, new[name].std() / 10, len(who))).round(2)
    found = fitted().validate(new)
    assert "near-copies" in codes(found)
    assert found.results.flow.patients == pytest.approx(150, rel=0.05)


def test_matched_patients_are_counted_singly():
    cohort = matched(visits(300).assign(case_id=np.arange(300) // 3 + 1), id="patient_id").cohort
    assert cohort.table.count_patients(cohort.dataset.patient) == 300
    assert cohort.dataset.patient.max() + 1 == 100


def test_rival_scores_are_paired_on_the_rows_that_have_them():
    new = visits(600, marker=0.6)
    new["oracle"] = true_risk(new, marker=0.6)
    new["in_percent"], new["fitness"] = 100 * new.oracle, (-new.waist / 15).round()
    new.loc[:49, "fitness"] = np.nan
    found = fitted().validate(new, compare=["oracle", "in_percent:%", "fitness"])
    oracle, in_percent, fitness = found.external.scores
    event, risk = new.ill == "yes", fitted().risk(new)
    gap = oracle.comparison.differences["log_loss"]
    assert gap.estimate == pytest.approx(log_loss(event, risk) - log_loss(event, new.oracle))
    assert gap.low > 0
    assert in_percent.score["brier"].estimate == pytest.approx(oracle.score["brier"].estimate)
    assert (fitness.kind, fitness.reversed, fitness.rows) == ("points", True, 550)
    assert set(fitness.score) == set(fitness.comparison.differences) == {"auroc"}
    truth = roc_auc_score(event[50:], risk[50:]) - roc_auc_score(event[50:], -new.fitness[50:])
    assert fitness.comparison.differences["auroc"].estimate == pytest.approx(truth)


def test_an_updated_model_belongs_to_its_new_cohort(tmp_path):
    new, later = visits(1000, 2, intercept=-1.5), visits(3000, 3, intercept=-1.5)
    fitted().validate(new, update="intercept", population="Clinic B").updated.save(tmp_path / "m")
    model, share = riskglass.load(tmp_path / "m"), (new.ill == "yes").mean()
    background = model.risk_model.background
    assert model.risk(new).mean() == pytest.approx(share, abs=1e-6)
    assert model.risk_model.prevalence[0] == pytest.approx(share)
    assert model.risk_model.threshold.risk == round(share, 3)
    assert abs(background.weights @ model.risk_model.risk(background.values) - share) < 0.01
    assert (model.card.cohort.rows, model.card.updated_from[0].cohort.rows) == (1000, 600)
    assert model.card.population.startswith("Clinic B")
    assert "model-updated" in codes(model.card)
    assert model.card.validated["log_loss"].estimate > log_loss(new.ill == "yes", model.risk(new))
    assert fitted().monitor(later).drifted
    assert not model.monitor(later).drifted
    for table in (new, training()):
        with pytest.raises(InputError, match="would not be a validation"):
            model.validate(table)


def test_a_multiclass_model_is_validated_and_updated():
    new = graded(600, 5, shift=1.2)
    found = fitted_to_grades().validate(new, update="slope")
    assert "miscalibrated" in codes(found)
    assert found.external.update.against_original.differences["log_loss"].high < 0
    for level, share in new.ill.value_counts(normalize=True).items():
        assert found.updated.risk(new)[f"risk_{level}"].mean() == pytest.approx(share, abs=1e-6)
    assert "calibration_updated" in found.figures


@pytest.mark.slow
def test_a_model_that_dropped_predictors_needs_only_the_rest():
    model = riskglass.fit(training(), "ill", steps={"max_predictors": 1}, **QUICK)
    new = visits(300, intercept=1)[["waist", "ill"]]
    found = model.validate(new, update="intercept")
    assert [each.name for each in found.external.cohorts.variables] == ["ill", "waist"]
    assert found.private_tables["misclassified"].columns[-1] == "waist"
    assert not found.updated.monitor(visits(300, 2, intercept=1)[["waist", "ill"]]).drifted
    with pytest.raises(InputError, match="would not be a validation"):
        found.updated.validate(new[::-1])


@pytest.mark.slow
def test_a_model_from_the_us_is_miscalibrated_in_korea_until_updated(shared, tmp_path):
    bench = shared / "data" / "bench"
    predictors = ["sex", "waist_cm", "sbp", "dbp"]
    us = riskglass.fit(bench / "mets_noninvasive_train.csv", "mets", predictors=predictors, **QUICK)
    korea = pd.read_csv(bench / "mets_korea_train.csv")
    first, second = korea[::2], korea[1::2]
    us.validate(first, out=tmp_path / "out", update="slope")
    results = json.loads((tmp_path / "out" / "results.json").read_text())
    assert results["outcome"]["event"] == "yes"
    assert results["predictors"] == predictors
    assert results["cohort"]["rows_read"] == results["cohort"]["rows_used"] == len(first)
    assert results["cohort"]["events"] == (first.mets == "yes").sum()
    assert results["validated"]["calibration_slope"]["low"] > 1.5
    assert "miscalibrated" in {each["code"] for each in results["findings"]}
    assert "Recalibration" in (tmp_path / "out" / "report.html").read_text()
    assert b"The two cohorts" in ZipFile(tmp_path / "out" / "report.docx").read("word/document.xml")
    repaired = riskglass.load(tmp_path / "out").validate(second)
    assert "miscalibrated" not in codes(repaired)
    assert repaired.validated["calibration_slope"].estimate == pytest.approx(1, abs=0.1)
    assert repaired.validated["observed_over_expected"].estimate == pytest.approx(1, abs=0.1)
