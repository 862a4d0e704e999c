import math
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logit

from riskglass import InputError
from riskglass.model.published import published_model
from riskglass.spec.equation import EquationFile
from riskglass.spec.section import validated

SIZE = {"size": {"levels": ["small", "medium", "large"]}}


def model_of(terms, **settings):
    base = {"outcome": "ill", "link": "logit", "intercept": 0, "terms": terms}
    return published_model(validated(EquationFile, base | settings))[0]


def value_of(term, columns=None, **row):
    model = model_of({term: 1}, columns=columns or {})
    return model.score(np.array([[row[name] for name in model.variables.names]], float)).item()


def joined(inner):
    operators = st.sampled_from(["+", "-", "*", "<", "<=", ">", ">=", "==", "!="])
    return (
        st.builds("({} {} {})".format, inner, operators, inner)
        | st.builds("{}({}, {})".format, st.sampled_from(["min", "max"]), inner, inner)
        | st.builds("({} / (1 + abs({})))".format, inner, inner).map("min({}, 0)".format)
        | st.builds("(-{} ** 2)".format, inner)
    )


@given(
    term=st.recursive(st.sampled_from(["a", "b", "2", "0.5", "0"]), joined, max_leaves=6),
    a=st.integers(-3, 3),
    b=st.integers(-3, 3),
)
def test_a_term_has_the_value_that_python_gives_it(term, a, b):
    assert value_of(f"a + {term}", a=a, b=b) == pytest.approx(a + eval(term, {"a": a, "b": b}))


@pytest.mark.parametrize(
    ("term", "expected"),
    [
        ("log(x) + exp(x / 30) + sqrt(x)", math.log(30) + math.e + math.sqrt(30)),
        ("2 ** (x / 10)", 8),
        ("60 / x", 2),
        ("x / 10 <= 3", 1),
        ("20 < x <= 30", 1),
        ("20 < x < 30", 0),
        ("max(x - 40, 0, -1) ** 3", 0),
        ("x − log(2)", 30 - math.log(2)),
    ],
)
def test_functions_and_boundaries(term, expected):
    assert value_of(term, x=30) == pytest.approx(expected)


def test_names_and_levels_are_taken_as_written():
    assert (
        value_of("`BP (seated)` + µg + `class`", **{"BP (seated)": 1, "\xb5g": 2, "class": 4}) == 7
    )
    assert value_of("grade == 3", {"grade": {"levels": [1, 2, 3]}}, grade=2) == 1


@pytest.mark.parametrize(
    ("term", "cause"),
    [
        ("__import__('os').getcwd()", "is not understood"),
        ("age.real", "is not understood"),
        ("age[0]", "is not understood"),
        ("age if age else 1", "is not understood"),
        ("age # + 1", "'#' is not understood"),
        ("ln(age)", "no function 'ln'"),
        ("log(age, 10)", "takes one value"),
        ("age ^ 2", "write a power with"),
        ("age +", "not arithmetic"),
        ("total chol", "backticks"),
        ("age = 3", "not arithmetic"),
        ("3 * 4", "names no column"),
        ("age / 0", "not a finite number"),
        ("age * 9 ** 9 ** 9", "not a finite number"),
        ("age * 1e200 * 1e200", "not a finite number"),
        ("size", "is a category"),
        ("size > 'small'", "== or != only"),
        ("size == 'Huge'", "not a level of 'size'"),
        ("sex == 'male'", "levels of 'sex' are not listed"),
        ("ill * 2", "is the outcome"),
        ("SIZE * 2", "Use one spelling"),
    ],
)
def test_a_faulty_term_is_named(term, cause):
    with pytest.raises(InputError, match=f"{re.escape(term)}.*{cause}"):
        model_of({"size == 'large'": 1, term: 1}, columns=SIZE)


@pytest.mark.parametrize(
    ("terms", "settings", "cause"),
    [
        ({"age": "0.3"}, {}, r"terms\.age"),
        ({"age": True}, {}, r"terms\.age"),
        ({"age": math.nan}, {}, r"terms\.age"),
        ({}, {}, "terms"),
        ({"age": 1}, {"columns": {"agee": {}}}, "'agee', which no term uses"),
        ({"age": 1}, {"columns": {"age": {"assume": "old"}}}, r"columns\.age\.assume"),
        ({"age": 1}, {"columns": {"ill": {"levels": ["a", "b"]}}}, "event = one of them"),
    ],
)
def test_a_faulty_setting_is_named(terms, settings, cause):
    with pytest.raises(InputError, match=cause):
        model_of(terms, **settings)


def test_only_an_assumed_value_may_be_missing():
    columns = {"size": SIZE["size"] | {"assume": "large"}}
    model = model_of({"size == 'large'": 2, "log(x) * 0": 1}, columns=columns)
    values = np.array([[np.nan, 1], [0, 1], [0, np.nan], [0, 0]])
    np.testing.assert_allclose(logit(model.risk(values)[:, 0]), [2, 0, np.nan, np.nan])
    assert model.gives_risk(values).tolist() == [True, True, False, False]
