"""What a further analysis adds to a run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from riskglass.report.document import Section
from riskglass.report.figures.display import Display


@dataclass(frozen=True)
class AnalysisResult:
    """`results` (records, or plain data) go into results.json under the section's name.

    What describes single patients goes to private/: `private_tables` by file stem, and
    `private_figures`.
    """

    section: Section
    results: Any
    private_tables: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    private_figures: Sequence[Display] = ()
