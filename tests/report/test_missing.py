import numpy as np
import pandas as pd
import pytest
from support.planted import quick_fit

from riskglass.report.missing import amounts, missing_blocks


@pytest.fixture(scope="module")
def results():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(200, 3)).round(2), columns=["often", "seldom", "full"])
    frame["ill"] = ["no", "yes"] * 100
    frame.loc[[*range(0, 20, 2), *range(1, 80, 2)], "often"] = np.nan
    frame.loc[[100, 102], "seldom"] = np.nan
    return quick_fit(frame, "ill").evaluation


def test_the_table_and_figure_count_gaps_by_outcome_and_hide_small_cells(results):
    *_, table, figure = missing_blocks(results)
    often, seldom = (list(row.texts) for row in table.rows)
    assert often == ["often", "50 (25%)", "10 (10%)", "40 (40%)"]
    assert seldom == ["seldom", "<5", "<5", "<5"]
    np.testing.assert_array_equal(figure.table.iloc[:, 1:], [[0.25, 0.1, 0.4], [np.nan] * 3])


def test_the_text_for_a_paper_gives_the_amounts(results):
    assert list(amounts(results))[1:] == [
        "Of 200 rows, values were missing for often in 50 (25%) and seldom in <5.",
        "The other predictor had no missing value.",
    ]
