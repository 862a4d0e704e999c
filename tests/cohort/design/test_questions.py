"""Questions about the design, on simulated studies whose headings say nothing."""

import pickle

import numpy as np
import pandas as pd
import pytest
from support.clinic import GENUINE, clinic, cohort_of, findings, flagged

import riskglass
from riskglass.cohort.names import names_follow_up
from riskglass.core.questions import QuestionError
from riskglass.core.schema import Variable
from riskglass.spec.file import read_plan
from riskglass.study.inspect import inspect


def asked(frame, **settings):
    with pytest.raises(QuestionError) as stop:
        cohort_of(frame, **settings)
    return stop.value.question


def followed(seed=0, rows=500, entry=0.3, shape=1.0):
    """Days to an event, in a study that recruits over a share `entry` of its 2,000 days."""
    rng, frame = np.random.default_rng(seed + 100), clinic(rows, seed)
    event = 3000 * rng.weibull(shape, rows) * np.exp(-0.02 * (frame.age - 55))
    closes = 2000 * (1 - entry * rng.random(rows))
    return frame.assign(q1=np.ceil(np.minimum(event, closes)), ill=(event < closes) * 1)


def surveyed(seed=0, rows=1500):
    rng = np.random.default_rng(seed + 100)
    stratum, unit = rng.integers(0, 12, rows), rng.integers(0, 2, rows)
    weight = np.exp(9 + rng.normal(0, 0.4, (12, 2))[stratum, unit] + rng.normal(0, 0.6, rows))
    return clinic(rows, seed).assign(q1=weight.round(2), q2=stratum + 40, q3=unit + 1)


def by_outcome(controls=1):
    frame = clinic(1500)
    return pd.concat([frame[frame.ill == "yes"][:150], frame[frame.ill == "no"][: 150 * controls]])


@pytest.mark.parametrize(("entry", "shape", "unit"), [(0, 1, 1), (0.3, 1.5, 365.25), (0.7, 1, 30)])
@pytest.mark.parametrize("seed", range(3))
def test_a_follow_up_time_is_known_by_its_values(entry, shape, unit, seed):
    frame = followed(seed, entry=entry, shape=shape)
    question = asked(frame.assign(q1=(frame.q1 / unit).round(2)))
    assert (question.code, question.parts) == ("follow-up-time", {"q1": "follow-up"})


@pytest.mark.parametrize(("outcome", "own", "other"), [("a", "ta", "tb"), ("b", "tb", "ta")])
def test_a_second_endpoint_is_named_in_the_same_question(outcome, own, other):
    rng, rows = np.random.default_rng(1), 1500
    relapse, closes = rng.exponential(3000, rows), rng.uniform(1500, 3000, rows)
    death = relapse + rng.exponential(600, rows)
    frame = clinic(rows).drop(columns="ill")
    frame = frame.assign(ta=np.minimum(relapse, closes).round(), a=(relapse < closes) * 1)
    frame = frame.assign(tb=np.minimum(death, closes).round(), b=(death < closes) * 1)
    parts = {own: "follow-up", other: "other-time", other[1]: "other-status"}
    assert asked(frame, outcome=outcome).parts == parts
    assert set(asked(frame, outcome=outcome, exclude=[own]).columns) == {other, other[1]}


def test_a_surveys_weight_strata_and_units_are_known_by_their_values():
    assert asked(surveyed()).parts == {"q1": "weight", "q2": "stratum", "q3": "psu"}


def test_a_weight_alone_is_known_by_its_mean_or_with_its_name():
    frame = surveyed().drop(columns=["q2", "q3"])
    assert asked(frame.assign(q1=frame.q1 / frame.q1.mean())).parts == {"q1": "weight"}
    assert asked(frame.rename(columns={"q1": "wt"})).parts == {"wt": "weight"}


@pytest.mark.parametrize(("make", "means"), [(followed, "stated time"), (surveyed, "this sample")])
def test_each_answer_lets_the_fit_go_on_and_says_what_the_risks_mean(make, means):
    frame = make()
    question = asked(frame)
    leave, keep = (cohort_of(frame, **answer.settings) for answer in question.answers[-2:])
    assert leave.schema.names == GENUINE
    assert means in findings(leave, question.code)[0].message
    assert keep.schema.names == (*GENUINE, *question.columns)
    named = cohort_of(frame, predictors=["age", "q1"])
    assert "serious" in {found.severity for found in findings(named, "design-column-kept")}


def test_an_answer_keeps_what_was_excluded_before():
    leave = asked(followed(), exclude=["bmi"]).answers[-2]
    assert leave.settings == {"exclude": ["bmi", "q1"]}


@pytest.mark.parametrize(
    "labels", [("case", "control"), ("Fall", "Kontrolle"), ("cas", "témoin"), ("1", "0")]
)
@pytest.mark.parametrize("controls", [1, 3])
def test_cases_and_controls_are_asked_about(labels, controls):
    frame = by_outcome(controls).sample(frac=1, random_state=0)
    frame = frame.assign(ill=np.where(frame.ill == "yes", *labels))
    assert asked(frame).code == "case-control"
    assert cohort_of(frame, sampling="cohort").schema.outcome.levels == labels[::-1]


def test_only_case_control_sampling_puts_the_risks_in_doubt():
    (found,) = findings(cohort_of(by_outcome(3), sampling="case-control"), "case-control")
    assert "no absolute risk" in found.message
    assert not flagged(cohort_of(by_outcome(3), prevalence=0.05), "case-control")
    assert not flagged(cohort_of(by_outcome(3), sampling="cohort"), "case-control")


@pytest.mark.parametrize(
    "levels", [("uncontrolled", "controlled"), ("poor control", "good control")]
)
def test_control_of_a_disease_is_no_control_group(levels):
    frame = clinic()
    cohort = cohort_of(frame.assign(ill=np.where(frame.ill == "yes", *levels)), event=levels[0])
    assert cohort.schema.names == GENUINE


@pytest.mark.parametrize("effect", [-0.8, 0, 0.8])
@pytest.mark.parametrize("seed", range(3))
def test_ordinary_durations_and_amounts_are_asked_nothing(effect, seed):
    rng, rows = np.random.default_rng(seed + 100), 801
    own = {
        "diabetes_years": rng.gamma(1.5, 6, rows).round(1),
        "years_smoked": rng.integers(0, 45, rows),
        "months_of_symptoms": rng.exponential(9, rows).round(),
        "cost": rng.lognormal(8, 1, rows).round(2),
        "birth_weight": rng.normal(3300, 550, rows).round(),
    }
    score = sum((x - x.mean()) / x.std() for x in own.values())
    frame = clinic(rows, seed).assign(**own, ill=(rng.logistic(1, 1, rows) < effect * score) * 1)
    assert cohort_of(frame).schema.names == (*GENUINE, *own)


@pytest.mark.parametrize("seed", range(3))
def test_measurements_that_are_lowest_with_the_event_are_asked_nothing(seed):
    rng, rows = np.random.default_rng(seed), 901
    ill = rng.random(rows) < 0.15
    weeks = np.where(ill, 37 - rng.exponential(5, rows).clip(0, 19), rng.normal(39.5, 1.2, rows))
    rating = np.where(ill, rng.uniform(0, 70, rows), rng.normal(72, 18, rows)).clip(0, 100)
    own = {
        "q1": np.where(ill, rng.uniform(100, 3300, rows), rng.normal(3400, 450, rows)).round(),
        "q2": np.where(rng.random(rows) < 0.8, (rating / 5).round() * 5, rating.round()),
        "q3": rng.gamma(1.6, np.where(ill, 1.4, 2.6)).clip(0, 5).round(2),
        "q4": (weeks + rng.normal(0, 3, rows)).round(1),
        "q5": rng.poisson(rng.exponential(np.where(ill, 2, 5))),
    }
    assert cohort_of(clinic(rows, seed).assign(**own, ill=ill * 1)).schema.names == (*GENUINE, *own)


def test_many_events_on_the_first_day_are_still_follow_up():
    frame = followed(entry=0)
    frame.loc[frame.index[frame.ill == 1][:25], "q1"] = np.arange(25) % 2
    assert asked(frame).columns == ("q1",)


def test_follow_up_and_weights_stop_the_fit_once():
    frame = followed(rows=1500).assign(w=lambda _: surveyed().q1 / surveyed().q1.mean())
    question = asked(frame)
    assert question.parts == {"q1": "follow-up", "w": "weight"}
    cohort = cohort_of(frame, **question.answers[-2].settings)
    assert flagged(cohort, "follow-up-time") | flagged(cohort, "survey-design") == {"q1", "w"}


def test_inspect_shows_the_question_and_writes_its_answers(tmp_path):
    followed().to_csv(tmp_path / "t.csv", index=False)
    study = tmp_path / "study.toml"
    found = inspect(tmp_path / "t.csv", outcome="ill", out=study)
    assert found.question.columns == ("q1",)
    assert 'exclude=["q1"]' in str(found)
    study.write_text(study.read_text().replace('# ordinary = ["q1"]', 'ordinary = ["q1"]'))
    assert read_plan(study).ordinary == ("q1",)
    assert inspect(study).question is None


@pytest.mark.slow
def test_a_saved_model_is_judged_on_a_followed_cohort_with_a_warning():
    frame = followed(1, rows=200).drop(columns="q1")
    model = riskglass.fit(frame, "ill", learners=["ridge"], effort="quick", jobs=1)
    other = followed(2, rows=700)
    assert "own follow-up, and every" in str(model.validate(other).verdict.answers)
    for judge in (model.validate, model.monitor):
        assert "follow-up-time" in {found.code for found in judge(other).findings}


def test_a_question_survives_being_sent_between_processes():
    question = asked(followed())
    assert pickle.loads(pickle.dumps(QuestionError(question))).question == question


def test_a_name_adds_suspicion_of_follow_up():
    def says(name):
        return names_follow_up(Variable(name=name, kind="numeric"), "stroke")

    assert all(map(says, ["futime", "Follow-up (months)", "os_months", "time_to_stroke"]))
    assert not any(map(says, ["sitting_time", "prothrombin time", "stroke_years", "bmi_followup"]))
    days = np.random.default_rng(0).exponential(400, 300).round()
    assert asked(clinic().assign(fu_days=days)).columns == ("fu_days",)
