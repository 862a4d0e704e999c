"""Time scoring on simulated patients, and print Markdown tables.

    python benchmarks/scoring.py [--rows 1000000 10000000] [--only memory files]

From memory, riskglass and XGBoost walk the same trees with the same threads, turn and turn about;
the best of several turns counts. One thread is timed by the processor's clock and more by the
wall's. From files, the `predict` command runs in a process of its own, whose peak memory and
time include starting Python. The files go in a temporary folder: about 1 GB for ten million rows.
"""

import argparse
import os
import platform
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pyarrow as pa
import xgboost
from pyarrow import csv, parquet
from scipy.special import expit

import riskglass
from riskglass.core.schema import Outcome, Schema, Variable
from riskglass.learners.export import xgboost_trees
from riskglass.model.member import Member
from riskglass.model.riskmodel import Calibrator, RiskModel
from riskglass.model.threads import default_threads

COLUMNS, TREES, MISSING, TURNS = 20, 300, 0.05, 5
NAMES = [f"x{place}" for place in range(COLUMNS)]
ROWS_AT_A_TIME = 500_000
# A child's peak memory counts that of the process which starts it, so a small one does.
MEASURED = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, capture_output=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_maxrss * (1 if sys.platform == "darwin" else 1024), used.ru_utime + used.ru_stime)
"""


def simulated(rows: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Measurements, some of them missing, and an outcome with an interaction."""
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(rows, COLUMNS))
    score = values @ np.linspace(0.6, 0, COLUMNS) + values[:, 0] * values[:, 1] - 1
    values[rng.random(values.shape) < MISSING] = np.nan
    return values, rng.random(rows) < expit(score)


def trained(depth: int) -> tuple[xgboost.Booster, RiskModel]:
    settings = {"objective": "binary:logistic", "max_depth": depth, "eta": 0.05, "base_score": 0.5}
    booster = xgboost.train(settings, xgboost.DMatrix(*simulated(20_000, 0)), TREES)
    trees = xgboost_trees(booster, np.arange(COLUMNS))
    return booster, RiskModel(
        variables=Schema(
            predictors=tuple(Variable(name=name, kind="numeric") for name in NAMES),
            outcome=Outcome(name="ill", levels=("no", "yes")),
        ),
        steps=(),
        members=(Member(name="xgboost", intercept=[0.0], trees=trees),),
        weights=[1.0],
        calibrator=Calibrator(link="logit", intercept=[0.0]),
        prevalence=[0.3],
    )


def best_seconds(runs: list[Callable[[], object]], threads: int) -> np.ndarray:
    clock = time.process_time if threads == 1 else time.perf_counter
    seconds = np.empty((TURNS, len(runs)))
    for turn, place in np.ndindex(seconds.shape):
        start = clock()
        runs[place]()
        seconds[turn, place] = clock() - start
    return seconds.min(axis=0)


def compared(booster: xgboost.Booster, model: RiskModel, values: np.ndarray, threads: int) -> str:
    booster.set_param("nthread", threads)
    # Each gets the numbers in the precision that it works in.
    single = values.astype(np.float32)
    gap = np.abs(model.risk(values)[:, 0] - booster.inplace_predict(single)).max()
    ours, theirs = best_seconds(
        [lambda: model.risk(values, jobs=threads), lambda: booster.inplace_predict(single)], threads
    )
    return f"{threads} | {ours:.3f} | {theirs:.3f} | {theirs / ours:.2f} | {gap:.0e}"


def from_memory(rows: int, threads: list[int]) -> None:
    print(f"\n{rows:,} simulated rows in memory, {COLUMNS} columns, {TREES} trees:\n")
    print("| Depth | Threads | riskglass, s | XGBoost, s | Times as fast | Largest difference |")
    print("|---|---|---|---|---|---|")
    values = simulated(rows, 1)[0]
    for depth in (4, 6):
        booster, model = trained(depth)
        for count in threads:
            print(f"| {depth} | {compared(booster, model, values, count)} |", flush=True)


def cohort(rows: int, seed: int, first: int = 0) -> pd.DataFrame:
    """As a registry keeps it: an ID, measurements to one decimal, and two categories."""
    values, ill = simulated(rows, seed)
    frame = pd.DataFrame((100 + 15 * values).round(1), columns=NAMES)
    for name in NAMES[-2:]:
        frame[name] = pd.cut(frame[name], [0, 90, 110, 999], labels=["low", "normal", "high"])
    frame.insert(0, "id", first + np.arange(rows))
    return frame.assign(ill=np.where(ill, "yes", "no"))


def write_cohort(path: Path, rows: int) -> None:
    tables = (
        pa.Table.from_pandas(cohort(min(ROWS_AT_A_TIME, rows - at), at + 1, at).drop(columns="ill"))
        for at in range(0, rows, ROWS_AT_A_TIME)
    )
    first = next(tables)
    opened = csv.CSVWriter if path.suffix == ".csv" else parquet.ParquetWriter
    with opened(path, first.schema) as writer:
        writer.write_table(first)
        for table in tables:
            writer.write_table(table)


def from_files(sizes: list[int], folder: Path) -> None:
    model = folder / "model.riskglass"
    fitted = riskglass.fit(cohort(5000, 0), outcome="ill", id="id", learners=["xgboost"])
    fitted.save(model)
    trees = sum(len(each.trees.starts) for each in fitted.risk_model.members if each.trees)
    print(f"\n`riskglass predict` on simulated files of {COLUMNS} predictors, {trees} trees:\n")
    print("| Rows | Format, in and out | File, MB | Peak memory, MB | Wall, s | Processor, s |")
    print("|---|---|---|---|---|---|")
    command = Path(sys.executable).with_name("riskglass")
    for rows in sizes:
        for name, suffix in (("CSV", ".csv"), ("Parquet", ".parquet")):
            data, out = folder / f"patients{suffix}", folder / f"risks{suffix}"
            write_cohort(data, rows)
            words = [command, "predict", model, data, "--out", out, "--overwrite"]
            start = time.perf_counter()
            said = subprocess.check_output([sys.executable, "-c", MEASURED, *words])
            wall, (peak, processor) = time.perf_counter() - start, map(float, said.split())
            size = f"{data.stat().st_size / 1e6:,.0f} | {peak / 1e6:,.0f}"
            print(f"| {rows:,} | {name} | {size} | {wall:.0f} | {processor:.0f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, nargs="+", default=[1_000_000, 10_000_000])
    parser.add_argument("--rows-in-memory", type=int, default=500_000)
    parser.add_argument("--threads", type=int, nargs="+", default=sorted({1, default_threads()}))
    parser.add_argument("--only", nargs="+", choices=["memory", "files"])
    options = parser.parse_args()
    print(f"{platform.machine()}, {os.cpu_count()} cores, XGBoost {xgboost.__version__}")
    if "memory" in (options.only or ["memory"]):
        from_memory(options.rows_in_memory, options.threads)
    if "files" in (options.only or ["files"]):
        with TemporaryDirectory() as folder:
            from_files(options.rows, Path(folder))


if __name__ == "__main__":
    main()
