"""Simulated tables under the names, and with the columns, that the manual's examples use."""

import numpy as np
import pandas as pd
import pyreadstat

# The service's example sends these to the demo's model.
PREDICTORS = [
    "age", "sex", "ethnicity", "waist", "bmi", "sbp", "pulse", "smoking", "vigorous_sport",
]  # fmt: skip
_NORMAL = {
    "weight": (80, 12), "height": (170, 8), "waist": (92, 11), "sbp": (128, 12), "dbp": (77, 7),
    "pulse": (72, 9), "glucose": (100, 9), "triglycerides": (150, 30), "hdl": (50, 9),
    "insulin": (12, 2.5), "score": (50, 10),
}  # fmt: skip
_LEVELS = {
    "sex": ["female", "male"],
    "ethnicity": ["Asian", "black", "white"],
    "smoking": ["never", "former", "current"],
    "vigorous_sport": ["no", "yes"],
    "pregnant": ["no"] * 9 + ["yes"],
    "b3": [1, 2, 3],
    "floss_days": range(8),
    "age": range(18, 85),
}


def patients(rows=300, seed=0, *, outcome="diabetes", pulse_effect=0.0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {name: rng.normal(*spread, rows).round(1) for name, spread in _NORMAL.items()}
        | {name: rng.choice(levels, rows) for name, levels in _LEVELS.items()}
    )
    frame["bmi"] = rng.normal(27, 3, rows).round(1)
    logit = (frame.waist - 92) / 10 + (frame.age - 55) / 25 + pulse_effect * (frame.pulse - 72)
    frame["old_score"] = (frame.age // 10 + rng.integers(0, 6, rows)).astype(int)
    return frame.assign(**{outcome: np.where(rng.logistic(size=rows) < logit, "yes", "no")})


def write_tables(folder):
    """The tables that most pages name."""
    later = patients(600, seed=4, pulse_effect=0.3)  # So changed that a challenger wins.
    tables = {
        "development.csv": patients(),
        "patients.csv": patients(outcome="mets"),
        "new_patients.csv": patients(3, seed=1).drop(columns="diabetes"),
        "other_hospital.csv": patients(seed=2),
        "march.csv": patients(seed=3),
        "export.csv": pd.concat([patients(), later]),
        "clinic.csv": patients().drop(columns="bmi").assign(f10=_coded(patients()).f10),
    }
    for name, table in tables.items():
        table.to_csv(folder / name, index=False)
    patients().to_excel(folder / "patients.xlsx", index=False)
    pyreadstat.write_sav(patients(20), folder / "clinic.sav")


def _coded(frame):
    coded = frame.assign(b1=(frame.sex == "male") * 1, f10=(frame.glucose / 18).round(1))
    return coded.drop(columns="sex")


def _in_several_files(folder):
    """Write a ward's table, laboratory results and a REDCap project. Returns their patients."""
    frame = patients(outcome="died").assign(patient_id=range(1000, 1300), admitted="2024-03-15")
    frame["born"] = (2023 - frame.age).astype(str) + "-06-20"
    frame[["patient_id", "pulse"]].to_excel(folder / "ward.xlsx", index=False)
    labs = frame.melt("patient_id", ["glucose", "hdl"], "test", "result").assign(taken="2024-03-14")
    labs.to_csv(folder / "labs.csv", index=False)
    record = frame.rename(columns={"patient_id": "record_id", "admitted": "enrolled"})
    events = {
        "screening": record[["record_id", "sex"]],
        "baseline": record[["record_id", "enrolled", "waist"]],
        "month_6": record[["record_id"]].assign(died="no"),
        "month_12": record[["record_id", "died"]],
    }
    rows = [own.assign(redcap_event_name=f"{name}_arm_1") for name, own in events.items()]
    bloods = record[["record_id", "hdl"]].assign(
        redcap_event_name="baseline_arm_1",
        redcap_repeat_instrument="bloods",
        redcap_repeat_instance=1,
        blood_date="2024-03-14",
    )
    pd.concat([*rows, bloods]).to_csv(folder / "export.csv", index=False)
    (folder / "dictionary.csv").write_text("field_name,field_type\nrecord_id,text\nwaist,text\n")
    return frame[["patient_id", "admitted", "born", "sex", "waist", "died"]]


def write_table_for(page, path):
    """The patients.csv of a page whose study.toml describes a table of its own."""
    frame = patients(outcome="mets")
    if page == "docs/guides/reading.md":
        frame["history"] = np.random.default_rng(0).choice(["1", "2", "1,2", "2,3"], len(frame))
        text = frame.rename(columns={"waist": "f6"}).to_csv(index=False, sep=";", decimal=",")
        path.write_text(f"건강검진\n\n{text}", encoding="cp949")
        return
    if page == "docs/guides/shapes.md":
        frame = _in_several_files(path.parent)
    elif page == "docs/guides/ordered-outcomes.md":
        frame["adherence"] = np.random.default_rng(0).choice(["low", "medium", "high"], len(frame))
    elif page == "docs/reference/clinical.md":
        frame = _coded(frame)
    elif page == "docs/reference/study-file.md":
        frame = frame.rename(columns={"mets": "diabetes"})
        frame["diabetes"] = frame.diabetes.map({"yes": "pos", "no": "neg"})
        frame["mets"] = patients(seed=5).diabetes
    elif page == "docs/guides/calculator.md":
        frame["raised_hba1c"] = patients(seed=5).diabetes
    frame.to_csv(path, index=False)
