"""Whatever the model, the calculator prints on one sheet."""

import re
from datetime import date
from io import BytesIO

import numpy as np
import pytest
from pypdf import PdfReader
from support.browser import PHONE, opened
from support.calculators import card_for, clinic_model, visit
from support.models import random_model

from riskglass.core.findings import Finding
from riskglass.core.schema import FollowUp
from riskglass.model.incidence import IncidenceCurve

pytestmark = pytest.mark.browser

CENTIMETRES = {"A4": (21.0, 29.7), "Letter": (21.59, 27.94)}
# Every question gets an answer, and the first what-if moves. The result is the risk as shown.
FILL = """() => {
    const set = (input, change) => {
        Object.assign(input, change);
        input.dispatchEvent(new Event("input", { bubbles: true }));
    };
    document.querySelectorAll(".field").forEach((field, i) => {
        const { levels, observed } = App.data.questions[i];
        const change = levels.length ? { checked: true } : { value: observed[1] };
        set(field.querySelector("input"), change);
    });
    const slider = document.querySelector("#what-if [type=range]");
    if (slider) set(slider, { value: 3 });
    return document.getElementById("percent").textContent;
}"""


def with_follow_up():
    model = clinic_model()
    follow_up = FollowUp(columns=("years",), unit="years", horizons=(5, 2, 8), competing=("died",))
    outcome = model.variables.outcome.model_copy(update={"follow_up": follow_up})
    curve = IncidenceCurve(
        times=np.array([2.0, 5, 8]), intercepts=np.array([-1.0, 0, 1]), slopes=np.ones(3), anchor=1
    )
    schema = model.variables.model_copy(update={"outcome": outcome})
    return model.model_copy(update={"variables": schema, "incidence": curve})


MODELS = {
    "plain": clinic_model,
    "five grades": lambda: clinic_model(levels=("none", "I", "II", "III", "IV"), ordered=True),
    "follow-up": with_follow_up,
    "45 predictors": lambda: random_model(variables=45, trees=10, background=2),
    "20 predictors, 3 classes": lambda: random_model(variables=20, classes=3, background=2),
}


def filled(browser, folder, name):
    model = MODELS[name]()
    message = "The cohort has too few events for this many predictors, so risks may be too extreme."
    findings = tuple(
        Finding(code="x", severity=severity, domain="analysis", message=message)
        for severity in ("serious", "warning", "warning")
    )
    visit(browser, folder, model, card_for(model, findings=() if name == "plain" else findings))
    return browser.evaluate(FILL)


def only_page(pdf):
    (sheet,) = PdfReader(BytesIO(pdf)).pages
    return " ".join(sheet.extract_text().split())


@pytest.mark.parametrize("name", MODELS)
def test_everything_is_on_one_sheet_with_the_date_and_a_line_for_the_patient(page, tmp_path, name):
    first = date.today()
    risk = filled(page, tmp_path, name)
    titles = page.evaluate("App.data.questions.map(({ title }) => title)")
    for paper in CENTIMETRES:
        text = only_page(page.pdf(format=paper))
        days = "|".join(f"{day.day} {day:%B %Y}" for day in (first, date.today()))
        assert re.search(f"Patient: Date: ({days})", text)
        for part in (risk, *titles, "Average", "not a medical device", "Made with riskglass"):
            assert part in text
    size = page.evaluate("document.documentElement.style.getPropertyValue('--printed-size')")
    assert float(size.removesuffix("pt")) >= (8 if name == "plain" else 6)


def test_printing_from_a_phone_leaves_the_screen_as_it_was(chromium, tmp_path):
    with opened(chromium, **PHONE) as page:
        filled(page, tmp_path, "plain")
        assert "Glucose 300 mg/dL" in only_page(page.pdf(format="Letter"))
        page.evaluate("scrollTo(0, 900); dispatchEvent(new Event('beforeprint'))")
        assert page.evaluate("[scrollY, document.body.offsetWidth]") == [900, 375]
        assert page.is_hidden("#patient")


def test_an_empty_form_prints_with_its_choices(page, tmp_path):
    visit(page, tmp_path, clinic_model())
    assert "Smoking never / former / current" in only_page(page.pdf(format="A4"))


def test_firefox_prints_one_sheet_too(firefox, tmp_path):
    for name in ("five grades", "follow-up"):
        risk = filled(firefox, tmp_path, name)
        for width, height in CENTIMETRES.values():
            text = only_page(firefox.pdf(width=width, height=height))
            assert risk in text
            assert re.search(r"Date: ?\d", text)
