import tomllib
from html import unescape
from io import BytesIO

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from starlette.datastructures import FormData
from support.clinic import clinic
from support.workbench import QUICK, as_file, long_labs, upload

from riskglass.spec.file import make_plan
from riskglass.web.fields import SettingType, forms_of, with_form
from riskglass.web.forms import DESIGN_PAGE, EQUATION_PAGE, STUDY_GROUPS
from riskglass.web.workbench.choices import Choices
from riskglass.web.workbench.preview import preview_table


def test_every_value_of_a_choice_has_words_or_is_a_plain_word():
    for group in (*STUDY_GROUPS, *EQUATION_PAGE):
        for control in group.controls:
            choices = SettingType.at(group.root, group.path(control)).choices
            assert set(control.words) - {""} in (set(choices), set()), control.key
            assert control.words.keys() - {""} or all(map(str.isalpha, choices)), control.key


@settings(max_examples=30, deadline=None, derandomize=True)
@given(
    share=st.floats(0.02, 0.99),
    bound=st.floats(-1e12, 1e12),
    rule=st.sampled_from(["fixed", "sensitivity", "cost_ratio"]),
    level=st.text(min_size=1),
)
def test_a_form_sent_back_as_it_was_shown_changes_nothing(share, bound, rule, level):
    share = round(share, 9)
    before = {
        "threshold": {"rule": rule, "value": share},
        "validation": {"scheme": "time", "holdout": share},
        "time": "year",
        "eligibility": [{"column": "a", "above": bound}, {"column": "b", "keep": [level]}],
    }
    forms = forms_of(DESIGN_PAGE, before, {})
    fields = [each for form in forms for _, row in form.rows for each in row]
    sent = FormData([(each.name, value) for each in fields for value in each.values or [""]])
    assert with_form(before, sent, *DESIGN_PAGE) == with_form({}, sent, *DESIGN_PAGE) | {
        "eligibility": before["eligibility"]
    } == before  # fmt: skip


def test_90_is_a_sensitivity_or_a_risk_as_the_rule_says(bench):
    client, store = bench
    upload(client, clinic(80))
    client.post("/tables/1/outcome", data={"outcome": "ill"})
    form = {"threshold.value:sensitivity": "90", "threshold.value:fixed": "20", "then": "next"}
    for rule, value, said in [
        ("sensitivity", 0.9, "the risk that gives a sensitivity of 90%"),
        ("fixed", 0.2, "a risk of 20%"),
        ("youden", None, "the risk where sensitivity plus specificity is highest"),
    ]:
        page = client.post("/tables/1/design", data=form | {"threshold.rule": rule})
        assert f"called positive from {said}." in page.text
        client.post("/tables/1/review", data=QUICK)
        assert make_plan(**store.runs()[0].settings).threshold.value == value


def test_a_threshold_stored_by_the_first_release_is_still_a_fixed_risk():
    stored = Choices(outcome="ill", threshold="12,5 %").for_study()
    assert stored["threshold"] == {"rule": "fixed", "value": 0.125}


def test_a_criterion_does_not_pass_to_another_column_and_goes_with_its_own():
    row = {"eligibility.0.column": "bmi", "eligibility.0.at_least": "18"}
    before = {"eligibility": [{"column": "age", "at_least": 18}]}
    assert with_form(before, FormData(row), *DESIGN_PAGE) == {"eligibility": [{"column": "bmi"}]}
    assert with_form(before, FormData(row | {"eligibility.0.column": ""}), *DESIGN_PAGE) == {}


def test_what_a_fit_would_refuse_is_said_before_it_starts(bench):
    client, store = bench
    upload(client, clinic(80))
    client.post("/tables/1/outcome", data={"outcome": "ill"})
    client.post("/tables/1/design", data={"validation.scheme": "bootstrap"})
    page = client.post("/tables/1/review", data=QUICK | {"learner": "forest"})
    assert ("Bootstrap validation flatters" in page.text, store.runs()) == (True, [])


def test_overruling_one_guard_leaves_the_others_as_they_were(bench):
    client, _ = bench
    patients = clinic(120)
    upload(client, patients.assign(treated=patients.ill, later=patients.ill, one=1))
    client.post("/tables/1/outcome", data={"outcome": "ill"})
    page = unescape(client.post("/tables/1/review", data={"used": "treated"}).text)
    assert "Not among the named" not in page
    for said in ("One value only", "Still left out: 'later'", "kept because it is named"):
        assert said in page


def test_one_limit_without_the_other_is_said_plainly(bench):
    client, _ = bench
    upload(client, clinic(80))
    page = client.post("/tables/1/columns", data={"column": "age", "lowest.0": "0"}).text
    assert "has only one of its limits" in page
    assert 'type="number" step="any" value="0"' in page


def test_a_sheet_is_picked_and_another_is_joined(bench):
    client, _ = bench
    patients, book = clinic(60).assign(patient_id=range(100, 160)), BytesIO()
    with pd.ExcelWriter(book) as writer:
        patients.drop(columns="bmi").to_excel(writer, sheet_name="Clinic", index=False)
        patients[["patient_id", "bmi"]].to_excel(writer, sheet_name="Ward 2", index=False)
    page = client.post("/tables", files={"file": ("study.xlsx", book.getvalue())}).text
    assert '<option value="Ward 2">' in page
    assert "could not be read yet" in client.get("/").text
    client.post("/tables/1/columns", data={"reading.sheet": "Clinic"})
    assert "could not be read yet" not in client.get("/").text
    page = client.post("/tables/1/files", data={"sheet": "Ward 2", "id": "patient_id"}).text
    assert "60 rows and 7 columns" in page


@pytest.mark.parametrize("content", [b"%PDF-1.4", b"", b"PK\x03\x04 damaged"])
def test_a_file_that_is_no_table_is_not_kept(bench, content):
    client, store = bench
    assert client.post("/tables", files={"file": ("a.csv", content)}).status_code == 422
    assert (store.tables(), list(store.folder.glob("tables/*"))) == ([], [])


def test_a_joined_file_is_kept_by_name_for_as_long_as_a_run_needs_it(bench):
    client, store = bench
    patients, labs = long_labs(clinic(80))
    upload(client, patients)
    form = {"id": "patient_id"}
    page = client.post("/tables/1/files", data=form, files=as_file(labs)).text
    assert "Which rows should stand for a patient?" in page
    client.post("/tables/1/files", data=form | {"then": "answer.0"})
    client.post("/tables/1/outcome", data=form | {"outcome": "ill"})
    client.post("/tables/1/review", data=QUICK)
    (run,) = store.runs()
    assert run.settings["join"]["2_clinic"]["data"] == "2-clinic.csv"
    assert {"crp", "sodium"} < {*preview_table(store.file_of(run), run.settings).predictors}

    store.results_of(1).mkdir(parents=True)
    written = 'data = "../tables/1/clinic.csv"\n[join.a]\ndata = "../tables/1/2-clinic.csv"'
    (store.results_of(1) / "study.toml").write_text(written)
    store.mark(run, "done")
    download = tomllib.loads(client.get("/runs/1/files/study.toml").text)
    assert download == {"data": "clinic.csv", "join": {"a": {"data": "2-clinic.csv"}}}

    client.post("/tables/1/files", data=form | {"purpose": "append"}, files=as_file(patients, "b"))
    for place in ("join.2_clinic", "append.b"):
        client.post("/tables/1/files", data=form | {"remove": place})
    assert {path.name for path in store.folder.glob("tables/1/*")} == {"clinic.csv", "2-clinic.csv"}
    assert "Ready to build" in client.get("/tables/1/review").text


def test_a_long_table_is_made_one_row_for_each_patient_with_a_click(bench):
    client, _ = bench
    patients, labs = long_labs(clinic(80))
    assert "rows become one" in upload(client, patients.merge(labs)).text
    page = client.post("/tables/1/columns", data={"then": "answer.0"}).text
    assert ("80 rows" in page, "<b>sodium</b>" in page) == (True, True)
    page = client.post("/tables/1/outcome", data={"outcome": "ill", "id": "patient_id"} | QUICK)
    assert "Ready to build" in client.get("/tables/1/review").text


def test_a_duration_is_a_new_column(bench):
    client, _ = bench
    upload(client, long_labs(clinic(80))[0].assign(born="1950-06-01"))
    row = {"name": "years_old", "start": "born", "end": "admitted", "unit": ""}
    form = {f"durations.0.{key}": value for key, value in row.items()}
    assert "“Counted in”, under" in client.post("/tables/1/files", data=form).text
    form |= {"durations.0.unit": "years", "then": "next"}
    assert "<b>years_old</b>" in client.post("/tables/1/files", data=form).text


EQUATION = """
outcome = "ill"
link = "logit"
intercept = -3.25
threshold = 0.075
[columns]
smoking = { levels = ["never", "former", "current"] }
age = { range = [30, 80], plausible = [0, 120], assume = 55 }
[terms]
"smoking == 'current'" = 0.00001
"(age - 55) / 10" = 0.6
"""


def test_an_uploaded_equation_is_shown_in_the_form_and_imported_whole(bench):
    client, store = bench
    page = client.post("/equations", files=as_file(EQUATION, "paper.toml")).text
    for shown in ("7.5", "0.00001", "never; former; current", "30; 80"):
        assert f'value="{shown}"' in page
    form = {"terms.2.name": "log(bmi", "terms.2.value": "1", "then": "next"}
    assert "cannot be used" in client.post("/equations/1", data=form).text
    assert "<h3>bmi</h3>" in client.post("/equations/1", data=form | {"terms.2.name": "bmi"}).text
    assert not store.runs()
    client.post("/equations/1", data=form | {"terms.2.name": "", "terms.2.value": ""})
    expected = tomllib.loads(EQUATION)
    expected["columns"]["age"]["assume"] = "55"
    assert (store.runs()[0].task, store.runs()[0].settings) == ("import", expected)
    assert client.get("/tables/1/columns").status_code == 404
    assert "not an equation file" in client.post("/equations", files=as_file("a,b", "a.csv")).text
