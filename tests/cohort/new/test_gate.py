"""The gate for new patients, by each way in."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from support.arrivals import codes, fitted, visits
from support.serving import client_of

from riskglass import InputError, RiskglassWarning
from riskglass.calculator.page import calculator_page
from riskglass.cohort.new.gate import MISREAD, column_doubts
from riskglass.cohort.new.matching import match_cohort
from riskglass.cohort.new.patients import NO_RISK, NewPatients
from riskglass.core.messages import settings_in
from riskglass.core.schema import Outcome, Schema, Variable
from riskglass.core.summary import Count, VariableSummary
from riskglass.explain.file import Request
from riskglass.read import batches, layout
from riskglass.read.batches import ReadMode
from riskglass.read.sources import open_table
from riskglass.spec.data import AS_FOUND
from riskglass.study.explain import write_explanations
from riskglass.study.predict import write_predictions
from riskglass.web.service.api import model_app

pytestmark = pytest.mark.filterwarnings("ignore::riskglass.RiskglassWarning")
PREDICTORS = ["sex", "waist", "marker"]


def stops(variable, trained, new, **options):
    """What stops a column, for a model whose training cohort had the values `trained`."""
    centiles = None
    if variable.kind == "numeric":
        marks = (5, 25, 50, 75, 95)
        centiles = dict(zip(marks, np.percentile(trained, marks), strict=True))
        variable = variable.model_copy(update={"observed": (min(trained), max(trained))})
    known, missing = Count(low=len(trained), high=len(trained)), Count(low=0, high=0)
    stored = VariableSummary(name="x", known=known, missing=missing, centiles=centiles)
    schema = Schema(predictors=(variable,), outcome=Outcome(name="y", levels=("no", "yes")))
    table = open_table(pd.DataFrame({"x": new}), AS_FOUND, ReadMode())
    patients = NewPatients(table, schema, AS_FOUND, **options)
    patients.values()
    return [each for each in column_doubts(patients.tallies["x"], stored) if each.code in MISREAD]


def number(role="", unit=""):
    return Variable(name="x", kind="numeric", role=role, unit=unit)


def drawn(median, spread, rows, seed):
    return np.random.default_rng(seed).lognormal(np.log(median), spread, rows)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("variable", "then", "factor", "rows", "advice"),
    [
        (number("waist", "cm"), (97, 0.15), 1 / 2.54, 8, "x=x:in"),
        (number("weight", "kg"), (75, 0.2), 2.2046, 100, "x=x:lb"),
        (number("weight", "lb"), (170, 0.2), 1 / 2.2046, 100, "x=x:kg"),
        (number("glucose", "mg/dL"), (100, 0.2), 1 / 18, 5, "x=x:mmol/L"),
        (number("triglycerides", "mmol/L"), (1.3, 0.5), 88.57, 30, "x=x:mg/dL"),
        (number(), (97, 0.15), 1 / 2.54, 200, "x=x:*FACTOR"),
        (number(), (3, 1), 1 / 10, 400, "x=x:*FACTOR"),
        (number(), (1, 0.3), 88.4, 20, "x=x:*FACTOR"),
    ],
)
def test_another_unit_stops_the_batch(variable, then, factor, rows, advice, seed):
    (found,) = stops(variable, drawn(*then, 1000, 99), drawn(*then, rows, seed) * factor)
    assert [advice] == [f"{it.of}={it.value}" for it in settings_in(found.remedy)][:1]


@pytest.mark.parametrize("rows", [1, 3, 6, 30, 500])
@pytest.mark.parametrize(
    ("variable", "then", "now"),
    [
        (number("age", "years"), (45, 0.2), (85, 0.05)),
        (number("age", "years"), (3, 0.5), (15, 0.1)),
        (number(), (28, 0.15), (78, 0.05)),
        (number("weight", "kg"), (80, 0.25), (125, 0.12)),
        (number("waist", "cm"), (85, 0.1), (130, 0.1)),
        (number("glucose", "mmol/L"), (5.3, 0.12), (18, 0.3)),
        (number("triglycerides", "mmol/L"), (1.5, 0.3), (0.8, 0.2)),
        (number(), (3, 1), (15, 0.8)),
    ],
)
def test_older_or_sicker_patients_are_scored(variable, then, now, rows):
    assert not stops(variable, drawn(*then, 1000, 99), drawn(*now, rows, rows))


@pytest.mark.parametrize("levels", [(), ("0", "1"), ("no", "yes")])
def test_one_and_two_are_refused_for_zero_and_one_however_rare_two_is(levels):
    variable = Variable(name="x", kind="categorical", levels=levels) if levels else number()
    trained = [0, 1] * 50
    for new in ([1, 2] * 50, [1] * 97 + [2] * 3, [1, 2, 2]):
        (found,) = stops(variable, trained, new)
        assert 'map={"x": "x:1=LEVEL,2=LEVEL"}' in found.remedy
        assert not stops(variable, trained, new, map={"x": "x:1=0,2=1"})
    for new in ([2], [1] * 100, [1] * 99 + [2], [0, 1] * 50 + [2, 2, 9], [1, 0, 7]):
        assert not stops(variable, trained, new)


def test_a_stop_names_no_cell_that_could_be_a_patients_own():
    variable = Variable(name="x", kind="categorical", levels=("a", "b"))
    (found,) = stops(variable, "ab" * 9, ["Okafor", "Lindqvist", *["left"] * 9])
    assert "Okafor" not in f"{found}"


def by_file(write):
    def risks(frame, mapped, folder):
        frame.to_csv(folder / "new.csv", index=False)
        return pd.read_csv(write(folder / "new.csv", mapped, folder / "out")).risk

    return risks


@by_file
def predict(data, mapped, out):
    write_predictions(fitted(), data, out, overwrite=False, map=mapped, reading=AS_FOUND)
    return out


@by_file
def explain(data, mapped, out):
    write_explanations(fitted(), Request(data, figures=False, map=mapped), out, overwrite=False)
    return out / "shap.csv"


@cache
def service():
    return client_of(model_app(fitted()))


def records(frame):
    return frame[PREDICTORS].astype(object).where(frame.notna(), None).to_dict("records")


def served(frame, mapped, _, path="/predict/batch"):
    answer = service().post(path, json={"patients": records(frame), "map": mapped})
    if answer.status_code == 422:
        raise InputError(answer.json()["message"])
    (answers,) = answer.json().values()
    return np.array([each["risk"] for each in answers], dtype=float)


WAYS = {
    "predict": predict,
    "explain": explain,
    "risk": lambda frame, mapped, _: fitted().risk(frame, map=mapped),
    "shapley": lambda frame, mapped, _: fitted().explain(frame, map=mapped).frame().risk,
    "what-if": lambda frame, mapped, _: fitted().what_if(frame, ["waist"], map=mapped).risk,
    "service": served,
    "explaining service": lambda *given: served(*given, path="/explain/batch"),
}


@pytest.mark.parametrize("way", WAYS)
def test_every_way_in_has_the_same_gate(way, tmp_path, monkeypatch):
    monkeypatch.setattr(batches, "BATCH_CELLS", 50)
    monkeypatch.setattr(layout, "LINES_EXAMINED", 8)
    new = visits(40)
    new.loc[[0, 17], PREDICTORS] = np.nan
    foreign = new.assign(waist=new.waist / 2.54, sex=new.sex.map({"male": 1, "female": 2}))
    with pytest.raises(InputError, match=r"sex:1=LEVEL,2=LEVEL.*waist:in"):
        WAYS[way](foreign, {}, tmp_path)
    assert {path.name for path in tmp_path.iterdir()} <= {"new.csv"}
    risks = WAYS[way](foreign, {"waist": "waist:in", "sex": "sex:1=male,2=female"}, tmp_path)
    values = np.column_stack([new.sex == "male", new.waist, new.marker]).astype(float)
    expected = np.where(new.waist.isna(), np.nan, fitted().risk_model.risk(values)[:, 0])
    np.testing.assert_allclose(risks, expected)


def test_a_background_has_a_map_of_its_own():
    new, others = visits(3), visits(30, seed=5)
    inches = others.assign(waist=others.waist / 2.54)
    with pytest.raises(InputError, match=r'use background_map=\{"waist": "waist:in"\}'):
        fitted().explain(new, inches)
    found = fitted().explain(new, inches, background_map={"waist": "waist:in"})
    assert found.baseline[0] == pytest.approx(fitted().risk(others).mean())


def test_a_row_with_no_known_predictor_gets_no_call_and_is_not_validated_on():
    new = visits(100)
    new.loc[:2, PREDICTORS] = np.nan
    row = fitted().predict(new).table.iloc[0]
    assert (row.at_or_above_threshold, row["flags"]) == ("", NO_RISK)
    assert "predictor-imputed" not in codes(fitted().predict(new))
    assert fitted().describe(new[:4])[0] == NO_RISK
    exclusions = fitted().validate(new).results.flow.exclusions
    assert [(each.reason, each.rows) for each in exclusions] == [("No predictor known", 3)]
    body = {"subject": "Patient/1", "patient": records(new)[0]}
    resource = service().post("/fhir/RiskAssessment", json=body).json()
    assert ("prediction" in resource, resource["note"]) == (False, [{"text": NO_RISK}])


def test_any_value_outside_the_training_range_is_flagged():
    low, high = fitted().schema.predictors[1].observed
    new = visits(4).assign(waist=[low - 1, low, high, high + 1], marker=10)
    flags = fitted().predict(new).table["flags"].tolist()
    assert ["outside the training range" in each for each in flags] == [True, False, False, True]
    answers = [service().post("/predict", json={"patient": each}).json() for each in records(new)]
    assert ["; ".join(each["flags"]) for each in answers] == flags
    with pytest.warns(RiskglassWarning, match="outside the training range"):
        fitted().risk(new[:1])


def test_a_range_that_one_outlier_stretched_hides_no_code_for_missing():
    model = fitted()
    sex, waist, marker = model.schema.predictors
    stretched = (sex, waist, marker.model_copy(update={"observed": (0.0, 50000.0)}))
    schema = model.schema.model_copy(update={"predictors": stretched})
    model = replace(model, risk_model=model.risk_model.model_copy(update={"variables": schema}))
    new = visits(5).assign(waist=90, marker=[999, 9999, -9, -99, 30])
    assert (model.predict(new).table["flags"] != "").tolist() == [True] * 4 + [False]
    assert "50000.0" not in calculator_page(model.risk_model, model.card)


def test_a_model_no_better_than_chance_says_so_with_its_risks():
    card, new = fitted().card, visits(3)
    validated = card.validated | {"auroc": card.validated["auroc"].model_copy(update={"low": 0.4})}
    model = replace(fitted(), card=card.model_copy(update={"validated": validated}))
    found = model.predict(new)
    assert "no-better-than-chance" in codes(found)
    assert found.table.caution.str.contains("no better than chance").all()
    assert "caution" not in fitted().predict(new).table
    for method in (model.risk, model.explain):
        with pytest.warns(RiskglassWarning, match="no better than chance"):
            method(new)
    answer = client_of(model_app(model)).post("/predict", json={"patient": records(new)[0]})
    assert answer.json()["cautions"] == [found.table.caution[0]]


def test_a_mapped_table_is_put_in_the_models_terms_for_retraining():
    new = visits(30)
    foreign = new.assign(WC=new.waist / 2.54, status=new.ill).drop(columns=["waist", "ill"])
    matched = match_cohort(
        fitted(), foreign, reading=AS_FOUND, map={"waist": "WC:in", "ill": "status"}
    )
    found = matched.in_model_terms().reset_index(drop=True)
    pd.testing.assert_frame_equal(
        found, new, check_like=True, check_dtype=False, check_categorical=False
    )
