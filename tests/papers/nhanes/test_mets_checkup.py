import pandas as pd

from riskglass.papers.nhanes.mets_checkup import alcohol


def test_drinking_habits_follow_cdcs_codes():
    habits = {
        (2, None, None): "never",
        (1, 0, None): "former",
        (None, 3, 2): "occasional",
        (None, 4, 2): "weekly",
        (None, 1, 1): "weekly",
        (1, 20, 3): "occasional",
        (None, 999, None): "unknown",
        (None, None, None): "unknown",
    }
    codes = pd.DataFrame(list(habits), columns=["ALQ110", "ALQ120Q", "ALQ120U"], dtype=float)
    assert alcohol(codes).fillna("unknown").tolist() == list(habits.values())
