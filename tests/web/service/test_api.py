import json
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from support.serving import client_of

from riskglass.study.model import Model
from riskglass.web.service.api import model_app

PATIENT = {
    "age": 61, "sex": "male", "<b>marker</b> 2": 9.5, "_smoking": "former", "weight_kg": 80.5,
    "height_cm": 172,
}  # fmt: skip
_numbers = st.none() | st.sampled_from([77, 0, -1, 123, 124, 400, 1e15]) | st.floats(-50, 300)
_levels = st.sampled_from([None, "", "n/a", "male", " Female", "M", "never", "pipe", 1, 2.5, True])
PATIENTS = st.fixed_dictionaries(
    {name: _levels if isinstance(value, str) else _numbers for name, value in PATIENT.items()}
)


@pytest.fixture(scope="module")
def client(model):
    with client_of(model_app(model)) as client:
        yield client


@settings(max_examples=8, phases=[Phase.generate])
@given(patients=st.lists(PATIENTS, min_size=1, max_size=3))
def test_risks_and_flags_are_those_of_predict(model, client, patients):
    patients = [*patients, PATIENT | {"age": 77}, PATIENT | {"sex": None}]
    numbers = {name: float for name, value in PATIENT.items() if not isinstance(value, str)}
    table = model.predict(pd.DataFrame(patients, dtype=object).astype(numbers)).table
    lenient = {"if_unusable": "impute"}
    batch = client.post("/predict/batch", json={"patients": patients, **lenient}).json()
    singly = [client.post("/predict", json={"patient": p, **lenient}).json() for p in patients]
    assert singly == batch["predictions"]
    assert [each["risk"] for each in singly] == table["risk"].replace(np.nan, None).tolist()
    assert ["; ".join(each["flags"]) for each in singly] == table["flags"].tolist()
    called = [each["at_or_above_threshold"] for each in singly]
    assert called == [{"yes": True, "no": False}.get(each) for each in table.at_or_above_threshold]


def test_an_ordinary_patient_does_not_go_through_the_table_reader(client, monkeypatch):
    monkeypatch.setattr(Model, "stream", None)
    answer = client.post("/predict", json={"patient": PATIENT | {"age": None, "sex": "F"}})
    assert answer.json()["flags"] == ["age: missing, imputed"]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"age": 407}, "from 0 to 123"),
        ({"age": "sixty"}, "Give a number"),
        ({"age": True}, "Give a number"),
        ({"age": float("nan")}, "finite"),
        ({"age": 10**400}, "finite"),
        ({"_smoking": "cheroots"}, "One of 'never', 'former', 'current'"),
        ({"sex": ["male"]}, "levels as text"),
        ({"sex": "\ud800"}, "levels as text"),
        ({"waist": 9173}, "no such field"),
    ],
    ids=lambda value: ascii(value)[:24],
)
def test_bad_input_is_refused_by_field_without_repeating_it(client, change, words):
    ((name, value),) = change.items()
    for path, body, field in [
        ("/predict", {"patient": PATIENT | change}, f"patient.{name}"),
        ("/explain/batch", {"patients": [PATIENT, PATIENT | change]}, f"patients[1].{name}"),
    ]:
        headers = {"Content-Type": "application/json"}
        answer = client.post(path, content=json.dumps(body), headers=headers)
        assert answer.status_code == 422
        (problem,) = answer.json()["problems"]
        assert (problem["field"], words in problem["message"]) == (field, True)
        assert str(value) not in answer.text


def test_a_field_left_out_a_broken_body_and_too_many_patients_are_refused(client):
    def message(path, **body):
        answer = client.post(path, **body)
        assert answer.status_code == 422
        return answer.json()["message"]

    assert "patient.age: This field is required" in message("/predict", json={"patient": {}})
    assert "Content-Type: application/json" in message("/predict", content="{}")
    as_json = {"Content-Type": "application/json"}
    assert "not valid JSON" in message("/predict", content="{age", headers=as_json)
    assert "at most 100" in message("/explain/batch", json={"patients": [PATIENT] * 101})


def test_an_explanation_is_the_models_and_adds_up(model, client):
    answer = client.post("/explain", json={"patient": PATIENT}).json()
    frame = pd.DataFrame([PATIENT])
    assert answer["contributions"] == pytest.approx(model.explain(frame).values.iloc[0].to_dict())
    total = answer["baseline"] + sum(answer["contributions"].values())
    assert total == pytest.approx(model.risk(frame).item()) == answer["risk"]
    assert " ".join(answer["sentences"]) == model.describe(frame).item()
    batch = client.post("/explain/batch", json={"patients": [PATIENT | {"age": 30}, PATIENT]})
    assert batch.json()["explanations"][1] == answer


def assessment(client, patient, subject="Patient/7"):
    from fhir.resources.R4B.riskassessment import RiskAssessment

    answer = client.post("/fhir/RiskAssessment", json={"subject": subject, "patient": patient})
    assert answer.headers["content-type"] == "application/fhir+json"
    return RiskAssessment.model_validate_json(answer.text)


def test_fhir_gives_the_risk_in_percent_and_says_so(model, client):
    patient = PATIENT | {"sex": None}
    resource = assessment(client, patient)
    (prediction,) = resource.prediction
    risk = model.risk(pd.DataFrame([patient])).item()
    assert float(prediction.probabilityDecimal) == pytest.approx(100 * risk)
    assert prediction.probabilityRange is None
    assert f"risk is {risk:.1%}" in prediction.rationale
    assert (resource.subject.reference, prediction.outcome.text) == ("Patient/7", "ill")
    assert resource.note[0].text == "sex: missing, imputed by averaging over its levels"


def test_fhir_takes_each_form_of_a_reference_to_a_patient(client):
    for subject in (
        "urn:uuid:53fefa32-fcbb-4ff8-8a92-55ee120877b7",
        "Patient/7/_history/2",
        "https://clinic.test/fhir/Group/a.1/_history/2",
    ):
        assert assessment(client, PATIENT, subject).subject.reference == subject
    for subject in ("7", "Observation/7", "Patient/7/_history/", "urn:uuid:7", "Patient/7\n"):
        answer = client.post("/fhir/RiskAssessment", json={"subject": subject, "patient": PATIENT})
        assert answer.json()["problems"][0]["field"] == "subject"


def test_openapi_describes_the_fhir_reply_with_a_risk_and_without(client):
    from jsonschema_rs import ValidationError, validate

    api = client.get("/openapi.json").json()
    replies = api["paths"]["/fhir/RiskAssessment"]["post"]["responses"]
    assert list(replies["422"]["content"]) == ["application/json"]
    schema = replies["200"]["content"]["application/fhir+json"]["schema"] | api
    for patient, entries in ((dict.fromkeys(PATIENT), 0), (PATIENT, 1)):
        assert len(assessment(client, patient).prediction or ()) == entries
        body = {"subject": "Patient/7", "patient": patient}
        reply = client.post("/fhir/RiskAssessment", json=body).json()
        assert all(reply.values()), "FHIR forbids nulls and empty lists"
        validate(schema, reply)
    reply["prediction"][0]["probabilityDecimal"] = 101
    with pytest.raises(ValidationError, match="maximum of 100"):
        validate(schema, reply)


def test_a_multiclass_model_gives_each_levels_risk(graded):
    client, patient = client_of(model_app(graded)), {"age": 35, "bmi": 25}
    row = graded.predict(pd.DataFrame([patient])).table.iloc[0]
    answer = client.post("/predict", json={"patient": patient}).json()
    assert answer["risks"] == {level: row[f"risk_{level}"] for level in ("low", "middle", "high")}
    worse = {"middle": row.risk_middle + row.risk_high, "high": row.risk_high}
    assert answer["at_least"] == pytest.approx(worse)
    assert [row.at_least_middle, row.at_least_high] == pytest.approx([*worse.values()])
    assert (answer["risk"], answer["most_probable"]) == (None, row["most_probable"])
    shares = [each.probabilityDecimal for each in assessment(client, patient).prediction]
    assert list(map(float, shares)) == pytest.approx([100 * r for r in answer["risks"].values()])


def test_openapi_describes_the_models_fields_with_an_example_that_works(client):
    api = client.get("/openapi.json").json()
    patient = api["components"]["schemas"]["Patient"]
    assert sorted(patient["required"]) == sorted(PATIENT)
    assert patient["properties"]["sex"]["enum"] == ["female", "male", None]
    assert patient["properties"]["age"]["maximum"] == 123
    assert api["security"] == [{"token": []}]
    assert client.post("/predict", json={"patient": patient["examples"][0]}).json()["flags"] == []
    assert client.get("/model").json()["outcome"]["levels"] == ["no", "yes"]


def test_the_docs_page_needs_no_other_host_and_keeps_text_as_text(client):
    page = client.get("/docs").text
    assert "&lt;b&gt;marker&lt;/b&gt; 2" in page
    assert "<b>marker" not in page
    assert "<i>Ill" not in page
    for address in set(re.findall(r'(?:href|src)="([^"]*)"', page)):
        assert address.startswith("/")
        assert client.get(address).is_success
