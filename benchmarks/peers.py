"""riskglass beside its peers on the six binary benchmark tables.

    python benchmarks/peers.py TABLES RESULTS --peers PYTHON --auto-sklearn PYTHON

docs/benchmarks.md says how to make the peers' environments. Run it on an idle machine: the peers
search by the clock. Finished runs are kept in RESULTS and are not repeated.
"""

import argparse
import compileall
import json
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import psutil
from run_peer import PEERS
from scipy.special import xlogy
from sklearn.metrics import roc_auc_score

HERE = Path(__file__).resolve().parent
TABLES = (
    "mets_dental",
    "mets_korea",
    "mets_labs",
    "mets_noninvasive",
    "perio_screen",
    "teen_insulin",
)
OURS = {"riskglass": "standard", "riskglass quick": "quick"}
# Single models, which do no search and are no rivals on time.
UNTIMED = ("EBM", "CatBoost")
RISKGLASS = (sys.executable, "-m", "riskglass")


def measured(command, folder, log):
    """Wall seconds, and the peak memory of all its processes, with shared pages counted once."""
    # As pip does when it installs a package, and has done for the peers.
    compileall.compile_dir(HERE.parent / "src", quiet=1)
    started, peak = time.monotonic(), 0
    process = psutil.Popen(command, cwd=folder, stdout=log, stderr=log)
    while True:
        with suppress(psutil.Error):
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(each.memory_full_info().pss for each in family))
        with suppress(psutil.TimeoutExpired):
            if process.wait(0.5):
                raise SystemExit(f"{command} failed; see {log.name}")
            return {"seconds": time.monotonic() - started, "megabytes": peak / 1e6}


def run(system, table, bench, results, python):
    stem = results / f"{system}-{table}"
    risks, cost = stem.with_suffix(".csv"), stem.with_suffix(".json")
    if cost.exists():
        return
    train, test = (str(bench / f"{table}_{part}.csv") for part in ("train", "test"))
    with TemporaryDirectory() as folder, stem.with_suffix(".log").open("w") as log:
        if system in OURS:
            outcome = pd.read_csv(train, nrows=0).columns[-1]
            fit = ["fit", train, "--outcome", outcome, "--effort", OURS[system], "--out", "run"]
            found = measured([*RISKGLASS, *fit], folder, log)
            predict = [*RISKGLASS, "predict", "run", test, "--out", risks, "--overwrite"]
            subprocess.run(predict, cwd=folder, stdout=log, check=True)
        else:
            found = measured(
                [python, HERE / "run_peer.py", system, train, test, risks], folder, log
            )
    cost.write_text(json.dumps(found))


def scored(system, table, bench, results):
    stem = results / f"{system}-{table}"
    event = pd.read_csv(bench / f"{table}_test.csv").iloc[:, -1].eq("yes").to_numpy()
    risk = pd.read_csv(stem.with_suffix(".csv")).risk.clip(1e-15, 1 - 1e-15).to_numpy()
    losses = -xlogy(event, risk) - xlogy(~event, 1 - risk)
    cost = json.loads(stem.with_suffix(".json").read_text())
    return {"losses": losses, "auroc": roc_auc_score(event, risk), **cost}


def markdown(title, last, rows):
    header = [title, *(f"`{table}`" for table in TABLES), *last]
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines) + "\n"


def report(found):
    def gap(ours, theirs):
        paired = ours["losses"] - theirs["losses"]
        return f"{paired.mean():+.4f} ± {1.96 * paired.std(ddof=1) / np.sqrt(len(paired)):.4f}"

    def mean_loss(runs):
        return np.mean([each["losses"].mean() for each in runs])

    quality = [
        [
            system,
            *(f"{r['losses'].mean():.4f} / {r['auroc']:.3f}" for r in runs),
            f"{mean_loss(runs):.4f}",
        ]
        for system, runs in sorted(found.items(), key=lambda item: mean_loss(item[1]))
    ]
    print(markdown("Test log loss / AUROC", ["Mean log loss"], quality))
    paired = [[peer, *map(gap, found["riskglass"], found[peer])] for peer in PEERS if peer in found]
    print(markdown("riskglass minus peer, log loss, 95% interval", [], paired))
    cost = [
        [
            system,
            *(
                f"{r['seconds'] / h2o['seconds']:.2f}"
                for r, h2o in zip(runs, found["H2O AutoML"], strict=True)
            ),
            f"{np.mean([r['seconds'] for r in runs]):.0f}",
            f"{max(r['megabytes'] for r in runs):.0f}",
        ]
        for system, runs in found.items()
        if system not in UNTIMED
    ]
    print(markdown("Wall time as a ratio to H2O's", ["Mean seconds", "Peak MB"], cost))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", type=Path, help="the folder of NAME_train.csv and NAME_test.csv")
    parser.add_argument("results", type=Path)
    parser.add_argument("--peers", help="a Python with h2o, autogluon, flaml, interpret, catboost")
    parser.add_argument("--auto-sklearn", help="a Python with auto-sklearn")
    parser.add_argument("--systems", nargs="+", default=[*OURS, *PEERS], choices=[*OURS, *PEERS])
    options = parser.parse_args()
    bench, results = options.tables.resolve(), options.results.resolve()
    results.mkdir(exist_ok=True)
    for system in options.systems:
        for table in TABLES:
            run(
                system,
                table,
                bench,
                results,
                options.auto_sklearn if system == "auto-sklearn" else options.peers,
            )
    done = [s for s in (*OURS, *PEERS) if all((results / f"{s}-{t}.json").exists() for t in TABLES)]
    if {"riskglass", "H2O AutoML"} <= set(done):
        report(
            {system: [scored(system, table, bench, results) for table in TABLES] for system in done}
        )


if __name__ == "__main__":
    main()
