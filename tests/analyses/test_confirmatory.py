import numpy as np
import pytest
from support.oracles import from_r, reference_patients

from riskglass.analyses.factor_analysis import confirm, factor_analysis

LOADINGS = np.array([[0.8, 0], [0.7, 0], [-0.5, 0], [0, 0.9], [0, 0.6], [0, 0.4]])
BETWEEN = np.array([[1, -0.3], [-0.3, 1]])
TRUE = [[0, 1, 2], [3, 4, 5]]


def drawn(rows, *, seed=0, exactly=False):
    implied = LOADINGS @ BETWEEN @ LOADINGS.T
    np.fill_diagonal(implied, 1)
    noise = np.random.default_rng(seed).normal(size=(rows, 6))
    noise = np.linalg.qr(noise - noise.mean(axis=0))[0] if exactly else noise
    return noise @ np.linalg.cholesky(implied).T * [1, 10, 100, 1, 1, 1]


def test_a_known_structure_is_recovered():
    found = confirm(drawn(500, exactly=True), TRUE)
    assert found.loadings == pytest.approx(LOADINGS, abs=1e-4)
    assert found.correlations == pytest.approx(BETWEEN, abs=1e-4)
    assert (found.fit.df, found.cfi, found.rmsea) == (8, 1, 0)
    assert not found.heywood.any()


def test_loadings_and_fit_match_lavaan():
    columns = reference_patients().filter(regex=r"^q\d").to_numpy()
    found, expected = confirm(columns, [range(4), range(4, 7)]), from_r("factors")["confirmed"]
    np.testing.assert_allclose(found.loadings, expected["loadings"], atol=1e-4)
    assert found.correlations[0, 1] == pytest.approx(expected["correlation"], abs=1e-4)
    fit = [found.fit.chi_squared, found.fit.df, found.cfi, found.rmsea, found.srmr]
    assert fit == pytest.approx(expected["fit"], abs=1e-4)


def test_one_factor_is_the_exploratory_solution():
    columns = drawn(400)
    ours, explored = confirm(columns, [range(6)]), factor_analysis(columns, factors=1)
    assert abs(ours.loadings) == pytest.approx(abs(explored.loadings), abs=1e-3)
    bartlett_rows = 399 - 17 / 6 - 2 / 3
    assert ours.fit.chi_squared / 400 == pytest.approx(explored.fit.chi_squared / bartlett_rows)


def test_a_wrong_structure_is_rejected():
    found = confirm(drawn(500), [[0, 1, 3], [2, 4, 5]])
    assert found.fit.p < 1e-6
    assert found.cfi < 0.9
    assert min(found.rmsea, found.srmr) > 0.08


@pytest.mark.slow
def test_under_the_true_structure_chi_squared_averages_its_degrees_of_freedom():
    found = [confirm(drawn(500, seed=seed), TRUE).fit.chi_squared for seed in range(60)]
    assert np.mean(found) == pytest.approx(8, abs=1.5)


@pytest.mark.parametrize("members", [[[0, 1]], [[0, 1, 2], [1, 2, 3, 4, 5]]])
def test_a_structure_that_the_data_cannot_determine_is_refused(members):
    with pytest.raises(ValueError, match="two columns of its own"):
        confirm(drawn(100)[:, : members[-1][-1] + 1], members)
