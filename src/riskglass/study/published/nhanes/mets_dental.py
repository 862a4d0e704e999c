"""A dental examination and interview, cardiovascular risk and general health."""

import pandas as pd

from riskglass.study.derive import derive
from riskglass.study.published.nhanes.fasting import COMPONENTS, TREATMENTS, fasting_adults
from riskglass.study.published.nhanes.people import at_most, coded, yes_if
from riskglass.study.published.nhanes.survey import Survey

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
_HEALTH = {1: "excellent", 2: "very good", 3: "good", 4: "fair", 5: "poor"}
# Time since the last visit: the first two codes are within a year, and the last is never.
_WITHIN_A_YEAR = {code: "yes" if code <= 2 else "no" for code in range(1, 8)}


def tables(survey: Survey) -> dict[str, pd.DataFrame]:
    people, codes = fasting_adults(survey, _CYCLES, _MORE)
    examined = (codes["OHDPDSTS"] == 1) & (codes.filter(regex=r"^OHX\d\dPC") < 99).any(axis=1)
    people, codes = people[examined], codes[examined]
    chart = derive(
        pd.concat([codes.filter(regex=_CHART), people["age"]], axis=1), add=list(_INDICES)
    )
    clinic = people.assign(
        cholesterol=codes["LBXTC"], smoker=yes_if(people["smoking"] == "current")
    )
    clinic["smoker"] = clinic["smoker"].where(people["smoking"].notna())
    risk = derive(clinic, add="framingham", map={"smoker": "smoker"})["framingham"]
    table = people[["id", "sex", "age", *COMPONENTS, *TREATMENTS]].assign(
        **{name: chart[index].astype(float).round(2) for index, name in _INDICES.items()},
        flossing=at_most(codes["OHQ870"], 7),
        dental_control=coded(codes["OHQ030"], _WITHIN_A_YEAR),
        cv_risk=risk.round(1),
        general_health=coded(codes["HUQ010"], _HEALTH),
    )
    return {"dental.csv": table}
