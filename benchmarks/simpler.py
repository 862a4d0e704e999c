"""The equation and the points score beside the full model, on the six binary benchmark tables.

    python benchmarks/simpler.py [TABLES] [--only NAME ...]

Each table gets one default run with one job. What the two add to it is the processor's time to
fit and validate them, and the extra time to write the run folder with them. Without TABLES,
it measures the equation's intervals in simulated studies.
"""

import argparse
import time
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.metrics import log_loss, roc_auc_score

import riskglass
from riskglass.core.cohort import Dataset
from riskglass.core.progress import silent
from riskglass.core.schema import Outcome, Schema, Variable
from riskglass.evaluation.simpler import develop_simpler
from riskglass.execution.workers import Workers
from riskglass.model.building import term_values
from riskglass.training.simpler.equation import fit_equation
from riskglass.training.simpler.sample import Sample

TABLES = (
    "mets_dental", "mets_korea", "mets_labs", "mets_noninvasive", "perio_screen", "teen_insulin",
)  # fmt: skip


def timed(work):
    started = time.process_time()
    result = work()
    return result, time.process_time() - started


def writing(run):
    with TemporaryDirectory() as folder:
        return timed(lambda: run.write(Path(folder) / "run"))[1]


def added_share(run, fitting):
    dataset = run.cohort.dataset
    _, own = timed(lambda: develop_simpler(dataset, run.plan, run.development, Workers(), silent))
    # With them first, so that any library that is loaded for the first time counts against them.
    with_them, without = writing(replace(run)), writing(replace(run, simpler={}))
    return (own + with_them - without) / (fitting - own + without)


def measured(train, test):
    outcome = test.columns[-1]
    run, fitting = timed(lambda: riskglass.fit(train, outcome, jobs=1))
    event, found = test[outcome] == "yes", {}
    for name, model in (("full", run.model), ("equation", run.equation), ("points", run.points)):
        risk = model.risk(test)
        found[name] = log_loss(event, risk), roc_auc_score(event, risk)
    sizes = [len(run.equation.risk_model.regression.terms), len(run.points.risk_model.items)]
    return found, sizes, added_share(run, fitting)


def simulated(rows, generator):
    """Ten correlated numbers, of which five matter and one of those bends."""
    x = 0.85 * generator.normal(size=(rows, 10)) + 0.5 * generator.normal(size=(rows, 1))
    score = -1.3 + x[:, :4] @ [0.7, -0.5, 0.3, 0.15] + 0.5 * np.logaddexp(0, 2 * x[:, 4] - 1)
    return x.round(2), score


def coverage(rows, studies=100):
    """How often the equation's 95% interval holds a new patient's true risk."""
    generator, held = np.random.default_rng(0), []
    predictors = tuple(Variable(name=f"x{at}", kind="numeric") for at in range(10))
    schema = Schema(predictors=predictors, outcome=Outcome(name="ill", levels=("no", "yes")))
    for _ in range(studies):
        (values, score), (new, truth) = simulated(rows, generator), simulated(200, generator)
        ill = (generator.random(rows) < expit(score)).astype(int)
        dataset = Dataset(schema=schema, values=values, response=ill, patient=np.arange(rows))
        sample = Sample(dataset, True, {})
        model = fit_equation(sample, sample, most_terms=30, most_predictors=12)
        written = model.regression
        terms = np.c_[np.ones(len(new)), term_values(schema, written.inputs, written.terms, new)]
        error = np.sqrt(((terms @ written.covariance) * terms).sum(axis=1))
        held.append(np.abs(model.score(new)[:, 0] - truth) < 1.96 * error)
    return np.mean(held)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tables", type=Path, nargs="?")
    parser.add_argument("--only", nargs="+", choices=TABLES, default=TABLES)
    options, losses = parser.parse_args(), []
    if options.tables is None:
        for rows in (300, 1000, 5000):
            print(f"{rows:,} simulated patients: the intervals held {coverage(rows):.0%}")
        return
    print("| Test log loss / AUROC | Full model | Equation | Points | Terms, items | Added time |")
    print("|---|---|---|---|---|---|")
    for table in options.only:
        test = pd.read_csv(options.tables / f"{table}_test.csv")
        found, sizes, added = measured(options.tables / f"{table}_train.csv", test)
        scores = " | ".join(f"{loss:.4f} / {auroc:.3f}" for loss, auroc in found.values())
        print(f"| `{table}` | {scores} | {sizes[0]}, {sizes[1]} | {added:.0%} |", flush=True)
        losses.append([loss for loss, _ in found.values()])
    means = " | ".join(f"{mean:.4f}" for mean in np.mean(losses, axis=0))
    print(f"| Mean log loss | {means} | | |")


if __name__ == "__main__":
    main()
