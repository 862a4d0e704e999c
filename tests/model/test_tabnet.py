import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError
from scipy.optimize import brentq
from support.samples import built, planted

from riskglass.model.member import Member
from riskglass.model.riskmodel import RiskModel
from riskglass.model.tabnet import DecisionStep, Dense, TabNet, sparsemax


@given(st.lists(st.floats(-50, 50), min_size=1, max_size=8))
def test_sparsemax_lowers_every_score_alike_until_what_is_left_adds_up_to_one(scores):
    scores = np.array(scores)
    cut = brentq(lambda cut: np.maximum(scores - cut, 0).sum() - 1, -60, 60)
    np.testing.assert_allclose(sparsemax(scores[None])[0], np.maximum(scores - cut, 0), atol=1e-9)


def tabnet(**changes):
    rng = np.random.default_rng(0)

    def dense(inputs, outputs):
        return Dense(weight=rng.normal(size=(inputs, outputs)), bias=rng.normal(size=outputs))

    step = DecisionStep(attention=dense(2, 3), transformer=(dense(3, 10), dense(5, 10)))
    fields = {
        "columns": [0, 4, 5],
        "scale": [0.1, 1, 1],
        "shift": [-9.5, 0, 0],
        "splitter": (dense(3, 10),),
        "steps": (step, step),
        "relaxation": 1.3,
        "final": dense(3, 1),
    }
    return TabNet(**fields | changes)


def test_a_stored_tabnet_is_plain_data_and_predicts_the_same():
    sample = planted(60)
    member = Member(name="TabNet", intercept=[0.0], network=tabnet())
    model = built(sample).model.model_copy(update={"members": (member,)})
    stored = RiskModel.model_validate_json(model.model_dump_json())
    assert stored.portable
    np.testing.assert_array_equal(stored.risk(sample.values), model.risk(sample.values))
    assert stored.used_predictors == ("waist", "noise", "change")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"columns": [0, 1]}, "inputs are misshapen"),
        ({"columns": [0, 1, -1]}, "inputs are misshapen"),
        ({"final": {"weight": [[1.0]], "bias": [0.0]}}, "layers do not fit"),
        ({"final": {"weight": [[np.nan]] * 3, "bias": [0.0]}}, "a layer is not finite"),
    ],
)
def test_a_damaged_tabnet_is_refused(changes, message):
    with pytest.raises(ValidationError, match=message):
        tabnet(**changes)
