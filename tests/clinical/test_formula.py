from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm

from riskglass.clinical.formula import Column, Truth, at_least, exp, log, mean_of_present
from riskglass.core.transforms import Graph, compute_columns


def run(formula, rows):
    rows = np.array(rows, dtype=float)
    graph = Graph(rows.shape[1])
    place = formula(*(Column.at(graph, each) for each in range(rows.shape[1]))).place
    return compute_columns(rows, graph.steps)[:, place]


@given(st.floats(0.1, 50), st.floats(0.1, 50))
def test_recorded_arithmetic_equals_plain_arithmetic(a, b):
    def formula(a, b, log, exp):
        return (3 - a) * b / 7 + 2 / (a + b) - abs(a - b) ** 1.5 + log(a) * exp(-b) - -a

    recorded = run(lambda a, b: formula(a, b, log, exp), [[a, b]])
    assert recorded[0] == pytest.approx(formula(a, b, np.log, np.exp), abs=1e-9)


@pytest.mark.parametrize(
    ("rule", "plain"),
    [
        (lambda *t: at_least(3, *t), lambda *t: sum(t) >= 3),
        (lambda a, *t: a & at_least(2, *t), lambda a, *t: a and sum(t) >= 2),
        (lambda a, b, c, d, e: (a | ~b) & (c | d), lambda a, b, c, d, e: (a or not b) and (c or d)),
        (lambda a, b, c, d, e: a.choose(b, c), lambda a, b, c, d, e: b if a else c),
    ],
)
def test_an_answer_is_given_exactly_when_every_completion_agrees(rule, plain):
    rows = list(product((0, 1, np.nan), repeat=5))
    expected = []
    for row in rows:
        completions = product(*((0, 1) if np.isnan(cell) else (cell,) for cell in row))
        answers = {bool(plain(*completion)) for completion in completions}
        expected.append(answers.pop() if len(answers) == 1 else np.nan)
    np.testing.assert_array_equal(run(lambda *c: rule(*map(Truth.of, c)).number, rows), expected)


def test_a_single_precision_value_on_a_cut_off_is_on_it():
    rows = [[np.float32(5.6)], [5.6], [5.59], [5.61]]
    assert run(lambda x: (x >= 5.6).number, rows).tolist() == [1, 1, 0, 1]
    assert run(lambda x: (x > 5.6).number, rows).tolist() == [0, 0, 0, 1]
    assert run(lambda x: (x > 0).number, [[-1], [0], [1]]).tolist() == [0, 0, 1]


def test_a_mean_uses_the_readings_that_are_there():
    means = run(lambda *c: mean_of_present(c), [[120, 130], [np.nan, 130], [np.nan, np.nan]])
    np.testing.assert_array_equal(means, [125, 130, np.nan])


def test_the_normal_distribution_function_equals_scipys():
    z = np.array([-9, -1.5, 0, 0.3, 6, np.nan])
    np.testing.assert_allclose(run(lambda x: x.step("normal_cdf"), z[:, None]), norm.cdf(z))


def test_a_truth_refuses_pythons_own_logic():
    with pytest.raises(TypeError, match="use &"):
        bool(Column.at(Graph(1), 0) > 1)
