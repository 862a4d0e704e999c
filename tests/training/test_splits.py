import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from riskglass.training.splits import assign_folds


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 40)), min_size=1), st.integers(0, 99))
def test_no_patient_spans_two_folds(rows, seed):
    outcome, patient = np.array(rows).T
    fold = assign_folds(outcome, patient, folds=5, seed=seed)
    assert len(set(zip(patient, fold, strict=True))) == len(set(patient))


@given(st.integers(10, 60), st.integers(10, 300), st.integers(0, 99))
def test_folds_differ_by_at_most_one_patient_of_each_class(events, others, seed):
    outcome = np.repeat([1, 0], [events, others])
    fold = assign_folds(outcome, np.arange(len(outcome)), folds=5, seed=seed)
    for counted in (fold, fold[outcome == 1], fold[outcome == 0]):
        assert np.ptp(np.bincount(counted, minlength=5)) <= 1
