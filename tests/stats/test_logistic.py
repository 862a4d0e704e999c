import numpy as np
import pytest
from support.oracles import PREDICTORS, from_r, reference_patients

from riskglass.stats.logistic import backward_wald, fit_logistic
from riskglass.stats.uncertainty import Clusters


def assert_matches(fit, expected):
    assert fit.coefficients[:, 0] == pytest.approx(expected["coefficients"], abs=1e-6)
    assert fit.standard_errors[:, 0] == pytest.approx(expected["errors"], abs=1e-6)
    p = [fit.wald([column]).p for column in range(len(expected["terms"]))]
    assert p == pytest.approx(expected["p"][1:], rel=1e-5)
    assert -2 * fit.log_likelihood == pytest.approx(expected["deviance"], abs=1e-6)
    assert -2 * fit.null_log_likelihood == pytest.approx(expected["null_deviance"], abs=1e-6)


def test_fit_and_backward_selection_match_r():
    data, expected = reference_patients(), from_r("logistic")
    columns, outcome = data[PREDICTORS].to_numpy(), data.y.to_numpy()
    assert_matches(fit_logistic(columns, outcome), expected["full"])
    chosen = backward_wald(columns, outcome, [[column] for column in range(5)])
    assert [PREDICTORS[group] for group in chosen.kept] == expected["backward"]["terms"]
    assert [(PREDICTORS[group], p) for group, p in chosen.removed] == [
        (name, pytest.approx(p, abs=1e-6)) for name, p in expected["removed"].items()
    ]
    assert_matches(chosen.fit, expected["backward"])


def test_joint_wald_test_and_clustered_errors_match_r():
    data, expected = reference_patients(), from_r("logistic")
    outcome = data.y.to_numpy()
    test = fit_logistic(np.c_[data.age, data.ward == "b", data.ward == "c"], outcome).wald([1, 2])
    assert [test.chi_squared, test.df, test.p] == pytest.approx(expected["wards"], abs=1e-6)
    fit = fit_logistic(data[PREDICTORS].to_numpy(), outcome, Clusters.of(data.cluster))
    assert fit.standard_errors[:, 0] == pytest.approx(expected["clustered_errors"], rel=1e-6)


@pytest.fixture
def data():
    generator = np.random.default_rng(0)
    columns = generator.normal(size=(200, 3))
    return columns, (columns[:, 0] + generator.logistic(size=200) > 0).astype(int)


def test_copies_of_a_patient_do_not_narrow_robust_errors(data):
    columns, outcome = data
    once, often = (
        fit_logistic(columns[rows], outcome[rows], Clusters.of(rows))
        for rows in (np.arange(200).repeat(2), np.arange(200).repeat(8))
    )
    assert often.standard_errors == pytest.approx(once.standard_errors)
    assert once.standard_errors == pytest.approx(fit_logistic(*data).standard_errors, rel=0.2)


def test_multinomial_fit_gives_the_odds_ratios_of_a_table():
    counts = np.array([[30, 20, 10], [10, 25, 40]])
    exposed, outcome = (axis.ravel().repeat(counts.ravel()) for axis in np.indices(counts.shape))
    fit = fit_logistic(exposed[:, None] * 1.0, outcome)
    assert np.exp(fit.coefficients[1]) == pytest.approx([3.75, 12])
    woolf = np.sqrt((1 / counts[:, 1:] + 1 / counts[:, :1]).sum(axis=0))
    assert fit.standard_errors[1] == pytest.approx(woolf)
    assert fit.wald([0]).df == 2


def test_constant_and_repeated_columns_are_set_aside_whatever_the_scale(data):
    columns, outcome = data
    more = np.c_[columns * 1e9 + 1e12, np.full(200, 0.1), columns[:, 0] - columns[:, 1]]
    fit = fit_logistic(more, outcome)
    assert fit.aliased.tolist() == [False, False, False, True, True]
    assert fit.class_risks(more) == pytest.approx(fit_logistic(*data).class_risks(columns))


@pytest.mark.parametrize("share", [1.0, 0.1])
def test_separation_is_reported_and_selection_keeps_its_cause(data, share):
    columns, outcome = data
    columns[:, 2] = outcome * (np.arange(200) < 400 * share)
    assert not fit_logistic(columns, outcome).converged
    assert 2 in backward_wald(columns, outcome, [[0], [1], [2]]).kept


def test_selection_may_keep_nothing(data):
    columns, outcome = data
    chosen = backward_wald(columns, outcome, [[1, 2]], alpha=1e-6)
    assert chosen.kept == ()
    assert chosen.fit.class_risks(columns[:, chosen.columns])[:, 1] == pytest.approx(outcome.mean())
