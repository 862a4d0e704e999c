import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from support.planted import category

from riskglass.core.schema import Variable
from riskglass.explain.grid import grid_of, weighted_quantiles


@given(st.integers(0, 999), st.integers(1, 200), st.integers(1, 6), st.integers(0, 3))
def test_five_patients_lie_at_or_beyond_each_end_of_a_grid(seed, patients, visits, decimals):
    rng = np.random.default_rng(seed)
    patient = np.repeat(np.arange(patients), visits)
    column = (rng.lognormal(1, 1, patients)[patient] + rng.random(len(patient))).round(decimals)
    column[rng.random(len(column)) < 0.1] = np.nan
    grid = grid_of(Variable(name="x", kind="numeric", decimals=decimals), column, patient)
    assert (np.diff(grid) > 0).all()
    assert np.array_equal(grid, grid.round(decimals))
    if len(grid):
        assert len(set(patient[column <= grid[0]])) >= 5
        assert len(set(patient[column >= grid[-1]])) >= 5
    assert len(grid) > 1 or patients < 30


def test_a_level_of_few_patients_is_not_shown_however_many_rows_they_have():
    column = np.repeat([0.0, 1.0, 2.0], 20)
    patient = np.r_[np.arange(20), np.full(20, 20), np.arange(21, 41)]
    assert grid_of(category("x", "a", "b", "c"), column, patient).tolist() == [0, 2]


def test_weighted_quantiles_are_those_of_the_repeated_values():
    column, counts, shares = (
        np.array([3, np.nan, 1, 7, 5]),
        np.array([2, 9, 1, 4, 3]),
        [0.1, 0.5, 1],
    )
    repeated = np.nanquantile(np.repeat(column, counts), shares, method="inverted_cdf")
    assert weighted_quantiles(column, counts / 19, shares).tolist() == repeated.tolist()
