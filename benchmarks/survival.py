"""riskglass beside its peers on the six time-to-event tables.

    python benchmarks/survival.py TABLES RESULTS --peers PYTHON

PYTHON has scikit-survival. Each system's risks are kept in RESULTS and are not made again.
"""

import argparse
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from riskglass.cohort.build import prepare_cohort
from riskglass.cohort.new.patients import match_patients
from riskglass.execution.workers import Workers
from riskglass.spec.file import make_plan
from riskglass.stats import losses, roc
from riskglass.stats.survival import CensoredClusters
from riskglass.stats.uncertainty import Clusters, mean, ratio
from riskglass.training.procedure import run_procedure
from riskglass.training.schemes import final_split
from riskglass.training.settings import resolve

# Name: the horizon in years, the event, and the competing events.
TABLES = {
    "nhanes_cvd": (10, "cardiovascular death", ["other death"]),
    "breast": (5, "1", []),
    "breast_competing": (5, "recurrence", ["death"]),
    "flchain": (10, "1", []),
    "pbc": (5, "death", ["transplant"]),
    "tooth_loss": (3, "1", []),
}
PEERS = ("spline Cox", "Cox", "survival forest", "boosted Cox")


def coded(folder, table, part):
    """With a status of 0 for censored, 1 for the event and 2 for a competing one."""
    _, event, competing = TABLES[table]
    frame = pd.read_csv(folder / f"{table}_{part}.csv", dtype={"status": str})
    return frame.assign(status=(frame.status == event) + 2 * frame.status.isin(competing))


def our_risks(folder, table):
    """From the final model of a default fit, which is made here without its validation."""
    horizon, event, competing = TABLES[table]
    plan = make_plan(
        outcome="status", event=event, competing=competing, follow_up="years", horizon=horizon
    )
    sample = prepare_cohort(folder / f"{table}_train.csv", plan).dataset
    plan = resolve(plan, sample)
    final = final_split(sample, plan.validation, seed=plan.seed)
    model = run_procedure(sample, plan, [final], Workers()).fitted[0].model
    return model.risk(match_patients(folder / f"{table}_test.csv", sample.schema).values)[:, 0]


def run(system, table, folder, risks, python):
    if system == "riskglass":
        pd.DataFrame({"risk": our_risks(folder, table)}).to_csv(risks, index=False)
        return
    with TemporaryDirectory() as scratch:
        parts = [Path(scratch, part) for part in ("train", "test")]
        for part in parts:
            coded(folder, table, part.name).to_csv(part, index=False)
        script = Path(__file__).with_name("run_survival_peer.py")
        subprocess.run([python, script, system, *parts, str(TABLES[table][0]), risks], check=True)


def scored(test, horizon, risk, ours):
    """The scaled Brier score, the AUROC, and how far riskglass leads, with that interval's half.

    Censoring weights are the test table's reverse Kaplan-Meier, as in `riskRegression::Score`.
    """
    time, status = test.years.to_numpy(), test.status.to_numpy()
    patients = CensoredClusters.at_horizon(
        time, status, Clusters.independent(len(test)), horizon=horizon
    )
    event = (status == 1) & (time <= horizon)
    null = (event - mean(event, patients).value) ** 2
    lead = ratio((event - risk) ** 2 - (event - ours) ** 2, null, patients)
    return (
        losses.scaled_brier(event, risk, patients).estimate,
        roc.area(event, risk, patients).value,
        lead.value,
        1.96 * np.sqrt(patients.variance(lead.influence)),
    )


def markdown(title, last, rows):
    header = [title, *(f"`{table}`" for table in TABLES), *last]
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines) + "\n"


def report(folder, results, systems):
    quality, paired = [], []
    for system in systems:
        found = []
        for table, (horizon, *_) in TABLES.items():
            risks = (pd.read_csv(results / f"{s}-{table}.csv").risk for s in (system, systems[0]))
            found.append(scored(coded(folder, table, "test"), horizon, *map(np.asarray, risks)))
        average = np.mean([each[0] for each in found])
        quality.append([system, *(f"{a:.3f} / {b:.3f}" for a, b, _, _ in found), f"{average:.4f}"])
        paired.append([system, *(f"{lead:+.3f} ± {half:.3f}" for _, _, lead, half in found)])
    print(markdown("Scaled Brier / AUROC", ["Mean scaled Brier"], quality))
    print(markdown(f"{systems[0]} minus peer, scaled Brier, 95% interval", [], paired[1:]))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", type=Path)
    parser.add_argument("results", type=Path)
    parser.add_argument("--peers", metavar="PYTHON")
    parser.add_argument("--only", nargs="+", default=["riskglass", *PEERS], metavar="SYSTEM")
    options = parser.parse_args()
    options.results.mkdir(exist_ok=True)
    systems = [system for system in options.only if options.peers or system == "riskglass"]
    for system in systems:
        for table in TABLES:
            if not (risks := options.results / f"{system}-{table}.csv").exists():
                run(system, table, options.tables, risks, options.peers)
    report(options.tables, options.results, systems)


if __name__ == "__main__":
    main()
