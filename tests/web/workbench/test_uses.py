"""Matching a file's columns on screen, the page of results, and the comparison of runs."""

import html
import json
import re
from functools import cache
from io import BytesIO

import numpy as np
import pandas as pd
import pytest
from lxml.html import fromstring
from scipy.special import expit
from support.browser import PHONE, opened
from support.follow_up import simulated
from support.serving import served
from support.workbench import as_file

import riskglass
from riskglass.core.errors import InputError
from riskglass.core.messages import worded
from riskglass.core.progress import silent
from riskglass.core.wording import with_interval
from riskglass.evaluation.performance import compare
from riskglass.evaluation.results import results_json
from riskglass.web.controls import as_control_of_use
from riskglass.web.workbench import tasks
from riskglass.web.workbench.comparison import keep_held_out
from riskglass.web.workbench.store import Store

QUICK = {"effort": "quick", "learners": ["logistic"], "jobs": 1}


def patients(rows=300, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"waist": rng.normal(95, 12, rows).round(1)})
    table["sex"] = rng.choice(["female", "male"], rows)
    table["marker"] = rng.normal(10, 2, rows).round(2)
    score = 0.06 * (table.waist - 95) + (table.sex == "male") + 0.5 * (table.marker - 10) - 1
    return table.assign(ill=np.where(rng.random(rows) < expit(score), "yes", "no"))


@cache
def fitted(*exclude, **settings):
    return riskglass.fit(patients(), "ill", exclude=list(exclude), **QUICK, **settings)


def foreign(table):
    """As another clinic keeps them."""
    columns = {
        "MRN": [f"<b>{700123 + 37 * row}" for row in range(len(table))],
        "WC": table.waist / 2.54,
        "S": table.sex.map({"male": 1, "female": 2}),
        "marker": table.marker * 10,
        "case": table.ill.map({"yes": 'a "case", surely', "no": "x=1"}),
        "ward": "north",
    }
    return pd.DataFrame(columns)


def add_run(store, run):
    """What the pages need of a finished fit, without the cost of its report."""
    entry = store.add_fit(store.add_table("a.csv", BytesIO(b"a"), {}), {"outcome": "ill"})
    folder = store.results_of(entry.number)
    run.model.save(folder / "model.riskglass")
    (folder / "results.json").write_bytes(results_json(run.evaluation, run.verdict))
    keep_held_out(run.development.held_out, run.cohort, folder)
    store.mark(entry, "done")


def send(client, page, changes=(), then="stay"):
    """Send the page's form as a browser would, with these fields changed."""
    (form,) = (each for each in fromstring(page.text).forms if each.action.endswith("/match"))
    for name, value in dict(changes).items():
        form.fields[name] = value
    data = {"then": [then]}
    for name, value in form.form_values():
        data.setdefault(name, []).append(value)
    return client.post(form.action, data=data)


def work(client, store, number):
    """Score in this process, as the queue would in another."""
    entry = store.run(number)
    assert entry.state == "waiting"
    paths = store.model_of(entry), store.file_of(entry), store.results_of(number)
    try:
        store.end(entry, "done", tasks.score(*paths, entry.settings, silent))
    except InputError as error:
        store.end(entry, "refused", worded(str(error), as_control_of_use))
    return client.get(f"/runs/{number}")


def shown(page):
    return [[cell.text_content() for cell in row] for row in fromstring(page.text).iter("tr")]


def test_a_refusal_keeps_the_file_and_the_choices_and_the_results_name_patients(bench):
    (client, store), new = bench, patients(40, seed=1)
    add_run(store, fitted())
    page = client.post("/runs/1/use/score", files=as_file(foreign(new)))
    page = send(client, page, {"column.0": "WC", "column.1": "S", "keep": ["ward"]})
    choices = {"code.1.S.1": "male", "code.1.S.2": "female", "how.2": "factor", "factor.2": "0,1"}
    send(client, page, choices, then="next")
    page = work(client, store, 2)
    assert "“Match the columns” for “waist” (choose the unit “inches”)" in page.text
    send(client, page, {"how.0": "in"}, then="next")
    mapped = {"waist": "WC:in", "sex": "S:1=male,2=female", "marker": "marker:*0.1"}
    assert store.run(2).settings["map"] == mapped
    headings, *rows = shown(work(client, store, 2))
    assert headings == ["MRN", "ward", "Risk", "At or above threshold", "Flags"]
    expected = zip(foreign(new).MRN, fitted().risk(new), strict=True)
    assert [row[:3] for row in rows] == [[mrn, "north", f"{risk:.1%}"] for mrn, risk in expected]

    send(client, client.post("/runs/2/match-again"))
    assert store.run(3).settings == store.run(2).settings
    client.post("/runs/2/match", data={"how.0": "cm", "then": "next"})
    assert (store.run(2).state, store.run(2).settings["map"]) == ("done", mapped)


def test_a_file_like_the_models_own_states_nothing_so_that_every_check_still_runs(bench):
    client, store = bench
    add_run(store, fitted())
    table = patients(40).rename(columns={"waist": "Waist"}).replace({"male": "M", "female": "F"})
    send(client, client.post("/runs/1/use/validate", files=as_file(table)), then="next")
    assert (store.run(2).state, store.run(2).settings["map"]) == ("waiting", {})


def test_odd_codes_of_an_outcome_and_codes_for_missing_reach_the_validation(bench):
    (client, store), new = bench, patients(80, seed=1)
    add_run(store, fitted())
    table = new.drop(columns="ill").assign(case=foreign(new).case)
    table.loc[:2, "marker"], new.loc[:2, "marker"] = [-1, 777, 777], np.nan
    page = client.post("/runs/1/use/validate", files=as_file(table))
    page = send(client, page, {"column.3": "case", "how.2": "codes", "codes.2": "777, -1"})
    page = send(client, page, {'code.3.case.a "case", surely': "yes", "code.3.case.x=1": "no"})
    mapped = store.run(2).settings["map"]
    send(client, page)
    assert store.run(2).settings["map"] == mapped
    found = fitted().validate(store.file_of(store.run(2)), map=mapped)
    assert found.validated["brier"] == fitted().validate(new).validated["brier"]


def test_a_file_that_cannot_be_read_is_kept_for_other_reading_options(bench):
    client, store = bench
    add_run(store, fitted())
    page = client.post("/runs/1/use/score", files=as_file(patients(20)))
    page = send(client, page, {"reading.encoding": "nonsense"}, then="next")
    assert ('role="alert"' in page.text, store.run(2).state) == (True, "matching")
    page = send(client, page, {"reading.encoding": "utf-8"}, then="next")
    send(client, page, then="next")
    assert len(shown(work(client, store, 2))) == 21


def test_a_column_of_several_values_is_matched_whole_and_its_parts_take_a_unit(bench):
    (client, store), table = bench, patients(120)[["marker", "ill"]]
    table["bp"] = [f"{120 + row % 40}/{70 + row % 17}" for row in range(120)]
    add_run(store, run := riskglass.fit(table, "ill", **QUICK))
    theirs = table.assign(bp=table.bp + "0").rename(columns={"bp": "pressure"})
    page = client.post("/runs/1/use/score", files=as_file(theirs))
    page = send(client, page, {"how.3": "factor", "factor.3": "0.1"})
    send(client, send(client, page, {"column.0": "pressure"}), then="next")
    work(client, store, 2)
    risks = pd.read_csv(store.results_of(2) / "risks.csv").risk
    np.testing.assert_allclose(risks, run.risk(table))


def test_case_control_scores_are_never_called_risks(bench):
    client, store = bench
    add_run(store, fitted(sampling="case-control"))
    assert "Give each patient a score" in client.get("/runs/1").text
    send(client, client.post("/runs/1/use/score", files=as_file(patients(9))), then="next")
    page = work(client, store, 2)
    assert shown(page)[0][:2] == ["Row", "Score"]
    assert "%" not in shown(page)[1][1]
    labels = fromstring(page.text).xpath("//main//*[self::h1 or self::dl or self::a or self::th]")
    assert not [each for each in labels if "risk" in each.text_content().lower()]
    assert "score" in pd.read_csv(BytesIO(client.get("/runs/2/files/scores.csv").content))


def words(client, address):
    return " ".join(html.unescape(re.sub("<[^>]+>", " ", client.get(address).text)).split())


def test_a_comparison_gives_the_paired_difference_and_says_which_run_is_better(bench):
    client, store = bench
    runs = fitted("marker"), fitted(), fitted(seed=1)
    for run in runs:
        add_run(store, run)
    gap = compare(*(run.development.held_out for run in runs[1::-1])).differences["auroc"]
    said = words(client, "/compare?run=1&run=2")
    assert f"Run 2 minus run 1 is {with_interval(gap, 3)} in AUROC" in said
    assert "Run 2 tells patients apart better than run 1." in said
    assert "the risks of run 2 are the more accurate" in said
    # Only the folds differ.
    assert "Neither of runs 2 and 3 was shown" in words(client, "/compare?run=2&run=3")
    store.results_of(3).with_name("held_out.npz").unlink()
    assert "Run 3 did not keep the predictions" in words(client, "/compare?run=2&run=3")


def test_runs_with_equal_counts_but_other_patients_are_not_paired(bench):
    client, store = bench
    for _ in range(2):
        add_run(store, fitted())
    kept = dict(np.load(file := store.results_of(2).with_name("held_out.npz")))
    np.savez(file, **kept | {"lines": kept["lines"] + 1})
    said = words(client, "/compare?run=1&run=2")
    assert "Runs 1 and 2 were judged on different patients" in said
    assert "minus" not in said


@pytest.mark.slow
def test_weighted_follow_up_is_matched_validated_and_compared(bench):
    client, store = bench
    table = simulated(400).assign(factor=np.random.default_rng(0).uniform(1, 3, 400).round(2))
    study = {"follow_up": "years", "horizon": [5, 2], "event": "relapse", "competing": ["died"]}
    cox = QUICK | {"learners": ["cox"]}
    runs = [
        riskglass.fit(table, "status", weight="factor", exclude=exclude, **study, **cox)
        for exclude in (["marker"], [])
    ]
    for run in runs:
        add_run(store, run)
    gap = runs[1].validated["auroc"].estimate - runs[0].validated["auroc"].estimate
    assert f"Run 2 minus run 1 is {gap:.3f} (" in words(client, "/compare?run=1&run=2")

    new = simulated(300, seed=1)
    new = new.assign(years=np.ceil(new.years * 365.25) / 365.25)
    start = pd.Timestamp("2005-01-01")
    end = start + pd.to_timedelta((new.years * 365.25).round(), "D")
    dated = new.drop(columns="years").assign(entered=start, seen=end, w=table.factor)
    page, at = (
        client.post("/runs/2/use/validate", files=as_file(dated)),
        len(runs[1].predictors) + 1,
    )
    dates = {f"column.{at}": "seen", f"how.{at}": "dates", f"dates.{at}": "entered", "weight": "w"}
    send(client, send(client, page, dates), then="next")
    entry = store.run(3)
    tasks.validate(
        store.model_of(entry), store.file_of(entry), store.results_of(3), entry.settings, silent
    )
    found = json.loads((store.results_of(3) / "results.json").read_text())["validated"]["auroc"]
    expected = runs[1].validate(new.assign(w=table.factor), weight="w").validated["auroc"]
    assert found == pytest.approx(expected.model_dump())

    send(client, client.post("/runs/2/use/score", files=as_file(new)), then="next")
    assert shown(work(client, store, 4))[0][:3] == ["Row", "Risk by 5 years", "Risk by 2 years"]


@pytest.mark.browser
def test_on_a_phone_the_columns_are_matched_by_keyboard(chromium, tmp_path):
    store, new = Store(tmp_path / "bench"), patients(30, seed=1)
    for run in (fitted(), fitted("marker")):
        add_run(store, run)
    store.close()
    foreign(new).to_csv(tmp_path / "theirs.csv", index=False)
    with served("--folder", store.folder) as server, opened(chromium, **PHONE) as page:
        page.set_default_timeout(180_000)

        def keys(*names, leave=None):
            for name in names:
                page.keyboard.press(name)
            assert page.evaluate("document.documentElement.scrollWidth") <= 375
            if leave:
                with page.expect_navigation():
                    page.keyboard.press(leave)

        page.goto(f"{server.address}/runs/1")
        page.keyboard.insert_text(server.token)
        keys(leave="Enter")
        page.get_by_label("The other file").set_input_files(tmp_path / "theirs.csv")
        page.get_by_role("button", name="Give each patient a risk").focus()
        keys(leave="Enter")
        page.get_by_role("group", name="waist").get_by_label("Column").focus()
        keys("W", leave="Tab")
        keys("Tab", "i", "Tab", "S", leave="Tab")
        keys("Tab", "m", "Tab", "f", "Tab", "Tab", "M", "Tab", *"0.1")
        page.get_by_role("button", name="Score the patients").focus()
        keys(leave="Enter")
        first = page.locator(".patients tbody tr").first.locator("td")
        first.first.wait_for()
        assert first.all_inner_texts()[:2] == ["<b>700123", f"{fitted().risk(new)[0]:.1%}"]
        keys()
        page.goto(f"{server.address}/compare?run=1&run=2")
        assert "Run 1 tells patients apart better" in page.inner_text(".verdict")
        keys()
