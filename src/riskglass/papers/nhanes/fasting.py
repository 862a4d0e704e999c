"""The adults in whom metabolic syndrome can be assessed: those examined after a night's fast."""

from collections.abc import Mapping, Sequence

import pandas as pd

from riskglass.papers.nhanes.survey import (
    CIRCULATION,
    DESIGN,
    DIABETES,
    SEX,
    SMOKING,
    YES_NO,
    Survey,
    circulation,
    coded,
    design,
    smoking,
    yes_if,
)

_COLUMNS = {
    "DEMO": ("RIAGENDR", "RIDAGEYR", "RIDEXPRG", *DESIGN),
    "BMX": ("BMXWAIST", "BMXBMI", "BMXHT", "BMXWT"),
    "BPX": CIRCULATION,
    "GLU": ("WTSAF2YR", "LBXGLU"),
    "TRIGLY": ("LBXTR",),
    "HDL": ("LBDHDD",),
    "BPQ": ("BPQ020", "BPQ050A", "BPQ100D"),
    "DIQ": ("DIQ010", "DIQ050", "DIQ070"),
    "SMQ": SMOKING,
}
COMPONENTS = ["waist", "sbp", "dbp", "glucose", "triglycerides", "hdl"]
TREATMENTS = ["bp_treated", "glucose_treated"]
SAMPLING = ["cycle", "survey_weight", "stratum", "psu"]


def fasting_adults(
    survey: Survey, cycles: str, more: Mapping[str, Sequence[str] | None]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Clinicians' columns, and beside them CDC's own, which include `more`.

    Aged 20 or over, not pregnant, in the fasting sample, and with all five components measured.
    """
    codes = survey.people(cycles, {**_COLUMNS, **more})
    people = pd.DataFrame(
        {
            "id": codes.index,
            "sex": coded(codes["RIAGENDR"], SEX),
            "age": codes["RIDAGEYR"],
            "height": codes["BMXHT"],
            "weight": codes["BMXWT"],
            "bmi": codes["BMXBMI"],
            "waist": codes["BMXWAIST"],
            **circulation(codes),
            "glucose": codes["LBXGLU"],
            "triglycerides": codes["LBXTR"],
            "hdl": codes["LBDHDD"],
            "smoking": smoking(codes),
            "hypertension": coded(codes["BPQ020"], YES_NO),
            "diabetes": coded(codes["DIQ010"], DIABETES),
            # These are asked only of those who have the diagnosis, so no answer means no.
            "bp_treated": yes_if(codes["BPQ050A"] == 1),
            "glucose_treated": yes_if((codes["DIQ050"] == 1) | (codes["DIQ070"] == 1)),
            "cholesterol_drugs": yes_if(codes["BPQ100D"] == 1),
            **design(codes, "WTSAF2YR"),
        }
    )
    kept = (people["age"] >= 20) & (codes["RIDEXPRG"] != 1) & (codes["WTSAF2YR"] > 0)
    kept &= people[COMPONENTS].notna().all(axis=1)
    return people[kept], codes[kept]
