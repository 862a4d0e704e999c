from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import ndtr, ndtri
from support.oracles import (
    STAGES,
    bounds,
    calibrated,
    from_r,
    held,
    reference_patients,
    repeated,
)

from riskglass.evaluation.curves import calibration_curve, curves, roc_curve
from riskglass.evaluation.performance import measure
from riskglass.outcomes.views import patients_of


def of_event(sample, **options):
    return curves(sample, seed=0, **options).classes[0]


def area_under(curve):
    return np.trapezoid(curve.sensitivity, curve.false_positive_rate)


def test_net_benefit_thresholds_and_calibration_match_r():
    data, models = reference_patients(), from_r("binary")
    for name, model in models.items():
        found = of_event(held(data.y, data[name]), baseline=held(data.y, data.stepped))
        curve, expected = found.calibration, model["val_prob"]
        assert [curve.ici.estimate, curve.e90, curve.emax, curve.spiegelhalter_p] == pytest.approx(
            [expected[key] for key in ("Eavg", "E90", "Emax", "S:p")], abs=1e-6
        )
        for at, tree in zip(model["thresholds"], models["stepped"]["thresholds"], strict=True):
            place, decision = found.decision.thresholds == at["threshold"], found.decision
            assert np.r_[
                decision.model[place], decision.treat_all[place], decision.baseline[place]
            ] == pytest.approx([at["net_benefit"], at["treat_all"], tree["net_benefit"]], abs=1e-6)
            (row,) = (row for row in found.thresholds if row.threshold == at["threshold"])
            cells = [
                row.true_negatives,
                row.false_positives,
                row.false_negatives,
                row.true_positives,
            ]
            assert cells == pytest.approx(np.ravel(at["confusion"]) / 0.3)
            assert row.net_benefit == pytest.approx(1000 * at["net_benefit"])


def test_area_under_each_curve_is_the_reported_auroc():
    sample = calibrated(600, seed=0, folds=5, classes=4)
    found, measures = curves(sample, seed=0), measure(sample).measures
    assert (found.macro_roc.auroc, found.micro_roc.auroc) == (
        measures["auroc"],
        measures["auroc_micro"],
    )
    for curve in [found.macro_roc, found.micro_roc, *(each.roc for each in found.classes)]:
        assert area_under(curve) == pytest.approx(curve.auroc.estimate, abs=0.005)
    assert [each.level for each in found.classes] == list(STAGES.levels)
    assert not any(row.chosen for each in found.classes for row in each.thresholds)


def test_repeats_change_no_curve_band_or_test():
    sample = calibrated(300, seed=1, folds=5)
    once, often = of_event(sample), of_event(repeated(sample, 5))
    assert often.roc.low == pytest.approx(once.roc.low)
    assert often.calibration.high == pytest.approx(once.calibration.high)
    assert often.calibration.spiegelhalter_z == pytest.approx(once.calibration.spiegelhalter_z)
    assert bounds(often.calibration.ici) == pytest.approx(bounds(once.calibration.ici))
    assert often.decision.model == pytest.approx(once.decision.model, nan_ok=True)


def test_the_chosen_row_uses_each_models_own_threshold():
    sample = calibrated(300, seed=2, folds=2)
    sample = replace(sample, threshold=0.2 + 0.3 * sample.fold)
    (row,) = (row for row in of_event(sample).thresholds if row.chosen)
    assert row.threshold == pytest.approx(0.35)
    assert row.sensitivity == measure(sample).measures["sensitivity"]


def test_an_outlying_patient_cannot_be_read_off():
    risk = np.r_[np.linspace(0.1, 0.4, 199), 0.97]
    found = of_event(repeated(held(np.arange(200) % 4 == 3, risk), 10))
    assert found.calibration.risk.max() < 0.55
    bars = found.distribution
    assert [bars.events.sum(), bars.others.sum()] == pytest.approx([1, 1])
    assert (bars.events[bars.events > 0] * 50).min() > 4.99
    assert not bars.events[bars.edges[1:] > 0.6].any()
    assert np.isnan(found.decision.model[49:96]).all()
    assert max(row.threshold for row in found.thresholds if not row.chosen) < 0.4
    assert [group.rows for group in found.calibration.groups] == [20] * 10


@given(
    st.lists(
        st.tuples(st.booleans(), st.sampled_from([0, 1e-6, 0.3, 0.31, 1]), st.integers(0, 2)),
        min_size=1,
        max_size=30,
    )
)
def test_any_sample_gives_bands_around_the_curves(entries):
    outcome, risk, fold = zip(*entries, strict=True)
    with np.errstate(divide="raise", invalid="raise", over="raise"):
        found = of_event(held(outcome, risk, fold=np.array(fold)))
    for curve, middle in [
        (found.roc, found.roc.sensitivity),
        (found.calibration, found.calibration.observed),
    ]:
        assert np.all((curve.low <= middle + 1e-9) & (middle <= curve.high + 1e-9))
    assert found.calibration.ici.low <= found.calibration.ici.estimate <= found.calibration.ici.high


@pytest.mark.slow
@pytest.mark.parametrize("visits", [1, 4])
@pytest.mark.parametrize("factor", [1.0, 0.7])
def test_calibration_band_ici_and_spiegelhalter_hold_their_level(visits, factor):
    true_ici = (1 - factor) * calibrated(100_000, seed=999).risk.mean()
    band, ici, rejected = [], [], []
    for seed in range(200):
        sample = calibrated(300, seed=seed, visits=visits)
        event, risk = sample.response == 1, factor * sample.risk[:, 0]
        curve = calibration_curve(event, risk, patients_of(sample), seed=0)
        band.append((curve.low <= curve.risk / factor) & (curve.risk / factor <= curve.high))
        ici.append(curve.ici.low <= true_ici <= curve.ici.high)
        rejected.append(curve.spiegelhalter_p < 0.05)
    print(f"coverage: band {np.mean(band):.1%}, ICI {np.mean(ici):.1%}")
    assert 0.92 < np.mean(band) < 0.985
    assert np.mean(ici) > 0.92
    assert np.mean(rejected) < 0.09 if factor == 1 else np.mean(rejected) > 0.5


@pytest.mark.slow
def test_roc_band_covers_the_true_curve():
    event, fold, covered = np.arange(400) < 120, np.arange(400) % 5, []
    for seed in range(300):
        score = ndtr(np.random.default_rng(seed).normal(size=400) + event)
        curve = roc_curve(event, score, fold, patients_of(held(event, score)))
        truth = ndtr(1 + ndtri(curve.false_positive_rate))
        covered.append(((curve.low <= truth) & (truth <= curve.high))[6:-5])
    print(f"coverage: ROC band {np.mean(covered):.1%}")
    assert 0.93 < np.mean(covered) < 0.98
