import numpy as np
import pytest
from support.oracles import oracle, oracle_input

from riskglass.stats import factors


@pytest.mark.parametrize("name", ["biopsy", "pima"])
def test_everything_matches_r(shared, name):
    expected = oracle(shared, "factor_analysis")[name]
    names = np.array(expected["variables"])
    columns = oracle_input(shared, name)[names].to_numpy(float)
    found, pca = factors.factor_analysis(columns, factors=2), factors.principal_components(columns)
    sphericity = factors.bartlett(columns)
    for ours, theirs in [
        (found.uniquenesses, expected["uniquenesses"]),
        (found.unrotated, expected["loadings_unrotated"]),
        (found.loadings, expected["loadings_varimax"]),
        (
            [found.fit.chi_squared, found.fit.df, found.fit.p],
            [expected[k] for k in ("chisq", "df", "p")],
        ),
        (factors.kmo(columns), expected["kmo"]),
        ([sphericity.chi_squared, sphericity.df], list(expected["bartlett"].values())),
        (pca.eigenvalues, expected["pca_eigenvalues"]),
        (np.abs(pca.vectors[:, :2].T @ expected["pca_first_two_vectors"]), np.eye(2)),
    ]:
        np.testing.assert_allclose(ours, theirs, atol=1e-3, rtol=0)
    assert names[found.heywood].tolist() == expected["at_lower_bound"]


def test_impossible_requests_are_refused():
    columns = np.random.default_rng(0).normal(size=(50, 4))
    with pytest.raises(ValueError, match="4 columns can determine at most 1 factors"):
        factors.factor_analysis(columns, factors=2)
    with pytest.raises(ValueError, match="determined by the others"):
        factors.kmo(np.c_[columns, columns.sum(axis=1)])
    with pytest.raises(ValueError, match="must be complete and must vary"):
        factors.bartlett(np.c_[columns, np.ones(50)])
