import gzip
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from types import SimpleNamespace

import pandas as pd
import pyreadstat
import pytest

from riskglass import InputError
from riskglass.papers import catalogue
from riskglass.papers.nhanes import survey as surveys
from riskglass.papers.nhanes.survey import CDC, Survey, design

DEMO = pd.DataFrame({"SEQN": [1.0, 2.0, 3.0], "RIDAGEYR": [0.0, 45.0, None]})


@pytest.fixture
def xpt(tmp_path):
    pyreadstat.write_xport(DEMO, str(tmp_path / "made"), file_format_version=5)
    return (tmp_path / "made").read_bytes()


@pytest.fixture
def faults():
    """What the server does, one request after another, before it serves its files."""
    return []


@pytest.fixture
def served(tmp_path, monkeypatch, faults):
    """A survey whose CDC is a folder served on loopback, and the place of DEMO_G in it."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    file = tmp_path / "site/Nchs/Data/Nhanes/Public/2011/DataFiles/DEMO_G.xpt"
    file.parent.mkdir(parents=True)
    monkeypatch.setattr("pooch.core.time", SimpleNamespace(sleep=lambda seconds: None))

    class Faulty(SimpleHTTPRequestHandler):
        def do_GET(self):
            if not faults:
                super().do_GET()
            elif (status := faults.pop(0)) != "hangs up":
                self.send_error(status)

    handler = partial(Faulty, directory=tmp_path / "site")
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url = CDC.replace("https://wwwn.cdc.gov", f"http://127.0.0.1:{server.server_port}")
        assert url.startswith("http://127.0.0.1")
        yield Survey(cache=tmp_path / "cache", url=url), file
        server.shutdown()


def test_a_table_is_downloaded_once(served, xpt):
    survey, file = served
    file.write_bytes(xpt)
    assert survey.table("DEMO_G").RIDAGEYR[2] == 45
    file.unlink()
    assert survey.table("DEMO_G").RIDAGEYR[2] == 45


def test_a_download_is_tried_five_times(served, xpt, faults):
    survey, file = served
    file.write_bytes(xpt)
    faults += [503] * 5
    with pytest.raises(InputError, match=r"Could not download .*503"):
        survey.table("DEMO_G")
    faults += [503, "hangs up", 200, 429]  # The 200 is an error page.
    assert len(survey.table("DEMO_G")) == 3
    assert not faults


def test_only_the_main_table_can_stop_a_study(served, xpt, monkeypatch):
    survey, file = served
    recipe = SimpleNamespace(
        tables=lambda survey: {"main.csv": survey.table("DEMO_G")},
        OPTIONAL={
            "variant.csv": lambda survey: survey.table("DEMO_C"),
            "later.csv": lambda survey: survey.table("DEMO_G"),
        },
    )
    monkeypatch.setattr(catalogue, "_recipe", lambda name: recipe)
    monkeypatch.setattr(surveys, "Survey", lambda *given, **named: survey)
    with pytest.raises(InputError, match=r"DEMO_G\.xpt"):
        catalogue.study_tables("any")
    file.write_bytes(xpt)
    said = []
    assert list(catalogue.study_tables("any", warn=said.append)) == ["main.csv", "later.csv"]
    (warning,) = said
    assert all(part in warning for part in ("without variant.csv", "DEMO_C.xpt", "404"))


def test_pooled_weights_stand_for_the_population_once():
    cycles = ["2009-2010", "2009-2010", "2011-2012"]
    people = pd.DataFrame({"cycle": cycles, "W": [60, 40, 100], "SDMVSTRA": 1.0, "SDMVPSU": 2.0})
    found = design(people, "W")
    assert found["survey_weight"].tolist() == [30, 20, 50]
    assert found["cycle"].tolist() == [2009, 2009, 2011]


@pytest.mark.parametrize("fault", ["error page", "cut short", "absent"])
def test_a_bad_download_is_refused_and_not_cached(served, xpt, fault):
    survey, file = served
    if fault != "absent":
        page = b"<!DOCTYPE html><title>Page Not Found</title>".ljust(800)
        file.write_bytes(page if fault == "error page" else xpt[:-7])
    why = "404" if fault == "absent" else "may be an error page"
    with pytest.raises(InputError, match=f"Could not download .*DEMO_G.xpt.*{why}.*`data`"):
        survey.table("DEMO_G")
    assert not list(survey.cache.iterdir())
    file.write_bytes(xpt)
    assert len(survey.table("DEMO_G")) == 3


@pytest.mark.parametrize("name", ["DEMO_G.XPT", "DEMO_G.xpt.gz", "demo_g.csv", "DEMO_G.csv.gz"])
def test_every_form_gives_the_same_table(tmp_path, xpt, name):
    content = DEMO.to_csv(index=False).encode() if "csv" in name else xpt
    (tmp_path / name).write_bytes(gzip.compress(content) if name.endswith("gz") else content)
    ages = Survey(tmp_path).table("DEMO_G", ["RIDAGEYR"]).RIDAGEYR
    assert ages.fillna(-1).to_dict() == {1: 0, 2: 45, 3: -1}


def test_tables_join_on_the_person_and_not_on_the_line(tmp_path):
    DEMO.to_csv(tmp_path / "DEMO_G.csv", index=False)
    (tmp_path / "BMX_G.csv").write_text("SEQN,BMXWAIST\n3,90\n1,70\n")
    people = Survey(tmp_path).people("G", {"DEMO": None, "BMX": ["BMXWAIST"]})
    assert people.BMXWAIST.fillna(-1).to_dict() == {1: 70, 2: -1, 3: 90}


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("other.csv", "", "has no table DEMO_G .*2011/DataFiles/DEMO_G.xpt"),
        ("DEMO_G.xpt", "<html>", "DEMO_G.xpt: it is not a whole SAS transport file"),
        ("DEMO_G.xpt.gz", "<html>", "Could not read .*DEMO_G.xpt.gz"),
        ("DEMO_G.csv", "SEQN,age\n1,2\n", "has no column 'RIDAGEYR'"),
        ("DEMO_G.csv", "SEQN,RIDAGEYR\n1,2\n1,3\n", "one row for each SEQN"),
        ("DEMO_G.csv", "SEQN,RIDAGEYR\n1,Male\n", "'RIDAGEYR' holds text, such as 'Male'"),
    ],
)
def test_a_wrong_file_is_named(tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    with pytest.raises(InputError, match=message):
        Survey(tmp_path).table("DEMO_G", ["RIDAGEYR"])
