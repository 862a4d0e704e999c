"""Numbers that are no quantities: dates, missing codes, labels and typing errors."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from support.clinic import GENUINE, clinic, cohort_of, flagged, left_out
from support.samples import built

from riskglass.cohort.missing_codes import likely_codes
from riskglass.evaluation.odds_ratios import odds_ratios
from riskglass.model.equation import equation_of

FRAME = clinic()
RNG = np.random.default_rng(0)
SEEN = pd.Timestamp("2015-01-01") + pd.to_timedelta(RNG.integers(0, 1500, 300), "D")
BORN = SEEN - pd.to_timedelta((FRAME.age.to_numpy() * 365.25 + RNG.integers(0, 365, 300)) // 1, "D")
LAYOUTS = ["%Y%m%d", "%d%m%Y", "%m%d%Y", "%y%m%d", "%d%m%y", "%Y%m"]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_date_spelt_in_digits_is_left_out(layout):
    cohort = cohort_of(FRAME.assign(q=BORN.strftime(layout).astype(int)))
    assert left_out(cohort) == {"q": "Date"}


@pytest.mark.parametrize("epoch", ["1899-12-30", "1960-01-01", "1970-01-01"])
def test_counts_of_days_are_left_out(epoch):
    seen, born = ((each - pd.Timestamp(epoch)).days for each in (SEEN, BORN))
    later = seen + np.random.default_rng(1).exponential(900, 300).round()
    cohort = cohort_of(FRAME.assign(a=seen, b=born, c=later))
    assert cohort.schema.names == GENUINE
    assert flagged(cohort, "date-column") == {"a", "b", "c"}


@pytest.mark.parametrize("seed", range(5))
def test_large_measurements_are_no_dates(seed):
    rng = np.random.default_rng(seed)
    own = {
        "income": rng.lognormal(10.2, 0.4, 300).round(),
        "platelets": rng.normal(250_000, 50_000, 300).round(-3),
        "leucocytes": rng.normal(14_000, 2500, 300).round(),
        "age_days": rng.integers(14_000, 21_000, 300),
        "year": rng.integers(1990, 2020, 300),
    }
    assert not flagged(cohort_of(FRAME.assign(**own)), "date-column")


def test_day_first_numbers_order_the_rows_in_time():
    cohort = cohort_of(FRAME.assign(q=SEEN.strftime("%d%m%Y").astype(int)), time="q")
    assert (cohort.dataset.time == (SEEN - pd.Timestamp(0)).days).all()


@pytest.mark.parametrize(
    "codes", [(-99, -98, -97, -96, -95), (95, 96, 97, 98, 99), (990, 998, 999), (-6, -5, -4)]
)
@pytest.mark.parametrize("top", [2, 43])
def test_a_block_of_codes_is_found(codes, top):
    values = np.r_[np.random.default_rng(0).integers(0, top, 300), np.repeat(codes, 4)]
    assert sorted(likely_codes(values.astype(float)).clear) == list(codes)


def test_real_values_in_the_nineties_are_no_block():
    rng = np.random.default_rng(0)
    ages, saturation = rng.integers(40, 100, 300), (99 - rng.poisson(3, 300)).clip(80)
    for values in (ages, saturation, rng.integers(-9, 10, 300), np.r_[ages // 3, 91, 95]):
        assert likely_codes(values.astype(float)).clear == ()
    assert set(likely_codes(np.r_[ages, [990.0, 999] * 3]).clear) == {990, 999}


def test_a_far_outlier_is_reported_and_a_long_tail_is_not():
    marker = FRAME.marker.mask(FRAME.index == 7, 48213.77)
    assert flagged(cohort_of(FRAME.assign(marker=marker)), "extreme-values") == {"marker"}
    loads = {f"q{k}": np.random.default_rng(k).lognormal(3, 2.5, 300).round(1) for k in range(20)}
    assert not flagged(cohort_of(FRAME.assign(**loads)), "extreme-values")


def test_two_numbers_are_categories_unless_a_setting_needs_a_number():
    frame = FRAME.assign(a=(FRAME.index == 3) * 1, b=FRAME.index % 2 + 1, c=FRAME.index % 3 // 2)
    cohort = cohort_of(frame, steps={"monotone": {"c": "increasing"}})
    assert [each.levels for each in cohort.schema.predictors[-3:]] == [("0", "1"), ("1", "2"), ()]


def test_a_count_that_tails_off_and_a_stretch_of_a_scale_stay_numbers():
    rng = np.random.default_rng(0)
    cohort = cohort_of(FRAME.assign(a=rng.poisson(1.2, 300), b=rng.integers(12, 18, 300)))
    assert [each.kind for each in cohort.schema.predictors[-2:]] == ["numeric", "numeric"]


@pytest.mark.parametrize("quantity", ["exercise_days", "pocket_mm", "Dose mg"])
def test_the_same_few_numbers_are_a_quantity_if_their_heading_has_a_unit(quantity):
    rng = np.random.default_rng(0)
    draws = {name: rng.integers(0, 7, 400) for name in (quantity, "day_of_week")}
    kinds = {v.name: v.kind for v in cohort_of(clinic(400).assign(**draws)).schema.predictors}
    assert (kinds[quantity], kinds["day_of_week"]) == ("numeric", "categorical")


def coded(effects, rows):
    rng = np.random.default_rng(0)
    codes = rng.integers(0, len(effects), rows)
    ill = rng.random(rows) < expit(np.array(effects)[codes])
    return cohort_of(pd.DataFrame({"q": codes + 1, "x": rng.normal(size=rows), "ill": ill}))


def added_by_level(model):
    terms = (term for term in equation_of(model).terms if term.predictors == ("q",))
    return np.array([0, *(term.coefficients.item() for term in terms)])


@pytest.mark.parametrize("learner", ["logistic", "ridge", "lasso", "backward"])
def test_codes_do_not_act_in_a_straight_line(learner):
    effects = [-1.5, 1, -1.5, 1, -1.5]
    model = built(coded(effects, 1501).dataset, (learner,)).model
    risk = model.risk(np.c_[np.arange(5.0), np.zeros(5)])[:, 0]
    np.testing.assert_allclose(risk, expit(effects), atol=0.07)
    added = added_by_level(model)
    np.testing.assert_allclose(expit(added + np.log(risk[0] / (1 - risk[0]))), risk, atol=1e-6)


def test_each_code_has_its_own_odds_ratio():
    terms = odds_ratios(coded([-1, 1, -1], 3001)).terms[:2]
    assert [term.contrast for term in terms] == ["2 vs 1", "3 vs 1"]
    np.testing.assert_allclose([np.log(t.odds_ratio.estimate) for t in terms], [2, 0], atol=0.3)


def test_a_grade_that_acts_in_a_straight_line_costs_one_coefficient():
    model = built(coded([-1, -0.5, 0, 0.5, 1], 601).dataset, ("logistic",)).model
    steps = np.diff(added_by_level(model))
    np.testing.assert_allclose(steps, steps[0])
    assert steps[0] == pytest.approx(0.5, abs=0.15)
