"""The ranked probability score of an ordered outcome, on a whole table and on small subsamples.

    python benchmarks/ordinal.py TRAIN.csv TEST.csv LEVEL LEVEL LEVEL...

The outcome is the last column, and the levels run from the least severe to the most. Only the
final model is fitted. The script runs unchanged on the first release, which read no order.
"""

import argparse
import time

import numpy as np
import pandas as pd

from riskglass import RiskClassifier

SUBSAMPLE_ROWS = 400


def ranked_probability_score(
    train: pd.DataFrame, test: pd.DataFrame, levels: list[str], *, effort: str, seed: int
) -> float:
    model = RiskClassifier(effort=effort, random_state=seed)
    if "order" in model.get_params():
        model.set_params(order=levels)
    model.fit(train.iloc[:, :-1], train.iloc[:, -1])
    risks = pd.DataFrame(model.predict_proba(test.iloc[:, :-1]), columns=model.classes_)[levels]
    errors = risks.to_numpy() - (test.iloc[:, [-1]].to_numpy() == levels)
    return float(np.square(errors.cumsum(axis=1)[:, :-1]).mean())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("train")
    parser.add_argument("test")
    parser.add_argument("levels", nargs="+")
    parser.add_argument("--effort", default="standard")
    parser.add_argument("--subsamples", type=int, default=6)
    asked = parser.parse_args()
    train, test = pd.read_csv(asked.train), pd.read_csv(asked.test)
    samples = [train.sample(SUBSAMPLE_ROWS, random_state=k) for k in range(asked.subsamples)]
    print("| Rows | Seed | Ranked probability score | CPU seconds |\n|---|---|---|---|")
    for seed, rows in enumerate([*samples, train]):
        start = time.process_time()
        score = ranked_probability_score(rows, test, asked.levels, effort=asked.effort, seed=seed)
        seconds = time.process_time() - start
        print(f"| {len(rows):,} | {seed} | {score:.5f} | {seconds:.0f} |", flush=True)


if __name__ == "__main__":
    main()
