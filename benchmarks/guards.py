"""How often the guards miss a planted fault, and how often they fire on a clean table.

Usage: python benchmarks/guards.py [FOLDER]. FOLDER holds the *_train.csv bench tables. Without it,
patients with several rows each are simulated.
"""

import sys
from collections import Counter
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.tree import ExtraTreeRegressor

from riskglass.cohort.build import prepare_cohort
from riskglass.core.cohort import Dataset
from riskglass.core.observations import HeldOut
from riskglass.evaluation.performance import headline
from riskglass.outcomes.links import Link
from riskglass.spec.file import make_plan
from riskglass.training.resampling import instability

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
        "clean: rows joined": float(len(set(cohort.dataset.patient)) < rows),
    }
    case = cohort.dataset.response == 1
    leaks = {f"copy with {share:.0%} errors": case ^ (rng.random(rows) < share) for share in ERRORS}
    kept = prepare_cohort(clean.assign(**leaks), plan).schema.names
    found |= {f"{name}: left out": float(name not in kept) for name in leaks}
    copies = rows // 10
    patient = prepare_cohort(pd.concat([clean, clean.head(copies)]), plan).dataset.patient
    joined = float(np.mean(patient[rows:] == patient[:copies]))
    return found | {f"copied rows joined, {'3 to 7' if width < 8 else '8 or more'} columns": joined}


def visits(
    rng: np.random.Generator,
    *,
    each: int,
    code: str,
    sex: bool,
    shuffled: bool,
    patients: int = 150,
) -> tuple[pd.DataFrame, np.ndarray]:
    """Yearly visits under opaque headings, and each row's patient. Outcome y is a coin toss.

    `code` is the form of the identifier, column k: "numbers", "text" or "none".
    """
    who = np.repeat(np.arange(patients), each)

    def measured(mean: float, between: float, within: float, digits: int) -> np.ndarray:
        usual = rng.normal(mean, between, patients)[who]
        return (usual + rng.normal(0, within, len(who))).round(digits)

    columns = {
        "a": rng.integers(30, 70, patients)[who] + np.tile(np.arange(each), patients),
        "b": measured(27, 4, 0.4, 1),
        "c": measured(135, 16, 6, 0),
        "d": measured(1.1, 0.22, 0.05, 2),
        "e": measured(200, 35, 12, 0),
        "y": rng.integers(0, 2, patients)[who],
    }
    if sex:
        columns["f"] = rng.choice(["F", "M"], patients)[who]
    if code != "none":
        numbers = rng.choice(np.arange(1, 10_000), patients, replace=False)[who]
        columns["k"] = numbers if code == "numbers" else [f"Q{number:x}" for number in numbers]
    order = rng.permutation(len(who)) if shuffled else np.arange(len(who))
    return pd.DataFrame(columns).iloc[order].reset_index(drop=True), who[order]


def validated(sample: Dataset, groups: np.ndarray) -> tuple[float, float]:
    """A small forest's cross-validated AUROC, and the low end of riskglass's 95% interval."""
    values, outcome = sample.values, sample.response
    place = np.random.default_rng(0).permutation(groups.max() + 1)[groups]
    fold, inner = place % 5, place // 5 % 3

    def forest(train: np.ndarray, test: np.ndarray) -> np.ndarray:
        trees = (ExtraTreeRegressor(random_state=seed) for seed in range(5))
        risks = [tree.fit(values[train], outcome[train]).predict(values[test]) for tree in trees]
        return np.mean(risks, axis=0).clip(0.01, 0.99)[:, None]

    risk, refits, rows = np.empty((len(sample), 1)), [], np.arange(len(sample))
    for test in (fold == k for k in range(5)):
        risk[test] = forest(~test, test)
        refits.append(np.array([forest(~test & (inner != k), test) for k in range(3)]))
    unstable = instability(refits, [outcome[fold == k] for k in range(5)], Link.LOGIT)
    held_out = HeldOut(
        outcome=sample.schema.outcome,
        row=rows,
        response=outcome,
        patient=groups,
        risk=risk,
        fold=fold,
        threshold=np.full(len(rows), 0.5),
        instability=unstable,
    )
    auroc = headline(held_out)["auroc"]
    return auroc.estimate, auroc.low


def repeated_patients(sizes: tuple[int, ...] = (2, 3, 6, 10, 20), draws: int = 2) -> pd.DataFrame:
    """A row for each simulated table: what the guards made of it, and how noise then validates."""
    results = []
    designs = product(
        ("numbers", "text", "none"), (False, True), (False, True), sizes, range(draws)
    )
    for seed, (code, shuffled, sex, each, _) in enumerate(designs):
        rng = np.random.default_rng(seed)
        frame, who = visits(rng, each=each, code=code, sex=sex, shuffled=shuffled)
        sample = prepare_cohort(frame, make_plan(outcome="y")).dataset
        auroc, low = validated(sample, sample.patient)
        results.append(
            {
                "identifier": code,
                "shuffled": shuffled,
                "rows each": each,
                "groups": sample.patient.max() + 1,
                "patients whole": (pd.Series(sample.patient).groupby(who).nunique() == 1).mean(),
                "predictors right": set(sample.schema.names) == set(frame) - {"k", "y"},
                "AUROC": auroc,
                "above chance": low > 0.5,
                "AUROC by rows": validated(sample, np.arange(len(who)))[0],
            }
        )
    return pd.DataFrame(results)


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
    if sys.argv[1:]:
        main(Path(sys.argv[1]))
    else:
        print(repeated_patients().groupby(["identifier", "shuffled"]).mean().round(3).to_string())
