from dataclasses import replace

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scipy import stats
from scipy.special import expit
from support.planted import Formula, category, normal
from support.samples import of_numbers

from riskglass.explain.overview import correlations, histogram, joint, outcome_bands

MODEL = Formula(lambda a, b: expit(np.nan_to_num(a) - 1), "a", "b")


@settings(max_examples=30)
@example(seed=0, patients=200, visits=3)
@given(st.integers(0, 999), st.integers(6, 400), st.integers(1, 4))
def test_no_cell_shown_has_under_five_patients(seed, patients, visits):
    values = normal(patients, 2, seed)
    values[0] = 50, np.nan
    sample = MODEL.sample(values, seed).take(np.repeat(np.arange(patients), visits))
    alone, both = histogram(sample, 0), joint(sample, 0, 1)
    bands = outcome_bands(sample, 0, MODEL.risk(sample.values))
    if patients >= 200:
        assert all([alone, both, bands])
    for found in filter(None, (alone, both)):
        assert np.nanmin(found.counts) >= 5 * visits
    if alone:
        assert alone.bins.edges[-1] < 50
    if bands:
        assert bands.counts.min() >= 5 * visits
        assert (bands.counts.sum(), bands.edges[-1] < 50) == (len(sample), True)


def test_counts_lines_and_correlations_match_other_libraries():
    a, b = (normal(900, 2) @ np.array([[1, 0.6], [0, 1]])).round(2).T
    sample = MODEL.sample(np.column_stack([a, b]))
    found = joint(sample, 0, 1)
    counts = np.histogram2d(a + 1e-6, b + 1e-6, [found.across.bins.edges, found.up.bins.edges])[0]
    np.testing.assert_array_equal(found.counts, np.where(counts < 5, np.nan, counts))
    line = stats.linregress(a, b)
    assert (found.slope, found.intercept, found.correlation) == pytest.approx(line[:3])
    expected = stats.spearmanr(np.column_stack([b, a, sample.response])).statistic
    np.testing.assert_allclose(correlations(sample, [1, 0], most=5).coefficients, expected)
    bands = outcome_bands(sample, 0, MODEL.risk(sample.values))
    top = a > bands.edges[-2]
    assert bands.observed[-1][0].estimate == pytest.approx(sample.response[top].mean())
    assert bands.predicted[-1, 0] == pytest.approx(expit(a[top] - 1).mean())


def test_unordered_categories_have_no_correlation():
    schema = Formula(None, category("a", "x", "y", "z"), category("b", "f", "m")).variables
    values = np.column_stack([np.arange(60) % 3, np.arange(60) % 2]).astype(float)
    sample = replace(MODEL.sample(values), schema=schema)
    assert correlations(sample, [0, 1], most=5).titles == ("b = m", "Outcome: ill")


def test_each_pair_is_ranked_among_the_rows_that_have_both():
    rng = np.random.default_rng(1)
    values = rng.normal(size=(200, 1)) + rng.normal(size=(200, 3))
    values = np.where(rng.random((200, 3)) < 0.3, np.nan, values.round(0))
    sample = of_numbers(values, rng.integers(2, size=200))
    expected = stats.spearmanr(np.c_[values, sample.response], nan_policy="omit").statistic
    np.testing.assert_allclose(correlations(sample, [0, 1, 2], most=5).coefficients, expected)
