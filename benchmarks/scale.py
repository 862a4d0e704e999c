"""A default fit on large simulated tables, beside one on a real table of ordinary size.

    python benchmarks/scale.py ORDINARY.csv RESULTS

The ordinary table's outcome is its last column. Run it on an idle machine. Finished runs are kept
in RESULTS and are not repeated.
"""

import argparse
import json
from pathlib import Path
from tempfile import TemporaryDirectory

import lightgbm
import numpy as np
import pandas as pd
from peers import RISKGLASS, measured
from scipy.special import expit
from sklearn.metrics import log_loss, roc_auc_score

import riskglass

SIZES = ("7000x237", "70000x237", "100000x20", "200000x20-rare", "1000000x20")
# They give an event in 20% of patients, and in 0.5%.
COMMON, RARE = -2.6, -6.9
NEW_PATIENTS = 100_000


def simulate(rows, columns, seed, intercept=COMMON):
    """A check-up registry and its true risks: skewed, correlated, rounded, with gaps.

    Twelve columns matter, through lines, bends, a step and interactions. One in five is a category.
    """
    rng = np.random.default_rng(seed)
    z = rng.normal(size=(rows, columns)) * 0.85
    z += 0.53 * rng.normal(size=(rows, 4))[:, np.arange(columns) % 4]
    level = np.digitize(z, [-0.5, 0.4, 1.2])
    score = 0.7 * z[:, 0] - 0.5 * z[:, 1] + 0.25 * z[:, 2] ** 2 + 0.8 * (z[:, 3] > 0.7)
    score += 0.3 * level[:, 4] + 0.35 * z[:, 0] * z[:, 5] + 0.4 * np.tanh(2 * z[:, 6])
    score += 0.3 * z[:, 7] * (level[:, 9] > 1) + 0.15 * (z[:, 8] + z[:, 10] - z[:, 11])
    risk = expit(score + intercept)
    table = {}
    for at in range(columns):
        if at % 5 == 4:
            column = pd.Series(pd.Categorical.from_codes(level[:, at], list("ABCD")))
        else:
            column = pd.Series(np.exp(4 + 0.4 * z[:, at]) if at % 2 else 100 + 12 * z[:, at]).round(
                1
            )
        table[f"test_{at + 1}"] = column.mask(rng.random(rows) < 0.04 * (at % 3 == 2))
    table["ill"] = np.where(rng.random(rows) < risk, "yes", "no")
    return pd.DataFrame(table), risk


def fit(table, folder, results, name):
    """The outcome is the table's last column."""
    outcome = pd.read_csv(Path(folder) / table, nrows=0).columns[-1]
    with (results / f"{name}.log").open("w") as log:
        return measured(
            [*RISKGLASS, "fit", table, "--outcome", outcome, "--out", "run"], folder, log
        )


def booster(table, new):
    """LightGBM's risks, with its default settings and early stopping on a fifth of the rows."""
    x, y, stop = table.drop(columns="ill"), table.ill == "yes", table.index % 5 == 0
    model = lightgbm.train(
        {"objective": "binary", "verbosity": -1},
        lightgbm.Dataset(x[~stop], y[~stop]),
        2000,
        valid_sets=[lightgbm.Dataset(x[stop], y[stop])],
        callbacks=[lightgbm.early_stopping(30, verbose=False)],
    )
    return model.predict(new.drop(columns="ill"))


def shape(size):
    rows, columns = map(int, size.removesuffix("-rare").split("x"))
    return rows, columns, RARE if size.endswith("-rare") else COMMON


def simulated_run(size, folder, results):
    rows, columns, intercept = shape(size)
    table, _ = simulate(rows, columns, 0, intercept)
    table.to_csv(folder / "table.csv", index=False)
    del table  # Not to crowd the fit.
    found = fit("table.csv", folder, results, size)
    new, truth = simulate(NEW_PATIENTS, columns, 1, intercept)
    model, event = riskglass.load(folder / "run"), new.ill == "yes"
    risk = model.predict(new).table.risk
    rival = booster(simulate(rows, columns, 0, intercept)[0], new)
    losses = {"truth": truth, "riskglass": risk, "LightGBM": rival}
    return found | {
        "validated": model.card.validated["auroc"].model_dump(),
        "auroc": roc_auc_score(event, risk),
        "events": event.mean(),
        "log_loss": {name: log_loss(event, each) for name, each in losses.items()},
    }


def report(ordinary, found):
    print(f"The ordinary table: {ordinary['seconds']:.0f} s, {ordinary['megabytes']:.0f} MB\n")
    print(
        "| Simulated table | Time / ordinary table's | Peak memory, GB | Validated AUROC "
        "| AUROC on new patients | Log loss there: true risks, riskglass, LightGBM |"
    )
    print("|---" * 6 + "|")
    for size, run in found.items():
        rows, columns, _ = shape(size)
        validated = "{estimate:.3f} ({low:.3f} to {high:.3f})".format(**run["validated"])
        losses = ", ".join(f"{loss:.4f}" for loss in run["log_loss"].values())
        print(
            f"| {rows:,} × {columns}, event in {run['events']:.1%} "
            f"| {run['seconds'] / ordinary['seconds']:.1f} "
            f"| {run['megabytes'] / 1000:.1f} | {validated} | {run['auroc']:.3f} | {losses} |"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ordinary", type=Path)
    parser.add_argument("results", type=Path)
    parser.add_argument("--sizes", nargs="+", default=SIZES, metavar="ROWSxCOLUMNS[-rare]")
    options = parser.parse_args()
    results, ordinary = options.results.resolve(), options.ordinary.resolve()
    results.mkdir(exist_ok=True)
    found = {}
    for name in ("ordinary", *options.sizes):
        kept = results / f"{name}.json"
        if not kept.exists():
            with TemporaryDirectory() as folder:
                if name == "ordinary":
                    run = fit(ordinary, folder, results, name)
                else:
                    run = simulated_run(name, Path(folder), results)
            kept.write_text(json.dumps(run))
        found[name] = json.loads(kept.read_text())
    report(found.pop("ordinary"), found)


if __name__ == "__main__":
    main()
