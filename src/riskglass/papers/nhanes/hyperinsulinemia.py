"""Adolescents with fasting insulin, and adults with whole glucose tolerance curves."""

import pandas as pd

from riskglass.papers.nhanes.survey import (
    CIRCULATION,
    DESIGN,
    SEX,
    YES_NO,
    Survey,
    at_most,
    circulation,
    coded,
    design,
    yes_if,
)

# In µU/mL: fasting, and the paper's limit for the sum over a glucose tolerance test.
_HIGH_FASTING, _HIGH_SUM = 15, 300
_MEASURED = {
    "BMX": {"BMXBMI": "bmi", "BMXWAIST": "waist", "BMXHT": "height", "BMXWT": "weight"},
    "GLU": {"LBXGLU": "glucose"},
    "OGTT": {"LBXGLT": "glucose_120"},
    "TCHOL": {"LBXTC": "cholesterol"},
    "HDL": {"LBDHDD": "hdl"},
    "TRIGLY": {"LBXTR": "triglycerides", "LBDLDL": "ldl"},
    "DR1TOT": {"DR1TSUGR": "sugar"},
    "CBC": {
        "LBXWBCSI": "white_cells", "LBXRBCSI": "red_cells", "LBXHGB": "haemoglobin",
        "LBXHCT": "haematocrit", "LBXMCVSI": "mcv", "LBXMCHSI": "mch", "LBXMC": "mchc",
        "LBXRDW": "rdw", "LBXPLTSI": "platelets", "LBXNEPCT": "neutrophils",
        "LBXLYPCT": "lymphocytes",
    },
    "BIOPRO": {
        "LBXSBU": "urea_nitrogen", "LBXSCR": "creatinine", "LBXSTP": "protein",
        "LBXSTB": "bilirubin", "LBXSASSI": "ast", "LBXSATSI": "alt", "LBXSNASI": "sodium",
        "LBXSKSI": "potassium", "LBXSCLSI": "chloride",
    },
}  # fmt: skip
_FASTED = "WTSAF2YR"
_COLUMNS = {
    "DEMO": ("RIAGENDR", "RIDAGEYR", *DESIGN),
    "BPX": CIRCULATION,
    "PAQ": ("PAQ650", "PAD680"),
    "DBQ": ("DBD895", "DBD900"),
    **{table: tuple(names) for table, names in _MEASURED.items()},
    "GLU": ("LBXGLU", _FASTED),
}
# From 2011 the question is how many cigarettes, from "not even a puff" upward.
_EVER_SMOKED = {code: "no" if code == 1 else "yes" for code in range(1, 9)}
_OVER_21_MEALS = 5555
FURTHER = ("ogtt_curves_adults",)
_CURVES = {
    f"ogtt_{measure}_{minute:03}": f"{measure}_{minute}"
    for measure in ("glucose", "insulin")
    for minute in range(0, 121, 30)
}


def _adolescents(survey: Survey) -> pd.DataFrame:
    codes = survey.people("FGH", _COLUMNS)
    # Insulin got a table of its own in 2013.
    insulin = pd.concat([survey.table(name, ["LBXIN"]) for name in ("GLU_F", "GLU_G", "INS_H")])
    smoked = [coded(survey.table("SMQ_F", ["SMQ620"])["SMQ620"], YES_NO)]
    smoked += (coded(survey.table(f"SMQ_{c}", ["SMQ621"])["SMQ621"], _EVER_SMOKED) for c in "GH")
    codes = codes.join(insulin).assign(smoked=pd.concat(smoked))
    codes = codes[codes["RIDAGEYR"].between(12, 17) & (codes[_FASTED] > 0)]
    codes = codes[codes["LBXIN"].notna()]
    meals = at_most(codes["DBD900"].replace(_OVER_21_MEALS, 22), 22)
    return pd.DataFrame(
        {
            "id": codes.index,
            "sex": coded(codes["RIAGENDR"], SEX),
            "age": codes["RIDAGEYR"],
            **{name: codes[code] for names in _MEASURED.values() for code, name in names.items()},
            **circulation(codes),
            "vigorous_sport": coded(codes["PAQ650"], YES_NO),
            "sitting": at_most(codes["PAD680"], 24 * 60),
            # Those who ate no meal away from home were not asked about fast food.
            "fast_food": meals.mask(codes["DBD895"] == 0, 0),
            "tried_smoking": codes["smoked"],
            "insulin": codes["LBXIN"],
            "high_insulin": yes_if(codes["LBXIN"] > _HIGH_FASTING),
            **design(codes, _FASTED),
        }
    )


def tables(survey: Survey) -> dict[str, pd.DataFrame]:
    found = {"adolescents.csv": _adolescents(survey)}
    if survey.more is not None:
        adults = survey.further(FURTHER[0], list(_CURVES))
        curves = adults[list(_CURVES)].rename(columns=_CURVES)
        total = curves.filter(like="insulin").sum(axis=1, skipna=False)
        high = yes_if(total > _HIGH_SUM).where(total.notna())
        found["curves.csv"] = curves.assign(insulin_sum_over_300=high)
    return found
