"""REDCap's exports, raw and with labels, as its documentation describes them."""

import numpy as np
import pandas as pd
import pytest

import riskglass
from riskglass.cohort.build import prepare_cohort
from riskglass.core.errors import InputError
from riskglass.core.questions import QuestionError
from riskglass.spec.file import make_plan

SIZE = 80
DICTIONARY = """\
"Variable / Field Name","Form Name","Field Type","Field Label",\
"Choices, Calculations, OR Slider Labels","Field Note",\
"Text Validation Type OR Show Slider Number","Text Validation Min","Text Validation Max",Identifier?
record_id,intake,text,Record ID,,,,,,
village,intake,dropdown,Village,"1, North | 2, South",,,,,y
smoke,intake,radio,"<div><b>Smoking</b></div>","0, Never | 1, Former, long ago | 2, Current",,,,,
score,intake,text,Score,,mmHg,integer,10,90,
meds,intake,checkbox,Drugs,"1, Aspirin | B, Statin | -1, None",,,,,
died,end,yesno,Died,,,,,,
"""


def people(seed=0):
    random = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "record_id": np.arange(SIZE) + 1,
            "age": random.integers(30, 90, SIZE),
            "pulse": random.integers(50, 110, SIZE),
            "died": random.integers(0, 2, SIZE),
        }
    )


def longitudinal(first="baseline_arm_1", last="month_12_arm_1", seed=0):
    """What is measured at the last event gives the outcome away."""
    own = people(seed)
    start = own.drop(columns="died").assign(redcap_event_name=first)
    end = own[["record_id", "died"]].assign(redcap_event_name=last, pulse=60 + 40 * own["died"])
    end["frailty"] = own["died"] + np.random.default_rng(1).normal(size=SIZE).round(1)
    rows = pd.concat([start, end]).sort_values("record_id", kind="stable").reset_index(drop=True)
    return rows[["record_id", "redcap_event_name", "age", "pulse", "frailty", "died"]]


def cohort_of(frame, outcome="died", **settings):
    return prepare_cohort(frame, make_plan(outcome=outcome, **settings))


def assert_is(cohort, wanted):
    assert cohort.schema.names == ("age", "pulse")
    frame = cohort.table.frame.sort_values(cohort.identifier)
    np.testing.assert_array_equal(frame[["age", "pulse"]], wanted[["age", "pulse"]])
    assert frame["died"].astype(float).tolist() == wanted["died"].tolist()


@pytest.mark.parametrize(
    "export",
    [
        longitudinal(),
        longitudinal().sample(frac=1, random_state=0),
        longitudinal("einschluss_arm_1", "abschluss_arm_1"),
        longitudinal("Baseline (Arm 1: Drug A)", "Month 12 (Arm 1: Drug A)").rename(
            columns={"record_id": "Study ID", "redcap_event_name": "Event Name"}
        ),
    ],
)
def test_predictors_come_from_baseline_and_the_outcome_from_later(export):
    assert_is(cohort_of(export), people())


def test_a_gap_at_baseline_is_filled_from_screening_and_never_from_later():
    rows = longitudinal()
    rows.loc[[0, 2], "pulse"] = np.nan
    screening = pd.DataFrame(
        {"record_id": [1], "redcap_event_name": "screening_arm_1", "pulse": 77}
    )
    pulse = cohort_of(pd.concat([rows[:0], screening, rows])).table.frame["pulse"]
    np.testing.assert_array_equal(pulse[:2], [77, np.nan])


@pytest.mark.parametrize("order", [np.random.default_rng(0).permutation(160), np.arange(160)[::-1]])
def test_events_out_of_order_are_asked_about(order):
    rows = longitudinal("entry_arm_1", "exit_arm_1").iloc[order]
    with pytest.raises(QuestionError) as stopped:
        cohort_of(rows)
    answer = next(each for each in stopped.value.question.answers if "'entry'" in each.label)
    assert_is(cohort_of(rows, **answer.settings), people())


def test_arms_share_their_events():
    rows = longitudinal()
    second = rows["record_id"] > 40
    rows.loc[second, "redcap_event_name"] = rows["redcap_event_name"].str.replace("arm_1", "arm_2")
    frame = cohort_of(rows).table.frame
    assert frame["redcap_arm"].tolist() == ["arm 1"] * 40 + ["arm 2"] * 40
    assert frame["pulse"].tolist() == people()["pulse"].tolist()


def test_an_outcome_that_changes_between_events_is_asked_about():
    rows = longitudinal()
    rows["died"] = rows["died"].fillna(0)
    with pytest.raises(QuestionError) as stopped:
        cohort_of(rows)
    answers = stopped.value.question.answers
    for answer in (answers[0], answers[-1]):
        assert_is(cohort_of(rows, **answer.settings), people())


def test_a_doubled_event_is_refused_with_its_record():
    rows = longitudinal()
    with pytest.raises(InputError, match="twice for '3'"):
        cohort_of(pd.concat([rows, rows[4:5]]))


def repeating(form="vitals"):
    own = people()
    visits = [
        own[["record_id"]].assign(
            redcap_repeat_instrument=form, redcap_repeat_instance=n, pulse=own["pulse"] + n - 1,
            seen=f"2024-01-{n:02}",
        )
        for n in (10, 2, 1)
    ]  # fmt: skip
    rows = pd.concat([own.drop(columns="pulse").assign(enrolled="2024-01-05"), *visits])
    return rows.sort_values("record_id", kind="stable")


def test_a_repeating_form_gives_its_first_instance_and_says_so():
    cohort = cohort_of(repeating())
    assert_is(cohort, people())
    assert any("'vitals', each patient has the first" in f.message for f in cohort.table.findings)


def test_a_repeating_form_can_be_held_to_the_index_date():
    forms = {"vitals": {"date": "seen", "take": "last"}}
    cohort = cohort_of(repeating(), index_date="enrolled", redcap={"forms": forms})
    assert_is(cohort, people().assign(pulse=people()["pulse"] + 1))


def test_a_repeating_event_gives_its_first_instance():
    assert_is(cohort_of(repeating(form=None).assign(redcap_event_name="clinic_arm_1")), people())


def classic():
    random = np.random.default_rng(2)
    rows = pd.DataFrame(
        {
            "record_id": np.arange(SIZE) + 1,
            "village": random.integers(1, 3, SIZE),
            "smoke": random.integers(0, 3, SIZE),
            "score": random.integers(20, 80, SIZE),
            **{f"meds___{code}": random.integers(0, 2, SIZE) for code in ("1", "b", "_1")},
            "meds___ref": 0,
            "intake_complete": 2,
            "died": random.integers(0, 2, SIZE),
            "end_complete": random.choice([0, 2], SIZE),
        }
    ).astype(object)
    rows.loc[0, ["smoke", "score", "meds___ref"]] = "REF", "REF", 1
    rows.loc[1, ["smoke", "score"]] = "UNK", 400
    rows.loc[2, "village":"intake_complete"] = None, None, None, 0, 0, 0, 0, 0
    return rows


@pytest.fixture
def dictionary(tmp_path):
    (tmp_path / "dictionary.csv").write_text(DICTIONARY)
    return {"dictionary": str(tmp_path / "dictionary.csv")}


def test_the_dictionary_gives_labels_choices_ranges_and_identifiers(dictionary):
    cohort = cohort_of(classic(), redcap=dictionary)
    smoke, score, *boxes = cohort.schema.predictors
    assert (smoke.label, smoke.levels) == ("Smoking", ("Never", "Former, long ago", "Current"))
    assert (score.name, score.unit, score.plausible) == ("score", "mmHg", (10, 90))
    assert [box.label for box in boxes] == ["Drugs: Aspirin", "Drugs: Statin", "Drugs: None"]
    assert cohort.schema.outcome.event == "Yes"
    gaps = np.isnan(cohort.dataset.values)
    assert gaps[:3].tolist() == [[True] * 5, [True] * 2 + [False] * 3, [True] * 5]
    assert not gaps[3:].any()


def test_an_export_with_labels_takes_the_dictionary_too(dictionary, tmp_path):
    rows = classic().replace({"REF": "Refused (REF)", "UNK": "Unknown (UNK)"})
    rows["smoke"] = rows["smoke"].replace({0: "Never", 1: "Former, long ago", 2: "Current"})
    rows["village"] = rows["village"].map({1: "North", 2: "South"})
    for name in rows:
        if "___" in name:
            rows[name] = rows[name].map({0: "Unchecked", 1: "Checked"})
        elif name.endswith("_complete"):
            rows[name] = rows[name].map({0: "Incomplete", 2: "Complete"})
    boxes = [f"Drugs (choice={each})" for each in ("Aspirin", "Statin", "None", "Refused (REF)")]
    headings = [
        "Record ID",
        "Village",
        "Smoking",
        "Score",
        *boxes,
        "Complete?",
        "Died",
        "Complete?",
    ]
    rows.to_csv(tmp_path / "labels.csv", header=headings, index=False)
    labelled = cohort_of(tmp_path / "labels.csv", "Died", redcap=dictionary)
    raw = cohort_of(classic(), redcap=dictionary)
    np.testing.assert_array_equal(labelled.dataset.values, raw.dataset.values)


def test_without_a_dictionary_statuses_and_listed_codes_are_still_no_data():
    cohort = cohort_of(classic(), redcap={"missing_codes": ["REF"]})
    assert not any("complete" in name or "ref" in name for name in cohort.schema.names)
    assert cohort.table.frame["smoke"].isna().sum() == 3


@pytest.mark.filterwarnings("ignore::riskglass.RiskglassWarning")
def test_a_new_export_gives_one_risk_for_each_record():
    model = riskglass.fit(longitudinal(), "died", learners=["ridge"], effort="quick", jobs=1).model
    new, flat = longitudinal(seed=7), people(seed=7)
    risks = model.risk(new)
    assert risks.index.tolist() == flat["record_id"].astype(str).tolist()
    np.testing.assert_array_equal(risks, model.risk(flat))
    np.testing.assert_array_equal(model.risk(new[::2].drop(columns="died")), risks)
    assert model.validate(new).cohort.dataset.response.tolist() == flat["died"].tolist()
    new.loc[0, "pulse"] = flat.loc[0, "pulse"] = np.nan
    assert model.risk(new[:2]).item() == model.risk(flat[:1]).item()
