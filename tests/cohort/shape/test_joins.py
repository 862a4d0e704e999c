"""Several files and long tables, against plain loops and pandas."""

import tomllib
from datetime import date, timedelta
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import riskglass
from riskglass.cli.app import app
from riskglass.cohort.build import prepare_cohort
from riskglass.cohort.shape.patients import shaped, time_between
from riskglass.core.errors import InputError
from riskglass.core.questions import QuestionError
from riskglass.evaluation.flow import participant_flow
from riskglass.read import long_tables
from riskglass.read.tables import read_table
from riskglass.spec.file import make_plan, read_study

LONG = {"names_from": "test", "values_from": "result", "date": "taken"}
TESTS = {"marker": 1.0, "enzyme": 140.0, "titre": 20.0}


def hospital(seed=0, size=120):
    """Results from after admission give the outcome away."""
    random = np.random.default_rng(seed)
    patients = pd.DataFrame(
        {
            "patient_id": [f"K{seed}{n:05}" for n in random.permutation(size)],
            "admitted": pd.Timestamp("2022-01-01")
            + pd.to_timedelta(random.integers(0, 700, size), "D"),
            "age": random.integers(30, 90, size),
            "died": random.integers(0, 2, size),
        }
    )
    rows = [
        (each.patient_id, each.admitted + timedelta(int(day)), test,
         round(usual * (random.normal(1, 0.1) + (day > 0) * 5 * each.died), 2))
        for each in patients.itertuples()
        for test, usual in TESTS.items()
        for day in random.choice(np.arange(-20, 8), random.integers(1, 6), replace=False)
    ]  # fmt: skip
    labs = pd.DataFrame(rows, columns=["patient_id", "taken", "test", "result"])
    return patients, labs.sample(frac=1, random_state=seed)


def table_of(data, **settings):
    raw, plan = shaped(data, make_plan(**{"outcome": "died", "id": "patient_id"} | settings))
    return read_table(raw, columns=plan.columns)


def with_labs(patients, labs, index_date="admitted", **join):
    return table_of({"": patients, "labs": labs}, index_date=index_date, join={"labs": join})


def question_of(data, **settings):
    with pytest.raises(QuestionError) as stopped:
        prepare_cohort(data, make_plan(outcome="died", **settings))
    return stopped.value.question


@pytest.mark.parametrize(("seed", "before", "after"), [(0, None, None), (1, 7, -1), (2, 3, 2)])
def test_each_summary_is_that_of_the_rows_in_the_window(seed, before, after):
    patients, labs = hospital(seed, size=40)
    takes = {
        "first": lambda v: v[0], "last": lambda v: v[-1], "mean": np.mean, "lowest": min,
        "highest": max, "count": len,
    }  # fmt: skip
    window = {"days_before": before, "days_after": after}
    frame = with_labs(patients, labs, **LONG, **window, take=list(takes)).frame
    results = sorted(labs.itertuples(), key=lambda row: row.taken)
    for at, patient in enumerate(patients.itertuples()):
        for test in TESTS:
            values = [
                row.result
                for row in results
                if (row.patient_id, row.test) == (patient.patient_id, test)
                and -(before or 999) <= (row.taken - patient.admitted).days <= (after or 0)
            ]
            for take, summary in takes.items():
                wanted = summary(values) if values or take == "count" else np.nan
                assert frame[f"{test}_{take}"].iloc[at] == pytest.approx(wanted, nan_ok=True)


def test_no_value_from_after_the_index_date_reaches_the_model():
    patients, labs = hospital()
    late = labs["taken"] > labs["patient_id"].map(patients.set_index("patient_id")["admitted"])
    plan = make_plan(outcome="died", index_date="admitted", join={"labs": LONG | {"take": "last"}})
    whole, early = (
        prepare_cohort({"": patients, "labs": own}, plan) for own in (labs, labs[~late])
    )
    assert set(TESTS) <= set(whole.schema.names)
    np.testing.assert_array_equal(whole.dataset.values, early.dataset.values)


def test_times_of_day_count_only_where_both_dates_have_them():
    labs = pd.DataFrame(
        {"patient_id": 1, "taken": ["2024-03-01 08:00", "2024-03-01 15:00"], "crp": [5, 90]}
    )
    for admitted, wanted in (("2024-03-01 09:30", 5), ("2024-03-01", 90)):
        patients = pd.DataFrame({"patient_id": [1], "admitted": [admitted]})
        assert with_labs(patients, labs, date="taken", take="last").frame["crp"].item() == wanted


def test_each_admission_of_a_patient_has_its_own_window():
    patients = pd.DataFrame({"patient_id": 1, "admitted": ["2024-01-10", "2024-06-10", None]})
    labs = pd.DataFrame({"patient_id": 1, "taken": ["2024-01-05", "2024-06-01"], "crp": [5, 90]})
    frame = with_labs(patients, labs, date="taken", take=["last", "count"]).frame
    np.testing.assert_array_equal(frame[["crp_last", "crp_count"]], [[5, 1], [90, 2], [np.nan] * 2])


@pytest.mark.parametrize("given", [{}, {"take": "last"}, LONG, LONG | {"take": "last"}])
def test_a_dated_table_with_no_index_date_is_asked_about_and_the_first_answer_is_safe(given):
    patients, labs = hospital()
    data = {"": patients, "labs": labs}
    question = question_of(data, join={"labs": given})
    answered = table_of(data, **question.answers[0].settings)
    wanted = with_labs(patients, labs, **LONG, take="last")
    pd.testing.assert_frame_equal(answered.frame, wanted.frame)


def test_one_dated_row_for_each_patient_is_held_to_the_index_date_too():
    patients, _ = hospital()
    scans = patients[["patient_id"]].assign(scanned=patients["admitted"] + timedelta(3), size=2.5)
    data = {"": patients, "scans": scans}
    answer = question_of(data, id="patient_id", index_date="admitted").answers[0]
    assert table_of(data, **answer.settings).frame["size"].isna().all()


def test_a_join_that_would_multiply_rows_names_the_ids():
    patients, _ = hospital()
    extra = patients[["patient_id"]].assign(score=np.arange(len(patients)) / 7)
    extra = pd.concat([extra, extra[:1].assign(score=99.5)])
    with pytest.raises(InputError, match=f"several rows: '{patients['patient_id'][0]}'\\."):
        table_of({"": patients, "extra": extra})


def test_unmatched_and_doubled_ids_are_in_the_flow():
    patients, _ = hospital()
    extra = patients[["patient_id"]].assign(score=np.random.default_rng(0).normal(size=120))[10:]
    strangers = pd.DataFrame({"patient_id": ["X1", "X2", None], "score": 1.0})
    data = {"": patients, "extra": pd.concat([extra, extra[:4], strangers])}
    flow = participant_flow(prepare_cohort(data, make_plan(outcome="died")))
    assert flow.joined == {
        "Rows of 'extra' that match no patient": 3,
        "Rows of 'extra' that repeat another exactly": 4,
        "Patients not in 'extra', kept": 10,
    }
    plan = make_plan(outcome="died", join={"extra": {"required": True}})
    flow = participant_flow(prepare_cohort(data, plan))
    assert (flow.rows_read, flow.rows_used) == (120, 110)
    assert flow.exclusions[0].reason == "Not in 'extra'"


def test_007_and_7_are_neither_joined_nor_kept_apart_quietly():
    patients = pd.DataFrame({"patient_id": ["007", "008", "120"], "died": [0, 1, 0]})
    extra = pd.DataFrame({"patient_id": [7.0, 8.0, 120.0], "score": [1.5, 2.5, 3.5]})
    data = {"": patients, "extra": extra}
    same, apart = question_of(data).answers
    assert table_of(data, **same.settings).frame["score"].tolist() == [1.5, 2.5, 3.5]
    assert table_of(data, **apart.settings).frame["score"].count() == 1
    data[""] = patients.assign(patient_id=["007", "7", "120"])
    with pytest.raises(InputError, match="would confuse: '007', '7'"):
        table_of(data, **same.settings)


def test_files_and_sheets_are_joined_and_appended_by_a_study_file_as_pandas_does(tmp_path):
    patients, _ = hospital()
    random = np.random.default_rng(1)
    ward = pd.DataFrame({"key": patients["patient_id"], "age": random.integers(1, 9, 120)})[5:]
    urine = patients[["patient_id"]].assign(gravity=random.integers(1001, 1030, 120) / 1000)
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        patients.to_excel(book, sheet_name="Patients", index=False)
        ward.to_excel(book, sheet_name="Ward", index=False)
    urine[:70].to_csv(tmp_path / "a.csv", sep=";", decimal=",", index=False)
    urine[70:].to_csv(tmp_path / "b.csv", index=False)
    (tmp_path / "study.toml").write_text(
        'data = "book.xlsx"\noutcome = "died"\nid = "patient_id"\nreading.sheet = "Patients"\n'
        '[join.ward]\nsheet = "Ward"\nid = "key"\n'
        '[join.urine]\ndata = "a.csv"\nappend = ["b.csv"]\n'
    )
    frame = read_table(shaped(*read_study(tmp_path / "study.toml"))[0]).frame
    ward.columns = ["patient_id", "ward_age"]
    wanted = patients.merge(ward, how="left").merge(urine, how="left")
    names = ["age", "died", "ward_age", "gravity"]
    np.testing.assert_array_equal(frame[names], wanted[names])


def test_pyarrow_and_the_general_reader_give_one_table(tmp_path, monkeypatch):
    patients, labs = hospital()
    labs.to_csv(tmp_path / "labs.csv", index=False)
    general = with_labs(patients, tmp_path / "labs.csv", **LONG, take=["last", "mean"])
    monkeypatch.setattr(long_tables, "BATCH_ROWS", 4)
    raw = long_tables.read_long_table(
        tmp_path / "labs.csv", make_plan(outcome="").reading, date="taken"
    )
    assert not raw.column("taken", "").textual
    fast = with_labs(patients, tmp_path / "labs.csv", **LONG, take=["last", "mean"])
    pd.testing.assert_frame_equal(fast.frame, general.frame)
    lines = (tmp_path / "labs.csv").read_text().splitlines()
    lines[-9] = lines[-9].rpartition(",")[0] + ',"5'
    (tmp_path / "labs.csv").write_text("\n".join(lines))
    with pytest.raises(InputError, match="quotation mark"):
        with_labs(patients, tmp_path / "labs.csv", **LONG, take="last")


def test_codes_and_units_are_not_averaged_away():
    patients, labs = hospital()
    clean = with_labs(patients, labs, **LONG, take="mean")
    codes = labs[labs["test"] == "enzyme"][:40].assign(result=-99.0)
    coded = with_labs(patients, pd.concat([labs, codes]), **LONG, take="mean")
    pd.testing.assert_series_equal(coded.frame["enzyme_mean"], clean.frame["enzyme_mean"])
    labs["unit"] = np.where(np.arange(len(labs)) % 2, "mg/dL", "mmol/L")
    with pytest.raises(InputError, match=r"'enzyme' .* more than one unit"):
        with_labs(patients, labs, **LONG, take="mean")


@pytest.mark.parametrize("names", [("test", "result"), ("Untersuchung", "Befund")])
def test_a_long_table_of_patients_is_asked_about(names):
    patients, labs = hospital()
    long = labs.merge(patients).rename(columns=dict(zip(("test", "result"), names, strict=True)))
    question = question_of(long)
    assert (question.code, question.columns) == ("one-row-per-patient", names)
    answered = table_of(long, **question.answers[0].settings).frame.set_index("patient_id")
    wanted = with_labs(patients, labs, **LONG, take="last").frame.set_index("patient_id")
    pd.testing.assert_frame_equal(answered.sort_index(), wanted.sort_index(), check_like=True)
    kept = prepare_cohort(long, make_plan(outcome="died", **question.answers[-1].settings))
    assert len(kept.dataset) == len(long)


def visits():
    random = np.random.default_rng(3)
    return pd.DataFrame(
        {
            "patient_id": np.repeat(np.arange(60), 3),
            "visit": np.tile([3, 1, 2], 60),
            "sex": np.repeat(random.choice(["F", "M"], 60), 3),
            "pulse": random.integers(50, 110, 180).astype(float),
            "pain": random.normal(5, 1, 180).round(1),
            "died": np.repeat(random.integers(0, 2, 60), 3),
        }
    )


def test_repeated_visits_are_asked_nothing_and_can_be_made_one():
    frame = visits()
    assert len(prepare_cohort(frame, make_plan(outcome="died")).dataset) == 180
    frame.loc[1, "pulse"] = np.nan
    first = table_of(frame, reshape={"date": "visit", "take": "first"}).frame
    np.testing.assert_array_equal(first["pulse"], frame["pulse"][1::3])
    means = table_of(frame, reshape={"date": "visit", "take": "mean"}).frame
    assert list(means) == ["patient_id", "sex", "pulse_mean", "pain_mean", "died"]
    np.testing.assert_allclose(means["pulse_mean"], frame.groupby("patient_id")["pulse"].mean())


def test_an_outcome_that_differs_between_visits_is_asked_about():
    frame = visits()
    frame.loc[frame["visit"] != 2, "died"] = 0
    question = question_of(frame, id="patient_id", reshape={"date": "visit", "take": "first"})
    ever, last, _ = (table_of(frame, **each.settings).frame["died"] for each in question.answers)
    assert (ever.tolist(), last.sum()) == (frame["died"][2::3].tolist(), 0)


def test_an_age_in_whole_years_is_the_number_of_birthdays():
    random = np.random.default_rng(0)
    born = [date(1940, 1, 1) + timedelta(int(n)) for n in random.integers(0, 20_000, 2000)]
    seen = [
        date(2020, 1, 1) + (day.replace(year=2020) - date(2020, 1, 1)) + timedelta(int(n))
        for day, n in zip(born, random.integers(-2, 3, 2000), strict=True)
    ]
    wanted = [
        end.year - start.year - ((end.month, end.day) < (start.month, start.day))
        for start, end in zip(born, seen, strict=True)
    ]
    years = time_between(np.array(born, "M8[D]"), np.array(seen, "M8[D]"), "years")
    assert np.floor(years).tolist() == wanted


def test_a_duration_that_ends_after_the_index_date_is_no_predictor():
    patients, _ = hospital()
    days = pd.to_timedelta(np.random.default_rng(0).integers(1, 30, (2, 120)).ravel(), "D")
    patients["onset"], patients["left"] = (
        patients["admitted"] - days[:120],
        patients["admitted"] + days[120:],
    )
    durations = {
        "delay": {"start": "onset", "end": "admitted", "unit": "days"},
        "stay": {"start": "admitted", "end": "left", "unit": "days"},
    }
    cohort = prepare_cohort(
        patients, make_plan(outcome="died", index_date="admitted", durations=durations)
    )
    assert cohort.schema.names == ("age", "delay")
    assert cohort.table.frame["delay"].tolist() == days[:120].days.tolist()


def test_inspect_proposes_settings_that_work(tmp_path):
    for name, frame in zip(("patients", "labs"), hospital(), strict=True):
        frame.to_csv(tmp_path / f"{name}.csv", index=False)
    study = tmp_path / "study.toml"
    words = ["inspect", tmp_path / "patients.csv", "--join", tmp_path / "labs.csv", "--out", study]
    assert CliRunner().invoke(app, [*map(str, words), "--outcome", "died"]).exit_code == 0
    lines = study.read_text().splitlines()
    assert "K0" not in "".join(lines)
    start = lines.index("# Use each test's last value by 'taken', on or before 'admitted'.") + 1
    lines[start : start + 6] = [line[2:] for line in lines[start : start + 6]]
    study.write_text("\n".join(lines))
    found = riskglass.inspect(study)
    assert (found.question, set(found.predictors)) == (None, {"age", *TESTS})


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("joined")
    for name, frame in zip(("patients", "private_extract"), hospital(), strict=True):
        frame.to_csv(folder / f"{name}.csv", index=False)
    labs = LONG | {"data": str(folder / "private_extract.csv"), "take": ["last", "mean"]}
    run = riskglass.fit(
        folder / "patients.csv", "died", index_date="admitted", join={"labs": labs},
        learners=["ridge"], effort="quick", jobs=1,
    )  # fmt: skip
    return run, folder


@pytest.mark.filterwarnings("ignore::riskglass.RiskglassWarning")
def test_new_patients_are_shaped_as_the_cohort_was(fitted):
    model, (patients, labs) = fitted[0].model, hospital(seed=5)
    patients.index += 1000
    wide = with_labs(patients, labs, **LONG, take=["last", "mean"]).frame
    risks = model.risk({"patients": patients, "labs": labs})
    assert risks.index.equals(patients.index)
    np.testing.assert_array_equal(risks, model.risk(wide))
    alone = {"patients": patients[:1], "labs": labs[labs["test"] != "titre"]}
    gaps = wide[:1].assign(titre_last=np.nan, titre_mean=np.nan)
    assert model.risk(alone).item() == model.risk(gaps).item()
    assert model.explain(alone).values.index.tolist() == [1000]
    assert model.risk(alone | {"labs": labs[:0]}).notna().all()
    with pytest.raises(InputError, match="made with 'labs' joined"):
        model.risk(patients)


def test_validation_takes_the_same_tables_and_knows_its_own(fitted):
    model = fitted[0].model
    found = model.validate(dict(zip(("patients", "labs"), hospital(seed=5), strict=True)))
    assert len(found.cohort.dataset) == 120
    assert found.validated["auroc"].estimate < 0.7
    with pytest.raises(InputError, match="holds the patients that this model was fitted"):
        model.validate(dict(zip(("patients", "labs"), hospital(), strict=True)))


def test_the_model_holds_no_path_and_the_study_file_replays(fitted):
    run, folder = fitted
    run.model.save(folder / "model.riskglass")
    with ZipFile(folder / "model.riskglass") as archive:
        assert not any(b"private_extract" in archive.read(name) for name in archive.namelist())
    contents = run.contents(folder / "run")
    assert b"private_extract" not in contents.results
    text = contents.files["study.toml"]
    assert tomllib.loads(text)["join"]["labs"]["data"] == "../private_extract.csv"
    (folder / "run").mkdir()
    (folder / "run" / "study.toml").write_text(text)
    again = prepare_cohort(*read_study(folder / "run" / "study.toml"))
    np.testing.assert_array_equal(again.dataset.values, run.cohort.dataset.values)
    files = [folder / name for name in ("model.riskglass", "patients.csv")]
    words = ["predict", *files, "--join", folder / "private_extract.csv", "--out", folder / "r.csv"]
    assert CliRunner().invoke(app, list(map(str, words))).exit_code == 0
    wanted = run.model.risk_model.risk(run.cohort.dataset.values)[:, 0]
    np.testing.assert_allclose(pd.read_csv(folder / "r.csv")["risk"], wanted, atol=1e-6)


def test_follow_up_ends_at_the_first_row_with_the_event_or_else_at_the_last():
    frame = pd.DataFrame(
        {"patient_id": [1, 1, 1, 2, 2], "years": [3, 1, 2, 1, 4], "died": [1, 0, 1, 0, 0],
         "visit": [3, 1, 2, 1, 2], "pulse": [90, 60, 70, 80, 85]}
    )  # fmt: skip
    reshape = {"date": "visit", "take": "first", "outcome_from": "highest"}
    found = table_of(frame, reshape=reshape, follow_up="years", horizon=2).frame
    assert found[["pulse", "died", "years"]].to_numpy().tolist() == [[60, 1, 2], [80, 0, 4]]


@pytest.mark.parametrize(
    ("admitted", "taken"),
    [
        ("2024-03-01", ["2024-03-01T20:00:00+09:00", "2024-03-02T07:00:00+09:00"]),
        ("2024-03-01T12:00Z", ["2024-03-01T20:00:00+09:00", "2024-03-01T22:00:00+09:00"]),
        ("13/03/2024", [20240312, 20240314]),
        (45000, [44990, 45001]),
    ],
)
def test_the_window_holds_however_dates_are_written(admitted, taken):
    patients = pd.DataFrame({"patient_id": [1], "admitted": [admitted]})
    labs = pd.DataFrame({"patient_id": 1, "taken": taken, "crp": [5, 90]})
    assert with_labs(patients, labs, date="taken", take="last").frame["crp"].item() == 5
