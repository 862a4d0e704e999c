"""Surveys and case-control samples, from the table to what is shown."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit

import riskglass
from riskglass.calculator.page import calculator_page
from riskglass.cohort.build import prepare_cohort
from riskglass.core.errors import InputError
from riskglass.core.questions import QuestionError
from riskglass.evaluation.results import results_json
from riskglass.evaluation.sample_size import development_size
from riskglass.outcomes.views import patients_of
from riskglass.spec.file import make_plan
from riskglass.stats.logistic import fit_logistic
from riskglass.stats.uncertainty import t_widening
from riskglass.training.schemes import outer_splits
from riskglass.training.settings import resolve
from riskglass.web.service.predictions import PredictionService
from riskglass.web.service.shapes import PatientRequest
from riskglass.web.workbench.choices import Choices

DESIGN = {"weight": "weight", "strata": "stratum", "psu": "psu"}
QUICK = {"effort": "quick", "learners": ["ridge"], "jobs": 1}


def people(rows, seed):
    generator = np.random.default_rng(seed)
    table = pd.DataFrame(generator.normal(size=(rows, 2)).round(3), columns=["a", "b"])
    return table.assign(ill=(generator.random(rows) < expit(table.a + table.b - 2)).astype(int))


def survey(seed=0, rows=3000):
    """High values of `a` are oversampled. The weight is headed like a body weight."""
    generator, table = np.random.default_rng(seed + 100), people(rows, seed)
    chance = np.where(table.a > 0.5, 0.8, 0.2)
    table = table.assign(weight=9999 / chance, stratum=generator.integers(90, 100, rows))
    table["psu"] = generator.integers(1, 3, rows)
    return table[generator.random(rows) < chance].reset_index(drop=True)


def cases_and_controls(seed=0):
    table = people(3000, seed).groupby("ill").sample(150, random_state=0)
    return table.reset_index(drop=True)


def cohort_of(table, **settings):
    return prepare_cohort(table, make_plan(**{"outcome": "ill"} | settings))


@pytest.fixture(scope="module")
def weighted():
    return riskglass.fit(survey(), "ill", **DESIGN, **QUICK)


@pytest.fixture(scope="module")
def ranking():
    return riskglass.fit(cases_and_controls(), "ill", sampling="case-control", **QUICK)


def test_risks_are_the_populations(weighted):
    everyone = people(20_000, 9)
    assert weighted.predictors == ("a", "b")
    assert survey().ill.mean() > everyone.ill.mean() + 0.05
    share = weighted.results.design.shares["1"]
    assert share.estimate == pytest.approx(np.average(survey().ill, weights=survey().weight))
    assert share.low < everyone.ill.mean() < share.high
    risk = weighted.risk_model.risk(everyone[["a", "b"]].to_numpy())
    assert risk.mean() == pytest.approx(everyone.ill.mean(), abs=0.025)


def test_counts_are_of_people(weighted):
    people = weighted.results.performance.people.sum(axis=1)
    assert people.tolist() == pytest.approx(np.bincount(survey().ill))
    assert "weighted" in weighted.report.facts["Events"]


@pytest.mark.slow
def test_the_scale_of_the_weights_is_immaterial(weighted):
    table = survey().assign(weight=lambda own: own.weight * 1e-9)
    again = riskglass.fit(table, "ill", **DESIGN, **QUICK)
    for name, found in weighted.validated.items():
        assert again.validated[name].model_dump() == pytest.approx(found.model_dump(), 1e-6)


@pytest.mark.parametrize("scheme", ["nested", "holdout"])
def test_no_psu_is_on_both_sides_of_a_split(scheme):
    table = survey()
    dataset = cohort_of(table, **DESIGN).dataset
    plan = resolve(make_plan(outcome="ill", validation={"scheme": scheme}), dataset)
    unit = (10 * table.stratum + table.psu).to_numpy()
    for outer in outer_splits(dataset, plan.validation, seed=0):
        for split in (outer.whole, *outer.inner):
            assert not set(unit[split.train]) & set(unit[split.test])


@pytest.mark.parametrize(
    ("value", "said"),
    [(-1, "zero or more"), (None, "empty in 1 row"), (np.inf, "'weight'"), ("heavy", "'weight'")],
)
def test_a_bad_weight_is_refused(value, said):
    table = survey().astype({"weight": object})
    table.loc[3, "weight"] = value
    with pytest.raises(InputError, match=said):
        cohort_of(table, **DESIGN)


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"weight": "wieght"}, "no column 'wieght'"),
        ({"weight": "ill"}, "both"),
        ({"weight": "weight", "predictors": ["a", "weight"]}, "both"),
        ({"strata": "psu", "psu": "psu"}, "different column"),
        ({"prevalence": 5}, "between 0 and 1"),
        ({"prevalence": 0.1, "sampling": "cohort"}, "case-control"),
        ({**DESIGN, "learners": ["tabnet"]}, "'tabnet' takes no weights"),
    ],
)
def test_a_design_that_makes_no_sense_is_refused(settings, said):
    with pytest.raises(InputError, match=said):
        riskglass.fit(survey(), "ill", **settings)


def test_zero_weights_and_eligibility_both_leave_a_subpopulation():
    table = survey()
    table["inside"] = ((table.stratum > 92) | (table.psu == 1)).astype(int)
    chosen = cohort_of(table, **DESIGN, eligibility=[{"column": "inside", "at_least": 1}])
    zeroed = cohort_of(table.assign(weight=table.weight * table.inside), **DESIGN)
    cut = cohort_of(table[table.inside == 1], **DESIGN)
    assert len(zeroed.dataset) == table.inside.sum()
    assert zeroed.dataset.design == chosen.dataset.design
    assert (chosen.dataset.design.units.lone, cut.dataset.design.units.lone) == (0, 3)
    assert "lone-psu" in {each.code for each in cut.table.findings}


def test_the_sample_size_is_the_effective_one():
    weight = survey().weight
    size = development_size(cohort_of(survey(), **DESIGN).dataset)
    assert size.patients == pytest.approx(weight.sum() ** 2 / (weight**2).sum(), abs=1)


def test_validation_and_monitoring_follow_the_design(weighted):
    table = survey(seed=1, rows=6000)
    found = weighted.validate(table, **DESIGN).validated["specificity"].estimate
    well = table[table.ill == 0]
    cleared = weighted.risk_model.risk(well[["a", "b"]].to_numpy()) < weighted.shown_threshold
    assert found == pytest.approx(np.average(cleared[:, 0], weights=well.weight))
    assert not weighted.monitor(table, **DESIGN).drifted
    assert weighted.monitor(table).drifted


@pytest.mark.slow
def test_weights_combine_with_follow_up():
    table, generator = survey(), np.random.default_rng(0)
    time = generator.exponential(10 * np.exp(-table.a))
    table = table.assign(years=time.clip(0.01, 6).round(2), ill=(time < 6).astype(int))
    run = riskglass.fit(table, "ill", follow_up="years", horizon=5, **DESIGN, **QUICK)
    by_then = np.average(table.years <= 5, weights=table.weight)
    assert run.validated["observed_risk"].estimate == pytest.approx(by_then)


def test_the_classifier_takes_weights_on_any_scale():
    table, model = survey(), riskglass.RiskClassifier(learners=["ridge"])
    x, weight = table[["b"]], table.weight.to_numpy()
    risks = [
        model.fit(x, table.ill, sample_weight=w).predict_proba(x) for w in (weight, weight / 7)
    ]
    assert risks[0] == pytest.approx(risks[1], abs=1e-6)
    mean = np.average(risks[0][:, 1], weights=weight)
    assert mean == pytest.approx(np.average(table.ill, weights=weight), abs=0.01)
    with pytest.raises(ValueError, match="sample_weight"):
        model.fit(x, table.ill, sample_weight=-weight)


def test_the_first_answers_give_the_design():
    table = survey().rename(columns={"weight": "sample_weight"})
    table["sample_weight"] *= np.random.default_rng(0).uniform(0.8, 1.2, len(table))
    with pytest.raises(QuestionError) as asked:
        cohort_of(table)
    assert asked.value.question.answers[0].settings == DESIGN | {"weight": "sample_weight"}
    table = cases_and_controls().replace({"ill": {0: "control", 1: "case"}})
    with pytest.raises(QuestionError) as asked:
        cohort_of(table, event="case")
    choices = Choices(outcome="ill").answered(asked.value.question.answers[0], "2,5")
    assert choices.for_study()["prevalence"] == 0.025


def test_a_prevalence_gives_the_predictive_values_of_bayes():
    run = riskglass.fit(cases_and_controls(), "ill", prevalence="5%", **QUICK)
    found = {name: each.estimate for name, each in run.validated.items()}
    true, false = 0.05 * found["sensitivity"], 0.95 * (1 - found["specificity"])
    assert found["ppv"] == pytest.approx(true / (true + false))
    assert run.risk_model.prevalence == pytest.approx([0.05])


def test_matched_sets_stay_whole_and_are_not_the_population():
    table = cases_and_controls().assign(set_id=np.tile(np.arange(150), 2), patient_id=range(300))
    table["age"] = np.tile(np.random.default_rng(0).integers(30, 80, 150), 2)
    cohort = cohort_of(table, prevalence=0.05)
    assert (cohort.dataset.groups[:150] == cohort.dataset.groups[150:]).all()
    assert "matched-controls" in {each.code for each in cohort.table.findings}


def test_without_a_prevalence_no_risk_is_given(ranking):
    table, model = people(50, 3), ranking.model
    predicted = ranking.predict(table).table
    assert "risk" not in predicted
    own = model.risk_model.risk(table[["a", "b"]].to_numpy())[:, 0]
    assert predicted["score"].tolist() == pytest.approx(logit(own))
    above = predicted["score"] >= predicted["threshold"]
    assert (above == (predicted["at_or_above_threshold"] == "yes")).all()
    for refused in (model.risk, model.explain, model.describe, model.what_if, model.lime):
        with pytest.raises(InputError, match="no prevalence"):
            refused(table)
    request = PatientRequest.model_construct(patient={"a": 1.0, "b": 0.0})
    (served,) = PredictionService(model).predict(request)
    assert (served.risk, served.risks, list(served.scores)) == (None, {}, ["1"])
    assert 'id="no-calculator"' in calculator_page(model.risk_model, model.card)


def test_without_a_prevalence_the_report_judges_only_the_ranking(ranking):
    validation = ranking.validate(people(1000, 4))
    for each in (ranking, validation):
        assert "only this ranking can be judged" in each.verdict.headline
        assert not {"calibration", "decision", "nomogram"} & each.figures.keys()
        assert not re.search(r"a risk of \d|threshold of \d|predictive value", repr(each.report))
        written = results_json(each.evaluation, each.verdict).decode()
        assert '"ppv"' not in written
        assert json.loads(written)["ranking_only"]


def test_recalibration_on_a_cohort_gives_a_ranking_model_risks(ranking):
    cohort = people(1000, 4)
    updated = ranking.validate(cohort, update="intercept").updated
    assert not updated.cautions
    risk = updated.predict(cohort).table["risk"]
    assert risk.mean() == pytest.approx(cohort.ill.mean(), abs=1e-4)


def test_periodontitis_is_as_common_as_eke_found(shared):
    folder, columns = shared / "data/nhanes", ["SEQN", "WTMEC2YR", "SDMVSTRA", "SDMVPSU"]
    cycles = (folder / f"person_{year}_{year + 1}.csv.gz" for year in (2009, 2011, 2013))
    table = pd.concat(pd.read_csv(each, usecols=[*columns, "RIDAGEYR"]) for each in cycles)
    table = table.merge(pd.read_csv(folder / "derived_cdc_aap_labels.csv.gz"), how="left")
    table = table[[*columns, "RIDAGEYR"]].assign(ill=table.cdc_aap.clip(upper=1))
    design = dict(zip(DESIGN, columns[1:], strict=True))
    dataset = cohort_of(table, id="SEQN", **design).dataset
    assert len(dataset) == 10_683
    assert dataset.design.shares["1"].estimate == pytest.approx(0.422, abs=0.0005)


def test_a_weighted_regression_is_that_of_r(shared):
    r = json.loads((shared / "reference/oracles/survey.json").read_text())
    table = pd.read_csv(shared / "data/followup/nhanes_mortality.csv")
    table = table.assign(ill=(table.diabetes_history == "yes") * 1, male=(table.sex == "male") * 1)
    names = ["age", "male", "waist_cm"]
    whole = [{"column": "waist_cm", "above": 0}]
    table = table[[*names, "ill", *DESIGN.values()]]
    dataset = cohort_of(table, **DESIGN, predictors=names, eligibility=whole).dataset
    fit = fit_logistic(dataset.recorded, dataset.response, patients_of(dataset))
    errors = fit.standard_errors[:, 0] / t_widening(r["degrees_of_freedom"]) ** 0.5
    assert fit.coefficients[:, 0] == pytest.approx([*r["logistic"]["coefficient"].values()], 1e-6)
    assert errors == pytest.approx([*r["logistic"]["se"].values()], 1e-6)
