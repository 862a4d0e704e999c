"""Is the validated AUROC honest? A simulation in which the final model's true AUROC is known.

    python benchmarks/honesty.py RESULTS.jsonl --effort standard --replicates 40

Results are appended to the file, so a run can be stopped and taken up again.
"""

import argparse
import json
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from riskglass.analyses.variant_fits import develop
from riskglass.cohort.build import prepare_cohort
from riskglass.execution.workers import Workers
from riskglass.spec.file import make_plan
from riskglass.training.settings import resolve

# Name: rows, columns, and the standard deviation of the true log-odds.
SETTINGS = {
    "300 rows, 50 columns of noise": (300, 50, 0.0),
    "300 rows, no signal": (300, 10, 0.0),
    "300 rows, weak signal": (300, 10, 0.65),
    "300 rows, strong signal": (300, 10, 1.9),
    "3,000 rows, no signal": (3000, 10, 0.0),
    "3,000 rows, weak signal": (3000, 10, 0.65),
    "3,000 rows, strong signal": (3000, 10, 1.9),
}
NEW_PATIENTS = 50_000


def simulate(rng, rows, columns, strength):
    """Correlated measurements, of which five matter: two lines, a bend, a step, an interaction."""
    x = rng.normal(size=(rows, columns)) * np.sqrt(0.8) + rng.normal(size=(rows, 1)) * np.sqrt(0.2)
    x = x.round(3)
    signal = x[:, 0] - 0.6 * x[:, 1] + 0.35 * (x[:, 2] ** 2 - 1) + (x[:, 3] > 0.5) - 0.3
    signal += 0.4 * x[:, 0] * x[:, 4]
    return x, (rng.logistic(size=rows) < strength * signal / 1.38 - 0.9).astype(int)


def replicate(name, effort, seed):
    rows, columns, strength = SETTINGS[name]
    rng = np.random.default_rng([seed, rows, columns, round(100 * strength)])
    x, y = simulate(rng, rows, columns, strength)
    plan = make_plan(outcome="ill", seed=seed, search={"effort": effort})
    sample = prepare_cohort(pd.DataFrame(x).add_prefix("x").assign(ill=y), plan).dataset
    development = develop(sample, resolve(plan, sample), Workers())
    x, y = simulate(rng, NEW_PATIENTS, columns, strength)
    truth = roc_auc_score(y, development.model.risk(x)[:, 0])
    auroc = development.performance.measures["auroc"].model_dump()
    instability = development.held_out.instability
    return {
        "setting": name,
        "effort": effort,
        "seed": seed,
        "truth": truth,
        **auroc,
        "instability": instability,
    }


def summary(results):
    lines = [
        "| Effort | Setting | Runs | True AUROC | Validated minus true (MC error) "
        "| Coverage (MC error) | Interval width | Said to beat chance |",
        "|---" * 8 + "|",
    ]
    for (effort, name), runs in results.groupby(["effort", "setting"], sort=False):
        gap, covered = runs.estimate - runs.truth, runs.truth.between(runs.low, runs.high)
        lines.append(
            f"| {effort} | {name} | {len(runs)} | {runs.truth.mean():.3f} "
            f"| {gap.mean():+.3f} ({gap.sem():.3f}) | {covered.mean():.0%} ({covered.sem():.0%}) "
            f"| {(runs.high - runs.low).mean():.3f} | {(runs.low > 0.5).mean():.0%} |"
        )
    return "\n".join(lines)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path)
    parser.add_argument("--effort", default="standard")
    parser.add_argument("--replicates", type=int, default=40)
    parser.add_argument("--only", default="", help="run only the settings whose name has this")
    options = parser.parse_args()
    options.results.touch()
    earlier = map(json.loads, options.results.read_text().splitlines())
    done = {(run["setting"], run["effort"], run["seed"]) for run in earlier}
    # The intervals were designed on lower seeds.
    for seed in range(1000, 1000 + options.replicates):
        for name in SETTINGS:
            if options.only in name and (name, options.effort, seed) not in done:
                result = replicate(name, options.effort, seed)
                with options.results.open("a") as file:
                    print(json.dumps(result), file=file)
    print(summary(pd.read_json(options.results, lines=True).sort_values(["effort", "setting"])))


if __name__ == "__main__":
    main()
