"""The calculator as a patient uses it, in Chromium."""

import numpy as np
import pytest
from support.browser import PHONE, opened
from support.calculators import PREDICTORS, answer, card_for, clinic_model, visit
from support.models import random_model

from riskglass.clinical.measurements import MEASUREMENTS
from riskglass.core.findings import Finding
from riskglass.core.schema import DerivedPredictor, Variable
from riskglass.core.wording import percent
from riskglass.explain.shapley import shapley_values
from riskglass.explain.whatif import ModifiableRange, WhatIfQuery
from riskglass.explain.words import NO_BETTER_THAN_CHANCE, patient_sentences

pytestmark = pytest.mark.browser

MODEL = clinic_model()
PATIENT = {"Age": "62", "Glucose": "118", "Smoking": "current"}
CODED = np.array([[62.0, 118, 2]])


def risks(page):
    return page.evaluate("App.current()?.risks")


def note(page, place):
    """Enter shows a message at once, which otherwise waits for a pause in the typing."""
    page.locator(f"#answer-{place}").press("Enter")
    return page.inner_text(f"#answer-{place}-note")


def sentences(page):
    page.wait_for_selector("#sentences")
    return tuple(page.locator("#sentences p, #sentences li").all_inner_texts())


def in_python(model, coded, **options):
    return patient_sentences(shapley_values(model, coded, jobs=1), 0, trusted=True, **options)


def test_on_a_phone_with_no_network_it_gives_the_result_and_keeps_nothing(chromium, tmp_path):
    with opened(chromium, **PHONE, offline=True) as page:
        requests, messages = [], []
        page.context.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: messages.append(message.text))
        visit(page, tmp_path, MODEL)
        assert "3 answers to go" in page.inner_text("#bar")
        answer(page, **PATIENT)
        assert sentences(page) == in_python(MODEL, CODED)
        # expit(-1 + 0.04 * 12 + 0.02 * 18 + 0.4 * 2) = 0.6548
        assert page.inner_text("#percent") == "65%"
        # The four entries have risks of 0.109, 0.289, 0.401 and 0.646.
        assert page.inner_text("#multiple") == "1.8 times the average of 36%"
        icons = [page.get_attribute(kind, "d").count("M") for kind in (".affected", ".spared")]
        assert icons == [65, 35]
        assert page.inner_text("#threshold-sentence").endswith("above the threshold of 40.0%.")
        shown = page.locator("#waterfall td:last-child").all_inner_texts()
        *steps, total = (float(text.strip("%").replace("−", "-")) for text in shown)
        assert (len(steps), total) == (4, 65.5)
        assert sum(steps) == pytest.approx(total, abs=0.2)
        assert page.evaluate("document.documentElement.scrollWidth") == PHONE["viewport"]["width"]
        assert requests == [page.url] == [(tmp_path / "calculator.html").as_uri()]
        assert not messages
        assert page.evaluate("localStorage.length + sessionStorage.length + document.cookie") == "0"
        page.goto("about:blank")
        page.go_back()
        assert page.input_value("#answer-0") == ""
        assert not page.locator("#form :checked:not(option)").count()


def test_the_browser_enforces_the_policy(page, tmp_path):
    visit(page, tmp_path, MODEL)
    assert page.evaluate("fetch('data:,hello').then(() => 'fetched', () => 'refused')") == "refused"


def test_an_empty_answer_gives_no_risk_and_an_unknown_one_is_declared(page, tmp_path):
    visit(page, tmp_path, MODEL)
    answer(page, Age="62", Smoking="current")
    assert page.is_hidden("#percent")
    page.locator("#waiting").get_by_role("button", name="Glucose").click()
    assert page.evaluate("document.activeElement.id") == "answer-1"
    page.get_by_label("Glucose is unknown").check()
    coded = np.array([[62, np.nan, 2]])
    assert risks(page) == pytest.approx(MODEL.risk(coded)[0])
    assert "Unknown, so imputed by the model: Glucose." in page.inner_text("#risk")
    assert sentences(page) == in_python(MODEL, coded)
    page.get_by_label("Age is unknown").check()
    answer(page, Smoking="Unknown")
    assert "Every answer is unknown" in page.inner_text("#waiting")
    answer(page, **PATIENT)
    assert "imputed" not in page.inner_text("#risk")
    page.click("#clear")
    assert page.is_hidden("#percent")


def test_ranges_and_units(page, tmp_path):
    visit(page, tmp_path, MODEL)
    answer(page, **PATIENT)
    for text, message in [
        ("400", "Not possible: it must be from 0 to 123 years."),
        ("99", "In this study 99 means “not known”. Mark it Unknown."),
        ("sixty", "Type one number, without its unit."),
    ]:
        answer(page, Age=text)
        assert page.is_hidden("#percent")
        assert note(page, 0) == message
    answer(page, Age="85")
    assert note(page, 0).startswith("Outside the study’s range of 20 to 80 years")
    assert "Outside the study’s range: Age." in page.inner_text("#risk")
    answer(page, Age="62", Glucose="6,5")
    assert note(page, 1).endswith("Is it in mmol/L?")
    page.get_by_label("Unit of Glucose").select_option("mmol/L")
    coded = np.array([[62, MEASUREMENTS["glucose"].convert(6.5, "mmol/L", "mg/dL"), 2]])
    assert risks(page) == pytest.approx(MODEL.risk(coded)[0], abs=1e-12)
    assert note(page, 1) == "Study’s range: 3.34 to 16.6 mmol/L"
    assert "Glucose (6.5 mmol/L) is associated with" in " ".join(sentences(page))


def test_answers_are_checked_together_and_unused_ones_are_optional(page, tmp_path):
    pressures = [Variable(name=role, kind="numeric", role=role) for role in ("sbp", "dbp")]
    model = clinic_model(predictors=(*PREDICTORS, *pressures))
    index = Variable(name="Index", kind="numeric", observed=(20, 60))
    derived = (DerivedPredictor(variable=index, column=5),)
    schema = model.variables.model_copy(update={"steps": model.steps[:1], "derived": derived})
    visit(page, tmp_path, model.model_copy(update={"variables": schema}))
    answer(page, **PATIENT)
    assert "Outside the study’s range: Index." in page.inner_text("#risk")
    answer(page, sbp="80", dbp="120")
    assert note(page, 4) == "Not possible: it must be lower than sbp."
    assert page.is_hidden("#percent")


def test_what_if_speaks_as_python_does_and_leaves_the_risk_alone(page, tmp_path):
    coded = np.array([[50.0, 140, 0]])
    lever = ModifiableRange(place=1, goal=90, spread=20)
    (expected,) = WhatIfQuery(MODEL, (lever,), 0.4).answers(coded, trusted=True)
    assert expected.status == "found"
    visit(page, tmp_path, MODEL)
    answer(page, Age="50", Glucose="140", Smoking="never")
    for _ in range(int(140 - expected.changes["glucose"])):
        page.get_by_role("slider", name="What if: Glucose").press("ArrowLeft")
    assert page.inner_text("#what-if-sentence") == expected.sentence
    assert page.inner_text("#percent") == percent(expected.risk)
    answer(page, Glucose="90", Smoking="former")
    assert page.inner_text("#what-if-sentence").startswith("Move a value")
    assert page.locator("#what-if .chip").all_inner_texts() == ["former", "current"]
    # expit(-1 + 0.02 * -10 + 0.4) = 0.3100
    expected = "The risk of 31.0% is under the threshold of 40.0%."
    assert page.inner_text("#threshold-sentence") == expected


def test_every_level_of_a_multiclass_outcome_is_shown_and_explained(page, tmp_path):
    model = clinic_model(levels=("none", "mild", "severe"))
    visit(page, tmp_path, model)
    answer(page, **PATIENT)
    assert page.locator(".levels b").all_inner_texts() == list(map(percent, model.risk(CODED)[0]))
    assert sentences(page) == in_python(model, CODED)
    page.get_by_role("radio", name="mild").check()
    assert sentences(page) == in_python(model, CODED, output=1)
    assert "threshold" not in page.inner_text("main")
    assert "or worse" not in page.inner_text("main")


def cells(page, table):
    rows = [row.locator("td").all_inner_texts() for row in page.locator(f"{table} tr").all()[1:]]
    return np.array([[float(text.strip("%").replace("−", "-")) for text in row] for row in rows])


def test_reasons_and_what_if_give_every_level_at_once(page, tmp_path):
    model = clinic_model(levels=("none", "mild", "severe"))
    visit(page, tmp_path, model)
    answer(page, **PATIENT)
    page.wait_for_selector("#every-level")
    found = shapley_values(model, CODED, jobs=1)
    parts = sorted(found.contributions[0].tolist(), key=lambda row: -np.abs(row).max())
    expected = 100 * np.array([found.baseline, *parts, found.prediction[0]])
    np.testing.assert_allclose(cells(page, "#every-level"), expected, atol=0.051)
    page.get_by_role("slider", name="What if: Glucose").press("Home")
    risks = model.risk(np.array([CODED[0], [62, 60, 2]]))
    np.testing.assert_allclose(cells(page, "#what-if"), 100 * risks.T, atol=0.051)
    for level, (before, after) in zip(("none", "mild", "severe"), risks.T, strict=True):
        said = f"{after:.1%} in place of {before:.1%} for “{level}”"
        assert said in page.inner_text("#what-if-sentence")


def test_known_measurements_move_unasked_and_never_past_each_other(page, tmp_path):
    pressures = [
        Variable(name=role, kind="numeric", role=role, unit="mmHg", observed=observed)
        for role, observed in (("sbp", (80, 200)), ("dbp", (50, 130)))
    ]
    visit(page, tmp_path, clinic_model(predictors=(*pressures, PREDICTORS[0])))
    answer(page, sbp="150", dbp="100", Age="60")
    sbp, dbp = page.get_by_role("slider").all()
    sbp.press("Home")
    dbp.press("End")
    assert page.locator(".lever b").all_inner_texts() == ["101 mmHg", "100 mmHg"]
    assert "dbp must stay lower than sbp." in page.inner_text("#what-if")
    dbp.press("Home")
    sbp.press("Home")
    dbp.press("End")
    assert "sbp (80 mmHg instead of 150 mmHg) and dbp (79 mmHg" in page.inner_text("#what-if")


def test_with_no_what_if_the_page_says_why(page, tmp_path):
    fixed = tuple(each.model_copy(update={"modifiable": False}) for each in PREDICTORS)
    waist = Variable(name="Waist", kind="numeric", role="waist")
    for predictors, reason in [
        (fixed, "none is marked as something that a patient can change"),
        ((*fixed, waist), "the risk does not depend on Waist"),
        ((fixed[0], waist, fixed[2]), "the model gives no range for Waist"),
    ]:
        visit(page, tmp_path, clinic_model(predictors=predictors))
        assert reason in page.text_content("#no-what-if")


def test_an_ordered_outcome_shows_each_grade_or_worse(page, tmp_path):
    model = clinic_model(levels=("none", "mild", "moderate", "severe"), ordered=True, intercept=0)
    visit(page, tmp_path, model)
    answer(page, **PATIENT)
    (risk,) = model.risk(CODED)
    assert page.locator(".cuts span").all_inner_texts() == ["mild or worse", "moderate or worse"]
    expected = [percent(risk[1:].sum()), percent(risk[2:].sum())]
    assert page.locator(".cuts b").all_inner_texts() == expected


def test_a_rare_outcome_gets_a_decimal_and_a_thousand_icons(page, tmp_path):
    model = clinic_model(intercept=-5)
    visit(page, tmp_path, model)
    answer(page, **PATIENT)
    assert sentences(page) == in_python(model, CODED)
    assert page.inner_text("#percent") == "3.4%"
    assert "Of 1,000 people with these answers, the model expects about 34" in page.inner_text(
        "#risk"
    )


def test_a_model_no_better_than_chance_warns_and_explains_nothing(page, tmp_path):
    visit(page, tmp_path, MODEL, card_for(MODEL, auroc=0.53))
    answer(page, **PATIENT)
    assert "Do not rely on this model" in page.inner_text("header")
    assert NO_BETTER_THAN_CHANCE in page.inner_text("#risk")
    assert not page.locator("#reasons, #what-if, #multiple").count()
    assert "better than chance" in page.inner_text("#no-what-if")


def test_many_predictors_are_sampled_in_slices_and_say_so(page, tmp_path):
    model = random_model(variables=18, trees=40, forest=True)
    visit(page, tmp_path, model)
    page.evaluate("""() => {
        window.slices = 0;
        const post = MessagePort.prototype.postMessage;
        MessagePort.prototype.postMessage = function (m) { slices++; post.call(this, m); };
        let now = 0;
        performance.now = () => (now += 0.01);
    }""")
    answer(page, **{f"v{i}": "b" if i % 3 == 2 else "0.123" for i in range(18)})
    assert "estimated by sampling" in page.inner_text("#method")
    assert "9 other answers" in page.inner_text("#waterfall")
    assert page.evaluate("slices") > 10


def test_text_from_the_study_stays_text(page, tmp_path):
    text = '</script><!--<script><img src=x> {{ 7 * 7 }} & "é"\u2028'
    renamed = [each.model_copy(update={"label": text, "unit": text}) for each in PREDICTORS]
    renamed[2] = renamed[2].model_copy(update={"levels": (text, "b", "c")})
    model = clinic_model(predictors=tuple(renamed), levels=("no", text))
    finding = Finding(code="x", severity="serious", domain="analysis", message=text)
    visit(page, tmp_path, model, card_for(model, title=text, population=text, findings=(finding,)))
    page.fill("#answer-0", "75")
    page.fill("#answer-1", "150")
    page.get_by_role("radio").first.check()
    page.wait_for_selector("#sentences")
    for place in ("h1", "#serious", "#about", "#questions", "#risk", "#waterfall", "#what-if"):
        assert text in page.text_content(place)
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 2)


def test_it_can_be_filled_in_by_keyboard_and_printed(page, tmp_path):
    visit(page, tmp_path, MODEL)
    for key in ["Tab", "Tab", *"62", "Enter", *"118", "Enter", "ArrowRight", "ArrowRight"]:
        page.keyboard.press(key)
    assert risks(page) == pytest.approx(MODEL.risk(CODED)[0])
    for role in ("textbox", "checkbox", "radio", "radiogroup", "combobox", "slider", "button"):
        assert page.get_by_role(role).count()
        assert not page.get_by_role(role, name="", exact=True).count()
    page.wait_for_selector("#waterfall")
    page.emulate_media(media="print")
    printed = page.inner_text("body")
    assert all(text in printed for text in ("current", "65%", "Average", "not a medical device"))
    assert not any(text in printed for text in ("former", "Clear", "What if"))


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_all_text_has_enough_contrast(page, tmp_path, scheme):
    page.emulate_media(color_scheme=scheme)
    finding = Finding(code="x", severity="serious", domain="analysis", message="Too few events.")
    visit(page, tmp_path, MODEL, card_for(MODEL, findings=(finding,)))
    answer(page, Age="85", Glucose="70", Smoking="Unknown")
    page.wait_for_selector("#waterfall")
    pairs = page.evaluate("""() => [...document.querySelectorAll("body *")]
        .filter((node) => [...node.childNodes].some((c) => c.nodeType === 3 && c.data.trim()))
        .map((node) => {
            let behind = node;
            const paint = (each) => getComputedStyle(each).backgroundColor;
            while (paint(behind).startsWith("rgba")) behind = behind.parentElement;
            return [getComputedStyle(node).color, paint(behind)].map((c) => c.match(/\\d+/g));
        })""")
    channels = np.array(pairs, dtype=float) / 255
    linear = np.where(channels <= 0.04045, channels / 12.92, ((channels + 0.055) / 1.055) ** 2.4)
    luminance = linear @ [0.2126, 0.7152, 0.0722] + 0.05
    assert len(pairs) > 50
    assert (luminance.max(axis=1) / luminance.min(axis=1)).min() >= 4.5
