"""Time `riskglass predict` on ten patients against `python -c "import pandas"`.

    python benchmarks/startup.py [--model MODEL --data TABLE] [--turns 9]

Without a model, one is fitted to the practice table. The two commands take turns, each in a new
process, after one turn that warms the caches. The ratio is the median of the turns' ratios.
"""

import argparse
import compileall
import resource
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import riskglass
from riskglass.study.demo import write_practice_tables


def seconds(*arguments: str | Path) -> tuple[float, float]:
    """The processor's time and the wall's."""
    before, started = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    subprocess.run([sys.executable, *arguments], check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    used = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return used, time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", type=Path)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--turns", type=int, default=9)
    options = parser.parse_args()
    if bool(options.model) != bool(options.data):
        parser.error("give both --model and --data, or neither")
    # As pip does when it installs a package.
    compileall.compile_dir(Path(riskglass.__file__).parent, quiet=1)
    with TemporaryDirectory() as scratch:
        folder, model, data = Path(scratch) / "practice", options.model, options.data
        write_practice_tables(folder)
        if model is None:
            model, data = folder / "model.riskglass", folder / "new_patients.csv"
            riskglass.fit(folder / "patients.csv", "raised_hba1c").save(model)
        predict = ("-m", "riskglass", "predict", model, data, "--out", folder / "risks.csv")
        turns = [
            (seconds(*predict, "--overwrite"), seconds("-c", "import pandas"))
            for _ in range(options.turns + 1)
        ]
    print("| Clock | predict, s | import pandas, s | Ratio | Range |\n|---|---|---|---|---|")
    for clock, (own, bare) in zip(("Processor", "Wall"), np.transpose(turns[1:]), strict=True):
        ratios = own / bare
        print(
            f"| {clock} | {np.median(own):.2f} | {np.median(bare):.2f} | {np.median(ratios):.2f} "
            f"| {ratios.min():.2f} to {ratios.max():.2f} |"
        )


if __name__ == "__main__":
    main()
