"""A dental examination and interview, cardiovascular risk and general health."""

import pandas as pd

from riskglass.papers.nhanes.fasting import COMPONENTS, SAMPLING, TREATMENTS, fasting_adults
from riskglass.papers.nhanes.survey import RATING, WITHIN_A_YEAR, Survey, at_most, coded, yes_if
from riskglass.study.derive import derive

# Caries was first recorded tooth by tooth in 2011, and the periodontal examination ends in 2014.
_CYCLES = "GH"
_MORE = {
    "OHXPER": None,
    "OHXDEN": None,
    "OHQ": ("OHQ030", "OHQ870"),
    "HUQ": ("HUQ010",),
    "TCHOL": ("LBXTC",),
}
_CHART = r"^OHX\d\d((PC|LA)[SMDALP]|TC|CTC)$"
_INDICES = {
    "dmft": "dmft",
    "cpi_pocket": "cpi",
    "mean_pocket": "pocket_depth",
    "mean_attachment_loss": "attachment_loss",
}


def tables(survey: Survey) -> dict[str, pd.DataFrame]:
    people, codes = fasting_adults(survey, _CYCLES, _MORE)
    examined = (codes["OHDPDSTS"] == 1) & (codes.filter(regex=r"^OHX\d\dPC") < 99).any(axis=1)
    people, codes = people[examined], codes[examined]
    chart = derive(
        pd.concat([codes.filter(regex=_CHART), people["age"]], axis=1), add=list(_INDICES)
    )
    smoker = yes_if(people["smoking"] == "current").where(people["smoking"].notna())
    clinic = people.assign(cholesterol=codes["LBXTC"], smoker=smoker)
    risk = derive(clinic, add="framingham", map={"smoker": "smoker"})["framingham"]
    table = people[["id", "sex", "age", *COMPONENTS, *TREATMENTS, *SAMPLING]].assign(
        **{name: chart[index].astype(float).round(2) for index, name in _INDICES.items()},
        flossing=at_most(codes["OHQ870"], 7),
        dental_control=coded(codes["OHQ030"], WITHIN_A_YEAR),
        cv_risk=risk.round(1),
        general_health=coded(codes["HUQ010"], RATING),
    )
    return {"dental.csv": table}
