"""The account of every line, column and cell that was changed or left out."""

from dataclasses import dataclass
from typing import Literal

Action = Literal["line-skipped", "row-excluded", "column-excluded", "cells-changed"]

# The reasons under which a cell such as "<5" is entered, by its sign.
BEYOND_A_LIMIT = {"<": "Value below a limit read as it", ">": "Value above a limit read as it"}


@dataclass(frozen=True)
class LedgerEntry:
    """One reason, and the lines of the user's file that it applied to.

    A skipped line held no patient (a title, an empty row); an excluded row did. `reason` is a
    short phrase fit for the participant flow, such as "Outcome missing". `lines` are private:
    what is shared shows only their number.
    """

    action: Action
    reason: str
    column: str = ""
    lines: tuple[int, ...] = ()
