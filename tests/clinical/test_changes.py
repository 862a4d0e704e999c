import numpy as np
import pandas as pd
import pytest

import riskglass
from riskglass.clinical.changes import modifiable_among, orderings
from riskglass.core.schema import Variable


def measured(name, role=None, **fields):
    return Variable(name=name, kind="numeric", role=role or name, **fields)


@pytest.mark.parametrize(
    ("said", "expected"),
    [
        ({}, ("waist", "sbp")),
        ({"sbp": False}, ("waist",)),
        ({"floss": True}, ("floss",)),
        ({"waist": False, "sbp": False}, ()),
    ],
)
def test_known_measurements_are_modifiable_unless_the_study_chooses(said, expected):
    names = ("age", "height", "waist", "sbp", "floss")
    assert modifiable_among([measured(n, modifiable=said.get(n)) for n in names]) == expected


def test_a_plain_fit_has_a_what_if_and_keeps_it_when_saved(tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"age": rng.integers(30, 80, 150), "waist": rng.integers(70, 120, 150)})
    table["ill"] = np.where(table.waist + 6 * rng.logistic(size=150) > 95, "yes", "no")
    quick = {"effort": "quick", "learners": ["logistic"], "jobs": 1}
    run = riskglass.fit(table, "ill", columns={"waist": {"label": "Waist"}}, **quick)
    run.save(tmp_path / "model.riskglass")
    model = riskglass.load(tmp_path / "model.riskglass")
    assert model.modifiable == ("waist",)
    assert "found" in set(model.what_if(table[:30]).status)


def test_repeated_readings_pair_by_name_or_not_at_all():
    def pairs(*names):
        found = orderings([measured(name, name[:3]) for name in names])
        return {(names[each.lower], names[each.upper]) for each in found}

    names = ("sbp_left", "sbp_right", "dbp_right", "dbp_left")
    assert pairs(*names) == {("dbp_left", "sbp_left"), ("dbp_right", "sbp_right")}
    assert pairs("sbp_1", "sbp_2", "dbp_3") == pairs("sbp") == set()


def test_an_ordering_converts_units_and_needs_both_values():
    total = measured("cholesterol", unit="mmol/L")
    (ordering,) = orderings([total, measured("hdl", unit="mg/dL")])
    # 5 mmol/L is 193 mg/dL.
    values = np.array([[5, 190], [5, 195], [np.nan, 195]])
    assert ordering.broken_by(values).tolist() == [False, True, False]
    assert not orderings([total, measured("hdl")])
