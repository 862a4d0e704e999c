"""The card of a points score, and what the calculator adds for a score or an equation."""

import re

import numpy as np
import pytest
from lxml import html
from scipy.stats import norm
from support.calculators import answer, card_for, visit
from support.paper import SCRIPT, every_risk, model_called, patients_for, read_number, with_horizons
from support.printed import TERMS

from riskglass.calculator.card import card_page
from riskglass.core.schema import Variable
from riskglass.model.building import points_model
from riskglass.model.printed import Item
from riskglass.model.saved import SavedModel


def applies(label, variable, value):
    if np.isnan(value) or label == "Not known":
        return np.isnan(value) and label == "Not known"
    if variable.levels:
        return label == variable.levels[int(value)]
    low = re.match(r"([\d.]+) (to|or more)", label)
    high = re.search(r"[Uu]nder ([\d.]+)", label)
    return (not low or value >= float(low[1])) and (not high or value < float(high[1]))


@pytest.mark.parametrize("name", ["score", "timed score"])
def test_adding_the_cards_points_gives_the_models_risk(name):
    saved = model_called(name)
    model, card = saved.risk_model, html.fromstring(card_page(saved.risk_model, saved.card))
    table = {
        row[0].text: [read_number(risk) for risk in row.xpath("td/b/text()")]
        for row in card.xpath("//div[@id='risks']//tbody/tr")
    }
    values = np.vstack(
        [patients_for(model, 200, missing=0.1), [50, 2, 0, 0, 0], [65, 1.9, 0, 0, 0]]
    )
    for patient, wanted in zip(values, every_risk(model, values), strict=True):
        total = 0
        for variable, value in zip(model.variables.predictors, patient, strict=True):
            answers = card.xpath("//tr[th=$title]//span[b]", title=variable.title_with_unit)
            chosen = [
                int(points.text)
                for label, points in answers
                if applies(label.text, variable, value)
            ]
            assert len(chosen) == (variable.name != "unused")
            total += sum(chosen)
        assert table[str(total)] == pytest.approx(wanted, abs=0.005)
    assert card.xpath("//td[@rowspan]/text()")[:3] == ["7.0%", "12%", "18%"]


def crowded():
    """Twelve items with long names, many levels, and some seventy totals at three horizons."""
    saved = model_called("timed score")
    levels = tuple(f"A long answer, number {at}" for at in range(6))
    predictors = tuple(
        Variable(
            name=f"x{at}",
            label=f"{SCRIPT} in the last twelve months {at}",
            kind="categorical",
            levels=levels,
        )
        for at in range(12)
    )
    items = [Item(name=each.name, points=(0, 1, 2, 3, 4, 6), missing=2) for each in predictors]
    schema = saved.schema.model_copy(update={"predictors": predictors})
    model = points_model(schema, items, intercept=-5, slope=0.1)
    return with_horizons(SavedModel(model, card_for(model, totals=saved.card.totals)))


def test_users_text_stays_text_on_the_card():
    saved = crowded()
    card = html.fromstring(card_page(saved.risk_model, saved.card))
    assert not card.xpath("//script")
    assert card.xpath("//tbody/tr/th/text()")[0].startswith(SCRIPT)


@pytest.mark.browser
@pytest.mark.parametrize("paper", ["A4", "Letter"])
def test_the_card_prints_on_one_page(page, paper):
    for saved in (model_called("timed score"), crowded()):
        page.set_content(card_page(saved.risk_model, saved.card))
        assert len(re.findall(rb"/Type\s*/Page\b", page.pdf(format=paper))) == 1
        assert page.evaluate("document.body.scrollWidth <= document.body.clientWidth")


ANSWERS = {"Age": "66", "stage": "III", "smoker": "no"}


@pytest.mark.browser
def test_the_calculator_of_a_score_shows_each_answers_points(page, tmp_path):
    visit(page, tmp_path, model_called("score").risk_model)
    answer(page, **ANSWERS)
    page.get_by_label("bili is unknown").check()
    assert page.locator("#points dd").all_inner_texts() == ["4", "0", "3", "0", "7"]
    assert "bili (mg/dL): Not known" in page.inner_text("#points")
    assert not page.locator("#interval").count()


@pytest.mark.browser
@pytest.mark.parametrize("name", ["equation", "cox"])
def test_the_calculator_of_an_equation_gives_an_interval(page, tmp_path, name):
    model = model_called(name).risk_model
    root = np.random.default_rng(0).normal(size=(8, 8)) * np.abs([-3.6, *TERMS.values()]) / 30
    regression = model.regression.model_copy(update={"covariance": root.T @ root})
    visit(page, tmp_path, model.model_copy(update={"regression": regression}))
    answer(page, **ANSWERS, bili="2")
    spline = (26**3 - 11**3 * 35 / 20) / 35**2
    x = np.array([1, 66, spline, np.log(2), 0, 0, 1, 0])
    scores = norm.interval(0.95, x @ [-3.6, *TERMS.values()], np.linalg.norm(root @ x))
    shown = [*map(read_number, page.inner_text("#interval-ends").split(" to "))]
    assert shown == pytest.approx(model.calibrator.link.risk(np.array(scores)), abs=0.005)
