"""A health check-up: history, examination, blood count and chemistry."""

import pandas as pd

from riskglass.papers.nhanes.fasting import fasting_adults
from riskglass.papers.nhanes.survey import YES_NO, Survey, at_most, coded

_BLOOD = {
    "TCHOL": {"LBXTC": "cholesterol"},
    "BIOPRO": {
        "LBXSUA": "uric_acid",
        "LBXSCR": "creatinine",
        "LBXSGTSI": "ggt",
        "LBXSAPSI": "alp",
        "LBXSATSI": "alt",
    },
    "CBC": {"LBXWBCSI": "white_cells", "LBXRDW": "rdw", "LBXEOPCT": "eosinophils"},
}
_QUESTIONS = {"MCQ": ["MCQ300C", "MCQ160L"], "ALQ": ["ALQ110", "ALQ120Q", "ALQ120U"]}
# CDC changed its blood analyser in 2013, and adults' median red cell width rose by this much.
_NEW_ANALYSER, _RDW_SHIFT = 2013, 0.8
_TIMES_A_YEAR = {1: 52, 2: 12, 3: 1}


def tables(survey: Survey) -> dict[str, pd.DataFrame]:
    more = {table: list(names) for table, names in _BLOOD.items()} | _QUESTIONS
    people, codes = fasting_adults(survey, "FGH", more)
    people = people.drop(columns=["height", "weight", "cholesterol_drugs"]).assign(
        family_diabetes=coded(codes["MCQ300C"], YES_NO),
        liver_condition=coded(codes["MCQ160L"], YES_NO),
        alcohol=alcohol(codes),
        **{name: codes[code] for names in _BLOOD.values() for code, name in names.items()},
    )
    people["rdw"] = (people["rdw"] - _RDW_SHIFT * (people["cycle"] >= _NEW_ANALYSER)).round(1)
    return {"checkup.csv": people}


def alcohol(codes: pd.DataFrame) -> pd.Series:
    """Never (under 12 drinks in life), former (none in the past year), occasional or weekly."""
    often = at_most(codes["ALQ120Q"], 366)
    days = often * codes["ALQ120U"].map(_TIMES_A_YEAR)
    # Four days a month is weekly.
    habit = (days >= 48).map({True: "weekly", False: "occasional"}).where(days.notna())
    return habit.mask(often == 0, "former").mask(codes["ALQ110"] == 2, "never")
