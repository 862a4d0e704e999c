import math

import pytest
from support.oracles import bounds, from_r

from riskglass.stats.proportions import clopper_pearson, wilson
from riskglass.stats.uncertainty import holm


@pytest.mark.parametrize("interval", [wilson, clopper_pearson])
def test_intervals_match_r(interval):
    for case in from_r("proportions")["intervals"]:
        found = interval(case["hits"] / case["size"], case["size"])
        assert bounds(found) == pytest.approx(case[interval.__name__], abs=1e-9)


def test_holms_p_values_match_r_and_count_a_test_without_an_answer():
    expected = from_r("proportions")
    assert holm(expected["p"]) == pytest.approx(expected["holm"])
    assert holm([0.4, math.nan, 0.01]) == pytest.approx([0.8, math.nan, 0.03], nan_ok=True)
    assert holm([]) == []
