from collections import defaultdict
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from riskglass.evaluation.small_cells import RARE_LEVELS, grouped, masked, masked_table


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


def splits(rows, groups):
    heads = product(range(rows + 1), repeat=groups - 1)
    return [(*head, rows - sum(head)) for head in heads if sum(head) <= rows]


def published(table):
    """For a reader who even knows the order in which groups are asked to cover."""
    rare = np.where(table.sum(axis=0) < 5, table.sum(axis=0), 0)
    return tuple((each.low, each.high) for row in table for each in masked(row, row, rare=rare))


@pytest.mark.parametrize(
    ("sizes", "groups"),
    [
        ((40,), 3),
        ((19, 14), 2),
        pytest.param((33,), 4, marks=pytest.mark.slow),
        pytest.param((21, 13), 3, marks=pytest.mark.slow),
        pytest.param((16, 12, 9), 2, marks=pytest.mark.slow),
    ],
)
def test_a_reader_who_knows_the_rule_and_tries_every_table_finds_no_small_count(sizes, groups):
    alike = defaultdict(list)
    for columns in product(*(splits(size, groups) for size in sizes)):
        table = np.array(columns)
        alike[published(table)].append([*table.ravel(), *table.sum(axis=0)])
    for shown, tables in alike.items():
        cells = np.array(tables)
        low, high = np.array(shown).T
        assert ((low <= cells[:, : len(low)]) & (cells[:, : len(low)] <= high)).all()
        certain = cells[0, np.ptp(cells, axis=0) == 0]
        assert not ((certain > 0) & (certain < 5)).any(), (shown, tables)


def test_one_group_covers_for_the_small_cells_of_every_column():
    outcome, group = np.divmod(np.arange(6).repeat([49, 130, 2, 67, 49, 1]), 3)
    table = masked_table(group, outcome, np.arange(len(group)), shape=(3, 2), smallest=5)
    assert [[count.text for count in column] for column in table] == [
        ["49", "128–132", "<5"],
        ["67", "46–50", "<5"],
    ]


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
