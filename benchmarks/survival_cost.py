"""What a default time-to-event fit costs, beside a yes/no fit on the same simulated rows.

    python benchmarks/survival_cost.py 1000 10000 100000 --yes-no 1000

Each is the whole `fit` command in one process, so a busy machine changes the figures little.
"""

import argparse
import os
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from peers import RISKGLASS
from scale import simulate

COLUMNS = 20
FOLLOW_UP = ("--follow-up", "years", "--horizon", "5", "--event", "ill", "--competing", "dead")


def followed(rows):
    """The table of scale.py, with a competing event, and censoring that follows a predictor."""
    table, risk = simulate(rows, COLUMNS, seed=0)
    lost = 0.06 * np.exp((table.test_1 - 100) / 24)
    hazards = np.array([lost, -np.log1p(-risk) / 5, np.full(rows, 0.02)])
    times = np.random.default_rng(1).exponential(1 / hazards)
    years, status = times.min(axis=0), np.array(["well", "ill", "dead"])[times.argmin(axis=0)]
    status = np.where(years > 12, "well", status)
    return table.drop(columns="ill").assign(years=years.clip(max=12).round(3), status=status)


def cost(table, options):
    with TemporaryDirectory() as folder:
        table.to_csv(Path(folder, "table.csv"), index=False)
        fit = [*RISKGLASS, "fit", "table.csv", "--outcome", "status", "--jobs", "1", "--out", "run"]
        process = subprocess.Popen([*fit, *options], cwd=folder, stdout=subprocess.DEVNULL)
        _, failed, used = os.wait4(process.pid, 0)
    if failed:
        raise SystemExit("The fit failed.")
    return f"{used.ru_utime + used.ru_stime:.0f} s of CPU, {used.ru_maxrss * 1024 / 1e9:.2f} GB"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", type=int, nargs="*")
    parser.add_argument("--yes-no", type=int, nargs="*", default=(), metavar="ROWS")
    options = parser.parse_args()
    for rows in options.rows:
        print(f"{rows:,} rows, time to an event: {cost(followed(rows), FOLLOW_UP)}", flush=True)
    for rows in options.yes_no:
        table = followed(rows)
        ill = (table.status == "ill") & (table.pop("years") <= 5)
        print(f"{rows:,} rows, yes/no: {cost(table.assign(status=ill * 1), ())}", flush=True)


if __name__ == "__main__":
    main()
