import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from riskglass.evaluation.small_cells import RARE_LEVELS, grouped, masked


@given(st.lists(st.integers(0, 12) | st.integers(0, 300), min_size=2, max_size=6))
def test_no_small_cell_follows_from_the_total_and_the_other_cells(cells):
    counts = masked(np.array(cells), np.array(cells))
    for place, (cell, count) in enumerate(zip(cells, counts, strict=True)):
        assert count.low <= cell <= count.high
        others = counts[:place] + counts[place + 1 :]
        least = max(count.low, sum(cells) - sum(other.high for other in others))
        most = min(count.high, sum(cells) - sum(other.low for other in others))
        assert least < most or not 0 < cell < 5
    assert all(count.exact for count in counts) == all(not 0 < cell < 5 for cell in cells)


def test_many_rows_of_few_patients_are_a_small_cell():
    assert [each.text for each in masked(np.array([12, 88]), np.array([2, 40]))] == [
        "1–20",
        "80–99",
    ]


def test_names_of_rare_levels_are_not_shown():
    coded = np.array([1.0] * 6 + [0, 2, np.nan])
    group, names = grouped(coded, ["Tuvalu", "Korea", "Nauru"], np.arange(9), smallest=5)
    assert names == ["Korea", RARE_LEVELS]
    assert group.tolist() == [0] * 6 + [1, 1, 2]
