import numpy as np
import pytest
from support.models import random_model, random_patients

from riskglass.core.transforms import Step, apply_step
from riskglass.web.service.single import SingleRisk, _scalar


@pytest.mark.parametrize(
    "kind",
    [
        {},
        {"classes": 3, "forest": True},
        {"derived": True, "isotonic": True},
        {"chained": True, "network": True},
    ],
    ids=str,
)
def test_one_row_gets_the_models_own_risk_to_the_last_bit(kind):
    model = random_model(**kind)
    rows = random_patients(model.variables, 60)
    for curve in model.members[0].curves:
        rows[: len(curve.breaks), 1] = curve.breaks
    single = SingleRisk(model)
    for row in rows:
        assert np.array_equal(single(row.tolist()), model.risk(row[None]))


@pytest.mark.parametrize("operation", ["fill", "equal", "minimum", "maximum", "less", "divide"])
@pytest.mark.parametrize("value", [np.nan, 0.0, 1.0, 2.0])
def test_each_step_agrees_with_the_models(operation, value):
    step = Step(operation=operation, inputs=(0,), constants=(1.0,))
    np.testing.assert_equal(_scalar(step)([value]), apply_step(step, [np.array([value])])[0])
