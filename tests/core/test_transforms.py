import numpy as np
import pytest
from pydantic import ValidationError

from riskglass.core.transforms import Graph, Step, column_sources, compute_columns

NAN = np.nan


@pytest.mark.parametrize(
    ("operation", "constants", "expected"),
    [
        ("linear", (1, 2), [9, 1, NAN]),
        ("log", (), [np.log(4), NAN, NAN]),
        ("power", (0,), [1, 1, NAN]),
        ("less", (4,), [0, 1, NAN]),
        ("equal", (4,), [1, 0, NAN]),
        ("maximum", (2,), [4, 2, NAN]),
        ("where", (7, 8), [7, 8, NAN]),
        ("missing", (), [0, 0, 1]),
        ("fill", (5,), [4, 0, 5]),
    ],
)
def test_missing_stays_missing_until_it_is_filled(operation, constants, expected):
    step = Step(operation=operation, inputs=(0,), constants=constants)
    np.testing.assert_array_equal(compute_columns(np.c_[[4, 0, NAN]], [step])[:, 1], expected)


def test_a_step_is_added_once_and_knows_its_raw_variables():
    graph = Graph(3)
    ratio = graph.add("divide", (0, 2))
    assert graph.add("divide", (0, 2)) == ratio
    assert column_sources(3, [*graph.steps, Step(operation="log", inputs=(ratio,))])[-1] == {0, 2}


def test_malformed_steps_are_refused():
    with pytest.raises(ValidationError, match="wrong number of operands"):
        Step(operation="divide", inputs=(0,))
    with pytest.raises(ValueError, match="comes after it"):
        column_sources(1, [Step(operation="log", inputs=(1,))])
