import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from scipy.special import expit
from support.oracles import cohort_of, oracle
from support.samples import built, of_numbers, planted

from riskglass.evaluation.odds_ratios import odds_ratios
from riskglass.model.equation import equation_of
from riskglass.stats.rubin import pool
from riskglass.training.imputation import Imputations, imputed_tables


def test_rubins_rules_match_mice(shared):
    r = oracle(shared, "imputation")["rubin"]
    pooled = pool(
        np.c_[r["estimates"]],
        np.reshape(r["variances"], (-1, 1, 1)),
        complete_df=r["n"] - r["parameters"],
    )
    found = pooled.estimates[0], pooled.variances[0], pooled.df(0), pooled.missing_information(0)
    assert found == pytest.approx([r["pooled"], r["total_variance"], r["df"], r["fmi"]], abs=1e-9)


def test_the_pooled_odds_ratios_match_mice(shared):
    frame = pd.read_csv(shared / "data" / "followup" / "pbc_train.csv")
    expected = oracle(shared, "imputation")["pbc_train_died_m200_pmm"][1:]
    cohort = cohort_of(frame[[each["term"] for each in expected]], (frame.status == "death") * 1)
    for term, r in zip(odds_ratios(cohort, "multiple").terms, expected, strict=True):
        step, ratio = float(term.contrast.split()[1]), term.odds_ratio
        error = math.log(ratio.high / ratio.low) / (2 * 1.97)
        found = math.log(ratio.estimate) / step, error / step
        assert found == pytest.approx([r["estimate"], r["std.error"]], abs=r["std.error"] / 4)


def test_the_joint_test_keeps_its_size_when_imputations_disagree():
    random, spread = np.random.default_rng(0), math.sqrt(0.8)
    p = [
        pool(
            random.normal(0, math.sqrt(1.8), 3) + random.normal(0, spread, (10, 3)),
            [np.eye(3)] * 10,
        ).p([0, 1, 2])
        for _ in range(600)
    ]
    assert stats.kstest(p, "uniform").pvalue > 0.01


@settings(max_examples=8, deadline=None, derandomize=True)
@given(st.integers(0, 1000), st.floats(0.02, 0.5), st.booleans())
def test_the_stack_keeps_each_patients_weight_and_known_values(seed, missing, resampled):
    random, sample = np.random.default_rng(seed), planted(40, missing=missing, seed=seed)
    sample.values[:, 2:4] = np.nan_to_num(sample.values[:, 2:4])
    sample = replace(sample, weight=random.uniform(0.5, 3, 40))
    rows = np.sort(random.choice(40, 30, replace=resampled))
    stack = Imputations.of(sample, rows, seed=seed).stacked(sample, rows)
    weights = np.bincount(sample.patient[rows], sample.weight[rows])
    np.testing.assert_allclose(np.bincount(stack.patient, stack.weight), weights)
    known = ~np.isnan(own := sample.values[stack.patient])
    assert (stack.values[known] == own[known]).all()
    for drawn, observed in zip(stack.values.T, sample.values[rows].T, strict=True):
        assert np.isin(drawn, observed).all()


@pytest.mark.parametrize("levels", [(0.0, 1.0), ("no", "yes")])
def test_draws_follow_the_weights(levels):
    """Half of the known rows have the second value, but they carry nine tenths of the weight."""
    frame = pd.DataFrame({"x": [*levels * 500, *[None] * 300]})
    frame["z"] = np.random.default_rng(0).normal(size=1300)
    sample = cohort_of(frame, np.arange(1300) // 2 % 2).dataset
    sample = replace(sample, weight=np.where(sample.values[:, 0] == 1, 9.0, 1.0))
    drawn = [each.values[1000:, 0] for each in imputed_tables(sample, 10, seed=0)]
    assert np.mean(drawn) == pytest.approx(0.9, abs=0.03)


def test_draws_use_the_follow_up():
    random = np.random.default_rng(0)
    x = random.normal(size=800)
    time = random.exponential(np.exp(-1.5 * x))
    sample = of_numbers(np.c_[np.where(np.arange(800) < 400, np.nan, x)], time < 100)
    sample = replace(sample, follow_up=time, status=np.ones(800, dtype=np.int64))
    (table,) = imputed_tables(sample, 1, seed=0)
    found, expected = (
        stats.spearmanr(each, time[:400])[0] for each in (table.values[:400, 0], x[:400])
    )
    assert found == pytest.approx(expected, abs=0.1)


def test_the_pooled_model_recovers_a_slope_that_one_imputation_loses():
    random = np.random.default_rng(0)
    x = random.normal(size=(3000, 2)) @ [[1, 0.6], [0, 0.8]]
    ill = random.random(3000) < expit(1.5 * x[:, 0])
    x[random.random(3000) < np.where(ill, 0.7, 0.2), 0] = np.nan
    found = {}
    for way in ("multiple", "chained"):
        steps = {"imputation": way, "calibration": "none"}
        model = built(of_numbers(x, ill), ["logistic"], steps=steps).model
        found[way] = [term.coefficients.item() for term in equation_of(model).terms]
    assert found["multiple"] == pytest.approx([1.5, 0], abs=0.15)
    assert found["chained"][0] < 1.2
