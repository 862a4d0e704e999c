import numpy as np
import pytest
from support.oracles import from_r, reference_patients
from support.samples import of_numbers

from riskglass.analyses import factor_analysis as factors
from riskglass.spec.procedure import Steps
from riskglass.training.design import learn_design


@pytest.mark.parametrize("name", ["ordinary", "heywood"])
def test_everything_matches_r(name):
    expected = from_r("factors")[name]
    names = np.array(expected["columns"])
    columns = reference_patients()[names].to_numpy(float)
    found = factors.factor_analysis(columns, factors=2)
    sphericity = factors.bartlett(columns)
    for ours, theirs in [
        (found.uniquenesses, expected["uniquenesses"]),
        (found.unrotated, expected["unrotated"]),
        (found.loadings, expected["loadings"]),
        ([found.fit.chi_squared, found.fit.df, found.fit.p], expected["fit"]),
        (factors.kmo(columns), expected["kmo"]),
        ([sphericity.chi_squared, sphericity.df], expected["bartlett"]),
    ]:
        np.testing.assert_allclose(ours, theirs, atol=1e-3, rtol=0)
    assert found.heywood.tolist() == [each < 0.0051 for each in expected["uniquenesses"]]
    assert found.heywood.any() == (name == "heywood")


def test_the_procedures_components_match_r():
    expected = from_r("factors")["ordinary"]
    columns = reference_patients()[expected["columns"]].to_numpy(float)
    count = columns.shape[1]
    sample = of_numbers(columns, np.arange(len(columns)) % 2)
    (basis,) = learn_design(sample, Steps(components=count)).bases
    assert basis.shares * count == pytest.approx(expected["eigenvalues"], abs=1e-3)
    vectors = basis.weights[:, :2] * columns.std(axis=0)[:, None]
    agreement = np.abs(vectors.T @ expected["components"])
    assert agreement == pytest.approx(np.eye(2), abs=1e-3)


def test_impossible_requests_are_refused():
    columns = np.random.default_rng(0).normal(size=(50, 4))
    with pytest.raises(ValueError, match="4 columns can determine at most 1 factors"):
        factors.factor_analysis(columns, factors=2)
    with pytest.raises(ValueError, match="determined by the others"):
        factors.kmo(np.c_[columns, columns.sum(axis=1)])
    with pytest.raises(ValueError, match="must be complete and must vary"):
        factors.bartlett(np.c_[columns, np.ones(50)])
