import numpy as np
import pytest
from scipy.special import expit
from sklearn.metrics import log_loss
from support.models import random_model, random_patients
from support.planted import Formula, normal

from riskglass.core.cohort import Dataset
from riskglass.core.errors import InputError
from riskglass.explain.importance import permutation_importance

TRUTH = Formula(lambda a, b, c: expit(1.5 * a + 0.7 * b), "a", "b", "c")


def on_all_rows(model, sample, **options):
    return permutation_importance([(model, np.arange(len(sample)))], sample, **options)


def test_it_approaches_the_loss_over_every_pair_of_different_rows():
    model = random_model(classes=3, variables=4)
    values = random_patients(model.variables, 30)
    outcome = model.risk(values).argmax(axis=1)
    found = on_all_rows(
        model,
        Dataset(schema=model.variables, values=values, response=outcome, patient=np.arange(30)),
        shuffles=600,
    )
    plain = log_loss(outcome, model.risk(values), labels=[0, 1, 2])
    assert found.loss == pytest.approx(plain)
    taker, giver = np.nonzero(~np.eye(30, dtype=bool))
    for place in range(4):
        mixed = values[taker]
        mixed[:, place] = values[giver, place]
        loss = log_loss(outcome[taker], model.risk(mixed), labels=[0, 1, 2])
        assert found.difference[place].estimate == pytest.approx(loss - plain, abs=0.008)
        assert found.ratio[place].estimate == pytest.approx(1 + found.importance[place] / plain)


def test_intervals_cover_the_population_value():
    truth = on_all_rows(TRUTH, TRUTH.sample(normal(100_000, 3, 999), 999), shuffles=2)
    found = [on_all_rows(TRUTH, TRUTH.sample(normal(300, 3, s), s + 1)) for s in range(200)]
    for scale in ("difference", "ratio"):
        for place in (0, 1):
            value = getattr(truth, scale)[place].estimate
            intervals = [getattr(each, scale)[place] for each in found]
            assert 0.92 <= np.mean([each.low <= value <= each.high for each in intervals]) < 1
    assert np.mean([each.confirmed for each in found], axis=0)[[0, 2]].tolist() == [1, 0]


def test_weights_on_noise_are_rarely_confirmed():
    model = Formula(lambda *columns: expit(0.2 * sum(columns)), *"abcdefghij")
    coin = Formula(lambda *columns: 0.5, *"abcdefghij")
    alarms = [on_all_rows(model, coin.sample(normal(200, 10, s), s + 1)) for s in range(100)]
    assert sum(each.confirmed.any() for each in alarms) <= 5


def test_a_model_is_judged_on_its_own_held_out_rows_only():
    sample = TRUTH.sample(normal(400, 3))
    backward = Formula(lambda a, b, c: expit(-1.5 * a), "a", "b", "c")
    sample.response[200:] = backward.sample(sample.values).response[200:]
    folds = [(TRUTH, np.arange(200)), (backward, np.arange(200, 400))]
    assert permutation_importance(folds, sample).difference[0].low > 0.15


def test_copies_of_a_patient_do_not_narrow_the_interval():
    sample = TRUTH.sample(normal(200, 3))
    once = on_all_rows(TRUTH, sample, shuffles=40).difference[0]
    copied = on_all_rows(TRUTH, sample.take(np.tile(np.arange(200), 4)), shuffles=10).difference[0]
    assert copied.high - copied.low == pytest.approx(once.high - once.low, rel=0.15)


def test_refusals():
    with pytest.raises(InputError, match="two rows or more"):
        on_all_rows(TRUTH, TRUTH.sample(normal(1, 3)))
    with pytest.raises(InputError, match="shuffles must be 1 or more, not 0"):
        on_all_rows(TRUTH, TRUTH.sample(normal(9, 3)), shuffles=0)
