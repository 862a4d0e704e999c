"""Time-to-event outcomes through a whole fit, against a known truth."""

import json

import numpy as np
import pandas as pd
import pytest
from support.follow_up import SETTINGS, simulated, true_risk

import riskglass
from riskglass.cohort.build import prepare_cohort
from riskglass.core.errors import InputError
from riskglass.core.questions import QuestionError
from riskglass.spec.file import make_plan, read_plan
from riskglass.stats.survival import aalen_johansen


def cohort(frame, **changes):
    return prepare_cohort(frame, make_plan(outcome="status", **SETTINGS | changes))


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    """Censoring is heavy, and heavier at high risk."""
    out = tmp_path_factory.mktemp("time-to-event") / "run"
    frame, settings = simulated(3000, dependence=0.7), SETTINGS | {"horizon": [5, 2, 8]}
    learners = ["ridge_cox", "ridge"]
    return out, riskglass.fit(
        frame, "status", out=out, effort="quick", learners=learners, jobs=1, **settings
    )


def test_a_saved_model_gives_the_true_cumulative_incidence_at_each_horizon(fitted):
    new = simulated(2000, seed=1)
    table = riskglass.load(fitted[0]).predict(new).table
    for horizon in (2, 5, 8):
        error = table[f"risk_at_{horizon}"] - true_risk(new, horizon)
        assert abs(error.mean()) < 0.02
        assert error.abs().mean() < 0.03
    assert table.risk.equals(table.risk_at_5)
    risks = fitted[1].risk_model.incidence.risks(np.linspace(0, 1, 101)[:, None])
    assert (np.diff(risks) >= 0).all()


def test_validated_figures_are_those_of_patients_who_are_never_censored(fitted):
    results = json.loads((fitted[0] / "results.json").read_text())
    new = simulated(20_000, seed=2)
    truth, risk = true_risk(new, 5), fitted[1].risk(new)
    expected = {"observed_risk": truth.mean(), "brier": np.mean(truth - 2 * truth * risk + risk**2)}
    for name, value in expected.items():
        assert results["validated"][name]["low"] < value < results["validated"][name]["high"]
    assert results["predictors"] == ["marker", "score", "noise"]
    assert results["follow_up"]["censoring_modelled"]
    assert 0.65 < results["validated"]["c_index"]["estimate"] < 0.8
    final = next(row for row in results["leaderboard"] if row["status"] == "final")
    assert final["measures"]["brier"] == results["validated"]["brier"]


def test_the_report_is_whole_and_counts_no_censored_patient_as_free_of_the_event(fitted):
    out, run = fitted
    tables, names = run.tables, [section.name for section in run.report.sections]
    assert {"model", "manuscript", "tripod"} <= set(names)
    assert {"horizons", "hazard_ratios", "subdistribution_hazard_ratios"} <= set(tables)
    assert "By 5 years: censored" in " ".join(tables["table1"].columns)
    marker = tables["hazard_ratios"].iloc[0]
    true = np.exp(0.9 * float(marker["Contrast"].split()[1]))
    assert marker["Hazard ratio, low"] < true < marker["Hazard ratio, high"]
    truth = true_risk(simulated(20_000, seed=2), 5).mean()
    had_it = run.figures["confusion"].table.iloc[0, 1:].sum() / 3000
    assert had_it == pytest.approx(truth, abs=0.03)
    assert run.results.flow.status["event"] / 3000 < truth - 0.05
    assert run.figures["incidence"].table.group.nunique() == 4
    page = (out / "report.html").read_text()
    for said in ("reverse Kaplan-Meier", "Fine-Gray", "a Cox model of censoring", "may be biased"):
        assert said in page
    assert "no event seen" not in page
    assert "odds ratio" not in page.lower()


def test_inspect_says_by_when_the_risk_is():
    assert " by 5 years." in " ".join(
        str(riskglass.inspect(simulated(300), outcome="status", **SETTINGS)).split()
    )


def test_the_run_replays(fitted):
    out = fitted[0]
    assert read_plan(out / "study.toml").horizon == (5, 2, 8)
    assert "plain Cox regression" in (out / "report.html").read_text()


@pytest.mark.slow
def test_a_boosted_cox_model_is_reported_with_the_tutorials_measures(tmp_path):
    out, options = tmp_path / "run", {"effort": "quick", "learners": ["boosted_cox"], "jobs": 1}
    riskglass.fit(simulated(300), "status", out=out, **options, **SETTINGS)
    page = (out / "report.html").read_text()
    for words in ("subdistribution (Fine-Gray) hazards", "Cox slope", "Spline ICI", "Vickers"):
        assert words in page


def test_two_dates_give_the_cohort_that_a_number_gives():
    frame = simulated(300).assign(years=lambda f: (f.years * 365.25).round() / 365.25)
    start = pd.Timestamp("2010-01-01") + pd.to_timedelta(np.arange(300) * 7 % 900, unit="D")
    end = start + pd.to_timedelta((frame.years * 365.25).round(), unit="D")
    dated = frame.drop(columns="years").assign(start=start, end=end)
    ours, theirs = cohort(dated, follow_up=["start", "end"]).dataset, cohort(frame).dataset
    np.testing.assert_allclose(ours.follow_up, theirs.follow_up)
    assert ours.schema.names == theirs.schema.names
    with pytest.raises(InputError, match="ends before it starts"):
        cohort(dated, follow_up=["end", "start"])


def test_no_row_is_dropped_for_being_censored_or_for_an_event_at_time_zero():
    frame = simulated(300).assign(years=lambda f: f.years.round())
    dataset = cohort(frame).dataset
    assert len(dataset) == 300
    assert aalen_johansen(dataset.follow_up, dataset.status).at(0) > 0


@pytest.mark.parametrize(
    "leak",
    [
        lambda f: (f.years * 12).round(),
        lambda f: (f.age + f.years).round(),
        lambda f: (f.status == "relapse") * 1,
    ],
    ids=["months", "age at exit", "status"],
)
def test_no_copy_of_the_follow_up_or_the_status_becomes_a_predictor(leak):
    frame = simulated(400).assign(age=np.random.default_rng(1).integers(40, 80, 400))
    found = cohort(frame.assign(q7=leak))
    assert found.schema.names == ("marker", "score", "noise", "age")
    assert "outcome-leak" in {finding.code for finding in found.table.findings}


def with_cell(column, value):
    def change(frame):
        frame.loc[7, column] = value
        return frame

    return change


@pytest.mark.parametrize(
    ("change", "settings", "says"),
    [
        (with_cell("years", -2.0), {}, "is negative in 1 row"),
        (with_cell("years", np.nan), {}, "is empty, .* in 1 row"),
        (with_cell("years", 999.0), {}, "a code for missing in 1 row"),
        (with_cell("status", "moved"), {}, "Which mean only that follow-up ended"),
        (lambda f: f.assign(entry=f.years * (f.index % 9) / 10), {}, "delayed entry"),
        (lambda f: f.assign(entry=f.years * 0.4), {"follow_up": ["entry", "years"]}, "start-stop"),
        (None, {"horizon": 60}, "Too few patients .* were followed to 60 years"),
        (None, {"horizon": 0.02}, "Too few events"),
        (None, {"horizon": None}, "By what time"),
        (None, {"follow_up": None}, "is for a time to an event"),
        (None, {"event": None}, "will not guess"),
        (None, {"competing": "relapse"}, "named twice"),
        (None, {"predictors": ["marker", "years"]}, "not known in advance"),
    ],
)
def test_bad_follow_up_is_refused_with_its_cause(change, settings, says):
    frame = simulated(300)
    with pytest.raises(InputError, match=says):
        cohort(change(frame) if change else frame, **settings)


def test_every_answer_about_status_codes_settles_the_question():
    frame = simulated(300)
    with pytest.raises(QuestionError) as asked:
        cohort(frame, competing=None)
    found = [
        cohort(frame, **{"competing": None} | a.settings) for a in asked.value.question.answers
    ]
    competing = [each.schema.outcome.follow_up.competing for each in found]
    assert sorted(competing) == [(), ("alive",), ("died",)]


def test_the_first_answer_about_a_follow_up_time_models_it():
    frame = simulated(600).query("status != 'died'").rename(columns={"years": "follow_up_years"})
    with pytest.raises(QuestionError) as asked:
        prepare_cohort(frame, make_plan(outcome="status", event="relapse"))
    settings = asked.value.question.answers[0].settings
    found = prepare_cohort(frame, make_plan(outcome="status", event="relapse", **settings))
    assert found.schema.outcome.follow_up.columns == ("follow_up_years",)
    assert "follow-up-time" not in {finding.code for finding in found.table.findings}


@pytest.mark.parametrize(
    ("settings", "says"),
    [
        ({"steps": {"undersample": True}}, "ndersampling"),
        ({"learners": ["h2o"]}, "'h2o'"),
        ({"validation": {"scheme": "bootstrap"}}, "ootstrap"),
    ],
)
def test_what_cannot_allow_for_censoring_is_refused_by_name(settings, says):
    with pytest.raises(InputError, match=f"{says}.* time to an event"):
        riskglass.fit(simulated(300), "status", **SETTINGS, **settings)
