import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.deriving import adults, changes, findings, screened

from riskglass.core.errors import InputError

RNG = np.random.default_rng(0)


def spoilt(column, *values, frame=None):
    frame = adults() if frame is None else frame
    frame.loc[: len(values) - 1, column] = values
    return frame


def test_impossible_values_become_missing_in_the_ledger_and_no_row_goes():
    frame = adults().assign(height=lambda f: f["height"] / 100)
    frame.loc[3, "age"], frame.loc[4, "height"], frame.loc[5, "glucose"] = 178, 2.56, 0
    table = screened(frame)
    assert changes(table) == {
        ("age", "Impossible value"): (4,),
        ("height", "Impossible value"): (5,),
        ("glucose", "Impossible value"): (6,),
    }
    assert (len(table.frame), table.frame.isna().sum().sum()) == (300, 3)
    height = table.variables["height"]
    assert (height.role, height.unit, height.plausible) == ("height", "m", (0.18, 2.52))
    assert table.variables["sex"].role == "sex"
    assert "'age' has 1 value outside the possible range of 0 to 123 years" in str(table.findings)


def test_extreme_patients_are_kept():
    extremes = {
        "age": (0.1, 112), "height": (105, 228), "weight": (24, 340), "waist": (48, 215),
        "sbp": (50, 290), "dbp": (20, 190), "glucose": (22, 1400), "triglycerides": (11, 9000),
        "hdl": (3, 190), "insulin": (0.2, 680),
    }  # fmt: skip
    assert changes(screened(pd.concat([adults(), pd.DataFrame(extremes)]))) == {}


def test_babies_among_adults_are_not_taken_for_inches():
    babies = pd.DataFrame({"age": [0.5, 0.7], "height": [66, 69], "waist": [38, 41], "weight": 8})
    assert changes(screened(pd.concat([adults(), babies]))) == {}


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("weight", RNG.lognormal(10, 1, 400)),
        ("weight", RNG.lognormal(0, 1, 400)),
        ("weight", RNG.lognormal(4.2, 1, 400)),
        ("age", RNG.uniform(0, 216, 400).round()),
        ("age", RNG.uniform(0, 125, 400).round()),
        ("age", RNG.uniform(7000, 30_000, 400).round()),
        ("height", RNG.normal(0.3, 1, 400)),
        ("glucose", RNG.normal(0, 1, 400)),
        ("triglycerides", RNG.normal(0.5, 0.5, 400)),
        ("triglycerides", np.r_[0, 1, RNG.beta(9, 7, 398)]),
        ("cholesterol", np.r_[0, 0, RNG.gamma(2, 140, 398)]),
    ],
)
def test_a_column_that_only_has_a_measurements_name_is_left_alone(name, values):
    table = screened(pd.DataFrame({name: values}))
    assert changes(table) == {}
    assert (table.variables[name].role, table.variables[name].plausible) == ("", None)
    assert "do not look like" in findings(table)["measurement-not-recognised"].message


def test_criteria_coded_as_yes_no_or_grades_are_left_alone():
    flags = {name: RNG.integers(0, 2, 100) for name in ("triglycerides", "hdl_mmol", "waist")}
    table = screened(pd.DataFrame(flags | {"creatinine": RNG.integers(0, 4, 100)}))
    assert changes(table) == {}
    assert not any(variable.role for variable in table.variables.values())


def test_an_age_that_may_be_months_or_bands_gets_no_unit():
    assert screened(pd.DataFrame({"age": RNG.integers(1, 14, 100)})).variables["age"].unit == ""
    months = screened(pd.DataFrame({"age_months": RNG.integers(1, 216, 100)}))
    assert (months.variables["age_months"].unit, changes(months)) == ("months", {})


def test_a_unit_that_the_values_contradict_changes_nothing():
    frame = pd.DataFrame({"glucose (mg/dL)": RNG.normal(5.5, 0.6, 50)})
    table = screened(frame)
    assert changes(table) == {}
    assert "They look like mmol/L" in findings(table)["unit-contradicted"].message
    with pytest.raises(InputError, match="contradict that"):
        screened(frame, columns={"glucose (mg/dL)": {"role": "glucose"}})


@pytest.mark.parametrize(
    ("column", "scale", "values", "reason"),
    [
        ("glucose", 1, (5.4,), "Probably in mmol/L, not mg/dL"),
        ("glucose", 1, (5.4, 4.9, 6.2, 5.1, 5.8, 14.0), "Probably in mmol/L, not mg/dL"),
        ("glucose", 0.05551, (95, 104), "Probably in mg/dL, not mmol/L"),
        ("triglycerides", 0.01129, (140,), "Probably in mg/dL, not mmol/L"),
        ("height", 1, (1.72, 1.6), "Probably in m, not cm"),
        ("waist", 1, (34,), "Probably in inches, not cm"),
    ],
)
def test_values_in_another_unit_are_not_modelled(column, scale, values, reason):
    frame = adults().assign(**{column: lambda f: f[column] * scale})
    table = screened(spoilt(column, *values, frame=frame))
    assert changes(table) == {(column, reason): tuple(range(1, len(values) + 1))}
    assert findings(table)["unit-mix-up"].columns == (column,)


def test_a_second_site_in_another_unit_is_found():
    frame = adults()
    frame.loc[:119, "glucose"] *= 0.05551
    assert list(changes(screened(frame)).values()) == [tuple(range(1, 121))]


def test_a_tail_that_thins_out_is_kept():
    values = np.r_[RNG.lognormal(4.9, 0.4, 300), 12, 15, 17, 19, 22, 25, 28, 33]
    table = screened(pd.DataFrame({"glucose": values}))
    assert changes(table) == {}
    assert "were kept" in findings(table)["possible-unit-mix-up"].message


@pytest.mark.parametrize(
    ("rest", "cells", "codes"),
    [
        (RNG.integers(0, 8, 200), [99, 77, 99], (77, 99)),
        (RNG.normal(30, 5, 200), [999], (999,)),
        (RNG.normal(30, 5, 200), [-9, -9, -8], (-9, -8)),
        (RNG.normal(0, 5, 200), [-999], (-999,)),
        (RNG.integers(1, 3, 200), [9, 9, 7], (7, 9)),
        (np.r_[RNG.lognormal(5, 0.7, 200), 2000], [999] * 12, (999,)),
        (RNG.integers(20, 95, 200), [99], ()),
        (RNG.integers(95, 97, 200), [97, 98, 99] * 20, ()),
        (RNG.integers(0, 2, 200), [-1] * 50, ()),
        (RNG.integers(1, 3, 200), [8] * 40, ()),
        (RNG.poisson(3, 200), [88], ()),
        (RNG.poisson(1, 200), [7, 9], ()),
        (RNG.integers(-12, 12, 200), [-9], ()),
        (RNG.uniform(10, 980, 200), [999] * 12, ()),
    ],
)
def test_missing_codes_are_told_from_real_values(rest, cells, codes):
    table = screened(pd.DataFrame({"x": np.r_[cells, rest].astype(float)}))
    assert table.variables["x"].missing_codes == codes
    assert table.frame["x"].isna().sum() == np.isin(cells, codes).sum()
    assert ("missing-code" in findings(table)) == bool(codes)


def test_a_code_in_a_known_measurement_is_remembered_for_prediction():
    table = screened(spoilt("glucose", 999, 999, 999, frame=spoilt("age", 999)))
    assert (
        table.variables["age"].missing_codes == table.variables["glucose"].missing_codes == (999,)
    )


def test_what_the_user_declares_wins():
    frame = spoilt("sbp", 0, 210).assign(score=np.r_[999, RNG.normal(30, 5, 299)])
    declared = {"sbp": {"plausible": (0, 200)}, "score": {"missing_codes": ()}}
    assert changes(screened(frame, columns=declared)) == {("sbp", "Impossible value"): (2,)}
    assert changes(screened(spoilt("sbp", 0), columns={"sbp": {"role": "none"}})) == {}
    opaque = spoilt("glucose", 0).rename(columns={"glucose": "f10"})
    for how in ({"columns": {"f10": {"role": "glucose"}}}, {"derive": {"map": {"glucose": "f10"}}}):
        assert changes(screened(opaque, **how)) == {("f10", "Impossible value"): (1,)}


def test_zeros_that_may_be_a_dose_of_insulin_are_kept():
    table = screened(adults().assign(insulin=RNG.integers(10, 60, 300) * (RNG.random(300) < 0.4)))
    assert changes(table) == {}
    assert findings(table)["possible-missing-code"].columns == ("insulin",)


@settings(max_examples=8)
@given(st.integers(0, 10_000), st.integers(2, 200), st.booleans())
def test_a_clean_cohort_of_any_size_is_unchanged(seed, rows, molar):
    frame = adults(rows, seed)
    if molar:
        frame[["glucose", "triglycerides", "hdl"]] *= [0.05551, 0.01129, 0.02586]
    table = screened(frame)
    assert changes(table) == {}
    assert table.variables["glucose"].unit == ("mmol/L" if molar else "mg/dL")


def test_pimas_zeros_are_caught_and_no_pregnancies_is_not(shared):
    table = screened(shared / "data/cohorts/pima.csv.gz")
    blanked = {column: len(lines) for (column, _), lines in changes(table).items()}
    assert blanked == {"glucose": 5, "pressure": 35, "triceps": 227, "insulin": 374, "mass": 11}
    assert (table.frame["pregnant"] == 0).sum() == 111


@pytest.mark.slow
def test_real_cohorts_raise_no_false_alarm(shared):
    files = [*shared.glob("data/bench/*_train.csv"), *shared.glob("data/[cf]o*/*")]
    reasons = ("Impossible", "Missing code", "Probably")
    blanked = {
        (path.name, column): len(lines)
        for path in files
        if path.name != "pima.csv.gz"
        for (column, reason), lines in changes(screened(path)).items()
        if reason.startswith(reasons)
    }
    assert len(files) >= 17
    # One woman of 58 kg has a waist of 34 and hips of 40, among centimetres.
    assert blanked == {("malaysia_workers_omega3.sav", name): 1 for name in ("f6", "f7")}
