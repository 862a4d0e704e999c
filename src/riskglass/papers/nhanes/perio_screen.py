"""The CDC/AAP gum questions, and periodontal status from the examination."""

from collections.abc import Callable

import pandas as pd

from riskglass.papers.nhanes.survey import (
    DESIGN,
    DIABETES,
    RATING,
    SEX,
    SMOKING,
    WITHIN_A_YEAR,
    YES_NO,
    Survey,
    at_most,
    coded,
    design,
    smoking,
)
from riskglass.study.derive import derive

_PERSON = {"DEMO": ("RIAGENDR", "RIDAGEYR", "RIDEXPRG"), "SMQ": SMOKING, "DIQ": ("DIQ010",)}
_EXAMINED = "WTMEC2YR"
_YES_OR_NO = {
    "OHQ835": "gum_disease",
    "OHQ850": "gum_treatment",
    "OHQ855": "loose_teeth",
    "OHQ860": "bone_loss_told",
    "OHQ865": "tooth_looks_wrong",
}
_DAYS = {"OHQ870": "floss", "OHQ875": "mouthwash"}
_CHART = r"^OH[XD]\d\d((PC|LA|BP)[SMDALP]|TC)$"
# Bleeding was last recorded in 2003-2004. These are its tables as they come already joined.
FURTHER = tuple(
    f"{name}_2003_2004" for name in ("person", "perio_bop_upper", "perio_bop_lower", "dentition")
)
_BLEEDING = {
    **_PERSON, "HUQ": ("HUQ010",), "OHQ": ("OHQ030",),
    "OHXPRU": None, "OHXPRL": None, "OHXDEN": None,
}  # fmt: skip


def _people(codes: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "id": codes.index,
            "age": codes["RIDAGEYR"],
            "sex": coded(codes["RIAGENDR"], SEX),
            "smoking": smoking(codes),
            "diabetes": coded(codes["DIQ010"], DIABETES),
        }
    )


def _questionnaire(survey: Survey, cycles: str) -> pd.DataFrame:
    asked = (*_YES_OR_NO, *_DAYS, "OHQ845")
    person = {**_PERSON, "DEMO": (*_PERSON["DEMO"], _EXAMINED, *DESIGN)}
    codes = survey.people(cycles, {**person, "OHQ": asked, "OHXPER": None})
    codes = codes[codes["OHDPDSTS"] == 1]
    found = derive(codes.filter(regex=_CHART), add="cdc_aap")["cdc_aap"].astype(object)
    people = _people(codes).assign(
        **{name: coded(codes[code], YES_NO) for code, name in _YES_OR_NO.items()},
        **{name: at_most(codes[code], 7) for code, name in _DAYS.items()},
        gum_health=coded(codes["OHQ845"], RATING),
        periodontitis=found.replace(["mild", "moderate"], "mild or moderate"),
        **design(codes, _EXAMINED),
    )
    return people[found.notna()]


def _bleeding(codes: pd.DataFrame) -> pd.DataFrame:
    """Adults who were probed, as the paper's six classes and its two groupings of them."""
    probed = (codes.filter(regex=r"^OHD\d\dPC") < 99).any(axis=1)
    codes = codes[probed & (codes["RIDAGEYR"] >= 18) & (codes["RIDEXPRG"] != 1)]
    status = derive(codes.filter(regex=_CHART), add="periodontal_status")["periodontal_status"]
    six = status.astype(object).str.replace(r"^\w+ gingivitis", "gingivitis", regex=True)
    early = dict.fromkeys(("gingivitis", "stage I"), "gingivitis or stage I")
    later = dict.fromkeys(("stage II", "stage III", "stage IV"), "stages II to IV")
    people = _people(codes).assign(
        general_health=coded(codes["HUQ010"], RATING),
        dental_visit=coded(codes["OHQ030"], WITHIN_A_YEAR),
        six_classes=six,
        three_classes=six.str.replace(r"^stage .*", "periodontitis", regex=True),
        early_or_later=six.replace(early | later),
    )
    return people[six.notna()]


def tables(survey: Survey) -> dict[str, pd.DataFrame]:
    # 2009-2010 is the cycle on which the paper based its sample size.
    found = {"questionnaire.csv": _questionnaire(survey, "F")}
    if survey.more is not None:
        parts = [survey.further(name, ["SEQN"]) for name in FURTHER]
        codes = pd.concat([part.set_index("SEQN") for part in parts], axis=1)
        found["bleeding.csv"] = _bleeding(codes)
    return found


OPTIONAL: dict[str, Callable[[Survey], pd.DataFrame]] = {
    "questionnaire_to_2014.csv": lambda survey: _questionnaire(survey, "FGH"),
    "bleeding.csv": lambda survey: _bleeding(survey.people("C", _BLEEDING)),
}
