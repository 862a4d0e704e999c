"""Are estimates right when values are missing at random? A simulation from a known population.

    python benchmarks/missing.py --replicates 150 --models 60

Gaps depend on the outcome and on a number that is always known. Odds ratios come from every
replicate, and a ridge model is developed and validated in the first `--models` of them.
"""

import argparse

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from riskglass.analyses.variant_fits import develop
from riskglass.cohort.build import prepare_cohort
from riskglass.evaluation.odds_ratios import odds_ratios
from riskglass.execution.workers import Workers
from riskglass.spec.file import make_plan
from riskglass.training.settings import resolve

LOG_ODDS = {"first": 0.5, "second": 0.8, "third": -0.4, "smoker": 0.7}
GAPS = {"two numbers": ["second", "third"], "a category": ["smoker"]}
PATIENTS, NEW_PATIENTS = 500, 20_000


def simulate(rng, rows, incomplete):
    """The predictors with their gaps, and the outcome. About 30% of each named column is lost."""
    x = rng.normal(size=(rows, 3)) * np.sqrt(0.6) + rng.normal(size=(rows, 1)) * np.sqrt(0.4)
    smoker = rng.random(rows) < expit(0.7 * x[:, 0] - 0.5)
    frame = pd.DataFrame(np.c_[x.round(3), smoker], columns=list(LOG_ODDS))
    ill = rng.random(rows) < expit(frame.to_numpy() @ list(LOG_ODDS.values()) - 1.2)
    lost = expit(0.8 * x[:, 0] + 0.8 * ill - 1.3)
    for name in incomplete:
        frame.loc[rng.random(rows) < lost, name] = np.nan
    return frame, ill


def ratios(cohort, imputation, seed):
    for term in odds_ratios(cohort, imputation, seed=seed).terms:
        step = float(term.contrast.split()[1]) if term.contrast.startswith("per") else 1.0
        found = {name: np.log(value) / step for name, value in term.odds_ratio}
        yield {
            "quantity": "Log odds ratios",
            "term": term.name,
            "truth": LOG_ODDS[term.name],
            **found,
        }


def performance(cohort, plan, new, ill):
    development = develop(cohort.dataset, resolve(plan, cohort.dataset), Workers())
    risk, measures = development.model.risk(new.to_numpy())[:, 0], development.performance.measures
    yield {"quantity": "AUROC", "truth": roc_auc_score(ill, risk), **dict(measures["auroc"])}
    yield {"quantity": "Mean risk", "truth": ill.mean(), "estimate": risk.mean()}


def replicate(gaps, seed, *, with_model):
    rng = np.random.default_rng([seed, len(gaps)])
    frame, ill = simulate(rng, PATIENTS, GAPS[gaps])
    plan = make_plan(
        outcome="ill",
        seed=seed,
        predictors=list(LOG_ODDS),
        search={"effort": "quick", "learners": ["ridge"]},
        steps={"imputation": "multiple"},
        validation={"folds": 3, "repeats": 1},
    )
    smoker = frame.smoker.map({0: "no", 1: "yes"})
    cohort = prepare_cohort(frame.assign(smoker=smoker, ill=ill), plan)
    for imputation in ("multiple", "indicator", "complete"):
        yield from ({"imputation": imputation, **each} for each in ratios(cohort, imputation, seed))
    if with_model:
        found = performance(cohort, plan, *simulate(rng, NEW_PATIENTS, GAPS[gaps]))
        yield from ({"imputation": "multiple", "term": "", **each} for each in found)


def summary(results):
    """Of the four odds ratios, the one with the largest bias and the one covered least often."""
    lines = [
        "| Gaps in | Quantity | `imputation` | Runs | Bias (MC error) | Coverage |",
        "|---" * 6 + "|",
    ]
    results = results.assign(
        error=results.estimate - results.truth,
        covered=results.truth.between(results.low, results.high),
    )
    for labels, runs in results.groupby(["gaps", "quantity", "imputation"], sort=False):
        errors = runs.groupby("term").error
        worst = errors.get_group(errors.mean().abs().idxmax())
        least = runs.groupby("term").covered.mean().min()
        coverage = f"{least:.0%}" if runs.low.notna().any() else ""
        lines.append(
            f"| {' | '.join(labels)} | {len(worst)} | {worst.mean():+.3f} ({worst.sem():.3f}) "
            f"| {coverage} |"
        )
    return "\n".join(lines)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replicates", type=int, default=150)
    parser.add_argument("--models", type=int, default=60)
    options = parser.parse_args()
    results = [
        {"gaps": gaps, **found}
        for gaps in GAPS
        for seed in range(options.replicates)
        for found in replicate(gaps, seed, with_model=seed < options.models)
    ]
    print(summary(pd.DataFrame(results)))


if __name__ == "__main__":
    main()
