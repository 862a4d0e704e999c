"""The examples that ship with riskglass. Their tables are made by the scripts in scripts/."""

from pathlib import Path

import pandas as pd

from riskglass.core.files import staged
from riskglass.read.spreadsheet import write_csv

DEMO_STUDY = Path(__file__).parent / "example" / "hba1c.toml"
PRACTICE_TABLES = (
    "patients.csv", "other_patients.csv", "new_patients.csv", "mortality.csv", "new_checkups.csv",
)  # fmt: skip


def write_practice_tables(folder: Path, *, overwrite: bool = False) -> None:
    """The demo's table in three parts: to fit to, to validate on, and ten with no outcome.

    Then a table with follow-up in two: to fit to, and ten with no outcome.
    """
    table = pd.read_csv(DEMO_STUDY.with_suffix(".csv"), dtype=str)
    followed = pd.read_csv(DEMO_STUDY.with_name("mortality.csv"), dtype=str)
    parts = [table[:1200], table[1200:-10], table[-10:].drop(columns="raised_hba1c")]
    parts += [followed[:-10], followed[-10:].drop(columns=["years", "status"])]
    with staged(folder, overwrite=overwrite, holds=PRACTICE_TABLES) as draft:
        draft.mkdir()
        for name, part in zip(PRACTICE_TABLES, parts, strict=True):
            write_csv(part, draft / name)
