import re
from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit
from support.models import equal_weights, random_model, random_patients
from support.planted import Formula, category, normal

from riskglass.core.errors import InputError
from riskglass.core.schema import Variable
from riskglass.explain.whatif import question_for


def ask(model, patient, names, threshold=0.5, background=None, trusted=True):
    background = normal(400, len(patient)) if background is None else background
    question = question_for(model, names, threshold=threshold, background=equal_weights(background))
    return question.answers(np.array([patient], dtype=float), trusted=trusted)[0]


@settings(max_examples=30)
@given(st.integers(0, 10_000), st.sampled_from([2, 3]), st.sets(st.integers(0, 5), min_size=1))
def test_an_answer_is_verified_plausible_and_worded_truly(seed, classes, places):
    model = random_model(seed=seed, classes=classes, background=30)
    values = random_patients(model.variables, 8, seed=seed)
    risks = model.risk(values)[:, -1]
    threshold = float(np.clip(np.median(risks) * 0.9, 0.02, 0.98))
    names, level = [f"v{place}" for place in places], model.variables.outcome.levels[-1]
    question = question_for(model, names, threshold=threshold, level=level)
    answers = question.answers(values, trusted=True)
    for patient, risk, answer in zip(values, risks, answers, strict=True):
        assert (answer.status == "already-below") == (risk < threshold)
        assert bool(answer.changes) == (answer.status == "found")
        if answer.status != "found":
            assert (answer.new_risk < threshold) == (risk < threshold)
            continue
        changed, text = patient.copy(), answer.sentence.replace("−", "-")
        read = re.findall(r"v(\d) \((\S+) instead of (\S+)\)", text)
        assert [f"v{place}" for place, *_ in read] == list(answer.changes)
        for place, *shown in read:
            after, before = ("abc".index(s) if s in "abc" else float(s) for s in shown)
            assert int(place) in places
            assert before == patient[int(place)] != after
            if int(place) % 3 != 2:
                lever = next(each for each in question.levers if each.place == int(place))
                assert abs(after - before) <= lever.spread + 1e-9
                assert -4 <= after <= 4
            changed[int(place)] = after
        new = model.risk(changed[None])[0, -1]
        assert answer.new_risk == pytest.approx(new)
        shown = [float(each) for each in re.findall(r"([\d.]+)%", text)]
        assert np.allclose(shown, [100 * new, 100 * risk, 100 * threshold], atol=0.1)
        assert shown[0] < shown[2] <= shown[1]
    assert question.answers(values[3:4], trusted=True)[0].changes == answers[3].changes


def test_one_lever_moves_by_the_first_step_that_suffices():
    answer = ask(Formula(lambda a, b: expit(2 * a + b), "a", "b"), [0.3, 0.1], ["a", "b"])
    assert list(answer.changes) == ["a"]
    assert -0.16 < answer.changes["a"] < -0.05


def test_a_pair_is_the_smallest_of_all_pairs_of_steps():
    model, patient = Formula(lambda a, b: expit(a + 0.6 * b), "a", "b"), [0.8, 0.7]
    question = question_for(model, ["a"], threshold=0.5, background=equal_weights(normal(400, 2)))
    assert question.answers(np.array([patient]), trusted=True)[0].status == "out-of-reach"
    spread = normal(400, 2).std(axis=0)
    enough = [
        i + j
        for i, j in product(range(11), repeat=2)
        if 0.8 - i * spread[0] / 10 + 0.6 * (0.7 - j * spread[1] / 10) < 0
    ]
    changes = ask(model, patient, ["a", "b"]).changes
    size = ((patient - np.array([changes["a"], changes["b"]])) / spread).sum()
    assert size == pytest.approx(min(enough) / 10, abs=0.02)


def test_levers_that_only_work_together_are_found_and_none_moves_needlessly():
    def risk(a, b, c, d):
        return 0.2 + 0.6 * (np.maximum(np.maximum(a, b), c) > 0) + 0.01 * d

    answer = ask(Formula(risk, *"abcd"), [0.85, 0.15, 0.45, 1], list("abcd"))
    assert list(answer.changes) == ["a", "b", "c"]
    assert all(-0.11 < value <= 0 for value in answer.changes.values())


def test_it_says_so_when_no_plausible_change_suffices():
    answer = ask(Formula(lambda a, b: expit(a + b), "a", "b"), [1, 3], ["a"])
    assert (answer.status, answer.changes) == ("out-of-reach", {})
    assert answer.sentence.startswith("None of the plausible changes tried in a is associated")
    assert answer.new_risk == pytest.approx(expit(3), abs=0.005)


def test_a_value_stays_in_the_observed_range():
    bounded = Variable(name="a", kind="numeric", decimals=2, observed=(0.5, 3))
    assert ask(Formula(expit, bounded), [0.9], ["a"]).status == "out-of-reach"


def test_a_dip_on_the_harmful_side_is_not_offered():
    model = Formula(lambda a: np.where((a > 1.05) & (a < 1.3), 0.45, expit(a + 1)), "a")
    assert ask(model, [1], ["a"]).status == "out-of-reach"


@settings(max_examples=25)
@given(st.integers(100, 150), st.integers(1, 25), st.floats(0.1, 0.5))
def test_no_change_puts_the_diastolic_pressure_above_the_systolic(sbp, gap, threshold):
    # A wide pulse pressure raises the risk, so the search is drawn toward crossing them.
    roles = [Variable(name=role, kind="numeric", role=role) for role in ("sbp", "dbp")]
    model = Formula(lambda high, low: expit((high - low - 5) / 10), *roles)
    background = [130, 100] + 20 * normal(400, 2)
    answer = ask(model, [sbp, sbp - gap], ["sbp", "dbp"], threshold, background)
    changed = {"sbp": sbp, "dbp": sbp - gap} | answer.changes
    assert changed["dbp"] < changed["sbp"]
    assert answer.new_risk >= expit(-0.4) - 1e-12


def test_pressures_that_were_recorded_crossed_do_not_stop_other_changes():
    roles = [Variable(name=role, kind="numeric", role=role) for role in ("sbp", "dbp")]
    model = Formula(lambda a, *_: expit(a), "a", *roles)
    assert list(ask(model, [0.2, 80, 110], ["a"]).changes) == ["a"]


def test_nobody_becomes_a_never_smoker():
    model = Formula(lambda s: 0.2 + 0.2 * s, category("s", "never", "former", "current"))
    background = np.arange(3.0)[:, None]
    assert ask(model, [2], ["s"], 0.5, background).changes == {"s": 1}
    assert ask(model, [2], ["s"], 0.3, background).status == "out-of-reach"


def test_missing_values_and_unproven_models_give_no_change():
    model = Formula(lambda a: expit(np.nan_to_num(a, nan=0.2)), "a")
    assert ask(model, [np.nan], ["a"]).status == "nothing-to-change"
    assert ask(model, [0.2], ["a"], trusted=False).status == "unproven-model"


@pytest.mark.parametrize(
    ("classes", "names", "options", "message"),
    [
        (2, [], {}, "No predictor is marked as modifiable"),
        (2, ["V1"], {"threshold": 0.2}, "Did you mean 'v1'"),
        (2, ["v1"], {"threshold": 20}, "between 0 and 1, such as 0.2, not 20"),
        (3, ["v1"], {"threshold": 0.2}, "needs `level` and `threshold`"),
        (3, ["v1"], {"threshold": 0.2, "level": "x"}, "no risk for 'event' = 'x'"),
    ],
)
def test_refusals(classes, names, options, message):
    with pytest.raises(InputError, match=message):
        question_for(random_model(classes=classes), names, **options)
