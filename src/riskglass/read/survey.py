"""A first pass through a table, for all that no batch can tell by itself."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from riskglass.core.findings import Finding
from riskglass.core.progress import Progress
from riskglass.core.settings.reading import Reading
from riskglass.read.batches import Batches, has_values, layout_findings
from riskglass.read.conventions import Conventions, Habits
from riskglass.read.sources import no_patients

# With fewer rows the survey is over before anyone waits for it.
_WORTH_TELLING = 100_000
_STAGE = "Checking the file"


@dataclass(frozen=True)
class Survey:
    """`gaps` counts the lines between two patients that hold none. Mappings are by column."""

    rows: int
    gaps: int
    habits: Mapping[str, Habits]
    units: Mapping[str, str]
    findings: tuple[Finding, ...]


def survey(table: Batches, reading: Reading, progress: Progress) -> Survey:
    """Read every row once, keeping only totals. A file that cannot be read is refused here."""
    habits: defaultdict[str, Habits] = defaultdict(Habits)
    skipped, unnamed = Counter[str](), set()
    rows = gaps = since_last_row = 0
    # Stored numbers mean the same whatever else the file holds.
    for raw in table.read(set(table.names) - set(table.numeric)):
        file = Conventions(raw, reading)
        for column in raw.columns:
            habits[column.name] += file.habits(column)
        unnamed |= {each.name for each in raw.columns if not each.named and has_values(each)}
        skipped.update({reason: len(lines) for reason, lines in raw.skipped.items()})
        # How many of the table's rows come before each skipped line.
        before = rows + np.searchsorted(raw.lines, np.concatenate([[], *raw.skipped.values()]))
        rows += len(raw.lines)
        if len(raw.lines):
            gaps += since_last_row + int(((before > 0) & (before < rows)).sum())
            since_last_row = 0
        since_last_row += int(((before > 0) & (before == rows)).sum())
        if rows > _WORTH_TELLING:
            progress(_STAGE, 0, 1)
    if rows > _WORTH_TELLING:
        progress(_STAGE, 1, 1)
    if not rows or not table.names:
        raise no_patients(table.source)
    findings = (
        *(note for note in table.notes if isinstance(note, Finding)),
        *layout_findings(skipped, unnamed=[name for name in table.names if name in unnamed]),
    )
    units = {column.name: column.unit for column in raw.columns}
    return Survey(rows, gaps, dict(habits), units, tuple(dict.fromkeys(findings)))
