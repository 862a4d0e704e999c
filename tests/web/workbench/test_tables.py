import re
from html import unescape

import numpy as np
import pytest
from support.clinic import clinic
from support.follow_up import simulated
from support.workbench import QUICK, start_fit, upload

from riskglass.study.inspect import inspect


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
    threshold = {"threshold.rule": "fixed", "threshold.value:fixed": "12,5 %"}
    client.post("/tables/1/design", data=threshold)
    client.post("/tables/1/review", data=QUICK)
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
        in upload(client, clinic(80).assign(teeth=[*range(20, 29), 99] * 8)).text
    )
    page = client.post("/tables/1/columns", data={"column": "teeth", "real.0": "on"})
    assert "20 to 99" in page.text


def test_a_file_that_cannot_be_read_says_which_option_settles_it(bench):
    client, _ = bench
    page = upload(client, "dose;ill\n" + "1,250;yes\n1,750;no\n2,500;no\n" * 10).text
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
    assert "“sex”, and beside it give “1=" in client.post("/tables/1/outcome", data=form).text
    form |= {"detail.sex": "1=male,2=female", "source.glucose": "f10", "detail.glucose": "mmol/L"}
    assert "How was the study designed" in client.post("/tables/1/outcome", data=form).text
    client.post("/tables/1/review", data=QUICK)
    assert "mets_idf" not in client.get("/").text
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
        ({"threshold.rule": "fixed", "threshold.value:fixed": "120"}, "between 0 and 100"),
        ({"threshold.rule": "sensitivity", "threshold.value:sensitivity": ".9"}, "between 1 and"),
        ({"threshold.rule": "cost_ratio"}, "is worth”, under “Decision threshold”, is empty"),
        ({"validation.scheme": "site"}, "“Site”, under “Validation”, is empty. Choose one."),
        ({"eligibility.0.column": "age", "eligibility.0.below": "1,000"}, "is '1,000'. Give a"),
        (
            {"eligibility.0.column": "age", "eligibility.0.below": 5, "eligibility.0.at_most": 6},
            "give “At most” or below, not both",
        ),
        ({"more": "eligibility = 3\ncolumns = 3\nthreshold = 3"}, "is not allowed"),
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
    assert message in words(client.post("/tables/1/design", data=form | {"then": "next"}))
    assert message in words(client.post("/tables/1/review", data=QUICK))
    assert not store.runs()


def test_users_text_stays_text_on_every_page(bench):
    client, _ = bench
    mark = '"><img src=x>'
    upload(client, clinic(80).rename(columns={"ill": mark}).replace({"never": mark}), f"{mark}.csv")
    client.post("/tables/1/outcome", data={"outcome": mark})
    client.post("/tables/1/review", data=QUICK | {"title": mark})
    form = {"eligibility.0.column": "smoking", "eligibility.0.keep": mark}
    client.post("/tables/1/design", data=form | {"more": f"#</textarea>{mark}"})
    for path in (
        "/",
        "/tables/1/columns",
        "/tables/1/outcome",
        "/tables/1/files",
        "/tables/1/design",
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


def as_shown(page):
    """The fields that a browser would send from a review page, with no box ticked."""
    hidden = re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', page.text)
    return QUICK | {name: [v for n, v in hidden if n == name] for name, _ in hidden}


def test_the_predictors_are_the_boxes_that_were_ticked(bench):
    client, store = bench
    base = clinic(120)
    patients = base[["age", "sex"]].assign(
        waist=base.bmi * 3.4, sbp=base.age + 75, dbp=base.age // 2 + 50,
        glucose=base.marker * 9 + 9, triglycerides=base.marker * 14, hdl=base.bmi + 20,
    )  # fmt: skip
    upload(client, patients)
    page = client.post("/tables/1/outcome", data={"outcome": "mets_korean", "then": "review"})
    client.post("/tables/1/review", data=as_shown(page) | {"used": ["age", "sex", "waist"]})
    assert queued(store).predictors == ("age", "sex", "waist")
    # With every component back, the checks leave the blood values out again.
    form = as_shown(client.get("/tables/1/review")) | {"used": list(patients)}
    assert (
        "leave out a predictor that was ticked" in client.post("/tables/1/review", data=form).text
    )
    assert len(store.runs()) == 1


@pytest.mark.slow
def test_whatever_is_ticked_in_whatever_order_a_run_has_exactly_those_predictors(bench):
    client, store = bench
    base, rng = clinic(80), np.random.default_rng(0)
    patients = base.assign(treated=base.ill, later=base.ill, row=range(80)).drop(columns="smoking")
    upload(client, patients)
    page = client.post("/tables/1/outcome", data={"outcome": "ill", "then": "review"})
    for built in range(1, 9):
        ticked = [name for name in patients.columns.drop("ill") if rng.random() < 0.6]
        client.post("/tables/1/review", data=as_shown(page) | {"used": ticked})
        assert (len(store.runs()), queued(store).predictors) == (built, tuple(ticked))
        page = client.get("/tables/1/review")
        assert as_shown(page)["was_used"] == ticked
        assert f'data-count="used">{len(ticked)}<' in page.text


def test_a_page_left_open_does_not_build_another_tabs_outcome(bench):
    client, store = bench
    upload(client, clinic(120))
    form = as_shown(client.post("/tables/1/outcome", data={"outcome": "ill", "then": "review"}))
    client.post("/tables/1/outcome", data={"outcome": "smoking"})
    page = client.post("/tables/1/review", data=form | {"used": form["was_used"], "title": "Kept"})
    assert "perhaps in another tab" in page.text
    assert 'value="Kept"' in page.text
    assert not store.runs()
    client.post("/tables/1/review", data=as_shown(page) | {"used": "age"})
    assert (queued(store).outcome, queued(store).predictors) == ("smoking", ("age",))


@pytest.mark.parametrize(
    ("typed", "held", "codes"),
    [
        ("-9,9", ["-9,9", "9"], [-9.9]),
        ("-9,9; -8,8, refused", ["-9,9", "-8,8"], [-9.9, -8.8, "refused"]),
        ("98,99", ["98", "99"], [98, 99]),
        ("97,98,99", ["98"], [97, 98, 99]),
        ("98, 99", [], [98, 99]),
        ("-9,9", ["-9,9", "-9", "9"], None),
        ("-9,9", ["9"], None),
    ],
)
def test_a_comma_in_a_missing_code_is_read_as_the_column_has_it(bench, typed, held, codes):
    client, store = bench
    upload(client, "dose;ill\n" + "".join(f"{cell};yes\n" for cell in [*held, "1,5", "2,5"] * 5))
    form = {"column": "dose", "missing.0": typed, "then": "next"}
    page = client.post("/tables/1/columns", data=form).text
    assert ("could be one number or several" in page) == (codes is None)
    assert store.table(1).choices["columns"]["dose"]["missing_codes"] == (codes or [typed])


@pytest.mark.parametrize(("answer", "kept"), [(1, False), (2, True)])
def test_a_question_about_the_design_is_answered_with_a_click(bench, answer, kept):
    client, store = bench
    rng = np.random.default_rng(0)
    event, end = rng.exponential(900, 400), rng.uniform(900, 1100, 400)
    ill = np.where(event < end, "yes", "no")
    days = np.minimum(event, end).round()
    upload(client, clinic(400)[["age"]].assign(follow_up_days=days, ill=ill, treated=ill))
    page = client.post("/tables/1/outcome", data={"outcome": "ill", "then": "review"})

    def send(then, *more):
        form = as_shown(page)
        form |= {"used": [*form["was_used"], *more], "then": then}
        return client.post("/tables/1/review", data=form)

    page = send("next", "treated")
    assert ("A question first" in page.text, store.runs()) == (True, [])
    page = send(f"answer.{answer}")
    assert "Ready to build" in page.text
    send("next")
    assert ("follow_up_days" in queued(store).predictors, queued(store).question) == (kept, None)
    assert "follow_up_days" in store.runs()[0].settings["ordinary" if kept else "exclude"]
    if kept:
        assert "A question first" in send("ask").text


def test_answers_about_a_time_to_an_event_fill_in_its_form(bench):
    client, store = bench
    upload(client, simulated(500).rename(columns={"years": "follow_up_years"}))
    client.post("/tables/1/outcome", data={"outcome": "status"})
    outcome = {"outcome": "status", "event": "relapse", "then": "review"}
    page = client.post("/tables/1/outcome", data=outcome)

    def send(then, **typed):
        form = as_shown(page) | QUICK | {"learner": "ridge_cox", "then": then}
        return client.post("/tables/1/review", data=form | {"used": form["was_used"]} | typed)

    assert 'name="typed"' in page.text
    assert "such as 2.5" in words(send("answer.0", typed="2,5"))
    page = send("answer.0", typed="5, 2.5")
    assert "Which mean only that follow-up ended" in page.text
    assert "by 5 years and 2.5 years" in send("answer.0").text
    assert 'name="horizon" value="5; 2.5"' in client.get("/tables/1/outcome").text
    page = client.post("/tables/1/outcome", data=outcome | {"horizon": "4"})
    assert "Predict the risk by 5" not in page.text
    send("next")
    plan = queued(store).plan
    assert (plan.horizon, plan.competing, plan.censored) == ((4,), ("died",), ("alive",))
