import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from support.oracles import from_r, reference_patients

from riskglass.stats import differences
from riskglass.stats.differences import moments


def assert_matches(found, expected):
    assert found.statistic == pytest.approx(expected["statistic"], abs=1e-6)
    assert found.p == pytest.approx(expected["p"], rel=1e-6)
    assert found.df == pytest.approx(expected["df"], abs=1e-6)


@pytest.mark.parametrize("name", ["age", "glucose", "visits"])
def test_two_groups_and_four_match_r(name):
    data, expected = reference_patients(), from_r("differences")["numbers"][name]
    groups = [data[name][data.y == level].to_numpy(float) for level in (1, 0)]
    both = [moments(group) for group in groups]
    assert both[0][:2] == pytest.approx([expected["means"][0], expected["sds"][0]])
    assert_matches(differences.mean_test(groups), expected["welch"])
    assert_matches(differences.rank_test(groups), expected["mann_whitney"])
    assert_matches(differences.shapiro(groups[0]), expected["shapiro"])
    assert differences.mean_difference(*both) == pytest.approx(expected["standardised"])
    stages = [group.to_numpy() for _, group in data.groupby("stage")[name]]
    assert_matches(differences.mean_test(stages), expected["anova"])
    assert_matches(differences.rank_test(stages), expected["kruskal_wallis"])


@pytest.mark.parametrize("name", ["y", "ward", "stage"])
def test_tables_match_r(name):
    expected = from_r("differences")["counts"][name]
    table = np.array(expected["table"])
    assert_matches(differences.chi_squared(table), expected["chi_squared"])
    assert differences.fisher(table).p == pytest.approx(expected["fisher"], rel=1e-6)


@given(st.lists(st.integers(0, 40), min_size=4, max_size=4))
def test_fisher_agrees_with_scipy_on_two_by_two(cells):
    table = np.reshape(cells, (2, 2))
    assert differences.fisher(table).p == pytest.approx(stats.fisher_exact(table).pvalue)


def test_simulated_fisher_is_named_and_close_to_the_exact(monkeypatch):
    table = np.array([[5, 2, 1], [2, 6, 3], [1, 2, 5]])
    exact = differences.fisher(table)
    monkeypatch.setattr(differences, "MOST_TABLES", 5)
    simulated = differences.fisher(table)
    assert (exact.name, simulated.name) == ("Fisher's exact test", "Fisher's test, simulated")
    assert simulated.p == pytest.approx(exact.p, abs=0.007)


def test_sparse_tables_get_fishers_test():
    assert differences.count_test(np.array([[0, 6], [90, 80]])).name == "Fisher's exact test"
    assert differences.count_test(np.array([[9, 6, 0], [90, 80, 0]])).name == "Chi-squared test"
    assert differences.count_test(np.array([[0, 6], [0, 80]])) is None


def test_standardised_difference_of_two_shares_is_the_usual_one():
    found = differences.share_difference(np.array([0.8, 0.2]), np.array([0.5, 0.5]))
    assert found == pytest.approx(-0.3 / np.sqrt((0.16 + 0.25) / 2))
