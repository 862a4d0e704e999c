"""Do fits to a clustered survey, and to a case-control sample, estimate the population?

    python benchmarks/sampling_designs.py survey|case-control SAMPLES

Each sample is fitted with ridge regression and with its design. The truth for a fit is its
final model's performance in the whole simulated population.
"""

import sys
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.metrics import roc_auc_score
from threadpoolctl import threadpool_limits

from riskglass.cohort.build import prepare_cohort
from riskglass.evaluation.performance import measure
from riskglass.execution.workers import Workers
from riskglass.spec.file import make_plan
from riskglass.training.resampling import cross_validate
from riskglass.training.settings import resolve

STRATA, PSUS, PEOPLE = 15, 100, 100
PREDICTORS = ["x1", "x2", "x3"]
MEASURES = ("auroc", "brier", "sensitivity", "specificity", "ppv")


def population(generator: np.random.Generator) -> pd.DataFrame:
    """PSUs differ in a predictor, and in their risk beyond the predictors."""
    psu = np.arange(STRATA * PSUS).repeat(PEOPLE)
    shift, frailty = generator.normal(0, 0.4, (2, STRATA * PSUS))[:, psu]
    people = pd.DataFrame(generator.normal(size=(len(psu), 3)), columns=PREDICTORS)
    people["x1"] += shift
    score = -2.5 + people[PREDICTORS] @ [0.9, 0.6, 0.3] + frailty
    ill = generator.random(len(psu)) < expit(score)
    return people.round(3).assign(ill=ill.astype(int), stratum=psu // PSUS, psu=psu)


def survey(people: pd.DataFrame, generator: np.random.Generator) -> pd.DataFrame:
    """Two PSUs of each stratum. In them, the ill and those with a high x1 are oversampled."""
    chosen = [PSUS * each + generator.choice(PSUS, 2, replace=False) for each in range(STRATA)]
    listed = people[people["psu"].isin(np.ravel(chosen))]
    chance = 0.2 * (1 + listed["ill"]) * np.where(listed["x1"] > 0.5, 2, 1)
    return listed.assign(w=PSUS / 2 / chance)[generator.random(len(listed)) < chance]


def case_control(people: pd.DataFrame, generator: np.random.Generator) -> pd.DataFrame:
    return people.groupby("ill").sample(300, random_state=generator)


def judged(sample: pd.DataFrame, people: pd.DataFrame, **design: Any) -> dict[str, Any]:
    """Each measure's estimate, limits and truth."""
    table = sample[[*PREDICTORS, "ill", *(v for v in design.values() if v in sample)]]
    plan = make_plan(outcome="ill", search={"effort": "quick", "learners": ["ridge"]}, **design)
    dataset = prepare_cohort(table.reset_index(drop=True), plan).dataset
    with Workers(jobs=1) as workers:
        predictions = cross_validate(dataset, resolve(plan, dataset), workers)
    model, ill = predictions.model, people["ill"].to_numpy() == 1
    risk = model.risk(people[PREDICTORS].to_numpy())[:, 0]
    called = risk >= model.threshold_risk
    truth = {
        "auroc": roc_auc_score(ill, risk),
        "brier": np.mean((ill - risk) ** 2),
        "sensitivity": called[ill].mean(),
        "specificity": 1 - called[~ill].mean(),
        "ppv": ill[called].mean(),
    }
    measures = measure(predictions.held_out).measures
    found = {name: measures[name].model_dump() | {"truth": truth[name]} for name in MEASURES}
    if dataset.design and dataset.design.shares:
        found["prevalence"] = dataset.design.shares["1"].model_dump() | {"truth": ill.mean()}
    return {"mean risk": {"estimate": risk.mean(), "truth": ill.mean()}, **found}


def main(study: str, samples: int) -> None:
    generator = np.random.default_rng(2026)
    people = population(generator)
    draw, design = {
        "survey": (survey, {"weight": "w", "strata": "stratum", "psu": "psu"}),
        "case-control": (case_control, {"prevalence": people["ill"].mean()}),
    }[study]
    fits = [judged(draw(people, generator), people, **design) for _ in range(samples)]
    rows = pd.DataFrame([{"measure": k, **v} for fit in fits for k, v in fit.items()])
    rows["bias"] = rows["estimate"] - rows["truth"]
    covered = rows["truth"].between(rows["low"], rows["high"])
    rows["coverage"] = covered.astype(float).where(rows["low"].notna())
    by_measure = rows.groupby("measure", sort=False)
    summary = by_measure[["truth", "estimate", "bias", "coverage"]].mean()
    summary.insert(3, "error of bias", by_measure["bias"].sem())
    print(f"{study}, {samples} samples\n{summary.round(4)}")


if __name__ == "__main__":
    with threadpool_limits(1):
        main(sys.argv[1], int(sys.argv[2]))
