import numpy as np
import pytest
from support.oracles import oracle, oracle_input

from riskglass.stats.logistic import backward_wald, fit_logistic
from riskglass.stats.optimism import plain_measures

NAMES = ["npreg", "glu", "bp", "skin", "bmi", "ped", "age"]


def assert_matches(fit, expected):
    terms = expected["coefficients"]
    assert fit.coefficients[:, 0] == pytest.approx([t["estimate"] for t in terms], abs=1e-6)
    assert fit.standard_errors[:, 0] == pytest.approx([t["se"] for t in terms], abs=1e-6)
    for column, term in enumerate(terms[1:]):
        test = fit.wald([column])
        assert [test.chi_squared, test.p] == pytest.approx(
            [term["wald_chisq"], term["p"]], rel=1e-6, abs=1e-6
        )
    assert 2 * (len(terms) - fit.log_likelihood) == pytest.approx(expected["aic"], abs=1e-6)
    assert -2 * fit.log_likelihood == pytest.approx(expected["deviance"], abs=1e-6)
    assert -2 * fit.null_log_likelihood == pytest.approx(expected["null_deviance"], abs=1e-6)


@pytest.mark.parametrize("part", ["all_rows", "train_rows"])
def test_fit_and_backward_selection_match_r(shared, part):
    data, expected = oracle_input(shared, "pima"), oracle(shared, "logistic")[part]
    data = data if part == "all_rows" else data[data.part == "train"]
    columns, outcome = data[NAMES].to_numpy(), data.y.to_numpy()
    assert_matches(fit_logistic(columns, outcome), expected["full"])
    chosen, steps = backward_wald(columns, outcome, [[c] for c in range(7)]), expected["backward"]
    assert [NAMES[group] for group in chosen.kept] == steps["kept"] == steps["fastbw_kept"]
    assert [(NAMES[group], p) for group, p in chosen.removed] == [
        (step["removed"], pytest.approx(step["p"], abs=1e-6)) for step in steps["steps"]
    ]
    assert_matches(chosen.fit, steps["final"])


def test_joint_wald_test_and_model_statistics_match_rms(shared):
    data, expected = oracle_input(shared, "pima"), oracle(shared, "logistic")["all_rows"]
    outcome = data.y.to_numpy()
    columns = np.c_[data.glu, data.bmi, data.age.between(30, 44), data.age >= 45]
    test, wanted = fit_logistic(columns, outcome).wald([2, 3]), expected["factor_wald"]
    assert [test.chi_squared, test.df, test.p] == pytest.approx(list(wanted.values()), abs=1e-6)
    fit = fit_logistic(data[NAMES].to_numpy(), outcome)
    found, wanted = plain_measures(outcome, fit.risk(data[NAMES].to_numpy())), expected["lrm_stats"]
    ratio = 2 * (fit.log_likelihood - fit.null_log_likelihood)
    assert [ratio, found["brier"]] == pytest.approx(
        [wanted["Model L.R."], wanted["Brier"]], abs=1e-6
    )
    # rms rounds risks before it ranks them.
    assert found["auroc"] == pytest.approx(wanted["C"], abs=1e-4)


@pytest.fixture
def data():
    generator = np.random.default_rng(0)
    columns = generator.normal(size=(200, 3))
    return columns, (columns[:, 0] + generator.logistic(size=200) > 0).astype(int)


def test_weights_count_rows(data):
    columns, outcome = data
    weight = np.arange(200) % 3
    weighted = fit_logistic(columns, outcome, weight=weight * 1.0)
    copied = fit_logistic(columns.repeat(weight, axis=0), outcome.repeat(weight))
    assert weighted.coefficients == pytest.approx(copied.coefficients)
    assert weighted.covariance == pytest.approx(copied.covariance)


def test_copies_of_a_patient_do_not_narrow_robust_errors(data):
    columns, outcome = data
    once = fit_logistic(columns, outcome, patient=np.arange(200))
    often = fit_logistic(columns.repeat(4, axis=0), outcome.repeat(4), patient=np.arange(800) // 4)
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
    assert fit.risk(more) == pytest.approx(fit_logistic(*data).risk(columns))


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
    assert chosen.fit.risk(columns[:, chosen.columns]) == pytest.approx(outcome.mean())
