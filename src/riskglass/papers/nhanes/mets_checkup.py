"""A health check-up: history, examination, blood count and chemistry."""

import pandas as pd

from riskglass.papers.nhanes.fasting import fasting_adults
from riskglass.papers.nhanes.survey import YES_NO, Survey, coded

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


def tables(survey: Survey) -> dict[str, pd.DataFrame]:
    more = {table: list(names) for table, names in _BLOOD.items()} | {"MCQ": ["MCQ300C"]}
    people, codes = fasting_adults(survey, "FGH", more)
    people = people.drop(columns=["height", "weight", "cholesterol_drugs"]).assign(
        family_diabetes=coded(codes["MCQ300C"], YES_NO),
        **{name: codes[code] for names in _BLOOD.values() for code, name in names.items()},
    )
    return {"checkup.csv": people}
