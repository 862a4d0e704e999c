import html
import re

import numpy as np
import pytest
from support.calculators import PREDICTORS, card_for, clinic_model

from riskglass.calculator.form import questions_of
from riskglass.calculator.page import calculator_page
from riskglass.core.findings import Finding
from riskglass.core.schema import Variable
from riskglass.model.engines.saved import EngineModel
from riskglass.model.incidence import IncidenceCurve
from riskglass.model.member import Member
from riskglass.model.parts import Curve, Network, Trees
from riskglass.model.riskmodel import Calibrator, RiskModel
from riskglass.model.tabnet import TabNet

MODEL = clinic_model()


def text_of(model=MODEL, **card):
    page = calculator_page(model, card_for(model, **card))
    return html.unescape(re.sub(r"<(script|style).*?</\1>|<[^>]+>", "", page, flags=re.S))


@pytest.mark.parametrize(
    ("record", "fields"),
    [
        (Member, "name vote intercept curves trees network engine offset cuts"),
        (Curve, "column breaks origins coefficients"),
        (Trees, "starts column threshold left right missing_left value"),
        (Network, "columns weights biases"),
        (TabNet, "columns scale shift splitter steps relaxation final"),
        (Calibrator, "link intercept slope isotonic"),
        (
            RiskModel,
            "variables steps members weights calibrator prevalence threshold background dropped "
            "incidence assumed eligible marginal regression items",
        ),
        (IncidenceCurve, "times intercepts slopes anchor"),
    ],
)
def test_the_scripts_know_every_part_of_a_model(record, fields):
    assert set(record.model_fields) == set(fields.split()), "port it to calculator/assets/engine"


def test_it_names_the_population_the_validation_and_the_threshold():
    text = text_of()
    assert "Adults at one clinic. 400 patients, 200 with diabetes." in text
    assert "0.78 (0.73 to 0.83)" in text
    assert "by nested cross-validation" in text
    assert "flagged 80% of those with the outcome, and rightly left 60%" in text
    assert "Of those flagged, 50% had the outcome. Of the rest, 10% had it." in text
    assert "research tool, not a medical device" in text
    assert "Do not rely" not in text
    assert "does not say who they were" in text_of(population=None)


def test_serious_findings_come_before_the_form_and_notes_are_left_out():
    findings = tuple(
        Finding(code="x", severity=severity, domain="analysis", message=f"[{severity}]")
        for severity in ("serious", "warning", "note")
    )
    text = text_of(findings=findings)
    assert text.index("[serious]") < text.index("Answers") < text.index("[warning]")
    assert "[note]" not in text


def test_a_model_without_a_validated_auroc_is_not_trusted():
    assert "Do not rely on this model" in text_of(validated={})


def test_the_page_names_no_address_and_none_of_the_settings():
    card = card_for(MODEL, identifier="hospital_number", settings={"exclude": ["surname"]})
    page = calculator_page(MODEL, card)
    assert set(re.findall(r"\w+://[\w./]+", page)) == {"http://www.w3.org/2000/svg"}
    assert "default-src 'none'" in html.unescape(page)
    assert not re.search("unsafe-|hospital_number|surname", page)
    assert page == calculator_page(MODEL, card)


def test_a_model_of_an_outside_engine_says_why_it_has_no_calculator():
    engine = EngineModel(name="h2o", version="1", columns=[0], outputs=1, sha256="0" * 64)
    member = Member(name="H2O", vote="logit", intercept=np.zeros(1), engine=engine)
    model = MODEL.model_copy(update={"members": (member,)})
    assert "needs that engine to predict" in text_of(model)
    assert "<script" not in calculator_page(model, card_for(model))


@pytest.mark.parametrize(
    ("role", "unit", "offered"),
    [
        ("glucose", "mmol/l", ["mmol/l", "mg/dL"]),
        ("glucose", "g/L", ["g/L", "mg/dL", "mmol/L"]),
        ("glucose", "", [""]),
        ("glucose", "spoons", ["spoons"]),
        ("", "cm", ["cm"]),
    ],
)
def test_other_units_are_offered_only_where_the_models_own_is_known(role, unit, offered):
    extra = Variable(name="x", kind="numeric", role=role, unit=unit)
    question = questions_of(clinic_model(predictors=(*PREDICTORS, extra)))[-1]
    assert [each.name for each in question.units] == offered


def test_a_conversion_leads_to_the_models_unit():
    extra = Variable(name="x", kind="numeric", role="temperature", unit="°C")
    fahrenheit = questions_of(clinic_model(predictors=(*PREDICTORS, extra)))[-1].units[1]
    assert fahrenheit.offset + fahrenheit.factor * 98.6 == pytest.approx(37)


def test_dropped_predictors_are_not_asked_and_zero_or_one_is_a_choice():
    extra = [Variable(name=name, kind="numeric", observed=(0, 1)) for name in ("gone", "treated")]
    model = clinic_model(predictors=(*PREDICTORS, *extra)).model_copy(update={"dropped": ("gone",)})
    questions = questions_of(model)
    assert [each.place for each in questions] == [0, 1, 2, 4]
    assert (questions[-1].levels, questions[-1].needed) == (("0", "1"), False)


@pytest.mark.parametrize(
    ("title", "in_pounds"),
    [
        ("weight_kg", "weight"),
        ("Body weight (kg)", "Body weight"),
        ("Weight, kilograms", "Weight"),
        ("Weight (at entry)", "Weight (at entry)"),
    ],
)
def test_a_title_loses_its_unit_while_another_is_chosen(title, in_pounds):
    extra = Variable(name=title, kind="numeric", role="weight", unit="kg")
    question = questions_of(clinic_model(predictors=(*PREDICTORS, extra)))[-1]
    assert [each.title for each in question.units] == [title, in_pounds]
