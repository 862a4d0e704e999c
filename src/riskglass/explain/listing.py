"""The patients that a page lists, gathered a batch at a time in memory that does not grow."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from riskglass.core.records import Floats

# A browser is slow to open a longer table.
MOST_LISTED = 5000


@dataclass(frozen=True)
class ListedPatient:
    """`who` is the row's number, from 1, and then its carried cells. `risks` may be NaN."""

    who: tuple[str, ...]
    risks: tuple[float, ...]
    flag: str
    reasons: str = ""


@dataclass
class Listing:
    """In the file's order: all `patients`, or those of highest risk of `output` if they are too
    many, and the first of those who are `flagged`.
    """

    output: int
    headings: tuple[str, ...] = ()
    patients: list[ListedPatient] = field(default_factory=list)
    flagged: list[ListedPatient] = field(default_factory=list)
    flagged_in_all: int = 0

    def add(
        self, who: pd.DataFrame, risks: Floats, flags: Sequence[str], reasons: Callable[[int], str]
    ) -> None:
        """Take in more rows. `reasons` is asked only about those that are kept."""
        self.headings, cells = tuple(who.columns), who.to_numpy(dtype=object)

        def listed(row: int, told: str = "") -> ListedPatient:
            return ListedPatient(tuple(map(str, cells[row])), tuple(risks[row]), flags[row], told)

        flagged = [row for row, flag in enumerate(flags) if flag]
        self.flagged += map(listed, flagged[: MOST_LISTED - len(self.flagged)])
        self.flagged_in_all += len(flagged)
        earlier = [each.risks[self.output] for each in self.patients]
        highest = np.argsort(-np.append(earlier, risks[:, self.output]), kind="stable")
        rows = np.sort(highest[:MOST_LISTED]) - len(earlier)
        self.patients = [
            self.patients[row] if row < 0 else listed(row, reasons(row)) for row in rows.tolist()
        ]
