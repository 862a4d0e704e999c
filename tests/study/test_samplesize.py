import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit, ndtri
from scipy.stats import binom, binomtest
from support.oracles import from_r, held, oracle

from riskglass.core.errors import InputError
from riskglass.evaluation.performance import measure
from riskglass.stats.concordance import concordance
from riskglass.stats.cox import fit_cox
from riskglass.stats.samplesize import largest_r2
from riskglass.stats.uncertainty import Clusters
from riskglass.study.samplesize import sample_size


def planned(**asked):
    size = sample_size(**asked)
    return size, [*(need.patients for need in size.requirements), size.needed]


@pytest.mark.parametrize("case", from_r("samplesize")["development"])
def test_development_matches_pmsampsize(case):
    size, needs = planned(**case["asked"])
    # From an AUROC, pmsampsize simulates.
    tolerance = 0.01 if "auroc" in case["asked"] else 0
    assert needs == pytest.approx(case["needs"], rel=tolerance)
    assert size.cox_snell_r2 == pytest.approx(case["cox_snell"], rel=tolerance)
    assert largest_r2(size.shares) == pytest.approx(case["largest_r2"])
    assert size.events == pytest.approx(np.ceil(case["events"]), rel=tolerance)


@pytest.mark.parametrize("case", from_r("samplesize")["validation"])
def test_validation_matches_the_published_criteria_solved_by_search(case):
    assert planned(**case["asked"], validation=True)[1][:3] == pytest.approx(case["needs"], abs=1)


def test_validation_matches_pmvalsampsize(shared):
    ours = {
        "cstatistic": "auroc",
        "lpnormal": "logit_normal",
        "lpbeta": "risk_beta",
        "oeciwidth": "oe_width",
    }
    for case in oracle(shared, "sample_size")["validation"]:
        asked = {ours.get(key, key): value for key, value in case["arguments"].items()}
        needs = planned(**asked, validation=True)[1]
        assert needs == pytest.approx(
            [case[key] for key in ("n_oe", "n_slope", "n_c", "n")], rel=0.01
        )
        assert needs[2] == case["n_c"]


def test_a_study_of_the_planned_size_gets_the_interval_that_it_asked_for():
    rows = sample_size(prevalence=0.5, auroc=0.8, validation=True, slope_width=0.1).needed
    outcome, gap = np.arange(rows) % 2, np.sqrt(2) * ndtri(0.8)
    risk = expit(gap * (np.random.default_rng(0).normal(size=rows) + gap * (outcome - 0.5)))
    slope = measure(held(outcome, risk)).measures["calibration_slope"]
    assert slope.high - slope.low == pytest.approx(0.1, rel=0.06)


@settings(max_examples=25)
@given(st.floats(1e-6, 1 - 1e-6), st.floats(0.51, 0.99), st.integers(1, 200))
def test_more_parameters_never_need_fewer_patients(prevalence, auroc, parameters):
    few, many = (
        sample_size(prevalence=prevalence, auroc=auroc, parameters=count)
        for count in (parameters, 2 * parameters)
    )
    assert 0 < few.needed <= many.needed


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"prevalence": 17}, "`prevalence` is 17.*Write 17% as 0.17"),
        ({"prevalence": float("nan")}, "`prevalence` is nan"),
        ({"prevalence": [0.5, 0.2, 0.1]}, "add up to 0.8"),
        ({"prevalence": [0.5, 0.5]}, "give only the share with the event"),
        ({"prevalence": [0.5, 0.3, 0.2], "auroc": 0.8}, "`auroc` is for a yes/no outcome"),
        ({"parameters": None}, "Give `parameters`"),
        ({"parameters": 0}, "`parameters` is 0"),
        ({"auroc": 0.5}, "`auroc` is 0.5, but must be from 0.51 to 0.99"),
        ({"auroc": 0.8, "cox_snell": 0.1}, "Give only one"),
        ({"cox_snell": 0.7}, "depends on how common the event is"),
        ({"oe_width": 0.3}, "`oe_width` is for planning a validation"),
        ({"validation": True}, "`parameters` is for developing"),
        ({"validation": True, "parameters": None}, "Give `auroc`"),
    ],
)
def test_a_bad_request_is_told_what_to_change(options, message):
    with pytest.raises(InputError, match=message):
        sample_size(**{"prevalence": 0.2, "parameters": 5} | options)


TIMED = {"rate": 0.065, "mean_follow_up": 2.07, "horizon": 2, "parameters": 30}


def test_a_time_to_an_event_matches_the_example_of_pmsampsize():
    size, needs = planned(**TIMED, cox_snell=0.051)
    assert (needs[:2], size.needed, size.events) == ([5143, 1039], 5143, 692)


def test_a_c_statistic_gives_the_r2_of_a_cox_model_that_has_it():
    rng, rows = np.random.default_rng(0), 20_000
    score = rng.normal(size=rows)
    time = rng.exponential(np.exp(-0.7 * score))
    time, status = time.clip(max=0.3), (time < 0.3) * 1
    c = concordance(time, status, score, Clusters.independent(rows), horizon=0.3).value
    rate = status.sum() / time.sum()
    size = sample_size(rate=rate, mean_follow_up=time.mean(), horizon=0.3, parameters=9, auroc=c)
    r2 = -np.expm1(-fit_cox(score[:, None], time, status).chi_squared / rows)
    assert size.cox_snell_r2 == pytest.approx(r2, rel=0.15)


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"rate": 6.5}, "comes to 13.455"),
        ({"rate": -1, "mean_follow_up": -0.5}, "comes to"),
        ({"horizon": 730}, "unit of follow-up"),
        ({"horizon": None}, "needs all of"),
        ({"prevalence": 0.1}, "with neither"),
        ({"validation": True}, "risk by the horizon"),
        ({"rate": 0.48, "auroc": 0.99}, "too high"),
    ],
)
def test_a_time_to_an_event_refuses_what_makes_no_sense(change, said):
    with pytest.raises(InputError, match=said):
        sample_size(**TIMED | change)


SCREEN = {"prevalence": 0.5, "sensitivity": 0.7}


def test_a_screening_test_needs_what_deng_and_colleagues_found():
    least = {"specificity": 0.7, "min_sensitivity": 0.593, "min_specificity": 0.57}
    size, needs = planned(**SCREEN | least | {"prevalence": 0.4})
    # The paper has 159 patients with periodontitis and 109 without.
    assert needs == [np.ceil(159 / 0.4), np.ceil(109 / 0.6), 398]
    assert "(159 with the event)" in size.requirements[0].aim


@given(st.floats(0.3, 0.8), st.floats(0.03, 0.1), st.floats(0.7, 0.95))
def test_the_power_is_that_of_the_binomial_distribution(least, gain, power):
    asked = {"sensitivity": least + gain, "min_sensitivity": least, "power": power}
    cases = sample_size(prevalence=0.5, **asked).events
    critical = cases * least + ndtri(0.975) * np.sqrt(cases * least * (1 - least))
    assert binom.sf(critical, cases, least + gain) == pytest.approx(power, abs=0.05)


def test_without_a_minimum_the_interval_has_the_width_asked():
    size = sample_size(prevalence=0.2, specificity=0.85, share_width=0.08)
    others = size.needed - size.events
    low, high = binomtest(round(0.85 * others), others).proportion_ci(method="wilson")
    assert high - low == pytest.approx(0.08, abs=0.001)


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"sensitivity": 70}, "Write 70% as 0.7"),
        ({"min_sensitivity": 0.7}, "from 0.01 to 0.699"),
        ({"min_specificity": 0.5}, "needs `specificity`"),
        ({"power": 0.9}, "needs a minimum"),
        ({"min_sensitivity": 0.5, "share_width": 0.1}, "no minimum"),
        ({"min_sensitivity": 0.5, "power": 0}, "Write 80%"),
        ({"sensitivity": None, "share_width": 0.1}, "or both"),
        ({"parameters": 5}, "different studies"),
        ({"validation": True}, "different studies"),
        ({"prevalence": [0.5, 0.3, 0.2]}, "one class"),
    ],
)
def test_a_test_that_cannot_be_planned_is_refused(asked, message):
    with pytest.raises(InputError, match=message):
        sample_size(**SCREEN | asked)
