import pytest
from support.clinic import clinic

import riskglass

QUICK = {"learners": ["ridge"], "effort": "quick", "jobs": 1}


@pytest.fixture(scope="session")
def model():
    """It has a missing code, a derived predictor, and names that are no identifiers."""
    patients = clinic(240).rename(columns={"marker": "<b>marker</b> 2", "smoking": "_smoking"})
    patients["weight_kg"], patients["height_cm"] = (
        patients.pop("bmi") * 2.9,
        patients.index % 30 + 155,
    )
    settings = {"columns": {"age": {"missing_codes": [77]}}, "derive": {"add": ["bmi"]}}
    return riskglass.fit(patients, "ill", title="<i>Ill</i>", **settings, **QUICK).model


@pytest.fixture(scope="session")
def graded():
    patients = clinic(150)[["age", "bmi"]]
    grades = [
        ("low", "middle", "high")[(age + row % 25) // 20 % 3]
        for row, age in enumerate(patients.age)
    ]
    return riskglass.fit(patients.assign(grade=grades), "grade", **QUICK).model
