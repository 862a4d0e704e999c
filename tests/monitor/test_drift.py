import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import fisher_exact

from riskglass.monitor.drift import Shift, judged, share_p
from riskglass.monitor.reference import cuts_of


def shift(p, size=2.0):
    return Shift(aspect="values", subject="x", what="", then="", now="", size=size, p=p)


@given(st.integers(0, 80), st.integers(0, 30))
def test_shares_are_compared_by_fishers_test(old, new):
    table = [[old, 80 - old], [new, 30 - new]]
    tail = min(fisher_exact(table, side).pvalue for side in ("less", "greater"))
    assert share_p(old / 80, 80, new / 30, 30) == pytest.approx(min(1, 2 * tail))


@pytest.mark.parametrize(
    ("ps", "alarms"),
    [
        ([0.04, 0.001, 0.02], [True, True, True]),  # Bonferroni would give one alarm.
        ([0.03, 0.001, 0.03], [False, True, False]),  # 2 × 0.03 stops the descent.
    ],
)
def test_alarms_are_holms(ps, alarms):
    found = judged([shift(p) for p in ps], false_alarm=0.05)
    assert [each.status == "drift" for each in found] == alarms


def test_a_sure_but_tiny_shift_is_no_alarm():
    assert judged([shift(1e-9, size=0.5)], false_alarm=0.01)[0].status == "small"


@given(st.integers(0, 1000), st.integers(1, 200), st.integers(1, 4), st.integers(0, 2))
def test_every_stored_band_stands_for_five_patients(seed, rows, visits, decimals):
    values = np.random.default_rng(seed).lognormal(size=rows).round(decimals)
    patient = np.arange(rows) // visits
    cuts = cuts_of(values, patient)
    band = np.digitize(values, cuts)
    sizes = [len(set(patient[band == at])) for at in range(len(cuts) + 1)]
    patients = patient[-1] + 1
    assert min(sizes) >= min(patients, 5)
    if patients < 10:
        assert cuts == ()
    if patients >= 30:
        assert len(cuts) >= 2
