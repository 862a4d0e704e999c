"""The test of added value, against R and against markers that are known to be noise."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import expit
from support.oracles import REFERENCE, bounds, cohort_of, from_r, reference_patients

from riskglass.evaluation.markers import marker_test
from riskglass.stats.likelihood_ratio import likelihood_ratio
from riskglass.stats.logistic import fit_logistic
from riskglass.stats.uncertainty import Clusters, SurveyDesign

PATIENTS = reference_patients().join(pd.read_csv(REFERENCE / "followup.csv"))
PATIENTS.loc[6::7, "bmi"] = np.nan


@pytest.mark.parametrize("regression", ["logistic", "cox"])
def test_the_likelihood_ratio_and_the_adjusted_ratio_are_those_of_r(regression):
    dataset = cohort_of(PATIENTS[["age", "height", "smoker", "bmi"]], PATIENTS.y).dataset
    if regression == "cox":
        ended = (PATIENTS.status.to_numpy() > 0).astype(int)
        dataset = replace(dataset, follow_up=PATIENTS.years.to_numpy(), status=ended)
    found, expected = marker_test(dataset, ["bmi"]), from_r("added")[regression]
    assert (found.knots, found.likelihood_ratio.df) == (expected["knots"], 2)
    assert not found.corrected
    assert_allclose(
        [found.likelihood_ratio.chi_squared, found.straight.chi_squared, found.p],
        [expected[key] for key in ("chi_squared", "straight", "p")],
        rtol=1e-6,
    )
    (line,) = found.ratios
    assert line.contrast == "per 1 unit"
    assert_allclose([line.ratio.estimate, *bounds(line.ratio)], expected["ratio"], rtol=1e-6)


def test_rao_and_scotts_correction_is_that_of_r():
    rows = PATIENTS.dropna(subset="bmi")
    psu, one = rows.cluster.to_numpy(), np.ones(len(rows), dtype=int)
    survey = SurveyDesign(one, psu, 60 * one)
    patients = Clusters.of(np.arange(len(rows)), weight=rows.weight.to_numpy(), survey=survey)
    small, large = (
        fit_logistic(rows[names].to_numpy(float), rows.y.to_numpy(), patients)
        for names in (["smoker"], ["smoker", "bmi"])
    )
    gain = 2 * (large.log_likelihood - small.log_likelihood)
    own = large.inverse_information[2:, 2:], large.covariance[2:, 2:]
    found = likelihood_ratio(gain, *own, design_df=large.design_df)
    assert found.chi_squared == pytest.approx(from_r("added")["rao_scott"], rel=1e-4)
    assert found.p == pytest.approx(stats.f.sf(found.chi_squared, 1, 59))


def noise(seed, *, curved=False, missing=False, visits=1, rows=400):
    """The marker says nothing of the outcome once x is known."""
    rng = np.random.default_rng(seed)
    x, marker = rng.normal(size=(2, rows))
    ill = rng.random(rows) < expit(0.8 * x**2 - 1.2 if curved else x - 0.5)
    marker += 0.6 * x**2 * curved
    marker[missing & (rng.random(rows) < np.where(ill, 0.1, 0.5))] = np.nan
    patient = np.arange(rows).repeat(visits)
    frame = pd.DataFrame({"x": x[patient], "marker": marker[patient]})
    return cohort_of(frame, ill[patient].astype(int), patient=patient).dataset


@pytest.mark.parametrize("case", [{"curved": True}, {"missing": True}, {"visits": 3}], ids=str)
def test_noise_is_rejected_about_one_time_in_twenty(case):
    """Each case fools a simpler test most of the time. benchmarks/added.py measures the rate."""
    p = np.array([marker_test(noise(seed, **case), ["marker"]).p for seed in range(60)])
    assert (p < 0.05).sum() <= 7
    assert 0.38 < p.mean() < 0.62


def test_a_marker_that_acts_along_a_u_is_found():
    found = marker_test(noise(0, curved=True, rows=1000), ["x"])
    assert found.p < 0.001 < found.straight.p


def test_a_copy_of_a_predictor_or_too_many_terms_get_a_reason():
    copied = PATIENTS[["smoker", "age"]].assign(again=2 * PATIENTS.smoker)
    assert "determine" in marker_test(cohort_of(copied, PATIENTS.y).dataset, ["again"]).reason
    wide = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 50))).add_prefix("x")
    found = marker_test(cohort_of(wide, PATIENTS.y).dataset, ["x0"])
    assert "too many" in found.reason
    assert np.isnan(found.p)
