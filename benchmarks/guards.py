"""How often the guards miss a planted fault, and how often they fire on a clean table.

Usage: python benchmarks/guards.py FOLDER, where FOLDER holds the *_train.csv bench tables.
"""

import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd

from riskglass.study.intake import prepare_cohort
from riskglass.study.planfile import make_plan

DRAWS = 12
ERRORS = (0.0, 0.02, 0.05, 0.10)


def trial(frame: pd.DataFrame, rng: np.random.Generator) -> dict[str, float]:
    """Some rows and columns of a table: as they are, with leaks, and with copied rows."""
    outcome = frame.columns[-1]
    plan = make_plan(outcome=outcome)
    width = rng.integers(3, len(frame.columns))
    names = rng.choice(frame.columns[:-1], width, replace=False)
    rows = min(len(frame), rng.choice([300, 1000, 3000]))
    clean = frame.sample(rows, random_state=rng)[[*names, outcome]]
    cohort = prepare_cohort(clean, plan)
    found = {
        "clean: a column left out": float(len(cohort.schema.names) < width),
        "clean: rows joined": float(len(set(cohort.sample.patient)) < rows),
    }
    case = cohort.sample.outcome == 1
    leaks = {f"copy with {share:.0%} errors": case ^ (rng.random(rows) < share) for share in ERRORS}
    kept = prepare_cohort(clean.assign(**leaks), plan).schema.names
    found |= {f"{name}: left out": float(name not in kept) for name in leaks}
    copies = rows // 10
    patient = prepare_cohort(pd.concat([clean, clean.head(copies)]), plan).sample.patient
    joined = float(np.mean(patient[rows:] == patient[:copies]))
    return found | {f"copied rows joined, {'3 to 7' if width < 8 else '8 or more'} columns": joined}


def main(folder: Path) -> None:
    rng = np.random.default_rng(0)
    totals: Counter[str] = Counter()
    trials: Counter[str] = Counter()
    for path in sorted(folder.glob("*_train.csv")):
        frame = pd.read_csv(path)
        for _ in range(DRAWS):
            result = trial(frame, rng)
            totals.update(result)
            trials.update(result.keys())
    for name, count in sorted(trials.items()):
        print(f"{name}: {totals[name] / count:.0%} ({count} tables)")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
