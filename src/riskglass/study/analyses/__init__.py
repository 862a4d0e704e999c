"""Further analyses that a study.toml can ask for. Each adds a section to the report.

To add one, write a module here and put its name in `ANALYSES`. The module has

    def analyse(run: Run, workers: Workers[Sample]) -> Addendum | None

which returns None unless the run's plan asks for it. It may also have

    def check(plan: Plan, cohort: Cohort) -> None

which raises InputError, before anything is fitted, for what it could not honour.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Any

import pandas as pd

from riskglass.core.cohort import Cohort, Sample
from riskglass.core.plan import Plan
from riskglass.figures.display import Display
from riskglass.report.document import Section
from riskglass.search.workers import Workers

if TYPE_CHECKING:
    from riskglass.study.run import Run

# In the order of their sections.
ANALYSES = (
    "describe",
    "factors",
    "outliers",
    "tree",
    "risk_map",
    "compare",
    "screening",
    "contrasts",
    "one_at_a_time",
    "variants",
    "inputs",
    "as_published",
)


@dataclass(frozen=True)
class Addendum:
    """`results` (records, or plain data) go into results.json under the section's name.

    What describes single patients goes to private/: `private_tables` by file stem, and
    `private_figures`.
    """

    section: Section
    results: Any
    private_tables: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    private_figures: Sequence[Display] = ()


def _modules() -> Iterator[ModuleType]:
    return (import_module(f"{__name__}.{name}") for name in ANALYSES)


def check_analyses(plan: Plan, cohort: Cohort) -> None:
    for module in _modules():
        if hasattr(module, "check"):
            module.check(plan, cohort)


def run_analyses(run: "Run", workers: Workers[Sample]) -> dict[str, Addendum]:
    """What the plan asks for, by the name of its section."""
    found = (module.analyse(run, workers) for module in _modules())
    return {addendum.section.name: addendum for addendum in found if addendum}
