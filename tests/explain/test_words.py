import re

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from support.models import random_model, random_patients, random_schema

from riskglass.core.records import Estimate
from riskglass.core.schema import Outcome
from riskglass.explain.explanation import Explanation
from riskglass.explain.shapley import shapley_values
from riskglass.explain.words import main_output, patient_sentences
from riskglass.model.saved import beats_chance

OPENING = r"The \w+ of event(?: = (\w+))? is [<>]?(\S+)%, (.+) the average of [<>]?(\S+)%\."
REASON = (
    r"(?:This patient’s (v\d) \((.+)\)|Everything else together) "
    r"is associated with a \w+ (\S+) percentage points? (\w+)\."
)


def rounds_to(text, value):
    """Within half of the last digit shown; "<1%" stands for anything under a half."""
    unit = 10.0 ** -len(text.partition(".")[2])
    return abs(float(text) - value) <= unit * (0.5001 if unit < value < 100 - unit else 1)


@settings(max_examples=30)
@given(st.integers(0, 10_000), st.sampled_from([2, 3]), st.integers(1, 7))
def test_every_number_in_a_patients_sentences_is_the_models(seed, classes, variables):
    model = random_model(seed=seed, classes=classes, variables=variables, background=3)
    values = random_patients(model.variables, 1, seed=seed, missing=0.2)
    explanation = shapley_values(model, values, jobs=1)
    opening, *reasons = patient_sentences(explanation, 0, trusted=True)
    level, risk, times, average = re.fullmatch(OPENING, opening).groups()
    output = model.variables.outcome.risk_levels.index(level or "yes")
    own = model.risk(values)[0, output]
    usual = (model.background.weights @ model.risk(model.background.values))[output]
    assert own == model.risk(values).max()
    assert rounds_to(risk, 100 * own)
    assert rounds_to(average, 100 * usual)
    if times == "under a tenth of":
        assert own < usual / 10
    else:
        assert rounds_to("1.0" if times == "close to" else times.split()[0], own / usual)
    left = dict(
        zip(model.variables.names, 100 * explanation.contributions[0, :, output], strict=True)
    )
    for reason in reasons:
        name, shown, size, way = re.fullmatch(REASON, reason).groups()
        part = left.pop(name) if name else sum(left.values())
        assert rounds_to(size, part if way == "higher" else -part)
        assert float(size) > 0
        if name:
            assert abs(part) >= max(map(abs, left.values()), default=0)
            value = values[0, int(name[1])]
            if np.isnan(value):
                assert shown == "not recorded"
            else:
                assert value == (
                    "abc".index(shown) if shown in "abc" else float(shown.replace("−", "-"))
                )


def explained(baseline, parts, errors=(0, 0)):
    parts, errors = (np.array(each, dtype=float).reshape(1, 2, 1) for each in (parts, errors))
    return Explanation(
        random_schema(2), np.array([[101.0, 3.5]]), parts, errors, np.array([baseline]),
        baseline + parts.sum(axis=1), "risk", not errors.any(), 8,
    )  # fmt: skip


def test_the_sentences_of_a_plain_case():
    assert patient_sentences(explained(0.18, [0.29, -0.01]), 0, trusted=True) == (
        "The risk of event is 46%, 2.6 times the average of 18%.",
        "This patient’s v0 (101) is associated with a risk 29 percentage points higher.",
        "This patient’s v1 (3.5) is associated with a risk 1 percentage point lower.",
    )


def test_a_rare_outcome_gets_a_decimal():
    opening, reason = patient_sentences(explained(0.004, [0.003, 0.0001]), 0, trusted=True)
    assert ("0.7%" in opening, "0.4%" in opening, "0.3 percentage points" in reason) == (True,) * 3


def test_a_contribution_within_its_sampling_error_is_not_named():
    text = " ".join(patient_sentences(explained(0.3, [0.05, 0.03], [0.04, 0]), 0, trusted=True))
    assert "v0" not in text
    assert "Everything else together is associated with a risk 5 percentage points higher" in text


def test_a_model_that_may_be_chance_names_nothing():
    assert not beats_chance({"auroc": Estimate(estimate=0.6, low=0.49, high=0.7)})
    assert not beats_chance({"auroc": Estimate(estimate=None, low=None, high=None)})
    risk, caution = patient_sentences(explained(0.18, [0.29, -0.01]), 0, trusted=False)
    assert risk == "The risk of event is 46%."
    assert "not shown to do better than chance" in caution


def test_the_level_spoken_of_is_the_worst_or_an_uncommon_one_that_moves():
    def chosen(ordered, *spread):
        outcome = Outcome(name="y", levels=("a", "b", "c"), ordered=ordered)
        return main_output(outcome, np.array(spread), np.array([0.6, 0.3, 0.1]))

    assert [chosen(True, 9, 6, 3), chosen(True, 9, 8, 1), chosen(False, 9, 6, 3)] == [2, 1, 1]
