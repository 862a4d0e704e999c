"""The calculator of a published equation, in Chromium."""

from pathlib import Path

import pytest
from scipy.special import expit
from support.calculators import answer, visit

import riskglass

pytestmark = pytest.mark.browser


def test_it_gives_the_equations_risk_and_none_without_a_needed_answer(page, tmp_path):
    model = riskglass.import_equation(Path(__file__).parents[1] / "model/saved/equation.toml")
    visit(page, tmp_path, model.risk_model, model.card)
    answer(page, size="large", chol="50", age="65")
    page.get_by_label("nodes is unknown").check()
    (risk,) = page.evaluate("App.current().risks")
    assert risk == pytest.approx(expit(-3.2 + 0.57 + 0.3 * 2 + 0.6 + 0.4))
    assert page.inner_text("#percent") == "26.3%"
    assert "assumed by the equation: nodes" in page.inner_text("#panels")
    assert "average" not in page.inner_text("#panels")
    page.get_by_label("age is unknown").check()
    assert page.evaluate("App.current()") is None
    assert "gives no risk without this answer" in page.inner_text("#questions")
