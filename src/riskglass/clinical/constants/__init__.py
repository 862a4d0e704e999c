"""Published constants, which ship with the package.

dii_constants.csv: Shivappa et al. 2014, as in R dietaryindex 2.1 (MIT).
eq5d5l_value_sets.csv: the eight studies cited in clinical/eq5d.py, as in R eq5d (MIT).
mets_severity_z.csv: the MetS severity equations of Gurka and DeBoer.
"""

import csv
from functools import cache
from importlib.resources import files


@cache
def rows_of(name: str) -> tuple[dict[str, str], ...]:
    text = files(__name__).joinpath(f"{name}.csv").read_text(encoding="utf-8")
    return tuple(csv.DictReader(text.splitlines()))
