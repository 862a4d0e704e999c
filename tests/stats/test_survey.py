"""Design-based variances, against R's survey and against the definition."""

import json
import math

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from riskglass.stats import roc
from riskglass.stats.logistic import fit_logistic
from riskglass.stats.rubin import pool
from riskglass.stats.uncertainty import (
    Clusters,
    SurveyDesign,
    mean,
    on_logit_scale,
    ratio,
    t_widening,
    two_sided_p,
    wald,
)


def surveyed(stratum, psu, weight):
    stratum = pd.factorize(np.asarray(stratum))[0]
    psu = pd.factorize(1000 * stratum + np.asarray(psu))[0]
    size = pd.Series(psu).groupby(stratum).transform("nunique").to_numpy()
    survey = SurveyDesign(stratum, psu, size)
    return Clusters.of(np.arange(len(psu)), weight=np.asarray(weight), survey=survey)


def error(found, patients):
    return math.sqrt(patients.variance(found.influence) / t_widening(patients.design_df))


@pytest.fixture
def drawn():
    generator = np.random.default_rng(0)
    stratum, psu = generator.integers(6, size=300), generator.integers(3, size=300)
    return stratum, psu, generator.uniform(1, 9, 300), generator.normal(psu + stratum)


def test_estimates_and_errors_are_those_of_r(shared):
    r = json.loads((shared / "reference/oracles/survey.json").read_text())
    rows = pd.read_csv(shared / "reference/oracles/survey_predictions.csv")
    patients = surveyed(rows.stratum, rows.psu, rows.weight)
    event, risk = rows.y.to_numpy() == 1, rows.risk.to_numpy()
    found = {
        "prevalence": mean(event, patients),
        "brier": mean((event - risk) ** 2, patients),
        "sensitivity_at_0.15": ratio(event & (risk >= 0.15), event, patients),
    }
    for name, each in found.items():
        assert (each.value, error(each, patients)) == pytest.approx(tuple(r[name].values()), 1e-9)
    assert patients.design_df == r["degrees_of_freedom"]
    assert patients.effective(patients.counted) == pytest.approx(r["kish_effective_size"])
    share = found["prevalence"]
    limits = on_logit_scale(share.value, patients.variance(share.influence))
    assert [limits.low, limits.high] == pytest.approx(r["prevalence_logit_interval"], abs=1e-6)
    area = roc.area(event, risk, patients)
    assert area.value == pytest.approx(r["auc_jackknife"]["estimate"])
    assert error(area, patients) == pytest.approx(r["auc_jackknife"]["se"], rel=0.1)


def test_a_subpopulation_keeps_the_psus_that_it_misses(drawn):
    stratum, psu, weight, values = drawn
    everyone, inside = surveyed(stratum, psu, weight), (psu > 0) | (stratum > 2)
    as_ratio = ratio(values * inside, inside, everyone)
    part = everyone.take(inside)
    assert error(mean(values[inside], part), part) == pytest.approx(error(as_ratio, everyone))
    cut = surveyed(stratum[inside], psu[inside], weight[inside])
    assert error(mean(values[inside], cut), cut) != pytest.approx(error(as_ratio, everyone), 0.01)


def test_a_lone_psu_is_set_against_the_whole_sample(drawn):
    stratum, psu, weight, values = drawn
    psu = np.where(stratum == 0, 0, psu)
    patients = surveyed(stratum, psu, weight)
    found = mean(values, patients)
    totals = pd.Series(found.influence).groupby([stratum, psu]).sum()
    expected = totals[0][0] ** 2 + sum(3 * totals[each].var() for each in range(1, 6))
    assert error(found, patients) ** 2 == pytest.approx(expected)


def test_within_one_psu_only_patients_vary(drawn):
    stratum, psu, weight, values = drawn
    inside = (stratum == 0) & (psu == 0)
    part = surveyed(stratum, psu, weight).take(inside)
    assert part.survey is None
    assert error(mean(values[inside], part), part) > 0.1


def test_intervals_and_p_values_are_students(drawn):
    stratum, psu, weight, values = drawn
    patients = surveyed(stratum, psu, weight)
    fit = fit_logistic(psu[:, None] * 1.0, (values > 3).astype(int), patients)
    slope, variance = fit.coefficients[1, 0], fit.covariance[1, 1]
    plain = math.sqrt(variance / t_widening(12))
    high, p = slope + stats.t.ppf(0.975, 12) * plain, 2 * stats.t.sf(abs(slope) / plain, 12)
    pooled = pool([fit.coefficients.ravel()], [fit.covariance], design_df=fit.design_df)
    assert [wald(slope, variance).high, pooled.interval(1).high] == pytest.approx([high] * 2)
    tests = two_sided_p(slope / math.sqrt(variance), 12), fit.wald([0]).p, pooled.p([1])
    assert tests == pytest.approx([p] * 3)
