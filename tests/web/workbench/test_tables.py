from html import unescape

import pytest
from support.clinic import clinic
from support.workbench import QUICK, start_fit, upload

from riskglass.study.inspection import inspect


def words(answer):
    return unescape(answer.text)


def queued(store):
    """What the newest run would be fitted on."""
    entry = store.runs()[0]
    return inspect(store.file_of(entry), **entry.settings)


def test_corrections_to_columns_reach_the_fit(bench):
    client, store = bench
    patients = clinic(80).assign(ward=[1, 2, 3, 4] * 20, score=[5, 6, 7, 8, 9, 10, 11, 12] * 10)
    assert "80 rows and 8 columns" in upload(client, patients).text
    form = {"column": ["ward", "score"], "kind.0": "categorical", "label.1": "Frailty"}
    form |= {"unit.1": "points", "missing.1": "11; 12", "then": "next"}
    assert "What should the model predict" in client.post("/tables/1/columns", data=form).text
    client.post("/tables/1/outcome", data={"outcome": "ill"})
    client.post("/tables/1/review", data=QUICK | {"threshold": "12,5 %"})
    found = queued(store)
    ward, score = found.columns[-2:]
    assert (ward.kind, score.label, score.unit, score.missing) == (
        "categorical",
        "Frailty",
        "points",
        20,
    )
    assert (found.plan.threshold.value, found.plan.search.learners) == (0.125, ("ridge",))


def test_a_guessed_missing_code_can_be_declared_real(bench):
    client, _ = bench
    assert (
        "Every value is real”"
        in upload(client, clinic(80).assign(teeth=[20, 24, 27, 28, 99] * 16)).text
    )
    page = client.post("/tables/1/columns", data={"column": "teeth", "real.0": "on"})
    assert "20 to 99" in page.text


def test_a_file_that_cannot_be_read_says_which_option_settles_it(bench):
    client, _ = bench
    page = upload(client, "dose;ill\n" + "1,250;yes\n2,500;no\n" * 10).text
    assert "could not be read yet" in page
    assert "under “Reading options”" in page
    assert "1.25 to 2.5" in client.post("/tables/1/columns", data={"reading.decimal": ","}).text


def test_settings_of_columns_that_a_new_reading_loses_are_removed_openly(bench):
    client, _ = bench
    upload(client, "a,b\nc,d\n" + "1,2\n3,4\n" * 5)
    form = {"column": "a", "label.0": "First", "reading.header_line": "2"}
    page = client.post("/tables/1/columns", data=form).text
    assert "columns that are gone was removed" in page
    assert "Was the table understood" in page


def test_an_event_is_asked_for_and_never_guessed(bench):
    client, store = bench
    upload(client, clinic(80).replace({"ill": {"yes": 1, "no": 2}}))
    page = client.post("/tables/1/outcome", data={"outcome": "ill", "then": "next"}).text
    assert "Which value is the event?" in page
    assert "required checked" not in page
    assert "Not ready yet" in client.post("/tables/1/review", data=QUICK).text
    assert not store.runs()
    client.post("/tables/1/outcome", data={"outcome": "ill", "event": "1"})
    client.post("/tables/1/review", data=QUICK)
    assert queued(store).event == "1"


def test_an_outcome_is_derived_from_the_columns_and_codes_given(bench):
    client, store = bench
    base = clinic(120)
    patients = base[["age"]].assign(
        sex=base.sex.map({"male": 1, "female": 2}), waist=base.bmi * 3.4, sbp=base.age + 75,
        dbp=base.age // 2 + 50, f10=base.marker / 2 + 0.5, triglycerides=base.marker * 14,
        hdl=base.bmi + 20,
    )  # fmt: skip
    upload(client, patients)
    form = {"outcome": "mets_idf", "then": "next"}
    assert "choose the column sex and type 1=" in client.post("/tables/1/outcome", data=form).text
    form |= {"detail.sex": "1=male,2=female", "source.glucose": "f10", "detail.glucose": "mmol/L"}
    assert "Ready to build" in client.post("/tables/1/outcome", data=form).text
    client.post("/tables/1/review", data=QUICK)
    assert queued(store).plan.derive.map == {"sex": "sex:1=male,2=female", "glucose": "f10:mmol/L"}


def test_a_leak_stays_out_unless_ticked_and_a_new_outcome_forgets_the_tick(bench):
    client, store = bench
    patients = clinic(120)
    start_fit(client, patients.assign(treated=patients.ill, later=patients.ill))
    assert "treated" not in queued(store).predictors
    client.post("/tables/1/review", data=QUICK | {"used": "treated", "was_used": "bmi"})
    assert queued(store).predictors == ("age", "sex", "marker", "smoking", "treated")
    client.post("/tables/1/outcome", data={"outcome": "later"})
    client.post("/tables/1/review", data=QUICK)
    assert queued(store).predictors == ("age", "sex", "marker", "smoking")


@pytest.mark.parametrize(
    ("form", "message"),
    [
        ({"threshold": "120"}, "percentage between 0 and 100"),
        ({"more": 'data = "other.csv"'}, "'data' cannot be given"),
        ({"more": "seed = "}, "not valid TOML"),
        ({"more": '[search]\neffort = "thorough"'}, "search.effort is set both"),
        ({"more": '[[eligibility]]\ncolumn = "agee"'}, "Did you mean 'age'?"),
    ],
)
def test_a_wrong_setting_is_shown_and_starts_nothing(bench, form, message):
    client, store = bench
    upload(client, clinic(80))
    client.post("/tables/1/outcome", data={"outcome": "ill"})
    assert message in words(client.post("/tables/1/review", data=QUICK | form))
    assert not store.runs()


def test_users_text_stays_text_on_every_page(bench):
    client, _ = bench
    mark = '"><img src=x>'
    upload(client, clinic(80).rename(columns={"ill": mark}).replace({"never": mark}), f"{mark}.csv")
    client.post("/tables/1/outcome", data={"outcome": mark})
    client.post("/tables/1/review", data=QUICK | {"title": mark, "more": f"#</textarea>{mark}"})
    for path in (
        "/",
        "/tables/1/columns",
        "/tables/1/outcome",
        "/tables/1/review",
        "/tables/1/delete",
    ):
        page = client.get(path).text
        assert "&lt;img src=x&gt;" in page
        assert "<img src=x" not in page


def test_a_study_file_is_not_taken_for_a_table(bench):
    client, store = bench
    assert "holds settings" in upload(client, 'data = "other.csv"', "study.TOML").text
    assert "No file was chosen" in client.post("/tables").text
    assert not store.tables()


def test_the_demo_is_ready_to_build(bench):
    client, _ = bench
    assert "2,000 rows" in client.post("/tables/demo").text
    assert "Ready to build" in client.get("/tables/1/review").text


def test_deleting_a_table_leaves_no_trace_of_it_or_its_runs(bench):
    client, store = bench
    start_fit(client, clinic(80).rename(columns={"marker": "Hildegard"}))
    client.post("/tables/1/review", data=QUICK | {"title": "Hildegard"})
    assert "2 runs will go with it" in client.get("/tables/1/delete").text
    client.post("/tables/1/delete")
    assert not [
        p for p in store.folder.rglob("*") if p.is_file() and b"Hildegard" in p.read_bytes()
    ]
    for path in ("/tables/1/columns", "/runs/1", f"/runs/{10**30}"):
        assert client.get(path).status_code == 404
