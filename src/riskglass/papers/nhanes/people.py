"""NHANES codes as clinicians' columns, for the recipes to share."""

from collections.abc import Mapping

import pandas as pd

YES_NO = {1: "yes", 2: "no"}
SEX = {1: "male", 2: "female"}
# "Borderline" is no.
DIABETES = {**YES_NO, 3: "no"}
RATING = {1: "excellent", 2: "very good", 3: "good", 4: "fair", 5: "poor"}
# Time since the last dental visit: the first two codes are within a year, and the last is never.
WITHIN_A_YEAR = {code: "yes" if code <= 2 else "no" for code in range(1, 8)}

_SYSTOLIC = [f"BPXSY{reading}" for reading in range(1, 5)]
_DIASTOLIC = [f"BPXDI{reading}" for reading in range(1, 5)]
CIRCULATION = (*_SYSTOLIC, *_DIASTOLIC, "BPXPLS")
SMOKING = ("SMQ020", "SMQ040")


def coded(column: pd.Series, meanings: Mapping[int, str]) -> pd.Series:
    """Codes as words. Any other code, such as refused or don't know, is missing."""
    return column.map(meanings)


def at_most(column: pd.Series, highest: float) -> pd.Series:
    """A count or a scale, without the codes above it."""
    return column.where(column <= highest)


def circulation(people: pd.DataFrame) -> dict[str, pd.Series]:
    """The mean pressures, and the pulse. A diastolic 0 means that the sounds never stopped."""
    readings = people[list(CIRCULATION)]
    readings = readings.where(readings > 0)
    return {
        "sbp": readings[_SYSTOLIC].mean(axis=1).round(2),
        "dbp": readings[_DIASTOLIC].mean(axis=1).round(2),
        "pulse": readings["BPXPLS"],
    }


def smoking(people: pd.DataFrame) -> pd.Series:
    """Never (under 100 cigarettes in life), former or current."""
    now = coded(people["SMQ040"], {1: "current", 2: "current", 3: "former"})
    return now.mask(people["SMQ020"] == 2, "never")


def yes_if(condition: pd.Series) -> pd.Series:
    return condition.map({True: "yes", False: "no"})
