import pytest
from hypothesis import given
from hypothesis import strategies as st

from riskglass.core.wording import figures


@given(st.floats(-1e7, 1e7).filter(lambda value: abs(value) > 1e-6))
def test_figures_read_back_to_four_significant_digits(value):
    read = float(figures(value).replace(",", "").replace("−", "-"))
    assert read == pytest.approx(value, rel=5.1e-4)
