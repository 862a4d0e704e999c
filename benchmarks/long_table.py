"""A laboratory's long table to a cohort, beside a plain pandas script that does the same.

    python benchmarks/long_table.py [--patients 100000] [--repeats 1]

Each patient has 50 results of 10 tests, timed to the minute, a third of them after admission. Each
side runs in a process of its own, which reports its CPU time, without imports, and peak memory.
The two tables must be equal. Linux and macOS only.
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

TESTS = {
    "albumin": 38, "alt": 30, "crp": 20, "ferritin": 150, "lactate": 2,
    "platelets": 250, "potassium": 4, "sodium": 139, "troponin": 15, "urea": 6,
}  # fmt: skip
STUDY = """\
data = "patients.csv"
outcome = "died"
id = "patient_id"
index_date = "admitted"

[join.labs]
data = "labs.csv"
names_from = "test"
values_from = "result"
date = "taken"
take = "last"
"""


def write_tables(folder: Path, patients: int) -> None:
    random = np.random.default_rng(0)
    admitted = np.datetime64("2020-01-01T00:00") + random.integers(0, 2_000_000, patients)
    ids = 10_000_000 + random.permutation(10 * patients)[:patients]
    table = {
        "patient_id": ids,
        "admitted": admitted.astype("M8[s]"),
        "age": random.integers(18, 95, patients),
        "sex": random.choice(["F", "M"], patients),
        "died": random.binomial(1, 0.2, patients),
    }
    pd.DataFrame(table).to_csv(folder / "patients.csv", index=False)
    who = random.permutation(np.repeat(np.arange(patients), 50))
    test = random.integers(0, len(TESTS), len(who))
    labs = {
        "patient_id": ids[who],
        "taken": (admitted[who] + random.integers(-200_000, 100_000, len(who))).astype("M8[s]"),
        "test": pd.Categorical.from_codes(test, list(TESTS)),
        "result": (np.array([*TESTS.values()])[test] * random.normal(1, 0.03, len(who))).round(2),
    }
    pd.DataFrame(labs).to_csv(folder / "labs.csv", index=False)
    (folder / "study.toml").write_text(STUDY)


def with_pandas(folder: Path) -> pd.DataFrame:
    patients = pd.read_csv(folder / "patients.csv", parse_dates=["admitted"])
    labs = pd.read_csv(folder / "labs.csv", parse_dates=["taken"])
    labs = labs.merge(patients[["patient_id", "admitted"]], on="patient_id")
    labs = labs[labs["taken"] <= labs["admitted"]].sort_values("taken", kind="stable")
    wide = labs.pivot_table(index="patient_id", columns="test", values="result", aggfunc="last")
    return patients.merge(wide, on="patient_id", how="left")


def measure(side: str, folder: Path) -> None:
    if side == "riskglass":
        from riskglass.cohort.build import prepare_cohort
        from riskglass.spec.file import read_study

        def make(folder: Path) -> pd.DataFrame:
            return prepare_cohort(*read_study(folder / "study.toml")).table.frame
    else:
        make = with_pandas
    started = time.process_time()
    frame = make(folder)
    seconds, peak = time.process_time() - started, resource.getrusage(resource.RUSAGE_SELF)
    np.save(folder / side, frame[["patient_id", *TESTS]].to_numpy(dtype=float))
    gigabytes = peak.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e9 / 1024)
    print(json.dumps([seconds, gigabytes]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--patients", type=int, default=100_000)
    parser.add_argument("--repeats", type=int, default=1)
    parser.add_argument("--step", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.step:
        step, folder = options.step[0], Path(options.step[1])
        return write_tables(folder, options.patients) if step == "write" else measure(step, folder)
    with tempfile.TemporaryDirectory() as name:

        def run(step: str) -> bytes:
            command = [sys.executable, __file__, f"--patients={options.patients}"]
            return subprocess.check_output([*command, "--step", step, name])

        run("write")
        best = {}
        for side in ("pandas", "riskglass"):
            best[side] = min(json.loads(run(side)) for _ in range(options.repeats))
            print(f"{side:10} {best[side][0]:6.1f} s of CPU {best[side][1]:5.2f} GB")
        np.testing.assert_array_equal(*(np.load(Path(name, f"{side}.npy")) for side in best))
    ratio = best["riskglass"][0] / best["pandas"][0]
    print(f"{50 * options.patients:,} results: equal tables, in {ratio:.2f} times pandas' time")
    return None


if __name__ == "__main__":
    main()
