"""The time of a default fit of three classes, against that of two on like patients.

    python benchmarks/classes.py TWO.csv THREE.csv [--turns 2]

Each table's outcome is its last column. The two take turns. Run it on an idle machine.
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scale import fit


def seconds(table):
    with TemporaryDirectory() as folder:
        return fit(table.resolve(), folder, Path(folder), "fit")["seconds"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", type=Path, nargs=2)
    parser.add_argument("--turns", type=int, default=2)
    options = parser.parse_args()
    turns = [[seconds(table) for table in options.tables] for _ in range(options.turns)]
    two, three = np.mean(turns, axis=0)
    print(f"Two classes: {two:.0f} s. Three: {three:.0f} s, {three / two:.2f} times as long.")


if __name__ == "__main__":
    main()
