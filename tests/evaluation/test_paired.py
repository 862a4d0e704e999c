from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import norm

from riskglass.core.observations import HeldOut
from riskglass.core.schema import FollowUp, Outcome
from riskglass.evaluation.paired import _across_folds, paired_differences
from riskglass.evaluation.performance import compare, headline

ILL = Outcome(name="ill", levels=("no", "yes"))


def two_runs(seed, design="plain", rows=300):
    """The first sees a signal of 1.2 standard deviations, the second that signal with noise."""
    rng = np.random.default_rng(seed)
    ill = rng.integers(0, 2, rows)
    signal = 1.2 * ill + rng.normal(size=rows)
    given = {"response": ill, "patient": np.arange(rows), "outcome": ILL}
    if design == "weights":
        given["weight"] = rng.uniform(1, 4, rows)
    if design == "follow-up":
        time, lost = np.where(ill, rng.uniform(0, 5, rows), 9), rng.uniform(1, 15, rows)
        timed = FollowUp(columns=("years",), horizons=(5,))
        given |= {"follow_up": np.minimum(time, lost), "status": ill * (time <= lost)}
        given |= {
            "response": given["status"],
            "outcome": ILL.model_copy(update={"follow_up": timed}),
        }
    shared = {"row": np.arange(rows), "fold": np.arange(rows) % 3, "threshold": np.full(rows, 0.5)}
    scores = signal, signal + 0.6 * rng.normal(size=rows)
    return [HeldOut(**given, **shared, risk=expit(1.2 * s - 0.72)[:, None]) for s in scores]


def split_again(held_out, seed):
    """The same risks in two repeats, with other folds."""
    rows = len(held_out)
    twice = held_out.take(np.tile(np.arange(rows), 2))
    folds = np.random.default_rng(seed).integers(0, 3, 2 * rows) + np.repeat([0, 3], rows)
    return replace(twice, fold=folds)


@pytest.mark.parametrize("design", ["plain", "weights", "follow-up"])
def test_pairing_by_row_agrees_with_pairing_by_fold_and_with_each_runs_own_figures(design):
    first, second = two_runs(0, design)
    expected = compare(first, second).differences
    assert paired_differences(first, second) == expected
    for name, gap in _across_folds(first, second).items():
        assert gap.model_dump() == pytest.approx(expected[name].model_dump())
    second = split_again(second, 0)
    for name, gap in paired_differences(first, second).items():
        own = [headline(each)[name].estimate for each in (first, second)]
        assert gap.estimate == pytest.approx(own[0] - own[1])


def test_across_folds_the_interval_covers_the_true_difference():
    truth = norm.cdf(1.2 / np.sqrt(2)) - norm.cdf(1.2 / np.sqrt(2 * 1.36))
    runs = ((seed, *two_runs(seed)) for seed in range(150))
    gaps = [paired_differences(a, split_again(b, seed))["auroc"] for seed, a, b in runs]
    assert 0.9 <= np.mean([gap.low < truth < gap.high for gap in gaps]) < 1
    errors = [(gap.high - gap.low) / 3.92 for gap in gaps]
    assert np.mean(errors) == pytest.approx(np.std([gap.estimate for gap in gaps]), rel=0.15)


def test_patients_that_either_run_recognised_are_counted_once():
    first, second = two_runs(1)
    rows = np.arange(600)
    copies = [replace(each.take(rows % 300), row=rows) for each in (first, second)]
    found = paired_differences(replace(copies[0], patient=rows), copies[1])["auroc"]
    assert found.low == pytest.approx(compare(first, second).differences["auroc"].low, abs=1e-3)
