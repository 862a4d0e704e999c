"""What can be measured or asked without a needle, and the blood values that define the outcome."""

import pandas as pd

from riskglass.papers.nhanes.fasting import fasting_adults
from riskglass.papers.nhanes.survey import YES_NO, Survey, coded, yes_if

_DIET = ("DR1TKCAL", "DR1TCARB", "DR1TTFAT", "DR1TRET")
_KCAL_PER_GRAM = {"carbohydrate_energy": ("DR1TCARB", 4), "fat_energy": ("DR1TTFAT", 9)}
# Stroke, angina, a liver condition, a thyroid problem and cancer.
_DISEASES = ["MCQ160F", "MCQ160D", "MCQ160L", "MCQ160M", "MCQ220"]


def tables(survey: Survey) -> dict[str, pd.DataFrame]:
    more = {"DR1TOT": _DIET, "PAQ": ["PAQ650"], "MCQ": _DISEASES}
    people, codes = fasting_adults(survey, "FGH", more)
    energy = codes["DR1TKCAL"].where(codes["DR1TKCAL"] > 0)
    shares = {
        n: (100 * kcal * codes[c] / energy).round(1) for n, (c, kcal) in _KCAL_PER_GRAM.items()
    }
    people = people.drop(columns="pulse").assign(
        other_disease=yes_if((codes[_DISEASES] == 1).any(axis=1)),
        vigorous_sport=coded(codes["PAQ650"], YES_NO),
        retinol=codes["DR1TRET"],
        **shares,
    )
    return {"screening.csv": people}
