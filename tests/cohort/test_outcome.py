import numpy as np
import pandas as pd
import pyreadstat
import pytest
from support.clinic import clinic, cohort_of, findings, flow

from riskglass.core.errors import InputError

FRAME = clinic(150)
ILL = (FRAME.ill == "yes").to_numpy()
GRADE = np.resize(["mild", "absent", "bad"], len(FRAME))


def with_outcome(event, other):
    return FRAME.assign(ill=np.where(ILL, event, other))


@pytest.mark.parametrize(
    ("event", "other"), [("Yes", "No"), (1, 0), (1.0, 0.0), (True, False), ("Y", "N")]
)
def test_yes_and_no_are_understood(event, other):
    assert (cohort_of(with_outcome(event, other)).dataset.response == ILL).all()


@pytest.mark.parametrize(("event", "other"), [("dead", "alive"), (2, 1), ("yes", "unknown?")])
def test_any_other_event_must_be_named(event, other):
    with pytest.raises(InputError, match=r"will not guess which is the event\. Use event="):
        cohort_of(with_outcome(event, other))


@pytest.mark.parametrize(
    ("event", "other", "typed"),
    [("Case", "Well", " case"), (1.0, 2.0, "1"), (2, 1, 2.0), ("no", "yes", "NO"), (0, 1, 0)],
)
def test_the_named_event_wins_over_sort_order(event, other, typed):
    assert (cohort_of(with_outcome(event, other), event=typed).dataset.response == ILL).all()


@pytest.mark.parametrize("typed", ["1", "sakit"])
def test_an_spss_event_is_named_by_code_or_label(tmp_path, typed):
    labels = {"ill": {1: "Sakit", 2: "Sihat"}}
    pyreadstat.write_sav(with_outcome(1, 2), tmp_path / "a.sav", variable_value_labels=labels)
    cohort = cohort_of(tmp_path / "a.sav", event=typed)
    assert cohort.schema.outcome.levels == ("Sihat", "Sakit")
    assert (cohort.dataset.response == ILL).all()


def test_an_unknown_event_gets_a_suggestion():
    with pytest.raises(InputError, match=r"event names 'daed'.*Did you mean 'dead'"):
        cohort_of(with_outcome("dead", "alive"), event="daed")


def test_an_event_among_several_levels_is_set_against_the_rest():
    cohort = cohort_of(FRAME.assign(ill=GRADE), event="mild")
    assert cohort.schema.outcome.levels == ("not mild", "mild")
    assert cohort.schema.outcome.spellings == {"absent": "not mild", "bad": "not mild"}
    assert (cohort.dataset.response == (GRADE == "mild")).all()
    assert findings(cohort, "event-against-rest")


def test_order_sets_the_classes():
    cohort = cohort_of(FRAME.assign(ill=GRADE), order=["Absent", "mild", "bad"])
    assert cohort.schema.outcome.ordered
    assert cohort.dataset.response[:3].tolist() == [1, 0, 2]


def test_small_whole_numbers_are_classes():
    cohort = cohort_of(FRAME.assign(ill=np.resize([2, 0, 1], len(FRAME))))
    assert cohort.schema.outcome.levels == ("0", "1", "2")
    assert [found.severity for found in findings(cohort, "outcome-codes")] == ["note"]


def test_a_third_answer_beside_yes_and_no_is_questioned():
    cohort = cohort_of(FRAME.assign(ill=np.resize(["yes", "no", "unsure"], len(FRAME))))
    assert [found.severity for found in findings(cohort, "outcome-codes")] == ["warning"]


def test_rows_with_no_outcome_leave_through_the_ledger():
    cohort = cohort_of(FRAME.assign(ill=FRAME.ill.mask(FRAME.index < 12)))
    assert flow(cohort) == [("Outcome missing", 12)]
    assert cohort.table.rows_read == 150
    assert (cohort.dataset.response == ILL[12:]).all()


@pytest.mark.parametrize(
    ("values", "settings", "message"),
    [
        (FRAME.marker, {}, "is continuous"),
        (FRAME.age, {}, "is continuous"),
        (FRAME.marker, {"event": "10"}, "is continuous"),
        (pd.date_range("2020-01-01", periods=150), {}, "the time to it with `follow_up`"),
        ([f"{n}+" if n % 2 else f"{n}" for n in range(150)], {}, "time to an event|continuous"),
        ("yes", {}, "is 'yes' in all 150 rows"),
        (np.nan, {}, "is empty in every row"),
        (np.arange(150) < 9, {}, "Too few events.*only 9 patients"),
        (np.arange(150) >= 9, {}, "Too few events.*only 9 patients"),
        (GRADE, {"order": ["absent", "bad"]}, "order must list each level"),
        (GRADE, {"order": ["absent", "mild", "bad"], "event": "bad"}, "contradicts order"),
    ],
)
def test_an_outcome_that_cannot_be_modelled_is_refused(values, settings, message):
    with pytest.raises(InputError, match=message):
        cohort_of(FRAME.assign(ill=values), **settings)


def test_a_follow_up_time_is_refused_as_time_to_event():
    with pytest.raises(InputError, match="is a follow-up time"):
        cohort_of(FRAME.assign(survival_months=FRAME.age), outcome="survival_months")


def test_events_are_counted_in_patients_not_rows():
    frame = clinic(100).assign(patient_id=range(100), ill=np.arange(100) < 6)
    with pytest.raises(InputError, match=r"only 6 patients \(in 18 rows"):
        cohort_of(pd.concat([frame] * 3))
