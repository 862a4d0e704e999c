import pytest
from hypothesis import given
from hypothesis import strategies as st

from riskglass.core.records import Estimate
from riskglass.core.wording import figures, with_interval


@given(st.floats(-1e7, 1e7).filter(lambda value: abs(value) > 1e-6))
def test_figures_read_back_to_four_significant_digits(value):
    read = float(figures(value).replace(",", "").replace("−", "-"))
    assert read == pytest.approx(value, rel=5.1e-4)


@pytest.mark.parametrize(
    ("limits", "shown"),
    [
        ((0.7, 0.69, 0.71), "0.70 (0.69 to 0.71)"),
        ((0.771, 0.768, 0.774), "0.771 (0.768 to 0.774)"),
        ((1.0002, 0.9999, 1.0005), "1.0002 (0.9999 to 1.0005)"),
        ((0.05, 0.001, 0.1), "0.050 (0.001 to 0.100)"),
        ((-0.05, -0.1, -0.001), "−0.050 (−0.100 to −0.001)"),
        ((0.05, -0.001, 0.1), "0.05 (0.00 to 0.10)"),
        ((0.0, 0.0, 0.0), "0.00 (0.00 to 0.00)"),
    ],
)
def test_an_interval_has_the_decimals_that_it_needs(limits, shown):
    estimate, low, high = limits
    assert with_interval(Estimate(estimate=estimate, low=low, high=high)) == shown
