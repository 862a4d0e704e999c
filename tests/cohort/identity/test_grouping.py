import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support.clinic import GENUINE, clinic, cohort_of, flagged, left_out, patients

from riskglass.evaluation.flow import participant_flow

BENCHMARK = runpy.run_path(str(Path(__file__).parents[3] / "benchmarks" / "guards.py"))


def visits(seed=0, **design):
    design = {"each": 4, "code": "none", "sex": True, "shuffled": True} | design
    return BENCHMARK["visits"](np.random.default_rng(seed), **design)


def counted(cohort):
    return cohort.table.count_patients(cohort.dataset.patient)


def whole(cohort, who):
    return (pd.Series(cohort.dataset.patient).groupby(who).nunique() == 1).mean()


@pytest.mark.parametrize("code", ["numbers", "text"])
@pytest.mark.parametrize(("each", "sex", "size"), [(2, False, 150), (6, True, 40), (20, False, 60)])
def test_a_code_under_any_heading_names_the_patient(code, each, sex, size):
    frame, who = visits(code=code, each=each, sex=sex, patients=size)
    cohort = cohort_of(frame, "y")
    assert left_out(cohort) == {"k": "Patient identifier"}
    assert (cohort.identifier, patients(cohort), whole(cohort, who)) == ("k", size, 1)


@pytest.mark.parametrize("code", ["numbers", "none"])
def test_what_was_measured_once_for_each_patient_stays_a_predictor(code):
    frame, who = visits(code=code)
    rng = np.random.default_rng(1)
    once = {"g": rng.normal(3400, 500, 150).round(), "h": rng.lognormal(8, 1, 150).round()}
    cohort = cohort_of(frame.assign(**{name: once[name][who] for name in once}), "y")
    assert set(left_out(cohort)) <= {"k"}
    assert whole(cohort, who) > 0.98


@pytest.mark.parametrize("each", [2, 6])
def test_visits_in_order_need_no_identifier(each):
    frame, who = visits(each=each, shuffled=False)
    cohort = cohort_of(frame, "y")
    assert whole(cohort, who) > 0.97
    assert counted(cohort) == pytest.approx(150, rel=0.05)
    assert "near-copies" in [found.code for found in cohort.table.findings]


def test_noise_validates_at_chance_when_shuffled_visits_have_no_identifier():
    scores = []
    for seed, each in enumerate((2, 3, 6)):
        sample = cohort_of(visits(seed, each=each)[0], "y").dataset
        splits = (sample.patient, np.arange(len(sample)))
        scores.append([BENCHMARK["validated"](sample, groups)[0] for groups in splits])
    guarded, by_rows = np.mean(scores, axis=0)
    assert guarded < 0.58 < 0.8 < by_rows


def test_a_few_steady_measurements_among_many_that_vary_join_the_rows():
    rng, who = np.random.default_rng(0), np.arange(600) % 200
    steady = rng.normal([55, 170, 75], [12, 9, 14], (200, 3)).round()[who]
    frame = pd.DataFrame(np.c_[steady, rng.normal(size=(600, 12))]).add_prefix("v")
    assert whole(cohort_of(frame.assign(ill=who % 2)), who) > 0.97


def with_formulas(rows):
    """Tables of different patients, each with columns that are computed from the others."""
    rng = np.random.default_rng(rows)
    usual = rng.normal([168, 26, 20, 125, 15, 200, 52], [9, 4, 6, 14, 7, 35, 10], (rows, 7))
    height, bmi, waist, sbp, dbp, total, hdl = usual.round().T
    weight, age = (
        (bmi * height**2 / 1e4 + rng.normal(size=rows)).round(),
        rng.integers(25, 85, rows),
    )
    bmi, waist, dbp = weight / height**2 * 1e4, waist + 0.9 * weight, dbp + sbp // 2
    fat, creatinine = rng.lognormal([4.8, 0], [0.5, 0.25], (rows, 2)).round(2).T
    egfr = 142 * np.minimum(creatinine, 1) ** -0.3 * np.maximum(creatinine, 1) ** -1.2 * 0.994**age
    a, b = (waist - 90) / 9, np.maximum((sbp - 130) / 13, (dbp - 85) / 8)
    return {
        "body": [
            height,
            weight,
            waist,
            bmi.round(1),
            waist / height,
            waist / bmi**0.67,
            abs(bmi - 26),
        ],
        "pressure": [
            sbp,
            dbp,
            age,
            sbp - dbp,
            sbp / dbp,
            (sbp - 125) * (age - 55),
            (age - 55) ** 2,
        ],
        "lipids": [total, hdl, fat, total - hdl - fat / 5, total / hdl, np.log(fat / hdl)],
        "kidney": [age, creatinine, weight, sbp, egfr.round(), age // 10 + sbp // 20 - egfr // 15],
        "scores": [waist, sbp, dbp, a, b, a + b, a * b, a - b, abs(a - b)],
    }


@pytest.mark.parametrize("rows", [150, 700])
@pytest.mark.parametrize("kind", ["body", "pressure", "lipids", "kidney", "scores", "all"])
def test_computed_columns_join_nobody(kind, rows):
    tables = with_formulas(rows)
    columns = tables.get(kind) or [column for table in tables.values() for column in table]
    frame = pd.DataFrame(np.column_stack(columns)).add_prefix("v")
    frame = frame.sort_values("v0") if rows > 500 else frame
    assert patients(cohort_of(frame.assign(ill=clinic(rows).ill))) == rows


def test_computed_columns_hide_no_visits():
    frame, who = visits()
    frame = frame.assign(ratio=frame.c / frame.b, product=(frame.c - 135) * (frame.e - 200))
    assert whole(cohort_of(frame, "y"), who) > 0.9


@pytest.mark.parametrize("settings", [{}, {"id": "patient_id"}])
def test_missed_visits_are_no_copies(settings):
    frame, who = visits(code="numbers", shuffled=False)
    frame.loc[(frame.index % 4 > 1) & (who % 3 == 0), list("abcde")] = np.nan
    cohort = cohort_of(frame.rename(columns={"k": "patient_id"}), "y", **settings)
    assert patients(cohort) == counted(cohort) == 150


@pytest.mark.parametrize("names", [("id", "case.id"), ("id", "paar"), ("v1", "v2")])
def test_matched_patients_are_counted_singly_and_kept_together(names):
    rows, frame = np.arange(600), clinic(600)
    case = rows // 3 * 3
    frame = frame.assign(age=frame.age.values[case], sex=frame.sex.values[case])
    cohort = cohort_of(frame.assign(**dict(zip(names, (rows + 1, case + 1), strict=True))))
    assert (counted(cohort), patients(cohort), whole(cohort, case)) == (600, 200, 1)
    assert flagged(cohort, "matched-sets") == {names[1]}
    assert cohort.schema.names == GENUINE
    assert participant_flow(cohort).patients == 600


def test_a_number_for_each_visit_does_not_make_patients_a_set():
    frame, _ = visits(code="numbers")
    assert counted(cohort_of(frame.assign(id=frame.index + 1), "y")) == 150


@pytest.mark.parametrize("missing", [0.05, 0.3])
@pytest.mark.parametrize("named", [False, True])
def test_stacked_imputations_are_one_set_of_patients(missing, named):
    rng = np.random.default_rng(0)
    frame = clinic(200).assign(**({"id": range(200)} if named else {}))
    labs, gaps = rng.normal(50, 9, (200, 3)), rng.random((200, 3)) < missing
    copies = []
    for number in range(1, 6):
        filled = np.where(gaps, rng.normal(50, 9, (200, 3)), labs).round(1)
        copies.append(frame.assign(m=number, **dict(zip("uvw", filled.T, strict=True))))
    cohort = cohort_of(pd.concat(copies).sample(frac=1, random_state=0))
    assert counted(cohort) == 200
    assert cohort.schema.names == (*GENUINE, *"uvw")


def test_a_shared_surname_beside_a_chart_number_leaves_the_count_right():
    frame, who = visits(code="numbers")
    cohort = cohort_of(frame.assign(s=[f"Name{'x' * (n % 145)}" for n in who]), "y")
    assert (cohort.identifier, counted(cohort), set(left_out(cohort))) == ("k", 150, {"k", "s"})


def test_a_visits_number_is_a_predictor():
    frame, _ = visits(code="numbers", shuffled=False)
    assert "n" in cohort_of(frame.assign(n=frame.index % 4), "y").schema.names


SYLLABLES = ["ka", "lo", "mi", "ner", "su", "tö"]
WORDS = [a + b for a in SYLLABLES for b in SYLLABLES]


@pytest.mark.parametrize(
    "names",
    [
        [word.title() for word in WORDS],
        [f"{word.upper()}, A." for word in WORDS],
        [f"Ana de {word.title()}" for word in WORDS[:10]],
        [f"Dr {word.title()}" for word in WORDS[:4]],
        [a + b for a in "김이박최정" for b in "민서준우현"],
    ],
    ids=["surnames", "capitals", "full names", "doctors", "Korean"],
)
def test_common_names_that_group_nobody_are_left_out(names):
    cohort = cohort_of(clinic(360).assign(v=np.resize(names, 360)))
    assert (left_out(cohort), patients(cohort)) == ({"v": "Personal details"}, 360)


@pytest.mark.parametrize(
    "levels",
    [
        [f"{word.title()} Hospital" for word in WORDS],
        [f"Chronic {word}" for word in WORDS],
        [f"{word.title()}itis" for word in WORDS],
        [f"K{number}" for number in range(10, 46)],
        list(range(1, 37)),
    ],
    ids=["sites", "phrases", "diagnoses", "codes", "numbers"],
)
def test_sites_and_diagnoses_are_not_people(levels):
    rng, frame, group = np.random.default_rng(0), clinic(720), np.arange(720) // 20
    shift = rng.normal(size=(2, 36))[:, group]
    frame = frame.assign(
        v=np.array(levels)[group],
        beds=rng.normal(500, 120, 36).round()[group],
        age=(frame.age + 4 * shift[0]).round(),
        marker=frame.marker + shift[1],
    )
    cohort = cohort_of(frame.rename(columns={"age": "a", "sex": "b"}))
    assert (left_out(cohort), patients(cohort)) == ({}, 720)
