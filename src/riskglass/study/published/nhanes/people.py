"""NHANES codes as clinicians' columns, for the recipes to share."""

from collections.abc import Mapping

import pandas as pd

YES_NO = {1: "yes", 2: "no"}
SEX = {1: "male", 2: "female"}
SYSTOLIC = tuple(f"BPXSY{reading}" for reading in range(1, 5))
DIASTOLIC = tuple(f"BPXDI{reading}" for reading in range(1, 5))
SMOKING = ("SMQ020", "SMQ040")


def coded(column: pd.Series, meanings: Mapping[int, str]) -> pd.Series:
    """Codes as words. Any other code, such as refused or don't know, is missing."""
    return column.map(meanings)


def at_most(column: pd.Series, highest: float) -> pd.Series:
    """A count or a scale, without the codes above it."""
    return column.where(column <= highest)


def pressure(readings: pd.DataFrame) -> pd.Series:
    """The mean of the readings. A diastolic 0 means that the sounds never stopped."""
    return readings.where(readings > 0).mean(axis=1).round(2)


def smoking(people: pd.DataFrame) -> pd.Series:
    """Never (under 100 cigarettes in life), former or current."""
    now = coded(people["SMQ040"], {1: "current", 2: "current", 3: "former"})
    return now.mask(people["SMQ020"] == 2, "never")


def yes_if(condition: pd.Series) -> pd.Series:
    return condition.map({True: "yes", False: "no"})
