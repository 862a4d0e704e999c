"""The first fit after installing, which also compiles the kernels, against the same fit again.

    python benchmarks/first_run.py TABLE.csv

The table's outcome is its last column. Run it on an idle machine.
"""

import argparse
import os
from pathlib import Path
from tempfile import TemporaryDirectory

from classes import seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path)
    table = parser.parse_args().table
    with TemporaryDirectory() as cache:
        os.environ["NUMBA_CACHE_DIR"] = cache
        first, later = seconds(table), seconds(table)
    print(f"The first run: {first:.0f} s. Then: {later:.0f} s, {first / later:.2f} times as fast.")


if __name__ == "__main__":
    main()
