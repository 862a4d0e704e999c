import numpy as np
import pytest

from riskglass.clinical.measurements import MEASUREMENTS, SCREENED, units_of
from riskglass.clinical.naming import is_called, unit_written
from riskglass.core.errors import InputError
from riskglass.core.schema import Variable


@pytest.mark.parametrize(
    ("role", "value", "source", "target", "expected"),
    [
        ("glucose", 100, "mg/dL", "mmol/L", 5.551),
        ("triglycerides", 150, "MG/DL", "mmol/l", 1.6935),
        ("hdl", 40, "mg/dL", "mmol/L", 1.0344),
        ("insulin", 15, "mIU/L", "pmol/L", 90),
        ("creatinine", 1, "mg/dL", "umol/L", 88.4),
        ("uric_acid", 5, "mg/dL", "μmol/L", 297.4),
        ("hba1c", 53, "mmol/mol", "%", 7.0),
        ("temperature", 98.6, "°F", "°C", 37),
        ("height", 70, "inches", "m", 1.778),
    ],
)
def test_conversions_give_the_published_values(role, value, source, target, expected):
    assert MEASUREMENTS[role].convert(value, source, target) == pytest.approx(expected, rel=1e-4)


def test_every_conversion_can_be_undone():
    values = np.array([0.5, 80.0])
    for role in MEASUREMENTS:
        for unit in units_of(role):
            there = MEASUREMENTS[role].convert(values, units_of(role)[0], unit)
            np.testing.assert_allclose(
                MEASUREMENTS[role].convert(there, unit, units_of(role)[0]), values
            )


def test_the_ranges_are_nested():
    for known in MEASUREMENTS.values():
        lows, highs = zip(known.plausible, known.usual, known.typical, strict=True)
        assert [*lows, *highs[::-1]] == sorted([*lows, *highs]), known.role


def test_a_unit_of_something_else_is_refused():
    with pytest.raises(InputError, match=r"'cm' is not a unit of fasting glucose.*'mmol/L'"):
        MEASUREMENTS["glucose"].convert(5.0, "cm", "mg/dL")


def named(name, label=""):
    variable = Variable(name=name, kind="numeric", label=label)
    found = [known for known in SCREENED.values() if is_called(variable, known.names)]
    return [(known.role, unit_written(variable, known)) for known in found]


@pytest.mark.parametrize(
    ("name", "role", "unit"),
    [
        ("Waist circumference (cm)", "waist", "cm"),
        ("fasting blood sugar", "glucose", ""),
        ("FastingGlucose_mmol_L", "glucose", "mmol/L"),
        ("HDL-C, mg/dL", "hdl", "mg/dL"),
        ("Mean systolic blood pressure", "sbp", ""),
        ("BPXDI2", "dbp", ""),
        ("age in months", "age", "months"),
        ("height_in", "height", "in"),
        ("HbA1c (%)", "hba1c", "%"),
        ("ogtt_insulin_030", "insulin_30", ""),
        ("Insulin 2h (µIU/mL)", "insulin_120", "µU/mL"),
    ],
)
def test_names_as_people_write_them(name, role, unit):
    assert named(name) == [(role, unit)]


@pytest.mark.parametrize(
    "name",
    [
        *("glucose_change", "hdl_ratio", "log_tg", "height_z", "age_group", "sample_weight"),
        *("weight loss", "birth weight", "insulin_dose", "urine glucose", "non_hdl", "height_3m"),
    ],
)
def test_a_name_that_only_contains_a_measurement_is_not_one(name):
    assert named(name) == []


def test_a_label_can_name_a_column_or_overrule_its_name():
    assert named("f10", "FBS") == [("glucose", "")]
    assert named("age", "Age at the visit, months") == [("age", "months")]
    assert named("weight", "Final survey weight") == []
    assert named("log_tg", "Triglycerides") == []
