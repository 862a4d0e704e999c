import pytest
from support.oracles import bounds, oracle

from riskglass.stats.proportions import clopper_pearson, wilson


@pytest.mark.parametrize("interval", [wilson, clopper_pearson])
def test_intervals_match_r(shared, interval):
    for case in oracle(shared, "proportion_intervals")["cases"]:
        found = interval(case["x"] / case["n"], case["n"])
        assert bounds(found) == pytest.approx(case[interval.__name__], abs=1e-9)
