import json
import re
from io import BytesIO
from zipfile import ZipFile

import pandas as pd
import psutil
import pytest
from support.clinic import clinic
from support.faults import until
from support.serving import served
from support.workbench import QUICK, as_file, ended, start_fit, use

import riskglass

RESULTS = {
    "outcome": {"name": "ill", "event": "yes", "levels": ["no", "yes"]},
    "cohort": {"rows_used": 80, "events": 30, "outcome": {"no": 50, "yes": 30}},
    "predictors": ["age"],
    "validated": {"auroc": {"estimate": 0.7, "low": 0.6, "high": None}},
    "verdict": {"tone": "good", "headline": "Fair."},
    "settings": {"validation": {"scheme": "nested"}},
}


def finished(store, *, content=b"a", **changes):
    """A finished run's record and files, with no fit behind them."""
    entry = store.add_fit(store.add_table("a.csv", BytesIO(content), {}), {"outcome": "ill"})
    folder = store.results_of(entry.number)
    for name in ("private/risks.csv", "tables/one.csv", "report.html", "calculator.html"):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(name)
    (folder / "results.json").write_text(json.dumps(RESULTS | changes))
    store.mark(entry, "done")


def test_private_files_cannot_be_fetched(bench):
    client, store = bench
    finished(store)
    assert client.get("/runs/1/files/report.html").text == "report.html"
    for name in ("private", "private/risks.csv", "private%2Frisks.csv", "risks.csv", "%2E%2E"):
        assert client.get(f"/runs/1/files/{name}").status_code == 404
    archive = client.get("/runs/1/files/figures-and-tables.zip").content
    assert ZipFile(BytesIO(archive)).namelist() == ["tables/one.csv"]


def test_the_equation_and_the_points_score_are_offered_with_the_files_that_they_have(bench):
    client, store = bench
    finished(store)
    assert "points score" not in client.get("/runs/1").text
    for name in ("equation/equation.toml", "points/calculator.html", "points/other.txt"):
        (store.results_of(1) / name).parent.mkdir(exist_ok=True)
        (store.results_of(1) / name).write_text(name)
    links = set(re.findall(r'href="/runs/1/files/(\w+/[\w.]+)', client.get("/runs/1").text))
    assert links == {"equation/equation.toml", "points/calculator.html"}
    assert {client.get(f"/runs/1/files/{name}").text for name in links} == links
    assert client.get("/runs/1/files/points/other.txt").status_code == 404
    client.post("/runs/1/use/score", files=as_file("a"), data={"simpler": "points"})
    assert store.model_of(store.run(2)) == store.results_of(1) / "points"
    refused = client.post("/runs/1/use/score", files=as_file("a"), data={"simpler": "private"})
    assert refused.status_code == 422


def test_a_page_gets_scripts_or_the_workbenchs_origin_but_never_both(bench):
    client, store = bench
    finished(store)
    for name, scripts in (("report", False), ("calculator", True)):
        policy = client.get(f"/runs/1/files/{name}.html").headers["content-security-policy"]
        assert ("allow-scripts" in policy, "allow-same-origin" in policy) == (scripts, not scripts)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"predictors": ["age", "sex"]}, "These runs are comparable"),
        ({"content": b"b"}, "different data (two versions of a.csv)"),
        (
            {"outcome": {"name": "ill", "event": "no", "levels": ["yes", "no"]}},
            "different outcomes",
        ),
        ({"cohort": {"rows_used": 70, "events": 30, "outcome": {}}}, "different patients"),
        ({"settings": {"validation": {"scheme": "holdout"}}}, "validated in different ways"),
    ],
)
def test_a_comparison_says_when_runs_are_not_comparable(bench, changes, words):
    client, store = bench
    finished(store)
    finished(store, **changes)
    page = client.get("/compare?run=1&run=2").text
    assert words in page
    assert ("not comparable" in page) != ("predictors" in changes)


@pytest.mark.parametrize("address", ["/runs/1", "/compare?run=1&run=2"])
def test_a_narrow_interval_gets_the_decimals_that_it_needs(bench, address):
    client, store = bench
    for _ in range(2):
        finished(store, validated={"auroc": {"estimate": 0.783, "low": 0.781, "high": 0.784}})
    assert "0.781 to 0.784</small>" in client.get(address).text


def test_a_waiting_run_can_be_cancelled_and_started_again_but_not_used(bench):
    client, _ = bench
    assert "Waiting its turn" in start_fit(client, clinic(80)).text
    assert "no finished model" in client.post("/runs/1/use/score", files=as_file("a")).text
    assert "was cancelled" in client.post("/runs/1/cancel").text
    assert "Waiting its turn" in client.post("/runs/1/again").text


def _fitting(server, run):
    """The server's other processes, once the run is at work."""
    until(lambda: "Reading and checking" in server.client.get(f"/runs/{run}/progress").text)
    return psutil.Process(server.process.pid).children(recursive=True)


def _gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.slow
def test_a_kill_during_a_fit_loses_nothing_and_the_fit_can_start_again(tmp_path):
    options, new = ("--folder", tmp_path, "--jobs", 1), clinic(150, seed=1)
    with served(*options) as server:
        start_fit(server.client, clinic(150)[["age", "bmi", "ill"]])
        assert "Read the report" in ended(server.client, 1)
        earlier = {p: p.read_bytes() for p in (tmp_path / "runs" / "1").rglob("*") if p.is_file()}
        server.client.post("/tables/1/review", data=QUICK)
        children = _fitting(server, 2)
        saved = until(lambda: next((tmp_path / "runs" / "2").rglob("*.checkpoint"), None))
        server.process.kill()
        assert until(lambda: all(map(_gone, children)), seconds=30)
    with served(*options) as server:
        client = server.client
        assert "was interrupted" in client.get("/runs/2").text
        assert {path: path.read_bytes() for path in earlier} == earlier
        assert saved.exists()
        client.post("/runs/2/again")
        assert "Read the report" in ended(client, 2)
        assert not saved.exists()
        compared = client.get("/compare?run=1&run=2").text
        assert "These runs are comparable" in compared
        assert "Run 2 minus run 1 is 0.000 (0.000 to 0.000)" in compared

        tenths = {"how.1": "factor", "factor.1": "0.1"}
        use(client, 2, "score", new.assign(bmi=new.bmi * 10), **tenths)
        assert "Download the risks" in ended(client, 3)
        risks = pd.read_csv(BytesIO(client.get("/runs/3/files/risks.csv").content))["risk"]
        model = riskglass.load(tmp_path / "runs/1/output/results")
        assert risks.tolist() == pytest.approx(model.risk(new).tolist(), abs=1e-12)

        renamed = new.rename(columns={"bmi": "Quetelet"})
        use(client, 1, "validate", renamed, **{"column.1": "Quetelet"})
        assert "Read the report" in ended(client, 4)
        assert "different data" in client.get("/compare?run=1&run=4").text

        use(client, 1, "validate", new.replace({"yes": "Hildegard"}))
        assert "Hildegard" in ended(client, 5)
        client.post("/tables/1/review", data=QUICK)
        _fitting(server, 6)
        assert "was cancelled" in client.post("/runs/6/cancel").text
        assert not (tmp_path / "runs/6/output").exists()
        log = server.stop()
    assert "Run 5: refused" in log
    assert "Hildegard" not in log
    assert server.token not in log
