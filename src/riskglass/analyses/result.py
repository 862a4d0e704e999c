"""What a further analysis is given, and what it adds to a run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from riskglass.analyses.variant_fits import FittedArm
from riskglass.core.cohort import Cohort
from riskglass.evaluation.development import Development
from riskglass.evaluation.results import Results
from riskglass.explain.explanation import Explanation
from riskglass.model.saved import SavedModel
from riskglass.report.document import Section, VerdictPoint
from riskglass.report.figures.display import Display
from riskglass.spec.plan import Plan


@dataclass(frozen=True, repr=False, eq=False)
class PrimaryAnalysis:
    """The main model and the variants, fitted and judged. `plan` is fully resolved.

    `explanation` covers a random sample of the cohort.
    """

    model: SavedModel
    plan: Plan
    cohort: Cohort
    development: Development
    explanation: Explanation
    evaluation: Results
    variants: tuple[FittedArm, ...]


@dataclass(frozen=True)
class AnalysisResult:
    """`results` (records, or plain data) go into results.json under the section's name.

    What describes single patients goes to private/: `private_tables` by file stem, and
    `private_figures`. `answers` join the verdict, and the two texts join those for a paper.
    """

    section: Section
    results: Any
    private_tables: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    private_figures: Sequence[Display] = ()
    answers: Sequence[VerdictPoint] = ()
    methods_text: str = ""
    results_text: str = ""
