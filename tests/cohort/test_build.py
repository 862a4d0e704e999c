import numpy as np
import pandas as pd
import pytest
from support.clinic import GENUINE, clinic, cohort_of, findings, flagged, flow, left_out, patients

from riskglass.core.errors import InputError
from riskglass.core.transforms import compute_columns

FRAME = clinic(200).assign(
    centre=np.resize(["north", "south"], 200), seen=pd.date_range("1970-01-11", periods=200)
)


def test_the_sample_holds_the_files_values_row_for_row():
    cohort = cohort_of(FRAME, site="centre", time="seen")
    sample, smoking = cohort.dataset, cohort.schema.predictors[4]
    assert cohort.schema.names == GENUINE
    assert (sample.values[:, 2] == FRAME.bmi).all()
    assert [smoking.levels[int(code)] for code in sample.values[:, 4]] == FRAME.smoking.tolist()
    assert (sample.site == (FRAME.centre == "south")).all()
    assert (sample.time == np.arange(10, 210)).all()
    assert left_out(cohort) == {"centre": "Names the site", "seen": "Orders the rows in time"}


def test_the_site_is_a_predictor_only_when_named():
    cohort = cohort_of(FRAME, site="centre", predictors=["centre", "age"])
    assert cohort.schema.names == ("centre", "age")


def test_levels_and_ranges_describe_only_the_rows_studied():
    frame = FRAME.assign(ill=FRAME.ill.mask((FRAME.smoking == "former") | (FRAME.age > 60)))
    cohort = cohort_of(frame)
    assert cohort.table.variable("smoking").levels == ("never", "current")
    assert 60 <= cohort.schema.predictors[0].observed[1] <= 70


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"outcome": "Ill"}, r"no column 'Ill' \(given as outcome\)\. Did you mean 'ill'"),
        ({"outcome": ""}, "No outcome is named"),
        ({"exclude": ["smokng"]}, "Did you mean 'smoking'"),
        ({"predictors": ["ill"]}, "'ill' is given as both outcome and predictors"),
        ({"predictors": ["age"], "exclude": ["age"]}, "as both predictors and exclude"),
        ({"predictors": ["age", "age"]}, "twice in predictors"),
        ({"predictors": []}, "predictors is empty"),
        ({"id": "centre", "site": "centre"}, "as both id and site"),
        ({"time": "centre"}, "must hold dates or numbers"),
        ({"exclude": [*GENUINE, "centre"]}, "has no column to predict from"),
    ],
)
def test_unknown_or_contradictory_names_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        cohort_of(FRAME, **settings)


def test_a_row_with_no_site_is_refused_with_the_way_out():
    frame = FRAME.assign(centre=FRAME.centre.mask(FRAME.index == 4))
    with pytest.raises(InputError, match=r"empty in 1 row .* line 5.*\[\[eligibility\]\]"):
        cohort_of(frame, site="centre")
    assert len(cohort_of(frame, site="centre", eligibility=[{"column": "centre"}]).dataset) == 199


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    [
        *("mets_dental", "mets_korea", "mets_labs", "mets_noninvasive"),
        *("perio_screen", "perio_severity", "teen_insulin"),
    ],
)
def test_no_guard_fires_on_the_bench_tables(shared, name):
    path = shared / "data" / "bench" / f"{name}_train.csv"
    frame = pd.read_csv(path)
    cohort = cohort_of(path, outcome=frame.columns[-1])
    assert cohort.schema.names == tuple(frame.columns[:-1])
    assert patients(cohort) == len(frame)


@pytest.mark.slow
def test_the_korean_duplicates_are_those_that_pandas_finds(shared):
    path = shared / "data" / "cohorts" / "korea_nhis_no_sex.csv.gz"
    cohort, frame = cohort_of(path, outcome="smoking"), pd.read_csv(path)
    assert (pd.Series(cohort.dataset.patient).duplicated() == frame.duplicated()).all()
    assert "5,517 rows" in findings(cohort, "duplicate-rows")[0].message


@pytest.mark.slow
def test_teeth_stay_with_their_patient(shared):
    path = shared / "data" / "cohorts" / "creighton_teeth.csv.gz"
    cohort = cohort_of(path, outcome="event", exclude=["time"])
    assert (cohort.identifier, patients(cohort)) == ("id", 5336)
    assert pd.Series(cohort.dataset.patient).groupby(cohort.table.coded("id")).nunique().max() == 1
    assert not {"id", "time"} & set(cohort.schema.names)


@pytest.mark.slow
def test_the_trials_clinic_is_not_its_patient(shared):
    path = shared / "data" / "cohorts" / "opt_periodontal_trial.csv.gz"
    cohort = cohort_of(path, outcome="Preg.ended...37.wk")
    assert (cohort.identifier, patients(cohort)) == ("PID", 814)
    assert flagged(cohort, "site-predictor") == {"Clinic"}
    assert flagged(cohort, "strong-predictor") == {"GA.at.outcome"}


def check_ups(rows=300):
    rng = np.random.default_rng(3)
    normal = {
        "height_cm": (168, 8), "weight_kg": (78, 11), "waist_cm": (94, 11), "sbp": (128, 13),
        "dbp": (80, 8), "glucose": (100, 11), "triglycerides": (150, 30), "hdl": (50, 9),
    }  # fmt: skip
    measured = {name: rng.normal(*spread, rows).round() for name, spread in normal.items()}
    return clinic(rows)[["age", "sex", "ill"]].assign(**measured)


def test_impossible_values_are_missing_before_eligibility_is_judged():
    frame = check_ups().assign(age=lambda frame: frame.age.mask(frame.index == 0, 178))
    cohort = cohort_of(frame, eligibility=[{"column": "age", "at_least": 18}])
    assert flow(cohort) == [("Age missing", 1)]


def test_a_derived_predictor_is_computed_from_the_raw_columns_in_the_sample():
    frame = check_ups()
    cohort = cohort_of(frame, derive={"add": ["bmi"]}, predictors=["age", "bmi"])
    schema = cohort.schema
    assert set(schema.components_only) == {"height_cm", "weight_kg"}
    computed = compute_columns(cohort.dataset.values, schema.steps)[:, schema.derived[0].column]
    np.testing.assert_allclose(computed, frame.weight_kg / (frame.height_cm / 100) ** 2, atol=0.05)


def test_a_formula_still_holds_after_eligibility_drops_a_level_that_it_reads():
    name = "mets_atp3_2005"
    men = [{"column": "sex", "keep": ["male"]}]
    cohort = cohort_of(check_ups(), derive={"add": [name]}, eligibility=men)
    schema = cohort.schema
    computed = compute_columns(cohort.dataset.values, schema.steps)[:, schema.derived[0].column]
    np.testing.assert_array_equal(computed, cohort.table.coded(name))


def test_a_derived_outcome_keeps_its_components_but_not_its_blood_values():
    cohort = cohort_of(check_ups(), outcome="mets_atp3_2005", exclude=["ill"])
    assert set(left_out(cohort)) == {"ill", "glucose", "triglycerides", "hdl"}
    assert {"waist_cm", "sbp", "dbp"} < set(cohort.schema.names)
