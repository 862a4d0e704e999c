import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from riskglass.read.numbers import decimals_of, number_text, parse_number
from riskglass.read.tables import read_table

NAN = math.nan


@pytest.mark.parametrize(
    ("text", "point", "comma"),
    [
        ("12", 12, 12),
        ("+1.5", 1.5, NAN),
        ("−0,25", NAN, -0.25),
        (",5", NAN, 0.5),
        ("0,123", NAN, 0.123),
        ("1,234", 1234, 1.234),
        ("1.234,5", NAN, 1234.5),
        ("1,234,567", 1234567, NAN),
        ("1,23,456", 123456, NAN),
        ("1\u202f234,5", NAN, 1234.5),
        ("1'234.5", 1234.5, NAN),
        ("1,5E-03", NAN, 0.0015),
        ("\uff11\uff12", 12, 12),
        ("120 mmHg", 120, 120),
        ("45%", 45, 45),
    ],
)
def test_a_number_under_each_decimal_mark(text, point, comma):
    number = parse_number(text)
    np.testing.assert_equal((number.with_point, number.with_comma), (point, comma))


@pytest.mark.parametrize(
    "text", ["", "120/80", "1-2", "3a", "12O", "1..2", "1,2,3", "1 2", "1e999", "1_0", "01.02.2024"]
)
def test_what_is_not_a_number(text):
    assert parse_number(text) is None


@given(
    hundredths=st.integers(-(10**11), 10**11),
    style=st.sampled_from([(".", ""), (".", ","), (".", "'"), (",", ""), (",", "."), (",", " ")]),
    bound=st.sampled_from(["", "<", "> ", "≤", ">="]),
    unit=st.sampled_from(["", " kg", "mg/dL", " %"]),
)
def test_any_style_of_writing_gives_the_same_number(hundredths, style, bound, unit):
    mark, thousands = style
    digits = f"{hundredths / 100:,.2f}".translate({ord("."): mark, ord(","): thousands})
    number = parse_number(bound + digits + unit)
    assert (number.with_point if mark == "." else number.with_comma) == hundredths / 100
    assert math.isnan(number.with_comma if mark == "." else number.with_point)
    assert (bool(number.bound), number.unit) == (bool(bound), unit.strip())


@given(st.text("0123456789.,-+eE <>'%²x", max_size=12))
def test_the_parser_agrees_with_float_and_never_fails(text):
    number = parse_number(text.strip())
    try:
        expected = float(text)
    except ValueError:
        return
    if number:
        assert number.with_point == expected


@given(st.lists(st.floats(-1e15, 1e15), min_size=1, max_size=8))
def test_stored_numbers_keep_every_digit(values):
    assert read_table(pd.DataFrame({"x": values})).frame["x"].tolist() == values
    assert [float(number_text(value)) for value in values] == values


@pytest.mark.parametrize(
    ("values", "decimals"),
    [([120, 80], 0), ([0.627, 0.35], 3), ([103.25, 99], 2), ([310 / 3, 120], 1), ([NAN], 0)],
)
def test_decimals_are_those_recorded(values, decimals):
    assert decimals_of(np.array(values, dtype=float)) == decimals
