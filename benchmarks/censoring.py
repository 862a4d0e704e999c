"""Is a time-to-event fit honest? A simulation in which every patient's true risk is known.

    python benchmarks/censoring.py RESULTS.jsonl --replicates 100

Results are appended to the file, so a run can be stopped and taken up again.
"""

import argparse
import json
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from riskglass.core.cohort import Dataset
from riskglass.core.schema import FollowUp, Outcome, Schema, Variable
from riskglass.evaluation.performance import measure
from riskglass.execution.workers import Workers
from riskglass.outcomes.kinds import kind_of
from riskglass.spec.file import make_plan
from riskglass.training.resampling import cross_validate
from riskglass.training.settings import resolve

ROWS, COLUMNS, HORIZON, NEW_PATIENTS = 1000, 6, 5, 20_000
LEARNERS = ["cox", "logistic"]
SCHEMA = Schema(
    predictors=tuple(Variable(name=f"x{at}", kind="numeric") for at in range(COLUMNS)),
    outcome=Outcome(
        name="ill",
        levels=("no", "yes"),
        follow_up=FollowUp(columns=("years",), horizons=(HORIZON,)),
    ),
)
# Name: how the event comes about, and how follow-up ends without it.
SETTINGS = {
    "light censoring": ("proportional", "light"),
    "heavy censoring": ("proportional", "heavy"),
    "censoring rises with risk": ("proportional", "by risk"),
    "it rises only a little": ("proportional", "slightly by risk"),
    "sicker patients joined later": ("proportional", "by entry"),
    "a competing event": ("competing", "heavy"),
    "crossing hazards": ("crossing", "heavy"),
    "noise": ("noise", "heavy"),
    "noise that predicts censoring": ("noise", "by risk"),
}
MEASURES = {"auroc": "AUROC", "scaled_brier": "Scaled Brier", "observed_risk": "Observed risk"}
MEASURES |= {"calibration_slope": "Slope", "observed_over_expected": "O/E"}


def predictors(rng, rows):
    shared = rng.normal(size=(rows, 1)) * np.sqrt(0.2)
    return (rng.normal(size=(rows, COLUMNS)) * np.sqrt(0.8) + shared).round(3)


def hazards(x, events):
    """The event's cumulative hazard by the horizon, its Weibull shape, and the competing one's."""
    score = 0.7 * x[:, 0] - 0.5 * x[:, 1] + 0.4 * (x[:, 2] > 0.5)
    shape = np.where(x[:, 3] > 0, 0.5, 2.5) if events == "crossing" else 1.0
    other = 0.4 * np.exp(0.5 * x[:, 0] + 0.5 * x[:, 3]) * (events == "competing")
    return 0.25 * np.exp(score * (events != "noise")), shape, other


def true_risk(x, events):
    own, _, other = hazards(x, events)
    return own / (own + other) * -np.expm1(-own - other)


def simulate(rng, rows, events, censoring):
    x = predictors(rng, rows)
    own, shape, other = hazards(x, events)
    draws = rng.exponential(size=(3, rows))
    lost = {
        "light": draws[0] / 0.03,
        "heavy": draws[0] / 0.2,
        "by risk": draws[0] / (0.12 * np.exp(0.7 * x[:, 0])),
        "slightly by risk": draws[0] / (0.12 * np.exp(0.2 * x[:, 0])),
        # The study closes on one day.
        "by entry": 1 + 9 * expit(-0.8 * x[:, 0] + 1.2 * rng.normal(size=rows)),
    }[censoring]
    times = np.array(
        [lost, HORIZON * (draws[1] / own) ** (1 / shape), HORIZON * draws[2] / other.clip(1e-12)]
    )
    time, status = times.min(axis=0).round(3), times.argmin(axis=0)
    sample = Dataset(
        schema=SCHEMA,
        values=x,
        response=((status == 1) & (time <= HORIZON)).astype(int),
        patient=np.arange(rows),
        follow_up=time,
        status=status,
    )
    return kind_of(SCHEMA.outcome).with_censoring_model(sample)


def true_measures(risk, truth):
    """What these risks would score on endlessly many patients like these, none of them censored."""
    rank, incidence = np.unique(risk, return_inverse=True)[1], truth.mean()
    cases, others = np.bincount(rank, truth), np.bincount(rank, 1 - truth)
    terms = np.c_[np.ones(len(risk)), logit(risk) - logit(risk).mean()]
    line = np.array([logit(incidence), 0.0])
    for _ in range(8):
        fitted = expit(terms @ line)
        information = (terms.T * (fitted * (1 - fitted))) @ terms
        line += np.linalg.lstsq(information, (truth - fitted) @ terms)[0]
    return {
        "auroc": cases @ (others.cumsum() - others / 2) / cases.sum() / others.sum(),
        "scaled_brier": 1
        - np.mean(truth - 2 * truth * risk + risk**2) / incidence / (1 - incidence),
        "observed_risk": incidence,
        "calibration_slope": line[1],
        "observed_over_expected": incidence / risk.mean(),
    }


def replicate(name, seed, rows=ROWS):
    events, censoring = SETTINGS[name]
    rng = np.random.default_rng([seed, list(SETTINGS).index(name)])
    search = {"learners": LEARNERS, "effort": "quick"}
    plan = make_plan(outcome="ill", seed=seed, search=search, validation={"folds": 4})
    sample = simulate(rng, rows, events, censoring)
    fitted = cross_validate(sample, resolve(plan, sample), Workers())
    validated, new = measure(fitted.held_out).measures, predictors(rng, NEW_PATIENTS)
    risk, truth = fitted.model.risk(new)[:, 0], true_risk(new, events)
    found = {
        "setting": name,
        "seed": seed,
        "censored": np.mean((sample.status == 0) & (sample.follow_up < HORIZON)),
        "modelled": sample.censoring is not None,
        "bias": np.mean(risk - truth),
    }
    for key, value in true_measures(risk, truth).items():
        found[f"{key} gap"] = validated[key].estimate - value
        found[f"{key} covered"] = bool(validated[key].low <= value <= validated[key].high)
    return found


def summary(results):
    header = ["Setting", "Runs", "Censored", "Bias of the mean risk", "Optimism, AUROC"]
    header += ["Optimism, scaled Brier", f"Coverage, %: {', '.join(MEASURES.values())}"]
    lines = [header, ["---"] * len(header)]
    for name, runs in results.groupby("setting", sort=False):
        gaps = (runs[key] for key in ("bias", "auroc gap", "scaled_brier gap"))
        lines.append(
            [
                name,
                str(len(runs)),
                f"{runs.censored.mean():.0%}",
                *(f"{gap.mean():+.3f} ({gap.sem():.3f})" for gap in gaps),
                ", ".join(f"{100 * runs[f'{key} covered'].mean():.0f}" for key in MEASURES),
            ]
        )
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path)
    parser.add_argument("--replicates", type=int, default=100)
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--only", default="", help="run only the settings whose name has this")
    options = parser.parse_args()
    options.results.touch()
    earlier = map(json.loads, options.results.read_text().splitlines())
    done = {(run["setting"], run["seed"]) for run in earlier}
    for seed in range(options.first_seed, options.first_seed + options.replicates):
        for name in SETTINGS:
            if options.only in name and (name, seed) not in done:
                with options.results.open("a") as file:
                    print(json.dumps(replicate(name, seed)), file=file)
    print(summary(pd.read_json(options.results, lines=True)))


if __name__ == "__main__":
    main()
