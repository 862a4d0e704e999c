"""The equation and the score as the report prints them, worked by hand, against the model."""

import re
from io import BytesIO

import docx
import numpy as np
import pytest
from lxml import html
from support.models import random_model
from support.paper import (
    by_hand,
    every_risk,
    model_called,
    patients_for,
    read_number,
    with_horizons,
)
from support.printed import TERMS, example_equation
from support.reports import binary

from riskglass import import_equation
from riskglass.core.transforms import compute_columns
from riskglass.model.equation import equation_of
from riskglass.report.document import Document, Section
from riskglass.report.equation import equation_blocks, score_blocks
from riskglass.report.figures.display import Display
from riskglass.report.page import page
from riskglass.report.word import word_file


def document_of(blocks):
    return Document("Test", "Test", {}, None, [Section("model", "The model", [*blocks])])


def printed(name):
    saved = model_called(name)
    return document_of(equation_blocks(equation_of(saved.risk_model, saved.card), drawn=False))


def from_page(document):
    """The paragraphs, and each table's rows."""
    root = html.fromstring(page(document, {}))
    tables = [
        [[cell.text_content() for cell in row] for row in table.iter("tr")]
        for table in root.iter("table")
    ]
    return [each.text_content() for each in root.xpath("//main//p | //main//pre")], tables


def from_word(document):
    file = docx.Document(BytesIO(word_file(document, {})))
    tables = [[[cell.text for cell in row.cells] for row in table.rows] for table in file.tables]
    return [each.text for each in file.paragraphs], tables


def formulas_in(paragraphs):
    return next(each for each in paragraphs if each.startswith("sum = ")).splitlines()


def as_recorded(model, values):
    for row in compute_columns(values, model.variables.steps).tolist():
        yield {
            each.name: None if np.isnan(x) else each.levels[int(x)] if each.levels else x
            for column, each in model.variables.modelled
            for x in [row[column]]
        }


@pytest.mark.parametrize(
    ("name", "read"),
    [
        *((name, from_page) for name in ("equation", "cox", "hill", "products", "published")),
        *((name, from_page) for name in ("blend", "spline", "components", "derived", "classes")),
        ("cox", from_word),
        ("blend", from_word),
    ],
)
def test_the_printed_equation_gives_the_models_risk(name, read):
    model = model_called(name).risk_model
    paragraphs, (terms, (_, *inputs), *_) = read(printed(name))
    values = patients_for(model, 30, missing=0.1)
    risks = [by_hand(formulas_in(paragraphs), terms, inputs, p) for p in as_recorded(model, values)]
    # The weights of an unknown category's levels are printed to a tenth of a per cent.
    np.testing.assert_allclose(
        risks, every_risk(model, values), atol=3e-4 if model.marginal else 2e-5
    )
    assert np.isfinite(risks).mean() > 0.5


def test_a_number_that_is_estimated_from_the_others_is_left_to_the_calculator():
    model = model_called("chained").risk_model
    paragraphs, (terms, (_, *inputs), *_) = from_page(printed("chained"))
    assert inputs[0][-1] == "It is estimated from the other answers"
    values = patients_for(model, 10)
    risks = [by_hand(formulas_in(paragraphs), terms, inputs, p) for p in as_recorded(model, values)]
    np.testing.assert_allclose(risks, model.risk(values), atol=2e-5)


def test_an_isotonic_map_is_printed_too():
    model = model_called("isotonic").risk_model
    paragraphs, (terms, (_, *inputs), (_, *knots)) = from_page(printed("isotonic"))
    values = patients_for(model, 10)
    risks = [by_hand(formulas_in(paragraphs), terms, inputs, p) for p in as_recorded(model, values)]
    mapped = np.interp(risks, *np.vectorize(read_number)(knots).T)
    np.testing.assert_allclose(mapped, model.risk(values), atol=1e-3)


@pytest.mark.parametrize("name", ["equation", "cox", "products", "spline"])
def test_the_worked_example_adds_up_to_the_models_risk(name):
    model = model_called(name).risk_model
    paragraphs, (*_, (_, *rows)) = from_page(printed(name))
    given = dict(re.findall(r"(\w+) = ([\w.]+)", next(p for p in paragraphs if "made-up" in p)))
    values = [
        each.levels.index(text) if each.levels else float(text)
        for each in model.variables.predictors
        for text in [given.get(each.name, "nan").rstrip(".")]
    ]
    total = [row[0] for row in rows].index("Sum")
    added = [read_number(row[-1]) for row in rows]
    assert sum(added[:total]) == pytest.approx(added[total], abs=1e-3)
    for _, value, coefficient, product in rows[1:total]:
        assert read_number(value) * read_number(coefficient) == pytest.approx(
            read_number(product), abs=1e-4
        )
    assert added[total + 1 :] == pytest.approx(every_risk(model, np.array([values]))[0], abs=5e-4)


def test_standard_errors_are_those_of_the_covariance():
    _, ((header, *rows), *_) = from_page(printed("equation"))
    assert header == ["Term", "Coefficient", "Standard error"]
    wanted = np.abs([-3.6, *TERMS.values()]) / 20
    assert [read_number(row[2]) for row in rows] == pytest.approx(wanted, rel=5e-3)


def test_the_report_says_where_the_formulas_for_other_horizons_stop_holding():
    model = with_horizons(example_equation(timed=True), slopes=(1, 1.6, 1, 1)).risk_model
    blocks = equation_blocks(equation_of(model), drawn=False)
    paragraphs, (terms, (_, *inputs), *_) = from_page(document_of(blocks))
    ends = re.search(r"is from (\S+) to (\S+)\. ", " ".join(paragraphs)).groups()
    values = patients_for(model, 60)
    risks = [by_hand(formulas_in(paragraphs), terms, inputs, p) for p in as_recorded(model, values)]
    first, wrong = np.array(risks)[:, 0], np.abs(risks - every_risk(model, values)).max(axis=1)
    inside = first == np.clip(first, *map(read_number, ends))
    assert wrong[inside].max() < 5e-4 < wrong[~inside].max()


def test_a_runs_report_prints_its_own_equation_and_score():
    run = binary()
    sections = {section.name: section for section in run.report.sections}
    tables = [block for block in sections["equation"].blocks if not isinstance(block, Display)]
    paragraphs, (terms, (_, *inputs), *_) = from_page(document_of(tables))
    model, values = run.equation.risk_model, run.cohort.dataset.recorded[:40]
    risks = [by_hand(formulas_in(paragraphs), terms, inputs, p) for p in as_recorded(model, values)]
    np.testing.assert_allclose(risks, model.risk(values), atol=1e-9)
    assert {"short_nomogram", "nomogram"} <= run.figures.keys()
    assert run.tables["points_observed"].Patients.astype(int).sum() == len(run.cohort.dataset)


def test_an_imported_equation_is_printed_beside_its_model(tmp_path):
    (typed := tmp_path / "equation.toml").write_text(
        'outcome = "died"\nfollow_up = "years"\nlink = "cox"\nhorizon = 5\n'
        "baseline_survival = 0.8\ncentre = 2.5\n[columns]\nage = { range = [30, 80] }\n"
        '[terms]\nage = 0.05\n"age >= 65" = 0.2\n'
    )
    for _ in range(2):
        import_equation(typed, out=tmp_path / "model", overwrite=True)
    root = html.parse(tmp_path / "model/equation.html").getroot()
    assert "1 − 0.8^exp(x − 2.5)" in root.text_content()
    # The worked example is a patient of 61.
    assert f"{1 - 0.8 ** np.exp(0.05 * 61 - 2.5):.1%}" in root.xpath("//td/text()")
    assert len(root.xpath("//figure//img")) == 1
    assert (tmp_path / "model/calculator.xlsx").is_file()


def test_trees_and_a_points_score_have_no_equation():
    assert equation_of(random_model()) is None
    assert equation_of(model_called("score").risk_model) is None


def test_the_report_gives_a_scores_items_risks_and_observed_rates():
    saved = model_called("timed score")
    blocks = score_blocks(saved.risk_model, saved.card.totals, risks=True)
    _, (items, (header, *risks), observed) = from_page(document_of(blocks))
    assert [row[1:] for row in items[1:5]] == [
        ["Under 50", "0"], ["50 to under 65", "2"], ["65 or more", "4"], ["Not known", "2"],
    ]  # fmt: skip
    assert header[1:] == ["Risk by 5 years", "Risk by 2 years", "Risk by 10 years"]
    # Age 65, bilirubin 2 and stage III, with smoking not known: 4 + 3 + 3 + 0.
    wanted = every_risk(saved.risk_model, np.array([[65, 2, 2, np.nan, 0]]))[0]
    (row,) = (row for row in risks if row[0] == "10")
    assert [*map(read_number, row[1:])] == pytest.approx(wanted, abs=0.005)
    assert observed[1] == ["0 to 2", "100", "7", "6.7%", "7% (5% to 10%)"]
