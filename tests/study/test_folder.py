import json
import re
import zipfile
from xml.etree import ElementTree

import docx
import numpy as np
import pandas as pd
import pytest
from lxml import html
from PIL import Image
from support.browser import DESKTOP, PHONE, opened
from support.clinic import clinic
from support.reports import (
    FORMULA,
    MATHS,
    SCRIPT,
    awkward_clinic,
    binary,
    multiclass,
    noise,
    quickly,
)

import riskglass
from riskglass.core.errors import InputError
from riskglass.evaluation.results import results_json


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs") / "run"
    binary().write(folder)
    return folder


def strictly(text):
    return json.loads(text, parse_constant=pytest.fail)


def test_results_have_the_promised_shape(folder):
    results = strictly((folder / "results.json").read_bytes())
    assert results["outcome"].items() >= {"name": "ill", "event": "yes"}.items()
    events = int((awkward_clinic().ill == "yes").sum())
    assert (
        results["cohort"].items() >= {"rows_read": 400, "rows_used": 392, "events": events}.items()
    )
    assert results["predictors"] == ["age", "sex", SCRIPT, MATHS, "smoking"]
    for name in ("auroc", "log_loss", "brier", "calibration_slope"):
        assert results["validated"][name] == binary().validated[name].model_dump()
    assert "flatters" in results["apparent"]["note"]
    assert [each["column"] for each in results["subgroups"]] == ["sex", "age", "smoking"]


def test_the_page_the_json_and_the_model_have_the_same_findings(folder):
    saved = [found.code for found in riskglass.load(folder).card.findings]
    listed = [
        found["code"] for found in strictly((folder / "results.json").read_bytes())["findings"]
    ]
    shown = html.parse(folder / "report.html").xpath("//section[@id='findings']//p/code/text()")
    assert saved == listed
    assert sorted(shown) == sorted(saved) != []


def test_two_identical_runs_give_the_same_json():
    first, second = noise(), noise.__wrapped__()
    assert results_json(first.evaluation, first.verdict) == results_json(
        second.evaluation, second.verdict
    )


def test_a_multiclass_run_has_no_event():
    results = strictly(results_json(multiclass().evaluation, multiclass().verdict))
    assert results["outcome"]["event"] is results["cohort"]["events"] is None
    assert set(results["performance"]["by_class"]) == {"mild", "moderate", "severe"}


def test_the_page_stands_alone_and_its_links_lead_somewhere(folder):
    tree = html.parse(folder / "report.html")
    assert not tree.xpath("//script")
    for link in tree.xpath("//@src | //@href"):
        assert link.startswith("data:") or link[1:] in tree.xpath("//@id")
    assert tree.xpath("//section")[0].get("id") == "verdict"
    assert f"{SCRIPT}, mean (SD)" in tree.xpath("//td/text()")


def test_every_figure_is_an_svg_and_a_png_of_300_dpi(folder):
    figures = binary().figures
    promised = {"flow", "roc", "calibration", "decision", "confusion", "importance", "beeswarm"}
    assert promised | {"nomogram"} <= set(figures)
    for name, display in figures.items():
        svg = ElementTree.parse(folder / "figures" / f"{name}.svg")
        assert not any(node.tag.endswith("script") for node in svg.iter())
        with Image.open(folder / "figures" / f"{name}.png") as png:
            assert round(png.info["dpi"][0]) == 300
            assert png.width == pytest.approx(300 * display.size[0], abs=1)
            assert np.asarray(png.reduce(8)).std() > 5


def test_word_has_the_pages_tables_and_figures(folder):
    word, report = docx.Document(folder / "report.docx"), binary().report
    assert (len(word.tables), len(word.inline_shapes)) == (len(report.tables), len(report.figures))
    first = [row.cells[0].text for row in word.tables[0].rows]
    assert {FORMULA, "과거 흡연", f"{MATHS}, mean (SD)"} <= set(first)
    assert {"Title", "Heading 1", "Caption"} <= {each.style.name for each in word.paragraphs[:40]}


def test_tables_are_exact_and_hold_no_formula(folder):
    assert f"'{FORMULA}" in pd.read_csv(folder / "tables" / "table1.csv").Characteristic.tolist()
    table = pd.read_csv(folder / "tables" / "performance.csv", index_col=0)
    assert table.loc["AUROC", "Validated, low"] == pytest.approx(binary().validated["auroc"].low)


def test_only_the_private_folder_holds_a_patient(folder):
    def reveals(path):
        content = path.read_bytes()
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as packed:
                content = b"".join(packed.read(n) for n in packed.namelist() if ".png" not in n)
        content = re.sub(rb"base64,[^\"]*", b"", content)
        return len(re.findall(rb"\bZQ\d{4}\b", content)) > 0 or b"19.876" in content

    files = [path for path in folder.rglob("*.*") if path.suffix != ".png"]
    assert {path.parent.name for path in files if reveals(path)} == {"private"}
    longest = max(len(pd.read_csv(path)) for path in (folder / "tables").iterdir())
    assert longest < 392
    assert "DO NOT SHARE" in (folder / "private" / "README.txt").read_text()


def test_private_risks_belong_to_their_lines_and_ids(folder):
    source, held = awkward_clinic(), binary().development.held_out
    risks = pd.read_csv(folder / "private" / "held_out_risks.csv")
    own = source.iloc[risks.line - 1]
    assert (risks.record.tolist(), risks.outcome.tolist()) == (
        own.record.tolist(),
        own.ill.tolist(),
    )
    np.testing.assert_allclose(risks.risk, held.risk[np.argsort(held.row), 0])
    wrong = pd.read_csv(folder / "private" / "misclassified.csv")
    assert set(wrong.record) == set(risks.record[risks.called != risks.outcome])
    assert wrong.risk_given_to_true_outcome.is_monotonic_increasing


def test_a_notebook_shows_the_run_its_verdict_and_its_figures():
    run = noise()
    inner = html.fromstring(html.fromstring(run._repr_html_()).get("srcdoc"))
    assert len(inner.xpath("//img")) == len(run.figures)
    assert "no better than chance" in run.verdict._repr_html_()
    assert run.figures["roc"]._repr_png_().startswith(b"\x89PNG")


def test_an_unknown_subgroup_is_refused():
    with pytest.raises(InputError, match=r"no column 'smokng'\. Did you mean 'smoking'"):
        quickly(clinic(), subgroups=["smokng"])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("settings", "shown"),
    [
        ({"validation": {"instability": 5}}, {"instability", "learning_curve"}),
        ({"validation": {"scheme": "bootstrap", "repeats": 5}}, {"roc"}),
        ({"steps": {"selection": "rfe", "calibration": "isotonic"}}, {"elimination", "isotonic"}),
        ({"steps": {"selection": "three_round"}}, {"selection"}),
        ({"site": "smoking", "validation": {"scheme": "site"}}, {"subgroups"}),
    ],
)
def test_each_option_gets_its_report(settings, shown, tmp_path):
    quickly(clinic(400), out=tmp_path / "run", **settings)
    assert shown <= {path.stem for path in (tmp_path / "run").glob("*/*")}
    text = html.parse(tmp_path / "run" / "report.html").find("body").text_content()
    assert not re.search(r"\bnan\b|\bNone\b(?! excluded| of)|\{|\}", text)


@pytest.mark.slow
@pytest.mark.browser
@pytest.mark.parametrize("screen", [PHONE, DESKTOP])
def test_the_page_fits_the_screen_and_asks_for_nothing(folder, chromium, screen):
    with opened(chromium, **screen) as page:
        asked = []
        page.on("request", lambda request: asked.append(request.url.partition(":")[0]))
        page.goto((folder / "report.html").as_uri())
        assert page.evaluate("document.documentElement.scrollWidth") <= screen["viewport"]["width"]
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    assert set(asked) <= {"file", "data"}
