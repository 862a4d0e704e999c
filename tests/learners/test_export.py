import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from riskglass.learners.export import _last_double_rounding_below


@given(st.floats(-1e30, 1e30) | st.floats(-1e3, 1e3, width=32))
def test_a_folded_threshold_is_the_last_double_that_single_precision_sends_left(threshold):
    (folded,) = _last_double_rounding_below(np.array([threshold]))
    assert float(np.float32(folded)) <= threshold
    assert float(np.float32(np.nextafter(folded, np.inf))) > threshold
