"""Make the second tutorial's table from NHANES 2003-2004, linked to deaths until the end of 2015.

The survey and its public-use linked mortality file are from the US National Center for Health
Statistics, and are in the public domain. The Center perturbs some times and causes of death.

python scripts/make_mortality_extract.py nhanes_mortality.csv

The input has a row for each adult of 40 and over, with the columns below. `teeth` counts natural
teeth, `years` runs from the examination, and `status` says how follow-up ended.
"""

import sys
from pathlib import Path

import pandas as pd

TARGET = Path(__file__).parents[1] / "src/riskglass/study/example/mortality.csv"
COLUMNS = [
    "age", "sex", "smoking", "sbp", "bp_treated", "cholesterol", "hdl", "hba1c", "teeth", "years",
    "status",
]  # fmt: skip

if __name__ == "__main__":
    people = pd.read_csv(sys.argv[1])[COLUMNS].round({"sbp": 0, "years": 2})
    people.to_csv(TARGET, index=False, float_format="%g", lineterminator="\n")
